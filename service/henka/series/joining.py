"""Several series as the channels of one stream.

Their samples come in separate requests, perhaps to separate replicas. Rows that are still open
wait in the stream's head, so one commit takes a sample and any rows that it completes.
"""

import math
import time
from dataclasses import dataclass, field, replace

import numpy as np
from pydantic import BaseModel

from henka.detection.counters import rate_per_second
from henka.ingest.intake import Plan, Read
from henka.ingest.overlap import retained_since
from henka.schema.durations import seconds_in
from henka.schema.errors import InvalidInputError
from henka.schema.observations import LARGEST_VALUE, Rows, make_rows, unpack_rows
from henka.series.rules import Join, Target
from henka.series.samples import Sample, adopted
from henka.streams.stream import Stream

OPEN_CELLS = 20_000  # beyond these, the oldest rows wait no longer
SUCCESSION = 300_000_000  # microseconds of silence, after which another series may take a channel


class _Member(BaseModel):
    series: str
    time: int  # of its last sample
    total: tuple[int, float] | None = None  # a counter's last


class _OpenRow(BaseModel):
    opened: float  # by the server's clock
    backfill: bool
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
        repeats, late = [], 0
        for target, samples in self.parts:
            for at, value in sorted(samples):
                member, start = waiting.members.get(target.channel), at // step * step
                if member and member.series == target.series and at <= member.time:
                    repeats.append(
                        (start, None if target.counter or math.isnan(value) else target.channel)
                    )
                elif member and member.series != target.series and at < member.time + SUCCESSION:
                    late += 1
                else:
                    value = _advance(waiting, target, at, value)
                    if start <= progress.newest_time:
                        late += 1
                    else:
                        opened = _OpenRow(opened=now, backfill=self.backfill)
                        _add(waiting.rows.setdefault(start, opened), target, value)
        unseen = await _count_unseen(repeats, waiting, stream, read)
        rows, backfill = self._close(waiting, channels, step, now)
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

    def _close(
        self, waiting: _Waiting, channels: tuple[str, ...], step: int, now: float
    ) -> tuple[Rows, bool]:
        """Take out the rows that every channel has passed, or that one has and time is up for.

        They are all backfilled or none, and it tells which. While history comes, no time is up.
        """
        times = [member.time for member in waiting.members.values()]
        slowest = min(times) if len(times) == len(channels) else -math.inf
        opened_by = -math.inf if self.backfill else now - step / 1e6 - seconds_in(self.join.wait)
        closed: dict[int, list[float]] = {}
        backfill = bool(waiting.rows) and waiting.rows[min(waiting.rows)].backfill
        for start, row in sorted(waiting.rows.items()):
            overdue = row.opened <= opened_by or len(waiting.rows) * len(channels) > OPEN_CELLS
            if start + step > (max(times) if overdue else slowest) or row.backfill != backfill:
                break
            cells = (row.cells.get(name, (math.nan, 1)) for name in channels)
            closed[start] = [total / count for total, count in cells]
            del waiting.rows[start]
        if not closed:
            return unpack_rows(len(channels)), False
        means = np.clip(list(closed.values()), -LARGEST_VALUE, LARGEST_VALUE)
        return make_rows(means, np.array(list(closed), "datetime64[us]")), backfill


async def _count_unseen(
    repeats: list[tuple[int, str | None]], waiting: _Waiting, stream: Stream, read: Read
) -> int:
    """How many seeming resends left no trace: no row, or no cell in the channel that is named."""
    filled = {start: set(row.cells) for start, row in waiting.rows.items()}
    first = min((start for start, _ in repeats), default=None)
    if first is not None and first <= stream.progress.newest_time:
        retained = await retained_since(stream.progress, first, len(repeats), read)
        channels, rows = np.array(stream.config.channels, object), retained.rows
        for start, values in zip(rows["time"].tolist(), rows["value"], strict=True):
            filled[start] = set(channels[~np.isnan(values)])
        repeats = [each for each in repeats if each[0] >= rows["time"][0] or not retained.start]
    return sum(start not in filled or name not in (None, *filled[start]) for start, name in repeats)


def _advance(waiting: _Waiting, target: Target, at: int, value: float) -> float:
    """Note the sample, and give its value, or for a counter its rate."""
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


def _add(row: _OpenRow, target: Target, value: float) -> None:
    if not math.isnan(value):
        total, count = row.cells.get(target.channel, (0.0, 0))
        row.cells[target.channel] = total + value, count + 1
