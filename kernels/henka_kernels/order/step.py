"""Advances a one-channel tracker by one observation.

`step` handles the special cases: missing values, a stream's first values, and the end of a gap. Any
other value goes through `_update_with_value`, which updates the models and the odds, and then
through `_decide`, which applies the alarm rule.
"""

import math
from enum import IntEnum

from henka_kernels.mechanisms import NO_VETO, Adjustment, Trigger, Veto
from henka_kernels.order.alarms import (
    Thresholds,
    find_challenger,
    find_successor,
    max_odds_vs_null,
    note_veto,
)
from henka_kernels.order.dms.bank import fill_lags, learn, predict, push_lag
from henka_kernels.order.dms.birth import (
    SEED_POINTS,
    remember_latest,
    sample_variance,
    seed_slot,
    set_adjacent_prior,
    set_model_prior,
    unseeded_density,
)
from henka_kernels.order.dms.code import (
    OUTLIER_SHARE,
    best_model,
    cauchy,
    mean_errors,
    score,
    update_models,
)
from henka_kernels.order.dms.fixed_share import advance_overall_shares, advance_shares_by_order
from henka_kernels.order.dms.frontier import (
    EMPTY,
    make_incumbent,
    open_slot,
    slot_to_evict,
    update_odds,
)
from henka_kernels.order.dms.resetting import advance_resetting, apply_transitions, find_best_states
from henka_kernels.order.dms.switching import advance_switching
from henka_kernels.order.dms.ties import MIN_VARIANCE, discount_alarm_move, update_ties
from henka_kernels.order.dms.vote import vote_on_order
from henka_kernels.order.null.residuals import (
    SUSPICION_ODDS,
    restart_residuals,
    update_null_density,
)
from henka_kernels.order.null.walk import is_walking, mix_with_walk, restart_walk
from henka_kernels.order.shapes import Size
from henka_kernels.order.state import Scratch, State
from henka_kernels.runtime.compiled import kernel

WARM_UP_POINTS = 7  # No change may begin in this many observations after the first.
# The random walk and the learnt density act only from these ages. Sooner, they would learn an
# early change as the stream's ordinary noise.
WALK_POINTS, DENSITY_POINTS = 96, 128
# Until a stream is mature, the learnt density also spares a candidate's first values. So it stops
# slow evidence, as a wandering level gives, but no plain change.
MATURE_POINTS, SPARED_POINTS = 384, 32
MIN_LONG_GAP_STEPS = 3
MAX_DRIFT_SIGMAS = 6.0  # how far a level may drift in a gap, in a random walk's standard deviations
DISABLED_OUTLIER_SHARE = 1e-30  # With the outlier term switched off, this keeps densities above 0.


class Outcome(IntEnum):
    """The result of one step. Any but NOTHING makes `Tracker.advance` return."""

    NOTHING = 0
    ALARM = 1
    VETOED = 2  # a change had enough evidence but was vetoed, and has now faded
    OVERFLOW = 3  # values a hundred orders of magnitude apart have corrupted the state


@kernel
def step(
    state: State, size: Size, scratch: Scratch, value: float, thresholds: Thresholds
) -> Outcome:
    """Process one value, which is NaN if missing."""
    outcome = Outcome.NOTHING
    if math.isnan(value):
        _impute_missing(state, size, scratch)
    else:
        if state.observed < SEED_POINTS:
            _collect_first_values(state, size, scratch, value)
        elif scratch.on[Adjustment.GAP_DRIFT.value] and _drifted_in_a_gap(
            state, size, scratch, value
        ):
            # Resume at the new level, without scoring the step to it.
            fill_lags(state.bank, size, value)
            remember_latest(state.latest, state.clock, value)
        else:
            _update_with_value(state, size, scratch, value, thresholds)
            outcome = _decide(state, size, scratch, thresholds)
        state.observed += 1
        if state.observed <= (WARM_UP_POINTS if scratch.on[Adjustment.AGE_PRIOR.value] else 0) + 1:
            state.alarms.last = state.index  # a change must begin after the last alarm
    state.index += 1
    state.clock += 1.0
    return outcome


@kernel
def skip_gap(state: State, size: Size, scratch: Scratch, value: float, steps: float) -> None:
    """Advance the clock over a gap of `steps` intervals that comes before `value`.

    Trends continue through the gap. But if the incumbent predicts the value at least as well
    without it, they are taken to have paused, and the clock stays where it is.
    """
    if (
        state.observed >= SEED_POINTS
        and not math.isnan(value)
        and scratch.on[Adjustment.GAP_DRIFT.value]
    ):
        incumbent = state.frontier.incumbent
        model = best_model(state.models, size, incumbent)
        predict(state.bank, size, state.clock, value, scratch.forecast)
        error_if_paused = abs(scratch.forecast.error[model, incumbent])
        predict(state.bank, size, state.clock + steps, value, scratch.forecast)
        if error_if_paused <= abs(scratch.forecast.error[model, incumbent]):
            state.pause = steps
            return
    state.clock += steps


@kernel
def _impute_missing(state: State, size: Size, scratch: Scratch) -> None:
    """Put each slot's own prediction into its lags, in place of a missing value."""
    if state.observed >= SEED_POINTS:
        last = state.latest.value[0]
        predict(state.bank, size, state.clock, last, scratch.forecast)
        mean_errors(state.models, size, scratch.forecast, scratch.mean_error)
        push_lag(state.bank, size, last, scratch.mean_error)


@kernel
def _drifted_in_a_gap(state: State, size: Size, scratch: Scratch, value: float) -> bool:
    """Tell whether the value ends a long gap, at a level that a random walk could have reached.

    A long gap has at least three steps, and is over three times the stream's usual gap. This also
    updates `state.usual_gap` and clears `state.pause`.
    """
    gap, state.pause = state.clock + state.pause - 1 - state.latest.index[0], 0.0
    is_long = gap >= MIN_LONG_GAP_STEPS and gap > 3 * state.usual_gap
    clipped_gap = min(gap, 4 * state.usual_gap + 20)
    state.usual_gap += (clipped_gap - state.usual_gap) / min(state.observed, 20)
    if not is_long:
        return False
    predict(state.bank, size, state.clock, value, scratch.forecast)
    incumbent = state.frontier.incumbent
    model = best_model(state.models, size, incumbent)
    noise = max(state.models.variance[model, incumbent], state.ties.floor)
    error = scratch.forecast.error[model, incumbent]
    return bool(error**2 < MAX_DRIFT_SIGMAS**2 * noise * (gap + 1))


@kernel
def _collect_first_values(state: State, size: Size, scratch: Scratch, value: float) -> None:
    """Record one of the stream's first three values. With the third, seed the first slot."""
    if state.observed == 0:
        open_slot(state.frontier, 0, state.index, 0, 0, scratch.on)
        set_model_prior(state.models, size, 0, 0)
        state.alarms.previous = state.index
        state.resetting.weight[0] = state.fixed_share.overall[0] = 1.0
        for k in range(size.orders):
            state.fixed_share.by_order[k, 0] = 1.0
        state.ties.floor = MIN_VARIANCE
    else:
        update_ties(state.ties, state.latest.value[0], value, scratch.on)
    remember_latest(state.latest, state.clock, value)
    state.frontier.age[0] += 1.0
    if state.frontier.age[0] == SEED_POINTS:
        noise = sample_variance(state.latest)
        seed_slot(state.bank, state.models, size, 0, state.latest, noise, state.ties.floor)
        restart_walk(state.walk, max(noise, state.ties.floor))


@kernel
def _update_with_value(
    state: State, size: Size, scratch: Scratch, value: float, thresholds: Thresholds
) -> None:
    """Score a value under every model, update the odds and the recursions, and learn from it."""
    forecast, scores = scratch.forecast, scratch.scores
    incumbent, floor = state.frontier.incumbent, state.ties.floor

    # Predict the value in every slot, and note how the incumbent's best model did.
    predict(state.bank, size, state.clock, value, forecast)
    mean_errors(state.models, size, forecast, scratch.mean_error)
    model = best_model(state.models, size, incumbent)
    error = forecast.error[model, incumbent]
    noise = max(state.models.variance[model, incumbent], floor)
    variance = noise * forecast.inflation[model, incumbent]

    # Open a slot for a change at this value, and compute every slot's density.
    new_slot = _replace_slot(state, size, scratch, model)
    outlier_density = cauchy(scratch.mean_error[incumbent], 3 * math.sqrt(variance))
    _set_tails(state, scratch, value, outlier_density, noise)
    score(state.models, size, forecast, floor, scores)

    # Compute the density of no change, and update each slot's odds.
    density = mixed_density = scores.density[incumbent]
    is_mature = state.observed >= MATURE_POINTS
    if scratch.on[Adjustment.WALK.value]:
        acts = state.observed >= WALK_POINTS
        looks_unchanged = acts and state.residuals.tests.evidence <= SUSPICION_ODDS
        move = value - state.latest.value[0]
        with_walk = mix_with_walk(state.walk, move, floor, density, looks_unchanged)
        mixed_density = with_walk if acts else density
    # Order 0 has over twice the best model's variance if the lags explain most of it.
    is_autocorrelated = state.models.variance[0, incumbent] > 2 * noise
    learnt_density = update_null_density(
        state.residuals,
        state.ties,
        error,
        variance,
        density,
        state.observed >= DENSITY_POINTS,
        is_mature,
        is_autocorrelated and not is_walking(state.walk),
        thresholds.min_jump_sigmas,
        scratch.on,
    )
    null_density = max(learnt_density, mixed_density) if learnt_density > density else mixed_density
    spared = 0 if is_mature else SPARED_POINTS
    for s in range(size.slots):
        scratch.null_density[s] = mixed_density if state.frontier.age[s] < spared else null_density
    update_odds(state.frontier, size, scores.density, scratch.null_density, scratch.on)

    # Advance the thesis's three recursions.
    advance_shares_by_order(state.fixed_share, size, new_slot, scores, scratch.order_density)
    advance_overall_shares(state.fixed_share, size, new_slot, scores)
    advance_switching(state.switching, size, scratch.order_density)
    advance_resetting(state.resetting, size, scores.density)

    # Learn from the value, and seed any slot that now has enough observations.
    update_models(state.models, size, scores, floor)
    learn(state.bank, size, state.clock, value, scores.row_weight, forecast)
    _push_cleaned_lag(state, size, scratch, value)
    update_ties(state.ties, state.latest.value[0], value, scratch.on)
    remember_latest(state.latest, state.clock, value)
    for s in range(size.slots):
        if state.frontier.age[s] == SEED_POINTS and state.frontier.start[s] != EMPTY:
            seed_slot(state.bank, state.models, size, s, state.latest, noise, state.ties.floor)


@kernel
def _replace_slot(state: State, size: Size, scratch: Scratch, model: int) -> int:
    """Evict a slot, reopen it for a change that begins at this observation, and return it.

    `model` is the incumbent's best model, from which the new slot's prior is derived.
    """
    best_path = find_best_states(state.resetting, size, state.models, scratch.path_states)
    slot = slot_to_evict(state.frontier, size, best_path)
    apply_transitions(state.resetting, size, scratch.path_states, state.frontier.age, slot)
    open_slot(state.frontier, slot, state.index, state.order, state.observed, scratch.on)
    set_model_prior(state.models, size, slot, model)
    if state.models.adjacent:
        set_adjacent_prior(state.models, size, slot)
    return slot


@kernel
def _set_tails(
    state: State, scratch: Scratch, value: float, outlier_density: float, noise: float
) -> None:
    """Fill `scores.tail`, the part of each slot's density that does not come from its models.

    For a seeded slot, that is the outlier term. A slot that is not yet seeded has no models, so the
    tail is its whole density.
    """
    share = OUTLIER_SHARE if scratch.on[Adjustment.OUTLIER_TERM.value] else DISABLED_OUTLIER_SHARE
    for s in range(len(scratch.scores.tail)):
        tail, age = share * outlier_density, int(state.frontier.age[s])
        if age == 0:
            tail = outlier_density
        elif age < SEED_POINTS and state.frontier.start[s] != EMPTY:
            tail = max(tail, unseeded_density(state.latest, age, value, noise))
        scratch.scores.tail[s] = tail


@kernel
def _push_cleaned_lag(state: State, size: Size, scratch: Scratch, value: float) -> None:
    """Add the value to each slot's lags, or the slot's own prediction in its place.

    The prediction is used while a jump is being held out of the lags, and in any slot that takes
    the value for a lone outlier. In a mature stream, whose large jumps are held, a second one in a
    row suggests a walk that has moved on.
    """
    holding = state.residuals.jumps.holding and scratch.on[Adjustment.JUMPS.value]
    inlier = scratch.scores.inlier
    is_second = state.after_outlier and state.observed >= MATURE_POINTS
    # `push_lag` subtracts `mean_error`, so an error of 0 lets the value itself in.
    for s in range(size.slots):
        if not holding and (inlier[s] >= 0.5 or is_second):
            scratch.mean_error[s] = 0.0
    push_lag(state.bank, size, value, scratch.mean_error)
    state.after_outlier = inlier[state.frontier.incumbent] < 0.5


@kernel
def _decide(state: State, size: Size, scratch: Scratch, thresholds: Thresholds) -> Outcome:
    """Apply the alarm rule to the updated odds, and then update the reported order.

    Without an alarm, this records any veto. It may also make a slot the incumbent without a new
    alarm, if that slot dates the last alarm's change better.
    """
    frontier, alarms, density = state.frontier, state.alarms, scratch.scores.density
    for s in range(size.slots):
        if not 0.0 < density[s] < math.inf:
            return Outcome.OVERFLOW
    test_evidence = state.residuals.tests.evidence * thresholds.test_weight
    needed = thresholds.odds - test_evidence if scratch.on[Trigger.REGIME_ODDS.value] else math.inf
    slot, veto = find_challenger(
        frontier, size, alarms, density, needed, state.walk.weight, scratch.on
    )
    outcome = Outcome.NOTHING
    if slot != EMPTY and veto == NO_VETO:
        state.evidence, outcome = frontier.odds_vs_null[slot] + test_evidence, Outcome.ALARM
        _raise_alarm(state, size, slot)
    else:
        state.evidence = max_odds_vs_null(frontier, size, alarms) + test_evidence
        if note_veto(state.veto_spell, veto, frontier.start[slot], state.evidence):
            outcome = Outcome.VETOED
        # Too early, a slot from the warm-up would take over a change that came just after it.
        may_succeed = state.observed > 3 * WARM_UP_POINTS and scratch.on[Veto.SAME_CHANGE.value]
        slot = find_successor(frontier, size, alarms) if may_succeed else EMPTY
    if slot != EMPTY:
        make_incumbent(frontier, size, slot)
    state.order = vote_on_order(frontier, size, state.models, state.order, scratch.tally)
    return outcome


@kernel
def _raise_alarm(state: State, size: Size, slot: int) -> None:
    """Record an alarm at this observation, and restart the null hypothesis for the new regime."""
    state.alarms.previous, state.alarms.last = state.alarms.last, state.index
    state.veto_spell.is_open = False
    restart_residuals(state.residuals)
    discount_alarm_move(state.ties)
    noise = state.models.variance[best_model(state.models, size, slot), slot]
    restart_walk(state.walk, max(noise, state.ties.floor))
