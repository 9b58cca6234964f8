"""The sparse graph B of who drives whom, by forward selection.

The thesis picks B's pattern once, by luckiness NML, before it knows the latent variables; they then
pose as edges. Here every M-step picks it again, given them.
"""

import numpy as np

from henka_kernels.runtime.compiled import entry_point
from henka_kernels.runtime.records import Floats


@entry_point
def select_lags(
    gram: Floats, cross: Floats, squares: Floats, least_gain: float, most: int
) -> tuple[Floats, Floats]:
    """B (d, d) and each channel's residual sum of squares (d,).

    `gram` (d, d) holds the lags' products, `cross` (d, d) each channel's with the lags, and
    `squares` (d,) its own. A channel takes its own lag, then up to `most` others, best first,
    while each removes more than `least_gain` of the squares that are left.
    """
    d = len(squares)
    graph, left = np.zeros((d, d)), squares.copy()
    basis, weights = np.zeros((most + 1, d)), np.zeros(most + 1)
    chosen = np.zeros(most + 1, np.int64)
    for i in range(d):
        # Gram-Schmidt: what the chosen lags leave of each other lag, and of its product with i.
        norm, product = np.diag(gram).copy(), cross[i].copy()
        best, count = i, 0
        while best >= 0 and count <= most and norm[best] > 0:
            root = np.sqrt(norm[best])
            chosen[count], weights[count] = best, product[best] / root
            left[i] -= weights[count] ** 2
            newest, best, gain = best, -1, least_gain * left[i]
            for j in range(d):
                overlap = gram[newest, j]
                for m in range(count):
                    overlap -= basis[m, newest] * basis[m, j]
                basis[count, j] = overlap / root
                norm[j] -= basis[count, j] ** 2
                product[j] -= basis[count, j] * weights[count]
                if norm[j] > 1e-6 * gram[j, j] and product[j] ** 2 > gain * norm[j]:
                    best, gain = j, product[j] ** 2 / norm[j]
            count += 1
        for m in range(count - 1, -1, -1):
            for later in range(m + 1, count):
                weights[m] -= basis[m, chosen[later]] * graph[i, chosen[later]]
            graph[i, chosen[m]] = weights[m] / basis[m, chosen[m]]
    return graph, left
