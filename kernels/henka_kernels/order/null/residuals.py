"""The second stage: what the incumbent's errors usually look like, and what departs from that.

It always learns, and acts once the stream is mature. Not in the thesis.
"""

import math

from henka_kernels.mechanisms import Adjustment
from henka_kernels.order.dms.ties import Ties, tie_breaker
from henka_kernels.order.null.jumps import DELAY, Jumps, learn_tail, update_hold
from henka_kernels.order.null.ranks import Memory, compare, normal_score, recall, remember
from henka_kernels.order.null.score_filters import Habits, apply_habits, reconsider_habits
from henka_kernels.order.null.shiryaev_roberts import Watchers, credit_jump, reset_watchers, watch
from henka_kernels.runtime.compiled import kernel
from henka_kernels.runtime.records import Flags, Record

CALM = 30.0  # G up to this is no suspicion of a change
LEAST_TO_RANK = 64
PRIOR_POINTS = 20  # the incumbent's density counts as this many remembered residuals


class Residuals(Record):
    habits: Habits
    memory: Memory
    watchers: Watchers
    jumps: Jumps
    orientation: float  # the sign of the first error, so that the tie-breaker favours neither sign


@kernel
def study(
    stage: Residuals,
    ties: Ties,
    error: float,
    variance: float,
    density: float,
    mature: bool,
    persists: bool,
    least_jump: float,
    on: Flags,
) -> float:
    """Take the incumbent's error, predictive variance V and density P. Give Q, that of no change.

    Q = max(P, (20 P + K / (U sqrt(1 + rho^2))) / (20 + n)), where K / n is the learnt density of
    asinh(rho) and U the residual's unit. A plain mixture would lose to P on discrete data.
    `persists` says that the lags explain most of the variance.
    """
    deviation = math.sqrt(variance)
    if not stage.orientation and abs(error) > 1e-3 * deviation:
        stage.orientation = math.copysign(1.0, error)
    standardised = stage.orientation * error / deviation
    residual, scale = apply_habits(stage.habits, standardised, ties.floor / variance)
    unit = scale * deviation
    y = math.asinh(residual + tie_breaker(ties) / unit)
    no_change = density
    if mature:
        size, below, mass = compare(stage.memory, y, math.asinh(residual))
        learnt = mass / (unit * math.sqrt(1.0 + residual * residual))
        if on[Adjustment.RESIDUAL_DENSITY.value]:
            no_change = max(density, (PRIOR_POINTS * density + learnt) / (PRIOR_POINTS + size))
        if size >= LEAST_TO_RANK and on[Adjustment.SHIRYAEV_ROBERTS.value]:
            watch(stage.watchers, normal_score(below, size))
        reach = update_hold(stage.jumps, residual, least_jump)
        if persists and on[Adjustment.JUMP_CREDIT.value]:
            credit_jump(stage.watchers, reach)
    calm = stage.watchers.evidence <= CALM
    if calm:
        reconsider_habits(stage.habits, on)
    remember(stage.memory, y, calm)
    if stage.memory.written > DELAY:
        learn_tail(stage.jumps, recall(stage.memory, DELAY))
    return no_change


@kernel
def begin_regime(stage: Residuals) -> None:
    """Forget the old regime's residuals. Which habits pay, and the tails' weight, carry over."""
    stage.memory.written = stage.memory.suspect = 0
    stage.habits.level, stage.habits.variance = 0.0, 1.0
    stage.jumps.holding = False
    reset_watchers(stage.watchers)
