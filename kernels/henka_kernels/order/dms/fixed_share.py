"""Sakurai's Algorithm 1: fixed-share parameter estimation, under log loss.

    w <- (1 - alpha) w' + alpha prior,        w'(theta) = w(theta) p(x | theta), normalised

Such a w is a mixture of posteriors restarted at each past time, so it needs one share per slot.
The thesis keeps every time; here an evicted slot's share is spread over the survivors.
"""

from henka_kernels.order.dms.code import Scores
from henka_kernels.order.shapes import PerOrder, PerOrderAndSlot, PerSlot, Size
from henka_kernels.runtime.compiled import kernel
from henka_kernels.runtime.records import Record

ALPHA = 0.001
LEAST_SHARE = 1e-200  # keeps the survivors' total above 0


class FixedShare(Record):
    by_order: PerOrderAndSlot  # one run for each order, on its models without trend
    overall: PerSlot  # one run whose parameter includes the model


@kernel
def share_by_order(
    shares: FixedShare, size: Size, newborn: int, scores: Scores, prediction: PerOrder
) -> None:
    """Advance each order's run, (orders, slots), and give its predictive density, (orders,)."""
    for k in range(size.orders):
        surviving = 0.0
        for s in range(size.slots):
            surviving += 0.0 if s == newborn else shares.by_order[k, s]
        kept = (1.0 - ALPHA) / max(surviving, LEAST_SHARE)
        total = 0.0
        for s in range(size.slots):
            share = ALPHA if s == newborn else kept * shares.by_order[k, s]
            shares.by_order[k, s] = share * (scores.body[2 * k, s] + scores.tail[s])
            total += shares.by_order[k, s]
        prediction[k] = total


@kernel
def share_overall(shares: FixedShare, size: Size, newborn: int, scores: Scores) -> None:
    """Advance the run over whole slots, (slots,). Times omega, it is the posterior over models."""
    surviving = 0.0
    for s in range(size.slots):
        surviving += 0.0 if s == newborn else shares.overall[s]
    kept = (1.0 - ALPHA) / max(surviving, LEAST_SHARE)
    for s in range(size.slots):
        share = ALPHA if s == newborn else kept * shares.overall[s]
        shares.overall[s] = share * scores.density[s]
