"""Named state for compiled code.

A `Record` subclass only declares fields. Its instances are NumPy records, which numba reads at
fixed offsets (over twice as fast as tuples of arrays) and which copy and save as plain bytes.
"""

from collections.abc import Mapping, Sequence
from ctypes import addressof, c_char
from functools import cache
from typing import IO, Annotated, Any, TypeVar, cast, get_args, get_origin

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Flags = NDArray[np.bool_]
Integers = NDArray[np.int64]

CACHE_LINE = 64
_SCALARS: dict[object, str] = {float: "<f8", int: "<i8", bool: "?"}
ELEMENTS: dict[object, str] = {Floats: "<f8", Singles: "<f4", Integers: "<i8", Flags: "?"}
_base = cast(Any, np.void).base.__get__  # skips a record's slow search among its fields


class Record:
    """Fields are scalars, records, or `Annotated[array type, *shape]` with sizes or their names."""


R = TypeVar("R", bound=Record)


def zeroed(kind: type[R], **sizes: int) -> R:
    """A new record of zeros, with `sizes` giving the named array dimensions."""
    layout = _layout(cast(type, kind), tuple(sizes.items()))
    return cast(R, _filled(layout, bytes(layout.itemsize)))


def to_bytes(record: Record) -> bytes:
    return bytes(memory(record))


def copy(record: R) -> R:
    array = _base(record)
    return cast(R, _filled(array.dtype, array.base))


def boxed(record: R) -> Sequence[R]:
    """The array of one that holds a record. Passing it to numba costs 10 µs less."""
    return cast(Sequence[R], _base(record))


def memory(record: Record) -> memoryview:
    return cast(memoryview, _base(record).base)


def scalar(record: Record, name: str) -> Any:
    """A field as a Python number, in a tenth of an attribute's time."""
    return _base(record)[name].item()


def size_bytes(record: Record) -> int:
    return len(memory(record))


def read(source: IO[bytes], kind: type[R], **sizes: int) -> R:
    """Read a record that `to_bytes` wrote. Raises `ValueError` if the source ends too soon."""
    layout = _layout(cast(type, kind), tuple(sizes.items()))
    data = source.read(layout.itemsize)
    if len(data) != layout.itemsize:
        raise ValueError(f"{kind.__name__} takes {layout.itemsize} bytes, not {len(data)}")
    return cast(R, _filled(layout, data))


def _filled(layout: np.dtype[Any], data: bytes | memoryview) -> np.void:
    """On a cache line. NumPy's own copies of records go field by field, which is far slower."""
    buffer = np.empty(len(data) + CACHE_LINE, np.uint8).data
    start = -addressof(c_char.from_buffer(buffer)) % CACHE_LINE
    aligned = buffer[start : start + len(data)]
    aligned[:] = data
    return cast(np.void, np.frombuffer(aligned, layout)[0])


@cache
def _layout(kind: type, sizes: tuple[tuple[str, int], ...]) -> np.dtype[Any]:
    """The fields in order, with all but the small ones starting on a cache line."""
    fields: Any = {}
    end = 0
    for name, hint in kind.__annotations__.items():
        field = _field(hint, dict(sizes))
        start = end + -end % (CACHE_LINE if field.itemsize >= CACHE_LINE else 8)
        fields[name], end = (field, start), start + field.itemsize
    return np.dtype((np.record, np.dtype(fields)))


def _field(hint: Any, sizes: Mapping[str, int]) -> np.dtype[Any]:
    if get_origin(hint) is Annotated:
        array, *shape = get_args(hint)
        return np.dtype((ELEMENTS[array], tuple(sizes.get(size, size) for size in shape)))
    if hint in _SCALARS:
        return np.dtype(_SCALARS[hint])
    return _layout(hint, tuple(sizes.items()))
