"""A latent tracker as bytes: its numbers and arrays in field order, each in NumPy's own format."""

import io
from dataclasses import fields, is_dataclass
from types import UnionType
from typing import IO, Any, get_args

import numpy as np

from henka_kernels.latent.tracker import LatentTracker


def to_bytes(tracker: LatentTracker) -> bytes:
    out = io.BytesIO()
    _write(out, LatentTracker, tracker)
    return out.getvalue()


def from_bytes(data: bytes) -> LatentTracker:
    tracker: LatentTracker = _read(io.BytesIO(data), LatentTracker)
    return tracker


def size_bytes(value: Any) -> int:
    if is_dataclass(value):
        return sum(map(size_bytes, vars(value).values()))
    return int(getattr(value, "nbytes", 0))


def _write(out: IO[bytes], kind: Any, value: Any) -> None:
    if isinstance(kind, UnionType):
        _write(out, bool, value is not None)
        if value is not None:
            _write(out, get_args(kind)[0], value)
    elif is_dataclass(kind):
        for field in fields(kind):
            _write(out, field.type, getattr(value, field.name))
    else:
        np.save(out, kind(value) if kind in (bool, int, float) else value, allow_pickle=False)


def _read(source: IO[bytes], kind: Any) -> Any:
    if isinstance(kind, UnionType):
        return _read(source, get_args(kind)[0]) if _read(source, bool) else None
    if isinstance(kind, type) and is_dataclass(kind):
        return kind(*(_read(source, field.type) for field in fields(kind)))
    array = np.load(source, allow_pickle=False)
    return array.item() if kind in (bool, int, float) else array
