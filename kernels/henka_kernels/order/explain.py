"""What changed, and since when: the account of an alarm that codes its observations shortest.

An autoregression fitted before the change leaves residuals r, of variance 1 if nothing changed.
For every possible onset, each account explains the n residuals from there on:

    level      a multiple of what a step leaves in r
    trend      a multiple of what a ramp leaves in r
    dynamics   a regression on 1 to 3 lags
    variance   nothing

With Q = sum(r^2) and R what the account leaves of it, it saves (Q - R) / 2 nats, and may save
(R - n - n ln(R / n)) / 2 more with a new variance. Each parameter costs ln(n) / 2. The larger of
the two savings names the kind. The thesis gives only the order on each side of a change.

This runs once for each alarm and review, so it is plain NumPy.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from henka_kernels.records import Floats, Integers

Kind = Literal["level", "variance", "trend", "dynamics"]

LEAST_POINTS = 3  # on each side of an onset
GUARD = 3
DYNAMIC_LAGS = 3
LEAST_VARIANCE = 0.01  # of the old one, or a few equal counts would pass for a frozen sensor
RESOLUTION = 1e-12  # variances below this share of the squared range are rounding


@dataclass(frozen=True)
class Baseline:
    """The old regime's model: x_t = intercept + drift t + sum(coefficients_j x_(t-j)) + noise."""

    coefficients: Floats
    has_trend: bool
    residuals: Floats  # over the whole window, in units of the noise


@dataclass(frozen=True)
class Account:
    onset: int
    kind: Kind
    baseline: Baseline


def explain(x: Floats, t: Floats, onset: int, onsets: range, max_order: int) -> Account:
    """The best account of the values x (n,), in [-1, 1], at indices t (n,).

    `onset` is the proposed position in x, and `onsets` are those allowed, which include it.
    """
    # The proposed onset may be a little late, and one new value would spoil the old model.
    baseline = fit_baseline(x, t, onset - min(onset // 8, GUARD), max_order)
    r = baseline.residuals[onsets.start :]
    n = np.arange(len(r), 0, -1)[: len(onsets)]
    total = _from_each_onset(r * r)[: len(onsets)]
    price = np.log(n) / 2
    before = np.concatenate([[0.0], np.cumsum(r * r)])[: len(onsets)] / 2
    before += 1e-6 * np.abs(np.array(onsets) - onset)  # or rounding would break ties

    best, account = -np.inf, Account(onset, "level", baseline)
    for kind, explained, parameters, surcharge in _accounts(x, onsets, baseline):
        left = np.maximum(total - explained, RESOLUTION * (n + total))
        cost = before + parameters * price + surcharge
        floored = np.maximum(left, LEAST_VARIANCE * n)
        if (likelihood := np.logaddexp.reduce(-cost - _nats(floored, n, kind))) > best:
            i = int(np.argmin(cost + _nats(left, n, kind)))
            named = _name(kind, explained[i], floored[i], n[i])
            best, account = likelihood, Account(onsets[i], named, baseline)
    return account


def _nats(left: Floats, n: Integers, kind: Kind) -> Floats:
    """The length of n residuals with R = `left`. A saving would subtract two huge numbers."""
    rescaled: Floats = (n + n * np.log(left / n) + np.log(n)) / 2
    return rescaled if kind == "variance" else np.minimum(left / 2, rescaled)


def _name(kind: Kind, explained: float, left: float, n: int) -> Kind:
    """The account's own kind, or variance if a new variance saves more.

    Counts spread out as they grow, so a wider spread yields to a shift of half its size.
    """
    if kind == "level" and n < left < 4 * explained:
        return kind
    return kind if explained > left - n - n * np.log(left / n) else "variance"


def fit_baseline(x: Floats, t: Floats, onset: int, max_order: int) -> Baseline:
    """Least squares on x[:onset], with the order and the trend chosen by BIC."""
    orders = min(max_order, onset // 10)
    lags = _lagged(x, orders)
    n = onset - orders
    fits = []
    for fixed in ([np.ones(len(x))], [np.ones(len(x)), (t - t[onset]) / (t[-1] - t[0])]):
        design = np.column_stack([*fixed, lags])
        # The last column of R holds what each further regressor explains.
        triangle: Any = np.linalg.qr(np.column_stack([design, x])[orders:onset], mode="r")
        left = _from_each_onset(triangle[:, -1] ** 2)
        for width in range(len(fixed), len(left)):
            variance = max(left[width] / (n - width), RESOLUTION)
            length = n * np.log(variance) + width * (np.log(n) + 2)
            fits.append((length, variance, len(fixed), design[:, :width]))
    _, variance, fixed_count, design = min(fits, key=lambda fit: fit[0])
    beta: Any = np.linalg.lstsq(design[orders:onset], x[orders:onset])[0]
    return Baseline(beta[fixed_count:], fixed_count == 2, (x - design @ beta) / np.sqrt(variance))


def _accounts(
    x: Floats, onsets: range, baseline: Baseline
) -> Iterator[tuple[Kind, Floats, int, float | Floats]]:
    """Each account's kind, Q - R at each onset, parameter count and further cost in nats."""
    r = baseline.residuals[onsets.start :]
    n = len(r) - np.arange(len(onsets))
    yield "variance", np.zeros(len(onsets)), 0, 0.0

    impulse = np.zeros(len(r) + len(baseline.coefficients))
    impulse[: len(baseline.coefficients) + 1] = [1.0, *-baseline.coefficients]
    step = np.cumsum(impulse)[: len(r)]
    yield "level", _explained_by_shape(r, step)[: len(onsets)], 1, 0.0
    # Steps are commoner than ramps, and far commoner than ramps that show within a few points.
    yield "trend", _explained_by_shape(r, np.cumsum(step))[: len(onsets)], 1, 0.8 + 24 / n

    # Lags are centred on their mean since each onset, or they could pose as a step.
    lags = _lagged(x - x[-1], DYNAMIC_LAGS)[onsets.start :]
    sums = _from_each_onset(lags)[: len(onsets), :, None]
    means = sums / n[:, None, None]
    squares = _from_each_onset(lags[:, :, None] * lags[:, None, :])[: len(onsets)]
    gram = squares - means * sums.transpose(0, 2, 1)
    moment = _from_each_onset(lags * r[:, None])[: len(onsets), :, None]
    moment = moment - means * _from_each_onset(r)[: len(onsets), None, None]
    ridge = 1e-9 * np.trace(squares, axis1=1, axis2=2)[:, None, None] + RESOLUTION
    parts = np.linalg.solve(np.linalg.cholesky(gram + ridge * np.eye(DYNAMIC_LAGS)), moment) ** 2
    for count, explained in enumerate(np.cumsum(parts[:, :, 0], axis=1).T, start=1):
        yield "dynamics", explained * (n >= 4 * count), count, float(count)


def _explained_by_shape(r: Floats, shape: Floats) -> Floats:
    """(sum s r)^2 / sum(s^2), with the shape s started at each position of r."""
    products = np.correlate(r, shape, "full")[len(r) - 1 :]
    return products**2 / np.cumsum(shape**2)[::-1]


def _from_each_onset(terms: Floats) -> Floats:
    return np.cumsum(terms[::-1], axis=0)[::-1]


def _lagged(x: Floats, count: int) -> Floats:
    """Lags 1 to `count` of x, (n, count). The first value stands in for those before it."""
    padded = np.concatenate([np.full(count, x[0]), x])
    return sliding_window_view(padded, count + 1)[:, ::-1][:, 1:]
