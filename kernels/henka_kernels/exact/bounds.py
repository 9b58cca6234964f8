"""Sakurai's bounds. A total is at most the least, over paths, of the data's cost plus an overhead.

T is the length, K the number of orders and m that of changes. Theorems 2 and 4 hold over paths
whose order moves by one at a time.
"""

import math

import numpy as np
from scipy.special import entr, logsumexp, xlog1py, xlogy

from henka_kernels.runtime.records import Floats


def switching_overhead(length: int, orders: int, changes: int) -> float:
    """Theorem 2: (T - 1) H(m / (T - 1)) + ln(T - 1) / 2 + (m + 1) ln 2 + ln K."""
    steps = max(length - 1, 1)
    entropy = float(entr(changes / steps) + entr(1 - changes / steps))
    return steps * entropy + math.log(steps) / 2 + (changes + 1) * math.log(2) + math.log(orders)


def fixed_share_overhead(length: int, changes: int, alpha: float) -> float:
    """Theorem 3's (T - 1) (H(p) + D(p || alpha)), for p = m / (T - 1). The thesis subtracts it."""
    return -float(xlogy(changes, alpha) + xlog1py(length - 1 - changes, -alpha))


def fixed_share_bound(losses: Floats, prior: Floats, eta: float, alpha: float) -> float:
    """Theorem 3, for the losses (T, G) on a grid: the least over all segmentations of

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
    """Theorem 4, for the Shamir-Merhav hazard:

    m ln(T / m) + eps (m + 1) ln(T / (m + 1)) + (m + 1) ln(1 + eps) - m ln(eps / 2) + ln K
    """
    m = changes
    places = m * math.log(length / max(m, 1)) + epsilon * (m + 1) * math.log(length / (m + 1))
    return places + (m + 1) * math.log1p(epsilon) - m * math.log(epsilon / 2) + math.log(orders)
