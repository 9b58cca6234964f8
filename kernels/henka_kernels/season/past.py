"""What a review reads, laid along the axes on which a period may run."""

from dataclasses import dataclass

import numpy as np

from henka_kernels.runtime.records import Floats
from henka_kernels.season.choice import Axis, Series
from henka_kernels.season.clock import ClockChange
from henka_kernels.season.pace import CELL, DAY, Pace
from henka_kernels.season.points import Points

WILD = 5  # ranges of the other values


@dataclass(frozen=True)
class Given:
    """A period that the user has set."""

    length: float
    is_time: bool


@dataclass(frozen=True)
class Past:
    """A channel's retained values that are not missing."""

    indices: Floats
    times: Floats
    values: Floats
    pace: Pace
    cells: Points  # a fast stream's five-minute means, which reach back further than the values
    has_new_cells: bool  # whether enough came since the last refit to be worth a new search

    def along(self, axis: Axis) -> Points:
        return Points(self.indices if axis == Axis.INDEX else self.times, self.values)

    def series(self, clock: ClockChange, given: Given | None) -> list[Series]:
        """The axes to try, in turn."""
        pace, by_time = self.pace, bool(given and given.is_time)
        fine = Series(Axis.INDEX, _tamed(self.along(Axis.INDEX)), 1.0)
        if step := pace.interval or (pace.mean if by_time else 0.0):
            fine = Series(Axis.TIME, clock.applied(Points(self.times, fine.points.values)), step)
        elif by_time:
            return []
        shortest = min((self.times[-1] - self.times[0]) / 3, 0.9 * DAY)
        if not pace.is_fast or (given and not (by_time and given.length > shortest)):
            return [fine]
        return [Series(Axis.CELLS, clock.applied(_tamed(self.cells)), CELL, shortest), fine]


def _tamed(points: Points) -> Points:
    """A few wild values would drown every sum."""
    if len(points) < 16:
        return points
    few = max(len(points) // 500, 4)
    low, high = np.partition(points.values, [few, -1 - few])[[few, -1 - few]]
    return Points(
        points.at, points.values.clip(low - WILD * (high - low), high + WILD * (high - low))
    )
