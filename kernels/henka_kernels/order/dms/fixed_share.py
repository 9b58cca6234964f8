"""Sakurai's Algorithm 1: fixed-share parameter estimation, under log loss.

    w <- (1 - alpha) w' + alpha prior,        w'(theta) = w(theta) p(x | theta), normalised

Such a w is a mixture of posteriors, one restarted at each past time. The slots hold those
posteriors, so only each slot's share of the mixture is kept here. The thesis keeps every past time.
Here, an evicted slot's share is spread over the surviving slots.
"""

from henka_kernels.order.dms.code import Scores
from henka_kernels.order.shapes import PerOrder, PerOrderAndSlot, PerSlot, Size
from henka_kernels.runtime.compiled import kernel
from henka_kernels.runtime.records import Record

ALPHA = 0.001  # the prior probability of a change at each observation
MIN_TOTAL_SHARE = 1e-200  # keeps the total of the surviving slots above 0


class FixedShare(Record):
    """Each slot's share of the mixture. Shares are normalised at the start of the next step."""

    by_order: PerOrderAndSlot  # a separate recursion for each order, on its model without trend
    overall: PerSlot  # one recursion, in which the model is part of the parameter theta


@kernel
def advance_shares_by_order(
    shares: FixedShare, size: Size, new_slot: int, scores: Scores, prediction: PerOrder
) -> None:
    """Advance each order's shares, (orders, slots), by one observation.

    Write each order's predictive density for it to `prediction` (orders,).
    """
    for k in range(size.orders):
        surviving = 0.0
        for s in range(size.slots):
            surviving += 0.0 if s == new_slot else shares.by_order[k, s]
        rescale = (1.0 - ALPHA) / max(surviving, MIN_TOTAL_SHARE)
        total = 0.0
        for s in range(size.slots):
            share = ALPHA if s == new_slot else rescale * shares.by_order[k, s]
            shares.by_order[k, s] = share * (scores.body[2 * k, s] + scores.tail[s])
            total += shares.by_order[k, s]
        prediction[k] = total


@kernel
def advance_overall_shares(shares: FixedShare, size: Size, new_slot: int, scores: Scores) -> None:
    """Advance the shares of whole slots, (slots,), by one observation.

    Multiplied by the model weights omega, they give the posterior over models.
    """
    surviving = 0.0
    for s in range(size.slots):
        surviving += 0.0 if s == new_slot else shares.overall[s]
    rescale = (1.0 - ALPHA) / max(surviving, MIN_TOTAL_SHARE)
    for s in range(size.slots):
        share = ALPHA if s == new_slot else rescale * shares.overall[s]
        shares.overall[s] = share * scores.density[s]
