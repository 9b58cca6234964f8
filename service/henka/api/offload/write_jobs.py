"""The job that decodes a remote-write body into series of packed samples."""

import math
import struct
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import cramjam
from fastapi import HTTPException
from google.protobuf.message import DecodeError

from henka.api.admission import MAX_BODY_BYTES
from henka.api.bodies import MAX_BATCH_ROWS, MAX_SECONDS_AHEAD
from henka.api.protocols.protobuf import WriteRequest
from henka.schema.names import MAX_LABELS
from henka.schema.observations import LARGEST_VALUE, pack_row

STALE = struct.pack("<Q", 0x7FF0000000000002)  # the NaN with which Prometheus marks a series' end
PIECE_SAMPLES = 500  # a longer series is yielded in pieces
_NOT_SNAPPY = "the body is not in Snappy's block format"
_ADVICE = "lower max_samples_per_send"


class Series(NamedTuple):
    labels: tuple[bytes, ...]  # as encoded; of too many, only one more than the limit
    samples: int  # all of them, whether valid or not
    rows: bytes  # the valid samples
    stale: list[int]  # the times of its staleness markers
    mistimed: int  # samples from before 1970, or from over a day ahead
    histograms: int


def decompressed_size(body: bytes) -> int:
    try:
        size: int = cramjam.snappy.decompress_raw_len(body)
    except cramjam.DecompressionError:
        raise HTTPException(400, _NOT_SNAPPY) from None
    if size > MAX_BODY_BYTES:
        limit = f"{MAX_BODY_BYTES >> 20} MiB"
        raise HTTPException(413, f"the body is over {limit} once decompressed; {_ADVICE}")
    return size


def decode_series(body: bytes) -> Iterator[Series]:
    """Decode a body that has passed `decompressed_size`."""
    try:
        entries = WriteRequest.FromString(bytes(cramjam.snappy.decompress_raw(body))).timeseries
    except cramjam.DecompressionError:
        raise HTTPException(400, _NOT_SNAPPY) from None
    except DecodeError:
        raise HTTPException(400, "the body is not a prometheus.WriteRequest") from None
    count, latest = 0, (time.time() + MAX_SECONDS_AHEAD) * 1000
    for entry in entries:
        given, histograms = entry.samples, len(entry.histograms)
        if max(count := count + len(given), len(entries)) > MAX_BATCH_ROWS:
            reason = f"the request has over {MAX_BATCH_ROWS:,} series or samples; {_ADVICE}"
            raise HTTPException(413, reason)
        labels = tuple(entry.labels[: MAX_LABELS + 1])
        for start in range(0, len(given) or 1, PIECE_SAMPLES):
            piece = given[start : start + PIECE_SAMPLES]
            yield _series(labels, piece, latest, 0 if start else histograms)


def _series(labels: tuple[bytes, ...], given: list[Any], latest: float, histograms: int) -> Series:
    """Pack samples that lie from 1970 to `latest`, in Unix milliseconds.

    A NaN, an infinity or a value that is too large becomes a missing value, but a staleness marker
    is only noted.
    """
    rows, stale = [], []
    for sample in given:
        value, milliseconds = sample.value, sample.timestamp
        if not abs(value) <= LARGEST_VALUE:
            if struct.pack("<d", value) == STALE:
                stale.append(milliseconds * 1000)
                continue
            value = math.nan
        if 0 <= milliseconds <= latest:
            rows.append(pack_row(value, milliseconds * 1000))
    mistimed = len(given) - len(rows) - len(stale)
    return Series(labels, len(given), b"".join(rows), stale, mistimed, histograms)
