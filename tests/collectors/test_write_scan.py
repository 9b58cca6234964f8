"""The compiled reader of remote-write bodies, against the protobuf library."""

import math
import struct
from random import Random

import pytest
from cramjam import snappy
from google.protobuf.message import DecodeError

from henka.collectors.messages import TimeSeries, WriteRequest
from henka.collectors.remote_write import describe_v2, scanned
from henka.series.decoded import BodyError
from tests.remote_write import STALE, V2, packed

VALUES = [0.0, -0.0, 1.5, -1e50, 1e51, math.inf, math.nan, -math.nan, STALE, 5e-324]
MILLISECONDS = [0, 1, -1, 1_700_000_000_000, 2**62, -(2**63)]
UNKNOWN = [b"\x40\x85\x01", b"\x42\x02ab", b"\x3dxxxx", b"\x39xxxxxxxx"]


def rows_of(entry):
    times = (1000 * min(max(each.timestamp, -1), 2**52) for each in entry.samples)
    return b"".join(
        struct.pack("<qd", t, s.value) for t, s in zip(times, entry.samples, strict=True)
    )


def plainly(message):
    entries = WriteRequest.FromString(message).timeseries
    return [(list(each.labels), rows_of(each), list(each.histograms)) for each in entries]


def quickly(message):
    scan, found, end = scanned(bytes(snappy.compress_raw(message)), is_v2=False), [], 0
    for i, (first, stop, labels, samples, _, _) in enumerate(scan.series.tolist()):
        encoded = list(TimeSeries.FromString(message[first:stop]).labels)
        assert len(encoded) == labels
        start, end = end, end + samples
        histograms = [message[a:b] for owner, a, b in scan.spans.tolist() if owner == i]
        found.append((encoded, scan.rows[start:end].tobytes(), histograms))
    return found


def sample_of(random):
    return {"value": random.choice(VALUES), "timestamp": random.choice(MILLISECONDS)}


def message_of(random):
    """Its fields come in any order, and among some of each wire type that are unknown."""

    def field():
        parts = (
            {"labels": packed({"é": "b" * random.choice([0, 130])})},
            {"samples": [sample_of(random)]},
        )
        known = [TimeSeries(**e).SerializeToString() for e in (*parts, {"histograms": [b"h"]})]
        return random.choice([*known * 3, *UNKNOWN])

    def entry():
        content = b"".join(field() for _ in range(random.randrange(7)))
        return TimeSeries(labels=[content]).SerializeToString()  # which is field 1, as it should be

    return b"".join(entry() + random.choice([b"", *UNKNOWN]) for _ in range(random.randrange(4)))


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
            with pytest.raises(BodyError, match=r"not a prometheus\.WriteRequest"):
                quickly(bytes(message))
        else:
            assert quickly(bytes(message)) == wanted
    assert refused > 300 if damaged else not refused


def test_version_2_gives_the_labels_that_its_symbols_spell():
    for seed in range(300):
        random, request = Random(seed), V2["Request"]()
        request.symbols.extend(["", *(f"é{i}" * random.choice([1, 90]) for i in range(200))])
        for _ in range(random.randrange(5)):
            request.timeseries.add(
                labels_refs=random.sample(range(201), 2 * random.randrange(5)),
                samples=[sample_of(random) for _ in range(random.randrange(3))],
                metadata={"type": random.randrange(4), "help_ref": 7},
            )
        body = bytes(snappy.compress_raw(request.SerializeToString() + random.choice(UNKNOWN)))
        decoded = scanned(body, is_v2=True).decoded()
        assert decoded.rows.tobytes() == b"".join(map(rows_of, request.timeseries))
        for key, entry in zip(decoded.keys, request.timeseries, strict=True):
            texts = [request.symbols[each] for each in entry.labels_refs]
            kind = ["", "counter", "gauge", ""][entry.metadata.type]
            assert describe_v2(key)[:2] == (dict(zip(texts[::2], texts[1::2], strict=True)), kind)
