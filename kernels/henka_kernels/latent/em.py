"""Learning one model by EM, and its code length.

    L = -ln p(x) + (3 d + q) ln(n) / 2 + q ln d + max(1.6, ln ln n) (d k + k (k + 1) / 2)

The last term is multiplied by the dispersion of the rows' scales, where heavy tails would pose as a
factor. q counts B's entries off the diagonal. The thesis's DNML codes estimated latent values, and
chooses worse the longer the series; this integrates them out. Gamma is full, not diagonal.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from henka_kernels.latent.graph import select_lags
from henka_kernels.latent.kalman import settle, smooth
from henka_kernels.runtime.records import Floats

MOST_STEPS = 50
CONVERGED = 0.25  # nats
HOPE = 10  # steps
LEAST_NOISE = 1e-8  # of a standardised channel


@dataclass(frozen=True)
class Model:
    intercept: Floats  # c (d,)
    graph: Floats  # B (d, d)
    noise: Floats  # Sigma's diagonal (d,)
    loadings: Floats  # C (d, k)
    transition: Floats  # A (k, k)
    shocks: Floats  # Gamma (k, k)

    @property
    def dimension(self) -> int:
        return len(self.transition)


@dataclass(frozen=True)
class Posterior:
    """The E-step's result."""

    states: Floats  # (n, k)
    covariance: Floats  # of one state (k, k)
    lagged: Floats  # of a state with the one before (k, k)
    nats: float  # -ln p(x)

    @property
    def moment(self) -> Floats:
        moment = self.states.T @ self.states / len(self.states) + self.covariance
        ridged: Floats = moment + 1e-10 * np.trace(moment) * np.eye(len(moment))
        return ridged


@dataclass(frozen=True)
class Fit:
    model: Model
    posterior: Posterior
    code_length: float  # nats


class Sample:
    """Standardised rows (n + 1, d), as n pairs of a row and its lag, centred."""

    def __init__(self, rows: Floats, dispersion: float = 1.0) -> None:
        self.dispersion = dispersion
        self.lag_mean, self.mean = rows[:-1].mean(axis=0), rows[1:].mean(axis=0)
        self.lags, self.rows = rows[:-1] - self.lag_mean, rows[1:] - self.mean
        self.n, self.d = self.rows.shape
        self.gram, self.cross = self.lags.T @ self.lags, self.rows.T @ self.lags
        self.squares = (self.rows**2).sum(axis=0)

    def offset(self, model: Model) -> Floats:
        """The mean of the residuals."""
        offset: Floats = self.mean - model.intercept - model.graph @ self.lag_mean
        return offset

    def residuals(self, model: Model) -> Floats:
        residuals: Floats = self.rows - self.lags @ model.graph.T + self.offset(model)
        return residuals


def fit(sample: Sample, model: Model, rival: float = math.inf) -> Fit:
    """The shortest of EM's iterates from `model`. B is reselected, so they need not improve.

    It stops early when, at its pace, it has no hope of reaching the code length `rival`.
    """
    best = latest = _scored(sample, model)
    for _ in range(MOST_STEPS if model.dimension else 1):
        previous, latest = latest, _scored(sample, maximise(sample, latest.posterior))
        best = min(best, latest, key=lambda each: each.code_length)
        pace = abs(latest.code_length - previous.code_length)
        if pace < max(CONVERGED, (best.code_length - rival) / HOPE):
            break
    return best


def expect(sample: Sample, model: Model) -> Posterior:
    graph, offset, k = model.graph, sample.offset(model), model.dimension
    squares = sample.squares + ((graph @ sample.gram - 2 * sample.cross) * graph).sum(axis=1)
    twice = sample.n * np.log(2 * math.pi * model.noise).sum()
    twice += (squares + sample.n * offset**2) @ (1 / model.noise)
    if not k:
        return Posterior(np.zeros((sample.n, 0)), np.zeros((0, 0)), np.zeros((0, 0)), twice / 2)
    weighted = model.loadings / model.noise[:, None]
    information = model.loadings.T @ weighted
    transition, shocks = np.ascontiguousarray(model.transition), np.ascontiguousarray(model.shocks)
    predicted, filtered, gain, smoothed = settle(transition, shocks, information)
    evidence = sample.rows @ weighted - sample.lags @ (graph.T @ weighted) + offset @ weighted
    states, saved = smooth(evidence, transition, information, filtered, gain)
    twice += sample.n * np.linalg.slogdet(np.eye(k) + predicted @ information)[1] - saved
    return Posterior(states, smoothed, smoothed @ gain.T, twice / 2)


def maximise(sample: Sample, posterior: Posterior, cross_lags: bool = True) -> Model:
    """Regress each channel on the states and its chosen lags, and each state on the one before."""
    n, d, k = sample.n, sample.d, posterior.states.shape[1]
    state_mean = np.ones(n) @ posterior.states / n
    states = posterior.states - state_mean
    moment = states.T @ states + n * posterior.covariance
    moment += 1e-10 * np.trace(moment) * np.eye(k)  # data without noise can make it singular
    inverse = np.linalg.inv(moment)
    with_lags, with_rows = states.T @ sample.lags, states.T @ sample.rows
    lags_on_states, rows_on_states = inverse @ with_lags, inverse @ with_rows
    graph, left = select_lags(
        sample.gram - with_lags.T @ lags_on_states,
        sample.cross - with_rows.T @ lags_on_states,
        sample.squares - (with_rows * rows_on_states).sum(axis=0),
        -math.expm1(-(math.log(n) + 2 * math.log(d)) / n),  # the price of an edge
        min(8, n // 20) * cross_lags,
    )
    loadings = rows_on_states.T - graph @ lags_on_states.T
    signal = ((loadings @ moment) * loadings).sum(axis=1)
    noise = np.maximum(np.maximum(left, 1e-4 * signal) / n, LEAST_NOISE)
    intercept = sample.mean - graph @ sample.lag_mean - loadings @ state_mean

    successive = states[1:].T @ states[:-1] + (n - 1) * posterior.lagged
    transition = successive @ inverse
    shocks = (moment - transition @ successive.T) / n
    shocks = (shocks + shocks.T) / 2 + 1e-9 * np.trace(moment) / n * np.eye(k)
    return Model(intercept, graph, noise, loadings, transition, shocks)


def own_lags_only(sample: Sample) -> Model:
    nothing = Posterior(np.zeros((sample.n, 0)), np.zeros((0, 0)), np.zeros((0, 0)), 0.0)
    return maximise(sample, nothing, cross_lags=False)


def with_one_more(sample: Sample, smaller: Fit) -> Model:
    """A start for k + 1: the leading direction of what `smaller` leaves."""
    model, k = smaller.model, smaller.model.dimension
    base = model if k else own_lags_only(sample)  # or edges would have taken the factor's part
    left = sample.residuals(base) - smaller.posterior.states @ model.loadings.T
    deviation = np.sqrt(base.noise)
    strengths, directions = np.linalg.eigh((left / deviation).T @ (left / deviation) / sample.n)
    column = directions[:, -1] * math.sqrt(max(strengths[-1] - strengths[:-1].mean(), 0.05))
    transition, shocks = 0.5 * np.eye(k + 1), 0.75 * np.eye(k + 1)
    transition[:k, :k], shocks[:k, :k] = model.transition, model.shocks
    return replace(
        base,
        noise=base.noise * np.maximum(1 - column**2, 0.1),
        loadings=np.column_stack([model.loadings, column * deviation]),
        transition=transition,
        shocks=shocks,
    )


def with_one_less(sample: Sample, larger: Fit) -> Model:
    """A start for k - 1: `larger` without the direction that moves the channels least."""
    keep, posterior = principal_axes(larger)[:, :-1], larger.posterior
    covariance, lagged = keep.T @ posterior.covariance @ keep, keep.T @ posterior.lagged @ keep
    return maximise(sample, Posterior(posterior.states @ keep, covariance, lagged, 0.0))


def principal_axes(fitted: Fit) -> Floats:
    """T (k, k) such that the states times T are white, and in order of their effect."""
    root = np.linalg.cholesky(fitted.posterior.moment)
    effect = fitted.model.loadings / np.sqrt(fitted.model.noise)[:, None] @ root
    axes: Floats = np.linalg.solve(root.T, np.linalg.svd(effect, full_matrices=False)[2].T)
    return axes


def _scored(sample: Sample, model: Model) -> Fit:
    posterior, n, d, k = expect(sample, model), sample.n, sample.d, model.dimension
    edges = np.count_nonzero(model.graph) - np.count_nonzero(model.graph.diagonal())
    parameters = (3 * d + edges) * math.log(n) / 2 + edges * math.log(d)
    latent = max(1.6, math.log(math.log(n))) * (d * k + k * (k + 1) / 2) * sample.dispersion
    return Fit(model, posterior, float(posterior.nats + parameters + latent))
