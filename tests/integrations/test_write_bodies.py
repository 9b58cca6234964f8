"""The compiled reader of remote-write bodies, against the protobuf library."""

import math
import struct
import time
from random import Random

import pytest
from cramjam import snappy
from fastapi import HTTPException
from google.protobuf.message import DecodeError

from henka.api.protocols.protobuf import TimeSeries, WriteRequest
from henka.api.protocols.write_bodies import decode_series
from henka.schema.observations import pack_row
from tests.remote_write import STALE, packed

VALUES = [0.0, -0.0, 1.5, -1e50, 1e51, math.inf, math.nan, -math.nan, STALE, 5e-324]
MILLISECONDS = [0, 1, -1, 1_700_000_000_000, 2**62, -(2**63)]


def plainly(message):
    found, latest = [], (time.time() + 86_400) * 1000
    for entry in WriteRequest.FromString(message).timeseries:
        live = [s for s in entry.samples if struct.pack("d", s.value) != struct.pack("d", STALE)]
        rows = [
            pack_row(s.value if abs(s.value) <= 1e50 else math.nan, 1000 * s.timestamp)
            for s in live
            if 0 <= s.timestamp <= latest
        ]
        counts = len(entry.samples), len(entry.samples) - len(live), len(entry.histograms)
        found.append((list(entry.labels), b"".join(rows), *counts))
    return found


def quickly(message):
    decoded, found, end = decode_series(bytes(snappy.compress_raw(message))), [], 0
    for first, stop, labels, samples, rows, stale, histograms, _ in decoded.series.tolist():
        encoded = list(TimeSeries.FromString(message[first:stop]).labels)
        assert len(encoded) == labels
        start, end = end, end + rows
        found.append((encoded, decoded.rows[start:end].tobytes(), samples, stale, histograms))
    return found


def message_of(random):
    """Its fields come in any order, and among some of each wire type that are unknown."""
    unknown = [b"\x18\x85\x01", b"\x1a\x02ab", b"\x3dxxxx", b"\x39xxxxxxxx"]

    def field():
        sample = {"value": random.choice(VALUES), "timestamp": random.choice(MILLISECONDS)}
        parts = {"labels": packed({"é": "b" * random.choice([0, 130])})}, {"samples": [sample]}
        known = [TimeSeries(**e).SerializeToString() for e in (*parts, {"histograms": [b"h"]})]
        return random.choice([*known * 3, *unknown])

    def entry():
        content = b"".join(field() for _ in range(random.randrange(7)))
        return TimeSeries(labels=[content]).SerializeToString()  # which is field 1, as it should be

    return b"".join(entry() + random.choice([b"", *unknown]) for _ in range(random.randrange(4)))


@pytest.mark.parametrize("damaged", [False, True])
def test_it_reads_and_refuses_what_the_library_does(damaged):
    refused = 0
    for seed in range(3000):
        message = bytearray(message_of(random := Random(seed)))
        if damaged and message:
            # No byte is made the start of a group, which only the library would skip.
            message[random.randrange(len(message))] = random.choice(
                [0, 1, 8, 10, 18, 127, 128, 255]
            )
            message = message[: random.choice([None, None, random.randrange(len(message))])]
        try:
            wanted = plainly(bytes(message))
        except DecodeError:
            refused += 1
            with pytest.raises(HTTPException, match=r"not a prometheus\.WriteRequest"):
                quickly(bytes(message))
        else:
            assert quickly(bytes(message)) == wanted
    assert refused > 300 if damaged else not refused
