"""The centre and the spread of some values, in ways that spikes do not move.

Compiled code selects ranks with `sort_ranks`, because numba's own sorts take seconds to compile.
"""

import math

import numpy as np

from henka_kernels.runtime.compiled import entry_point, kernel
from henka_kernels.runtime.records import Floats

MAX_INSERTED_VALUES = 24  # longer runs are partitioned before they are sorted


def median(x: Floats) -> float:
    return median_in_place(np.array(x, float))


def median_spread(x: Floats) -> float:
    """Estimate a standard deviation from the median absolute deviation."""
    return 1.48 * median_in_place(np.abs(x - median(x)))


def clipped_spread(x: Floats) -> float:
    """Return the standard deviation, with distances from the median clipped.

    The limit is 4 times their 80th percentile.
    """
    return clipped_spread_in_place(np.array(x, float))


@entry_point
def median_in_place(x: Floats) -> float:
    """Return the median of x (n,), which this reorders. That of no values is NaN."""
    low, high = (len(x) - 1) // 2, len(x) // 2
    sort_ranks(x, low, high)
    return float(x[low] + x[high]) / 2 if len(x) else math.nan


@entry_point
def clipped_spread_in_place(x: Floats) -> float:
    """Return the `clipped_spread` of x (n,), which this reorders. That of no values is NaN."""
    centre, distances = median_in_place(x), np.empty(len(x))
    for i in range(len(x)):
        distances[i] = abs(x[i] - centre)
    rank = int(0.8 * (len(x) - 1) + 0.5)
    sort_ranks(distances, rank, rank)
    total, squares = 0.0, 0.0
    for i in range(len(x)):
        offset = min(max(x[i] - centre, -4 * distances[rank]), 4 * distances[rank])
        total += offset
        squares += offset * offset
    return math.sqrt((squares - total * total / len(x)) / len(x))


@kernel
def sort_ranks(x: Floats, low: int, high: int) -> None:
    """Reorder x (n,) by quickselect, so that x[low] to x[high] are as if all of x were sorted."""
    start, stop = 0, len(x)  # of a run that holds its own ranks, in some order
    while start <= min(high, len(x) - 1):
        if stop - start <= MAX_INSERTED_VALUES:
            _insertion_sort(x, start, stop)
            start, stop = stop, len(x)
            continue
        first, middle, last = x[start], x[(start + stop) // 2], x[stop - 1]
        pivot = max(min(first, middle), min(max(first, middle), last))
        split = _partition(x, start, stop, pivot)
        if split == start:  # the pivot is the least value, so its ties are in order
            start = max(_partition(x, start, stop, np.nextafter(pivot, math.inf)), start + 1)
        elif split <= low:
            start = split
        else:
            stop = split


@kernel
def _partition(x: Floats, start: int, stop: int, pivot: float) -> int:
    """Move the values of x[start:stop] below the pivot to its front, and return where they end.

    It has no branch on the values, since half of those would be mispredicted.
    """
    run, count = x[start:stop], 0
    for i in range(len(run)):
        value = run[i]
        run[i], run[count] = run[count], value
        count += value < pivot
    return start + count


@kernel
def _insertion_sort(x: Floats, start: int, stop: int) -> None:
    """Sort x[start:stop], by minima and maxima in place of branches."""
    run = x[start:stop]
    for i in range(1, len(run)):
        value = run[i]
        for j in range(i):
            run[j], value = min(run[j], value), max(run[j], value)
        run[i] = value
