"""Which periods are worth trying: those at which a series comes back to itself.

    d(l) = 1 - the autocorrelation at lag l;        c(l) = d(l) / mean(d(1), ..., d(l))

c is near 1 for noise and above it for a walk, and dips at a period and its multiples.
"""

import math

import numpy as np

from henka_kernels.runtime.records import Flags, Floats
from henka_kernels.season.points import Points

LEAST_PERIOD = 3
LEAST_CYCLES = 2.5
SCREENED = 1536  # more rows than this are averaged in groups
LONGEST_GRID = 12_000


def on_grid(points: Points, step: float) -> Floats:
    """The latest values at their places on a grid, with NaN between."""
    points = points.since(points.at[-1] - LONGEST_GRID * step)
    places = np.rint((points.at - points.at[0]) / step).astype(np.int64)
    grid = np.full(places[-1] + 1, np.nan)
    grid[places] = points.values
    return grid


def dissimilarity(x: Floats) -> Floats:
    """d (..., lags) at lags 0 to n / 2, for series x (..., n) less their trend. NaN is missing."""
    n, present = x.shape[-1], ~np.isnan(x)
    pairs, time = np.arange(n, n - n // 2 - 1, -1.0), np.arange(n) - (n - 1) / 2
    counts = np.maximum(present.sum(axis=-1, keepdims=True), 1)
    if present.all():
        x = x - x.mean(axis=-1, keepdims=True)
    else:
        pairs = np.rint(_products(present.astype(float)))
        x, time = (
            np.where(present, v - np.where(present, v, 0.0).sum(-1, keepdims=True) / counts, 0.0)
            for v in (x, time)
        )
    x -= time * (np.vecdot(x, time) / (np.vecdot(time, time) + 1))[..., None]
    # One wild value would drown the rest.
    bound = 8 * np.abs(x).sum(axis=-1, keepdims=True) / counts + 1e-150
    products = _products((x / bound).clip(-1, 1)) / np.maximum(pairs, 1)
    d = 1 - products / np.maximum(products[..., :1], 1e-30)
    return np.where((pairs >= 8) & (products[..., :1] > 0), d.clip(0), 1.0)


def dips(d: Floats) -> Floats:
    """c, from d (..., lags)."""
    c: Floats = d / np.maximum(np.cumsum(d, axis=-1) / np.arange(d.shape[-1]).clip(1), 1e-9)
    c[..., :LEAST_PERIOD] = 1.0
    return c


def deep_enough(n: int) -> float:
    return 1 - max(0.12, 5 / math.sqrt(n))


def plainly_repeating(rows: Floats, day: float) -> Flags:
    """Which channels of rows (n, channels) mostly repeat, or do in part after a `day` of rows."""
    group = -(-len(rows) // SCREENED)
    rows = rows[len(rows) % group :].reshape(-1, group, rows.shape[1]).mean(axis=1)
    c, lag = dips(dissimilarity(rows.T.copy())), round(day / group)
    daily = lag < c.shape[1] and c[:, lag] < min(0.8, deep_enough(len(rows)))
    return np.asarray(daily | (c.min(axis=1) < min(0.35, 1 - 8 / math.sqrt(len(rows)))))


def periods(d: Floats, n: int) -> list[float]:
    """In grid steps: the first fair dip of d (lags,), and the first near the deepest."""
    c = dips(d)[: int(n / LEAST_CYCLES) + 1]
    deepest, found = float(c.min()), []
    if deepest < deep_enough(n):
        for share in (0.3, 0.1 * deepest + 0.005):
            first = int(np.argmax(c <= deepest + share * (1 - deepest)))
            lag = first + int(np.argmin(d[first : first + first // 4 + 2]))
            found += [_refined(d, lag)] * (lag < len(c))
    return found


def _refined(d: Floats, lag: int) -> float:
    """The period near `lag` whose multiples dip most. A whole one is preferred."""
    multiples = np.arange(1, min(max((len(d) - 2) // (lag + 1), 1), 32) + 1)
    trials = lag + np.arange(-2 * len(multiples), 2 * len(multiples) + 1) / (2 * len(multiples))
    depths = np.interp(np.outer(trials, multiples), np.arange(len(d)), d).mean(axis=1)
    return max(float(trials[np.argmin(depths * np.where(trials % 1, 1.03, 1.0))]), LEAST_PERIOD)


def _products(x: Floats) -> Floats:
    n = x.shape[-1]
    power = 2 ** math.ceil(math.log2(n + n // 2))
    size = 3 * power // 4 if 3 * power // 4 >= n + n // 2 else power
    spectrum = np.fft.rfft(x, size)
    return np.fft.irfft(spectrum.real**2 + spectrum.imag**2, size)[..., : n // 2 + 1]
