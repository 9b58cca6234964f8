"""Channels whose level wanders are modelled less a running level. Not in the thesis.

    x'_t = x_t - l;        l += 0.2 x'_t

A random walk becomes an autoregression of order 1, and a trend a constant. Left as they are, they
pose as latent variables and as each other's causes, and then leave the fitted range.
"""

import numpy as np

from henka_kernels.runtime.compiled import entry_point
from henka_kernels.runtime.records import Flags, Floats

GAIN = 0.2
# Shares of slow variance. Persistent steady channels reach the lower two now and then.
PLAINLY = 0.75
AFTER_REPEATED_ALARMS = 0.2
STILL = 0.03


def _centred(raw: Floats) -> Floats:
    """Each channel of raw (n, channels) less its mean, and 0 where a value is missing."""
    present = ~np.isnan(raw)
    first = raw[present.argmax(axis=0), np.arange(raw.shape[1])]
    x = np.nan_to_num(raw - first)
    centred: Floats = (x - x.sum(axis=0) / np.maximum(present.sum(axis=0), 1)) * present
    return centred


def slow_share(raw: Floats) -> Floats:
    """How much of each channel's variance in raw (n, channels) lies between its four quarters."""
    x, present = _centred(raw), ~np.isnan(raw)
    cuts = np.arange(4) * len(raw) // 4
    counts = np.maximum(np.add.reduceat(present, cuts, dtype=float), 1)
    between = (np.add.reduceat(x, cuts) ** 2 / counts).sum(axis=0)
    share: Floats = between / np.maximum((x**2).sum(axis=0), 1e-200)
    return share


def walks(raw: Floats) -> Flags:
    """Which channels of raw (n, channels) have ranged as far, for their moves, as a walk does.

    A walk's variance is about n / 6 squared moves, and seldom under n / 30.
    """
    x, moves = _centred(raw), np.diff(raw, axis=0)
    squared_moves = np.nansum(moves * moves, axis=0)
    far = (x * x).sum(axis=0) > max(len(raw) / 30, 15) * squared_moves
    return np.asarray(far & (squared_moves > 0))


@entry_point
def without_level(rows: Floats, wandering: Flags, level: Floats) -> tuple[Floats, Floats]:
    """x' for rows (n, channels), and the level after them. NaN starts at the first value."""
    passed, level = rows.copy(), level.copy()
    for t in range(len(rows)):
        for j in range(len(level)):
            if wandering[j] and not np.isnan(rows[t, j]):
                if np.isnan(level[j]):
                    level[j] = rows[t, j]
                passed[t, j] -= level[j]
                level[j] += GAIN * passed[t, j]
    return passed, level
