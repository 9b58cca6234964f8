"""Joins several series into the channels of one stream.

Time is cut into steps, and a row holds each channel's mean over one step. The samples come in
separate requests, perhaps to separate replicas, so a row stays open until it is complete or
overdue. Open rows are stored in the stream's head, so that one commit stores both a sample and any
rows that it completes.
"""

import math
import time
from dataclasses import dataclass, field, replace

import numpy as np
from pydantic import BaseModel

from henka.detection.counters import rate_per_second
from henka.ingest.intake import Intake, Plan, Read
from henka.ingest.overlap import retained_since
from henka.schema.durations import seconds_in
from henka.schema.errors import InvalidInputError
from henka.schema.observations import LARGEST_VALUE, Rows, make_rows, unpack_rows
from henka.series.rules import Join, Target
from henka.series.samples import with_current_rules
from henka.streams.stream import Stream
from henka.turns import in_turns, take_turn

MAX_OPEN_CELLS = 20_000  # beyond this many, the oldest open rows count as overdue
# Once a channel's series has been silent for this long, another series may take over the channel.
TAKEOVER_SILENCE_MICROS = 300_000_000


class _Member(BaseModel):
    """The series that currently feeds one channel."""

    series: str
    time: int  # of its last sample
    total: tuple[int, float] | None = None  # for a counter, the time and value of its last total


class _OpenRow(BaseModel):
    """A row that is still collecting samples."""

    opened: float  # when its first sample came, in Unix seconds by the server's clock
    backfill: bool
    cells: dict[str, tuple[float, int]] = {}  # each channel's sum and count


class _JoinState(BaseModel):
    """What a join keeps between requests. It is stored as JSON in the stream's head."""

    members: dict[str, _Member] = {}  # by channel
    rows: dict[int, _OpenRow] = {}  # by the time at which the step begins


@dataclass(slots=True)
class Joined(Intake):
    """The intake for a joined stream: one request's samples of the series that feed it."""

    name: str
    join: Join
    backfill: bool
    parts: list[tuple[Target, Rows]] = field(default_factory=list)

    @property
    def size(self) -> int:
        """The number of samples."""
        return sum(len(samples) for _, samples in self.parts)

    async def plan(self, stream: Stream, read: Read) -> Plan:
        """Add the samples to the open rows, and plan a commit of the rows that can be closed."""
        channels, now = tuple(sorted(self.join.channels)), time.time()
        stream = await with_current_rules(stream, self.parts[0][0], read)
        if not (stream.progress.count or stream.config.channels):
            stream = stream.with_channels(channels)
        if stream.config.channels != channels:
            raise InvalidInputError("name", "is taken by a stream of other channels")
        progress, step = stream.progress, max(round(seconds_in(self.join.step) * 1e6), 1)
        waiting = _JoinState.model_validate(progress.waiting or {})
        repeats, late = [], 0
        for target, samples in self.parts:
            for i in np.lexsort((samples["value"], samples["time"])):
                await take_turn()
                at, value = samples.item(i)
                member, start = waiting.members.get(target.channel), at // step * step
                if member and member.series == target.series and at <= member.time:
                    repeats.append(
                        (start, None if target.counter or math.isnan(value) else target.channel)
                    )
                elif (
                    member
                    and member.series != target.series
                    and at < member.time + TAKEOVER_SILENCE_MICROS
                ):
                    late += 1
                else:
                    value = _record_sample(waiting, target, at, value)
                    if start <= progress.newest_time:
                        late += 1
                    else:
                        opened = _OpenRow(opened=now, backfill=self.backfill)
                        _add_to_row(waiting.rows.setdefault(start, opened), target, value)
        unseen = await _count_late_repeats(repeats, waiting, stream, read)
        rows, backfill = await self._close_rows(waiting, channels, step, now)
        if len(rows):
            stream.detector.check_timing(rows)
        progress = replace(progress, waiting=waiting.model_dump(mode="json"))
        return Plan(
            replace(stream, progress=progress),
            rows,
            duplicates=len(repeats) - unseen,
            late=late + unseen,
            alters=len(repeats) < self.size or len(rows) > 0,
            backfill=backfill,
        )

    async def _close_rows(
        self, waiting: _JoinState, channels: tuple[str, ...], step: int, now: float
    ) -> tuple[Rows, bool]:
        """Take the ready rows out of `waiting`. Return them, and whether they are backfill.

        A row is ready once every channel has a sample in a later step, or once one channel has and
        the row is overdue. During a backfill, the clock makes no row overdue. The rows returned are
        either all backfill or all live.
        """
        times = [member.time for member in waiting.members.values()]
        slowest = min(times) if len(times) == len(channels) else -math.inf
        opened_by = -math.inf if self.backfill else now - step / 1e6 - seconds_in(self.join.wait)
        closed: dict[int, list[float]] = {}
        backfill = bool(waiting.rows) and waiting.rows[min(waiting.rows)].backfill
        async for start in in_turns(sorted(waiting.rows)):
            row = waiting.rows[start]
            overdue = row.opened <= opened_by or len(waiting.rows) * len(channels) > MAX_OPEN_CELLS
            if start + step > (max(times) if overdue else slowest) or row.backfill != backfill:
                break
            cells = (row.cells.get(name, (math.nan, 1)) for name in channels)
            closed[start] = [total / count for total, count in cells]
            del waiting.rows[start]
        if not closed:
            return unpack_rows(len(channels)), False
        means = np.clip(list(closed.values()), -LARGEST_VALUE, LARGEST_VALUE)
        return make_rows(means, np.array(list(closed), "datetime64[us]")), backfill


async def _count_late_repeats(
    repeats: list[tuple[int, str | None]], waiting: _JoinState, stream: Stream, read: Read
) -> int:
    """Count the samples that look like resends but were never stored, and so are really late.

    Each repeat is a step's start time and a channel. It was never stored if that step has no row,
    or if the row has no value in that channel. The channel is None for a sample that need not have
    left a value.
    """
    filled = {start: set(row.cells) for start, row in waiting.rows.items()}
    first = min((start for start, _ in repeats), default=None)
    if first is not None and first <= stream.progress.newest_time:
        retained = await retained_since(stream.progress, first, len(repeats), read)
        channels, rows = np.array(stream.config.channels, object), retained.rows
        async for start, values in in_turns(zip(rows["time"].tolist(), rows["value"], strict=True)):
            filled[start] = set(channels[~np.isnan(values)])
        repeats = [each for each in repeats if each[0] >= rows["time"][0] or not retained.start]
    return sum(start not in filled or name not in (None, *filled[start]) for start, name in repeats)


def _record_sample(waiting: _JoinState, target: Target, at: int, value: float) -> float:
    """Record a sample as its channel's latest. Return its value or, for a counter, its rate."""
    member = waiting.members.get(target.channel)
    if not member or member.series != target.series:
        member = waiting.members[target.channel] = _Member(series=target.series, time=at)
    member.time = at
    if not target.counter or math.isnan(value):
        return value
    last, member.total = member.total, (at, value)
    if last is None:
        return math.nan
    last_time, last_total = last
    return rate_per_second(value - last_total, at - last_time)


def _add_to_row(row: _OpenRow, target: Target, value: float) -> None:
    if not math.isnan(value):
        total, count = row.cells.get(target.channel, (0.0, 0))
        row.cells[target.channel] = total + value, count + 1
