"""The streams in the release fixtures: what a release stored of each, and what comes next.

Checked-in files were written from these values, so add streams here but change none.
"""

from dataclasses import dataclass, field
from functools import cache

import numpy as np

from benchmarks.traffic import A_MONDAY, DAY, traffic
from tests.series import steps

CONFIG = """
[[prometheus.join]]
name = "host"
by = ["instance"]
channels = {{ load = 'node_load1', switches = 'node_context_switches_total' }}
step = "1m"
wait = "100y"

[[webhooks]]
name = "pager"
url = "{url}/pager"
secret = "whsec_AQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQE="
revisions = true
"""
SERVE_OPTIONS = ["--retain-alarms", "100y"]  # or the fixtures' alarms would expire
DELIVERED = 3  # events that the webhook took before the fixtures were written
SCRAPES, STORED_SCRAPES = 500, 330


@dataclass(frozen=True)
class Series:
    values: np.ndarray
    times: np.ndarray | None
    stored: int  # how many observations the release took
    settings: dict = field(default_factory=dict)

    def part(self, start, stop):
        """The arguments of `Detector.update` for these observations."""
        return self.values[start:stop], None if self.times is None else self.times[start:stop]


@cache
def posted():
    """The streams that a producer posts, by name."""
    weekly = traffic(1, 35, step=60, clocks_change=20.1)
    minutes = A_MONDAY + 60 * np.arange(3000)
    wave = 20 * np.sin(2 * np.pi * np.arange(2400) / 288)
    ramp = 0.02 * (np.arange(1500) - 900).clip(0, 300)
    totals = np.cumsum(np.random.default_rng(3).poisson(np.repeat([50, 80, 40], 400)))
    channels = [steps(0, 7, 0, length=400), steps(0, 0, 0, length=400, seed=1), wave[:1200:12]]
    channels[2] = np.tile(channels[2][:24], 50).round(2) + steps(0, length=1200, seed=2)
    return {
        # It is stored while its second alarm is still due a revision.
        "plain": Series(steps(0, 6, 6, 6, 6) + ramp, None, 1010, {"max_order": 4}),
        "seasonal": Series(
            (steps(100, 100, 130, 100, length=600) + wave).round(2),
            A_MONDAY + 300 * np.arange(2400),
            1700,
        ),
        "weekly": Series(
            weekly.values,
            60 * np.rint(weekly.times / 60),
            int(weekly.times.searchsorted(A_MONDAY + 25 * DAY)),
        ),
        "counter": Series(totals.astype(float), minutes[:1200], 700, {"counter": True}),
        "channels": Series(np.column_stack(channels), minutes[:1200], 700),
        # Its latest change is too small for an alarm.
        "filtered": Series(steps(100, 150, 155, 100), None, 800, {"min_change": 10}),
    }


def scrapes(start, stop):
    """Prometheus's series: two that are joined, and one by itself."""
    seconds = (A_MONDAY + 60 * np.arange(SCRAPES)).tolist()
    values = {
        "node_load1": steps(10, 10, 18, 18, 10, length=100, seed=4),
        "node_context_switches_total": 60 * steps(100, length=SCRAPES, seed=5).cumsum(),
        "queue_depth": steps(5, 15, 15, 15, 5, length=100, seed=6),
    }
    return [
        ({"__name__": metric, "instance": "a"}, list(zip(seconds, each, strict=True))[start:stop])
        for metric, each in values.items()
    ]
