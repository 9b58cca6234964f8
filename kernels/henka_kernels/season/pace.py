"""Measures how often a stream's observations come, and defines the units of time."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from henka_kernels.runtime.records import Integers

SECOND = 1e6  # times are in microseconds
HOUR = 3600 * SECOND
DAY = 24 * HOUR
WEEK = 7 * DAY
# The span from which a week is tried. A little short, so that two weeks of history are enough.
TWO_WEEKS = 1.99 * WEEK
CELL = 300 * SECOND  # a fast stream's long cycles are learnt from means over cells this long


@dataclass(frozen=True)
class Pace:
    """The spacing of a stream's observations, in microseconds. It is 0 without timestamps."""

    mean: float = 0.0  # the mean time between observations, without the longest 1% of waits
    interval: float = 0.0  # the step of the grid that they keep to, or 0 if they are irregular

    @property
    def is_fast(self) -> bool:
        """Whether a five-minute cell holds at least two observations, on average."""
        return 0 < self.mean <= CELL / 2

    @classmethod
    def of(cls, times: Integers) -> Self:
        """Measure the pace of observations at these times.

        They keep to a grid if three quarters of the waits are close to a multiple of the median
        wait, or round to one median wait. So jitter and missing observations are allowed for.
        """
        waits = np.diff(times).astype(float)
        if not waits.any():
            return cls()
        if waits[0] % SECOND == 0 and (waits == waits[0]).all():  # the usual case, for speed
            return cls(float(waits[0]), float(waits[0]))
        ordered = np.sort(waits)
        median, usual = ordered[len(waits) // 2], ordered[: len(waits) - 1 - len(waits) // 100]
        mean = float(usual.mean() if usual.any() else waits.mean())
        if not median:
            return cls(mean)
        steps = np.rint(waits / median)
        on_grid = (steps >= 1) & (np.abs(waits / median - steps) < 0.25)
        if max(on_grid.mean(), (steps == 1).mean()) < 0.75:
            return cls(mean)
        interval = float(waits[steps <= 4].sum() / steps[steps <= 4].sum())
        # Prefer whole seconds, if that moves the grid by less than one step over all the times.
        whole = round(interval / SECOND) * SECOND
        return cls(mean, whole if abs(interval - whole) < interval / len(waits) else interval)
