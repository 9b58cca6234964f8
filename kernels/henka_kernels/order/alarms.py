"""Decides when evidence becomes an alarm, and keeps one change to one alarm.

An alarm needs F + w G >= N. F is a slot's odds against no change, G the evidence of the
Shiryaev-Roberts tests, and w at most 0.7. While nothing changes and the densities are right,
sum(F) + w G gains at most 1.2 a step on average, so it takes N / 1.2 observations to reach N. It
overshoots, and one slot's F is less than the sum, so the measured wait is over N. The thesis reads
changes off the best path instead, with no such bound.

E, a slot's odds against the incumbent, decides between the slots that have enough evidence.
"""

from typing import NamedTuple

from henka_kernels.mechanisms import NO_VETO, Adjustment, Veto
from henka_kernels.order.dms.frontier import CONFIRMING_POINTS, EMPTY, Frontier
from henka_kernels.order.shapes import PerSlot, Size
from henka_kernels.runtime.compiled import kernel
from henka_kernels.runtime.records import Record, Switches

# The Shiryaev-Roberts tests give no onset, so an alarm also needs a candidate onset that beats the
# current regime by 8 to 1.
MIN_ONSET_ODDS = 8.0
# Those tests also ignore the null models. So the odds needed grow by this much times the null
# models' posterior weight.
NULL_MODEL_ODDS = 1000.0
# A better onset for the last alarm replaces the incumbent once it leads by 2 to 1.
MIN_SUCCESSOR_ODDS = 2.0


class Thresholds(NamedTuple):
    """What the false-alarm setting means for one channel's tracker."""

    odds: float  # N; infinite if no alarm may be raised
    test_weight: float  # w
    min_jump_sigmas: (
        float  # the smallest residual, in standard deviations, that can count as a jump
    )


class Alarms(Record):
    """The indices at which the last two alarms were raised."""

    last: int
    previous: int


class VetoSpell(Record):
    """The latest spell in which the evidence sufficed, but a veto stopped the alarm."""

    is_open: bool  # whether the spell still lasts
    # These three are as they stood when the spell's evidence peaked.
    odds: float
    veto: int
    onset: int


@kernel
def find_challenger(
    frontier: Frontier,
    size: Size,
    alarms: Alarms,
    density: PerSlot,
    needed: float,
    null_weight: float,
    on: Switches,
) -> tuple[int, int]:
    """Find the best slot to raise an alarm, or EMPTY. Return it with its veto, or NO_VETO.

    A slot is considered if it began after the last alarm and has F >= `needed`. The largest E wins
    among those that pass every veto or are only too young, and failing that among the rest. So
    while the best onset is too young, an earlier and worse one raises no alarm either.

    `density` (slots,) is each slot's density for the newest value, and `null_weight` is the null
    models' posterior weight.
    """
    best, best_veto, best_is_eligible = EMPTY, NO_VETO, False
    for s in range(size.slots):
        if frontier.odds_vs_null[s] < needed or not _is_new(frontier, alarms, s, on):
            continue
        veto = _veto_of(frontier, s, density, null_weight, on)
        is_eligible = veto == NO_VETO or veto == Veto.TOO_FEW_POINTS.value
        is_stronger = (
            best == EMPTY or frontier.odds_vs_incumbent[s] > frontier.odds_vs_incumbent[best]
        )
        if is_eligible > best_is_eligible or (is_eligible == best_is_eligible and is_stronger):
            best, best_veto, best_is_eligible = s, veto, is_eligible
    return best, best_veto


@kernel
def _is_new(frontier: Frontier, alarms: Alarms, slot: int, on: Switches) -> bool:
    """Tell whether a slot stands for a later change than the one last reported."""
    if on[Adjustment.AFTER_LAST_ALARM.value]:
        return bool(frontier.start[slot] > alarms.last)
    return bool(frontier.start[slot] > frontier.start[frontier.incumbent])


@kernel
def _veto_of(
    frontier: Frontier, slot: int, density: PerSlot, null_weight: float, on: Switches
) -> int:
    """Return the first veto that stops a slot with enough evidence, or NO_VETO."""
    min_odds = MIN_ONSET_ODDS if on[Veto.WEAK_ONSET.value] else 0.0
    if frontier.odds_vs_incumbent[slot] <= min_odds and on[Veto.WEAK_ONSET.value]:
        return Veto.WEAK_ONSET.value
    min_odds += NULL_MODEL_ODDS * null_weight
    if frontier.odds_vs_incumbent[slot] <= min_odds and on[Veto.NULL_MODEL.value]:
        return Veto.NULL_MODEL.value
    if density[slot] <= density[frontier.incumbent] and on[Veto.ALREADY_OVER.value]:
        return Veto.ALREADY_OVER.value
    if frontier.age[slot] < CONFIRMING_POINTS and on[Veto.TOO_FEW_POINTS.value]:
        return Veto.TOO_FEW_POINTS.value
    return NO_VETO


@kernel
def note_veto(spell: VetoSpell, veto: int, onset: int, odds: float) -> bool:
    """Record this observation's veto or NO_VETO. Return whether a spell of vetoes just ended."""
    was_open, spell.is_open = spell.is_open, veto != NO_VETO
    if spell.is_open and (odds > spell.odds or not was_open):
        spell.odds, spell.veto, spell.onset = odds, veto, onset
    return was_open and not spell.is_open


@kernel
def find_successor(frontier: Frontier, size: Size, alarms: Alarms) -> int:
    """Find a slot that dates the last alarm's change better than the incumbent does, or EMPTY."""
    best, best_odds = EMPTY, MIN_SUCCESSOR_ODDS
    for s in range(size.slots):
        if (
            frontier.odds_vs_incumbent[s] > best_odds
            and alarms.previous < frontier.start[s] <= alarms.last
            and frontier.age[s] >= CONFIRMING_POINTS
        ):
            best, best_odds = s, frontier.odds_vs_incumbent[s]
    return best


@kernel
def max_odds_vs_null(frontier: Frontier, size: Size, alarms: Alarms) -> float:
    """Return the largest F of the slots that began after the last alarm."""
    best_odds = 0.0
    for s in range(size.slots):
        if frontier.start[s] > alarms.last:
            best_odds = max(best_odds, frontier.odds_vs_null[s])
    return best_odds
