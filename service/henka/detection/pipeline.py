"""One stream's detector as the library and the server both run it.

    rows -> rates, for a counter -> scan and engine -> findings -> publisher -> alarms and revisions

It takes rows that are already checked. `Detector` wraps it for users.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from henka.detection.budget import Budget, budget_for
from henka.detection.counters import Counters
from henka.detection.engines.engine import Engine, KnownSeason, Refit, Step
from henka.detection.engines.seasons import Cycle, cycle_of, given_period
from henka.detection.engines.several import SeveralChannels
from henka.detection.engines.single import SingleChannel
from henka.detection.history import History
from henka.detection.readings import Readings
from henka.detection.recording import Recording
from henka.detection.reporting.moment import Moment
from henka.detection.reporting.publisher import Published, Publisher
from henka.detection.schedule import Schedule, Youth
from henka.formats.recordings import Standing
from henka.schema.alarms import Alarm
from henka.schema.batch import Channels
from henka.schema.errors import InvalidInputError
from henka.schema.model import Model
from henka.schema.observations import Rows, is_timed
from henka.schema.settings import Settings
from henka.schema.times import UNTIMED
from henka_kernels.findings import Finding
from henka_kernels.mechanisms import Trigger, Veto, is_on
from henka_kernels.size.departures import Stage
from henka_kernels.size.scan import Departure, Scan

NOISE_ROWS = 16  # the scan learns a new regime's noise from at most this many


@dataclass(slots=True, eq=False)
class Pipeline:
    """Only the scan and the engine change in place. Copies share the other parts."""

    settings: Settings
    channels: Channels  # empty for one channel
    history: History
    counters: Counters | None
    schedule: Schedule
    scan: Scan
    engine: Engine
    published: Published = field(default_factory=Published)
    recording: Recording | None = None  # only if somebody will draw it

    @classmethod
    def new(cls, settings: Settings, channels: Channels = (), start: int = 0) -> Self:
        """Make a detector whose first observation will have the index `start`."""
        return cls(
            settings,
            channels,
            history=History.empty(len(channels), start),
            counters=Counters.new(len(channels) or 1) if settings.counter else None,
            schedule=Schedule.new(start),
            scan=Scan.new(len(channels) or 1),
            engine=(
                SeveralChannels.new(channels, settings, start)
                if channels
                else SingleChannel.new(settings, start)
            ),
        )

    def __copy__(self) -> Self:
        return type(self)(
            settings=self.settings,
            channels=self.channels,
            history=self.history,
            counters=self.counters,
            schedule=self.schedule,
            scan=self.scan.__copy__(),
            engine=self.engine.__copy__(),
            published=self.published,
            recording=self.recording,
        )

    def shed(self) -> Self:
        """Return a copy without its history. The first step that needs that raises `ShedError`."""
        copy = self.__copy__()
        copy.history = self.history.shed()
        return copy

    def check_timing(self, rows: Rows) -> None:
        """Refuse timed rows if the stream's first observation had no time, and the reverse."""
        timed = is_timed(rows)
        if self.history.held and timed != (self.history.newest_time != UNTIMED):
            raise InvalidInputError(
                "timestamps",
                "cannot be used, because the stream's first observation had none"
                if timed
                else "are needed, because the stream's first observation had one",
            )
        if not timed:
            self.settings.check_untimed()

    def apply(self, rows: Rows) -> list[Alarm]:
        """Read checked observations, and return the alarms and revisions that they lead to."""
        if self.counters and len(rows):
            rows, self.counters = self.counters.rates(rows, self.history.end)
        return self.run(rows)

    def run(self, rows: Rows, may_alarm: bool = True) -> list[Alarm]:
        """Do as `apply`, with rows that are already rates if the stream is a counter."""
        events: list[Alarm] = []
        first = self.history.end
        while (start := self.history.end) < first + len(rows):
            revisit = self._next_revisit()
            part = rows[start - first : min(self.next_due(), start + self.engine.step_rows) - first]
            step, departure = self._step(part, may_alarm)
            self.history, is_due = step.history, step.history.end == revisit
            if step.findings or step.dimension_settled or departure or is_due:
                events += self._report(step, departure, is_due)
            if self.history.end == self.schedule.due:
                self.refit_seasons()
            if self.recording:
                count = self.history.end - start
                step.readings.orders[count - 1] = self.engine.order  # as after any refit
                self.recording = self.recording.with_rows(step.readings, count)
                self._record_standing(self.history.end - 1)
        return events

    def start_recording(self) -> None:
        """Record the rows from now on, in place of any so far."""
        self.recording = Recording(self.count)
        self._record_standing(self.count)

    def _record_standing(self, since: int) -> None:
        engine, threshold = self.engine, self.budget.threshold_bits
        dimension = engine.latent_dimension, engine.latent_provisional, engine.settled_dimension
        if self.recording:
            self.recording = self.recording.with_standing(Standing(since, threshold, *dimension))

    def next_due(self) -> int:
        """Give the count at which the next refit or revisit comes."""
        return min(self.schedule.due, self._next_revisit() or self.schedule.due)

    def _next_revisit(self) -> int | None:
        report = self.published.report
        return report.next_revisit(self.history.end) if report else None

    def refit_seasons(
        self, known: Sequence[KnownSeason] | None = None, search_all: bool = False
    ) -> None:
        """Measure the pace, extend the long history, and fit each channel's season anew.

        A rebuild either passes the seasons that it knows, or has the long history searched even if
        that has not grown.
        """
        if self.settings.period == "off" and self.history.newest_time == UNTIMED:
            self.schedule = self.schedule.idle(self.history)
            return
        self.schedule = self.schedule.with_pace_of(self.history)
        pace, long, had = self.schedule.pace, self.history.long, self.engine.patterns
        if pace.is_fast:
            self.history = self.history.with_long(long.extended(self.history.rows, self.count))
        if self.settings.period != "off":
            searched = [True] * len(had) if search_all else self.history.long.worth_searching(long)
            refit = Refit(pace, given_period(self.settings), searched, known)
            self.engine.refit_seasons(self.history, refit)
        if report := self.published.report:
            lead = self.channels.index(report.alarm.channels[0].name) if self.channels else 0
            if had[lead] and not self.engine.patterns[lead]:  # it was described by that pattern
                self.published = self.published.closed()
        last_alarm = report.alarm.detected_index if report else None
        self.schedule = self.schedule.after_refit(self.history, last_alarm, self.cycle())

    def refit_soon(self) -> None:
        """Bring the next refit forward, as an alarm calls for."""
        self.schedule = self.schedule.after_alarm(self.history, self.cycle())

    def _step(self, rows: Rows, may_alarm: bool) -> tuple[Step, Departure | None]:
        """Advance the scan and the engine to the first row at which either has something to say.

        Each row of a departure is a step of its own.
        """
        rows, interval = rows[:1] if self.scan.open_points else rows, self.schedule.pace.mean
        values, times = rows["value"], rows["time"]
        budget = budget_for(self.settings.false_alarm_every, interval, may_alarm)
        min_size = budget.min_size()
        before = self.scan.__copy__() if len(rows) > 1 else self.scan
        scanned, departure = self.scan.advance(values, times, interval, min_size)
        if scanned == 1 and (departure or self.scan.open_points):
            return self._step_in_departure(rows[:1], budget, departure), departure
        step = self._engine_step(rows[: scanned - 1] if departure else rows, budget)
        if (taken := step.history.end - self.history.end) < scanned:
            self.scan = before
            before.replay(values[:taken], times[:taken], interval, min_size)
        return step, None

    def _step_in_departure(self, row: Rows, budget: Budget, departure: Departure | None) -> Step:
        """Advance the engine by a row, but leave it to the scan to tell whether a departure lasts.

        An alarm that rests on the departure alone is taken back, so that its evidence is kept for
        the rows to come.
        """
        has_ended = departure and departure.stage == Stage.ENDED
        points = departure.points + 1 if departure and has_ended else self.scan.open_points
        before, step = self.engine.__copy__(), self._engine_step(row, budget)
        early = [
            each.vetoed(Veto.TOO_FEW_POINTS)
            for each in step.findings
            if not each.vetoed_by and each.index - each.onset <= points + 1
        ]
        if not (points and early and is_on(Veto.TOO_FEW_POINTS)):
            return step
        self.engine = before
        return self._engine_step(row, Budget(budget.every, False))._replace(findings=early)

    def _engine_step(self, rows: Rows, budget: Budget) -> Step:
        report = self.published.report
        last_alarm = report.alarm if report else None
        return self.engine.step(self.history, rows, budget, self.schedule.pace, last_alarm)

    def _report(self, step: Step, departure: Departure | None, revisit_is_due: bool) -> list[Alarm]:
        """Publish what a step calls for, and start a new regime if it found a change."""
        moment = self.moment()
        outcome = Publisher(moment, self.published).outcome_of(step, departure, revisit_is_due)
        if self.recording:
            self.recording = self.recording.with_outcome(moment, self.published, outcome)
        self.published, change, report = outcome.published, outcome.change, outcome.published.report
        if change and report:
            self._start_regime(change, report.alarm.onset_index)
        elif outcome.has_follower:
            self.engine.restart_joint_model()
        if any(each.vetoed_by == Veto.TIMING for each in step.findings):
            # Until now the pattern's filter has followed the errors that the shift caused.
            self.schedule = replace(self.schedule, due=self.history.end)
        # A large step's first values would pass for noise, and hide its end.
        is_step = change and change.size and report and report.alarm.kind != "variance"
        if report and (change or revisit_is_due) and not is_step:
            since = max(report.alarm.onset_index - self.history.start, 0)
            self.scan.allow_for(self.history.rows["value"][since:][-NOISE_ROWS:])
        return outcome.events

    def moment(self) -> Moment:
        models, interval = self.engine.current_models(), self.schedule.pace.mean
        cycle = self.youth(self.cycle()).unknown_cycle(self.history)
        return Moment(self.settings, self.channels, self.history, models, interval, cycle)

    def _start_regime(self, finding: Finding, onset: int) -> None:
        if finding.trigger != Trigger.DIMENSION:  # which a refit has already followed
            self.engine.start_regime(self.history, onset)
        if finding.trigger == Trigger.SIZE:  # which the engine has yet to notice
            self.engine.mark_reported(finding.index)
        self.refit_soon()

    @property
    def count(self) -> int:
        return self.history.end

    @property
    def budget(self) -> Budget:
        return budget_for(self.settings.false_alarm_every, self.schedule.pace.mean, True)

    @property
    def size_bytes(self) -> int:
        return self.scan.size_bytes + self.engine.size_bytes + self.history.size_bytes

    def readings(self) -> Readings:
        engine, cycle = self.engine, self.cycle()
        return Readings(
            warming=engine.warming,
            order=engine.order,
            channel_orders=engine.channel_orders,
            latent_dimension=engine.latent_dimension,
            latent_provisional=engine.latent_provisional,
            period=cycle.observations if cycle else None,
            channel_periods=self._channel_periods() if self.channels else None,
            young=self.youth(cycle).unknown_cycle(self.history) is not None,
            evidence_bits=engine.evidence_bits,
            threshold_bits=self.budget.threshold_bits,
            segment_start_index=self.published.gate.published_onset,
        )

    def model(self) -> Model:
        log = self.published.log
        findings = [entry.view() for entry in log.latest]
        vetoes = dict(sorted(log.vetoes.items()))
        return self.engine.model().model_copy(update={"findings": findings, "vetoes": vetoes})

    def cycle(self) -> Cycle | None:
        """Find the longest cycle of any channel."""
        if not any(patterns := self.engine.patterns):
            return None
        cycles = (cycle_of(each, self.schedule.pace) for each in patterns if each)
        return max(cycles, key=lambda cycle: cycle.observations)

    def _channel_periods(self) -> dict[str, float]:
        pace, pairs = self.schedule.pace, zip(self.channels, self.engine.patterns, strict=True)
        return {name: cycle_of(pattern, pace).observations for name, pattern in pairs if pattern}

    def youth(self, cycle: Cycle | None) -> Youth:
        """Say which cycle the stream is too young to know beside the one in use, and until when."""
        if self.settings.period == "auto":
            return self.schedule.youth(self.history, cycle, not self.channels)
        return Youth("any", sys.maxsize) if self.settings.period != "off" and not cycle else Youth()
