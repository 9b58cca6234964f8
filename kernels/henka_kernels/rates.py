"""Running totals as rates."""

import math

import numpy as np

from henka_kernels.runtime.compiled import entry_point
from henka_kernels.runtime.records import Floats, Integers

BITS = 24  # kept of a rate. A steady one would otherwise carry the totals' growing rounding errors.
MICROSECONDS = 1e6


@entry_point
def to_rates(cells: Floats, totals: Floats, at: Integers, start: int, largest: float) -> None:
    """rate = (total - last total) / (tick - last tick), or NaN if that is not forward in both.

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
            rate = math.nan
            if rise >= 0 and wait > 0:
                digits, power = math.frexp(rise / wait)
                rate = min(math.ldexp(np.rint(digits * 2**BITS), power - BITS), largest)
            cells[first + 1 + j], totals[j], at[j] = rate, total, tick
