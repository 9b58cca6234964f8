"""What a detector reads at each row, and the two bytes in which that is kept for drawing."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from henka_kernels.runtime.compiled import entry_point
from henka_kernels.runtime.records import Floats

STEPS_PER_BIT = 4  # so a byte holds up to 63.75 bits, which is above any threshold

Codes = NDArray[np.uint8]  # (rows, 2): the evidence in steps, and the order


class RowReadings(NamedTuple):
    """The evidence in bits (n,) and the order (n,) after each row. Kernels fill them in."""

    bits: Floats
    orders: Floats

    @classmethod
    def blank(cls, rows: int) -> Self:
        return cls(np.zeros(rows), np.zeros(rows))


@entry_point
def encode(bits: Floats, orders: Floats, codes: Codes) -> None:
    """Write the first n readings into `codes` (n, 2). Evidence is rounded down to a step."""
    for t in range(len(codes)):
        codes[t, 0] = int(min(bits[t] * STEPS_PER_BIT, 255.0))
        codes[t, 1] = int(orders[t])
