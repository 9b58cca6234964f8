"""The one detector behind the library, the command line and the server."""

import copy
import io
import math
from collections.abc import Sequence
from functools import partial
from typing import Any, Self

from henka.detection import snapshot
from henka.detection.counters import Counters
from henka.detection.engines.engine import Engine, Terms
from henka.detection.engines.inspection import Model
from henka.detection.engines.seasons import Cycle, cycle_of
from henka.detection.engines.several import SeveralChannels
from henka.detection.engines.single import OneChannel
from henka.detection.history import HISTORY, History
from henka.detection.reporting.gate import Gate, is_worth_it
from henka.detection.reporting.reporter import Report
from henka.detection.schedule import Schedule
from henka.schema.alarms import Alarm
from henka.schema.batch import Batch, Channels
from henka.schema.errors import InvalidInputError
from henka.schema.observations import Rows, first_step_back, is_timed
from henka.schema.settings import Settings, parse_settings
from henka.schema.times import UNTIMED, to_datetime
from henka_kernels.runtime import storage

REVIEWS = (32, 160)  # an alarm is looked at again this many observations after it was raised
LATE_REVIEWS = (480, 1280, 3200)  # and then, if a slow change may yet grow to `min_change`


class Detector:
    """Follows one stream, whose first observation fixes its channels. See `Settings` for keywords.

    Not for use by two threads at once.
    """

    __slots__ = ("_channels", "_counters", "_engine", "_gate", "_history", "_schedule", "_settings")
    _history: History

    def __init__(self, **settings: Any) -> None:
        self._settings = parse_settings(settings)
        self._begin((), 0)

    def update(
        self, values: Any, timestamps: Any = None, channels: Sequence[str] | None = None
    ) -> list[Alarm]:
        """Take one observation or a batch, and give the alarms and revisions that it led to.

        `values` are numbers, rows by channels, a DataFrame, or mappings from channel to value. NaN
        and None are missing. Timestamps are Unix seconds or datetimes, and default to a pandas
        index of times. Bad input raises `ValueError` and changes nothing.
        """
        batch = Batch.of(values, timestamps, channels)
        if not len(batch.rows):
            return []
        wanted = self._channels if self.count else batch.channels()
        rows = batch.fitted_to(wanted)
        self.check_timing(rows)
        position = 0 if rows["time"].item(0) < self._history.newest_time else first_step_back(rows)
        if position is not None:
            raise InvalidInputError(f"timestamps.{position}", "is earlier than the time before it")
        if wanted != self._channels:
            self._begin(wanted, 0)
        return self.apply(rows)

    @property
    def settings(self) -> Settings:
        return self._settings

    @property
    def channels(self) -> Channels:
        """Empty for one channel."""
        return self._channels

    @property
    def count(self) -> int:
        """How many observations it has taken, missing ones included."""
        return self._history.end

    @property
    def order(self) -> int:
        """The autoregressive order of the current regime; of several channels, the highest."""
        return self._engine.order

    @property
    def channel_orders(self) -> dict[str, int] | None:
        return self._engine.channel_orders

    @property
    def latent_dimension(self) -> int | None:
        """How many hidden factors move the channels. None for one channel, or before a fit."""
        return self._engine.latent_dimension

    @property
    def latent_provisional(self) -> bool:
        """Whether the current regime's dimension is still being learnt."""
        return self._engine.provisional

    @property
    def evidence_bits(self) -> float:
        """The evidence for a change at the last observation."""
        return self._engine.evidence_bits

    @property
    def segment_start_index(self) -> int:
        return report.alarm.onset_index if (report := self._engine.report) else 0

    @property
    def warming(self) -> bool:
        """Whether it has seen too few values to raise an alarm."""
        return self._engine.warming

    @property
    def period(self) -> float | None:
        """The season's length in observations; of several channels, the longest."""
        return cycle.observations if (cycle := self._cycle) else None

    @property
    def channel_periods(self) -> dict[str, float] | None:
        """Of the channels that have a season. None for one channel."""
        if not self._channels:
            return None
        pace, pairs = self._schedule.pace, zip(self._channels, self._engine.patterns, strict=True)
        return {name: cycle_of(pattern, pace).observations for name, pattern in pairs if pattern}

    @property
    def young(self) -> bool:
        """Whether it is too young to know its cycle."""
        return self._unknown(self._cycle) is not None

    @property
    def threshold_bits(self) -> float:
        return math.log2(self._settings.every(self._schedule.pace))

    def model(self) -> Model:
        return self._engine.model()

    def to_bytes(self) -> bytes:
        return self._pack(self._history)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        header, state, history = snapshot.unpack(bytes(data))
        settings, channels, report = header.settings, header.channels, header.report
        detector = cls.__new__(cls)
        detector._settings, detector._channels, detector._history = settings, channels, history
        detector._schedule, detector._gate, source = header.schedule, header.gate, io.BytesIO(state)
        detector._counters = storage.read(source, Counters) if settings.counter else None
        detector._engine = (
            SeveralChannels.from_bytes(channels, settings, source.read(), report)
            if channels
            else OneChannel.from_bytes(settings, source.read(), report)
        )
        return detector

    def __copy__(self) -> Self:
        twin = type(self).__new__(type(self))
        twin._settings, twin._channels, twin._gate = self._settings, self._channels, self._gate
        twin._history, twin._schedule = self._history, self._schedule
        twin._counters, twin._engine = self._counters, self._engine.__copy__()
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        """For `copy.deepcopy` and for sending to another process."""
        return type(self).from_bytes, (self.to_bytes(),)

    # The rest serves the server, which checks rows itself and keeps the history apart.

    @property
    def recent(self) -> Rows:
        return self._history.rows

    @property
    def report(self) -> Report | None:
        return self._engine.report

    @property
    def size_bytes(self) -> int:
        return self._engine.size_bytes + self._history.size_bytes

    def readings(self) -> tuple[Any, ...]:
        """What a stream's head shows, at less cost than each property by itself."""
        engine, cycle = self._engine, self._cycle
        return (
            engine.warming,
            engine.order,
            engine.channel_orders,
            engine.latent_dimension,
            engine.provisional,
            cycle.observations if cycle else None,
            self.channel_periods if self._channels else None,
            self._unknown(cycle) is not None,
            engine.evidence_bits,
            self.threshold_bits,
            self.segment_start_index,
        )

    @property
    def is_shed(self) -> bool:
        return self._history.is_shed

    def shed(self) -> Self:
        """A copy without the recent rows. It raises `ShedError` at the first step to need them."""
        twin = copy.copy(self)
        twin._history = self._history.shed()
        return twin

    def check_timing(self, rows: Rows) -> None:
        """A stream is timed or untimed from its first observation."""
        timed = is_timed(rows)
        if self._history.held and timed != (self._history.newest_time != UNTIMED):
            raise InvalidInputError(
                "timestamps",
                "cannot be used, because the stream's first observation had none"
                if timed
                else "are needed, because the stream's first observation had one",
            )
        if not timed:
            self._settings.check_untimed()

    def apply(self, rows: Rows) -> list[Alarm]:
        """`update`, for rows already checked."""
        return self._run(rows, alarming=True)

    def snapshot(self) -> bytes:
        """`to_bytes` without the recent rows."""
        return self._pack(History.of(self.count, self.recent[:0], self._history.earlier))

    @classmethod
    def restore(cls, data: bytes, retained: Rows) -> Self:
        """From a snapshot, and the rows that led up to it."""
        detector, rows = cls.from_bytes(data), retained[-HISTORY:]
        if detector._counters:
            rows = detector._counters.recovered(rows, detector.count - len(rows))
        detector._history = History.of(detector.count, rows, detector._history.earlier)
        return detector

    @classmethod
    def starting(cls, settings: Settings, channels: Channels, start: int = 0) -> Self:
        detector = cls.__new__(cls)
        detector._settings = settings
        detector._begin(channels, start)
        return detector

    @classmethod
    def rebuild(
        cls, settings: Settings, channels: Channels, start: int, rows: Rows, report: Report | None
    ) -> Self:
        """Learn, in silence, the rows from index `start` of a stream with this latest report."""
        detector = cls.starting(settings, channels, start)
        engine, closed = detector._engine, report and Report.closed(report.alarm)
        known = max(closed.alarm.detected_index + 1 - start, 0) if closed else 0
        settled = max(len(rows) - engine.pending, known)
        detector._run(rows[:known], alarming=True)
        if closed and known:
            engine.recall(detector._history, closed.alarm)
            engine.report = closed
        detector._run(rows[known:settled], alarming=True)
        detector._run(rows[settled:], alarming=False)
        engine.report, detector._gate = closed, Gate()
        return detector

    def with_threshold(self, settings: Settings) -> Self:
        """A copy under settings of the same structure."""
        twin = copy.copy(self)
        twin._settings = settings
        return twin

    def compile(self) -> None:
        """Pay now for compiling or loading the one-channel kernel of these settings' size."""
        self._engine.compile()

    def _begin(self, channels: Channels, start: int) -> None:
        settings = self._settings
        self._channels, self._history = channels, History.empty(len(channels), start)
        self._schedule, self._gate = Schedule.new(start), Gate()
        self._counters = Counters.new(len(channels) or 1) if settings.counter else None
        self._engine: Engine = (
            SeveralChannels.new(channels, settings, start)
            if channels
            else OneChannel.new(settings, start)
        )

    def _run(self, rows: Rows, alarming: bool) -> list[Alarm]:
        settings = self._settings
        events: list[Alarm] = []
        reviews = REVIEWS + LATE_REVIEWS * bool(settings.min_change)
        filters = settings.min_change or settings.direction != "both"
        worth = partial(is_worth_it, settings=settings) if filters else None
        if self._counters and len(rows):
            rows, self._counters = self._counters.rates(rows, self.count)
        first = self._history.end
        while (start := self._history.end) < first + len(rows):
            pace = self._schedule.pace
            terms = Terms(settings.every(pace) if alarming else math.inf, pace, reviews, worth)
            part = rows[start - first : self._schedule.due - first]
            self._history, raised = self._engine.step(self._history, part, terms)
            if raised:
                now = to_datetime(self._history.newest_time)
                unknown = self._unknown(self._cycle)
                self._gate, raised = self._gate.admit(raised, settings, now, unknown)
                events += raised
                self._schedule = self._schedule.after_alarm(self._history, self._cycle)
            if self._history.end == self._schedule.due:
                self._review_seasons()
        return events

    def _review_seasons(self) -> None:
        self._schedule = self._schedule.paced(self._history)
        if self._settings.period != "off":
            given = self._settings.given_period
            self._engine.review_seasons(self._history, self._schedule.pace, given)
        last = self.report.alarm.detected_index if self.report else None
        self._schedule = self._schedule.postponed(self._history, last, self._engine.patterns)

    @property
    def _cycle(self) -> Cycle | None:
        if not any(patterns := self._engine.patterns):
            return None
        cycles = (cycle_of(each, self._schedule.pace) for each in patterns if each)
        return max(cycles, key=lambda cycle: cycle.observations)

    def _unknown(self, cycle: Cycle | None) -> str | None:
        """Which cycle it is too young to know, beside this one."""
        if self._settings.period == "auto":
            return self._schedule.unknown_cycle(self._history, cycle)
        return "any" if self._settings.given_period and not cycle else None

    def _pack(self, history: History) -> bytes:
        header = snapshot.Header(
            settings=self._settings,
            channels=self._channels,
            count=self.count,
            report=self.report,
            schedule=self._schedule,
            gate=self._gate,
        )
        counters = storage.to_bytes(self._counters.beside(self.recent)) if self._counters else b""
        return snapshot.pack(header, counters + self._engine.to_bytes(), history)
