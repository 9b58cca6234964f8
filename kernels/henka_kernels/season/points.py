"""Values at positions along an axis, and their means over five-minute cells."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from henka_kernels.runtime.compiled import kernel
from henka_kernels.runtime.records import Floats
from henka_kernels.season.pace import CELL, WEEK

MAX_KEPT_CELLS = int(4 * WEEK / CELL)


@dataclass(frozen=True)
class Points:
    """Values and their positions, in order. Missing values are left out, so none is NaN."""

    at: Floats  # times or indices (n,)
    values: Floats  # (n,)

    @classmethod
    def none(cls) -> Self:
        return cls(np.zeros(0), np.zeros(0))

    def __len__(self) -> int:
        return len(self.values)

    def last(self, count: int) -> Self:
        start = max(len(self) - count, 0)
        return type(self)(self.at[start:], self.values[start:])

    def since(self, start: float) -> Self:
        """Return the points at or after this position."""
        return self.last(len(self) - int(self.at.searchsorted(start)))


def with_new_cells(cells: Points, timed: Points) -> Points:
    """Append the means of the cells that the observations `timed` have completed.

    The cell of the last observation may still grow, so it is left out. Four weeks of cells are
    kept, because a fast stream's retained observations may not even span a day.
    """
    new = cell_means(timed.since(cells.at[-1] + CELL / 2 if len(cells) else -np.inf))
    joined = Points(np.append(cells.at, new.at[:-1]), np.append(cells.values, new.values[:-1]))
    return joined.last(MAX_KEPT_CELLS)


@kernel
def cell_middle(at: Any) -> Any:
    """Return the middle of the cell that holds a time, or of each for an array of times."""
    return (at // CELL + 0.5) * CELL


def cell_means(timed: Points) -> Points:
    """Average the observations in each cell that has any, and place the mean at its middle."""
    middles = cell_middle(timed.at)
    starts = np.flatnonzero(np.diff(middles, prepend=-np.inf))
    if not len(starts):
        return timed
    # Summing differences from the first value keeps a constant stream exactly constant.
    first, counts = timed.values[0], np.diff(starts, append=len(timed))
    return Points(middles[starts], first + np.add.reduceat(timed.values - first, starts) / counts)
