"""The engine of a stream with one channel.

Without a season, the tracker reads the values and raises the alarms. With one, the pattern's scan
raises them, and the tracker reads what the pattern leaves, for its order.
"""

import io
from dataclasses import replace
from typing import Self

from henka.detection.engines.engine import Terms
from henka.detection.engines.inspection import Model, model_of
from henka.detection.engines.seasons import onset_of, past_of, places
from henka.detection.history import History
from henka.detection.reporting.reporter import Report, Reporter, Suspicion
from henka.schema.alarms import Alarm
from henka.schema.observations import Rows
from henka.schema.settings import DEFAULT_EVERY, Settings
from henka_kernels.order.tracker import UNREACHABLE, Tracker
from henka_kernels.runtime import storage
from henka_kernels.season.pace import Pace
from henka_kernels.season.past import Given
from henka_kernels.season.pattern import Pattern
from henka_kernels.season.season import Season

RELEARNT = 1024  # observations that a tracker reads again when a season ends


class OneChannel:
    channel_orders = None
    latent_dimension = None
    provisional = False
    pending = 256
    __slots__ = ("_season", "_tracker", "report")

    def __init__(self, tracker: Tracker, season: Season, report: Report | None) -> None:
        self._tracker, self._season, self.report = tracker, season, report

    @classmethod
    def new(cls, settings: Settings, start: int) -> Self:
        return cls(settings.tracker(start), Season.new(), None)

    @classmethod
    def from_bytes(cls, settings: Settings, data: bytes, report: Report | None) -> Self:
        source = io.BytesIO(data)
        season = storage.read(source, Season)
        tracker = Tracker.from_bytes(settings.max_order, settings.frontier_size, source.read())
        return cls(tracker, season, report)

    def to_bytes(self) -> bytes:
        return storage.to_bytes(self._season) + self._tracker.to_bytes()

    def step(self, history: History, rows: Rows, terms: Terms) -> tuple[History, list[Alarm]]:
        review_at = self.report.next_review(history.end) if self.report else None
        if review_at:
            rows = rows[: review_at - history.end]
        tracker, every = self._tracker, min(terms.every, UNREACHABLE)
        if pattern := self._season.pattern:
            at = places(pattern, rows, history.end)
            pattern, errors, alarmed = pattern.advance(at, rows["value"], terms.every)
            self._season, taken = replace(self._season, pattern=pattern), len(errors)
            tracker.replay(errors, every)
        else:
            taken, alarmed = tracker.advance(
                rows["value"], every, rows["time"], terms.pace.interval
            )
        history = history.extended(rows if taken == len(rows) else rows[:taken])
        suspicion = self._suspicion(history) if alarmed else None
        if suspicion and pattern:
            shifted = self._season.retimed(past_of(history, terms.pace), suspicion.onset)
            self._season, suspicion = shifted or self._season, None if shifted else suspicion
        if not suspicion and history.end != review_at:
            return history, []
        reporter = Reporter(history, self.report, pattern, tracker.max_order)
        if suspicion:
            events = reporter.raise_alarm(suspicion, tracker.order, terms.reviews)
            self._season = self._season.restarted(history.end - 1, history.newest_time)
        else:
            events = reporter.review(history.end, tracker.order)
        self.report = reporter.report
        return history, events

    def _suspicion(self, history: History) -> Suspicion:
        tracker, bits = self._tracker, self.evidence_bits
        if pattern := self._season.pattern:
            return Suspicion(
                onset_of(pattern, history), bits, tracker.order, pattern.suspects_level
            )
        return Suspicion(tracker.regime_start, bits, tracker.order_before_regime, None)

    def review_seasons(self, history: History, pace: Pace, given: Given | None) -> None:
        had_one = self._season.pattern is not None
        self._season = self._season.reviewed(past_of(history, pace), given)
        if had_one and self._season.pattern is None:
            rows = history.rows[-RELEARNT:]
            self._tracker = self._tracker.anew(history.end - len(rows))
            self._tracker.replay(rows["value"], DEFAULT_EVERY, rows["time"], pace.interval)
            self._tracker.mark_reported(history.end - 1)
            self.report = self.report and Report.closed(self.report.alarm)

    def recall(self, history: History, alarm: Alarm) -> None:
        self._tracker.mark_reported(alarm.detected_index)
        if self.report is None or self.report.alarm.detected_index < alarm.onset_index:
            self._season = self._season.restarted(history.end - 1, history.newest_time)

    def compile(self) -> None:
        self._tracker.compile()

    def model(self) -> Model:
        return model_of(self._tracker)

    def __copy__(self) -> Self:
        return type(self)(self._tracker.__copy__(), self._season, self.report)

    @property
    def patterns(self) -> list[Pattern | None]:
        return [self._season.pattern]

    @property
    def size_bytes(self) -> int:
        return self._tracker.size_bytes + storage.size_bytes(self._season)

    @property
    def warming(self) -> bool:
        return not self._tracker.can_alarm

    @property
    def evidence_bits(self) -> float:
        return (self._season.pattern or self._tracker).evidence_bits

    @property
    def order(self) -> int:
        return self._tracker.order
