"""Lets a kernel compute on a whole row of a record's array at once, in vector registers.

`load(array, i)` gives a row as a value. It works with + - * /, `np.minimum`, `np.maximum` and
`np.sqrt`, beside other rows and numbers, and is stored by `array[i] = row` or `array[:] = row`.
Uncompiled, the same code is plain NumPy.

LLVM would vectorise a loop over a row only after checking that its arrays do not overlap, and for
rows this short it often judges that not worth while.
"""

# numba's interface for extensions has no types.
# mypy: allow-untyped-calls, allow-untyped-decorators

import operator
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, models, register_model, type_callable

from henka_kernels.runtime.records import Floats

_INSTRUCTIONS: dict[Any, str] = {
    operator.add: "fadd",
    operator.sub: "fsub",
    operator.mul: "fmul",
    operator.truediv: "fdiv",
}
_COMPARISONS: dict[Any, str] = {np.minimum: "<", np.maximum: ">"}


def load(array: Floats, row: int | None = None) -> Floats:
    """Copy a row of a record's array (rows, n), or the whole of one (n,)."""
    return np.array(array if row is None else array[row])


class _Lanes(types.Type):
    """numba's type for a loaded row."""

    def __init__(self, count: int) -> None:
        self.vector = ir.VectorType(ir.DoubleType(), count)
        super().__init__(f"Lanes({count})")


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(manager, lanes, lanes.vector)


def _lanes_of(array: Any) -> _Lanes | None:
    """Return the type of an array's rows. Only in a record is their length known when compiling."""
    is_known = isinstance(array, types.NestedArray) and array.dtype == types.float64
    return _Lanes(array.shape[-1]) if is_known else None


@type_callable(load)
def _type_load(_: Any) -> Any:
    return lambda array, row=None: _lanes_of(array) if array.ndim == 1 + bool(row) else None


@type_callable(operator.setitem)
def _type_store(_: Any) -> Any:
    return lambda array, row, value: types.none if value == _lanes_of(array) else None


@type_callable(np.sqrt)
def _type_root(_: Any) -> Any:
    return lambda value: value if isinstance(value, _Lanes) else None


def _type_pair(_: Any) -> Any:
    return lambda a, b: next((each for each in (a, b) if isinstance(each, _Lanes)), None)


def _address(context: Any, builder: Any, kinds: Any, values: Any, lanes: _Lanes) -> Any:
    """Point to the row that an array and a row number name, or to all of an array (n,)."""
    data = context.make_array(kinds[0])(context, builder, values[0]).data
    if kinds[0].ndim == 2:
        row = context.cast(builder, values[1], kinds[1], types.intp)
        data = builder.gep(data, [builder.mul(row, row.type(lanes.vector.count))])
    return builder.bitcast(data, lanes.vector.as_pointer())


@lower_builtin(load, types.NestedArray)
@lower_builtin(load, types.NestedArray, types.Integer)
def _load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    lanes = signature.return_type
    return builder.load(_address(context, builder, signature.args, values, lanes), align=8)


@lower_builtin(operator.setitem, types.Array, types.Any, _Lanes)
def _store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    lanes = signature.args[2]
    builder.store(values[2], _address(context, builder, signature.args, values, lanes), align=8)
    return context.get_dummy_value()


@lower_builtin(np.sqrt, _Lanes)
def _root(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    vector = signature.return_type.vector
    kind, name = ir.FunctionType(vector, [vector]), f"llvm.sqrt.v{vector.count}f64"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def _combine(function: Any, context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Apply a function of two operands lane by lane, after copying a number to every lane."""
    vector, operands = signature.return_type.vector, []
    for kind, value in zip(signature.args, values, strict=True):
        operand = value
        if not isinstance(kind, _Lanes):
            number = context.cast(builder, value, kind, types.float64)
            first = builder.insert_element(vector(None), number, cgutils.int32_t(0))
            zeros = ir.VectorType(cgutils.int32_t, vector.count)(None)
            operand = builder.shuffle_vector(first, first, zeros)
        operands.append(operand)
    if function in _INSTRUCTIONS:
        return getattr(builder, _INSTRUCTIONS[function])(*operands, flags=["contract"])
    a, b = operands
    return builder.select(builder.fcmp_ordered(_COMPARISONS[function], b, a), b, a)


for _function in (*_INSTRUCTIONS, *_COMPARISONS):
    type_callable(_function)(_type_pair)
    for _kinds in (_Lanes, _Lanes), (_Lanes, types.Number), (types.Number, _Lanes):
        lower_builtin(_function, *_kinds)(partial(_combine, _function))
