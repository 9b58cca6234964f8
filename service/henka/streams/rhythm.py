"""Learns how often a stream's observations come, so that its silence can be noticed."""

from itertools import pairwise
from typing import NamedTuple

from henka.schema.observations import Rows
from henka.schema.times import UNTIMED
from henka_kernels.rhythm import STEADY_BEATS, Steps, learn_rhythm, learn_step

SILENT_INTERVALS = 10
SILENT_SECONDS = 60.0  # at least, so that a burst of requests does not set the pace
TELLING_STEPS = 32  # of many rows at once, since earlier steps would have faded


class Rhythm(NamedTuple):
    """The two longest recent waits in seconds, or 0, and for how many of them it has kept coming.

    The usual wait is the second longest. So one outage teaches nothing, but a nightly pause does.
    """

    longest: float = 0.0
    second: float = 0.0
    beats: float = 0.0

    @property
    def interval(self) -> float:
        return self.second or self.longest

    @property
    def patience(self) -> float:
        """The wait after which the stream is silent."""
        return max(SILENT_INTERVALS * self.interval, SILENT_SECONDS)

    @property
    def is_steady(self) -> bool:
        """Whether it has kept its pace for long enough that more can be expected."""
        return self.beats >= STEADY_BEATS

    def after(self, wait: float, step: float, rows: int, backfill: bool) -> "Rhythm":
        """Learn from a request that came after `wait`, and whose last rows are `step` apart."""
        return Rhythm(*learn_rhythm(self, wait, step, rows, backfill))


def steps_after(steps: Steps, newest_time: int, rows: Rows) -> Steps:
    """Learn the steps between the times of rows, which follow one at `newest_time`."""
    times = [newest_time, *rows["time"][-TELLING_STEPS - 1 :].tolist()][-TELLING_STEPS - 1 :]
    for before, after in pairwise(times):
        steps = steps if before == UNTIMED else learn_step(steps, (after - before) / 1e6)
    return steps
