"""Turns a histogram's samples into its quantiles and its rate.

A sample is a run of cells with one time, in order of bound, as `decoded.cells_of` describes.
"""

import math

import numpy as np
from numpy.typing import NDArray

from henka.schema.observations import LARGEST_VALUE, Rows, row_type
from henka.series.decoded import START, Layout
from henka_kernels.rates import rate_of
from henka_kernels.runtime.compiled import entry_point, kernel
from henka_kernels.runtime.records import Floats, Integers

BOUND_LABEL, BUCKET_SUFFIX = "le", "_bucket"
STATISTICS, QUANTILES = ("p50", "p95", "p99", "rate"), (0.5, 0.95, 0.99)


def statistics_of(previous: Rows, cells: Rows, layout: Layout) -> Rows:
    """Give a row of `STATISTICS` for each sample in `cells`. `previous` is the last before them."""
    joined = np.frombuffer(bytearray(previous.tobytes() + cells.tobytes()), np.float64)
    found = _summarise(joined.reshape(-1, 3), len(previous), layout.is_delta, layout.is_exponential)
    return np.frombuffer(found, row_type(len(STATISTICS)))


@entry_point
def _summarise(cells: Floats, first: int, is_delta: bool, is_exponential: bool) -> Floats:
    """Return (samples, 5): the bits of each sample's time, its quantiles and its rate.

    `cells` (n, 3) holds an earlier sample before `first`. A figure that cannot be known is NaN.
    """
    times = cells.view(np.int64)[:, 0]
    edges = _sample_edges(times, first)
    found = np.full((len(edges) - 1, 2 + len(QUANTILES)), math.nan)
    for i in range(len(found)):
        sample, time = cells[edges[i] : edges[i + 1]], times[edges[i]]
        found.view(np.int64)[i, 0] = time
        start = sample[0, 2] if sample[0, 1] == START else 0.0
        buckets, earlier = _buckets_of(sample), edges[i - 1] if i else 0
        if not len(buckets) or buckets[-1, 1] != math.inf:
            continue
        if is_delta:
            totals, since, is_comparable = buckets[:, 2].copy(), start if start else math.nan, True
        elif earlier == edges[i] or start > times[earlier]:
            continue
        else:
            old, since = _buckets_of(cells[earlier : edges[i]]), float(times[earlier])
            if not len(old) or old[-1, 1] != math.inf:
                continue
            totals = _increases(old, buckets)
            is_comparable = is_exponential or np.array_equal(old[:, 1], buckets[:, 1])
        if not (totals if is_comparable else totals[-1:]).min() >= 0:  # a reset
            continue
        found[i, -1] = rate_of(totals[-1], (time - since) / 1e6, LARGEST_VALUE)
        for k in range(len(QUANTILES) if is_comparable else 0):
            found[i, 1 + k] = _quantile(QUANTILES[k], buckets[:, 1], totals, is_exponential)
    return found


@kernel
def _sample_edges(times: Integers, first: int) -> NDArray[np.int64]:
    """List where each sample from `first` on begins, and then where the last one stops."""
    starts = [i for i in range(first, len(times)) if i == first or times[i] != times[i - 1]]
    starts.append(len(times))
    return np.array(starts)


@kernel
def _buckets_of(sample: Floats) -> Floats:
    return sample[1:] if sample[0, 1] == START else sample


@kernel
def _increases(old: Floats, new: Floats) -> Floats:
    """Subtract, at each new bound, the old count up to it.

    An exponential histogram's buckets only ever merge or are added, so that is exact for it too.
    """
    totals, j = new[:, 2].copy(), 0
    for i in range(len(new)):
        while j < len(old) and old[j, 1] <= new[i, 1]:
            j += 1
        totals[i] -= old[j - 1, 2] if j else 0.0
    return totals


@kernel
def _quantile(share: float, bounds: Floats, totals: Floats, is_exponential: bool) -> float:
    """Interpolate a quantile as Prometheus's `histogram_quantile` does.

    With rank r = share * total in the bucket (a, b], which the counts c_a and c_b end,

        f = (r - c_a) / (c_b - c_a),   q = a + f (b - a),   or a (b / a)^f if it is exponential.

    The first bucket begins at 0, the last gives its lower bound, and no count is below an earlier.
    """
    rank, below = share * totals.max(), 0.0
    if len(bounds) < 2 or not rank > 0:
        return math.nan
    found = bounds[-2]
    for i in range(len(bounds) - 1):
        if totals[i] >= rank:
            lower, upper = bounds[i - 1] if i else min(bounds[0], 0.0), bounds[i]
            part = (rank - below) / (totals[i] - below)
            is_geometric = is_exponential and lower * upper > 0
            found = (
                lower * (upper / lower) ** part if is_geometric else lower + part * (upper - lower)
            )
            break
        below = max(below, totals[i])
    return float(found) if abs(found) <= LARGEST_VALUE else math.nan
