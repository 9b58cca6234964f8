"""Holding a jump out of the lags, which would swallow it in one step. Not in the thesis.

A residual beyond J starts a hold, which lasts while residuals stay beyond 0.35 J. J follows the
weight of the stream's own tails, so that a heavy-tailed walk is left to jump:

    J = clip(sinh(1.3 + 20 beta^2), 5, 50),        beta = mean of min(|y| - 1.3, 2) where positive

with y = asinh(residual). Gaussian residuals give beta = 0.21, and Student's t with 3 degrees 0.44.
"""

import math

from henka_kernels.compiled import kernel
from henka_kernels.records import Record

TAIL_START = 1.3
GAUSSIAN_EXCESS = 0.22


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
def update_hold(jumps: Jumps, residual: float) -> None:
    beta = GAUSSIAN_EXCESS + jumps.excess
    bar = min(max(math.sinh(TAIL_START + 20 * beta * beta), 5.0), 50.0)
    jumps.holding = abs(residual) > (0.35 * bar if jumps.holding else bar)
