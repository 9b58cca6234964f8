"""Running totals as rates."""

import math

import numpy as np

from henka_kernels.runtime.compiled import entry_point, kernel
from henka_kernels.runtime.records import Floats, Integers

BITS = 24  # kept of a rate. A steady one would otherwise carry the totals' growing rounding errors.
MICROSECONDS = 1e6


@kernel
def rate_of(rise: float, wait: float, largest: float) -> float:
    """Divide a total's rise by the wait for it. A reset, or no wait, gives NaN."""
    if not (rise >= 0 and wait > 0):
        return math.nan
    digits, power = math.frexp(min(rise / wait, 2 * largest))
    return min(math.ldexp(np.rint(digits * 2**BITS), power - BITS), largest)


@entry_point
def to_rates(cells: Floats, totals: Floats, at: Integers, start: int, largest: float) -> None:
    """Replace each total in `cells` by its rate since the channel's previous total.

    `cells` (n * (1 + w),) are rows of an int64 time and w totals, which become rates per second.
    If `start` is not negative, the rows are untimed, and ticks count from it. `totals` (w,) and
    `at` (w,) hold each channel's last total and its tick, and are brought up to date.
    """
    times, width = cells.view(np.int64), len(totals)
    for row in range(len(cells) // (width + 1)):
        first = row * (width + 1)
        tick = times[first] if start < 0 else start + row
        for j in range(width):
            total = cells[first + 1 + j]
            if math.isnan(total):
                continue
            rise, wait = total - totals[j], (tick - at[j]) / (MICROSECONDS if start < 0 else 1.0)
            cells[first + 1 + j], totals[j], at[j] = rate_of(rise, wait, largest), total, tick
