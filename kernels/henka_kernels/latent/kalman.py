"""The steady-state Kalman filter and smoother of the factors, which the E-step uses.

The thesis learns the first state's mean and covariance. Here the first state has mean 0 and the
steady-state covariance, so that all rows share one set of k-by-k matrices.
"""

import numpy as np

from henka_kernels.runtime.compiled import entry_point, kernel
from henka_kernels.runtime.records import Floats

# A covariance has converged when no entry moves by more than this share of its trace.
RELATIVE_TOLERANCE = 1e-9
MAX_ITERATIONS = 200


@entry_point
def steady_state(
    transition: Floats, shocks: Floats, information: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """Iterate the filter's and smoother's covariance recursions to their fixed points.

        V = (P^-1 + M)^-1;   P = A V A' + Gamma;   J = V A' P^-1;   W = V + J (W - P) J'

    The arguments are A, Gamma and M = C' Sigma^-1 C. Return the predicted covariance P, the
    filtered covariance V, the smoother's gain J and the smoothed covariance W. All are (k, k).
    """
    predicted, filtered = shocks.copy(), shocks.copy()
    for _ in range(MAX_ITERATIONS):
        filtered = np.linalg.inv(np.linalg.inv(predicted) + information).copy()
        previous, predicted = predicted, transition @ filtered @ transition.T + shocks
        if np.abs(predicted - previous).max() <= RELATIVE_TOLERANCE * np.trace(predicted):
            break
    gain = filtered @ transition.T @ np.linalg.inv(predicted).copy()
    smoothed = filtered.copy()
    for _ in range(MAX_ITERATIONS):
        previous, smoothed = smoothed, filtered + gain @ (smoothed - predicted) @ gain.T
        if np.abs(smoothed - previous).max() <= RELATIVE_TOLERANCE * np.trace(smoothed):
            break
    return predicted, filtered, gain, smoothed


@kernel
def smooth(
    projected: Floats, transition: Floats, information: Floats, filtered: Floats, gain: Floats
) -> tuple[Floats, float]:
    """Filter forwards and smooth backwards. Return the states s (n, k) and the deviance saved.

        b = g - M a;   m = a + V b;   next a = A m;   s_t = m_t + J (s_(t+1) - a_(t+1))

    `projected` (n, k) is g = C' Sigma^-1 r, for the residuals r = x_t - c - B x_(t-1). a is the
    predicted state, b the innovation and m the filtered state. The factors lower the deviance,
    -2 ln p(x), by sum(a' (g + b) + b' V b). The caller must add their cost, n ln det(I + P M).
    """
    n, k = projected.shape
    predicted, states = np.zeros((n + 1, k)), np.zeros((n, k))
    innovation, saved = np.zeros(k), 0.0
    for t in range(n):
        for i in range(k):
            innovation[i] = projected[t, i]
            for j in range(k):
                innovation[i] -= information[i, j] * predicted[t, j]
        for i in range(k):
            step = 0.0
            for j in range(k):
                step += filtered[i, j] * innovation[j]
            states[t, i] = predicted[t, i] + step
            saved += predicted[t, i] * (projected[t, i] + innovation[i]) + innovation[i] * step
        for i in range(k):
            for j in range(k):
                predicted[t + 1, i] += transition[i, j] * states[t, j]
    for t in range(n - 2, -1, -1):
        for i in range(k):
            for j in range(k):
                states[t, i] += gain[i, j] * (states[t + 1, j] - predicted[t + 1, j])
    return states, saved
