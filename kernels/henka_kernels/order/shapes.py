"""The array shapes that the parts of a one-channel tracker share.

A slot is a candidate time of the last change. Slots are always the last axis, so that work on
them vectorises. Model 2k is the autoregression of order k, and model 2k + 1 adds a linear trend.

Arrays may have more slots than are in use. Arithmetic within each slot works on whole rows, spare
slots included, by `runtime/lanes.py`. A loop that compares or adds up slots runs to `size.slots`.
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
    """The numbers of orders, models and slots in use. The arrays may be larger: see `capacity`."""

    orders: int
    models: int
    slots: int


@cache
def capacity(max_order: int, slots: int) -> Mapping[str, int]:
    """Return the size of each named array dimension for these settings.

    Each set of dimensions is compiled separately, so they are rounded up to let many settings share
    one compiled version. "columns" and "pairs" are the sizes of `Forecast.row` and `Bank.factor`.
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


def _doubled_to_fit(size: int, needed: int) -> int:
    return size if needed <= size else _doubled_to_fit(2 * size, needed)
