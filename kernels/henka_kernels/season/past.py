"""The data that a refit reads, and its layout along each axis on which a period may run."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from henka_kernels.runtime.records import Floats
from henka_kernels.season.choice import MAX_FINE_PERIOD, Axis, Series
from henka_kernels.season.clock import ClockChange
from henka_kernels.season.pace import CELL, Pace
from henka_kernels.season.points import Points

MAX_OUTLIER_RANGES = 5  # how far an outlier may lie outside the other values, in their range


@dataclass(frozen=True)
class GivenPeriod:
    """A period that the user has set."""

    length: float
    is_time: bool  # whether the length is in microseconds, and not in observations


@dataclass(frozen=True)
class Past:
    """A channel's retained observations, without the missing ones."""

    indices: Floats
    times: Floats
    values: Floats
    pace: Pace
    cells: Points  # a fast stream's five-minute means, which reach back further than the values
    has_new_cells: bool  # whether enough came since the last refit to be worth a new search

    def along(self, axis: Axis) -> Points:
        """Return the observations at their indices or times. CELLS gives times, and no means."""
        return Points(self.indices if axis == Axis.INDEX else self.times, self.values)

    def series_to_search(self, clock: ClockChange, given: GivenPeriod | None) -> Iterator[Series]:
        """Yield the series in which to look for a period, in the order in which to try them.

        The observations go by time if they keep to a grid or the given period is a duration, and
        otherwise by index. A fast stream's cells come first, for the periods that are too long to
        find in its observations.
        """
        pace, by_time = self.pace, bool(given and given.is_time)
        step = pace.interval or (pace.mean if by_time else 0.0)
        if by_time and not step:
            return  # a duration means nothing without timestamps
        min_cell_period = min((self.times[-1] - self.times[0]) / 3, MAX_FINE_PERIOD)
        if pace.is_fast and (not given or (by_time and given.length > min_cell_period)):
            yield Series(Axis.CELLS, clock.align(_clip_outliers(self.cells)), CELL, min_cell_period)
        if step:
            yield Series(Axis.TIME, clock.align(_clip_outliers(self.along(Axis.TIME))), step)
        else:
            yield Series(Axis.INDEX, _clip_outliers(self.along(Axis.INDEX)), 1.0)


def _clip_outliers(points: Points) -> Points:
    """Clip the few values that lie far outside the rest, since they would dominate every sum."""
    if len(points) < 16:
        return points
    trimmed = max(len(points) // 500, 4)  # at each end
    low, high = np.sort(points.values)[[trimmed, -1 - trimmed]]
    margin = MAX_OUTLIER_RANGES * (high - low)
    return Points(points.at, points.values.clip(low - margin, high + margin))
