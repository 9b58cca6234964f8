"""Joins several series into the channels of one stream.

Time is cut into steps, and a row holds each channel's mean over one step. The samples come in
separate requests, perhaps to separate replicas, so a row stays open until it is complete or
overdue. Open rows are stored in the stream's head, so that one commit stores both a sample and any
rows that it completes.
"""

import math
import time
from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np
from pydantic import BaseModel

from henka.detection.counters import rate_per_second
from henka.ingest.intake import Intake, Plan, Read
from henka.ingest.overlap import retained_since
from henka.schema.durations import seconds_in
from henka.schema.errors import InvalidInputError, NoSuchStreamError
from henka.schema.observations import LARGEST_VALUE, Rows, column_of, make_rows, unpack_rows
from henka.schema.times import UNTIMED
from henka.series.arrivals import Arrival
from henka.series.cells import samples_in
from henka.series.decoded import are_stale
from henka.series.kinds import is_counter_throughout
from henka.series.ordering import Advance, Position, released
from henka.series.rules import Join
from henka.series.samples import statistic_of, with_current_rules
from henka.series.targets import Target
from henka.streams.stream import Stream
from henka.turns import in_turns

DECIDING_VALUES = 32  # an untyped series' first, which decide whether it is a counter
MAX_OPEN_CELLS = 20_000  # beyond this many, the oldest open rows count as overdue
# Once a channel's series has been silent for this long, another series may take over the channel.
TAKEOVER_SILENCE_MICROS = 300_000_000


class _Member(BaseModel):
    """The series that currently feeds one channel."""

    series: str
    time: int  # of its last sample that has gone into a row
    total: tuple[int, float] | None = None  # for a counter, the time and value of its last total
    is_counter: bool | None = None  # None in what an earlier release stored
    first_values: list[float] | None = None  # while they may yet decide that
    statistic: int = 0
    position: Position | None = None


class _OpenRow(BaseModel):
    """A row that is still collecting samples."""

    opened: float  # when its first sample came, in Unix seconds by the server's clock
    backfill: bool
    cells: dict[str, tuple[float, int]] = {}  # each channel's sum and count


class _JoinState(BaseModel):
    """What a join keeps between requests. It is stored as JSON in the stream's head."""

    members: dict[str, _Member] = {}  # by channel
    rows: dict[int, _OpenRow] = {}  # by the time at which the step begins
    step: int = 1  # in microseconds
    wait_seconds: float = 0.0


@dataclass(slots=True)
class Joined(Intake):
    """The intake for a joined stream: one request's samples of the series that feed it."""

    name: str
    join: Join
    backfill: bool
    parts: list[tuple[Target, Arrival]] = field(default_factory=list)

    @property
    def size(self) -> int:
        """The number of samples."""
        return sum(arrival.size for target, arrival in self.parts if target.answers)

    async def plan(self, stream: Stream, read: Read) -> Plan:
        """Add the samples to the open rows, and plan a commit of the rows that can be closed."""
        channels = tuple(sorted(self.join.channels))
        if stream.is_new and not any(arrival.has_values for _, arrival in self.parts):
            raise NoSuchStreamError(self.name)
        stream = await with_current_rules(stream, self.parts[0][0], read)
        if not (stream.progress.count or stream.config.channels):
            stream = stream.with_channels(channels)
        if stream.config.channels != channels:
            raise InvalidInputError("name", "is taken by a stream of other channels")
        joiner = _Joiner(stream, self.backfill, time.time())
        joiner.state.step = max(round(seconds_in(self.join.step) * 1e6), 1)
        joiner.state.wait_seconds = seconds_in(self.join.wait)
        for target, arrival in self.parts:
            await joiner.receive(target, arrival)
        unseen = await _count_late_repeats(joiner.repeats, joiner.state, stream, read)
        joiner.skipped["replica" if self.parts[0][0].replica else "late"] += unseen
        plan = await joiner.plan()
        return plan._replace(duplicates=plan.duplicates + len(joiner.repeats) - unseen)


async def plan_release(stream: Stream, watched_since: float, now: float) -> Plan:
    """Plan to take the samples that a joined stream's series hold, and whose wait is over."""
    joiner = _Joiner(stream, False, now)
    for channel, member in joiner.state.members.items():
        position = member.position
        if position and position.hold and position.hold.is_over(watched_since, now):
            await joiner.take(channel, released(position, now))
    return await joiner.plan()


class _Joiner:
    """Works out one change of a joined stream."""

    def __init__(self, stream: Stream, backfill: bool, now: float) -> None:
        self._stream, self._backfill, self._now = stream, backfill, now
        self.state = _JoinState.model_validate(stream.progress.waiting or {})
        self.repeats: list[tuple[int, str | None]] = []  # as `_count_late_repeats` takes them
        self.skipped: Counter[str] = Counter()
        self._duplicates, self._ends, self._alters = 0, False, False

    async def receive(self, target: Target, arrival: Arrival) -> None:
        """Take one series' samples, if it is the one that feeds its channel, or may become that."""
        member, cells = self.state.members.get(target.channel), arrival.cells
        if member and member.series != target.series:
            is_late = cells["time"] < member.time + TAKEOVER_SILENCE_MICROS
            self.skipped["late"] += samples_in(cells[is_late], arrival.layout)
            member, arrival = None, replace(arrival, cells=cells[~is_late], last=None)
        if member is None:
            if not arrival.has_values:
                return
            member = self.state.members[target.channel] = _Member(
                series=target.series, time=UNTIMED, first_values=[]
            )
        member.statistic = target.statistic
        advance = arrival.advance(member.position or Position(member.time), self._now)
        self._decide_kind(member, target, advance.rows)
        await self.take(target.channel, advance)
        values, step = column_of(advance.old, -1), self.state.step
        leaves_none = np.isnan(values) | bool(member.is_counter) | bool(arrival.layout)
        old = zip(advance.old["time"].tolist(), leaves_none.tolist(), strict=True)
        self.repeats += [
            (at // step * step, None if is_unsure else target.channel)
            for at, is_unsure in compress(old, ~are_stale(values))
        ]

    def _decide_kind(self, member: _Member, target: Target, rows: Rows) -> None:
        """Read a series as a counter or not from these rows on: as declared, or by its values.

        Rows hold only rates or means. So after a change, the detector can only start afresh.
        """
        was = member.total is not None if member.is_counter is None else member.is_counter
        member.is_counter = was if target.is_counter is None else target.is_counter
        if target.is_counter is None and member.first_values is not None:
            values = np.concatenate([member.first_values, rows["value"]])
            member.is_counter = is_counter_throughout(values, target.suffix)
            known = values[~np.isnan(values)]
            member.first_values = known.tolist() if len(known) < DECIDING_VALUES else None
        if member.is_counter != was and member.time != UNTIMED:
            member.total, self._stream, self._alters = None, self._stream.restarted(), True
            for row in self.state.rows.values():
                row.cells.pop(target.channel, None)

    async def take(self, channel: str, advance: Advance) -> None:
        """Add to the open rows the samples of a channel that are ready."""
        member, step = self.state.members[channel], self.state.step
        self._alters |= member.position != advance.position
        member.position, self._ends = advance.position, self._ends or advance.ends
        self._duplicates += advance.duplicates
        self.skipped.update(advance.skipped)
        async for at, sent in in_turns(statistic_of(advance.rows, member.statistic).tolist()):
            value, start = _record_sample(member, at, sent), at // step * step
            if start <= self._stream.progress.newest_time:
                self.skipped["late"] += 1
            else:
                opened = _OpenRow(opened=self._now, backfill=advance.backfill)
                _add_to_row(self.state.rows.setdefault(start, opened), channel, value)

    async def plan(self) -> Plan:
        stream, positions = self._stream, [each.position for each in self.state.members.values()]
        hold = min((each.hold for each in positions if each and each.hold), key=sum, default=None)
        rows, backfill = await self._close_rows(is_patient=self._backfill or hold is not None)
        if len(rows):
            stream.detector.check_timing(rows)
        progress = replace(stream.progress, hold=hold, waiting=self.state.model_dump(mode="json"))
        return Plan(
            replace(stream, progress=progress, ends=self._ends),
            rows,
            duplicates=self._duplicates,
            skipped=dict(self.skipped),
            alters=self._alters,
            backfill=backfill,
        )

    async def _close_rows(self, is_patient: bool) -> tuple[Rows, bool]:
        """Take the ready rows out of the state. Return them, and whether they are backfill.

        A row is ready once every channel has a sample in a later step, or once one channel has and
        the row is overdue. If it `is_patient`, the clock makes no row overdue. The rows returned
        are either all backfill or all live.
        """
        state, channels = self.state, self._stream.config.channels
        times = [member.time for member in state.members.values()]
        slowest = min(times) if len(times) == len(channels) else -math.inf
        opened_by = -math.inf if is_patient else self._now - state.step / 1e6 - state.wait_seconds
        closed: dict[int, list[float]] = {}
        backfill = bool(state.rows) and state.rows[min(state.rows)].backfill
        async for start in in_turns(sorted(state.rows)):
            row = state.rows[start]
            overdue = row.opened <= opened_by or len(state.rows) * len(channels) > MAX_OPEN_CELLS
            if (
                start + state.step > (max(times) if overdue else slowest)
                or row.backfill != backfill
            ):
                break
            cells = (row.cells.get(name, (math.nan, 1)) for name in channels)
            closed[start] = [total / count for total, count in cells]
            del state.rows[start]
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


def _record_sample(member: _Member, at: int, value: float) -> float:
    """Record a sample as its channel's latest. Return its value or, for a counter, its rate."""
    member.time = at
    if not member.is_counter or math.isnan(value):
        return value
    last, member.total = member.total, (at, value)
    if last is None:
        return math.nan
    last_time, last_total = last
    return rate_per_second(value - last_total, at - last_time)


def _add_to_row(row: _OpenRow, channel: str, value: float) -> None:
    if not math.isnan(value):
        total, count = row.cells.get(channel, (0.0, 0))
        row.cells[channel] = total + value, count + 1
