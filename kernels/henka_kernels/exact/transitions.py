"""Sakurai's transition probabilities between orders, which the DMS recursions share.

The order moves to each adjacent order with probability alpha / 2, and otherwise stays.
"""

import numpy as np
from numpy.typing import ArrayLike

from henka_kernels.runtime.records import Floats, Integers


def checked(code_lengths: ArrayLike) -> Floats:
    """Convert code lengths to a matrix. Raise `ValueError` if it is empty, not 2-D or has NaN."""
    lengths = np.asarray(code_lengths, float)
    if lengths.ndim != 2 or not lengths.size or np.isnan(lengths).any():
        raise ValueError(
            f"code lengths must be T by K numbers, not NaN; these have shape {lengths.shape}"
        )
    return lengths


def staying(alpha: Floats, orders: int) -> Floats:
    """Return the nats (..., K) that it costs to keep each order, for each of these alpha (...)."""
    neighbours = (np.arange(orders) > 0) + 1.0 * (np.arange(orders) < orders - 1)
    with np.errstate(divide="ignore"):
        nats: Floats = -np.log1p(-alpha[..., None] * neighbours / 2)
    return nats


def from_neighbours(lengths: Floats) -> tuple[Floats, Integers]:
    """Find which of each order's two neighbours has the shorter of the lengths (..., K).

    Return that length, and the neighbour's offset, which is -1 or +1.
    """
    edge = np.full((*lengths.shape[:-1], 1), np.inf)
    below = np.concatenate([edge, lengths[..., :-1]], axis=-1)
    above = np.concatenate([lengths[..., 1:], edge], axis=-1)
    return np.minimum(below, above), np.where(below <= above, -1, 1)
