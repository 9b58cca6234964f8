"""Sets the alarm thresholds of a scan, from how far the stream strayed in its past cycles.

    threshold = (1 + 2 L / n) (1 + 2 / cycles^2) max(4.5 sigma, 1.85 m)

for the mean of a window of L points, given n past points. sigma is a robust standard deviation of
such means. m is the upper quartile, over days or cycles, of the largest absolute mean in each. The
first two factors allow for a short history.

Real days differ far more than their noise would explain, so no bound that assumed independent
errors would hold. That is why the thresholds are measured.
"""

import math

import numpy as np

from henka_kernels.mechanisms import Adjustment, is_on
from henka_kernels.runtime.records import Floats
from henka_kernels.season.scan import WINDOW_POINTS

MIN_THRESHOLD_SIGMAS = 4.5
PAST_EXTREME_FACTOR = 1.85
# Two days in seven are over a quarter, so a weekend sets m until the weekly pattern is known.
PAST_EXTREME_QUANTILE = 0.75
MIN_POINT_SIGMA = 0.4  # a floor on the deviation of one point's feature, for data without noise
MIN_BLOCK_POINTS = 128  # shorter days or cycles are grouped before their extremes are taken
MIN_PAST_WINDOWS = 6  # a window length is used only if the past points hold this many windows


def window_thresholds(features: Floats, day_points: int, cycles: float) -> Floats:
    """Return the thresholds (features, window lengths) that past features (features, n) give.

    `day_points` is the number of points in a day, or in a cycle if the period is neither the day
    nor the week. A window that is too long for n gets an infinite threshold.
    """
    count, n = features.shape
    sums, thresholds = np.cumsum(features, axis=1), np.full((count, len(WINDOW_POINTS)), np.inf)
    factor = PAST_EXTREME_FACTOR if is_on(Adjustment.PAST_EXTREMES) else 0.0
    block = min(day_points * math.ceil(MIN_BLOCK_POINTS / day_points), n // 3)
    for w, length in enumerate(WINDOW_POINTS[n >= WINDOW_POINTS * MIN_PAST_WINDOWS].tolist()):
        means = np.abs(sums[:, length:] - sums[:, :-length]) / length
        sample = np.sort(means[:, :: max(length // 2, n // 1024, 1)])
        sigma = sample[:, int(0.8 * sample.shape[1])] / 1.28  # 80% of a Gaussian is within 1.28
        sigma = np.maximum(sigma, MIN_POINT_SIGMA / math.sqrt(length))
        blocks = means[:, means.shape[1] % block :].reshape(count, -1, block)
        extreme = np.sort(blocks.max(axis=2))[:, int(PAST_EXTREME_QUANTILE * blocks.shape[1])]
        measured = np.maximum(MIN_THRESHOLD_SIGMAS * sigma, factor * extreme)
        thresholds[:, w] = (1 + 2 * length / n) * measured
    thresholds *= 1 + 2 / cycles**2
    return thresholds
