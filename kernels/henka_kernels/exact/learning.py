"""Sato's second stage, which fits the model by EM and keeps the zeros that the first put in B.

The M-step regresses each column on its permitted lags and s_t, with E[s s'] = s s' + W. With S_ab
the sum of E[s_(t+a) s_(t+b)']: A = S_10 S_00^-1, Gamma = diag(S_11 - A S_10') / (n - 1), mu0 = s_1
and P0 = W_1. The thesis leaves the initial model and the number of steps open.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from henka_kernels.exact.luckiness import LEAST_VARIANCE, sparse_graph
from henka_kernels.exact.smoother import Model, Posterior, smooth
from henka_kernels.runtime.records import Flags, Floats

STEPS = 10  # of EM; with many more, the latent values fit the noise, and DNML rewards that
CONVERGED = 1e-3  # EM stops when a step gains fewer nats than this


@dataclass(frozen=True)
class Fit:
    x: Floats  # the centred rows (n + 1, d)
    model: Model
    posterior: Posterior


def learn(x: Floats, dimensions: int, steps: int = STEPS) -> list[Fit]:
    """Fit the rows x (n + 1, d) with each number of latent variables from 0 to `dimensions`."""
    x = x - np.mean(x, axis=0)
    if not (0 <= dimensions < x.shape[1] < len(x) - 1 and (x.std(axis=0) > 0).all()):
        raise ValueError(
            "x needs more rows than columns, more columns than dimensions, and noise in each"
        )
    graph, fits = sparse_graph(x), []
    for k in range(dimensions + 1):
        *_, last = islice(iterates(x, graph, k), steps + 1)
        fits.append(last)
    return fits


def iterates(x: Floats, graph: Floats, k: int) -> Iterator[Fit]:
    """Yield the initial fit with k latent variables, and then each EM step's until convergence."""
    model, nats = _start(x, graph, k), np.inf
    while True:
        posterior = smooth(x, model)
        yield Fit(x, model, posterior)
        if nats - posterior.nats < CONVERGED:
            return
        model, nats = maximise(x, graph != 0, posterior), posterior.nats


def maximise(x: Floats, permitted: Flags, posterior: Posterior) -> Model:
    """Run the M-step. B may be non-zero only where `permitted` (d, d) is true."""
    (n, k), d, states = posterior.states.shape, x.shape[1], posterior.states
    design = np.column_stack([x[:-1], states])
    gram, cross = design.T @ design, x[1:].T @ design
    gram[d:, d:] += posterior.covariances.sum(axis=0)
    used = np.column_stack([permitted, np.ones((d, k), bool)])
    grams = np.where(used[:, :, None] & used[:, None, :], gram, np.eye(d + k))
    beta = np.linalg.solve(grams, (cross * used)[:, :, None])[:, :, 0]
    squares = (x[1:] ** 2).sum(axis=0)
    noise = np.maximum(squares - (beta * cross).sum(axis=1), LEAST_VARIANCE * squares) / n

    moments = posterior.covariances + states[:, :, None] * states[:, None, :]
    successive = states[1:].T @ states[:-1] + posterior.lagged.sum(axis=0)
    transition = np.linalg.solve(moments[:-1].sum(axis=0), successive.T).T
    shocks = np.diag(moments[1:].sum(axis=0) - transition @ successive.T) / (n - 1)
    first = states[0], posterior.covariances[0]
    return Model(beta[:, :d], beta[:, d:], noise, transition, shocks, *first)


def _start(x: Floats, graph: Floats, k: int) -> Model:
    """Build the initial model for EM from the principal components of B's residuals.

    C comes from the k leading eigenvectors of their correlation matrix, and Sigma is the variance
    that those leave unexplained.
    """
    residuals = x[1:] - x[:-1] @ graph.T
    deviation = np.sqrt((residuals**2).mean(axis=0) + LEAST_VARIANCE * x.var(axis=0))
    sizes, directions = np.linalg.eigh((residuals / deviation).T @ (residuals / deviation))
    sizes, directions = sizes[::-1] / len(residuals), directions[:, ::-1]
    loadings = directions[:, :k] * np.sqrt((sizes[:k] - sizes[k:].mean()).clip(1e-3))
    noise = (1 - (loadings**2).sum(axis=1)).clip(1e-3) * deviation**2
    dynamics = 0.5 * np.eye(k), np.full(k, 0.75), np.zeros(k), np.eye(k)
    return Model(graph, loadings * deviation[:, None], noise, *dynamics)
