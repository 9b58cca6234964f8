"""A detector as bytes: a prefix, a JSON header, the kernel's state, rows, and a checksum."""

import struct
import zlib

from pydantic import BaseModel

from henka.streams.errors import NewerFormatError
from henka.streams.observations import Rows, unpack_rows
from henka.streams.reporting import Report
from henka.streams.settings import Settings
from henka_kernels.order.state import FORMAT

MAGIC = b"HNKA"
_PREFIX = struct.Struct("<4sIII")  # magic, format, lengths of the header and of the state
_CHECKSUM = struct.Struct("<I")


class Header(BaseModel):
    settings: Settings
    count: int
    report: Report | None


def pack(header: Header, state: bytes, rows: Rows) -> bytes:
    text = header.model_dump_json().encode()
    body = b"".join(
        [_PREFIX.pack(MAGIC, FORMAT, len(text), len(state)), text, state, rows.tobytes()]
    )
    return body + _CHECKSUM.pack(zlib.crc32(body))


def unpack(data: bytes) -> tuple[Header, bytes, Rows]:
    body, checksum = data[: -_CHECKSUM.size], data[-_CHECKSUM.size :]
    if len(body) < _PREFIX.size or not body.startswith(MAGIC):
        raise ValueError("these bytes are not a saved Henka detector")
    if checksum != _CHECKSUM.pack(zlib.crc32(body)):
        raise ValueError("the saved detector is damaged or cut short: its checksum differs")
    _, found, header_length, state_length = _PREFIX.unpack_from(body)
    if found != FORMAT:
        error = NewerFormatError if found > FORMAT else ValueError
        raise error(f"the saved detector has format {found}, and this release reads {FORMAT}")
    state_at = _PREFIX.size + header_length
    rows_at = state_at + state_length
    header = Header.model_validate_json(body[_PREFIX.size : state_at])
    return header, body[state_at:rows_at], unpack_rows(body[rows_at:])
