"""Values at positions along an axis, and their means over five-minute cells."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from henka_kernels.runtime.compiled import entry_point, kernel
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
def cell_middle(at: float) -> float:
    """Return the middle of the cell that holds a time."""
    return float(np.floor(at / CELL) + 0.5) * CELL


def cell_means(timed: Points) -> Points:
    """Average the observations in each cell that has any, and place the mean at its middle."""
    return Points(*_cell_means(timed.at.copy(), timed.values.copy()))


@entry_point
def _cell_means(at: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Return the middles and the means of the cells that hold the values (n,) at times (n,)."""
    middles, means = np.empty(len(at)), np.empty(len(at))
    cells, count, total = 0, 0.0, 0.0
    for i in range(len(at)):
        # Summing differences from the first value keeps a constant stream exactly constant.
        count, total = count + 1, total + (values[i] - values[0])
        if i + 1 == len(at) or cell_middle(at[i + 1]) != cell_middle(at[i]):
            middles[cells], means[cells] = cell_middle(at[i]), values[0] + total / count
            cells, count, total = cells + 1, 0.0, 0.0
    return middles[:cells], means[:cells]
