"""A detector as bytes: a prefix, a JSON header, the kernel's state, the history and a checksum."""

import io
import struct
import zlib

import numpy as np
from pydantic import BaseModel

from henka.detection.history import POINT, History
from henka.detection.reporting.gate import Gate
from henka.detection.reporting.reporter import Report
from henka.detection.schedule import Schedule
from henka.schema.errors import NewerFormatError
from henka.schema.observations import unpack_rows
from henka.schema.settings import Settings
from henka_kernels.order.state import FORMAT

MAGIC = b"HNKA"
_PREFIX = struct.Struct("<4sIIII")  # magic, format, and the lengths of the first three parts
_CHECKSUM = struct.Struct("<I")


class Header(BaseModel):
    settings: Settings
    channels: tuple[str, ...]
    count: int
    report: Report | None
    schedule: Schedule
    gate: Gate


def pack(header: Header, state: bytes, history: History) -> bytes:
    parts = [header.model_dump_json().encode(), state, history.earlier.tobytes()]
    body = b"".join([_PREFIX.pack(MAGIC, FORMAT, *map(len, parts)), *parts, history.rows.tobytes()])
    return body + _CHECKSUM.pack(zlib.crc32(body))


def unpack(data: bytes) -> tuple[Header, bytes, History]:
    body, checksum = data[: -_CHECKSUM.size], data[-_CHECKSUM.size :]
    if len(body) < _PREFIX.size or not body.startswith(MAGIC):
        raise ValueError("these bytes are not a saved Henka detector")
    if checksum != _CHECKSUM.pack(zlib.crc32(body)):
        raise ValueError("the saved detector is damaged or cut short: its checksum differs")
    _, found, *lengths = _PREFIX.unpack_from(body)
    if found != FORMAT:
        error = NewerFormatError if found > FORMAT else ValueError
        raise error(f"the saved detector has format {found}, and this release reads {FORMAT}")
    parts = io.BytesIO(body[_PREFIX.size :])
    text, state, earlier = map(parts.read, lengths)
    header = Header.model_validate_json(text)
    return (
        header,
        state,
        History.of(
            header.count,
            unpack_rows(len(header.channels), parts.read()),
            np.frombuffer(earlier, POINT),
        ),
    )
