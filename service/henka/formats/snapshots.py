"""The frame around a saved detector: a magic number, a format, named sections and a checksum.

Only the section `state` depends on the detector's design. The others are enough to rebuild it.
Releases of format 1 check the same magic number and checksum, so they know a later one as such.
"""

import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace

from henka.formats import migrations
from henka.schema.errors import NewerFormatError

# Raise this whenever the state changes its layout or its meaning; older states are then rebuilt.
# If another section changes too, add a migration.
FORMAT = 2
MAGIC = b"HNKA"
_PREFIX = struct.Struct("<4sI")  # the magic number and the format
_SECTION = struct.Struct("<16sQ")  # its name and length, before each section
_CHECKSUM = struct.Struct("<I")


@dataclass(frozen=True)
class Sections:
    header: bytes = b""  # compressed JSON: settings, count, the latest alarm and the like
    fingerprint: bytes = b""  # of the layouts in `state`
    state: bytes = b""  # the kernels' arrays, compressed
    earlier: bytes = b""  # a few values from before the retained observations
    # A store keeps these two apart from the snapshot, so there they are empty.
    rows: bytes = b""
    long_history: bytes = b""


def pack(sections: Sections) -> bytes:
    parts = [_PREFIX.pack(MAGIC, FORMAT)]
    for name, data in vars(sections).items():
        parts += (_SECTION.pack(name.encode(), len(data)), data) if data else ()
    body = b"".join(parts)
    return body + _CHECKSUM.pack(zlib.crc32(body))


def unpack(data: bytes) -> Sections:
    """Read a saved detector of any release up to this one, and return today's sections.

    Those from an older format have no state. Raises `ValueError` if the bytes are damaged, and
    `NewerFormatError` if they come from a later release.
    """
    body, checksum = data[: -_CHECKSUM.size], data[-_CHECKSUM.size :]
    if len(body) < _PREFIX.size or not body.startswith(MAGIC):
        raise ValueError("these bytes are not a saved Henka detector")
    if checksum != _CHECKSUM.pack(zlib.crc32(body)):
        raise ValueError("the saved detector is damaged or cut short: its checksum differs")
    _, found = _PREFIX.unpack_from(body)
    if found > FORMAT:
        raise NewerFormatError(
            f"the saved detector has format {found}, and this release reads up to {FORMAT}"
        )
    content = body[_PREFIX.size :]
    try:
        named = migrations.from_format_1(content) if found == 1 else dict(_split(content))
    except struct.error:
        raise ValueError("the saved detector is damaged: its parts do not add up") from None
    sections = Sections(**{each.name: named.get(each.name, b"") for each in fields(Sections)})
    return sections if found == FORMAT else replace(sections, fingerprint=b"", state=b"")


def _split(content: bytes) -> Iterator[tuple[str, bytes]]:
    end = 0
    while end < len(content):
        name, length = _SECTION.unpack_from(content, end)
        start, end = end + _SECTION.size, end + _SECTION.size + length
        yield name.rstrip(b"\0").decode(), content[start:end]
