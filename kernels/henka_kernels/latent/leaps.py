"""Finds a leap: a channel jumps far out of its recent range in one step, and stays there.

The test needs no model, so it covers a regime that is too young for a fit, or for a reliable one.
It is not in the thesis.
"""

import math

import numpy as np

from henka_kernels.latent.frame import RELATIVE_ROUNDING_ERROR
from henka_kernels.runtime.compiled import entry_point, kernel
from henka_kernels.runtime.records import Floats

LEAP_ROWS = 6  # how long the channel must stay out of its range
# The range is that of the baseline, the rows just before the leap.
MIN_BASELINE_ROWS = 12
MAX_BASELINE_ROWS = 64
MIN_LEAP_RANGES = 1.5


@entry_point
def first_leap(raw: Floats, checked_rows: int) -> tuple[int, Floats]:
    """Find the first leap in rows (n, channels) that is completed after the first `checked_rows`.

    Return the number of rows up to its completion, or 0 if there is none, and each channel's
    `_leap_size` there (channels,).
    """
    sizes = np.zeros(raw.shape[1])
    for end in range(max(checked_rows + 1, MIN_BASELINE_ROWS + LEAP_ROWS), len(raw) + 1):
        for j in range(len(sizes)):
            sizes[j] = _leap_size(raw, j, end - LEAP_ROWS)
        if sizes.any():
            return end, sizes
    return 0, sizes


def leap_bits(values: Floats) -> float:
    """Measure the bits that a new level saves on the last `LEAP_ROWS` of one channel's values (n,).

    z are those values, standardised by the baseline. Student's t with 6 degrees of freedom codes
    them about 0 with scale 1, or about their mean m with scale s >= 1. Stating m and s costs
    ln((1 + |m|) s `LEAP_ROWS`) nats.
    """
    before, after = values[-MAX_BASELINE_ROWS - LEAP_ROWS : -LEAP_ROWS], values[-LEAP_ROWS:]
    z = (after - np.nanmean(before)) / np.nanstd(before)
    mean, scale = float(z.mean()), max(float(z.std()), 1.0)
    saved = 3.5 * np.log((6 + z**2) / (6 + ((z - mean) / scale) ** 2)) - math.log(scale)
    parameter_cost = math.log((1 + abs(mean)) * scale * LEAP_ROWS)
    return max(float(saved.sum()) - parameter_cost, 0.0) / math.log(2)


@kernel
def _leap_size(raw: Floats, j: int, onset: int) -> float:
    """Return how many of its ranges channel j leaps beyond its baseline at `onset`, or 0 if none.

    The step into `onset` must exceed the range of the baseline's m values, and all `LEAP_ROWS`
    values from there on must lie more than 1.5 (1 + 12 / m) ranges beyond it, on one side. A
    constant baseline is left to `relations`.
    """
    low, high, count = np.inf, -np.inf, 0
    step = abs(raw[onset, j] - raw[onset - 1, j])
    for t in range(onset - 1, max(onset - MAX_BASELINE_ROWS, 0) - 1, -1):
        if not np.isnan(raw[t, j]):
            low, high, count = min(low, raw[t, j]), max(high, raw[t, j]), count + 1
            if not step > high - low:
                return 0.0
    after = raw[onset : onset + LEAP_ROWS, j]
    if count < MIN_BASELINE_ROWS or high - low <= max(RELATIVE_ROUNDING_ERROR * abs(high), 1e-50):
        return 0.0
    size = max(after.min() - high, low - after.max()) / (high - low)
    return float(size) if size > MIN_LEAP_RANGES * (1 + MIN_BASELINE_ROWS / count) else 0.0
