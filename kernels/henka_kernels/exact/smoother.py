"""Sato's model, and its E-step: the Kalman filter and smoother.

    s_(t+1) = A s_t + w;      x_t = B x_(t-1) + C s_t + v;      s_1 ~ N(mu0, P0)

s_t is the thesis's z_(t-1). With M = C' Sigma^-1 C and g = C' Sigma^-1 (x_t - B x_(t-1)):

    V = (P^-1 + M)^-1;      m = a + V (g - M a);      next a = A m;      next P = A V A' + Gamma
    J = V A' (next P)^-1;      s = m + J (next s - next a);      W = V + J (next W - next P) J'

A state's mean and covariance are a and P when predicted, m and V when filtered, and s and W when
smoothed.
"""

from dataclasses import dataclass

import numpy as np

from henka_kernels.runtime.records import Floats

SETTLED = 1e-10  # a covariance is held constant once it moves by less than this share of its trace


@dataclass(frozen=True)
class Model:
    graph: Floats  # B (d, d)
    loadings: Floats  # C (d, k)
    noise: Floats  # Sigma's diagonal (d,)
    transition: Floats  # A (k, k)
    shocks: Floats  # Gamma's diagonal (k,)
    first_mean: Floats  # mu0 (k,)
    first_covariance: Floats  # P0 (k, k)


@dataclass(frozen=True)
class Posterior:
    """The distribution of the latent states, and the likelihood of the rows."""

    filtered: Floats  # m (n, k)
    states: Floats  # s (n, k)
    covariances: Floats  # W (n, k, k)
    lagged: Floats  # Cov(s_(t+1), s_t) (n - 1, k, k)
    nats: float  # -ln p(x), given the first row


def smooth(x: Floats, model: Model) -> Posterior:
    """Run the filter and the smoother on rows x (n + 1, d). The first row serves only as a lag."""
    residuals, transition = x[1:] - x[:-1] @ model.graph.T, model.transition
    weighted = model.loadings / model.noise[:, None]
    information, g = model.loadings.T @ weighted, residuals @ weighted
    n, identity = len(g), np.eye(len(transition))

    predicted = _predicted_covariances(model, information, n)
    filtered = np.asarray(
        np.linalg.solve(identity + predicted @ information, predicted), np.float64
    )
    carried = transition @ (identity - filtered @ information)
    ahead = _recursion(model.first_mean, carried[:-1], np.matvec(transition @ filtered, g)[:-1])
    surprise = g - ahead @ information
    means = ahead + np.matvec(filtered, surprise)

    gains = np.asarray(np.linalg.solve(predicted[1:], transition @ filtered[:-1]), np.float64).mT
    corrections = means[:-1] - np.matvec(gains, ahead[1:])
    states = _recursion(means[-1], gains[::-1], corrections[::-1])[::-1]
    covariances = _smoothed_covariances(predicted, filtered, gains)

    twice = n * np.log(2 * np.pi * model.noise).sum() + (residuals**2 / model.noise).sum()
    twice += np.linalg.slogdet(identity + predicted @ information)[1].sum()
    twice -= (ahead * (g + surprise)).sum() + (surprise * (means - ahead)).sum()
    return Posterior(means, states, covariances, covariances[1:] @ gains.mT, float(twice / 2))


def _recursion(first: Floats, matrices: Floats, inputs: Floats) -> Floats:
    """Return the sequence y_0 = first, y_(t+1) = matrices[t] y_t + inputs[t]."""
    values = [first]
    for matrix, addition in zip(matrices, inputs, strict=True):
        values.append(matrix @ values[-1] + addition)
    return np.array(values)


def _predicted_covariances(model: Model, information: Floats, n: int) -> Floats:
    """Return P for each row (n, k, k), and stop the recursion once it has converged."""
    predicted, identity = np.tile(model.first_covariance, (n, 1, 1)), np.eye(len(information))
    for t in range(1, n):
        filtered = np.linalg.solve(identity + predicted[t - 1] @ information, predicted[t - 1])
        predicted[t] = model.transition @ filtered @ model.transition.T + np.diag(model.shocks)
        if _same(predicted[t], predicted[t - 1]):
            predicted[t:] = predicted[t]
            break
    return predicted


def _smoothed_covariances(predicted: Floats, filtered: Floats, gains: Floats) -> Floats:
    """Return W for each row (n, k, k), and skip the stretch in which P and W have converged."""
    frozen = int(np.argmax((predicted == predicted[-1]).all(axis=(1, 2))))
    smoothed, t = filtered.copy(), len(gains) - 1
    while t >= 0:
        smoothed[t] += gains[t] @ (smoothed[t + 1] - predicted[t + 1]) @ gains[t].T
        if t > frozen and _same(smoothed[t], smoothed[t + 1]):
            smoothed[frozen:t], t = smoothed[t], frozen
        t -= 1
    return smoothed


def _same(one: Floats, other: Floats) -> bool:
    return bool(np.abs(one - other).sum() <= SETTLED * np.trace(one))
