"""Writes a dataclass as bytes and reads it back: its numbers, arrays and records, in field order.

An array is stored as its element type, its shape and its elements, because `np.save` would take ten
times as long. A field of type `X | None` starts with a byte that says whether it is present.
"""

import math
import struct
from dataclasses import fields, is_dataclass
from enum import Enum
from types import UnionType
from typing import IO, Annotated, Any, TypeVar, get_args, get_origin

import numpy as np

from henka_kernels.runtime import records

T = TypeVar("T")


def write(out: IO[bytes], value: object) -> None:
    _write(out, type(value), value)


def read(source: IO[bytes], kind: type[T]) -> T:
    """Read a value of type `kind` that `write` wrote."""
    value: T = _read(source, kind)
    return value


def layout_of(kind: Any) -> str:
    """Spell out how a type is stored: each field's name, type and shape, in order.

    Two types with the same text can read each other's bytes. Any change of layout alters it.
    """
    if isinstance(kind, UnionType):
        return layout_of(get_args(kind)[0]) + "?"
    if is_dataclass(kind) or _is_subclass(kind, records.Record):
        hints = kind.__annotations__.items()
        return "{" + ", ".join(f"{name}: {layout_of(hint)}" for name, hint in hints) + "}"
    if _is_subclass(kind, Enum):
        return "|".join(f"{member.name}={member.value}" for member in kind)
    if _is_subclass(kind, (int, float)):
        return str(kind.__name__)
    array, *shape = get_args(kind) if get_origin(kind) is Annotated else (kind,)
    return f"{records.ELEMENT_TYPES[array]}{shape}"


def size_bytes(value: Any) -> int:
    """Add up the bytes of the arrays and records in a value. Python numbers are not counted."""
    if is_dataclass(value):
        return sum(map(size_bytes, vars(value).values()))
    return int(getattr(value, "nbytes", 0))


def _write(out: IO[bytes], kind: Any, value: Any) -> None:
    if isinstance(kind, UnionType):
        out.write(bytes([value is not None]))
        if value is not None:
            _write(out, get_args(kind)[0], value)
    elif is_dataclass(kind):
        for field in fields(kind):
            _write(out, field.type, getattr(value, field.name))
    elif _is_subclass(kind, records.Record):
        out.write(records.to_bytes(value))
    elif _is_subclass(kind, (int, float)):
        out.write(np.array(value, "<f8" if kind is float else "<i8").tobytes())
    else:
        out.write(
            struct.pack(f"<4sB{value.ndim}q", value.dtype.str.encode(), value.ndim, *value.shape)
        )
        out.write(value.tobytes())


def _read(source: IO[bytes], kind: Any) -> Any:
    if isinstance(kind, UnionType):
        return _read(source, get_args(kind)[0]) if any(source.read(1)) else None
    if isinstance(kind, type) and is_dataclass(kind):
        return kind(*(_read(source, field.type) for field in fields(kind)))
    if _is_subclass(kind, records.Record):
        return records.read(source, kind)
    if _is_subclass(kind, (int, float)):
        return kind(np.frombuffer(source.read(8), "<f8" if kind is float else "<i8").item())
    code, dimensions = struct.unpack("<4sB", source.read(5))
    element = np.dtype(code.rstrip(b"\0").decode())
    shape = struct.unpack(f"<{dimensions}q", source.read(8 * dimensions))
    data = source.read(math.prod(shape) * element.itemsize)
    return np.frombuffer(data, element).reshape(shape).copy()


def _is_subclass(kind: Any, bases: type | tuple[type, ...]) -> bool:
    return isinstance(kind, type) and issubclass(kind, bases)
