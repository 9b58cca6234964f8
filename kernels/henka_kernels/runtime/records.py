"""Records: structs with named fields, which hold the state of compiled code.

A `Record` subclass only declares fields, and `zeroed` creates its instances. They are NumPy
records, which numba reads at fixed offsets (over twice as fast as tuples of arrays) and which can
be copied and saved as plain bytes.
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
Switches = NDArray[np.uint8]  # flags in a record, where numba takes no array of bools

CACHE_LINE_BYTES = 64
_SCALAR_TYPES: dict[object, str] = {float: "<f8", int: "<i8", bool: "?"}
ELEMENT_TYPES: dict[object, str] = {
    Floats: "<f8",
    Singles: "<f4",
    Integers: "<i8",
    Flags: "?",
    Switches: "u1",
}
# Returns the array that holds a record. `record.base` would first search the fields, which is slow.
_base = cast(Any, np.void).base.__get__


class Record:
    """The base class of record declarations.

    A field is a scalar, another record, or `Annotated[array type, *shape]`. Each dimension of a
    shape is a number, or a name whose size is given to `zeroed` or `read`.
    """


class _Instance(np.void):  # type: ignore[misc]
    """A NumPy record with fields as attributes, which are far quicker to use than `np.record`'s."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except (IndexError, KeyError, ValueError):
            raise AttributeError(name) from None

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value


R = TypeVar("R", bound=Record)


def zeroed(kind: type[R], **sizes: int) -> R:
    """Create a record of zeros. `sizes` gives the sizes of the named array dimensions."""
    layout = layout_of(kind, **sizes)
    return cast(R, _aligned_record(layout, bytes(layout.itemsize)))


def zeroed_array(kind: type[R], count: int, **sizes: int) -> Sequence[R]:
    """Create an array of `count` records of zeros. A large one takes memory only as it is used."""
    layout = layout_of(kind, **sizes)
    buffer = np.zeros(count * layout.itemsize + CACHE_LINE_BYTES, np.uint8).data
    return cast(Sequence[R], np.frombuffer(_aligned(buffer), layout))


def layout_of(kind: type[Record], **sizes: int) -> np.dtype[Any]:
    return _layout(cast(type, kind), tuple(sizes.items()))


def copy_from(array: Sequence[R], index: int) -> R:
    """Copy one of an array's records out of it."""
    part = array[index : index + 1]
    return cast(R, _aligned_record(cast(Any, part).dtype, array_memory(part)))


def copy_into(array: Sequence[R], index: int, data: memoryview) -> None:
    """Replace one of an array's records by the memory of another."""
    array_memory(array[index : index + 1])[:] = data


def read_array(source: IO[bytes], kind: type[R], count: int) -> Sequence[R]:
    """Read the bytes of such an array."""
    array = zeroed_array(kind, count)
    source.readinto(array_memory(array))  # type: ignore[attr-defined]
    return array


def copy_array(array: Sequence[R]) -> Sequence[R]:
    layout = cast(Any, array).dtype
    return cast(Sequence[R], np.frombuffer(bytearray(array_memory(array)), layout))


def array_memory(array: Sequence[Record]) -> memoryview:
    """Return a writable view of the bytes of an array of records."""
    return np.frombuffer(cast(Any, array), np.uint8).data


def to_bytes(record: Record) -> bytes:
    return bytes(memory(record))


def copy(record: R) -> R:
    array = _base(record)
    return cast(R, _aligned_record(array.dtype, array.base))


def boxed(record: R) -> Sequence[R]:
    """Return the one-element array that holds a record, which numba accepts 10 µs faster."""
    return cast(Sequence[R], _base(record))


def memory(record: Record) -> memoryview:
    """Return a writable view of a record's bytes."""
    return cast(memoryview, _base(record).base)


def scalar(record: Record, name: str) -> Any:
    """Return a field as a Python number."""
    return _base(record)[name].item()


def size_bytes(record: Record) -> int:
    return len(memory(record))


def read(source: IO[bytes], kind: type[R], **sizes: int) -> R:
    """Read a record that `to_bytes` wrote. Raises `ValueError` if the source ends too soon."""
    layout = layout_of(kind, **sizes)
    data = source.read(layout.itemsize)
    if len(data) != layout.itemsize:
        raise ValueError(f"{kind.__name__} takes {layout.itemsize} bytes, not {len(data)}")
    return cast(R, _aligned_record(layout, data))


def _aligned_record(layout: np.dtype[Any], data: bytes | memoryview) -> np.void:
    """Copy bytes into a new record that starts on a cache line.

    NumPy's own copies of records go field by field, which is far slower.
    """
    aligned = _aligned(np.empty(len(data) + CACHE_LINE_BYTES, np.uint8).data)
    aligned[:] = data
    return cast(np.void, np.frombuffer(aligned, layout)[0])


def _aligned(buffer: memoryview) -> memoryview:
    """Return the part of a buffer that starts on a cache line, and is one line shorter."""
    start = -addressof(c_char.from_buffer(buffer)) % CACHE_LINE_BYTES
    return buffer[start : start + len(buffer) - CACHE_LINE_BYTES]


@cache
def _layout(kind: type, sizes: tuple[tuple[str, int], ...]) -> np.dtype[Any]:
    """Build a record's dtype, with its fields in the declared order.

    A field that fills at least a cache line starts on one. Smaller fields are aligned to 8 bytes.
    The size is rounded up in the same way, so that the records of an array are aligned too.
    """
    fields: Any = {}
    end = 0
    for name, hint in kind.__annotations__.items():
        field = _field_dtype(hint, dict(sizes))
        start = _rounded_up(end, field.itemsize)
        fields[name], end = (field, start), start + field.itemsize
    formats, offsets = zip(*fields.values(), strict=True)
    layout: Any = {"names": list(fields), "formats": formats, "offsets": offsets}
    return np.dtype((_Instance, np.dtype(layout | {"itemsize": _rounded_up(end, end)})))


def _rounded_up(offset: int, size: int) -> int:
    """Round an offset up to the alignment that suits something of this size."""
    return offset + -offset % (CACHE_LINE_BYTES if size >= CACHE_LINE_BYTES else 8)


def _field_dtype(hint: Any, sizes: Mapping[str, int]) -> np.dtype[Any]:
    if get_origin(hint) is Annotated:
        array, *shape = get_args(hint)
        return np.dtype((ELEMENT_TYPES[array], tuple(sizes.get(size, size) for size in shape)))
    if hint in _SCALAR_TYPES:
        return np.dtype(_SCALAR_TYPES[hint])
    return _layout(hint, tuple(sizes.items()))
