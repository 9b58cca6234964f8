"""Resetting DMS (Sakurai, Theorem 4), in which learning restarts at each change of order.

    W_(t+1)(c, k) = L_(t+1)(c, k) + W_t(c, k) - ln stay
    W_(t+1)(t + 1, k) = L_(t+1)(t + 1, k) + min over c, k' = k +- 1 of W_t(c, k') - ln(alpha / 2)

W_t(c, k) is the shortest total of the paths that have had order k since a last change at time c.
alpha is the hazard of a change, and stay the probability of keeping the order. The code lengths L
come as one array for each t: it has shape (t + 1, K), and holds x_t's nats under each order
restarted at each c <= t.
"""

from collections.abc import Callable, Iterable

import numpy as np
from scipy.special import zeta

from henka_kernels.exact.transitions import checked, from_neighbours, staying
from henka_kernels.runtime.records import Floats, Integers

Hazard = Callable[[Floats], Floats]  # gives alpha for segments that have n points so far


def shamir_merhav(n: Floats, epsilon: float = 0.5) -> Floats:
    """Return the hazard n^-(1 + epsilon), divided by the sum of j^-(1 + epsilon) over j >= n."""
    return np.asarray(np.power(n, -1.0 - epsilon) / zeta(1 + epsilon, n))


def willems(n: Floats) -> Floats:
    """Return the hazard 1 / (2 n).

    It is the add-1/2 estimate, restarted at each change: (0 + 1/2) / ((n - 1) + 1).
    """
    return np.asarray(np.divide(0.5, n))


def resetting_dms(
    code_lengths: Iterable[Floats], hazard: Hazard = shamir_merhav
) -> tuple[Integers, float]:
    """Return the path of orders (T,) with the shortest code, and its length, in O(K T^2) time."""
    lengths = map(checked, code_lengths)
    best = next(lengths)
    orders, alpha = best.shape[1], np.zeros(0)
    best, earlier = best + np.log(orders), [(np.zeros(orders, int), np.zeros(orders, int))]
    for t, latest in enumerate(lengths, start=1):
        alpha = np.append(hazard(np.array([float(t)])), alpha)  # the oldest c first
        leaving = best - np.log(alpha / 2)[:, None]
        changed, side = from_neighbours(leaving.min(axis=0))
        old = (np.arange(orders) + side) % orders
        earlier.append((leaving.argmin(axis=0)[old], old))
        best = np.vstack([best + staying(alpha, orders), changed]) + latest

    (c, k), path = divmod(int(np.argmin(best)), orders), np.zeros(len(best), np.int64)
    end = len(path)
    while end:
        path[c:end], end = k, c
        c, k = (int(each[k]) for each in earlier[c])
    return path, float(best.min())


def resetting_dms_by_frequency(code_lengths: Iterable[Floats]) -> tuple[Integers, float]:
    """Do as `resetting_dms` does, but with the hazard alpha = (m + 1/2) / t after m changes.

    The recursion's state is then (c, m, k), so it takes O(K T^3) time.
    """
    lengths = map(checked, code_lengths)
    first = next(lengths)
    orders, origin = first.shape[1], np.zeros(first.shape, int)
    best, earlier = first[None] + np.log(orders), [(origin, origin)]
    for t, latest in enumerate(lengths, start=1):
        alpha = (np.arange(t) + 0.5) / t
        changed, side = from_neighbours(best.min(axis=0) - np.log(alpha / 2)[:, None])
        old = (np.arange(orders) + side) % orders
        earlier.append((np.take_along_axis(best.argmin(axis=0), old, axis=1), old))
        stayed, best = best + staying(alpha, orders), np.full((t + 1, t + 1, orders), np.inf)
        best[:t, :t], best[t, 1:] = stayed, changed
        best += latest[:, None]

    c, m, k = map(int, np.unravel_index(np.argmin(best), best.shape))
    path, end = np.zeros(len(best), np.int64), len(best)
    while end:
        path[c:end], end, m = k, c, m - 1
        c, k = (int(each[m, k]) for each in earlier[c])
    return path, float(best.min())
