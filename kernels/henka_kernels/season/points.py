"""Values along an axis, and their means in cells of five minutes."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from henka_kernels.runtime.compiled import kernel
from henka_kernels.runtime.records import Floats
from henka_kernels.season.pace import CELL, WEEK

MOST_CELLS = int(4 * WEEK / CELL)


@dataclass(frozen=True)
class Points:
    """None is missing."""

    at: Floats  # times or indices, in order (n,)
    values: Floats

    @classmethod
    def none(cls) -> Self:
        return cls(np.zeros(0), np.zeros(0))

    def __len__(self) -> int:
        return len(self.values)

    def last(self, count: int) -> Self:
        start = max(len(self) - count, 0)
        return type(self)(self.at[start:], self.values[start:])

    def since(self, start: float) -> Self:
        return self.last(len(self) - int(self.at.searchsorted(start)))


def with_new_cells(cells: Points, timed: Points) -> Points:
    """Add the cells that `timed` has completed.

    A fast stream's retained observations do not span a day, so its cells keep four weeks.
    """
    new = cell_means(timed.since(cells.at[-1] + CELL / 2 if len(cells) else -np.inf))
    joined = Points(np.append(cells.at, new.at[:-1]), np.append(cells.values, new.values[:-1]))
    return joined.last(MOST_CELLS)


@kernel
def cell_middle(at: Any) -> Any:
    """Of one time, or of each of several."""
    return (at // CELL + 0.5) * CELL


def cell_means(timed: Points) -> Points:
    middles = cell_middle(timed.at)
    starts = np.flatnonzero(np.diff(middles, prepend=-np.inf))
    if not len(starts):
        return timed
    first, counts = timed.values[0], np.diff(starts, append=len(timed))  # a constant stays one
    return Points(middles[starts], first + np.add.reduceat(timed.values - first, starts) / counts)
