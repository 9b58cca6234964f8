"""The Kalman filter that runs on every row, and whitens the model's prediction errors.

P is the steady-state covariance of the predicted factors. With the singular value decomposition
Sigma^-1/2 C P^1/2 = U D V', and with S = I + D^2 and G = U' Sigma^-1/2 C, each row gives

    e = Sigma^-1/2 (x_t - c - B x_(t-1)) - U a;     eps = U' e
    u = e - U (I - S^-1/2) eps;     f = S^-1/2 eps;     y = eps + a
    a <- G A G^-1 (a + (I - S^-1) eps)

a is G times the predicted factors. e is the prediction error, of covariance K = I + U (S - I) U',
and eps is its part along the factors' directions U. While the model holds, u and f are white noise.

Unlike the thesis's filter, this one first repairs e: it imputes missing cells by random draws, and
shrinks outliers.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from henka_kernels.latent.em import Model
from henka_kernels.latent.kalman import steady_state
from henka_kernels.mechanisms import Adjustment, switches
from henka_kernels.runtime.compiled import entry_point, kernel
from henka_kernels.runtime.hashing import uniform
from henka_kernels.runtime.records import Floats, Switches
from henka_kernels.runtime.vectors import dot

# Errors, lags and states are clipped to this, since a filter fed its own repairs can diverge.
MAX_MAGNITUDE = 1e6


@dataclass(frozen=True)
class Output:
    """What the filter computes for each of n rows."""

    repaired: Floats  # x (n, d), with missing cells imputed and outliers shrunk
    white: Floats  # u (n, d): the whitened prediction errors
    factor_errors: Floats  # f (n, k): their part along the factors' directions
    factor_scores: Floats  # y (n, k): the factors as one row shows them, with noise of variance 1


@dataclass(frozen=True)
class Filter:
    """The filter's constant matrices for one model. The caller keeps the state a."""

    basis: Floats  # U (d, k)
    variances: Floats  # S's diagonal (k,), which holds the variances of eps
    transition: Floats  # G A G^-1 (k, k)
    to_state: Floats  # G^-1 (k, k), which converts a to the model's factors
    covariance: Floats  # P (k, k)

    @classmethod
    def of(cls, model: Model) -> Self:
        scaled_loadings, empty = model.loadings / np.sqrt(model.noise)[:, None], np.zeros((0, 0))
        if not model.dimension:
            return cls(scaled_loadings, np.zeros(0), empty, empty, empty)
        transition, shocks = (
            np.ascontiguousarray(model.transition),
            np.ascontiguousarray(model.shocks),
        )
        predicted = steady_state(transition, shocks, scaled_loadings.T @ scaled_loadings)[0]
        basis, singular_values, _ = np.linalg.svd(
            scaled_loadings @ np.linalg.cholesky(predicted), full_matrices=False
        )
        from_state = basis.T @ scaled_loadings
        to_state = np.linalg.pinv(from_state)
        variances = 1 + singular_values**2
        return cls(basis, variances, from_state @ transition @ to_state, to_state, predicted)

    def run(
        self, model: Model, x: Floats, index: int, lag: Floats, state: Floats
    ) -> tuple[Output, Floats]:
        """Filter rows x (n, d), given the row `lag` (d,) before them and a = `state` (k,).

        Return the output and the new state. `index` is the first row's, and seeds the imputation.
        """
        lag, state = lag.copy(), state.copy()  # the kernel updates both in place
        fixed = (model.intercept, model.graph, np.sqrt(model.noise), self.basis, self.variances)
        arrays = [np.array(array, order="C") for array in (*fixed, self.transition)]
        parts = _run(x, index, lag, state, switches(), *arrays)
        return Output(*parts), state


@entry_point
def _run(
    x: Floats,
    index: int,
    lag: Floats,
    a: Floats,
    on: Switches,
    intercept: Floats,
    graph: Floats,
    deviation: Floats,
    basis: Floats,
    variances: Floats,
    transition: Floats,
) -> tuple[Floats, Floats, Floats, Floats]:
    """Apply the module's recursion, updating `lag` and `a` in place. Return `Output`'s fields."""
    (n, d), k = x.shape, len(a)
    repaired, u, f, y = np.zeros((n, d)), np.zeros((n, d)), np.zeros((n, k)), np.zeros((n, k))
    expected, e, eps, updated = np.zeros(d), np.zeros(d), np.zeros(k), np.zeros(k)
    for t in range(n):
        for i in range(d):
            expected[i] = intercept[i] + dot(graph[i], lag) + deviation[i] * dot(basis[i], a)
            e[i] = (x[t, i] - expected[i]) / deviation[i]
        _impute(e, eps, basis, variances, index + t)
        if on[Adjustment.OUTLIER_SHRINK.value]:
            _shrink_outliers(e, eps, basis, variances)
        for i in range(d):
            value = expected[i] + deviation[i] * e[i]
            lag[i] = repaired[t, i] = min(max(value, -MAX_MAGNITUDE), MAX_MAGNITUDE)
            u[t, i] = e[i]
        for j in range(k):
            f[t, j], y[t, j] = eps[j] / math.sqrt(variances[j]), eps[j] + a[j]
            updated[j] = a[j] + (1 - 1 / variances[j]) * eps[j]
            for i in range(d):
                u[t, i] -= basis[i, j] * (eps[j] - f[t, j])
        for j in range(k):
            a[j] = min(max(dot(transition[j], updated), -MAX_MAGNITUDE), MAX_MAGNITUDE)
    return repaired, u, f, y


@kernel
def _impute(e: Floats, eps: Floats, basis: Floats, variances: Floats, index: int) -> None:
    """Draw the missing cells of the error e (d,) in place, and write U' e to `eps` (k,)."""
    d = len(e)
    missing = np.isnan(e)
    for i in range(d):
        e[i] = 0.0 if missing[i] else min(max(e[i], -MAX_MAGNITUDE), MAX_MAGNITUDE)
    for j in range(len(eps)):
        eps[j] = dot(basis[:, j], e)
    # Three sweeps move the missing cells towards their conditional means. The fourth draws them.
    for sweep in range(4):
        for i in range(d):
            if missing[i]:
                target = _pseudo_normal(index, i) if sweep == 3 else 0.0
                _set_z_score(e, eps, basis, variances, i, target)


@kernel
def _shrink_outliers(e: Floats, eps: Floats, basis: Floats, variances: Floats) -> None:
    """Shrink e (d,) in place until no part is beyond `_max_squared_distance`. Keep eps = U' e.

    The parts are each cell given the others, worst first, and then the whole row.
    """
    d, max_score = len(e), math.sqrt(_max_squared_distance(1))
    for _pass in range(d):
        worst, worst_score = 0, 0.0
        for i in range(d):
            score, _root = _z_score(e, eps, basis, variances, i)
            if abs(score) > abs(worst_score):
                worst, worst_score = i, score
        if abs(worst_score) <= max_score + 0.1:
            break
        _set_z_score(e, eps, basis, variances, worst, math.copysign(max_score, worst_score))
    squared_distance = dot(e, e)
    for j in range(len(eps)):
        squared_distance -= (1 - 1 / variances[j]) * eps[j] ** 2
    limit = _max_squared_distance(d)
    if squared_distance > limit:
        e *= math.sqrt(limit / squared_distance)
        eps *= math.sqrt(limit / squared_distance)


@kernel
def _max_squared_distance(cells: int) -> float:
    """Return the limit on the squared Mahalanobis distance of this many cells.

    It lies far in the tail of chi-squared, at 3.8 standard deviations for a single cell.
    """
    return cells + 3 * math.sqrt(2 * cells) + 9


@kernel
def _z_score(
    e: Floats, eps: Floats, basis: Floats, variances: Floats, i: int
) -> tuple[float, float]:
    """Return cell i's z-score given the other cells, (K^-1 e)_i / sqrt(K^-1_ii), and that root."""
    weighted_error, precision = e[i], 1.0
    for j in range(len(eps)):
        weighted_error -= basis[i, j] * (1 - 1 / variances[j]) * eps[j]
        precision -= basis[i, j] ** 2 * (1 - 1 / variances[j])
    root = math.sqrt(max(precision, 1e-12))
    return weighted_error / root, root


@kernel
def _set_z_score(
    e: Floats, eps: Floats, basis: Floats, variances: Floats, i: int, target: float
) -> None:
    """Change e[i] so that its z-score given the other cells is `target`, and keep eps = U' e."""
    score, root = _z_score(e, eps, basis, variances, i)
    e[i] += (target - score) / root
    for j in range(len(eps)):
        eps[j] += basis[i, j] * (target - score) / root


@kernel
def _pseudo_normal(row: int, column: int) -> float:
    """Return a cell's repeatable, nearly standard normal draw: a scaled sum of four uniforms."""
    total = 0.0
    for draw in range(4):
        total += uniform(row * 257 + column, draw)
    return total * math.sqrt(3.0)
