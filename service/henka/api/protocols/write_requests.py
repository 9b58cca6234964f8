"""Finds the target streams of a remote-write request's series, and tallies what is skipped."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
from google.protobuf.message import DecodeError
from pydantic import TypeAdapter, ValidationError

from henka.api.protocols.protobuf import Label, TimeSeries
from henka.api.protocols.write_bodies import Decoded
from henka.schema.names import MAX_LABELS, LabelName, LabelValue
from henka.series.intakes import Gathered
from henka.series.routes import INVALID, Route, Routes
from henka.series.rules import Rules
from henka.turns import in_parts, in_turns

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

    def add(self, route: Route, series: np.void) -> None:
        """Count what is not to be stored of a series."""
        *_, samples, rows, stale, histograms, ended = series.item()
        if route is INVALID:
            self.refuse(samples, _BAD_LABELS)
        elif not route.streams:
            self.skipped["dropped"] += samples + histograms
        else:
            self.skipped.update(stale=stale, histogram=histograms)
            self.ended |= dict.fromkeys(route.streams if stale else (), ended)
            if mistimed := samples - rows - stale:
                self.refuse(mistimed, f"{route.series}: a time is before 1970, or over a day ahead")

    def refuse(self, samples: int, reason: str, outcome: str = "invalid") -> None:
        """Count samples as skipped, and record the reason for the response."""
        self.skipped[outcome] += samples
        self.reasons.append(reason)


class WriteReader:
    """Looks up where series go. It remembers that in up to `limit_bytes`."""

    def __init__(self, rules: Rules, limit_bytes: int) -> None:
        self._routes = Routes(rules, _decode_labels, limit_bytes)

    async def read(self, decoded: Decoded, backfill: bool, tally: Tally) -> Gathered:
        """Gather the samples that are to be stored, and tally the rest."""
        series, routes = decoded.series, await self._routes_of(decoded)
        is_odd = (series["samples"] > series["rows"]) | (series["histograms"] > 0)
        is_odd |= np.array([not (each.stream or each.joins) for each in routes], bool)
        async for i in in_turns(np.flatnonzero(is_odd).tolist()):
            tally.add(routes[i], series[i])
        return await Gathered.of(self._routes, routes, series["rows"], decoded.rows, backfill)

    async def _routes_of(self, decoded: Decoded) -> list[Route]:
        message, series, _ = decoded
        # Too many labels are taken for none, without a look at them.
        stops = np.where(series["labels"] > MAX_LABELS, 0, series["stop"])
        routes: list[Route] = []
        async for part in in_parts(range(len(series))):
            spans = (each[part[0] : part[-1] + 1].tolist() for each in (series["first"], stops))
            keys = [message[first:stop] for first, stop in zip(*spans, strict=True)]
            if len(known := list(filter(None, map(self._routes.known, keys)))) < len(keys):
                known = [self._routes.find(key) async for key in in_turns(keys)]
            routes += known
        return routes


def _decode_labels(key: bytes) -> dict[str, str] | None:
    """Decode a series' labels and sort them by name. Return None if they are invalid.

    Empty labels are dropped, since Prometheus treats them as absent.
    """
    try:
        encoded = TimeSeries.FromString(key).labels
        pairs = sorted((label.name, label.value) for label in map(Label.FromString, encoded))
        labels = _LABELS.validate_python(dict(pairs))
    except (DecodeError, ValidationError):
        return None
    return {name: text for name, text in pairs if text} if len(labels) == len(pairs) else None
