"""The leading direction of recent white rows, where a new latent variable shows first."""

import math

import numpy as np

from henka_kernels.runtime.compiled import entry_point, kernel
from henka_kernels.runtime.records import Floats, Integers, Singles

POWER_STEPS = 4


@entry_point
def smoothed(u: Floats, memory: float) -> Floats:
    """v_t = memory v_(t-1) + sqrt(1 - memory^2) u_t for u (n, d), so white rows keep variance 1."""
    v = u * math.sqrt(1 - memory**2)
    for t in range(1, len(u)):
        for i in range(u.shape[1]):
            v[t, i] += memory * v[t - 1, i]
    return v


@entry_point
def leading_directions(u: Floats, ends: Integers, lengths: Integers) -> tuple[Floats, Floats]:
    """The top eigenvalue (ends, lengths) and eigenvector (ends, lengths, d) of each window.

    A window is the rows of u (n, d) before an end, less their mean. The power method starts from
    the largest of the last 8 rows, and each longer window from the vector of the one before.
    """
    d = u.shape[1]
    values, vectors = np.zeros((len(ends), len(lengths))), np.zeros((len(ends), len(lengths), d))
    columns = np.ascontiguousarray(u.T).astype(np.float32)  # long, narrow loops vectorise best
    scores = np.zeros(lengths.max(), np.float32)
    for c, end in enumerate(ends):
        largest = end - 1 - np.argmax((u[end - 8 : end][::-1] ** 2).sum(axis=1))
        vector = u[largest] + 1e-9 * u[end - 1]
        for w, length in enumerate(lengths[lengths <= end]):
            for _ in range(POWER_STEPS):
                norm = _power_step(columns, end - length, scores[:length], vector)
            values[c, w], vectors[c, w] = norm / (length - 1), vector
    return values, vectors


@kernel
def _power_step(columns: Singles, start: int, scores: Singles, vector: Floats) -> float:
    """Multiply `vector` (d,) by the window's scatter matrix, and give the length that it loses."""
    scores[:] = 0.0
    for i in range(len(vector)):
        column, weight = columns[i, start:], np.float32(vector[i])
        for t in range(len(scores)):
            scores[t] += weight * column[t]
    scores -= np.float32(scores.sum() / len(scores))
    squares = 1e-200
    for i in range(len(vector)):
        column, total = columns[i, start:], np.float32(0.0)
        for t in range(len(scores)):
            total += scores[t] * column[t]
        vector[i] = total
        squares += vector[i] ** 2
    vector /= math.sqrt(squares)
    return math.sqrt(squares)
