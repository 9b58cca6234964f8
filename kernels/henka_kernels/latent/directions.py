"""The leading direction of recent white rows, where a new latent variable shows first."""

import math

import numpy as np

from henka_kernels.compiled import entry_point
from henka_kernels.records import Floats, Integers

POWER_STEPS = 4


@entry_point
def leading_directions(u: Floats, ends: Integers, lengths: Integers) -> tuple[Floats, Floats]:
    """The top eigenvalue (ends, lengths) and eigenvector (ends, lengths, d) of each window.

    A window is the rows of u (n, d) before an end, less their mean. The power method starts from
    the largest of the last 8 rows, and each longer window from the vector of the one before.
    """
    d = u.shape[1]
    values, vectors = np.zeros((len(ends), len(lengths))), np.zeros((len(ends), len(lengths), d))
    image, total = np.zeros(d), np.zeros(d)
    for c, end in enumerate(ends):
        largest = end - 1 - np.argmax((u[end - 8 : end][::-1] ** 2).sum(axis=1))
        vector, summed = u[largest] + 1e-9 * u[end - 1], 0
        total[:] = 0.0
        for w, length in enumerate(lengths):
            if length > end:
                break
            for t in range(end - length, end - summed):
                total += u[t]
            summed = length
            for _ in range(POWER_STEPS):
                image[:] = 0.0
                along = 0.0
                for t in range(end - length, end):
                    row, projection = u[t], 0.0
                    for i in range(d):
                        projection += row[i] * vector[i]
                    for i in range(d):
                        image[i] += projection * row[i]
                    along += projection
                norm = 1e-200
                for i in range(d):
                    image[i] -= total[i] * along / length
                    norm += image[i] ** 2
                for i in range(d):
                    vector[i] = image[i] / math.sqrt(norm)
                values[c, w] = math.sqrt(norm) / (length - 1)
            vectors[c, w] = vector
    return values, vectors
