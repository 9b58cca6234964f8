"""Fourteen small alternatives to "no change", on the residuals' normal scores z. Not in the thesis.

One changed parameter costs fewer bits than a new model, so these notice small changes first. Each
proposes a normal law f for z and runs the Shiryaev-Roberts recursion g <- (g + 1) f(z) / phi(z).
"""

import math
from typing import Annotated

import numpy as np

from henka_kernels.order.dms.frontier import LARGEST_EVIDENCE
from henka_kernels.runtime.compiled import kernel
from henka_kernels.runtime.records import Floats, Record

LAGS = 3

# f has mean `shift + slope * (z at lag)` and standard deviation `spread`.
SHIFT, SLOPE, LAG, SPREAD, WEIGHT = np.array(
    [(shift, 0, 1, 1, 1 / 12) for shift in (-1.25, -0.5, 0.5, 1.25)]
    + [(0, 0, 1, spread, 1 / 6) for spread in (0.5, 2)]
    + [(0, slope, 1, 1, 1 / 24) for slope in (-0.85, 0.85)]
    + [(0, slope, lag, 0.9, 1 / 24) for slope in (-0.45, 0.45) for lag in range(1, LAGS + 1)]
).T.copy()
SMALL_FALL, SMALL_RISE = 1, 2


class Watchers(Record):
    each: Annotated[Floats, len(WEIGHT)]  # g
    scores: Annotated[Floats, LAGS]  # earlier z, newest first
    evidence: float  # G: the weighted mean of g


@kernel
def watch(watchers: Watchers, z: float) -> None:
    """Advance every g, (14,), by one score."""
    watchers.evidence = 0.0
    for i in range(len(WEIGHT)):
        error = (z - SHIFT[i] - SLOPE[i] * watchers.scores[int(LAG[i]) - 1]) / SPREAD[i]
        ratio = math.exp((z * z - error * error) / 2) / SPREAD[i]
        watchers.each[i] = min((watchers.each[i] + 1.0) * ratio, LARGEST_EVIDENCE)
        watchers.evidence += WEIGHT[i] * watchers.each[i]
    for lag in range(LAGS - 1, 0, -1):
        watchers.scores[lag] = watchers.scores[lag - 1]
    watchers.scores[0] = z


@kernel
def credit_jump(watchers: Watchers, reach: float) -> None:
    """Under persistent lags, a step leaves one large residual and then a small shift.

    So the small shifts start ahead after a residual that is `reach` of the way to a hold.
    """
    z = 5 * min(abs(reach), 1.0)
    if z > 3:
        watchers.each[SMALL_RISE if reach > 0 else SMALL_FALL] += 0.3 * math.exp(z * z / 2)


@kernel
def reset_watchers(watchers: Watchers) -> None:
    for i in range(len(WEIGHT)):
        watchers.each[i] = 0.0
    watchers.evidence = 0.0
