"""Chooses the reported order by a vote among the slots, which is steadier than the thesis's paths.

    vote(k) = sum over slots of weight (omega_k + omega_k,trend) / (k + 1)^3

omega is a slot's posterior over models. The incumbent has weight 1. Another slot has 3 times its
odds E against the incumbent if it has at least 100 observations, and otherwise no weight.
"""

from henka_kernels.order.dms.birth import base_prior
from henka_kernels.order.dms.code import Models
from henka_kernels.order.dms.frontier import Frontier
from henka_kernels.order.shapes import PerOrder, Size
from henka_kernels.runtime.compiled import kernel
from henka_kernels.runtime.records import Record

MIN_VOTING_POINTS = 100
CHALLENGER_WEIGHT = 3.0
MIN_VOTE_RATIO = 2.0  # Another order needs over this many times the reported order's vote.


class Tally(Record):
    """Working space for one vote."""

    votes: PerOrder


@kernel
def vote_on_order(frontier: Frontier, size: Size, models: Models, order: int, tally: Tally) -> int:
    """Return the order to report, given the `order` that has been reported so far."""
    for k in range(size.orders):
        tally.votes[k] = 0.0
    for s in range(size.slots):
        is_incumbent = s == frontier.incumbent
        if frontier.age[s] < MIN_VOTING_POINTS and not is_incumbent:
            continue
        weight = 1.0 if is_incumbent else CHALLENGER_WEIGHT * frontier.odds_vs_incumbent[s]
        for k in range(size.orders):
            tally.votes[k] += weight * (models.weight[2 * k, s] + models.weight[2 * k + 1, s])
        # Take out the prior's bonus for the inherited model, which would keep favouring the old
        # order. The prior for adjacent orders has no such bonus.
        if not models.adjacent:
            m = models.inherited[s]
            tally.votes[m // 2] -= weight * models.weight[m, s] / (1 + base_prior(size, m))
    leader = 0
    for k in range(size.orders):
        tally.votes[k] /= (k + 1) ** 3
        if tally.votes[k] > tally.votes[leader]:
            leader = k
    return leader if tally.votes[leader] > MIN_VOTE_RATIO * tally.votes[order] else order
