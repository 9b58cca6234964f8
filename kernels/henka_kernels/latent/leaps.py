"""A channel that leaps far out of its recent range, and stays there. Not in the thesis.

It needs no model, so it covers a regime too young to be fitted or to be trusted.
"""

import math

import numpy as np

from henka_kernels.latent.frame import ROUNDING
from henka_kernels.runtime.compiled import entry_point, kernel
from henka_kernels.runtime.records import Floats

STAY = 6  # rows
LEAST_ROWS = 12
MOST_ROWS = 64
RANGES = 1.5


@entry_point
def first_leap(raw: Floats, checked: int) -> tuple[int, Floats]:
    """The least count of rows of raw (n, channels), above `checked`, that ends in a leap, or 0.

    With it, by how many of its ranges each channel leapt (channels,). The range is that of the n
    rows before; the last `STAY` must all lie 1.5 (1 + 12 / n) ranges beyond it, after one move.
    """
    sizes = np.zeros(raw.shape[1])
    for end in range(max(checked + 1, LEAST_ROWS + STAY), len(raw) + 1):
        for j in range(len(sizes)):
            sizes[j] = _leap(raw, j, end - STAY)
        if sizes.any():
            return end, sizes
    return 0, sizes


def leap_bits(values: Floats) -> float:
    """Measure what a new level saves on the last `STAY` of one channel's values (n,).

    z are those values, standardised by the `MOST_ROWS` before them. Student's t with 6 degrees of
    freedom codes them about 0 with scale 1, or about their mean m with scale s >= 1. Stating m and
    s costs ln((1 + |m|) s `STAY`) nats.
    """
    before, after = values[-MOST_ROWS - STAY : -STAY], values[-STAY:]
    z = (after - np.nanmean(before)) / np.nanstd(before)
    mean, scale = float(z.mean()), max(float(z.std()), 1.0)
    saved = 3.5 * np.log((6 + z**2) / (6 + ((z - mean) / scale) ** 2)) - math.log(scale)
    price = math.log((1 + abs(mean)) * scale * STAY)
    return max(float(saved.sum()) - price, 0.0) / math.log(2)


@kernel
def _leap(raw: Floats, j: int, onset: int) -> float:
    low, high, count = np.inf, -np.inf, 0
    move = abs(raw[onset, j] - raw[onset - 1, j])
    for t in range(onset - 1, max(onset - MOST_ROWS, 0) - 1, -1):
        if not np.isnan(raw[t, j]):
            low, high, count = min(low, raw[t, j]), max(high, raw[t, j]), count + 1
            if not move > high - low:
                return 0.0
    after = raw[onset : onset + STAY, j]
    if count < LEAST_ROWS or high - low <= max(ROUNDING * abs(high), 1e-50):
        return 0.0
    size = max(after.min() - high, low - after.max()) / (high - low)
    return float(size) if size > RANGES * (1 + LEAST_ROWS / count) else 0.0
