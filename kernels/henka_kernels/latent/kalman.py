"""The Kalman filter and smoother of the latent variables, in their settled state.

The thesis learns a first state and covariance. Here the first state is 0 with the settled
covariance, so that every row shares one set of k-by-k matrices.
"""

import numpy as np

from henka_kernels.runtime.compiled import entry_point
from henka_kernels.runtime.records import Floats

SETTLED = 1e-9
MOST_STEPS = 200


@entry_point
def settle(
    transition: Floats, shocks: Floats, information: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """From A, Gamma and M = C' Sigma^-1 C, each (k, k), the fixed points P, V, J and W.

    V = (P^-1 + M)^-1;   P = A V A' + Gamma;   J = V A' P^-1;   W = V + J (W - P) J'
    """
    predicted, filtered = shocks.copy(), shocks.copy()
    for _ in range(MOST_STEPS):
        filtered = np.linalg.inv(np.linalg.inv(predicted) + information).copy()
        previous, predicted = predicted, transition @ filtered @ transition.T + shocks
        if np.abs(predicted - previous).max() <= SETTLED * np.trace(predicted):
            break
    gain = filtered @ transition.T @ np.linalg.inv(predicted).copy()
    smoothed = filtered.copy()
    for _ in range(MOST_STEPS):
        previous, smoothed = smoothed, filtered + gain @ (smoothed - predicted) @ gain.T
        if np.abs(smoothed - previous).max() <= SETTLED * np.trace(smoothed):
            break
    return predicted, filtered, gain, smoothed


@entry_point
def smooth(
    evidence: Floats, transition: Floats, information: Floats, filtered: Floats, gain: Floats
) -> tuple[Floats, float]:
    """From g = C' Sigma^-1 r (n, k), the smoothed states (n, k), and twice the nats that they save.

    b = g - M a;   m = a + V b;   next a = A m;   s_t = m_t + J (s_(t+1) - a_(t+1))
    The saving is sum(a' (g + b) + b' V b), before the n ln det(I + P M) that it costs.
    """
    n, k = evidence.shape
    ahead, states, surprise, saved = np.zeros((n + 1, k)), np.zeros((n, k)), np.zeros(k), 0.0
    for t in range(n):
        for i in range(k):
            surprise[i] = evidence[t, i]
            for j in range(k):
                surprise[i] -= information[i, j] * ahead[t, j]
        for i in range(k):
            step = 0.0
            for j in range(k):
                step += filtered[i, j] * surprise[j]
            states[t, i] = ahead[t, i] + step
            saved += ahead[t, i] * (evidence[t, i] + surprise[i]) + surprise[i] * step
        for i in range(k):
            for j in range(k):
                ahead[t + 1, i] += transition[i, j] * states[t, j]
    for t in range(n - 2, -1, -1):
        for i in range(k):
            for j in range(k):
                states[t, i] += gain[i, j] * (states[t + 1, j] - ahead[t + 1, j])
    return states, saved
