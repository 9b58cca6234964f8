"""The regime before a change, as an autoregression whose order and trend BIC chooses."""

import math
from dataclasses import dataclass

import numpy as np

from henka_kernels.runtime.compiled import entry_point, kernel
from henka_kernels.runtime.records import Floats
from henka_kernels.runtime.vectors import dot

RESOLUTION = 1e-12  # variances below this share of the squared range are rounding
DEPENDENT = 1e-22  # a regressor with less of its squares left adds nothing to those before it


@dataclass(frozen=True)
class Baseline:
    """x_t = intercept + drift t + sum(coefficients_j x_(t-j)) + noise."""

    coefficients: Floats
    has_trend: bool
    residuals: Floats  # over the whole window, in units of the noise


def fit_baseline(x: Floats, t: Floats, onset: int, max_order: int) -> Baseline:
    """Least squares on x[:onset], of values x (n,) in [-1, 1] at indices t (n,).

    w regressors cost m ln(variance) + w (ln m + 2) for m rows. The thesis has no trend.
    """
    orders = min(max_order, onset // 10)
    level, line = _fit(x, t, onset, orders, 1), _fit(x, t, onset, orders, 2)
    has_trend = line[0] < level[0]
    _, coefficients, residuals = line if has_trend else level
    return Baseline(coefficients, has_trend, residuals)


@entry_point
def _fit(x: Floats, t: Floats, onset: int, orders: int, fixed: int) -> tuple[float, Floats, Floats]:
    """The cost, lag coefficients and residuals of the best order, beside `fixed` regressors."""
    design, n = _design(x, t, onset, orders, fixed), onset - orders
    triangle, left = _factor(design, orders, onset)
    best, width, variance = math.inf, fixed, 1.0
    for tried in range(fixed, len(left)):
        noise = max(left[tried] / (n - tried), RESOLUTION)
        length = n * math.log(noise) + tried * (math.log(n) + 2)
        if length < best:
            best, width, variance = length, tried, noise
    beta, residuals = np.empty(width), x.copy()
    for j in range(width - 1, -1, -1):
        beta[j] = triangle[j, -1]
        for k in range(j + 1, width):
            beta[j] -= triangle[j, k] * beta[k]
        for i in range(len(x)):
            residuals[i] -= beta[j] * design[j, i]
    for i in range(len(x)):
        residuals[i] /= math.sqrt(variance)
    return best, beta[fixed:], residuals


@kernel
def _design(x: Floats, t: Floats, onset: int, orders: int, fixed: int) -> Floats:
    """Ones, time if `fixed` is 2, the lags, and x. The first value stands in for earlier ones."""
    design = np.empty((fixed + orders + 1, len(x)))
    for i in range(len(x)):
        design[fixed - 1, i] = (t[i] - t[onset]) / (t[-1] - t[0])
        design[0, i] = 1.0
        for lag in range(1, orders + 1):
            design[fixed - 1 + lag, i] = x[max(i - lag, 0)]
        design[-1, i] = x[i]
    return design


@kernel
def _factor(design: Floats, start: int, stop: int) -> tuple[Floats, Floats]:
    """Gram-Schmidt on these observations: its unit triangle, and x's squares left at each step."""
    width, rest = len(design), design.copy()
    triangle, left = np.zeros((width, width)), np.empty(width)
    for j in range(width):
        column = rest[j, start:stop]
        left[j] = dot(rest[-1, start:stop], rest[-1, start:stop])
        squares = dot(column, column)
        if squares <= DEPENDENT * dot(design[j, start:stop], design[j, start:stop]):
            continue
        for k in range(j + 1, width):
            other = rest[k, start:stop]
            share = triangle[j, k] = dot(column, other) / squares
            for i in range(len(other)):
                other[i] -= share * column[i]
    return triangle, left
