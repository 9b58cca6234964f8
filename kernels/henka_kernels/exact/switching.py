"""Switching DMS (Sakurai, Theorem 2), in which every order learns from the whole past.

    V_(t+1)(m, k) = L_(t+1)(k) + min{V_t(m, k) - ln stay(m),
                                     V_t(m - 1, k +- 1) - ln(alpha(m - 1) / 2)}

V_t(m, k) is the shortest total of the paths that end in order k after m switches, and L_t(k) is
x_t's code length under order k. The probability of a switch is alpha(m) = (m + 1/2) / t, and stay
is that of keeping the order. The thesis says only that alpha is a "frequency"; this estimate is the
one that yields its bound. Time and memory are O(K T^2).
"""

import numpy as np
from numpy.typing import ArrayLike

from henka_kernels.exact.transitions import checked, from_neighbours, staying
from henka_kernels.runtime.records import Integers


def switching_dms(code_lengths: ArrayLike) -> tuple[Integers, float]:
    """Return the path of orders (T,) with the shortest code, and its length.

    `code_lengths` (T, K) holds each value's nats under each order. Orders are numbered from 0.
    """
    lengths = checked(code_lengths)
    orders, unreached = lengths.shape[1], np.full((1, lengths.shape[1]), np.inf)
    best, moves = lengths[:1] + np.log(orders), []
    for t in range(1, len(lengths)):
        alpha = (np.arange(t) + 0.5) / t
        stayed = np.vstack([best + staying(alpha, orders), unreached])
        switched, side = from_neighbours(np.vstack([unreached, best - np.log(alpha / 2)[:, None]]))
        moves.append(np.where(switched < stayed, side, 0).astype(np.int8))
        best = np.minimum(stayed, switched) + lengths[t]

    m, k = divmod(int(np.argmin(best)), orders)
    path = [k]
    for move in reversed(moves):
        step = int(move[m, k])
        m, k = m - abs(step), k + step
        path.append(k)
    return np.array(path[::-1]), float(best.min())
