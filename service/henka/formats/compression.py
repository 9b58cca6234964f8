"""Compresses what a store keeps, losslessly: numbers with pcodec, and anything else with zstd.

Compressed bytes begin with a mark that no plain ones do, so a reader takes either.
"""

import struct
from base64 import b64decode, b64encode
from collections.abc import Iterable

import cramjam
import numpy as np
from numpy.typing import NDArray
from pcodec import ChunkConfig, DeltaSpec, standalone

from henka.schema.observations import Rows, column_of, row_type, width_of

Column = NDArray[np.int64] | NDArray[np.float64]

MIN_PACKED_ROWS = 8  # fewer are no smaller for it
MIN_ZSTD_BYTES = 64
# As a time or a count, this is far beyond any that is valid.
_COLUMNS_MARK = b"Henka\x01\xfe\x7f"
_ZSTD_MARK = b"\x28\xb5\x2f\xfd"  # zstd's own
_LENGTH = struct.Struct("<I")
# Differences suit nearly every series, and trying other ways would double the time.
_CONFIG = ChunkConfig(delta_spec=DeltaSpec.try_consecutive(1))


def pack_columns(columns: Iterable[Column]) -> bytes:
    parts = (standalone.simple_compress(np.ascontiguousarray(each), _CONFIG) for each in columns)
    return _COLUMNS_MARK + b"".join(_LENGTH.pack(len(part)) + part for part in parts)


def unpack_columns(data: bytes) -> list[Column] | None:
    """Read what `pack_columns` wrote, and raise `ValueError` if damaged. Other bytes give None."""
    if not data.startswith(_COLUMNS_MARK):
        return None
    columns, end = [], len(_COLUMNS_MARK)
    try:
        while end < len(data):
            start = end + _LENGTH.size
            end = start + _LENGTH.unpack_from(data, end)[0]
            column = standalone.simple_decompress(data[start:end])
            columns.append(np.zeros(0) if column is None else column)
    except (RuntimeError, struct.error) as error:
        raise ValueError(f"compressed numbers are damaged: {error}") from None
    return columns


def columns_as_text(columns: Iterable[Column]) -> str:
    """Compress columns for a field of a JSON record."""
    return b64encode(pack_columns(columns)).decode()


def columns_in_text(text: str) -> list[Column]:
    return unpack_columns(b64decode(text)) or []


def pack_rows(plain: bytes, channels: int) -> bytes:
    """Compress the bytes of rows, as a column of times and one for each channel."""
    rows = np.frombuffer(plain, row_type(channels))
    if len(rows) < MIN_PACKED_ROWS:
        return plain
    return pack_columns([rows["time"], *(column_of(rows, i) for i in range(width_of(rows)))])


def read_rows(channels: int, parts: Iterable[bytes]) -> Rows:
    """Join stored rows, whether compressed or not. Raise `ValueError` if they are damaged."""
    width = row_type(channels).itemsize // 8
    tables: list[list[Column]] = []
    for part in parts:
        columns = unpack_columns(part)
        if columns is None:
            columns = list(np.frombuffer(part, np.int64).reshape(-1, width).T)
        if len(columns) != width:
            raise ValueError(f"stored rows have {len(columns)} columns, not {width}")
        tables.append(columns)
    cells = np.empty((sum(len(each[0]) for each in tables), width), np.int64)
    for j, pieces in enumerate(zip(*tables, strict=True)):
        np.concatenate([each.view(np.int64) for each in pieces], out=cells[:, j])
    return cells.reshape(-1).view(row_type(channels))


def compressed(plain: bytes) -> bytes:
    is_short = len(plain) < MIN_ZSTD_BYTES and not plain.startswith(_ZSTD_MARK)
    return plain if is_short else bytes(cramjam.zstd.compress(plain, level=1))


def decompressed(data: bytes) -> bytes:
    """Read what `compressed` wrote, or plain JSON. Raise `ValueError` if it is damaged."""
    try:
        return bytes(cramjam.zstd.decompress(data)) if data.startswith(_ZSTD_MARK) else data
    except cramjam.DecompressionError as error:
        raise ValueError(f"compressed bytes are damaged: {error}") from None
