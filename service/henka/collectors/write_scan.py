"""Walks a remote-write message of either version in compiled code, and fills arrays.

The protobuf library would make an object of every sample, which costs more than the detector does.
So labels, metadata and native histograms are only located here, for the library to read if need be.
"""

import numpy as np
from numpy.typing import NDArray

from henka_kernels.runtime.compiled import entry_point, kernel
from henka_kernels.runtime.records import Integers

Bytes = NDArray[np.uint8]

MALFORMED, TOO_MANY = -1, -2
# The columns of `series`: where its labels lie, how many fields they take, and so on.
FIRST, STOP, LABELS, SAMPLES, METRIC_TYPE, CREATED = range(6)
METADATA, SYMBOL = -1, -2  # in `spans`, in place of the number of a histogram's series
MAX_MILLISECONDS = 2**52  # any time beyond these is as wrong as they are
# Protobuf's wire types, and the tags of the fields that are read: number * 8 + type.
_VARINT, _FIXED64, _BYTES, _FIXED32 = 0, 1, 2, 5
_LABEL, _SAMPLE = 8 + _BYTES, 16 + _BYTES
_VALUE, _TIMESTAMP = 8 + _FIXED64, 16 + _VARINT
_V1_SERIES, _V1_METADATA, _V1_HISTOGRAM = (8 * number + _BYTES for number in (1, 3, 4))
_V2_SERIES, _V2_SYMBOL, _V2_HISTOGRAM, _V2_METADATA = (8 * each + _BYTES for each in (5, 4, 3, 5))
_V2_LONE_LABEL, _V2_TYPE, _V2_CREATED = (8 * number + _VARINT for number in (1, 1, 6))


@entry_point
def scan_request(
    data: Bytes, is_v2: bool, series: Integers, cells: Integers, spans: Integers
) -> tuple[int, int, int]:
    """Fill `series` (room, 6), `cells` (room, 2) and `spans` (n, 3). Return how many of each.

    A cell is a time in microseconds and the bits of a value. A span is an owner, a start and a
    stop. In place of the first count may come MALFORMED or TOO_MANY.
    """
    at = count = rows = found = 0
    while at < len(data):
        tag, _, start, at = _field(data, at, len(data))
        if at == MALFORMED:
            return MALFORMED, 0, 0
        if tag == (_V2_SYMBOL if is_v2 else _V1_METADATA):
            found = _note_span(spans, found, SYMBOL if is_v2 else METADATA, start, at)
        elif tag == (_V2_SERIES if is_v2 else _V1_SERIES):
            if count == len(series):
                return TOO_MANY, 0, 0
            series[count, :] = 0
            rows, found = _scan_series(
                data, start, at, is_v2, series, count, cells, rows, spans, found
            )
            if rows < 0:
                return rows, 0, 0
            count += 1
    return count, rows, found


@kernel
def _scan_series(
    data: Bytes,
    at: int,
    end: int,
    is_v2: bool,
    series: Integers,
    i: int,
    cells: Integers,
    rows: int,
    spans: Integers,
    found: int,
) -> tuple[int, int]:
    """Read series `i`. Return the new numbers of cells and of spans, or why it failed."""
    while at < end:
        before = at
        tag, number, start, at = _field(data, at, end)
        is_whole = at != MALFORMED
        if tag == _LABEL or (is_v2 and tag == _V2_LONE_LABEL):
            series[i, FIRST] = series[i, FIRST] if series[i, LABELS] else before
            series[i, STOP], series[i, LABELS] = at, series[i, LABELS] + 1
        elif is_whole and tag == _SAMPLE:
            if rows == len(cells):
                return TOO_MANY, 0
            is_whole, bits, milliseconds = _read_pair(data, start, at, _VALUE, _TIMESTAMP)
            cells[rows, 0], cells[rows, 1] = to_micros(milliseconds), bits
            series[i, SAMPLES], rows = series[i, SAMPLES] + 1, rows + 1
        elif is_whole and tag == (_V2_HISTOGRAM if is_v2 else _V1_HISTOGRAM):
            found = _note_span(spans, found, i, start, at)
        elif is_whole and is_v2 and tag == _V2_METADATA:
            is_whole, series[i, METRIC_TYPE], _ = _read_pair(data, start, at, _V2_TYPE, 0)
        elif is_v2 and tag == _V2_CREATED:
            series[i, CREATED] = to_micros(number)
        if not is_whole:
            return MALFORMED, 0
    return rows, found


@entry_point
def write_out_labels(
    data: Bytes, series: Integers, symbols: Integers, keys: Bytes, ends: Integers
) -> int:
    """Write the key of each series of version 2, and where each one `ends` (k,).

    A key is the metric's type in a byte, and then each name and value after its length in four.
    `symbols` (n, 2) locates those in `data`. Return the bytes that all keys take, or MALFORMED.
    Nothing is written past the end of `keys`, so an empty one serves to measure them.
    """
    size = 0
    for i in range(len(series)):
        if size < len(keys):
            keys[size] = series[i, METRIC_TYPE] if 0 <= series[i, METRIC_TYPE] < 256 else 0
        size, at = size + 1, series[i, FIRST]
        while at < series[i, STOP]:
            tag, _, inner, at = _field(data, at, series[i, STOP])
            while tag in (_LABEL, _V2_LONE_LABEL) and inner < at:
                symbol, inner = _varint(data, inner, at)
                if inner == MALFORMED or not 0 <= symbol < len(symbols):
                    return MALFORMED
                size = _write_text(data, symbols[symbol, 0], symbols[symbol, 1], keys, size)
        ends[i] = size
    return size


@kernel
def to_micros(milliseconds: int) -> int:
    return 1000 * min(max(milliseconds, -1), MAX_MILLISECONDS)


@kernel
def _write_text(data: Bytes, start: int, stop: int, keys: Bytes, size: int) -> int:
    length = stop - start
    if size + 4 + length <= len(keys):
        for k in range(4):
            keys[size + k] = (length >> (8 * k)) & 0xFF
        for k in range(length):
            keys[size + 4 + k] = data[start + k]
    return size + 4 + length


@kernel
def _note_span(spans: Integers, found: int, owner: int, start: int, stop: int) -> int:
    spans[found, 0], spans[found, 1], spans[found, 2] = owner, start, stop
    return found + 1


@kernel
def _read_pair(data: Bytes, at: int, end: int, one: int, other: int) -> tuple[bool, int, int]:
    """Return whether a message is well formed, and the numbers that it has under two tags."""
    first = second = 0
    while 0 <= at < end:
        tag, number, _, at = _field(data, at, end)
        if tag == one:
            first = number
        elif tag == other:
            second = number
    return at == end, first, second


@kernel
def _field(data: Bytes, at: int, end: int) -> tuple[int, int, int, int]:
    """Read one field. Return its tag, its value if it is a number, and where its content lies.

    The content's end is MALFORMED if the field is, or if it runs past `end`.
    """
    (tag, start), number, stop = _varint(data, at, end), 0, MALFORMED
    if start == MALFORMED or not 8 <= tag < 2**32:
        return 0, 0, 0, MALFORMED
    if tag % 8 == _VARINT:
        number, stop = _varint(data, start, end)
    elif tag % 8 == _BYTES:
        length, start = _varint(data, start, end)
        stop = start + length if start != MALFORMED and 0 <= length <= end - start else MALFORMED
    elif tag % 8 == _FIXED64 and start + 8 <= end:
        for i in range(8):
            number |= int(data[start + i]) << (8 * i)
        stop = start + 8
    elif tag % 8 == _FIXED32 and start + 4 <= end:
        stop = start + 4
    return tag, number, start, stop


@kernel
def _varint(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """Return a number of up to ten bytes of seven bits, and where it ends or else MALFORMED."""
    number = 0
    for i in range(min(end - at, 10)):
        number |= int(data[at + i] & 0x7F) << (7 * i)
        if data[at + i] < 0x80:
            return number, at + i + 1
    return 0, MALFORMED
