"""Proposes candidate periods: the lags at which a series most resembles itself.

    d(l) = 1 - the autocorrelation at lag l;        c(l) = d(l) / mean(d(1), ..., d(l))

d is the dissimilarity, and c its normalised form. c is near 1 for noise and above 1 for a random
walk, and dips at a period and its multiples.
"""

import math

import numpy as np

from henka_kernels.runtime.records import Flags, Floats
from henka_kernels.season.points import Points

MIN_PERIOD_STEPS = 3
MIN_CYCLES = 2.5  # the search finds a period only if the series spans this many
MAX_SCREENED_ROWS = 1536  # more rows than this are averaged in groups before they are screened
MAX_GRID_STEPS = 12_000


def on_grid(points: Points, step: float) -> Floats:
    """Place the latest values on a regular grid, with NaN where there is none."""
    points = points.since(points.at[-1] - MAX_GRID_STEPS * step)
    places = np.rint((points.at - points.at[0]) / step).astype(np.int64)
    grid = np.full(places[-1] + 1, np.nan)
    grid[places] = points.values
    return grid


def dissimilarity(x: Floats) -> Floats:
    """Return d (..., lags) at lags 0 to n / 2, for series x (..., n) less their linear trends.

    NaN is a missing value. d is 1 for a constant series, and at lags with under 8 pairs of values.
    """
    n, present = x.shape[-1], ~np.isnan(x)
    pairs, time = np.arange(n, n - n // 2 - 1, -1.0), np.arange(n) - (n - 1) / 2
    counts = np.maximum(present.sum(axis=-1, keepdims=True), 1)
    if present.all():
        x = x - x.mean(axis=-1, keepdims=True)
    else:
        pairs = np.rint(_lagged_products(present.astype(float)))
        x, time = (
            np.where(present, v - np.where(present, v, 0.0).sum(-1, keepdims=True) / counts, 0.0)
            for v in (x, time)
        )
    x -= time * (np.vecdot(x, time) / (np.vecdot(time, time) + 1))[..., None]
    # Clip at 8 mean absolute deviations, or one outlier would dominate the sums.
    limit = 8 * np.abs(x).sum(axis=-1, keepdims=True) / counts + 1e-150
    covariances = _lagged_products((x / limit).clip(-1, 1)) / np.maximum(pairs, 1)
    d = 1 - covariances / np.maximum(covariances[..., :1], 1e-30)
    return np.where((pairs >= 8) & (covariances[..., :1] > 0), d.clip(0), 1.0)


def normalise(d: Floats) -> Floats:
    """Return c from d (..., lags). It is 1 at lags too short to be a period."""
    c: Floats = d / np.maximum(np.cumsum(d, axis=-1) / np.arange(d.shape[-1]).clip(1), 1e-9)
    c[..., :MIN_PERIOD_STEPS] = 1.0
    return c


def _dip_threshold(n: int) -> float:
    """Return the value below which a dip in c is unlikely to be chance, for n values."""
    return 1 - max(0.12, 5 / math.sqrt(n))


def screen_channels(rows: Floats, day_rows: float) -> Flags:
    """Screen rows (n, channels) cheaply, and flag the channels that are worth a full search.

    A channel needs a deep dip in c at any lag, or a moderate one at `day_rows`, the number of rows
    in a day. That is 0 if it is unknown.
    """
    group = -(-len(rows) // MAX_SCREENED_ROWS)
    rows = rows[len(rows) % group :].reshape(-1, group, rows.shape[1]).mean(axis=1)
    c, lag = normalise(dissimilarity(rows.T.copy())), round(day_rows / group)
    daily = lag < c.shape[1] and c[:, lag] < min(0.8, _dip_threshold(len(rows)))
    return np.asarray(daily | (c.min(axis=1) < min(0.35, 1 - 8 / math.sqrt(len(rows)))))


def candidate_lags(d: Floats, n: int) -> list[float]:
    """Return up to two periods, in grid steps, from the d (lags,) of a series of n values.

    They are the first dip in c that is 70% as deep as the deepest, and the first that is nearly as
    deep. The deepest itself may be at any multiple of the period.
    """
    c = normalise(d)[: int(n / MIN_CYCLES) + 1]
    deepest, found = float(c.min()), []
    if deepest < _dip_threshold(n):
        for tolerance in (0.3, 0.1 * deepest + 0.005):
            first = int(np.argmax(c <= deepest + tolerance * (1 - deepest)))
            lag = first + int(np.argmin(d[first : first + first // 4 + 2]))  # the dip's bottom
            if lag < len(c) and d[lag] < _dip_threshold(n):
                found.append(_fractional_lag(d, lag))
    return found


def _fractional_lag(d: Floats, lag: int) -> float:
    """Find the period within a step of `lag` whose multiples have the lowest mean d.

    A whole number of steps is preferred: any other is penalised by 3%.
    """
    multiples = np.arange(1, min(max((len(d) - 2) // (lag + 1), 1), 32) + 1)
    periods = lag + np.arange(-2 * len(multiples), 2 * len(multiples) + 1) / (2 * len(multiples))
    mean_d = np.interp(np.outer(periods, multiples), np.arange(len(d)), d).mean(axis=1)
    best = periods[np.argmin(mean_d * np.where(periods % 1, 1.03, 1.0))]
    return max(float(best), MIN_PERIOD_STEPS)


def _lagged_products(x: Floats) -> Floats:
    """Return the sums of x[t] x[t + l] at lags l from 0 to n / 2, for x (..., n), by FFT."""
    n = x.shape[-1]
    # Pad to 2^k or 3 * 2^k, which transform fast, and far enough that no lag wraps around.
    power = 2 ** math.ceil(math.log2(n + n // 2))
    size = 3 * power // 4 if 3 * power // 4 >= n + n // 2 else power
    spectrum = np.fft.rfft(x, size)
    return np.fft.irfft(spectrum.real**2 + spectrum.imag**2, size)[..., : n // 2 + 1]
