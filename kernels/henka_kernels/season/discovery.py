"""Proposes candidate periods: the lags at which a series most resembles itself.

    d(l) = 1 - the autocorrelation at lag l;        c(l) = d(l) / mean(d(1), ..., d(l))

d is the dissimilarity, and c its normalised form. c is near 1 for noise and above 1 for a random
walk, and dips at a period and its multiples.
"""

import math

import numpy as np

from henka_kernels.runtime.compiled import entry_point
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


def dissimilarity(x: Floats) -> tuple[Floats, Floats]:
    """Return d and c (series, lags) at lags 0 to n / 2, for x (series, n) less its linear trends.

    NaN is a missing value. d is 1 for a constant series, and at lags with under 8 pairs of values.
    c is 1 at lags too short to be a period.
    """
    n, missing = x.shape[1], np.isnan(x)
    if missing.any():
        pairs = np.rint(_lagged_products(1.0 - missing), order="C")
    else:
        pairs = (n - np.arange(n // 2 + 1.0))[None].repeat(len(x), axis=0)
    return _from_products(_lagged_products(_detrended(x.copy())).copy(), pairs)


@entry_point
def _detrended(x: Floats) -> Floats:
    """Take its least-squares line from each row of x (series, n) in place, and put 0 for NaN.

    Scale the rest by 8 mean absolute deviations and clip it to [-1, 1], or one outlier would
    dominate the sums.
    """
    for series in range(len(x)):
        row, count, mean, middle = x[series], 0.0, 0.0, 0.0
        for t in range(len(row)):
            if not math.isnan(row[t]):
                count, mean, middle = count + 1, mean + row[t], middle + t
        count = max(count, 1.0)
        mean, middle, products, squares = mean / count, middle / count, 0.0, 1.0
        for t in range(len(row)):
            row[t] -= mean
            if not math.isnan(row[t]):
                products, squares = products + row[t] * (t - middle), squares + (t - middle) ** 2
        total = 0.0
        for t in range(len(row)):
            row[t] = 0.0 if math.isnan(row[t]) else row[t] - products / squares * (t - middle)
            total += abs(row[t])
        for t in range(len(row)):
            row[t] = min(max(row[t] / (8 * total / count + 1e-150), -1.0), 1.0)
    return x


@entry_point
def _from_products(products: Floats, pairs: Floats) -> tuple[Floats, Floats]:
    """Return d and c, given the sum and the number of products at each lag, all (series, lags)."""
    d, c = np.empty(products.shape), np.empty(products.shape)
    for series in range(len(d)):
        variance, total = products[series, 0] / max(pairs[series, 0], 1.0), 0.0
        for lag in range(products.shape[1]):
            correlation = products[series, lag] / (pairs[series, lag] * max(variance, 1e-30))
            is_known = pairs[series, lag] >= 8 and variance > 0
            d[series, lag] = max(1 - correlation, 0.0) if is_known else 1.0
            total += d[series, lag]
            is_long = lag >= MIN_PERIOD_STEPS
            c[series, lag] = d[series, lag] / max(total / lag, 1e-9) if is_long else 1.0
    return d, c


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
    c, lag = dissimilarity(rows.T)[1], round(day_rows / group)
    daily = lag < c.shape[1] and c[:, lag] < min(0.8, _dip_threshold(len(rows)))
    return np.asarray(daily | (c.min(axis=1) < min(0.35, 1 - 8 / math.sqrt(len(rows)))))


def candidate_lags(d: Floats, c: Floats, n: int) -> list[float]:
    """Return up to two periods, in grid steps, for each series of n values in d and c.

    They are the first dip in c that is 70% as deep as the deepest, and the first that is nearly as
    deep. The deepest itself may be at any multiple of the period.
    """
    found = []
    for raw, dips in zip(d, c[:, : int(n / MIN_CYCLES) + 1], strict=True):
        deepest = float(dips.min())
        for tolerance in (0.3, 0.1 * deepest + 0.005) if deepest < _dip_threshold(n) else ():
            first = int((dips <= deepest + tolerance * (1 - deepest)).argmax())
            lag = first + int(raw[first : first + first // 4 + 2].argmin())  # the dip's bottom
            if lag < len(dips) and raw[lag] < _dip_threshold(n):
                found.append(_fractional_lag(raw, lag))
    return found


@entry_point
def _fractional_lag(d: Floats, lag: int) -> float:
    """Find the period within a step of `lag` whose multiples have the lowest mean d (lags,).

    A whole number of steps is preferred: any other is penalised by 3%.
    """
    multiples = min(max((len(d) - 2) // (lag + 1), 1), 32)
    best, least = 0.0, math.inf
    for offset in range(-2 * multiples, 2 * multiples + 1):
        period, total = lag + offset / (2 * multiples), 0.0
        for multiple in range(1, multiples + 1):
            at = min(period * multiple, len(d) - 1.0)
            below = min(int(at), len(d) - 2)
            total += d[below] + (at - below) * (d[below + 1] - d[below])
        total *= 1.03 if offset % (2 * multiples) else 1.0
        if total < least:
            best, least = period, total
    return max(best, MIN_PERIOD_STEPS)


def _lagged_products(x: Floats) -> Floats:
    """Return the sums of x[t] x[t + l] at lags l from 0 to n / 2, for x (..., n), by FFT."""
    n = x.shape[-1]
    # Pad to 2^k or 3 * 2^k, which transform fast, and far enough that no lag wraps around.
    power = 2 ** math.ceil(math.log2(n + n // 2))
    size = 3 * power // 4 if 3 * power // 4 >= n + n // 2 else power
    spectrum = np.fft.rfft(x, size)
    return np.fft.irfft(spectrum.real**2 + spectrum.imag**2, size)[..., : n // 2 + 1]
