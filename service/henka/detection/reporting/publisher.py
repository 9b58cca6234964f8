"""Decides what users hear of one step: spikes, alarms and revisions, with one id for each event."""

from dataclasses import dataclass, replace
from typing import Self

from pydantic import BaseModel

from henka.detection.engines import departures
from henka.detection.engines.engine import Step
from henka.detection.reporting.gate import Gate, marked_young, meets_min_change, veto_by_settings
from henka.detection.reporting.judgement import FULL_RETURN
from henka.detection.reporting.latest_spike import MAX_SPIKE_ROWS, LatestSpike
from henka.detection.reporting.log import FindingLog
from henka.detection.reporting.moment import Moment
from henka.detection.reporting.ramps import ramp_rows
from henka.detection.reporting.report import Report, SmallSteps, Unreversed
from henka.detection.reporting.reporter import Reporter
from henka.detection.reporting.returns import leaves_behind, still_unreversed, ways_back
from henka.detection.reporting.slow_shift import slow_shift
from henka.detection.reporting.small_steps import as_one_change, with_step
from henka.detection.reporting.spikes import as_spike, describe_spike, merged
from henka.schema.alarms import WARNING_SIZE, Alarm, same_lead, same_way
from henka.schema.times import to_datetime
from henka_kernels.findings import CONFIRMING_POINTS, Finding
from henka_kernels.mechanisms import Veto, is_on
from henka_kernels.size.departures import Stage
from henka_kernels.size.scan import Departure

MAX_UNREVERSED = 4
MAX_WALK_JUMP_SIZE = 2 * WARNING_SIZE  # in a heavy-tailed walk, smaller jumps are a habit
ECHO_SHARE = 0.1  # of a step: a smaller move just after it is no change of its own
SAME_CHANGE_ROWS = 16  # a move that begins this soon after an alarm may be more of the same


class Published(BaseModel, frozen=True):
    """What a stream has told its users, and what it has held back."""

    report: Report | None = None  # of the latest change
    spike: LatestSpike | None = None  # unless a change has been published since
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
    has_follower: bool  # whether a further channel was found to have moved with the last change


class Publisher:
    """Works through what happened at the history's last row."""

    def __init__(self, moment: Moment, published: Published) -> None:
        self._moment, self._reporter = moment, Reporter(moment, published.report)
        self._spike, self._gate, self._log = published.spike, published.gate, published.log
        self._events: list[Alarm] = []

    def outcome_of(self, step: Step, departure: Departure | None, revisit_is_due: bool) -> Outcome:
        """Take the engine's findings and the scan's departure. A finding takes precedence."""
        change, earlier = self._change_in(step), self._reporter.report
        if departure and departure.stage == Stage.ENDED:
            self._end_spike(departure)
        elif departure and change:
            change = replace(change, size=departure.size)
        elif departure:
            change = self._change_by(departure)
        # A new alarm takes the place of a revisit that is merely due.
        if step.dimension_settled or (revisit_is_due and not change):
            revisions = self._reporter.revisit(is_scheduled=revisit_is_due)
            self._publish_revisions(revisions, is_index_free=not change)
        if change:
            self._raise_change(change)
        report = self._reporter.report
        published = Published(report=report, spike=self._spike, gate=self._gate, log=self._log)
        has_follower = bool(earlier and report and earlier.alarm.channels != report.alarm.channels)
        return Outcome(published, self._events, change, has_follower and not change)

    def _change_in(self, step: Step) -> Finding | None:
        """Log the engine's vetoed findings, and return the other, if there is one."""
        for finding in step.findings:
            if not finding.vetoed_by:
                return finding
            self._note(finding, finding.vetoed_by)
        return None

    def _change_by(self, departure: Departure) -> Finding | None:
        """Deal with a departure that has opened or lasted. Return its finding if it is a change."""
        moment = self._moment
        pattern = moment.models.patterns[departure.lead]
        finding = departures.finding_of(departure, moment.history, pattern)
        is_jump = departure.points <= CONFIRMING_POINTS and departure.size < MAX_WALK_JUMP_SIZE
        if is_jump and moment.models.is_walk:
            finding = finding.vetoed(Veto.HABIT)
        if self._open_spike and departure.stage == Stage.LASTED:
            return finding.vetoed(None)
        moved = describe_spike(finding, departure, moment)
        if self._prolongs_last_change(moved, is_gradual=departure.points > 1):
            # A lone departure may yet prove a spike, whose size is not the change's.
            size = departure.size if departure.stage == Stage.LASTED else 0.0
            self._publish_revisions(self._reporter.revisit(size=size), is_index_free=True)
        elif departure.stage == Stage.OPENED:
            self._raise_spike(finding, moved)
        elif finding.vetoed_by:
            self._note(finding, finding.vetoed_by)
        # Where only the channels' sum is large, a lasting change is the joint model's to find.
        elif not moment.channels or departure.channel_sizes.max() >= WARNING_SIZE:
            return finding
        return None

    def _prolongs_last_change(self, move: Alarm, is_gradual: bool = True) -> bool:
        """Tell whether a move began within the last change, or gradually carries it on.

        A change of several channels may move any of them either way. But a critical move in another
        channel is its own, unless users have been paged already, or both are parts of one return.
        """
        if (last := self._reporter.report) is None:
            return False
        if is_other := not same_lead(last.alarm, move):
            is_unheard = move.severity == "critical" and self._gate.severity == "info"
            if self._gate.held or (is_unheard and not self._return_together(last, move)):
                return False
        goes_on = is_gradual and (is_other or last.joint or same_way(last.alarm, move))
        span = SAME_CHANGE_ROWS if goes_on and is_on(Veto.SAME_CHANGE) else 0
        return move.onset_index <= last.alarm.detected_index + span

    def _return_together(self, last: Report, move: Alarm) -> bool:
        """Tell whether the last change and a move both go back on the same earlier change."""
        judges = (self._moment.judge(each) for each in (last.alarm, move))
        shares = (ways_back(judge, last.unreversed) for judge in judges)
        return any(all(pair) for pair in zip(*shares, strict=True))

    # Spikes

    @property
    def _open_spike(self) -> Alarm | None:
        return self._spike.alarm if self._spike and self._spike.is_open else None

    def _raise_spike(self, finding: Finding, alarm: Alarm) -> None:
        """Raise a spike at its first values, unless it is vetoed or may begin a return."""
        if not self._moment.wants_spikes:
            return
        judge = self._moment.judge(alarm)
        if any(ways_back(judge, self._unreversed())):
            return
        veto = finding.vetoed_by or veto_by_settings(alarm, self._moment.settings)
        if not veto and is_on(Veto.HABIT) and judge.is_habit(alarm.size):
            veto = Veto.HABIT
        self._note(finding, veto)
        if not veto:
            joined = self._spike.joined_by(alarm) if self._spike else None
            self._publish_spike(joined or alarm)
        elif veto == Veto.HABIT and self._spike:
            self._spike = self._spike.repeated_by(alarm)
            if flapping := self._spike.as_flapping(self._moment):
                self._publish_spike(flapping)

    def _end_spike(self, departure: Departure) -> None:
        if spike := self._open_spike:
            finding = departures.finding_of(departure, self._moment.history, None)
            self._publish_spike(merged(spike, describe_spike(finding, departure, self._moment)))

    def _publish_spike(self, event: Alarm) -> None:
        is_young = event.young or not event.revision
        event = marked_young(event, self._moment.unknown_cycle if is_young else None)
        self._spike = LatestSpike(alarm=event)
        self._events.append(event)

    def _ends_short_change(self, alarm: Alarm) -> bool:
        """Revise the last change into a spike, if this one undoes it within a few rows."""
        last = self._reporter.report
        if not (last and self._moment.wants_spikes and last.undone is None):
            return False
        onset = last.alarm.onset_index
        is_short = last.alarm.kind != "spike" and alarm.onset_index - onset <= MAX_SPIKE_ROWS
        if not (is_short and self._moment.judge(alarm).way_back(onset) > FULL_RETURN):
            return False
        # Another channel may lead the return, but it is the change's own that must be back.
        in_that_channel = alarm.model_copy(update={"channels": last.alarm.channels})
        judge, earlier = self._moment.judge(in_that_channel), self._as_unreversed(last)
        if not judge.is_back(onset) or leaves_behind(earlier, judge, self._moment):
            return False
        spike = as_spike(last.alarm, alarm, self._moment)
        self._publish(spike)
        if not self._gate.held:
            self._spike = LatestSpike(alarm=self._events[-1])
        # The next change must begin after this return, from which the present regime dates.
        dates = {"onset_index": alarm.onset_index, "detected_index": alarm.detected_index}
        ended = spike.model_copy(update=dates)
        self._reporter.report = last.model_copy(update={"alarm": ended, "revisits": ()})
        return True

    # Changes

    def _raise_change(self, finding: Finding) -> None:
        """Publish a change: under a spike's id if it began as that, or else as a new alarm."""
        reporter, spike = self._reporter, self._open_spike
        revised, draft = reporter.describe(finding, spike)
        # A change that was held since the spike keeps this one from reaching back to it.
        latest = self._spike
        is_in_reach = latest and latest.alarm.onset_index >= reporter.earliest_onset()
        if not spike and latest and is_in_reach and latest.began(draft.alarm):
            revised, draft = reporter.describe(finding, spike := latest.alarm)
        if not spike and self._adds_to_last_change(draft):
            self._note(finding, Veto.SAME_CHANGE)
            return
        self._publish_revisions(reporter.accept(revised), is_index_free=False)
        alarm, veto = reporter.adopt(draft, self._unreversed(), self._small_steps()), None
        if spike:
            self._gate = self._gate.continuing(spike, self._moment.unknown_cycle)
        else:
            alarm, veto = self._admitted(alarm)
            published_onset = self._gate.published_onset
            if veto == Veto.HABIT and (shift := slow_shift(alarm, self._moment, published_onset)):
                reporter.report = shift
                alarm, veto = self._admitted(shift.alarm)
            self._gate = self._gate.opened(veto is not None, self._moment.unknown_cycle)
        self._note(finding, veto)
        self._publish(alarm)
        self._spike = self._spike if veto else None

    def _adds_to_last_change(self, draft: Report) -> bool:
        """Revise the last change, if this is only its slope or noise growing, or its early end.

        More flapping adds nothing, nor does a pattern that sees a move already reported.
        """
        alarm, last = draft.alarm, self._reporter.report
        if self._spike and self._spike.covers(alarm):
            return True
        if draft.is_return and last and last.is_back:
            return True
        if last and _echoes(last.alarm, alarm):
            return True
        if alarm.kind in ("trend", "variance") and self._prolongs_last_change(alarm):
            self._publish_revisions(self._reporter.revisit(size=alarm.size), is_index_free=True)
            return True
        return self._ends_short_change(alarm)

    def _publish_revisions(self, revisions: list[Alarm], is_index_free: bool) -> None:
        """Publish revisions of the latest change. One may release a change that was held back.

        An alarm's id is its index, so a late one takes the present index only if no other will.
        """
        for revision in revisions:
            admitted, veto = self._admitted(revision)
            if self._gate.held and not veto and self._spike and self._spike.began(revision):
                spike, self._spike = self._spike.alarm, None
                self._gate = self._gate.continuing(
                    spike, self._gate.unknown_cycle, revision.revision
                )
            elif self._gate.held and not veto:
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
        steps = with_step(report.small_steps, alarm, self._moment.lead_of(alarm.channels))
        if veto == Veto.MIN_CHANGE and steps:
            total = as_one_change(alarm, steps)
            if not veto_by_settings(total, settings):
                alarm, veto = total, None
        is_habit = report.is_habit or (self._spike and self._spike.covers(alarm))
        return alarm, veto or (Veto.HABIT if is_habit else None)

    def _unreversed(self) -> tuple[Unreversed, ...]:
        """List the changes that a new one may undo, the latest among them."""
        if (last := self._reporter.report) is None:
            return ()
        if last.is_back:
            return still_unreversed(last)
        return (*still_unreversed(last), self._as_unreversed(last))[-MAX_UNREVERSED:]

    def _as_unreversed(self, last: Report) -> Unreversed:
        return Unreversed(
            id=self._gate.published_id(last.alarm),
            onset=last.alarm.onset_index,
            returned=last.returned,
            channels=self._moment.columns_of(last.alarm.channels),
            is_step=last.alarm.kind == "level",
            ramp=ramp_rows(last.alarm),
            is_notable=self._gate.severity != "info",
        )

    def _small_steps(self) -> SmallSteps | None:
        """Add up the steps that `min_change` has left out since the last alarm."""
        last = self._reporter.report
        if not (last and self._gate.held) or meets_min_change(last.alarm, self._moment.settings):
            return None
        lead = self._moment.lead_of(last.alarm.channels)
        return with_step(last.small_steps, last.alarm, lead) or last.small_steps

    def _note(self, finding: Finding, veto: Veto | None) -> None:
        self._log = self._log.with_finding(finding.vetoed(veto), self._moment.channels)


def _echoes(step: Alarm, later: Alarm) -> bool:
    """Tell whether a pattern has only caught up with a step that a quicker trigger reported."""
    first, second = (abs(each.after.level - each.before.level) for each in (step, later))
    is_soon = later.onset_index <= step.detected_index + SAME_CHANGE_ROWS
    is_seasonal_step = step.kind == "level" and later.before.expected and same_lead(step, later)
    return is_soon and is_seasonal_step and second < ECHO_SHARE * first and is_on(Veto.SAME_CHANGE)
