"""Finds the target streams of a remote-write request's series, and tallies what is skipped."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from google.protobuf.message import DecodeError
from pydantic import TypeAdapter, ValidationError

from henka.api.offload.write_jobs import Series
from henka.api.problems import Problem
from henka.api.protocols.protobuf import Label
from henka.schema.names import MAX_LABELS, LabelName, LabelValue
from henka.series.rules import Rules, Target

TARGET_CACHE_BYTES = 64 * 2**20  # the cache of series' targets is emptied when it outgrows this
_LABELS = TypeAdapter(dict[LabelName, LabelValue])
_BAD_LABELS = (
    f"a series needs 1 to {MAX_LABELS} labels in UTF-8, with distinct names of up to "
    "200 characters and values of up to 2,000"
)


@dataclass
class Tally:
    """What became of a request's samples, other than those that are to be stored."""

    ended: dict[str, int] = field(default_factory=dict)  # the time of each stream's stale marker
    skipped: Counter[str] = field(default_factory=Counter)  # samples, by outcome
    # Why samples were refused, for the 400 response.
    reasons: list[str] = field(default_factory=list)
    outage: Problem | None = None  # why some could not be stored for now

    def add(self, targets: list[Target], series: Series) -> None:
        if series.stale:
            self.skipped["stale"] += len(series.stale)
            self.ended |= {each.stream: series.stale[-1] for each in targets}
        if series.mistimed:
            reason = f"{targets[0].series}: a time is before 1970, or over a day ahead"
            self.refuse(series.mistimed, reason)
        if series.histograms:
            self.skipped["histogram"] += series.histograms

    def refuse(self, samples: int, reason: str, outcome: str = "invalid") -> None:
        """Count samples as skipped, and record the reason for the response."""
        self.skipped[outcome] += samples
        self.reasons.append(reason)


class WriteReader:
    """Looks up series' targets, and caches them by their encoded labels."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._target_cache: dict[tuple[bytes, ...], list[Target] | None] = {}
        self._cache_bytes_left = TARGET_CACHE_BYTES

    def read(self, decoded: Iterable[Series], tally: Tally) -> Iterator[tuple[list[Target], bytes]]:
        """Yield each series' targets and valid samples. Either may be empty."""
        for series in decoded:
            targets = self._target_cache.get(series.labels) or self._targets(series.labels)
            if targets is None:
                tally.refuse(series.samples, _BAD_LABELS)
            elif not targets:
                tally.skipped["dropped"] += series.samples + series.histograms
            else:
                tally.add(targets, series)
            yield targets or [], series.rows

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
