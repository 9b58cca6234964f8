"""The bounded frontier of candidate change times, and the evidence for each.

The thesis keeps every past time as a candidate. Here each observation opens one slot and evicts
another. The incumbent is the slot of the last confirmed change, and evidence is a slot's
likelihood ratio against it: its logarithm is the code length that declaring the change would save.
"""

import math

from henka_kernels.mechanisms import Adjustment
from henka_kernels.order.shapes import IntegerPerSlot, PerSlot, Size
from henka_kernels.runtime.compiled import kernel
from henka_kernels.runtime.records import Flags, Record

EMPTY = -1
CONFIRMING_POINTS = 5  # a slot this young is neither evicted nor believed
LARGEST_RATIO = 16.0  # no observation counts for more than 4 bits
LARGEST_LEAD = 1e6  # of E over F, or stale slots crowd out new ones
LARGEST_EVIDENCE = 1e30
# A young stream has little to compare with, so its first changes are cheaper. Once in a stream's
# life, that spends the false-alarm allowance of about 1,000 observations.
HEAD_START, EARLY = 20.0, 40.0


class Frontier(Record):
    start: IntegerPerSlot  # t_c, or EMPTY
    held: PerSlot  # observations since t_c that were not missing
    order_before: IntegerPerSlot  # the reported order at t_c
    evidence: PerSlot  # E: against the incumbent's density
    strict: PerSlot  # F: against the best account of "no change"
    incumbent: int


@kernel
def weakest_slot(frontier: Frontier, size: Size, spared: int) -> int:
    """The slot to evict: least E sqrt(held), of those not young, `spared` or the incumbent."""
    weakest, least = 0, math.inf
    for s in range(size.slots):
        if frontier.start[s] == EMPTY:
            return s
        if s != frontier.incumbent and s != spared and frontier.held[s] >= CONFIRMING_POINTS:
            worth = frontier.evidence[s] ** 2 * frontier.held[s]
            if worth < least:
                weakest, least = s, worth
    return weakest


@kernel
def open_slot(
    frontier: Frontier, slot: int, index: int, order: int, observed: int, on: Flags
) -> None:
    head_start = HEAD_START if on[Adjustment.HEAD_START.value] else 0.0
    frontier.start[slot] = index
    frontier.held[slot] = 0.0
    frontier.order_before[slot] = order
    frontier.evidence[slot] = 1.0
    # Half, since the watchers take the rest of the false-alarm allowance.
    frontier.strict[slot] = 0.5 * (1 + head_start / (1 + (observed / EARLY) ** 2))


@kernel
def weigh(frontier: Frontier, size: Size, density: PerSlot, no_change: float, on: Flags) -> None:
    """Add one observation, with each slot's density P (slots,) and the density Q of no change.

    F <- F min(P / Q, 16);        E <- min(E min(P / P_incumbent, 16), 10^6 F)
    """
    incumbent = density[frontier.incumbent]
    cap = LARGEST_RATIO if on[Adjustment.EVIDENCE_CAP.value] else LARGEST_EVIDENCE
    for s in range(size.slots):
        strict = frontier.strict[s] * min(density[s] / no_change, cap)
        evidence = frontier.evidence[s] * min(density[s] / incumbent, cap)
        frontier.strict[s] = min(strict, LARGEST_EVIDENCE)
        frontier.evidence[s] = min(evidence, LARGEST_LEAD * strict, LARGEST_EVIDENCE)
        frontier.held[s] += 1.0
    frontier.evidence[frontier.incumbent] = frontier.strict[frontier.incumbent] = 1.0


@kernel
def crown(frontier: Frontier, size: Size, winner: int) -> None:
    """Make `winner` the incumbent, and restate all evidence against it."""
    lead = frontier.evidence[winner]
    for s in range(size.slots):
        frontier.evidence[s] /= lead
        frontier.strict[s] = min(frontier.strict[s], frontier.evidence[s])
    frontier.incumbent = winner
