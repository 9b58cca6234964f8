"""Keeps a large jump out of the lagged inputs. Not in the thesis.

Once a jump is in the lags, an autoregression predicts the new level, and the evidence of a change
ends after one step. So a residual beyond the threshold J starts a *hold*, in which each slot's own
predictions enter its lags in place of the values. The hold lasts while residuals stay beyond 0.7 J.
J grows with the weight of the stream's own tails, so that the ordinary jumps of a heavy-tailed
random walk start no hold:

    J = clip(sinh(1.3 + 20 beta^2), min_jump_sigmas, 50)

beta is the mean of min(|asinh(residual)| - 1.3, 2) where that is positive: 0.22 for Gaussian
residuals, and 0.44 for Student's t with 3 degrees of freedom. On smooth data most holds end in an
alarm, so J's lower limit depends on the false-alarm setting.
"""

import math

from henka_kernels.runtime.compiled import kernel
from henka_kernels.runtime.records import Record

TAIL_START = 1.3  # A residual is in the tail if |asinh(residual)| exceeds this.
GAUSSIAN_EXCESS = 0.22  # the initial beta, which is about that of Gaussian residuals
# Residuals enter beta this many observations late, so that jumps which raise alarms never do.
TAIL_DELAY_POINTS = 16


class Jumps(Record):
    excess: float  # beta - GAUSSIAN_EXCESS
    tail_count: int  # the number of residuals seen in the tail
    holding: bool  # whether values are being kept out of the lags


@kernel
def learn_tail(jumps: Jumps, y: float) -> None:
    """Update beta with y = asinh(residual), if that lies in the tail."""
    if abs(y) > TAIL_START:
        jumps.tail_count += 1
        excess = min(abs(y) - TAIL_START, 2.0) - GAUSSIAN_EXCESS
        jumps.excess += (excess - jumps.excess) / (min(jumps.tail_count, 300) + 8)


@kernel
def update_hold(jumps: Jumps, residual: float, min_jump_sigmas: float) -> float:
    """Start, continue or end a hold, and return the residual divided by J."""
    beta = GAUSSIAN_EXCESS + jumps.excess
    threshold = min(max(math.sinh(TAIL_START + 20 * beta * beta), min_jump_sigmas), 50.0)
    jumps.holding = abs(residual) > (0.7 * threshold if jumps.holding else threshold)
    return residual / threshold
