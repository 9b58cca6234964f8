"""Recognises channels whose level wanders, and detrends them by subtracting a running level l.

    x'_t = x_t - l;        l += 0.2 x'_t

This turns a random walk into an autoregression of order 1, and a linear trend into a constant.
Otherwise such channels would look like factors or like each other's causes, and would then leave
the range that the model was fitted on. This is not in the thesis.
"""

import numpy as np

from henka_kernels.runtime.compiled import entry_point
from henka_kernels.runtime.records import Flags, Floats

LEVEL_GAIN = 0.2
# Thresholds on `slow_variance_share`. A stationary channel with strong autocorrelation often
# exceeds the first in a short window, and seldom in a full one.
WANDERING_SHARE = 0.3  # above this, a channel wanders
STATIONARY_SHARE = 0.03  # at or below this in a full window, it has stopped wandering


def _centred(raw: Floats) -> Floats:
    """Subtract each channel's mean from rows (n, channels), and put 0 for missing values."""
    present = ~np.isnan(raw)
    first = raw[present.argmax(axis=0), np.arange(raw.shape[1])]
    x = np.where(present, raw - first, 0.0)
    centred: Floats = (x - x.sum(axis=0) / np.maximum(present.sum(axis=0), 1)) * present
    return centred


def slow_variance_share(raw: Floats) -> Floats:
    """Return the share of each channel's variance that lies between the means of four quarters.

    The quarters are consecutive blocks of the rows (n, channels), as in a one-way ANOVA.
    """
    x, present = _centred(raw), ~np.isnan(raw)
    starts = np.arange(4) * len(raw) // 4
    counts = np.maximum(np.add.reduceat(present, starts, dtype=float), 1)
    between = (np.add.reduceat(x, starts) ** 2 / counts).sum(axis=0)
    share: Floats = between / np.maximum((x**2).sum(axis=0), 1e-200)
    return share


def resembles_random_walk(raw: Floats) -> Flags:
    """Tell which channels of rows (n, channels) range as widely as a random walk with their steps.

    A walk's variance is about n / 6 times its mean squared step, and seldom under n / 30 times.
    """
    x, steps = _centred(raw), np.diff(raw, axis=0)
    step_squares = np.nansum(steps * steps, axis=0)
    ranges_widely = (x * x).sum(axis=0) > max(len(raw) / 30, 15) * step_squares
    return np.asarray(ranges_widely & (step_squares > 0))


@entry_point
def detrend(rows: Floats, wandering: Flags, level: Floats) -> tuple[Floats, Floats]:
    """Subtract the running level from the wandering channels of rows (n, channels).

    Return x' and the new level (channels,). A level that is NaN starts at the next value.
    """
    detrended, level = rows.copy(), level.copy()
    for t in range(len(rows)):
        for j in range(len(level)):
            if wandering[j] and not np.isnan(rows[t, j]):
                if np.isnan(level[j]):
                    level[j] = rows[t, j]
                detrended[t, j] -= level[j]
                level[j] += LEVEL_GAIN * detrended[t, j]
    return detrended, level
