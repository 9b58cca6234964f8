"""Writes one series to its own stream. Times identify samples, so resending them is harmless."""

from dataclasses import dataclass, replace

import numpy as np

from henka.ingest.intake import Intake, Plan, Read, reconfigured
from henka.ingest.overlap import retained_since
from henka.schema.errors import InvalidInputError, NoSuchStreamError
from henka.schema.matching import as_bytes
from henka.schema.observations import Rows
from henka.series.rules import Target
from henka.streams.stream import Stream


@dataclass(slots=True)
class Samples(Intake):
    """The intake for a series that has its own stream: one request's samples of it."""

    name: str
    target: Target
    rows: Rows  # with strictly increasing times
    backfill: bool
    conflicts: int = 0  # samples with the time of an earlier one in the request, but another value

    @classmethod
    def of(cls, target: Target, rows: Rows, backfill: bool) -> "Samples":
        """Sort samples by time, and keep the first of those that share a time."""
        if len(rows) == 1 or (np.diff(rows["time"]) > 0).all():
            return cls(target.stream, target, rows, backfill)
        times, bits = rows["time"], rows["value"].view(np.int64)
        kept, order = rows[np.unique(times, return_index=True)[1]], np.lexsort((bits, times))
        distinct = 1 + np.count_nonzero(np.diff(times[order]) | np.diff(bits[order]))
        return cls(target.stream, target, kept, backfill, int(distinct) - len(kept))

    @property
    def size(self) -> int:
        return len(self.rows)

    async def plan(self, stream: Stream, read: Read) -> Plan:
        """Plan to append the samples past the stream's end. The others are duplicates or late."""
        progress, rows = stream.progress, self.rows
        if stream.config.channels:
            raise InvalidInputError("name", "is taken by a stream of several channels")
        stream.detector.check_timing(rows)
        stream = await with_current_rules(stream, self.target, read)
        old = int(rows["time"].searchsorted(progress.newest_time, "right"))
        duplicates = 0
        if old:
            held = (await retained_since(progress, rows["time"][0], old, read)).rows
            places = held["time"].searchsorted(rows["time"][:old])
            duplicates = int(np.sum(as_bytes(held[places]) == as_bytes(rows[:old])))
        return Plan(
            stream,
            rows[old:],
            duplicates,
            late=old - duplicates + self.conflicts,
            backfill=self.backfill,
        )


@dataclass(slots=True)
class StaleMarker(Intake):
    """The intake that records that a stream's series has ended, so that it is not missed."""

    name: str
    time: int

    async def plan(self, stream: Stream, read: Read) -> Plan:
        if stream.is_new:
            raise NoSuchStreamError(self.name)
        is_news = self.time > stream.progress.newest_time and not stream.progress.has_ended
        return Plan.without_rows(replace(stream, ends=True), alters=is_news)


async def with_current_rules(stream: Stream, target: Target, read: Read) -> Stream:
    """Give a stream the default settings that the rules now assign. A user's settings prevail.

    The first time, also add the series' labels and, if the stream is new, let it expire.
    """
    if stream.config.defaults == target.defaults:
        return stream
    changes: dict[str, object] = {"defaults": target.defaults}
    if not stream.config.defaults:
        changes |= {"labels": target.labels | stream.config.labels, "expires": stream.is_new}
    return await reconfigured(stream, changes, read)
