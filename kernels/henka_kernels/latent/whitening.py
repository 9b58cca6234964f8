"""The Kalman filter that advances on every row, in coordinates where its output is white.

With P the settled covariance, Sigma^-1/2 C P^1/2 = U D V', S = I + D^2 and G = U' Sigma^-1/2 C:

    e = Sigma^-1/2 (x_t - c - B x_(t-1)) - U a;     eps = U' e
    u = e - U (I - S^-1/2) eps;     f = S^-1/2 eps;     y = eps + a
    a <- G A G^-1 (a + (I - S^-1) eps)

Unlike the thesis's filter, it first repairs e: missing cells are drawn, and outliers pulled in.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from henka_kernels.latent.em import Model
from henka_kernels.latent.kalman import settle
from henka_kernels.mechanisms import Adjustment, switches
from henka_kernels.runtime.compiled import entry_point, kernel
from henka_kernels.runtime.hashing import uniform
from henka_kernels.runtime.records import Flags, Floats
from henka_kernels.runtime.vectors import dot

FARTHEST = 1e6  # a filter that is fed its own repairs can diverge
OUTLIER = 4.0  # standard deviations, given the other channels


@dataclass(frozen=True)
class Output:
    """One row for each row filtered."""

    repaired: Floats  # x (n, d)
    white: Floats  # u (n, d)
    surprise: Floats  # f (n, k)
    seen: Floats  # y (n, k)
    sizes: Floats  # e' K^-1 e / d (n,), before the row as a whole is pulled in


@dataclass(frozen=True)
class Filter:
    basis: Floats  # U (d, k)
    strength: Floats  # S's diagonal (k,)
    transition: Floats  # G A G^-1 (k, k)
    to_state: Floats  # G^-1 (k, k)
    covariance: Floats  # P (k, k)

    @classmethod
    def of(cls, model: Model) -> Self:
        effect, nothing = model.loadings / np.sqrt(model.noise)[:, None], np.zeros((0, 0))
        if not model.dimension:
            return cls(effect, np.zeros(0), nothing, nothing, nothing)
        transition, shocks = (
            np.ascontiguousarray(model.transition),
            np.ascontiguousarray(model.shocks),
        )
        predicted = settle(transition, shocks, effect.T @ effect)[0]
        basis, sizes, _ = np.linalg.svd(effect @ np.linalg.cholesky(predicted), full_matrices=False)
        forward = basis.T @ effect
        back = np.linalg.pinv(forward)
        return cls(basis, 1 + sizes**2, forward @ transition @ back, back, predicted)

    def run(
        self, model: Model, x: Floats, index: int, lag: Floats, state: Floats
    ) -> tuple[Output, Floats]:
        """Filter rows x (n, d) from `index`, after the row `lag` (d,) and with a = `state` (k,)."""
        lag, state = lag.copy(), state.copy()  # the loop advances both
        fixed = (model.intercept, model.graph, np.sqrt(model.noise), self.basis, self.strength)
        arrays = [np.array(array, order="C") for array in (*fixed, self.transition)]
        parts = _run(x, index, lag, state, switches(), *arrays)
        return Output(*parts), state


@entry_point
def _run(
    x: Floats,
    index: int,
    lag: Floats,
    a: Floats,
    on: Flags,
    intercept: Floats,
    graph: Floats,
    deviation: Floats,
    basis: Floats,
    strength: Floats,
    transition: Floats,
) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    (n, d), k = x.shape, len(a)
    repaired, u, f, y = np.zeros((n, d)), np.zeros((n, d)), np.zeros((n, k)), np.zeros((n, k))
    expected, e, eps, updated = np.zeros(d), np.zeros(d), np.zeros(k), np.zeros(k)
    sizes = np.zeros(n)
    for t in range(n):
        for i in range(d):
            expected[i] = intercept[i] + dot(graph[i], lag) + deviation[i] * dot(basis[i], a)
            e[i] = (x[t, i] - expected[i]) / deviation[i]
        sizes[t] = _repair(e, eps, basis, strength, index + t, on) / d
        for i in range(d):
            value = expected[i] + deviation[i] * e[i]
            lag[i] = repaired[t, i] = min(max(value, -FARTHEST), FARTHEST)
            u[t, i] = e[i]
        for j in range(k):
            f[t, j], y[t, j] = eps[j] / math.sqrt(strength[j]), eps[j] + a[j]
            updated[j] = a[j] + (1 - 1 / strength[j]) * eps[j]
            for i in range(d):
                u[t, i] -= basis[i, j] * (eps[j] - f[t, j])
        for j in range(k):
            a[j] = min(max(dot(transition[j], updated), -FARTHEST), FARTHEST)
    return repaired, u, f, y, sizes


@kernel
def _repair(
    e: Floats, eps: Floats, basis: Floats, strength: Floats, index: int, on: Flags
) -> float:
    """Mend e (d,), of covariance K = I + U (S - I) U'. Leave U'e in `eps` (k,); give e' K^-1 e."""
    d = len(e)
    missing = np.isnan(e)
    for i in range(d):
        e[i] = 0.0 if missing[i] else min(max(e[i], -FARTHEST), FARTHEST)
    for j in range(len(eps)):
        eps[j] = dot(basis[:, j], e)
    for sweep in range(4):
        for i in range(d):
            if missing[i]:
                _move(e, eps, basis, strength, i, _noise(index, i) if sweep == 3 else 0.0)
    for _pass in range(d if on[Adjustment.CELL_REPAIR.value] else 0):
        worst, score = 0, 0.0
        for i in range(d):
            found, _root = _score(e, eps, basis, strength, i)
            if abs(found) > abs(score):
                worst, score = i, found
        if abs(score) <= OUTLIER + 0.1:
            break
        _move(e, eps, basis, strength, worst, math.copysign(OUTLIER, score))
    length = dot(e, e)
    for j in range(len(eps)):
        length -= (1 - 1 / strength[j]) * eps[j] ** 2
    longest = d + 3 * math.sqrt(2 * d) + 9
    if length > longest and on[Adjustment.ROW_SHRINK.value]:
        e *= math.sqrt(longest / length)
        eps *= math.sqrt(longest / length)
    return length


@kernel
def _score(e: Floats, eps: Floats, basis: Floats, strength: Floats, i: int) -> tuple[float, float]:
    """Cell i's z-score given the others, (K^-1 e)_i / sqrt(K^-1_ii), and that root."""
    pull, precision = e[i], 1.0
    for j in range(len(eps)):
        pull -= basis[i, j] * (1 - 1 / strength[j]) * eps[j]
        precision -= basis[i, j] ** 2 * (1 - 1 / strength[j])
    root = math.sqrt(max(precision, 1e-12))
    return pull / root, root


@kernel
def _move(e: Floats, eps: Floats, basis: Floats, strength: Floats, i: int, target: float) -> None:
    score, root = _score(e, eps, basis, strength, i)
    e[i] += (target - score) / root
    for j in range(len(eps)):
        eps[j] += basis[i, j] * (target - score) / root


@kernel
def _noise(row: int, column: int) -> float:
    """A repeatable number that is close to standard normal: four uniform ones, summed."""
    total = 0.0
    for draw in range(4):
        total += uniform(row * 257 + column, draw)
    return total * math.sqrt(3.0)
