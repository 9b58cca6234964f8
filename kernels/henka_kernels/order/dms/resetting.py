"""Resetting DMS: the best segmentation, with parameters restarted at each change.

    W(c) <- W(c) (1 - alpha(n)) P_c(x),        W(new) = max over c of W(c) max(omega_c) alpha(n)

n is the length of the segment from c, and W(c) omega_c(k) the thesis's state (k, c). The thesis
keeps every c. Its Shamir-Merhav hazard is within 5% of alpha(n) = eps / (n + eps / 2), used here.
"""

import math

from henka_kernels.order.dms.code import Models
from henka_kernels.order.shapes import PerSlot, Size
from henka_kernels.runtime.compiled import kernel
from henka_kernels.runtime.records import Record

EPSILON = 0.5
LEAST_WEIGHT = 1e-200  # keeps every code length finite


class Resetting(Record):
    weight: PerSlot  # W, relative to the largest
    nats: float  # the code length of that largest W


@kernel
def best_states(paths: Resetting, size: Size, models: Models, out: PerSlot) -> int:
    """Give the weight of each slot's best model, W max(omega), (slots,), and the best slot."""
    for s in range(size.slots):
        out[s] = 0.0
    for m in range(size.models):
        for s in range(size.slots):
            out[s] = max(out[s], paths.weight[s] * models.weight[m, s])
    best = 0
    for s in range(size.slots):
        if out[s] > out[best]:
            best = s
    return best


@kernel
def branch(paths: Resetting, size: Size, states: PerSlot, held: PerSlot, newborn: int) -> None:
    """Pay for staying on every path, and start the newborn's from the cheapest change."""
    cheapest = 0.0
    for s in range(size.slots):
        hazard = EPSILON / (held[s] + EPSILON / 2)
        cheapest = max(cheapest, states[s] * hazard)
        paths.weight[s] *= 1.0 - hazard
    paths.weight[newborn] = cheapest


@kernel
def advance_resetting(paths: Resetting, size: Size, density: PerSlot) -> None:
    """Pay for an observation with these densities, (slots,)."""
    largest = 0.0
    for s in range(size.slots):
        paths.weight[s] *= density[s]
        largest = max(largest, paths.weight[s])
    for s in range(size.slots):
        paths.weight[s] = max(paths.weight[s] / largest, LEAST_WEIGHT)
    paths.nats -= math.log(largest)
