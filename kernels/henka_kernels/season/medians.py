"""Computes the median of each phase bin, both with and without each of its points."""

import numpy as np

from henka_kernels.robust import sort_ranks
from henka_kernels.runtime.compiled import entry_point, kernel
from henka_kernels.runtime.records import Floats, Integers


@entry_point
def medians_by_bin(bins: Integers, x: Floats, bin_count: int) -> Floats:
    """Return each bin's median (bin_count,). An empty bin's is interpolated around the cycle."""
    return _medians(bins, x, bin_count)[0]


@entry_point
def leave_one_out(bins: Integers, x: Floats, bin_count: int) -> tuple[Floats, Floats]:
    """Return `medians_by_bin`, and for each point the median of its bin without it (n,).

    A point that is alone in its bin gets the mean of the two bins beside it.
    """
    medians, grouped, starts = _medians(bins, x, bin_count)
    others = np.empty(len(x))
    for i in range(len(x)):
        b = bins[i]
        first, count = starts[b], starts[b + 1] - starts[b]
        if count == 1:
            others[i] = (medians[b - 1] + medians[(b + 1) % bin_count]) / 2
        else:  # without the point, each rank from its own on holds the next value
            low, high = first + count // 2 - 1, first + (count - 1) // 2
            low, high = low + (x[i] <= grouped[low]), high + (x[i] <= grouped[high])
            others[i] = (grouped[low] + grouped[high]) / 2
    return medians, others


@kernel
def _medians(bins: Integers, x: Floats, bin_count: int) -> tuple[Floats, Floats, Integers]:
    """Return the medians, and `_group_by_bin` with each bin's middle two or three values sorted."""
    grouped, starts = _group_by_bin(bins, x, bin_count)
    medians = np.empty(bin_count)
    for b in range(bin_count):
        members, count = grouped[starts[b] : starts[b + 1]], starts[b + 1] - starts[b]
        sort_ranks(members, count // 2 - 1, (count + 1) // 2)
        medians[b] = (members[(count - 1) // 2] + members[count // 2]) / 2 if count else np.nan
    _interpolate_around(medians)
    return medians, grouped, starts


@kernel
def _group_by_bin(bins: Integers, x: Floats, bin_count: int) -> tuple[Floats, Integers]:
    """Return x (n,) in order of bin, and where each bin starts in that (bin_count + 1,)."""
    grouped, starts = np.empty(len(x)), np.zeros(bin_count + 1, np.int64)
    for i in range(len(x)):
        starts[bins[i]] += 1
    for b in range(bin_count):
        starts[b + 1] += starts[b]
    for i in range(len(x)):
        starts[bins[i]] -= 1
        grouped[starts[bins[i]]] = x[i]
    return grouped, starts


@kernel
def _interpolate_around(cycle: Floats) -> None:
    """Fill each run of NaN in a cycle (n,) with the line between the values on either side."""
    known = len(cycle) - 1
    while known and np.isnan(cycle[known]):
        known -= 1
    known -= len(cycle)  # the last known position, counted from the cycle before
    for b in range(len(cycle)):
        if not np.isnan(cycle[b]):
            for gap in range(known + 1, b):
                cycle[gap] = cycle[known] + (cycle[b] - cycle[known]) * (gap - known) / (b - known)
            known = b
