"""Computes the median of each phase bin, both with and without each of its points."""

import numpy as np

from henka_kernels.runtime.compiled import entry_point, kernel
from henka_kernels.runtime.records import Floats, Integers


def medians_by_bin(bins: Integers, x: Floats, bin_count: int) -> tuple[Floats, Floats]:
    """Return each bin's median (bin_count,), and for each point that of its bin without it (n,).

    The median of no points is NaN.
    """
    return _medians(bins, x, np.argsort(x), np.bincount(bins, minlength=bin_count))


@entry_point
def _medians(bins: Integers, x: Floats, order: Integers, counts: Integers) -> tuple[Floats, Floats]:
    """Group the points by bin with a counting sort, and read off the medians.

    `order` sorts x, so each bin's points end up in order of value. `counts` are the bins' sizes.
    """
    ends, ranked = np.zeros(len(counts), np.int64), np.empty_like(order)
    for b in range(1, len(counts)):
        ends[b] = ends[b - 1] + counts[b - 1]
    for i in order:
        ranked[ends[bins[i]]] = i
        ends[bins[i]] += 1
    medians, others = np.empty(len(counts)), np.empty(len(x))
    for b, count in enumerate(counts):
        first = ends[b] - count
        medians[b] = _median_without(x, ranked, first, count, count)
        for rank in range(count):
            others[ranked[first + rank]] = _median_without(x, ranked, first, count - 1, rank)
    return medians, others


@kernel
def _median_without(x: Floats, ranked: Integers, first: int, count: int, skipped: int) -> float:
    """Return the median of `count` points from `ranked[first]` on, without the rank `skipped`.

    To skip none, pass `count` as `skipped`.
    """
    if count == 0:
        return np.nan
    low, high = (count - 1) // 2, count // 2
    low, high = first + low + (low >= skipped), first + high + (high >= skipped)
    return float(x[ranked[low]] + x[ranked[high]]) / 2
