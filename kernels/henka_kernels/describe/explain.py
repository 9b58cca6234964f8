"""What changed, and since when: the account of an alarm that codes its observations shortest.

An autoregression fitted before the change leaves residuals r, of variance 1 if nothing changed.
For every possible onset, each account explains the n residuals from there on:

    level      a multiple of what a step leaves in r
    trend      a multiple of what a ramp leaves in r
    dynamics   a regression on 1 to 3 lags
    variance   nothing

With Q = sum(r^2) and R what the account leaves of it, it saves (Q - R) / 2 nats, and may save
(R - n - n ln(R / n)) / 2 more with a new variance. Each parameter costs ln(n) / 2. The larger of
the two savings names the kind. The thesis gives only the order on each side of a change.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from henka_kernels.describe.baseline import RESOLUTION, Baseline, fit_baseline
from henka_kernels.runtime.compiled import entry_point, kernel
from henka_kernels.runtime.records import Floats

Kind = Literal["level", "variance", "trend", "dynamics"]

LEAST_POINTS = 3  # on each side of an onset
GUARD = 3
DYNAMIC_LAGS = 3
LEAST_VARIANCE = 0.01  # of the old one, or a few equal counts would pass for a frozen sensor

VARIANCE, LEVEL, TREND, DYNAMICS = range(4)  # accounts; those after DYNAMICS have more lags
_KINDS: tuple[Kind, ...] = ("variance", "level", "trend", "dynamics")


@dataclass(frozen=True)
class Account:
    onset: int
    kind: Kind
    baseline: Baseline


def explain(x: Floats, t: Floats, onset: int, onsets: range, max_order: int) -> Account:
    """The best account of the values x (n,), in [-1, 1], at indices t (n,).

    `onset` is the proposed position in x, and `onsets` are those allowed, which include it.
    """
    # The proposed onset may be a little late, and one new value would spoil the old model.
    baseline = fit_baseline(x, t, onset - min(onset // 8, GUARD), max_order)
    r, first = baseline.residuals[onsets.start :], onsets.start
    place, kind = _best(x, r, baseline.coefficients, onset - first, len(onsets))
    return Account(first + place, _KINDS[kind], baseline)


@entry_point
def _best(x: Floats, r: Floats, coefficients: Floats, proposed: int, count: int) -> tuple[int, int]:
    """The onset among the first `count` places of r, which ends with x, and the kind.

    Accounts compete by their likelihood summed over onsets.
    """
    explained = np.zeros((DYNAMICS + DYNAMIC_LAGS, count))
    _explain_by_shapes(r, coefficients, explained)
    _explain_by_lags(x, r, explained)
    before, since = np.zeros(len(r) + 1), np.zeros(len(r) + 1)
    for i in range(len(r)):
        before[i + 1], since[-2 - i] = before[i] + r[i] ** 2, since[-1 - i] + r[-1 - i] ** 2
    best, found = -math.inf, (proposed, LEVEL)
    for account in range(len(explained)):
        likelihood, shortest, own = -math.inf, math.inf, found
        for i in range(count):
            n, gain = len(r) - i, explained[account, i]
            left = max(since[i] - gain, RESOLUTION * (n + since[i]))
            floored = max(left, LEAST_VARIANCE * n)
            nudge = 1e-6 * abs(i - proposed)  # or rounding would break ties
            cost = before[i] / 2 + nudge + _price(account, n)
            likelihood = np.logaddexp(likelihood, -cost - _nats(floored, n, account))
            length = cost + _nats(left, n, account)
            if length < shortest:
                shortest, own = length, (i, _name(account, gain, floored, n))
        if likelihood > best:
            best, found = likelihood, own
    return found


@kernel
def _price(account: int, n: int) -> float:
    """Steps are commoner than ramps, and far commoner than ramps that show within a few points."""
    parameter = math.log(n) / 2
    if account >= DYNAMICS:
        return (account - DYNAMICS + 1) * (parameter + 1)
    return 0.0 if account == VARIANCE else parameter + (account == TREND) * (0.8 + 24 / n)


@kernel
def _nats(left: float, n: int, account: int) -> float:
    """The length of n residuals with R = `left`. A saving would subtract two huge numbers."""
    rescaled = (n + n * math.log(left / n) + math.log(n)) / 2
    return rescaled if account == VARIANCE else min(left / 2, rescaled)


@kernel
def _name(account: int, explained: float, left: float, n: int) -> int:
    """The account's own kind, or variance if a new variance saves more.

    Counts spread out as they grow, so a wider spread yields to a shift of half its size.
    """
    if account == LEVEL and n < left < 4 * explained:
        return LEVEL
    return min(account, DYNAMICS) if explained > left - n - n * math.log(left / n) else VARIANCE


@kernel
def _explain_by_shapes(r: Floats, coefficients: Floats, explained: Floats) -> None:
    """(sum s r)^2 / sum(s^2) at each onset, where s is what a step or a ramp leaves in r."""
    shape = np.zeros(len(r))
    shape[0] = 1.0
    for lag in range(1, min(len(coefficients) + 1, len(r))):
        shape[lag] = -coefficients[lag - 1]
    for account in range(LEVEL, TREND + 1):
        for j in range(1, len(r)):
            shape[j] += shape[j - 1]
        for i in range(explained.shape[1]):
            later, product, squares = r[i:], 0.0, 0.0
            for j in range(len(later)):
                product += shape[j] * later[j]
                squares += shape[j] ** 2
            explained[account, i] = product**2 / squares


@kernel
def _explain_by_lags(x: Floats, r: Floats, explained: Floats) -> None:
    """Lags are centred on their mean since each onset, or they could pose as a step."""
    size = DYNAMIC_LAGS + 2  # one, the lags, and r
    row, sums, rest = np.ones(size), np.zeros((size, size)), np.empty((size, size))
    for i in range(len(r) - 1, -1, -1):
        for lag in range(1, DYNAMIC_LAGS + 1):
            row[lag] = x[max(len(x) - len(r) + i - lag, 0)] - x[-1]
        row[-1], ridge = r[i], RESOLUTION
        for j in range(size):
            for k in range(size):
                sums[j, k] = rest[j, k] = sums[j, k] + row[j] * row[k]
            ridge += 1e-9 * sums[j, j] * (0 < j <= DYNAMIC_LAGS)
        if i >= explained.shape[1]:
            continue
        _eliminate(rest, 0, rest[0, 0])
        gain = 0.0
        for lag in range(1, DYNAMIC_LAGS + 1):
            gain += rest[lag, -1] ** 2 / (rest[lag, lag] + ridge)
            _eliminate(rest, lag, rest[lag, lag] + ridge)
            explained[DYNAMICS + lag - 1, i] = gain * (len(r) - i >= 4 * lag)


@kernel
def _eliminate(products: Floats, j: int, pivot: float) -> None:
    """Take regressor j out of the later ones, in their matrix of products."""
    for a in range(j + 1, len(products)):
        for b in range(j + 1, len(products)):
            products[a, b] -= products[j, a] * products[j, b] / pivot
