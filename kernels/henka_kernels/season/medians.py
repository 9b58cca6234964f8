"""Medians by phase, with and without each point."""

import numpy as np

from henka_kernels.runtime.compiled import entry_point, kernel
from henka_kernels.runtime.records import Floats, Integers


def medians_by_bin(bins: Integers, x: Floats, size: int) -> tuple[Floats, Floats]:
    """Each bin's median (size,), and for each point that of the others there (n,). NaN for none."""
    return _medians(bins, x, np.argsort(x), np.bincount(bins, minlength=size))


@entry_point
def _medians(bins: Integers, x: Floats, order: Integers, counts: Integers) -> tuple[Floats, Floats]:
    ends, ranked = np.zeros(len(counts), np.int64), np.empty_like(order)
    for b in range(1, len(counts)):
        ends[b] = ends[b - 1] + counts[b - 1]
    for i in order:
        ranked[ends[bins[i]]] = i
        ends[bins[i]] += 1
    medians, others = np.empty(len(counts)), np.empty(len(x))
    for b, count in enumerate(counts):
        first = ends[b] - count
        medians[b] = _middle(x, ranked, first, count, count)
        for rank in range(count):
            others[ranked[first + rank]] = _middle(x, ranked, first, count - 1, rank)
    return medians, others


@kernel
def _middle(x: Floats, ranked: Integers, first: int, count: int, skipped: int) -> float:
    """The median of `count` ranked values from `first`, passing over the rank `skipped`."""
    if count == 0:
        return np.nan
    low, high = (count - 1) // 2, count // 2
    low, high = first + low + (low >= skipped), first + high + (high >= skipped)
    return float(x[ranked[low]] + x[ranked[high]]) / 2
