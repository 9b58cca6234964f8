"""Hands out stretches of one array, for the tables of a pool's patterns."""

from collections import defaultdict

import numpy as np

LEAST_CELLS = 2 * 288  # a day's shape and scale at five minutes. A week's take four times that.


def cells_for(length: int) -> int:
    """Round a length up to `LEAST_CELLS` times a power of two, so that stretches can be reused."""
    return LEAST_CELLS << ((length - 1) // LEAST_CELLS).bit_length() if length else 0


class Arena:
    def __init__(self, cells: int) -> None:
        self.array, self._end = np.zeros(cells, np.float32), 0
        self._free: dict[int, list[int]] = defaultdict(list)  # starts, by length

    @property
    def size_bytes(self) -> int:
        """The memory that it has used."""
        return self._end * self.array.itemsize

    def growth_bytes(self, length: int) -> int:
        """Give the memory that a stretch of this length would add."""
        return 0 if self._free[cells := cells_for(length)] else cells * self.array.itemsize

    def allocate(self, length: int) -> int:
        """Return the start of an unused stretch."""
        if free := self._free[cells := cells_for(length)]:
            return free.pop()
        self._end += cells
        return self._end - cells

    def release(self, start: int, length: int) -> None:
        self._free[cells_for(length)].append(start)
