"""Several series as the channels of one stream.

Their samples come in separate requests, perhaps to separate replicas. Rows that are still open
wait in the stream's head, so one commit takes a sample and any rows that it completes.
"""

import math
import time
from dataclasses import dataclass, field, replace

import numpy as np
from pydantic import BaseModel

from henka.series.rules import Join, Target
from henka.series.samples import Sample, adopted
from henka.streams.durations import seconds_in
from henka.streams.errors import InvalidInputError
from henka.streams.observations import LARGEST_VALUE, Rows, make_rows, unpack_rows
from henka.streams.overlap import Read
from henka.streams.posts import Plan
from henka.streams.stream import Stream

OPEN_CELLS = 20_000  # beyond these, the oldest rows wait no longer
SUCCESSION = 300_000_000  # microseconds of silence, after which another series may take a channel


class _Member(BaseModel):
    series: str
    time: int  # of its last sample
    total: tuple[int, float] | None = None  # a counter's last


class _OpenRow(BaseModel):
    opened: float  # by the server's clock
    cells: dict[str, tuple[float, int]] = {}  # each channel's sum and count


class _Waiting(BaseModel):
    members: dict[str, _Member] = {}
    rows: dict[int, _OpenRow] = {}  # by the time at which the step begins


@dataclass(slots=True)
class Joined:
    name: str
    join: Join
    backfill: bool
    parts: list[tuple[Target, list[Sample]]] = field(default_factory=list)

    @property
    def size(self) -> int:
        return sum(len(samples) for _, samples in self.parts)

    def plainly_new(self, stream: Stream) -> None:
        return None

    async def plan(self, stream: Stream, read: Read) -> Plan:
        channels, now = tuple(sorted(self.join.channels)), time.time()
        stream = await adopted(stream, self.parts[0][0], read)
        if not (stream.progress.count or stream.config.channels):
            stream = stream.with_channels(channels)
        if stream.config.channels != channels:
            raise InvalidInputError("name", "is taken by a stream of other channels")
        progress, step = stream.progress, max(round(seconds_in(self.join.step) * 1e6), 1)
        waiting = _Waiting.model_validate(progress.waiting or {})
        duplicates = late = 0
        for target, samples in self.parts:
            for at, value in sorted(samples):
                member = waiting.members.get(target.channel)
                if member and member.series == target.series and at <= member.time:
                    duplicates += 1
                    continue
                if member and member.series != target.series and at < member.time + SUCCESSION:
                    late += 1
                    continue
                value = _advance(waiting, target, at, value)
                if (start := at // step * step) <= progress.newest_time:
                    late += 1
                else:
                    _add(waiting.rows.setdefault(start, _OpenRow(opened=now)), target, value)
        rows = self._close(waiting, channels, step, now)
        if len(rows):
            stream.detector.check_timing(rows)
        stream = replace(
            stream, progress=replace(progress, waiting=waiting.model_dump(mode="json"))
        )
        return Plan(stream, rows, duplicates, late=late, alters=duplicates < self.size)

    def _close(self, waiting: _Waiting, channels: tuple[str, ...], step: int, now: float) -> Rows:
        """Take out the rows that every channel has passed, or that one has and time is up for."""
        times = [member.time for member in waiting.members.values()]
        slowest = min(times) if len(times) == len(channels) else -math.inf
        opened_by = now - step / 1e6 - seconds_in(self.join.wait)
        closed: dict[int, list[float]] = {}
        for start, row in sorted(waiting.rows.items()):
            overdue = row.opened <= opened_by or len(waiting.rows) * len(channels) > OPEN_CELLS
            if start + step > (max(times) if overdue else slowest):
                break
            cells = (row.cells.get(name, (math.nan, 1)) for name in channels)
            closed[start] = [total / count for total, count in cells]
            del waiting.rows[start]
        if not closed:
            return unpack_rows(len(channels))
        means = np.clip(list(closed.values()), -LARGEST_VALUE, LARGEST_VALUE)
        return make_rows(means, np.array(list(closed), "datetime64[us]"))


def _advance(waiting: _Waiting, target: Target, at: int, value: float) -> float:
    """Note the sample, and give its value, or for a counter its rate."""
    member = waiting.members.get(target.channel)
    if not member or member.series != target.series:
        member = waiting.members[target.channel] = _Member(series=target.series, time=at)
    member.time = at
    if not target.counter or math.isnan(value):
        return value
    last, member.total = member.total, (at, value)
    return (value - last[1]) / (at - last[0]) * 1e6 if last and value >= last[1] else math.nan


def _add(row: _OpenRow, target: Target, value: float) -> None:
    if not math.isnan(value):
        total, count = row.cells.get(target.channel, (0.0, 0))
        row.cells[target.channel] = total + value, count + 1
