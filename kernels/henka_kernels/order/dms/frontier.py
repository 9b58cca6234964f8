"""The bounded frontier of candidate change times, and the odds of each.

The thesis keeps every past time as a candidate. Here each observation opens one slot and evicts
another. The incumbent is the slot of the last confirmed change. Every slot has two odds:

- E is its likelihood ratio against the incumbent, so log E is the code length that declaring the
  change would save. It ranks the slots against each other.
- F is its odds against the null density, which is the best model of "no change" that `null/` can
  offer. It decides whether there is enough evidence for an alarm.
"""

import math

from henka_kernels.findings import CONFIRMING_POINTS
from henka_kernels.mechanisms import Adjustment
from henka_kernels.order.shapes import IntegerPerSlot, PerSlot, Size
from henka_kernels.runtime.compiled import kernel
from henka_kernels.runtime.records import Record, Switches

EMPTY = -1  # the start of an unused slot, and the result of a search that finds no slot
MAX_LIKELIHOOD_RATIO = 16.0  # No observation counts for more than 4 bits.
# The limit on E / F. Without it, old slots that beat only the incumbent would crowd out new ones.
MAX_ODDS_DISPARITY = 1e6
MAX_ODDS = 1e30  # prevents overflow
# A young stream has little to compare with, so its slots start with higher odds. The bonus is 20
# times the usual odds at first, and has halved after 40 observations. Once in a stream's life, that
# spends the false-alarm allowance of about 1,000 observations.
HEAD_START_FACTOR, HEAD_START_POINTS = 20.0, 40.0


class Frontier(Record):
    """The candidate change times, one in each slot, and their odds."""

    start: IntegerPerSlot  # t_c: the index of the candidate change, or EMPTY
    age: PerSlot  # the number of observations since t_c that were not missing
    order_before: IntegerPerSlot  # the reported order at t_c
    odds_vs_incumbent: PerSlot  # E
    odds_vs_null: PerSlot  # F
    incumbent: int  # the slot of the current regime


@kernel
def slot_to_evict(frontier: Frontier, size: Size, spared: int) -> int:
    """Return an empty slot if there is one, and otherwise the slot with the least E sqrt(age).

    The incumbent, the slot `spared` and slots younger than `CONFIRMING_POINTS` are exempt.
    """
    weakest, least = 0, math.inf
    for s in range(size.slots):
        if frontier.start[s] == EMPTY:
            return s
        if s != frontier.incumbent and s != spared and frontier.age[s] >= CONFIRMING_POINTS:
            worth = frontier.odds_vs_incumbent[s] ** 2 * frontier.age[s]
            if worth < least:
                weakest, least = s, worth
    return weakest


@kernel
def open_slot(
    frontier: Frontier, slot: int, index: int, order: int, observed: int, on: Switches
) -> None:
    """Reset a slot to stand for a change at `index`, after `observed` values of the stream."""
    head_start = HEAD_START_FACTOR if on[Adjustment.AGE_PRIOR.value] else 0.0
    frontier.start[slot] = index
    frontier.age[slot] = 0.0
    frontier.order_before[slot] = order
    frontier.odds_vs_incumbent[slot] = 1.0
    # Half, since the Shiryaev-Roberts tests take the rest of the false-alarm allowance.
    frontier.odds_vs_null[slot] = 0.5 * (1 + head_start / (1 + (observed / HEAD_START_POINTS) ** 2))


@kernel
def update_odds(
    frontier: Frontier, size: Size, density: PerSlot, null_density: PerSlot, on: Switches
) -> None:
    """Update E and F by one observation, given each slot's density P and null density Q (slots,).

    F <- F min(P / Q, 16);        E <- min(E min(P / P_incumbent, 16), 10^6 F)
    """
    incumbent_density = density[frontier.incumbent]
    cap = MAX_LIKELIHOOD_RATIO if on[Adjustment.EVIDENCE_CAP.value] else MAX_ODDS
    for s in range(size.slots):
        vs_null = frontier.odds_vs_null[s] * min(density[s] / null_density[s], cap)
        vs_incumbent = frontier.odds_vs_incumbent[s] * min(density[s] / incumbent_density, cap)
        frontier.odds_vs_null[s] = min(vs_null, MAX_ODDS)
        frontier.odds_vs_incumbent[s] = min(vs_incumbent, MAX_ODDS_DISPARITY * vs_null, MAX_ODDS)
        frontier.age[s] += 1.0
    frontier.odds_vs_incumbent[frontier.incumbent] = frontier.odds_vs_null[frontier.incumbent] = 1.0


@kernel
def make_incumbent(frontier: Frontier, size: Size, winner: int) -> None:
    """Make `winner` the incumbent, restate every E against it, and limit each F to the new E."""
    winner_odds = frontier.odds_vs_incumbent[winner]
    for s in range(size.slots):
        frontier.odds_vs_incumbent[s] /= winner_odds
        frontier.odds_vs_null[s] = min(frontier.odds_vs_null[s], frontier.odds_vs_incumbent[s])
    frontier.incumbent = winner
