"""Encodes what workers send each other: pickles that can hold only Henka's plain data.

Only workers of one release exchange them, so they need no stable format.
"""

import io
import pickle
import sys
from dataclasses import is_dataclass
from datetime import datetime, timedelta, timezone
from hashlib import blake2b
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel
from pydantic_core import TzInfo

from henka.schema.observations import Rows, row_type, width_of

# A digest of the source, which tells builds apart even where their version is the same.
_SOURCES = sorted(Path(__file__).parents[2].rglob("*.py"))
_PREFIX = blake2b(b"".join(map(Path.read_bytes, _SOURCES)), digest_size=8).digest()


def encode(content: object) -> bytes:
    out = io.BytesIO()
    out.write(_PREFIX)
    _Pickler(out, pickle.HIGHEST_PROTOCOL).dump(content)
    return out.getvalue()


def decode(message: bytes) -> Any:
    """Return a message's content, or None if it is empty or comes from another release."""
    if not message.startswith(_PREFIX):
        return None
    return _Unpickler(io.BytesIO(message[len(_PREFIX) :])).load()


def _rows(width: int, data: bytes) -> Rows:
    return np.frombuffer(data, row_type(width))


def _error(kind: type[Exception], args: tuple[Any, ...]) -> Exception:
    """Make an error without its constructor, whose parameters may differ from its `args`."""
    return kind.__new__(kind, *args)


_ALSO_ALLOWED = datetime, timedelta, timezone, TzInfo, RuntimeError, _rows, _error


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return _rows, (width_of(value), value.tobytes())
        if isinstance(value, Exception):
            return _error, (type(value), value.args), vars(value)
        return NotImplemented


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        found: Any = getattr(sys.modules.get(module), name, None)
        is_ours = isinstance(found, type) and found.__module__.startswith("henka.")
        is_data = is_ours and (
            is_dataclass(found) or issubclass(found, BaseModel | tuple | Exception)
        )
        if not (is_data or any(found is each for each in _ALSO_ALLOWED)):
            raise pickle.UnpicklingError(f"a message may not hold {module}.{name}")
        return found
