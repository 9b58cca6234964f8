"""Writes one series to its own stream. Times identify samples, so resending them is harmless."""

import time
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from henka.ingest.intake import Intake, Plan, Read, reconfigured
from henka.ingest.overlap import retained_since
from henka.schema.errors import InvalidInputError, NoSuchStreamError
from henka.schema.matching import as_bytes
from henka.schema.observations import Rows, column_of, pack_row, row_type, unpack_rows
from henka.series.arrivals import Arrival
from henka.series.cells import samples_in
from henka.series.decoded import are_stale
from henka.series.kinds import JUDGED_VALUES, becomes_counter, stays_counter
from henka.series.ordering import Advance, Kept, Position, lead_minutes, released
from henka.series.targets import Target
from henka.streams.head import Progress
from henka.streams.stream import Stream

# A stream's `waiting`: which of a histogram's statistics it has, and what its series keeps.
_WAITING = TypeAdapter(tuple[int, Kept])


@dataclass(slots=True)
class Samples(Intake):
    """The intake for a series that has its own stream: one request's samples of it."""

    name: str
    target: Target
    arrival: Arrival
    reset_time: int = 0  # when a counter last began at 0, if that is known

    @property
    def size(self) -> int:
        """The number of samples. The first of a histogram's streams answers for them all."""
        return self.arrival.size if self.target.answers else 0

    async def plan(self, stream: Stream, read: Read) -> Plan:
        """Plan to append the samples that are ready, and to hold those that must wait."""
        if stream.config.channels:
            raise InvalidInputError("name", "is taken by a stream of several channels")
        if stream.is_new and not self.arrival.has_values:
            raise NoSuchStreamError(self.name)
        stream.detector.check_timing(self.arrival.cells)
        position, _ = _position_of(stream.progress)
        advance = self._with_reset(stream).advance(position, time.time())
        rows = statistic_of(advance.rows, self.target.statistic)
        is_counter = await _is_counter(stream, rows, self.target, read)
        stream = await with_current_rules(stream, self.target, read, is_counter)
        repeats, late = await _count_old(stream.progress, advance.old, self.arrival, read)
        skipped = Counter(advance.skipped) + Counter(
            {"replica" if self.target.replica else "late": late}
        )
        return _plan_of(stream, position, advance, self.target.statistic)._replace(
            duplicates=advance.duplicates + repeats,
            skipped=dict(skipped) if self.target.answers else {},
        )

    def _with_reset(self, stream: Stream) -> Arrival:
        """Put a 0 before the samples of a counter that has begun anew, if no fall shows that."""
        cells, counters = self.arrival.cells, stream.detector.counters
        if not (counters and stream.progress.newest_time < self.reset_time):
            return self.arrival
        first, total = cells.item(cells["time"].argmin())
        if not (self.reset_time < first and total >= counters.totals[0] > 0):
            return self.arrival
        zero = pack_row(0.0, self.reset_time)
        return replace(self.arrival, cells=unpack_rows(1, zero, cells.tobytes()), last=None)


def plan_release(stream: Stream, now: float) -> Plan:
    """Plan to append the samples that a stream of one series holds."""
    position, statistic = _position_of(stream.progress)
    advance = released(position, now)
    return _plan_of(stream, position, advance, statistic)._replace(skipped=advance.skipped)


def statistic_of(rows: Rows, statistic: int) -> Rows:
    """Select one of a histogram's statistics. A plain series' rows are its statistic 0."""
    if rows.dtype == row_type(1):
        return rows
    selected = np.empty(len(rows), row_type(1))
    selected["time"], selected["value"] = rows["time"], column_of(rows, statistic)
    return selected


async def with_current_rules(
    stream: Stream, target: Target, read: Read, is_counter: bool = False
) -> Stream:
    """Give a stream the default settings that the rules now assign. A user's settings prevail.

    The first time, also add the series' labels and, if the stream is new, let it expire.
    """
    config = stream.config
    if (config.defaults, config.is_counter) == (target.defaults, is_counter):
        return stream
    changes: dict[str, Any] = {"defaults": target.defaults, "is_counter": is_counter}
    if not config.defaults:
        changes |= {"labels": target.labels | config.labels, "source": target.source}
        changes |= {"expires": stream.is_new}
    return await reconfigured(stream, changes, read)


async def _is_counter(stream: Stream, rows: Rows, target: Target, read: Read) -> bool:
    """Decide how to read a series from these rows on, if need be by its values.

    A counter is judged again whenever it falls, and a gauge whenever its history is at hand. Every
    alarm needs that history, so none is raised before.
    """
    config, detector, values = stream.config, stream.detector, rows["value"]
    if "counter" in target.defaults or "counter" in config.settings:
        return bool(target.defaults.get("counter", config.is_counter))
    is_counter = detector.settings.counter if stream.progress.count else bool(target.suffix)
    if not is_counter:
        return not detector.history.is_shed and becomes_counter(
            np.concatenate([detector.history.rows["value"][-JUDGED_VALUES:], values]), target.suffix
        )
    totals = np.concatenate([detector.counters.totals if detector.counters else [], values])
    if not (np.diff(totals[~np.isnan(totals)]) < 0).any():
        return True
    if count := stream.progress.count:
        earlier = await read(max(count - JUDGED_VALUES, 0), JUDGED_VALUES)
        values = np.concatenate([earlier.rows["value"], values])
    return stays_counter(values, target.suffix)


def _position_of(progress: Progress) -> tuple[Position, int]:
    """Read a series' position, and its statistic, from its stream's head."""
    statistic, kept = _WAITING.validate_python(progress.waiting or (0, Kept()))
    position = Position(
        newest_time=progress.newest_time,
        taken=progress.count,
        steps=progress.steps,
        lead_minutes=lead_minutes(progress.newest_time, progress.arrived or 0.0),
        has_ended=progress.has_ended,
        replica=progress.replica,
        hold=progress.hold,
        kept=kept,
    )
    return position, statistic


def _plan_of(stream: Stream, before: Position, advance: Advance, statistic: int) -> Plan:
    after, kept = advance.position, advance.position.kept
    waiting = (statistic, kept) if kept.held or kept.layout else None
    progress = replace(stream.progress, replica=after.replica, hold=after.hold, waiting=waiting)
    return Plan(
        replace(stream, progress=progress, ends=advance.ends),
        statistic_of(advance.rows, statistic),
        alters=after != before,
        backfill=advance.backfill,
    )


async def _count_old(
    progress: Progress, old: Rows, arrival: Arrival, read: Read
) -> tuple[int, int]:
    """Count the samples before a stream's end that repeat its rows, and those that are late.

    Of a histogram, only the time can be compared. An old stale marker is neither.
    """
    if not len(old) or not len(old := old[~are_stale(column_of(old, -1))]):
        return 0, 0
    held = (await retained_since(progress, old["time"].min(), len(old), read)).rows
    same = held[held["time"].searchsorted(old["time"])]
    repeats = same["time"] == old["time"] if arrival.layout else as_bytes(same) == as_bytes(old)
    return samples_in(old[repeats], arrival.layout), samples_in(old[~repeats], arrival.layout)
