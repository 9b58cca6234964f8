"""Decides what users hear of one step: spikes, alarms and revisions, with one id for each event."""

from dataclasses import dataclass, replace
from typing import Self

from pydantic import BaseModel

from henka.detection.engines import departures
from henka.detection.engines.engine import Step
from henka.detection.reporting.gate import Gate, marked_young, meets_min_change, veto_by_settings
from henka.detection.reporting.log import FindingLog
from henka.detection.reporting.report import Report, SmallSteps, StoredAlarm, Unreversed
from henka.detection.reporting.reporter import Moment, Reporter
from henka.detection.reporting.spikes import as_flapping, as_spike, describe_spike, merged
from henka.detection.reporting.summary import summarise_steps
from henka.schema.alarms import Alarm
from henka.schema.times import UNTIMED, to_datetime
from henka_kernels.findings import Finding
from henka_kernels.mechanisms import Veto, is_on
from henka_kernels.size.scan import Departure, Stage

MAX_UNREVERSED = 4
FLAPPING_REPEATS = 2
MAX_SPIKE_ROWS = 12  # a change that is undone this soon was a spike after all
MAX_ROWS_SINCE_SPIKE = 64  # a change that is found this soon after a spike may have begun with it
SAME_CHANGE_POINTS = (
    16  # a departure that begins this soon after an alarm, the same way, is its own
)


class Published(BaseModel, frozen=True):
    """What a stream has told its users, and what it has held back."""

    report: Report | None = None  # of the latest change
    spike: StoredAlarm | None = None  # the latest, unless a change has come since
    repeats: tuple[int, ...] = ()  # the indices of the spikes since, which were held as its like
    gate: Gate = Gate()
    log: FindingLog = FindingLog()

    def closed(self) -> Self:
        """Give the latest change no further revisit, since the model behind it is gone."""
        return self.model_copy(update={"report": self.report and self.report.without_revisits()})


@dataclass
class Outcome:
    published: Published
    events: list[Alarm]
    change: Finding | None  # the finding that began a new regime, if one did
    is_news: bool  # whether any change was described anew, even one that is held back


class Publisher:
    """Works through what happened at the history's last row."""

    def __init__(self, moment: Moment, published: Published, unknown_cycle: str | None) -> None:
        self._moment, self._unknown_cycle = moment, unknown_cycle
        self._spike, self._gate, self._log = published.spike, published.gate, published.log
        self._repeats = published.repeats
        self._reporter = Reporter(moment, published.report)
        self._events: list[Alarm] = []

    def outcome_of(self, step: Step, departure: Departure | None, revisit_is_due: bool) -> Outcome:
        """Take the engine's findings and the scan's departure. A finding takes precedence."""
        before, change, goes_on = self._reporter.report, None, False
        for finding in step.findings:
            if finding.vetoed_by:
                self._note(finding)
            else:
                change = finding
        spike = self._open_spike
        if change and spike and not departure and change.onset > spike.onset_index - MAX_SPIKE_ROWS:
            self._note(change.vetoed(Veto.TOO_FEW_POINTS))  # the scan will tell if it lasts
            change = None
        if departure and departure.stage == Stage.ENDED:
            self._end_spike(departure)
        elif departure and not change:
            finding = self._finding_of(departure)
            if finding.vetoed_by == Veto.SAME_CHANGE:
                goes_on = True
            elif departure.stage == Stage.OPENED:
                self._raise_spike(finding, departure)
            elif finding.vetoed_by and not self._open_spike:
                self._note(finding)
            else:
                change = finding.vetoed(None)
        elif departure and change:
            change = replace(change, size=departure.size)
        # A new alarm takes the place of a revisit that is merely due.
        if step.dimension_settled or ((revisit_is_due or goes_on) and not change):
            revisions = self._reporter.revisit(is_scheduled=revisit_is_due and not goes_on)
            self._publish_revisions(revisions, is_index_free=not change)
        if change:
            self._raise_change(change)
        report = self._reporter.report
        published = Published(
            report=report, spike=self._spike, repeats=self._repeats, gate=self._gate, log=self._log
        )
        return Outcome(published, self._events, change, is_news=report is not before)

    @property
    def _open_spike(self) -> Alarm | None:
        return self._spike if self._spike and self._spike.end_index is None else None

    def _finding_of(self, departure: Departure) -> Finding:
        moment, last = self._moment, self._reporter.report
        pattern = moment.models.patterns[departure.lead]
        finding = departures.finding_of(departure, moment.history, pattern)
        if last is None or self._open_spike:
            return finding
        direction = "up" if departure.level > departure.baseline else "down"
        goes_on = last.alarm.direction == direction and departure.points > 1
        if finding.onset <= last.alarm.detected_index + SAME_CHANGE_POINTS * goes_on:
            return finding.vetoed(Veto.SAME_CHANGE)
        return finding

    @property
    def _wants_spikes(self) -> bool:
        wanted, is_timed = self._moment.settings.spikes, self._moment.history.newest_time != UNTIMED
        return wanted == "on" or (wanted == "auto" and is_timed)

    def _describe_spike(self, finding: Finding, departure: Departure) -> Alarm:
        moment = self._moment
        order, dimension = moment.models.orders[departure.lead], moment.models.dimension
        return describe_spike(finding, departure, moment.history, moment.channels, order, dimension)

    def _raise_spike(self, finding: Finding, departure: Departure) -> None:
        """Raise a spike at its first values, unless it is vetoed or may be the start of a return."""
        if not self._wants_spikes:
            return
        alarm = self._describe_spike(finding, departure)
        judge = self._moment.judge(alarm)
        if self._reporter.undone_by(judge, self._unreversed()) is not None:
            return
        veto = finding.vetoed_by or veto_by_settings(alarm, self._moment.settings)
        if not veto and is_on(Veto.HABIT) and judge.is_habit(alarm.size):
            veto = Veto.HABIT
        self._note(finding.vetoed(veto))
        if not veto and (last := self._spike_just_before(alarm)):
            self._revise_spike(merged(last, alarm))
        elif not veto:
            self._spike, self._repeats = marked_young(alarm, self._unknown_cycle), ()
            self._events.append(self._spike)
        elif veto == Veto.HABIT:
            self._count_repeat(alarm)

    def _spike_just_before(self, alarm: Alarm) -> Alarm | None:
        """Return the latest spike, if this one follows so closely that they are one event."""
        last = self._spike
        is_close = last and alarm.onset_index - (last.end_index or 0) <= MAX_SPIKE_ROWS
        return last if is_close else None

    def _count_repeat(self, repeat: Alarm) -> None:
        """Revise the latest spike into the start of flapping, once it has come back twice."""
        spike = self._spike
        if not (spike and spike.end_index and spike.direction == repeat.direction):
            return
        if repeat.onset_index - max((spike.end_index, *self._repeats)) > MAX_ROWS_SINCE_SPIKE:
            return
        self._repeats += (repeat.onset_index,)
        if len(self._repeats) == FLAPPING_REPEATS:
            lead = self._moment.lead_of(spike.channels)
            self._revise_spike(as_flapping(spike, self._moment.history, lead))
            self._spike = None

    def _end_spike(self, departure: Departure) -> None:
        if spike := self._open_spike:
            finding = departures.finding_of(departure, self._moment.history, None)
            self._revise_spike(merged(spike, self._describe_spike(finding, departure)))

    def _revise_spike(self, revision: Alarm) -> None:
        self._spike = marked_young(revision, self._unknown_cycle if revision.young else None)
        self._events.append(self._spike)

    def _raise_change(self, finding: Finding) -> None:
        reporter, spike = self._reporter, self._open_spike
        revised, draft = reporter.describe(finding, spike)
        if not spike and self._began_with_spike(draft.alarm):
            revised, draft = reporter.describe(finding, spike := self._spike)
        if not spike and self._prolongs_last_change(draft.alarm):
            self._note(finding.vetoed(Veto.SAME_CHANGE))
            self._publish_revisions(reporter.revisit(), is_index_free=True)
            return
        if not spike and self._ends_short_change(draft.alarm):
            self._note(finding.vetoed(Veto.SAME_CHANGE))
            return
        self._publish_revisions(reporter.accept(revised), is_index_free=False)
        alarm = reporter.adopt(draft, self._unreversed(), self._small_steps())
        if spike:
            self._gate, veto = self._gate.continuing(spike, self._unknown_cycle), None
        else:
            alarm, veto = self._admitted(alarm)
            self._gate = self._gate.opened(veto is not None, self._unknown_cycle)
        self._note(finding.vetoed(veto))
        self._publish(alarm)
        self._spike = self._spike if veto else None

    def _began_with_spike(self, alarm: Alarm) -> bool:
        """Tell whether the latest spike, which has ended, was the first sign of this change."""
        spike = self._spike
        return bool(
            spike
            and spike.direction == alarm.direction
            and alarm.onset_index <= (spike.end_index or 0)
            and alarm.detected_index - spike.detected_index <= MAX_ROWS_SINCE_SPIKE
        )

    def _prolongs_last_change(self, alarm: Alarm) -> bool:
        """Tell whether this is only more of the last change: a slope or noise that goes on growing."""
        last = self._reporter.report
        return bool(
            last
            and alarm.kind in ("trend", "variance")
            and alarm.direction == last.alarm.direction
            and alarm.onset_index <= last.alarm.detected_index + SAME_CHANGE_POINTS
            and is_on(Veto.SAME_CHANGE)
        )

    def _ends_short_change(self, alarm: Alarm) -> bool:
        """Revise the last change into a spike, if this one undoes it within a few rows."""
        last = self._reporter.report
        if not (last and self._wants_spikes and last.undone is None and last.alarm.kind != "spike"):
            return False
        onset = last.alarm.onset_index
        if alarm.onset_index - onset > MAX_SPIKE_ROWS or not self._moment.judge(alarm).undoes(
            onset
        ):
            return False
        spike = as_spike(last.alarm, alarm)
        self._publish(spike)
        if not self._gate.held:
            self._spike, self._repeats = self._events[-1], ()
        # The next change must begin after this return, and has no need to undo the spike.
        ended = spike.model_copy(update={"detected_index": alarm.detected_index})
        ended = ended.model_copy(update={"onset_index": alarm.onset_index})
        self._reporter.report = last.model_copy(update={"alarm": ended, "revisits": ()})
        return True

    def _publish_revisions(self, revisions: list[Alarm], is_index_free: bool) -> None:
        """Publish revisions of the latest change. One may release a change that was held back.

        An alarm's id is its index, so a late one takes the present index only if no other will.
        """
        for revision in revisions:
            admitted, veto = self._admitted(revision)
            if self._gate.held and not veto:
                index, time = revision.detected_index, revision.detected_time
                if is_index_free and all(event.revision for event in self._events):
                    index = revision.revised_index
                    time = to_datetime(self._moment.history.newest_time)
                self._gate = self._gate.released(revision, index, time)
                self._log = self._log.with_late_alarm(revision.detected_index, index)
            self._publish(admitted)

    def _publish(self, event: Alarm) -> None:
        if not self._gate.held:
            self._gate, event = self._gate.publish(event)
            self._events.append(event)

    def _admitted(self, alarm: Alarm) -> tuple[Alarm, Veto | None]:
        """Name what holds the latest change back. A small step may pass with those before it."""
        report, settings = self._reporter.report, self._moment.settings
        assert report is not None
        veto = veto_by_settings(alarm, settings)
        if veto == Veto.MIN_CHANGE and (steps := self._with_step(report.small_steps, alarm)):
            total = _as_one_change(alarm, steps)
            if not veto_by_settings(total, settings):
                alarm, veto = total, None
        return alarm, veto or (Veto.HABIT if report.is_habit else None)

    def _unreversed(self) -> tuple[Unreversed, ...]:
        """List the changes that a new one may undo, the latest among them."""
        if (last := self._reporter.report) is None:
            return ()
        if last.undone is not None:
            return last.unreversed[: last.undone]
        if last.alarm.kind == "spike":
            return last.unreversed
        latest = Unreversed(id=self._gate.published_id(last.alarm), onset=last.alarm.onset_index)
        return (*last.unreversed, latest)[-MAX_UNREVERSED:]

    def _small_steps(self) -> SmallSteps | None:
        """Add up the steps that `min_change` has left out since the last alarm."""
        last = self._reporter.report
        if not (last and self._gate.held) or meets_min_change(last.alarm, self._moment.settings):
            return None
        return self._with_step(last.small_steps, last.alarm) or last.small_steps

    def _with_step(self, steps: SmallSteps | None, alarm: Alarm) -> SmallSteps | None:
        """Add a change of level to the earlier ones in its channel. Any other kind gives None."""
        if alarm.kind not in ("level", "trend"):
            return None
        channel, step = self._moment.lead_of(alarm.channels), alarm.after.level - alarm.before.level
        if steps and steps.channel == channel:
            return steps.model_copy(update={"total": steps.total + step, "count": steps.count + 1})
        onset = {"onset_index": alarm.onset_index, "onset_time": alarm.onset_time}
        return SmallSteps.model_validate(onset | {"channel": channel, "total": step, "count": 1})

    def _note(self, finding: Finding) -> None:
        self._log = self._log.with_finding(finding, self._moment.channels)


def _as_one_change(last: Alarm, steps: SmallSteps) -> Alarm:
    """Restate the alarm of the last small step as a change of level since the first."""
    before = last.before.model_copy(update={"level": last.after.level - steps.total})
    names = (channel.name for channel in last.channels[:1])
    onset = steps.onset_index, steps.onset_time
    return last.model_copy(
        update={
            "onset_index": steps.onset_index,
            "onset_time": steps.onset_time,
            "kind": "level",
            "direction": "up" if steps.total > 0 else "down",
            "before": before,
            "summary": summarise_steps(before, last.after, steps.count, *onset, *names),
        }
    )
