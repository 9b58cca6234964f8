"""The first principal component of recent whitened rows, which is where a new factor shows."""

import math

import numpy as np

from henka_kernels.runtime.compiled import entry_point, kernel
from henka_kernels.runtime.records import Floats, Integers, Singles

POWER_STEPS = 4  # iterations of the power method for each window


@entry_point
def smoothed(u: Floats, decay: float) -> Floats:
    """Smooth rows u (n, d) exponentially, scaled so that white noise keeps variance 1.

    v_t = decay v_(t-1) + sqrt(1 - decay^2) u_t
    """
    v = u * math.sqrt(1 - decay**2)
    for t in range(1, len(u)):
        for i in range(u.shape[1]):
            v[t, i] += decay * v[t - 1, i]
    return v


@entry_point
def leading_directions(u: Floats, ends: Integers, lengths: Integers) -> tuple[Floats, Floats]:
    """Approximate the top eigenvalue and eigenvector of each window's sample covariance.

    Their shapes are (ends, lengths) and (ends, lengths, d). A window is u[end - length : end], for
    rows u (n, d) and ascending `lengths`. One that would start before the first row gets zeros.
    The power method starts from the largest of the last 8 rows, and for each longer window from
    the vector of the window before.
    """
    d = u.shape[1]
    values, vectors = np.zeros((len(ends), len(lengths))), np.zeros((len(ends), len(lengths), d))
    # Long loops over contiguous single-precision numbers vectorise best.
    columns = np.ascontiguousarray(u.T).astype(np.float32)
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
    """Multiply `vector` (d,) by a window's centred scatter matrix and normalise it, in place.

    Return the norm that was divided out. The window begins at `start` in `columns` (d, n), and is
    as long as `scores`, which is scratch space.
    """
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
