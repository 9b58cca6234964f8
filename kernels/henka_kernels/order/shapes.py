"""The array shapes that the pieces share.

A slot is a candidate time of the last change. Slots are always the last axis, so that loops over
them vectorise. Model 2k is the autoregression of order k, and model 2k + 1 adds a linear trend.

A loop with much arithmetic runs to the array's `len`, spare slots included: a constant bound frees
it of overlap checks. A short loop runs to `size.slots`, or LLVM would unroll it into scalar code.
"""

from collections.abc import Mapping
from functools import cache
from typing import Annotated, NamedTuple

from henka_kernels.runtime.records import Floats, Integers

PerSlot = Annotated[Floats, "slots"]
IntegerPerSlot = Annotated[Integers, "slots"]
PerOrder = Annotated[Floats, "orders"]
PerOrderAndSlot = Annotated[Floats, "orders", "slots"]
PerModelAndSlot = Annotated[Floats, "models", "slots"]


class Size(NamedTuple):
    """How much of each array is in use."""

    orders: int
    models: int
    slots: int


@cache
def capacity(max_order: int, slots: int) -> Mapping[str, int]:
    """The array dimensions for these settings.

    Each set of dimensions is compiled separately, so they are rounded up to share a few.
    """
    lags = _doubled_to_fit(8, max_order)
    return {
        "lags": lags,
        "orders": lags + 1,
        "models": 2 * (lags + 1),
        "columns": lags + 3,
        "pairs": (lags + 1) * (lags + 4) // 2,
        "slots": _doubled_to_fit(16, slots),
    }


def _doubled_to_fit(least: int, needed: int) -> int:
    return least if needed <= least else _doubled_to_fit(2 * least, needed)
