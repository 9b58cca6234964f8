"""Resetting DMS: the best segmentation, with parameters restarted at each change.

    W(c) <- W(c) (1 - alpha(n)) P_c(x),        W(new) = max over c of W(c) max(omega_c) alpha(n)

W(c) is the probability of the best path whose last change is at time c, and n is the length of the
segment since c. P_c and omega_c are the density and the model weights of c's slot. The thesis's
state (k, c) has the weight W(c) omega_c(k).

The thesis keeps every c, and uses the Shamir-Merhav hazard. That is within 5% of the hazard used
here, alpha(n) = eps / (n + eps / 2).
"""

import math

import numpy as np

from henka_kernels.order.dms.code import Models
from henka_kernels.order.shapes import PerSlot, Size
from henka_kernels.runtime.compiled import kernel
from henka_kernels.runtime.lanes import load
from henka_kernels.runtime.records import Record

EPSILON = 0.5  # eps in the hazard
MIN_PATH_WEIGHT = 1e-200  # keeps every code length finite


class Resetting(Record):
    """The weight of the best path that ends in each slot."""

    weight: PerSlot  # W, relative to the largest
    nats: float  # the code length of that largest W


@kernel
def find_best_states(paths: Resetting, size: Size, models: Models, out: PerSlot) -> int:
    """Write W max(omega) for each slot to `out` (slots,), and return the slot with the largest."""
    largest = load(models.weight, 0)
    for m in range(1, size.models):
        largest = np.maximum(largest, load(models.weight, m))
    out[:] = load(paths.weight) * largest
    best = 0
    for s in range(size.slots):
        if out[s] > out[best]:
            best = s
    return best


@kernel
def apply_transitions(
    paths: Resetting, size: Size, states: PerSlot, age: PerSlot, new_slot: int
) -> None:
    """Multiply every path by its probability of no change, and start the new slot's path.

    That path continues the one from which a change is most probable. `states` (slots,) comes from
    `find_best_states`, and `age` (slots,) is the length n of each segment.
    """
    best_change = 0.0
    for s in range(size.slots):
        hazard = EPSILON / (age[s] + EPSILON / 2)
        best_change = max(best_change, states[s] * hazard)
        paths.weight[s] *= 1.0 - hazard
    paths.weight[new_slot] = best_change


@kernel
def advance_resetting(paths: Resetting, size: Size, density: PerSlot) -> None:
    """Multiply each path by its slot's density (slots,), and rescale so that the largest is 1."""
    largest = 0.0
    for s in range(size.slots):
        paths.weight[s] *= density[s]
        largest = max(largest, paths.weight[s])
    for s in range(size.slots):
        paths.weight[s] = max(paths.weight[s] / largest, MIN_PATH_WEIGHT)
    paths.nats -= math.log(largest)
