"""Fourteen Shiryaev-Roberts tests for small changes. Not in the thesis.

One changed parameter costs fewer bits than a whole new model, so these tests notice a small change
before a slot does. They run on the residuals' normal scores z, which have the standard normal
density phi while nothing changes. Each test has another normal density f as its alternative, and
keeps the statistic

    g <- (g + 1) f(z) / phi(z)
"""

import math
from typing import Annotated

import numpy as np

from henka_kernels.order.dms.frontier import MAX_ODDS
from henka_kernels.runtime.compiled import kernel
from henka_kernels.runtime.records import Floats, Record

MAX_LAG = 3

# One row for each test. Its f has mean `shift + slope * (z at lag)` and standard deviation
# `spread`. Four tests look for a shift of the mean, two for a new variance, and eight for
# autocorrelation. The weights must sum to 1, for the false-alarm bound in `alarms.py`.
SHIFT, SLOPE, LAG, SPREAD, WEIGHT = np.array(
    [(shift, 0, 1, 1, 1 / 12) for shift in (-1.25, -0.5, 0.5, 1.25)]
    + [(0, 0, 1, spread, 1 / 6) for spread in (0.5, 2)]
    + [(0, slope, 1, 1, 1 / 24) for slope in (-0.85, 0.85)]
    + [(0, slope, lag, 0.9, 1 / 24) for slope in (-0.45, 0.45) for lag in range(1, MAX_LAG + 1)]
).T.copy()
SMALL_FALL, SMALL_RISE = 1, 2  # the rows with shifts of -0.5 and 0.5


class ShiryaevRoberts(Record):
    """The state of all fourteen tests."""

    statistics: Annotated[Floats, len(WEIGHT)]  # g
    past_scores: Annotated[Floats, MAX_LAG]  # earlier z, newest first
    evidence: float  # G: the weighted mean of g


@kernel
def update_tests(tests: ShiryaevRoberts, z: float) -> None:
    """Advance every statistic g, (14,), by one normal score, and recompute G."""
    tests.evidence = 0.0
    for i in range(len(WEIGHT)):
        error = (z - SHIFT[i] - SLOPE[i] * tests.past_scores[int(LAG[i]) - 1]) / SPREAD[i]
        ratio = math.exp((z * z - error * error) / 2) / SPREAD[i]
        tests.statistics[i] = min((tests.statistics[i] + 1.0) * ratio, MAX_ODDS)
        tests.evidence += WEIGHT[i] * tests.statistics[i]
    for lag in range(MAX_LAG - 1, 0, -1):
        tests.past_scores[lag] = tests.past_scores[lag - 1]
    tests.past_scores[0] = z


@kernel
def credit_jump(tests: ShiryaevRoberts, jump_ratio: float) -> None:
    """Add evidence to the test for a small shift in the direction of a large residual.

    In a strongly autocorrelated stream, a step leaves one large residual and then only a small
    shift, so the large one should count towards that shift. `jump_ratio` is the residual divided by
    the threshold J of `jumps.py`.
    """
    z = 5 * min(abs(jump_ratio), 1.0)
    if z > 3:
        tests.statistics[SMALL_RISE if jump_ratio > 0 else SMALL_FALL] += 0.3 * math.exp(z * z / 2)


@kernel
def reset_tests(tests: ShiryaevRoberts) -> None:
    for i in range(len(WEIGHT)):
        tests.statistics[i] = 0.0
    tests.evidence = 0.0
