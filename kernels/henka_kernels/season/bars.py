"""How far a window's mean must stray to be a change: further than in the stream's past cycles.

    bar = (1 + 2 L / n) (1 + 2 / cycles^2) max(4.5 sigma, 1.85 m)

for windows of L out of n points. sigma is a robust deviation of such means, and m the upper
quartile over days, or cycles, of their largest. Real days differ far more than their noise would
explain, so no bound that assumed independent errors would hold. This one is measured.
"""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from henka_kernels.mechanisms import Adjustment, is_on
from henka_kernels.runtime.records import Floats
from henka_kernels.season.scan import CONFIRMING, LENGTHS

DEVIATIONS = 4.5
MARGIN = 1.85
QUANTILE = 0.75  # so that a weekend counts before the week is known
LEAST_DEVIATION = 0.4  # of one point's feature, for data without noise
LEAST_BLOCK = 128
WINDOWS = 6  # the points must hold this many


def bars_of(features: Floats, day: int, cycles: float) -> Floats:
    """(features, lengths), from past features (features, n) with `day` points in a day or cycle."""
    count, n = features.shape
    sums, bars = np.cumsum(features, axis=1), np.full((count, len(LENGTHS)), np.inf)
    block = min(day * math.ceil(LEAST_BLOCK / day), n // 3)
    for w, length in enumerate(LENGTHS[n >= LENGTHS * WINDOWS].tolist()):
        means = np.abs(sums[:, length:] - sums[:, :-length]) / length
        sample = np.sort(means[:, :: max(length // 2, n // 1024, 1)])
        deviation = sample[:, int(0.8 * sample.shape[1])] / 1.28
        deviation = np.maximum(deviation, LEAST_DEVIATION / math.sqrt(length))
        blocks = means[:, means.shape[1] % block :].reshape(count, -1, block)
        largest = np.sort(blocks.max(axis=2))[:, int(QUANTILE * blocks.shape[1])]
        bars[:, w] = (1 + 2 * length / n) * np.maximum(DEVIATIONS * deviation, _margin() * largest)
    bars *= 1 + 2 / cycles**2
    return bars


def sudden_bars(errors: Floats) -> Floats:
    """Down and up, from the errors (n,) of single observations: beyond any run that they made."""
    runs = sliding_window_view(errors, CONFIRMING)
    least = 3 * float(np.abs(errors).mean()) + 3
    furthest = np.array([-runs.max(axis=1).min(), runs.min(axis=1).max()])
    return np.asarray(np.maximum(_margin() * furthest, least))


def _margin() -> float:
    return MARGIN if is_on(Adjustment.PAST_EXTREMES) else 0.0
