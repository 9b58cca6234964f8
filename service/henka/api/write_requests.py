"""A remote-write body as series, each with its samples and the streams that they go to."""

import math
import struct
import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import cramjam
from fastapi import HTTPException
from google.protobuf.message import DecodeError
from pydantic import TypeAdapter, ValidationError

from henka.api.admission import MAX_BODY_BYTES
from henka.api.bodies import MAX_BATCH, MAX_SECONDS_AHEAD
from henka.api.protobuf import Label, WriteRequest
from henka.schema.names import MAX_LABELS, LabelName, LabelValue
from henka.schema.observations import LARGEST_VALUE
from henka.series.rules import Rules, Target
from henka.series.samples import Sample

STALE = struct.pack("<Q", 0x7FF0000000000002)
KNOWN_BYTES = 64 * 2**20  # for the series whose targets are remembered
_LABELS = TypeAdapter(dict[LabelName, LabelValue])
_BAD_LABELS = (
    f"a series needs 1 to {MAX_LABELS} labels in UTF-8, with distinct names of up to "
    "200 characters and values of up to 2,000"
)


@dataclass
class Reading:
    series: list[tuple[list[Target], list[Sample]]] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)  # samples, by outcome
    complaints: list[str] = field(default_factory=list)

    def refuse(self, samples: int, reason: str, outcome: str = "invalid") -> None:
        self.skipped[outcome] += samples
        self.complaints.append(reason)


class WriteReader:
    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._known: dict[tuple[bytes, ...], list[Target] | None] = {}
        self._room = KNOWN_BYTES

    def read(self, body: bytes) -> Reading:
        reading, count = Reading(), 0
        latest = (time.time() + MAX_SECONDS_AHEAD) * 1000
        for entry in _decoded(body):
            key, given = tuple(entry.labels[:]), entry.samples
            if (count := count + len(given)) > MAX_BATCH:
                raise _too_many()
            targets = self._known.get(key) or self._targets(key)
            if targets is None:
                reading.refuse(len(given), _BAD_LABELS)
            elif not targets:
                reading.skipped["dropped"] += len(given) + len(entry.histograms)
            elif samples := _samples(given[:], latest, targets[0].series, reading):
                reading.series.append((targets, samples))
            elif entry.histograms:
                reading.skipped["histogram"] += len(entry.histograms)
        return reading

    def _targets(self, key: tuple[bytes, ...]) -> list[Target] | None:
        if key in self._known:
            return self._known[key]
        if not (labels := _labels(key)):
            return None
        self._room -= 800 + sum(3 * len(label) + 200 for label in key)
        if self._room < 0:
            self._known, self._room = {}, KNOWN_BYTES
        return self._known.setdefault(key, self._rules.targets(labels))


def _decoded(body: bytes) -> list[Any]:
    try:
        if cramjam.snappy.decompress_raw_len(body) > MAX_BODY_BYTES:
            limit = f"{MAX_BODY_BYTES >> 20} MiB"
            raise HTTPException(413, f"the body is over {limit} once decompressed; {_ADVICE}")
        entries = WriteRequest.FromString(bytes(cramjam.snappy.decompress_raw(body))).timeseries
    except cramjam.DecompressionError:
        raise HTTPException(400, "the body is not in Snappy's block format") from None
    except DecodeError:
        raise HTTPException(400, "the body is not a prometheus.WriteRequest") from None
    if len(entries) > MAX_BATCH:
        raise _too_many()
    return list(entries[:])


_ADVICE = "lower max_samples_per_send"


def _too_many() -> HTTPException:
    return HTTPException(413, f"the request has over {MAX_BATCH:,} series or samples; {_ADVICE}")


def _labels(key: tuple[bytes, ...]) -> dict[str, str] | None:
    """By name, and without empty ones, which Prometheus takes for absent."""
    if len(key) > MAX_LABELS:
        return None
    try:
        pairs = sorted((label.name, label.value) for label in map(Label.FromString, key))
        labels = _LABELS.validate_python(dict(pairs))
    except (DecodeError, ValidationError):
        return None
    return {name: text for name, text in pairs if text} if len(labels) == len(pairs) else None


def _samples(given: list[Any], latest: float, series: str, reading: Reading) -> list[Sample]:
    """An infinity or a NaN is a missing value. The NaN that marks a series' end is no sample."""
    samples = []
    for sample in given:
        value, milliseconds = sample.value, sample.timestamp
        if not abs(value) <= LARGEST_VALUE:
            if struct.pack("<d", value) == STALE:
                reading.skipped["stale"] += 1
                continue
            value = math.nan
        if 0 <= milliseconds <= latest:
            samples.append((milliseconds * 1000, value))
        else:
            reading.refuse(1, f"{series}: a time is before 1970, or over a day ahead")
    return samples
