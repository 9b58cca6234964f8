"""Converts the running totals of counters into rates."""

import math

import numpy as np

from henka_kernels.runtime.compiled import entry_point, kernel
from henka_kernels.runtime.records import Floats, Integers

# Rates are rounded to this many significant bits. Otherwise a steady rate would show the rounding
# errors of the totals, which grow as the totals do.
RATE_PRECISION_BITS = 24
MICROSECONDS_PER_SECOND = 1e6  # in a second


@kernel
def rate_of(rise: float, wait: float, largest: float) -> float:
    """Return a total's increase `rise` per unit of the elapsed time `wait`, at most `largest`.

    The result is NaN if the total fell, which is a counter reset, or if no time has passed.
    """
    if not (rise >= 0 and wait > 0):
        return math.nan
    mantissa, exponent = math.frexp(min(rise / wait, 2 * largest))
    rounded = np.rint(mantissa * 2**RATE_PRECISION_BITS)
    return min(math.ldexp(rounded, exponent - RATE_PRECISION_BITS), largest)


@entry_point
def to_rates(
    cells: Floats, last_totals: Floats, last_ticks: Integers, start: int, largest: float
) -> None:
    """Replace each total in `cells` by its rate since the channel's previous total.

    `cells` (n * (1 + w),) holds n rows, each an int64 time in microseconds and w totals. If `start`
    is negative, a row's tick is its time, and rates are per second. Otherwise the rows are untimed:
    ticks count rows from `start`, and rates are per row. `last_totals` (w,) and `last_ticks` (w,)
    hold each channel's last total and its tick, and are updated in place.
    """
    times, width = cells.view(np.int64), len(last_totals)
    for row in range(len(cells) // (width + 1)):
        first = row * (width + 1)
        tick = times[first] if start < 0 else start + row
        for j in range(width):
            total = cells[first + 1 + j]
            if math.isnan(total):
                continue
            rise = total - last_totals[j]
            wait = (tick - last_ticks[j]) / (MICROSECONDS_PER_SECOND if start < 0 else 1.0)
            cells[first + 1 + j] = rate_of(rise, wait, largest)
            last_totals[j], last_ticks[j] = total, tick
