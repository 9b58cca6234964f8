"""Chooses a change's onset and kind, as the hypothesis that codes the observations shortest.

An autoregression fitted before the change leaves residuals r, of variance 1 if nothing changed. For
every possible onset, each hypothesis fits the n residuals from there on by:

    level      a multiple of the residuals that a step would leave
    trend      a multiple of the residuals that a ramp would leave
    gradual    the same for a ramp that levels off, of the length that fits best
    dynamics   a regression on 1 to 3 lags
    variance   nothing

Let Q = sum(r^2), and let R be the sum of squares that the fit leaves. The fit saves (Q - R) / 2
nats, and a new variance may save (R - n - n ln(R / n)) / 2 more. Each parameter costs ln(n) / 2.
The larger of the two savings decides the kind. A gradual step is a change of level once the new
level has lasted as long as the ramp to it, and until then a trend. The thesis gives only the order
on each side of a change.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from henka_kernels.describe.baseline import MIN_RELATIVE_VARIANCE, Baseline, fit_baseline
from henka_kernels.runtime.compiled import entry_point, kernel
from henka_kernels.runtime.records import Floats, Integers

Kind = Literal["level", "variance", "trend", "dynamics"]

MIN_SIDE_POINTS = 3  # An onset needs this many values on each side.
ONSET_MARGIN_POINTS = 3  # The baseline's fit ends up to this many values before the proposed onset.
DYNAMIC_LAGS = 3  # the most lags that the hypothesis of new dynamics may use
# When hypotheses are compared, the new variance counts as at least this share of the old one.
# Otherwise a few equal counts would look like a frozen sensor.
MIN_VARIANCE_RATIO = 0.01
NEGLIGIBLE_NATS = 40.0
MIN_RAMP_POINTS, MIN_PLATEAU_POINTS = 4, 5  # of a gradual step
# A line's onset moves on to a jump, past at most a few ordinary residuals.
ORDINARY_SPREADS, JUMP_SPREADS, MAX_POINTS_TO_JUMP = 3.0, 9.0, 3

# The hypotheses, as rows of `explained`. DYNAMICS has one lag, and each later row has one more.
VARIANCE, LEVEL, TREND, GRADUAL, DYNAMICS = range(5)
_KINDS: tuple[Kind, ...] = ("variance", "level", "trend", "level", "dynamics")


@dataclass(frozen=True)
class Explanation:
    """The best onset and kind for a change, and the fit of the regime before it."""

    onset: int  # a position in x
    kind: Kind
    baseline: Baseline
    ramp: int = 0  # how many values a gradual step takes to reach its level


def explain(x: Floats, t: Floats, onset: int, onsets: range, max_order: int) -> Explanation:
    """Find the onset and kind that best explain the values x (n,), in [-1, 1], at indices t (n,).

    `onset` is the proposed position in x, and `onsets` are the allowed positions, which include it.
    """
    # The proposed onset may be a little late, and one new value would spoil the old model.
    baseline = fit_baseline(x, t, onset - min(onset // 8, ONSET_MARGIN_POINTS), max_order)
    r, first = baseline.residuals[onsets.start :], onsets.start
    offset, kind, ramp = _best_onset_and_kind(
        x, r, baseline.coefficients, onset - first, len(onsets)
    )
    if kind in (TREND, GRADUAL):
        skipped = _ordinary_before_jump(r[offset : len(onsets)])
        offset, ramp = offset + skipped, max(ramp - skipped, 0)
    is_mostly_ramp = 2 * ramp > len(r) - offset
    return Explanation(first + offset, "trend" if is_mostly_ramp else _KINDS[kind], baseline, ramp)


def _ordinary_before_jump(r: Floats) -> int:
    """Count the first residuals of r (n,) if they are few and ordinary, and a jump follows them.

    No hypothesis has both a jump and a slope, so a line through such a change starts too early.
    """
    for i, residual in enumerate(np.abs(r[: MAX_POINTS_TO_JUMP + 1])):
        if residual > ORDINARY_SPREADS:
            return i if residual > JUMP_SPREADS else 0
    return 0


@entry_point
def _best_onset_and_kind(
    x: Floats, r: Floats, coefficients: Floats, proposed: int, count: int
) -> tuple[int, int, int]:
    """Return the best onset among the first `count` positions of r, its hypothesis and its ramp.

    r holds the residuals of the last len(r) values of x. The hypothesis with the largest
    likelihood, summed over onsets, wins. Its onset is the one with the shortest code.
    """
    # The sum of squares that each hypothesis explains, for each onset.
    explained = np.zeros((DYNAMICS + DYNAMIC_LAGS, count))
    old_points = len(x) - len(r) + proposed
    ramps = _explain_by_shapes(r, coefficients, old_points, explained)
    _explain_by_lags(x, r, explained)
    squares_before, squares_since = np.zeros(len(r) + 1), np.zeros(len(r) + 1)
    for i in range(len(r)):
        squares_before[i + 1] = squares_before[i] + r[i] ** 2
        squares_since[-2 - i] = squares_since[-1 - i] + r[-1 - i] ** 2
    best, found = -math.inf, (proposed, LEVEL)
    for hypothesis in range(len(explained)):
        likelihood, shortest, best_of_hypothesis = -math.inf, math.inf, found
        for i in range(count):
            n, gain = len(r) - i, explained[hypothesis, i]
            unexplained = max(
                squares_since[i] - gain, MIN_RELATIVE_VARIANCE * (n + squares_since[i])
            )
            floored = max(unexplained, MIN_VARIANCE_RATIO * n)
            tie_break = 1e-6 * abs(i - proposed)  # so that rounding does not decide ties
            cost = squares_before[i] / 2 + tie_break + _parameter_nats(hypothesis, n)
            length = cost + _residual_nats(unexplained, n, hypothesis)
            # Skip a term too small to change the sum. The floor only makes it smaller.
            if -length > likelihood - NEGLIGIBLE_NATS:
                nats = cost + _residual_nats(floored, n, hypothesis)
                likelihood = np.logaddexp(likelihood, -nats)
            if length < shortest:
                shortest, best_of_hypothesis = length, (i, _kind_of(hypothesis, gain, floored, n))
        if likelihood > best:
            best, found = likelihood, best_of_hypothesis
    return found[0], found[1], ramps[found[0]] if found[1] == GRADUAL else 0


@kernel
def _parameter_nats(hypothesis: int, n: int) -> float:
    """Return the cost of a hypothesis's parameters for n residuals, including a prior penalty.

    Steps are more common than ramps, and far more common than ramps that show within a few points.
    So a trend costs extra, most of all for small n. Each lag costs one extra nat. A gradual
    step pays ln(n) for its length, and five nats more, so that noise seldom blurs a sudden one.
    """
    parameter = math.log(n) / 2
    if hypothesis >= DYNAMICS:
        return (hypothesis - DYNAMICS + 1) * (parameter + 1)
    if hypothesis == GRADUAL:
        return parameter + math.log(n) + 5
    return 0.0 if hypothesis == VARIANCE else parameter + (hypothesis == TREND) * (0.8 + 24 / n)


@kernel
def _residual_nats(unexplained: float, n: int, hypothesis: int) -> float:
    """Return the code length of n residuals whose sum of squares R is `unexplained`.

    The variance hypothesis always fits a new variance, and the others do if that is shorter. This
    is a length and not a saving, because a saving could be the difference of two huge numbers.
    """
    rescaled = (n + n * math.log(unexplained / n) + math.log(n)) / 2
    return rescaled if hypothesis == VARIANCE else min(unexplained / 2, rescaled)


@kernel
def _kind_of(hypothesis: int, explained: float, unexplained: float, n: int) -> int:
    """Return the hypothesis's own kind, or VARIANCE if a new variance saves more than its fit.

    Counts spread out as they grow. So a shift that comes with a wider spread is still a change of
    level, if it exceeds half of the new standard deviation.
    """
    if hypothesis in (LEVEL, GRADUAL) and n < unexplained < 4 * explained:
        return hypothesis
    variance_gain = unexplained - n - n * math.log(unexplained / n)
    return min(hypothesis, DYNAMICS) if explained > variance_gain else VARIANCE


@kernel
def _explain_by_shapes(
    r: Floats, coefficients: Floats, longest: int, explained: Floats
) -> Integers:
    """Fill the rows LEVEL, TREND and GRADUAL of `explained` with (sum s r)^2 / sum(s^2), by onset.

    s (n,) is the residuals that the shape would leave. Summing those of an impulse once gives a
    step's, and summing again gives a ramp's. Their products with r, by onset, are likewise sums of
    the impulse's, from the end. Return the best length for a gradual step's ramp at each onset.

    That is at most `longest`, the length of the old regime. A short one is fitted badly, and a
    long ramp would only make up for that.
    """
    n, count = len(r), explained.shape[1]
    shape, products = np.zeros(n), r.copy()
    shape[0] = 1.0
    for lag in range(1, min(len(coefficients) + 1, n)):
        shape[lag] = -coefficients[lag - 1]
        for i in range(n - lag):
            products[i] += shape[lag] * r[i + lag]
    for hypothesis in range(LEVEL, TREND + 1):
        for j in range(1, n):
            shape[j] += shape[j - 1]
            products[-1 - j] += products[-j]
        squares = 0.0
        for j in range(n):
            i = n - 1 - j  # the onset from which j + 1 values remain
            squares += shape[j] ** 2
            if i < count:
                explained[hypothesis, i] = products[i] ** 2 / squares
    return _explain_by_gradual_steps(shape, products, longest, explained[GRADUAL])


@kernel
def _explain_by_gradual_steps(
    shape: Floats, products: Floats, longest: int, explained: Floats
) -> Integers:
    """Fill `explained` (onsets,) for the best gradual step at each onset, and return its length.

    A ramp that levels off after m values is a ramp less the same one m values later. So it follows
    from a ramp's `shape` (n,) and `products` (n,). Each m that is tried is an eighth over the last.
    """
    n, m = len(shape), MIN_RAMP_POINTS
    ramps = np.zeros(len(explained), np.int64)
    while m <= min(longest, n - MIN_PLATEAU_POINTS):
        squares = 0.0
        for j in range(n):
            i = n - 1 - j
            squares += (shape[j] - shape[j - m] if j >= m else shape[j]) ** 2
            if i < len(explained) and j + 1 >= m + MIN_PLATEAU_POINTS:
                gain = (products[i] - products[i + m]) ** 2 / squares
                if gain > explained[i]:
                    explained[i], ramps[i] = gain, m
        m += max(m // 8, 1)
    return ramps


@kernel
def _explain_by_lags(x: Floats, r: Floats, explained: Floats) -> None:
    """Fill the dynamics rows of `explained` with the squares of r that 1 to 3 lags of x explain.

    The lags are centred on their mean since each onset, or they could imitate a step. A fit with
    fewer than four residuals for each lag explains nothing.
    """
    size = DYNAMIC_LAGS + 2  # the intercept, the lags, and r
    row, sums, rest = np.ones(size), np.zeros((size, size)), np.empty((size, size))
    for i in range(len(r) - 1, -1, -1):
        for lag in range(1, DYNAMIC_LAGS + 1):
            row[lag] = x[max(len(x) - len(r) + i - lag, 0)] - x[-1]
        row[-1], ridge = r[i], MIN_RELATIVE_VARIANCE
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
    """Partial regressor j out of the later ones, in their matrix of cross products."""
    for a in range(j + 1, len(products)):
        for b in range(j + 1, len(products)):
            products[a, b] -= products[j, a] * products[j, b] / pivot
