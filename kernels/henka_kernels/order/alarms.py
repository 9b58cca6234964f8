"""Decides when evidence becomes an alarm, and keeps one change to one alarm.

An alarm needs F + w G >= N. F is a slot's odds against no change, G the evidence of the
Shiryaev-Roberts tests, and w at most 0.7. While nothing changes and the densities are right,
sum(F) + w G gains at most 1.2 a step on average, so it takes N / 1.2 observations to reach N. It
overshoots, and one slot's F is less than the sum, so the measured wait is over N. The thesis reads
changes off the best path instead, with no such bound.

E, a slot's odds against the incumbent, decides between the slots that have enough evidence.
"""

from typing import NamedTuple

from henka_kernels.findings import CONFIRMING_POINTS
from henka_kernels.mechanisms import NO_VETO, Veto
from henka_kernels.order.dms.frontier import EMPTY, Frontier
from henka_kernels.order.shapes import PerSlot, Size
from henka_kernels.runtime.compiled import kernel
from henka_kernels.runtime.records import Record, Switches

# The Shiryaev-Roberts tests give no onset, so an alarm takes the best candidate's. That must beat
# the current regime by 32 to 1.
MIN_ONSET_ODDS = 32.0
# Those tests also ignore the random walk. So the odds needed grow by this much times its weight.
WALK_ODDS = 1000.0
# A better onset for the last alarm replaces the incumbent once it leads by 2 to 1.
MIN_SUCCESSOR_ODDS = 2.0


class Thresholds(NamedTuple):
    """What the false-alarm setting means for one channel's tracker."""

    odds: float  # N; infinite if no alarm may be raised
    test_weight: float  # w
    min_jump_sigmas: float  # the smallest standardised residual that can count as a jump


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
    walk_weight: float,
    on: Switches,
) -> tuple[int, int]:
    """Find the best slot to raise an alarm, or EMPTY. Return it with its veto, or NO_VETO.

    Of the slots that began after the last alarm and have F >= `needed`, the largest E wins. So
    while the best onset is too young, an earlier and worse one raises no alarm either. The
    change must also still show in the newest value, whose `density` (slots,) each slot gives.
    """
    best, best_odds = EMPTY, MIN_ONSET_ODDS + WALK_ODDS * walk_weight
    for s in range(size.slots):
        if (
            frontier.odds_vs_null[s] >= needed
            and frontier.odds_vs_incumbent[s] > best_odds
            and frontier.start[s] > alarms.last
        ):
            best, best_odds = s, frontier.odds_vs_incumbent[s]
    if best == EMPTY or not on[Veto.TOO_FEW_POINTS.value]:
        return best, NO_VETO
    has_lasted = (
        frontier.age[best] >= CONFIRMING_POINTS and density[best] > density[frontier.incumbent]
    )
    return best, NO_VETO if has_lasted else Veto.TOO_FEW_POINTS.value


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
