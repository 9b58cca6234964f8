"""Fits the regime before a change, as an autoregression whose order and trend BIC chooses."""

import math
from dataclasses import dataclass

import numpy as np

from henka_kernels.runtime.compiled import entry_point, kernel
from henka_kernels.runtime.records import Floats
from henka_kernels.runtime.vectors import dot

MIN_RELATIVE_VARIANCE = 1e-12  # Variances below this share of the squared range are rounding error.
# A regressor is skipped as collinear if those before it leave at most this share of its squares.
COLLINEARITY_TOLERANCE = 1e-22


@dataclass(frozen=True)
class Baseline:
    """A fit of x_t = intercept + drift t + sum(coefficients_j x_(t-j)) + noise."""

    coefficients: Floats  # of the lags, starting with lag 1
    has_trend: bool
    residuals: Floats  # over the whole window, in standard deviations of the noise


def fit_baseline(x: Floats, t: Floats, onset: int, max_order: int) -> Baseline:
    """Fit x[:onset] by least squares, for values x (n,) in [-1, 1] at indices t (n,).

    The order and the trend minimise m ln(variance) + w (ln m + 2), for w regressors and m rows. The
    thesis has no trend.
    """
    max_lag = min(max_order, onset // 10)
    without_trend = _fit_best_order(x, t, onset, max_lag, 1)
    with_trend = _fit_best_order(x, t, onset, max_lag, 2)
    has_trend = with_trend[0] < without_trend[0]
    _, coefficients, residuals = with_trend if has_trend else without_trend
    return Baseline(coefficients, has_trend, residuals)


@entry_point
def _fit_best_order(
    x: Floats, t: Floats, onset: int, max_lag: int, fixed: int
) -> tuple[float, Floats, Floats]:
    """Return the cost, the lag coefficients and the residuals of the best order up to `max_lag`.

    `fixed` counts the regressors before the lags: 1 for an intercept, or 2 to add a trend.
    """
    design, n = _design_matrix(x, t, onset, max_lag, fixed), onset - max_lag
    triangle, unexplained = _gram_schmidt(design, max_lag, onset)
    best, width, variance = math.inf, fixed, 1.0
    for regressors in range(fixed, len(unexplained)):
        noise = max(unexplained[regressors] / (n - regressors), MIN_RELATIVE_VARIANCE)
        length = n * math.log(noise) + regressors * (math.log(n) + 2)
        if length < best:
            best, width, variance = length, regressors, noise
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
def _design_matrix(x: Floats, t: Floats, onset: int, max_lag: int, fixed: int) -> Floats:
    """Return the regressors and x as rows, (fixed + max_lag + 1, n).

    The rows are ones, time if `fixed` is 2, the lags, and x. Where a lag reaches back before the
    first value, that value stands in.
    """
    design = np.empty((fixed + max_lag + 1, len(x)))
    for i in range(len(x)):
        design[fixed - 1, i] = (t[i] - t[onset]) / (t[-1] - t[0])
        design[0, i] = 1.0
        for lag in range(1, max_lag + 1):
            design[fixed - 1 + lag, i] = x[max(i - lag, 0)]
        design[-1, i] = x[i]
    return design


@kernel
def _gram_schmidt(design: Floats, start: int, stop: int) -> tuple[Floats, Floats]:
    """Orthogonalise the rows of `design` over the observations from `start` to `stop`.

    Return the unit upper triangular factor, and for each j the residual sum of squares of x on the
    first j regressors.
    """
    width, rest = len(design), design.copy()
    triangle, unexplained = np.zeros((width, width)), np.empty(width)
    for j in range(width):
        column = rest[j, start:stop]
        unexplained[j] = dot(rest[-1, start:stop], rest[-1, start:stop])
        squares = dot(column, column)
        if squares <= COLLINEARITY_TOLERANCE * dot(design[j, start:stop], design[j, start:stop]):
            continue
        for k in range(j + 1, width):
            other = rest[k, start:stop]
            projection = triangle[j, k] = dot(column, other) / squares
            for i in range(len(other)):
                other[i] -= projection * column[i]
    return triangle, unexplained
