"""Switching DMS: the best sequence of orders, each predicted by Algorithm 1 (`fixed_share.py`).

    V(k) <- p(x | k) max(V(k) stay(m), V(k +- 1) alpha(m) / 2),        alpha(m) = (m + 1/2) / t

V(k) is the probability of the best path that ends in order k, m counts that path's switches, and t
counts the observations. stay(m) is 1, less alpha(m) / 2 for each neighbouring order. The thesis
keeps a path for every (k, m). This keeps one survivor for each k, with its own m.
"""

from henka_kernels.order.shapes import PerOrder, Size
from henka_kernels.runtime.compiled import kernel
from henka_kernels.runtime.records import Record


class Switching(Record):
    """The surviving path that ends in each order."""

    weight: PerOrder  # V, relative to the best
    switches: PerOrder  # m
    steps: int  # t


@kernel
def advance_switching(paths: Switching, size: Size, prediction: PerOrder) -> None:
    """Extend each order's path by one observation, whose densities are `prediction` (orders,)."""
    paths.steps += 1
    half_step = 0.5 / paths.steps
    # The update is in place, so what order k - 1 offers is carried over from before its update.
    from_below, switches_below, best = 0.0, 0.0, 0.0
    for k in range(size.orders):
        has_above = k + 1 < size.orders
        own, own_switches = paths.weight[k], paths.switches[k]
        leave = (own_switches + 0.5) * half_step
        weight, switches = own * (1.0 - leave * (int(k > 0) + int(has_above))), own_switches
        if from_below > weight:
            weight, switches = from_below, switches_below + 1
        if has_above:
            from_above = paths.weight[k + 1] * (paths.switches[k + 1] + 0.5) * half_step
            if from_above > weight:
                weight, switches = from_above, paths.switches[k + 1] + 1
        from_below, switches_below = own * leave, own_switches
        paths.weight[k], paths.switches[k] = weight * prediction[k], switches
        best = max(best, paths.weight[k])
    for k in range(size.orders):
        paths.weight[k] /= best
