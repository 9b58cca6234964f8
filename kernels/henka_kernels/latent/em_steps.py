"""The arithmetic of EM's two steps. Its matrices are so small that NumPy's overhead would dominate.

`rows` and `lags` (n, d) are centred. `gram` (d, d) is the lags' products with each other, `cross`
(d, d) the rows' with the lags, and `squares` (d,) each channel's sum of squares.
"""

import math

import numpy as np

from henka_kernels.latent.graph import select_lags
from henka_kernels.latent.kalman import smooth, steady_state
from henka_kernels.runtime.compiled import entry_point, kernel
from henka_kernels.runtime.records import Floats

MIN_NOISE_VARIANCE = 1e-8  # of a standardised channel


@entry_point
def deviance_without_factors(
    gram: Floats,
    cross: Floats,
    squares: Floats,
    n: int,
    graph: Floats,
    offset: Floats,
    noise: Floats,
) -> float:
    """Return -2 ln p(x) for a model less its factors, whose residuals have the mean `offset`."""
    deviance, projected = 0.0, _product(graph, gram)
    for i in range(len(noise)):
        residual = squares[i] + n * offset[i] ** 2
        for j in range(len(noise)):
            residual += (projected[i, j] - 2 * cross[i, j]) * graph[i, j]
        deviance += n * math.log(2 * math.pi * noise[i]) + residual / noise[i]
    return deviance


@entry_point
def infer_states(
    rows: Floats,
    lags: Floats,
    graph: Floats,
    offset: Floats,
    noise: Floats,
    loadings: Floats,
    transition: Floats,
    shocks: Floats,
) -> tuple[Floats, Floats, Floats, float]:
    """Return the states' means (n, k), their two covariances, and what they add to the deviance."""
    (d, k), weighted = loadings.shape, loadings.copy()
    shift = np.zeros(k)
    for i in range(d):
        for j in range(k):
            weighted[i, j] /= noise[i]
            shift[j] += offset[i] * weighted[i, j]
    information = _inner(loadings, weighted)
    predicted, filtered, gain, smoothed = steady_state(transition, shocks, information)
    projected = _less(_product(rows, weighted), _product(lags, _inner(graph, weighted)))
    for t in range(len(rows)):
        for j in range(k):
            projected[t, j] += shift[j]
    states, saved = smooth(projected, transition, information, filtered, gain)
    growth = _product(predicted, information)
    for j in range(k):
        growth[j, j] += 1.0
    cost = len(rows) * np.linalg.slogdet(growth)[1]
    return states, smoothed, _product(smoothed, gain.T.copy()), cost - saved


@entry_point
def regress(
    rows: Floats,
    lags: Floats,
    gram: Floats,
    cross: Floats,
    squares: Floats,
    means: Floats,
    covariance: Floats,
    lagged: Floats,
    max_edges: int,
) -> tuple[Floats, Floats, Floats, Floats, Floats, Floats]:
    """Fit a model to the states' posterior. Return their mean (k,), B, Sigma, C, A and Gamma."""
    (n, d), k = rows.shape, means.shape[1]
    state_mean, states = _centred(means)
    moment = _less(_inner(states, states), covariance, -n)
    _add_ridge(moment, 1e-10 * _trace(moment))  # data without noise can make it singular
    inverse = np.linalg.inv(moment).astype(np.float64).copy() if k else moment
    states_by_lags, states_by_rows = _inner(states, lags), _inner(states, rows)
    lags_on_states, rows_on_states = (
        _product(inverse, states_by_lags),
        _product(inverse, states_by_rows),
    )
    # The lags are selected with the states partialled out of both them and the rows. An edge costs
    # ln(n) / 2 + ln d nats, which it saves by removing a certain share of the squares.
    left = squares.copy()
    for i in range(d):
        for j in range(k):
            left[i] -= states_by_rows[j, i] * rows_on_states[j, i]
    graph, noise = select_lags(
        _less(gram, _inner(states_by_lags, lags_on_states)),
        _less(cross, _inner(states_by_rows, lags_on_states)),
        left,
        -math.expm1(-(math.log(n) + 2 * math.log(d)) / n),
        max_edges,
    )
    loadings = _less(rows_on_states.T.copy(), _product(graph, lags_on_states.T.copy()))
    moved = _product(loadings, moment)
    for i in range(d):
        factor_squares = 0.0
        for j in range(k):
            factor_squares += moved[i, j] * loadings[i, j]
        noise[i] = max(max(noise[i], 1e-4 * factor_squares) / n, MIN_NOISE_VARIANCE)

    lagged_moment = _less(_inner(states[1:], states[:-1]), lagged, 1 - n)
    transition = _product(lagged_moment, inverse)
    unexplained, shocks = _less(moment, _product(transition, lagged_moment.T.copy())), moment.copy()
    for i in range(k):
        for j in range(k):
            shocks[i, j] = (unexplained[i, j] + unexplained[j, i]) / (2 * n)
    _add_ridge(shocks, 1e-9 * _trace(moment) / n)
    return state_mean, graph, noise, loadings, transition, shocks


# These are compiled once each, where an expression on arrays would be compiled at every use.


@kernel
def _product(a: Floats, b: Floats) -> Floats:
    return a @ b


@kernel
def _inner(a: Floats, b: Floats) -> Floats:
    return a.T @ b


@kernel
def _less(a: Floats, b: Floats, times: int = 1) -> Floats:
    """Return a - times b."""
    out = a.copy()
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            out[i, j] -= times * b[i, j]
    return out


@kernel
def _centred(x: Floats) -> tuple[Floats, Floats]:
    """Return the mean (k,) of rows (n, k), and the rows less it."""
    mean, centred = np.zeros(x.shape[1]), x.copy()
    for j in range(len(mean)):
        for t in range(len(x)):
            mean[j] += x[t, j]
        mean[j] /= len(x)
        for t in range(len(x)):
            centred[t, j] -= mean[j]
    return mean, centred


@kernel
def _trace(a: Floats) -> float:
    total = 0.0
    for j in range(len(a)):
        total += a[j, j]
    return total


@kernel
def _add_ridge(a: Floats, ridge: float) -> None:
    for j in range(len(a)):
        a[j, j] += ridge
