"""The reported order: a vote among the slots, which is steadier than any one path of the thesis.

    vote(k) = sum over slots of weight (omega_k + omega_k,trend) / (k + 1)^3

The incumbent has weight 1, and a slot of at least 100 observations 3 times its evidence E.
"""

from henka_kernels.order.dms.birth import plain_prior
from henka_kernels.order.dms.code import Models
from henka_kernels.order.dms.frontier import Frontier
from henka_kernels.order.shapes import PerOrder, PerSlot, Size
from henka_kernels.runtime.compiled import kernel
from henka_kernels.runtime.records import Record

VOTING_AGE = 100
CHALLENGER_WEIGHT = 3.0
MAJORITY = 2.0  # the reported order yields only to this many times its vote


class Ballot(Record):
    weight: PerSlot
    votes: PerOrder


@kernel
def elect_order(frontier: Frontier, size: Size, models: Models, order: int, ballot: Ballot) -> int:
    """The order to report, when `order` was reported so far."""
    for s in range(size.slots):
        of_age = frontier.held[s] >= VOTING_AGE
        ballot.weight[s] = CHALLENGER_WEIGHT * frontier.evidence[s] if of_age else 0.0
    ballot.weight[frontier.incumbent] = 1.0
    for k in range(size.orders):
        total = 0.0
        for s in range(size.slots):
            total += ballot.weight[s] * (models.weight[2 * k, s] + models.weight[2 * k + 1, s])
        ballot.votes[k] = total
    # The prior's bonus for the inherited model would let the old order re-elect itself.
    for s in range(0 if models.adjacent else size.slots):
        m = models.inherited[s]
        ballot.votes[m // 2] -= ballot.weight[s] * models.weight[m, s] / (1 + plain_prior(size, m))
    leader = 0
    for k in range(size.orders):
        ballot.votes[k] /= (k + 1) ** 3
        if ballot.votes[k] > ballot.votes[leader]:
            leader = k
    return leader if ballot.votes[leader] > MAJORITY * ballot.votes[order] else order
