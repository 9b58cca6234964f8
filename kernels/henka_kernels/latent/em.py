"""Fits the model for one latent dimension by EM, and computes its code length in nats:

    L = -ln p(x) + (3 d + q) ln(n) / 2 + q ln d + max(1.6, ln ln n) (d k + k (k + 1) / 2)

Each channel has an intercept, a noise variance and its own lag, and q counts the edges, which are
B's non-zero entries off the diagonal. The last term is the factors' cost. It is multiplied by
`Sample.factor_cost_scale`, since heavy tails that a whole row shares would look like a factor.

The thesis's DNML codes the estimated latent values, and chooses worse the longer the series is.
This code integrates them out. Gamma is a full matrix here, and diagonal in the thesis.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from henka_kernels.latent.em_steps import deviance_without_factors, infer_states, regress
from henka_kernels.runtime.records import Floats

MAX_EM_STEPS = 50
CONVERGED_NATS = 0.25  # EM stops when a step changes the code length by less
CATCH_UP_STEPS = 10  # or when it would need more steps than this to match a rival fit


@dataclass(frozen=True)
class Model:
    """The parameters of the model in this package's docstring."""

    intercept: Floats  # c (d,)
    graph: Floats  # B (d, d): B[i, j] is channel j's effect on the next value of channel i
    noise: Floats  # Sigma's diagonal (d,): each channel's own noise variance
    loadings: Floats  # C (d, k)
    transition: Floats  # A (k, k)
    shocks: Floats  # Gamma (k, k): the covariance of the factors' noise

    @property
    def dimension(self) -> int:
        return len(self.transition)


@dataclass(frozen=True)
class Posterior:
    """The distribution of the states given all rows, which the E-step computes."""

    states: Floats  # their means (n, k)
    covariance: Floats  # of any one state (k, k)
    lagged: Floats  # the covariance of a state with the one before it (k, k)
    nats: float  # -ln p(x)

    @property
    def second_moment(self) -> Floats:
        """E[s s'] (k, k), averaged over the rows, with a ridge that keeps it positive definite."""
        moment = self.states.T @ self.states / len(self.states) + self.covariance
        ridged: Floats = moment + 1e-10 * np.trace(moment) * np.eye(len(moment))
        return ridged


@dataclass(frozen=True)
class Fit:
    model: Model
    posterior: Posterior
    code_length: float  # L, in nats


class Sample:
    """Standardised rows (n + 1, d), as n centred pairs of a row and its lag, and their products."""

    def __init__(self, rows: Floats, factor_cost_scale: float = 1.0) -> None:
        self.factor_cost_scale = factor_cost_scale
        self.lag_mean, self.mean = rows[:-1].mean(axis=0), rows[1:].mean(axis=0)
        self.lags = np.subtract(rows[:-1], self.lag_mean, order="C")
        self.rows = np.subtract(rows[1:], self.mean, order="C")
        self.n, self.d = self.rows.shape
        self.products = self.lags.T @ self.lags, self.rows.T @ self.lags, (self.rows**2).sum(axis=0)

    def mean_residual(self, model: Model) -> Floats:
        mean: Floats = self.mean - model.intercept - model.graph @ self.lag_mean
        return mean

    def residuals(self, model: Model) -> Floats:
        """Return x_t - c - B x_(t-1) for each row (n, d). These still include the factors."""
        residuals: Floats = self.rows - self.lags @ model.graph.T + self.mean_residual(model)
        return residuals


def fit(sample: Sample, model: Model, rival_nats: float = math.inf) -> Fit:
    """Run EM from `model`, and return the iterate with the shortest code.

    Each step selects B's edges again, so the last iterate need not be the best. EM stops early if
    it is improving too slowly to reach the code length `rival_nats`.
    """
    best = latest = _evaluate(sample, model)
    for _ in range(MAX_EM_STEPS if model.dimension else 1):
        previous, latest = latest, _evaluate(sample, m_step(sample, latest.posterior))
        best = min(best, latest, key=lambda each: each.code_length)
        change = abs(latest.code_length - previous.code_length)
        if change < max(CONVERGED_NATS, (best.code_length - rival_nats) / CATCH_UP_STEPS):
            break
    return best


def e_step(sample: Sample, model: Model) -> Posterior:
    """Compute the states' posterior and the rows' likelihood, by the steady-state smoother."""
    offset = sample.mean_residual(model)
    deviance = deviance_without_factors(
        *sample.products, sample.n, np.ascontiguousarray(model.graph), offset, model.noise
    )
    if not model.dimension:
        return Posterior(np.zeros((sample.n, 0)), np.zeros((0, 0)), np.zeros((0, 0)), deviance / 2)
    parts = model.graph, offset, model.noise, model.loadings, model.transition, model.shocks
    states, covariance, lagged, added = infer_states(
        sample.rows, sample.lags, *map(np.ascontiguousarray, parts)
    )
    return Posterior(states, covariance, lagged, (deviance + added) / 2)


def m_step(sample: Sample, posterior: Posterior, allow_edges: bool = True) -> Model:
    """Regress each channel on the states and selected lags, and each state on the one before."""
    state_mean, graph, noise, loadings, transition, shocks = regress(
        sample.rows,
        sample.lags,
        *sample.products,
        np.ascontiguousarray(posterior.states),
        np.ascontiguousarray(posterior.covariance),
        np.ascontiguousarray(posterior.lagged),
        min(8, sample.n // 20) * allow_edges,
    )
    intercept = sample.mean - graph @ sample.lag_mean - loadings @ state_mean
    return Model(intercept, graph, noise, loadings, transition, shocks)


def own_lags_only(sample: Sample) -> Model:
    """Fit a separate AR(1) to each channel, as a model with no factors and no edges."""
    no_states = Posterior(np.zeros((sample.n, 0)), np.zeros((0, 0)), np.zeros((0, 0)), 0.0)
    return m_step(sample, no_states, allow_edges=False)


def add_factor(sample: Sample, smaller: Fit) -> Model:
    """Build a starting point for EM with one more factor than `smaller` has.

    The new factor loads on the first principal component of the standardised residuals. It starts
    as an AR(1) with coefficient 0.5 and variance 1.
    """
    model, k = smaller.model, smaller.model.dimension
    # In a fit without factors, edges stand in for them and would hide the first one.
    base = model if k else own_lags_only(sample)
    residuals = sample.residuals(base) - smaller.posterior.states @ model.loadings.T
    deviation = np.sqrt(base.noise)
    values, vectors = np.linalg.eigh((residuals / deviation).T @ (residuals / deviation) / sample.n)
    column = vectors[:, -1] * math.sqrt(max(values[-1] - values[:-1].mean(), 0.05))
    transition, shocks = 0.5 * np.eye(k + 1), 0.75 * np.eye(k + 1)
    transition[:k, :k], shocks[:k, :k] = model.transition, model.shocks
    return replace(
        base,
        noise=base.noise * np.maximum(1 - column**2, 0.1),
        loadings=np.column_stack([model.loadings, column * deviation]),
        transition=transition,
        shocks=shocks,
    )


def drop_factor(sample: Sample, larger: Fit) -> Model:
    """Build a starting point for EM by dropping the weakest principal axis of `larger`'s states."""
    keep, posterior = principal_axes(larger)[:, :-1], larger.posterior
    covariance, lagged = keep.T @ posterior.covariance @ keep, keep.T @ posterior.lagged @ keep
    return m_step(sample, Posterior(posterior.states @ keep, covariance, lagged, 0.0))


def principal_axes(fitted: Fit) -> Floats:
    """Return T (k, k) such that `states @ T` are uncorrelated factors of variance 1.

    They are ordered by how much they move the channels relative to their noise, strongest first.
    """
    root = np.linalg.cholesky(fitted.posterior.second_moment)
    effect = fitted.model.loadings / np.sqrt(fitted.model.noise)[:, None] @ root
    axes: Floats = np.linalg.solve(root.T, np.linalg.svd(effect, full_matrices=False)[2].T)
    return axes


def _evaluate(sample: Sample, model: Model) -> Fit:
    """Run the E-step, and add the parameters' cost to get the code length L."""
    posterior, n, d, k = e_step(sample, model), sample.n, sample.d, model.dimension
    edges = np.count_nonzero(model.graph) - np.count_nonzero(model.graph.diagonal())
    channel_cost = (3 * d + edges) * math.log(n) / 2 + edges * math.log(d)
    factor_parameters = d * k + k * (k + 1) / 2
    factor_cost = max(1.6, math.log(math.log(n))) * factor_parameters * sample.factor_cost_scale
    return Fit(model, posterior, float(posterior.nats + channel_cost + factor_cost))
