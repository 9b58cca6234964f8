"""Accuracy on generated traffic."""

import copy
from functools import partial
from typing import NamedTuple

import numpy as np

import henka
from benchmarks.parallel import in_parallel
from benchmarks.report import print_table
from benchmarks.traffic import A_MONDAY, DAY, HOUR, Traffic, traffic
from henka.schema.alarms import NOTABLE, Alarm, first_reaches

LEARNT, DAYS = 21, 51
# Each incident's hours, the share of traffic left, and the hours in which it must be caught.
INCIDENTS = {
    "Outage of an hour": (1, 0.0, 1),
    "Lasting drop of 30%": (96, 0.7, 24),
    "Drop of 30% for 6 hours": (6, 0.7, 6),
}


class Outcome(NamedTuple):
    """One stream's false alarms while learning and in the month after, and its incidents."""

    early: int
    early_notable: int
    late: int
    late_notable: int
    delays: list[float]  # in hours, for each incident; infinite for a miss


def evaluate(seeds: range) -> None:
    rows = []
    for step, used in ((300, seeds), (60, seeds[: len(seeds) // 2])):
        outcomes = in_parallel(partial(measure, step=step), used)
        early, early_notable, late, late_notable = np.mean([o[:4] for o in outcomes], axis=0)
        alarms = [f"{early:.1f}, {early_notable:.1f}", f"{late:.2f}, {late_notable:.2f}"]
        cells = [f"{share:.0%}, {minutes:.0f} min" for share, minutes in caught(outcomes)]
        rows.append([f"{step} s", len(used), *alarms, *cells])
    print_table(
        "Traffic: false alarms (all, notable), and incidents caught with their median delay",
        ["Step", "Seeds", "First 3 weeks", "A month, later", *INCIDENTS],
        rows,
    )


def caught(outcomes: list[Outcome]) -> list[tuple[float, float]]:
    """Return each incident's share caught in time, and its median delay in minutes."""
    delays = np.transpose([outcome.delays for outcome in outcomes])
    return [
        (np.mean(hours <= within), 60 * np.median(hours))
        for hours, (_, _, within) in zip(delays, INCIDENTS.values(), strict=True)
    ]


def measure(seed: int, step: int) -> Outcome:
    """Run one stream as it is, and again from its fourth week with each incident."""
    stream = traffic(seed, DAYS, step, clocks_change=27.1 if seed % 2 else np.inf)
    detector, random = henka.Detector(), np.random.default_rng(seed)
    early = _events(detector, stream, 0, LEARNT)
    late = _events(copy.copy(detector), stream, LEARNT, DAYS)
    delays = []
    for hours, share, _ in INCIDENTS.values():
        day = LEARNT + 7 * random.random()
        events = _events(copy.copy(detector), stream.scaled(day, hours, share), LEARNT, day + 2)
        days = [(e.detected_time.timestamp() - A_MONDAY) / DAY for e in events if not e.revision]
        delays.append(min(((at - day) * DAY / HOUR for at in days if at >= day), default=np.inf))
    return Outcome(*_counts(early), *_counts(late), delays)


def _events(detector: henka.Detector, stream: Traffic, first: float, last: float) -> list[Alarm]:
    """Feed the detector the stream between these two days."""
    part = slice(*stream.times.searchsorted(A_MONDAY + DAY * np.array([first, last])))
    return detector.update(stream.values[part], stream.times[part])


def _counts(events: list[Alarm]) -> tuple[int, int]:
    """Count the alarms that were raised, and those that became notable."""
    return sum(not e.revision for e in events), sum(first_reaches(e, NOTABLE) for e in events)
