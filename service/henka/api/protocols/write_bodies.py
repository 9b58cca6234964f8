"""Decodes a remote-write body into arrays.

The protobuf library would make an object of every sample, which costs more than the detector does.
So compiled code walks the message, and leaves each series' labels encoded for the library.
"""

import math
import time
from typing import NamedTuple

import cramjam
import numpy as np
from fastapi import HTTPException
from numpy.typing import NDArray

from henka.api.admission import MAX_BODY_BYTES
from henka.api.bodies import MAX_BATCH_ROWS, MAX_SECONDS_AHEAD
from henka.schema.observations import LARGEST_VALUE, Rows, row_type
from henka_kernels.runtime.compiled import entry_point, kernel
from henka_kernels.runtime.records import Integers

Bytes = NDArray[np.uint8]

STALE_BITS = 0x7FF0000000000002  # the NaN with which Prometheus marks a series' end
SERIES = np.dtype(
    [
        ("first", "<i8"),  # with the next, where its labels lie in the message
        ("stop", "<i8"),
        ("labels", "<i8"),  # the rest are counts
        ("samples", "<i8"),  # all of them, whether valid or not
        ("rows", "<i8"),  # the valid ones
        ("stale", "<i8"),  # staleness markers
        ("histograms", "<i8"),
        ("ended", "<i8"),  # the time of its last staleness marker
    ]
)
# Protobuf's wire types, and the tags of the fields that are read: number * 8 + type.
_VARINT, _FIXED64, _BYTES, _FIXED32 = 0, 1, 2, 5
_TIMESERIES, _LABEL, _SAMPLE, _HISTOGRAM = (8 * number + _BYTES for number in (1, 1, 2, 4))
_VALUE, _TIMESTAMP = 8 + _FIXED64, 16 + _VARINT
_MALFORMED, _TOO_MANY = -1, -2
_NOT_SNAPPY = "the body is not in Snappy's block format"
_ADVICE = "lower max_samples_per_send"


class Decoded(NamedTuple):
    message: bytes
    series: NDArray[np.void]  # of `SERIES`
    rows: Rows  # the valid samples of one series after another


def decompressed_size(body: bytes) -> int:
    try:
        size: int = cramjam.snappy.decompress_raw_len(body)
    except cramjam.DecompressionError:
        raise HTTPException(400, _NOT_SNAPPY) from None
    if size > MAX_BODY_BYTES:
        limit = f"{MAX_BODY_BYTES >> 20} MiB"
        raise HTTPException(413, f"the body is over {limit} once decompressed; {_ADVICE}")
    return size


def decode_series(body: bytes) -> Decoded:
    """Decode a body that has passed `decompressed_size`.

    Samples from before 1970, or from over a day ahead, are left out. A NaN, an infinity or a value
    that is too large becomes a missing value, but a staleness marker is only noted.
    """
    try:
        message = bytes(cramjam.snappy.decompress_raw(body))
    except cramjam.DecompressionError:
        raise HTTPException(400, _NOT_SNAPPY) from None
    room = min(len(message) // 2, MAX_BATCH_ROWS)
    series, cells = np.empty((room, SERIES.itemsize // 8), np.int64), np.empty((room, 2), np.int64)
    latest = int((time.time() + MAX_SECONDS_AHEAD) * 1000)
    count, rows = _read_request(np.frombuffer(message, np.uint8), latest, series, cells)
    if count == _MALFORMED:
        raise HTTPException(400, "the body is not a prometheus.WriteRequest")
    if count == _TOO_MANY:
        reason = f"the request has over {MAX_BATCH_ROWS:,} series or samples; {_ADVICE}"
        raise HTTPException(413, reason)
    return Decoded(message, series[:count].view(SERIES)[:, 0], cells[:rows].view(row_type(1))[:, 0])


@entry_point
def _read_request(data: Bytes, latest: int, series: Integers, cells: Integers) -> tuple[int, int]:
    """Fill `series` (room, 8) and `cells` (room, 2). Return how many of each, or why it failed."""
    at = count = samples = rows = 0
    values = cells.view(np.float64)
    while at < len(data):
        tag, _, inner, at = _field(data, at, len(data))
        if at == _MALFORMED:
            return _MALFORMED, 0
        if tag != _TIMESERIES:
            continue
        first = stop = labels = stale = histograms = ended = 0
        first_sample, first_row = samples, rows
        while inner < at:
            start = inner
            tag, _, content, inner = _field(data, inner, at)
            if inner == _MALFORMED:
                return _MALFORMED, 0
            histograms += tag == _HISTOGRAM
            if tag == _LABEL:
                first, stop, labels = first if labels else start, inner, labels + 1
            elif tag == _SAMPLE:
                samples += 1
                if samples > len(cells):
                    return _TOO_MANY, 0
                is_whole, bits, milliseconds = _read_sample(data, content, inner)
                if not is_whole:
                    return _MALFORMED, 0
                if bits == STALE_BITS:
                    stale, ended = stale + 1, 1000 * milliseconds
                elif 0 <= milliseconds <= latest:
                    # Twice the bits is 0 for -0.0, which must be stored as 0.0.
                    cells[rows, 0], cells[rows, 1] = 1000 * milliseconds, bits if bits << 1 else 0
                    if not abs(values[rows, 1]) <= LARGEST_VALUE:
                        values[rows, 1] = math.nan
                    rows += 1
        if count == len(series):
            return _TOO_MANY, 0
        found = (
            first,
            stop,
            labels,
            samples - first_sample,
            rows - first_row,
            stale,
            histograms,
            ended,
        )
        for column in range(len(found)):
            series[count, column] = found[column]
        count += 1
    return count, rows


@kernel
def _read_sample(data: Bytes, at: int, end: int) -> tuple[bool, int, int]:
    """Return whether a sample is well formed, the bits of its value, and its time."""
    bits = milliseconds = 0
    while 0 <= at < end:
        tag, number, _, at = _field(data, at, end)
        if tag == _VALUE:
            bits = number
        elif tag == _TIMESTAMP:
            milliseconds = number
    return at == end, bits, milliseconds


@kernel
def _field(data: Bytes, at: int, end: int) -> tuple[int, int, int, int]:
    """Read one field. Return its tag, its value if it is a number, and where its content lies.

    The content's end is _MALFORMED if the field is, or if it runs past `end`.
    """
    (tag, start), number, stop = _varint(data, at, end), 0, _MALFORMED
    if start == _MALFORMED or not 8 <= tag < 2**32:
        return 0, 0, 0, _MALFORMED
    if tag % 8 == _VARINT:
        number, stop = _varint(data, start, end)
    elif tag % 8 == _BYTES:
        length, start = _varint(data, start, end)
        stop = start + length if start != _MALFORMED and 0 <= length <= end - start else _MALFORMED
    elif tag % 8 == _FIXED64 and start + 8 <= end:
        for i in range(8):
            number |= int(data[start + i]) << (8 * i)
        stop = start + 8
    elif tag % 8 == _FIXED32 and start + 4 <= end:
        stop = start + 4
    return tag, number, start, stop


@kernel
def _varint(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """Return a number of up to ten bytes of seven bits, and where it ends or else _MALFORMED."""
    number = 0
    for i in range(min(end - at, 10)):
        number |= int(data[at + i] & 0x7F) << (7 * i)
        if data[at + i] < 0x80:
            return number, at + i + 1
    return 0, _MALFORMED
