"""Parses a remote-write body into series, each with its samples and their target streams."""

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
from henka.api.bodies import MAX_BATCH_ROWS, MAX_SECONDS_AHEAD
from henka.api.protobuf import Label, WriteRequest
from henka.schema.names import MAX_LABELS, LabelName, LabelValue
from henka.schema.observations import LARGEST_VALUE
from henka.series.rules import Rules, Target
from henka.series.samples import Sample

STALE = struct.pack("<Q", 0x7FF0000000000002)  # the NaN with which Prometheus marks a series' end
TARGET_CACHE_BYTES = 64 * 2**20  # the cache of series' targets is emptied when it outgrows this
_LABELS = TypeAdapter(dict[LabelName, LabelValue])
_BAD_LABELS = (
    f"a series needs 1 to {MAX_LABELS} labels in UTF-8, with distinct names of up to "
    "200 characters and values of up to 2,000"
)


@dataclass
class ParsedWrite:
    """A request's usable series, with a tally of the samples that were skipped."""

    series: list[tuple[list[Target], list[Sample]]] = field(default_factory=list)
    ended: dict[str, int] = field(default_factory=dict)  # the time of each stream's stale marker
    skipped: Counter[str] = field(default_factory=Counter)  # samples, by outcome
    # Why samples were refused, for the 400 response.
    reasons: list[str] = field(default_factory=list)

    def refuse(self, samples: int, reason: str, outcome: str = "invalid") -> None:
        """Count samples as skipped, and record the reason for the response."""
        self.skipped[outcome] += samples
        self.reasons.append(reason)


class WriteReader:
    """Parses remote-write bodies, and caches each series' targets by its encoded labels."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._target_cache: dict[tuple[bytes, ...], list[Target] | None] = {}
        self._cache_bytes_left = TARGET_CACHE_BYTES

    def read(self, body: bytes) -> ParsedWrite:
        parsed, count = ParsedWrite(), 0
        latest = (time.time() + MAX_SECONDS_AHEAD) * 1000
        for entry in _decode_series(body):
            key, given = tuple(entry.labels[:]), entry.samples
            if (count := count + len(given)) > MAX_BATCH_ROWS:
                raise _too_many()
            targets = self._target_cache.get(key) or self._targets(key)
            if targets is None:
                parsed.refuse(len(given), _BAD_LABELS)
            elif not targets:
                parsed.skipped["dropped"] += len(given) + len(entry.histograms)
            elif samples := _valid_samples(given[:], latest, targets, parsed):
                parsed.series.append((targets, samples))
            elif entry.histograms:
                parsed.skipped["histogram"] += len(entry.histograms)
        return parsed

    def _targets(self, key: tuple[bytes, ...]) -> list[Target] | None:
        """Look up or work out a series' targets. Return None if its labels are invalid."""
        if key in self._target_cache:
            return self._target_cache[key]
        if not (labels := _decode_labels(key)):
            return None
        # This is an estimate of the memory that the new entry takes.
        self._cache_bytes_left -= 800 + sum(3 * len(label) + 200 for label in key)
        if self._cache_bytes_left < 0:
            self._target_cache, self._cache_bytes_left = {}, TARGET_CACHE_BYTES
        return self._target_cache.setdefault(key, self._rules.targets(labels))


def _decode_series(body: bytes) -> list[Any]:
    try:
        if cramjam.snappy.decompress_raw_len(body) > MAX_BODY_BYTES:
            limit = f"{MAX_BODY_BYTES >> 20} MiB"
            raise HTTPException(413, f"the body is over {limit} once decompressed; {_ADVICE}")
        entries = WriteRequest.FromString(bytes(cramjam.snappy.decompress_raw(body))).timeseries
    except cramjam.DecompressionError:
        raise HTTPException(400, "the body is not in Snappy's block format") from None
    except DecodeError:
        raise HTTPException(400, "the body is not a prometheus.WriteRequest") from None
    if len(entries) > MAX_BATCH_ROWS:
        raise _too_many()
    return list(entries[:])


_ADVICE = "lower max_samples_per_send"


def _too_many() -> HTTPException:
    return HTTPException(
        413, f"the request has over {MAX_BATCH_ROWS:,} series or samples; {_ADVICE}"
    )


def _decode_labels(key: tuple[bytes, ...]) -> dict[str, str] | None:
    """Decode a series' labels and sort them by name. Return None if they are invalid.

    Empty labels are dropped, since Prometheus treats them as absent.
    """
    if len(key) > MAX_LABELS:
        return None
    try:
        pairs = sorted((label.name, label.value) for label in map(Label.FromString, key))
        labels = _LABELS.validate_python(dict(pairs))
    except (DecodeError, ValidationError):
        return None
    return {name: text for name, text in pairs if text} if len(labels) == len(pairs) else None


def _valid_samples(
    given: list[Any], latest: float, targets: list[Target], parsed: ParsedWrite
) -> list[Sample]:
    """Convert a series' samples, and count in `parsed` those that are skipped.

    A NaN, an infinity or a value that is too large becomes a missing value, but a staleness marker
    is only noted. A sample from before 1970 or after `latest`, in Unix milliseconds, is refused.
    """
    samples = []
    for sample in given:
        value, milliseconds = sample.value, sample.timestamp
        if not abs(value) <= LARGEST_VALUE:
            if struct.pack("<d", value) == STALE:
                parsed.skipped["stale"] += 1
                parsed.ended |= {each.stream: milliseconds * 1000 for each in targets}
                continue
            value = math.nan
        if 0 <= milliseconds <= latest:
            samples.append((milliseconds * 1000, value))
        else:
            parsed.refuse(1, f"{targets[0].series}: a time is before 1970, or over a day ahead")
    return samples
