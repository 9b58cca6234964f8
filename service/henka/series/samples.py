"""One series' samples as its own stream. A sample is known by its time, so resends are harmless."""

from dataclasses import dataclass

import numpy as np

from henka.ingest.intake import Plan, Read, reconfigured
from henka.ingest.overlap import retained_since
from henka.schema.errors import InvalidInputError
from henka.schema.matching import as_bytes
from henka.schema.observations import Rows, one_row, row_type
from henka.schema.times import UNTIMED
from henka.series.rules import Target
from henka.streams.stream import Stream

Sample = tuple[int, float]  # microseconds, and a checked value or NaN


@dataclass(slots=True)
class Samples:
    name: str
    target: Target
    rows: Rows  # each later than the one before
    backfill: bool
    clashes: int = 0  # samples at the time of an earlier one, with another value

    @classmethod
    def of(cls, target: Target, samples: list[Sample], backfill: bool) -> "Samples":
        if len(samples) == 1:
            return cls(target.stream, target, one_row(samples[0][1], samples[0][0]), backfill)
        rows = np.array(sorted(dict(reversed(samples)).items()), row_type(1))
        rows["value"] += 0.0
        distinct = {(at, repr(value + 0.0)) for at, value in samples}
        return cls(target.stream, target, rows, backfill, len(distinct) - len(rows))

    @property
    def size(self) -> int:
        return len(self.rows)

    def plainly_new(self, stream: Stream) -> Rows | None:
        config, newest = stream.config, stream.progress.newest_time
        fits = config.defaults == self.target.defaults and not (config.channels or self.clashes)
        return self.rows if fits and UNTIMED < newest < self.rows["time"].item(0) else None

    async def plan(self, stream: Stream, read: Read) -> Plan:
        progress, rows = stream.progress, self.rows
        if stream.config.channels:
            raise InvalidInputError("name", "is taken by a stream of several channels")
        stream.detector.check_timing(rows)
        stream = await adopted(stream, self.target, read)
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
            late=old - duplicates + self.clashes,
            backfill=self.backfill,
        )


async def adopted(stream: Stream, target: Target, read: Read) -> Stream:
    """Under the rules as they now are. What a user has set still prevails."""
    if stream.config.defaults == target.defaults:
        return stream
    changes: dict[str, object] = {"defaults": target.defaults}
    if not stream.config.defaults:
        changes |= {"labels": target.labels | stream.config.labels, "expires": stream.is_new}
    return await reconfigured(stream, changes, read)
