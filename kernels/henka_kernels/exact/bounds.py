"""Sakurai's upper bounds on each algorithm's total code length.

For any path of orders, the total is at most the data's code length along that path plus an
overhead. T is the length of the series, K the number of orders and m the number of changes.
Theorems 2 and 4 hold over paths whose order moves by one at a time.
"""

import math

import numpy as np
from scipy.special import entr, logsumexp, xlog1py, xlogy

from henka_kernels.runtime.records import Floats


def switching_overhead(length: int, orders: int, changes: int) -> float:
    """Return the overhead of switching DMS by Theorem 2, in which H is the binary entropy.

    (T - 1) H(m / (T - 1)) + ln(T - 1) / 2 + (m + 1) ln 2 + ln K
    """
    steps = max(length - 1, 1)
    entropy = float(entr(changes / steps) + entr(1 - changes / steps))
    return steps * entropy + math.log(steps) / 2 + (changes + 1) * math.log(2) + math.log(orders)


def fixed_share_overhead(length: int, changes: int, alpha: float) -> float:
    """Return Theorem 3's overhead, (T - 1) (H(p) + D(p || alpha)) for p = m / (T - 1).

    The thesis prints it with a minus sign, but the bound holds only if it is added.
    """
    return -float(xlogy(changes, alpha) + xlog1py(length - 1 - changes, -alpha))


def fixed_share_bound(losses: Floats, prior: Floats, eta: float, alpha: float) -> float:
    """Return Theorem 3's bound on the total loss of fixed share.

    `losses` (T, G) are those of a grid of G parameters, whose `prior` is pi. The bound is the
    minimum, over all segmentations, of

    (-sum over segments of ln Z + `fixed_share_overhead`) / eta,        Z = sum(pi exp(-eta loss))
    """
    change, best = fixed_share_overhead(2, 1, alpha), np.zeros(len(losses) + 1)
    for end in range(1, len(best)):
        sums = np.cumsum(eta * np.asarray(losses)[end - 1 :: -1], axis=0)[::-1]  # from each start
        segments = -logsumexp(-sums, b=prior / np.sum(prior), axis=1)
        stays = -xlog1py(np.arange(end)[::-1], -alpha)
        best[end] = (np.append(0.0, best[1:end] + change) + stays + segments).min()
    return float(best[-1] / eta)


def resetting_overhead(length: int, orders: int, changes: int, epsilon: float = 0.5) -> float:
    """Return the overhead of resetting DMS with the Shamir-Merhav hazard, by Theorem 4.

    m ln(T / m) + eps (m + 1) ln(T / (m + 1)) + (m + 1) ln(1 + eps) - m ln(eps / 2) + ln K
    """
    m = changes
    places = m * math.log(length / max(m, 1)) + epsilon * (m + 1) * math.log(length / (m + 1))
    return places + (m + 1) * math.log1p(epsilon) - m * math.log(epsilon / 2) + math.log(orders)
