"""Holding a jump out of the lags, which would swallow it in one step. Not in the thesis.

A residual beyond J starts a hold, which lasts while residuals stay beyond 0.7 J. J follows the
weight of the stream's own tails, so that a heavy-tailed walk is left to jump:

    J = clip(sinh(1.3 + 20 beta^2), least_jump, 50)

beta is the mean of min(|asinh(residual)| - 1.3, 2) where that is positive: 0.21 for Gaussian
residuals, and 0.44 for Student's t with 3 degrees. On smooth data most holds end in an alarm, so
the lower limit follows the false-alarm setting.
"""

import math

from henka_kernels.runtime.compiled import kernel
from henka_kernels.runtime.records import Record

TAIL_START = 1.3
GAUSSIAN_EXCESS = 0.22
DELAY = 16  # tails are learnt this late, so that the jumps which raise alarms never count


class Jumps(Record):
    excess: float  # beta, less its value for Gaussian data
    tail_count: int
    holding: bool


@kernel
def learn_tail(jumps: Jumps, y: float) -> None:
    if abs(y) > TAIL_START:
        jumps.tail_count += 1
        excess = min(abs(y) - TAIL_START, 2.0) - GAUSSIAN_EXCESS
        jumps.excess += (excess - jumps.excess) / (min(jumps.tail_count, 300) + 8)


@kernel
def update_hold(jumps: Jumps, residual: float, least_jump: float) -> float:
    """Start or end a hold, and give the residual over J."""
    beta = GAUSSIAN_EXCESS + jumps.excess
    bar = min(max(math.sinh(TAIL_START + 20 * beta * beta), least_jump), 50.0)
    jumps.holding = abs(residual) > (0.7 * bar if jumps.holding else bar)
    return residual / bar
