"""One observation's way through the pieces."""

import math
from enum import IntEnum

from henka_kernels.mechanisms import NO_VETO, Adjustment, Trigger
from henka_kernels.order.alarms import Thresholds, challenger, note_veto, strongest, successor
from henka_kernels.order.dms.bank import fill_lags, learn, predict, push_lag
from henka_kernels.order.dms.birth import (
    SEED_POINTS,
    early_density,
    keep_to_neighbours,
    open_models,
    remember_latest,
    sample_variance,
    seed,
)
from henka_kernels.order.dms.code import (
    OUTLIER_SHARE,
    adapt,
    best_model,
    cauchy,
    mean_errors,
    score,
)
from henka_kernels.order.dms.fixed_share import share_by_order, share_overall
from henka_kernels.order.dms.frontier import EMPTY, crown, open_slot, weakest_slot, weigh
from henka_kernels.order.dms.resetting import advance_resetting, best_states, branch
from henka_kernels.order.dms.switching import advance_switching
from henka_kernels.order.dms.ties import LEAST_VARIANCE, discount_step, update_ties
from henka_kernels.order.dms.vote import elect_order
from henka_kernels.order.null.models import WALK, mix, restart_accounts
from henka_kernels.order.null.residuals import CALM, begin_regime, study
from henka_kernels.order.shapes import Size
from henka_kernels.order.state import Scratch, State
from henka_kernels.runtime.compiled import kernel
from henka_kernels.runtime.records import Flags

WARM_UP = 8  # observations in which nothing counts as a change
MATURITY = 384  # observations before the second stage acts
LONG_GAP = 3
DRIFT_REACH = 6.0  # standard deviations
VANISHING_SHARE = 1e-30  # of an outlier term that is switched off; it keeps densities above 0


class Outcome(IntEnum):
    NOTHING = 0
    ALARM = 1
    VETOED = 2  # a change had enough evidence, and has faded without an alarm
    OVERFLOW = 3  # values a hundred powers of ten apart have spoilt the state


@kernel
def step(
    state: State, size: Size, scratch: Scratch, value: float, thresholds: Thresholds, on: Flags
) -> Outcome:
    """Take one value, which is NaN if missing. `on` holds the mechanisms' switches."""
    outcome = Outcome.NOTHING
    if math.isnan(value):
        _bridge(state, size, scratch)
    else:
        if state.observed < SEED_POINTS:
            _gather(state, size, value, on)
        elif on[Adjustment.GAP_DRIFT.value] and _drifted_in_a_gap(state, size, scratch, value):
            fill_lags(state.bank, size, value)
            state.ordinary.level[WALK] = value
            remember_latest(state.latest, state.clock, value)
        else:
            _absorb(state, size, scratch, value, thresholds, on)
            outcome = _decide(state, size, scratch, thresholds, on)
        state.observed += 1
        if state.observed <= (WARM_UP if on[Adjustment.WARM_UP.value] else 0) + 1:
            state.alarms.last = state.index
    state.index += 1
    state.clock += 1.0
    return outcome


@kernel
def skip(state: State, size: Size, scratch: Scratch, value: float, steps: float, on: Flags) -> None:
    """Let time pass before the value. A trend runs on, unless the value says that it paused."""
    if state.observed >= SEED_POINTS and not math.isnan(value) and on[Adjustment.GAP_DRIFT.value]:
        incumbent = state.frontier.incumbent
        model = best_model(state.models, size, incumbent)
        predict(state.bank, size, state.clock, value, scratch.forecast)
        paused = abs(scratch.forecast.error[model, incumbent])
        predict(state.bank, size, state.clock + steps, value, scratch.forecast)
        if paused <= abs(scratch.forecast.error[model, incumbent]):
            state.pause = steps
            return
    state.clock += steps


@kernel
def _bridge(state: State, size: Size, scratch: Scratch) -> None:
    """Stand each slot's own prediction in for a missing value."""
    if state.observed >= SEED_POINTS:
        last = state.latest.value[0]
        predict(state.bank, size, state.clock, last, scratch.forecast)
        mean_errors(state.models, size, scratch.forecast, scratch.mean_error)
        push_lag(state.bank, size, last, scratch.mean_error)


@kernel
def _drifted_in_a_gap(state: State, size: Size, scratch: Scratch, value: float) -> bool:
    """Whether the value ends a long gap, for this stream, within reach of a random walk."""
    gap, state.pause = state.clock + state.pause - 1 - state.latest.index[0], 0.0
    long = gap >= LONG_GAP and gap > 3 * state.usual_gap
    state.usual_gap += (min(gap, 4 * state.usual_gap + 20) - state.usual_gap) / min(
        state.observed, 20
    )
    if not long:
        return False
    predict(state.bank, size, state.clock, value, scratch.forecast)
    incumbent = state.frontier.incumbent
    model = best_model(state.models, size, incumbent)
    noise = max(state.models.variance[model, incumbent], state.ties.floor)
    return bool(scratch.forecast.error[model, incumbent] ** 2 < DRIFT_REACH**2 * noise * (gap + 1))


@kernel
def _gather(state: State, size: Size, value: float, on: Flags) -> None:
    """Collect the stream's first values, and found the first slot on them."""
    if state.observed == 0:
        open_slot(state.frontier, 0, state.index, 0, 0, on)
        open_models(state.models, size, 0, 0)
        state.alarms.previous = state.index
        state.resetting.weight[0] = state.fixed_share.overall[0] = 1.0
        for k in range(size.orders):
            state.fixed_share.by_order[k, 0] = 1.0
        state.ties.floor = LEAST_VARIANCE
    else:
        update_ties(state.ties, state.latest.value[0], value, on)
    remember_latest(state.latest, state.clock, value)
    state.frontier.held[0] += 1.0
    if state.frontier.held[0] == SEED_POINTS:
        noise = sample_variance(state.latest)
        seed(state.bank, state.models, size, 0, state.latest, noise, state.ties.floor)
        restart_accounts(state.ordinary, state.latest.value, max(noise, state.ties.floor))


@kernel
def _absorb(
    state: State, size: Size, scratch: Scratch, value: float, thresholds: Thresholds, on: Flags
) -> None:
    """Predict, open a slot, score, weigh the evidence, advance the recursions, and learn."""
    forecast, scores = scratch.forecast, scratch.scores
    incumbent, floor = state.frontier.incumbent, state.ties.floor
    mature = state.observed >= MATURITY

    predict(state.bank, size, state.clock, value, forecast)
    mean_errors(state.models, size, forecast, scratch.mean_error)
    model = best_model(state.models, size, incumbent)
    error = forecast.error[model, incumbent]
    noise = max(state.models.variance[model, incumbent], floor)
    variance = noise * forecast.inflation[model, incumbent]

    newborn = _open(state, size, scratch, model, on)
    outlier = cauchy(scratch.mean_error[incumbent], 3 * math.sqrt(variance))
    _set_tails(state, scratch, value, outlier, noise, on)
    score(state.models, size, forecast, floor, scores)

    density = scores.density[incumbent]
    mixed = density
    if on[Adjustment.NULL_MODELS.value]:
        calm = state.residuals.watchers.evidence <= CALM
        mixed = mix(state.ordinary, value, floor, density, calm)
    persists = state.models.variance[0, incumbent] > 2 * noise
    learnt = study(
        state.residuals,
        state.ties,
        error,
        variance,
        density,
        mature,
        persists,
        thresholds.least_jump,
        on,
    )
    no_change = max(learnt, mixed) if learnt > density else mixed
    weigh(state.frontier, size, scores.density, no_change, on)

    share_by_order(state.fixed_share, size, newborn, scores, scratch.order_density)
    share_overall(state.fixed_share, size, newborn, scores)
    advance_switching(state.switching, size, scratch.order_density)
    advance_resetting(state.resetting, size, scores.density)

    adapt(state.models, size, scores, floor)
    learn(state.bank, size, state.clock, value, scores.row_weight, forecast)
    _clean_and_push(state, size, scratch, value, mature, on)
    update_ties(state.ties, state.latest.value[0], value, on)
    remember_latest(state.latest, state.clock, value)
    for s in range(size.slots):
        if state.frontier.held[s] == SEED_POINTS and state.frontier.start[s] != EMPTY:
            seed(state.bank, state.models, size, s, state.latest, noise, state.ties.floor)


@kernel
def _open(state: State, size: Size, scratch: Scratch, model: int, on: Flags) -> int:
    """Evict a slot, and reopen it as "the last change is now"."""
    best_path = best_states(state.resetting, size, state.models, scratch.path_states)
    slot = weakest_slot(state.frontier, size, best_path)
    branch(state.resetting, size, scratch.path_states, state.frontier.held, slot)
    open_slot(state.frontier, slot, state.index, state.order, state.observed, on)
    open_models(state.models, size, slot, model)
    if state.models.adjacent:
        keep_to_neighbours(state.models, size, slot)
    return slot


@kernel
def _set_tails(
    state: State, scratch: Scratch, value: float, outlier: float, noise: float, on: Flags
) -> None:
    """Give seeded slots their share of the outlier density, and the others their whole density."""
    share = OUTLIER_SHARE if on[Adjustment.OUTLIER_TERM.value] else VANISHING_SHARE
    for s in range(len(scratch.scores.tail)):
        tail, held = share * outlier, int(state.frontier.held[s])
        if held == 0:
            tail = outlier
        elif held < SEED_POINTS and state.frontier.start[s] != EMPTY:
            tail = max(tail, early_density(state.latest, held, value, noise))
        scratch.scores.tail[s] = tail


@kernel
def _clean_and_push(
    state: State, size: Size, scratch: Scratch, value: float, mature: bool, on: Flags
) -> None:
    """Add the value to the lags, or a slot's own prediction where it takes it for an outlier."""
    holding = state.residuals.jumps.holding and on[Adjustment.JUMP_HOLD.value]
    inlier = scratch.scores.inlier
    # Two outliers running, too small for a hold, are a heavy-tailed walk that has moved on.
    moved_on = mature and state.after_outlier and not holding and on[Adjustment.OUTLIER_RUN.value]
    for s in range(size.slots):
        if moved_on or not (holding or inlier[s] < 0.5):
            scratch.mean_error[s] = 0.0
    push_lag(state.bank, size, value, scratch.mean_error)
    state.after_outlier = inlier[state.frontier.incumbent] < 0.5


@kernel
def _decide(
    state: State, size: Size, scratch: Scratch, thresholds: Thresholds, on: Flags
) -> Outcome:
    """Raise an alarm, note a veto or let a better onset succeed in silence, and elect the order."""
    frontier, alarms, density = state.frontier, state.alarms, scratch.scores.density
    for s in range(size.slots):
        if not 0.0 < density[s] < math.inf:
            return Outcome.OVERFLOW
    tested = state.residuals.watchers.evidence * thresholds.test_weight
    needed = thresholds.odds - tested if on[Trigger.REGIME_ODDS.value] else math.inf
    slot, veto = challenger(frontier, size, alarms, density, needed, state.ordinary.share, on)
    outcome = Outcome.NOTHING
    if slot != EMPTY and veto == NO_VETO:
        state.evidence, outcome = frontier.strict[slot] + tested, Outcome.ALARM
        _raise_alarm(state, size, slot)
    else:
        state.evidence = strongest(frontier, size, alarms) + tested
        if note_veto(state.stopped, veto, frontier.start[slot], state.evidence):
            outcome = Outcome.VETOED
        slot = successor(frontier, size, alarms) if on[Adjustment.SUCCESSION.value] else EMPTY
    if slot != EMPTY:
        crown(frontier, size, slot)
    state.order = elect_order(frontier, size, state.models, state.order, scratch.ballot)
    return outcome


@kernel
def _raise_alarm(state: State, size: Size, slot: int) -> None:
    """Record an alarm at this observation, and restart the null hypothesis for `slot`'s regime."""
    state.alarms.previous, state.alarms.last = state.alarms.last, state.index
    state.stopped.is_open = False
    begin_regime(state.residuals)
    discount_step(state.ties)
    noise = state.models.variance[best_model(state.models, size, slot), slot]
    restart_accounts(state.ordinary, state.latest.value, max(noise, state.ties.floor))
