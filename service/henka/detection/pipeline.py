"""One stream's detector as the library and the server both run it.

    rows -> rates, for a counter -> engine -> findings -> reporter -> gate -> alarms and revisions

It takes rows that are already checked. `Detector` wraps it for users.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from henka.detection.budget import Budget, budget_for
from henka.detection.counters import Counters
from henka.detection.engines.engine import Engine, KnownSeason, Refit, Step
from henka.detection.engines.seasons import Cycle, cycle_of, given_period
from henka.detection.engines.several import SeveralChannels
from henka.detection.engines.single import SingleChannel
from henka.detection.history import History
from henka.detection.readings import Readings
from henka.detection.reporting.gate import Gate, veto_by_settings
from henka.detection.reporting.log import FindingLog
from henka.detection.reporting.report import Report
from henka.detection.reporting.reporter import Reporter
from henka.detection.schedule import Schedule
from henka.schema.alarms import Alarm
from henka.schema.batch import Channels
from henka.schema.errors import InvalidInputError
from henka.schema.model import FindingView, Model
from henka.schema.observations import Rows, is_timed
from henka.schema.settings import Settings
from henka.schema.times import UNTIMED, to_datetime
from henka_kernels.mechanisms import Trigger


@dataclass(slots=True, eq=False)
class Pipeline:
    """Only the engine changes in place. The other parts are immutable, and copies share them."""

    settings: Settings
    channels: Channels  # empty for one channel
    history: History
    counters: Counters | None
    schedule: Schedule
    engine: Engine
    report: Report | None = None
    gate: Gate = field(default_factory=Gate)
    log: FindingLog = field(default_factory=FindingLog)

    @classmethod
    def new(cls, settings: Settings, channels: Channels = (), start: int = 0) -> Self:
        """Make a detector whose first observation will have the index `start`."""
        return cls(
            settings,
            channels,
            history=History.empty(len(channels), start),
            counters=Counters.new(len(channels) or 1) if settings.counter else None,
            schedule=Schedule.new(start),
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
            engine=self.engine.__copy__(),
            report=self.report,
            gate=self.gate,
            log=self.log,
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
            report, schedule = self.report, self.schedule
            revisit = report.next_revisit(start) if report else None
            part = rows[start - first : min(schedule.due, revisit or schedule.due) - first]
            budget = budget_for(self.settings.false_alarm_every, schedule.pace.mean, may_alarm)
            last_alarm = report.alarm if report else None
            step = self.engine.step(self.history, part, budget, schedule.pace, last_alarm)
            self.history, is_due = step.history, step.history.end == revisit
            if step.findings or step.dimension_settled or is_due:
                events += self._report(step, is_due)
            if self.history.end == self.schedule.due:
                self.refit_seasons()
        return events

    def refit_seasons(
        self, known: Sequence[KnownSeason] | None = None, search_all: bool = False
    ) -> None:
        """Measure the pace, extend the long history, and fit each channel's season anew.

        A rebuild either passes the seasons that it knows, or has the long history searched even if
        that has not grown.
        """
        self.schedule = self.schedule.with_pace_of(self.history)
        pace, long, had = self.schedule.pace, self.history.long, self.engine.patterns
        if pace.is_fast:
            self.history = self.history.with_long(long.extended(self.history.rows, self.count))
        if self.settings.period != "off":
            searched = [True] * len(had) if search_all else self.history.long.worth_searching(long)
            refit = Refit(pace, given_period(self.settings), searched, known)
            self.engine.refit_seasons(self.history, refit)
        if report := self.report:
            lead = self.channels.index(report.alarm.channels[0].name) if self.channels else 0
            if had[lead] and not self.engine.patterns[lead]:  # it was described by that pattern
                self.report = Report.closed(report.alarm)
        last_alarm = report.alarm.detected_index if report else None
        self.schedule = self.schedule.after_refit(self.history, last_alarm, self.engine.patterns)

    def refit_soon(self) -> None:
        """Bring the next refit forward, as an alarm or a revision calls for."""
        self.schedule = self.schedule.after_alarm(self.history, self._cycle())

    def _report(self, step: Step, revisit_is_due: bool) -> list[Alarm]:
        """Revisit the last alarm and raise a new one, as the step calls for. Return what passes."""
        finding = None
        for each in step.findings:
            if each.vetoed_by:
                self.log = self.log.with_finding(each, self.channels)
            else:
                finding = each
        if not (finding or revisit_is_due or step.dimension_settled):
            return []
        models = self.engine.current_models()
        reporter = Reporter(self.settings, self.channels, self.history, models, self.report)
        # A new alarm takes the place of a revisit that is merely due.
        events = reporter.revisit() if step.dimension_settled or not finding else []
        if finding:
            events += reporter.raise_alarm(finding)
            if finding.trigger != Trigger.DIMENSION:  # which a refit has already followed
                self.engine.start_regime(self.history, events[-1].onset_index)
        self.report = reporter.report
        published = self._publish(events)
        if finding:
            veto = veto_by_settings(events[-1], self.settings)
            self.log = self.log.with_finding(finding.vetoed(veto), self.channels)
        if events:
            self.refit_soon()
        return published

    def _publish(self, events: list[Alarm]) -> list[Alarm]:
        """Pass the events of one observation through the gate."""
        published = []
        for event in events:
            if not event.revision:
                unknown_cycle = self._unknown_cycle(self._cycle())
                self.gate = self.gate.opened(event, self.settings, unknown_cycle)
            elif self.gate.held and not veto_by_settings(event, self.settings):
                # An alarm's id is its index, so only this observation's last event can take that.
                index, time = event.detected_index, event.detected_time
                if event is events[-1]:
                    index, time = event.revised_index, to_datetime(self.history.newest_time)
                self.gate = self.gate.released(event, index, time)
                self.log = self.log.with_late_alarm(event.detected_index, index)
            if not self.gate.held:
                self.gate, event = self.gate.publish(event)
                published.append(event)
        return published

    @property
    def count(self) -> int:
        return self.history.end

    @property
    def budget(self) -> Budget:
        return budget_for(self.settings.false_alarm_every, self.schedule.pace.mean, True)

    @property
    def size_bytes(self) -> int:
        return self.engine.size_bytes + self.history.size_bytes

    def readings(self) -> Readings:
        engine, cycle = self.engine, self._cycle()
        return Readings(
            warming=engine.warming,
            order=engine.order,
            channel_orders=engine.channel_orders,
            latent_dimension=engine.latent_dimension,
            latent_provisional=engine.latent_provisional,
            period=cycle.observations if cycle else None,
            channel_periods=self._channel_periods() if self.channels else None,
            young=self._unknown_cycle(cycle) is not None,
            evidence_bits=engine.evidence_bits,
            threshold_bits=self.budget.threshold_bits,
            segment_start_index=self.gate.published_onset,
        )

    def model(self) -> Model:
        findings = [FindingView(**dict(entry)) for entry in self.log.latest]
        vetoes = dict(sorted(self.log.vetoes.items()))
        return self.engine.model().model_copy(update={"findings": findings, "vetoes": vetoes})

    def _cycle(self) -> Cycle | None:
        """Find the longest cycle of any channel."""
        if not any(patterns := self.engine.patterns):
            return None
        cycles = (cycle_of(each, self.schedule.pace) for each in patterns if each)
        return max(cycles, key=lambda cycle: cycle.observations)

    def _channel_periods(self) -> dict[str, float]:
        pace, pairs = self.schedule.pace, zip(self.channels, self.engine.patterns, strict=True)
        return {name: cycle_of(pattern, pace).observations for name, pattern in pairs if pattern}

    def _unknown_cycle(self, cycle: Cycle | None) -> str | None:
        """Name the cycle that the stream is too young to know, beside the one in use."""
        if self.settings.period == "auto":
            return self.schedule.unknown_cycle(self.history, cycle)
        return "any" if self.settings.period != "off" and not cycle else None
