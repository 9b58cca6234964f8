"""Copies and clears records in compiled code, as blocks of memory.

numba assigns a record as one value, which for a large one takes LLVM minutes to compile.
"""

# numba's interface for extensions has no types.
# mypy: allow-untyped-calls, allow-untyped-decorators

from collections.abc import Callable, Sequence
from typing import Any, cast

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from henka_kernels.runtime.records import Record


@intrinsic
def _copy_record(_: Any, array: Any, source: Any, target: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        records = context.make_array(array)(context, builder, arguments[0])
        origin, place = (builder.gep(records.data, [index]) for index in arguments[1:])
        cgutils.raw_memcpy(builder, place, origin, records.itemsize, 1)

    return types.void(array, types.intp, types.intp), generate


@intrinsic
def _clear_record(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        records = context.make_array(array)(context, builder, arguments[0])
        cgutils.memset(builder, builder.gep(records.data, [arguments[1]]), records.itemsize, 0)

    return types.void(array, types.intp), generate


# Each takes a contiguous array. A copy takes the source's index, and then the target's.
copy_record = cast(Callable[[Sequence[Record], int, int], None], _copy_record)
clear_record = cast(Callable[[Sequence[Record], int], None], _clear_record)
