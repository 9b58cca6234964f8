"""Checks on the incumbent's residuals. Not in the thesis.

Each standardised error first passes through the level and volatility filters of `score_filters.py`,
which give the residual rho. Then three checks use it:

- A kernel density estimate keeps non-Gaussian noise from looking like a change (`ranks.py`).
- Shiryaev-Roberts tests on its rank detect small changes (`shiryaev_roberts.py`).
- A large jump is kept out of the lagged inputs (`jumps.py`).

Residuals are collected from the start, but the first two act only from the ages in `step.py`.
"""

import math

from henka_kernels.mechanisms import Adjustment
from henka_kernels.order.dms.ties import Ties, tie_breaker
from henka_kernels.order.null.jumps import TAIL_DELAY_POINTS, Jumps, learn_tail, update_hold
from henka_kernels.order.null.ranks import (
    ResidualWindow,
    normal_score,
    past_residual,
    push_residual,
    rank_and_density,
)
from henka_kernels.order.null.score_filters import ScoreFilters, apply_filters, switch_filters
from henka_kernels.order.null.shiryaev_roberts import (
    ShiryaevRoberts,
    credit_jump,
    reset_tests,
    update_tests,
)
from henka_kernels.runtime.compiled import kernel
from henka_kernels.runtime.records import Record, Switches

SUSPICION_ODDS = 30.0  # A change is suspected while the Shiryaev-Roberts evidence G exceeds this.
MIN_POINTS_TO_RANK = 64  # The tests pause while there are fewer residuals to rank against.
PRIOR_POINTS = 20  # In the null density, the incumbent's density counts as this many residuals.


class Residuals(Record):
    """The state of the filters and of the three checks."""

    filters: ScoreFilters
    window: ResidualWindow
    tests: ShiryaevRoberts
    jumps: Jumps
    # The sign of the first clearly nonzero error. Errors are multiplied by it, so that the
    # tie-breaking noise treats a stream and its negative alike.
    orientation: float


@kernel
def update_null_density(
    residuals: Residuals,
    ties: Ties,
    error: float,
    variance: float,
    density: float,
    has_density: bool,
    is_mature: bool,
    credits_jumps: bool,
    min_jump_sigmas: float,
    on: Switches,
) -> float:
    """Run the checks on one observation, and return Q, its density if nothing has changed.

    `error`, `variance` and `density` are the incumbent's error, predictive variance and density P.
    Q is P unless the stream `has_density`, and the tests wait until it `is_mature`. It
    `credits_jumps` to them if its lags explain most of its variance, and it does not often jump.

        Q = max(P, (20 P + K / (U sqrt(1 + rho^2))) / (20 + n))

    K / n is the density of asinh(rho) as estimated from n residuals, and U is the size of one unit
    of rho in the data's units. Without the maximum, the mixture would lose to P on discrete data.
    """
    deviation = math.sqrt(variance)
    if not residuals.orientation and abs(error) > 1e-3 * deviation:
        residuals.orientation = math.copysign(1.0, error)
    standardised = residuals.orientation * error / deviation
    residual, scale = apply_filters(residuals.filters, standardised, ties.floor / variance)
    unit = scale * deviation
    y = math.asinh(residual + tie_breaker(ties) / unit)
    null_density = density
    if has_density:
        size, below, mass = rank_and_density(residuals.window, y, math.asinh(residual))
        kernel_sum = mass / (unit * math.sqrt(1.0 + residual * residual))
        if on[Adjustment.RESIDUAL_DENSITY.value]:
            mixture = (PRIOR_POINTS * density + kernel_sum) / (PRIOR_POINTS + size)
            null_density = max(density, mixture)
        if is_mature and size >= MIN_POINTS_TO_RANK and on[Adjustment.SHIRYAEV_ROBERTS.value]:
            update_tests(residuals.tests, normal_score(below, size))
    jump_ratio = update_hold(residuals.jumps, residual, min_jump_sigmas)
    if is_mature and credits_jumps and on[Adjustment.JUMPS.value]:
        credit_jump(residuals.tests, jump_ratio)
    looks_unchanged = residuals.tests.evidence <= SUSPICION_ODDS
    if looks_unchanged:
        switch_filters(residuals.filters, on)
    push_residual(residuals.window, y, looks_unchanged)
    if residuals.window.written > TAIL_DELAY_POINTS:
        learn_tail(residuals.jumps, past_residual(residuals.window, TAIL_DELAY_POINTS))
    return null_density


@kernel
def restart_residuals(residuals: Residuals) -> None:
    """Forget the old regime's residuals, after an alarm.

    Which filters are on, what they have saved, and the weight of the tails all carry over.
    """
    residuals.window.written = residuals.window.suspect = 0
    residuals.filters.level, residuals.filters.variance = 0.0, 1.0
    residuals.jumps.holding = False
    reset_tests(residuals.tests)
