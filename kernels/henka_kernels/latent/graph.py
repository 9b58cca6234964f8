"""Chooses the sparse matrix B, the graph of which channel drives which, by forward selection.

The thesis picks B's non-zero entries once, by luckiness NML, before it knows the factors. Spurious
edges then stand in for the factors. Here every M-step picks them again, given the factors.
"""

import numpy as np

from henka_kernels.runtime.compiled import kernel
from henka_kernels.runtime.records import Floats


@kernel
def select_lags(
    gram: Floats, cross: Floats, squares: Floats, min_reduction: float, max_edges: int
) -> tuple[Floats, Floats]:
    """Regress each channel on a few lags. Return B (d, d) and the residual sums of squares (d,).

    `gram` (d, d) holds the lags' products with each other, `cross` (d, d) each channel's products
    with the lags, and `squares` (d,) each channel's sum of squares. A channel takes its own lag,
    then up to `max_edges` others, best first, while each removes more than the share
    `min_reduction` of the remaining squares.
    """
    d = len(squares)
    graph, residual_squares = np.zeros((d, d)), squares.copy()
    basis, weights = np.zeros((max_edges + 1, d)), np.zeros(max_edges + 1)
    chosen = np.zeros(max_edges + 1, np.int64)
    for i in range(d):
        # Gram-Schmidt: each lag's squared norm and its product with channel i, once the lags
        # chosen so far are projected out.
        norm, product = np.diag(gram).copy(), cross[i].copy()
        best, count = i, 0
        while best >= 0 and count <= max_edges and norm[best] > 0:
            root = np.sqrt(norm[best])
            chosen[count], weights[count] = best, product[best] / root
            residual_squares[i] -= weights[count] ** 2
            newest, best, reduction = best, -1, min_reduction * residual_squares[i]
            for j in range(d):
                overlap = gram[newest, j]
                for m in range(count):
                    overlap -= basis[m, newest] * basis[m, j]
                basis[count, j] = overlap / root
                norm[j] -= basis[count, j] ** 2
                product[j] -= basis[count, j] * weights[count]
                if norm[j] > 1e-6 * gram[j, j] and product[j] ** 2 > reduction * norm[j]:
                    best, reduction = j, product[j] ** 2 / norm[j]
            count += 1
        # Back-substitution turns the weights on the orthonormal basis into the lags' coefficients.
        for m in range(count - 1, -1, -1):
            for later in range(m + 1, count):
                weights[m] -= basis[m, chosen[later]] * graph[i, chosen[later]]
            graph[i, chosen[m]] = weights[m] / basis[m, chosen[m]]
    return graph, residual_squares
