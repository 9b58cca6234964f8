"""Turns a finding into an alarm, and revises that alarm as more observations come.

A stream of one channel is the case of width 1. With several, an alarm's `before` and `after` are
those of its leading channel.
"""

from dataclasses import replace

from henka.detection.engines.vetoes import PLAIN_SPREADS
from henka.detection.history import History
from henka.detection.reporting.attribution import (
    led_by,
    led_by_furthest,
    moved_channels,
    named_channels,
    with_followers,
)
from henka.detection.reporting.description import Claim, describe_claim
from henka.detection.reporting.gate import meets_min_change, veto_by_settings
from henka.detection.reporting.judgement import is_slow
from henka.detection.reporting.moment import Moment
from henka.detection.reporting.ramps import ramp_rows
from henka.detection.reporting.report import Report, SmallSteps, Unreversed
from henka.detection.reporting.returns import (
    ended_by_return,
    ended_steps,
    ends_ramp,
    undone_among,
    ways_back,
)
from henka.schema.alarms import (
    CRITICAL_SIZE,
    WARNING_SIZE,
    Alarm,
    reversed_ids,
    same_way,
    severity_of,
)
from henka.schema.times import to_datetime
from henka_kernels.describe.change import points_until_return
from henka_kernels.describe.explain import MIN_SIDE_POINTS
from henka_kernels.findings import CONFIRMING_POINTS, JOINT_TRIGGERS, Finding
from henka_kernels.mechanisms import Trigger, Veto, is_on

REVISIT_DELAYS = (14, 32, 160)  # observations after an alarm, at which it is described again
LATE_REVISIT_DELAYS = (480, 1280, 3200)  # and these, if a slow change may yet grow to `min_change`
# And these, if a large one may yet outlast its habit, or complete its return.
FURTHER_REVISIT_DELAYS = (72, 480)
STEADY_ROWS = 512  # without a change, after which a stream counts as steady
LEADING_SHARE = 0.6  # with this much of a joint trigger's evidence, one channel is the change
JUMP_SHARE = 0.667  # of a step, that one value must make to fix its onset
MATERIAL_SHARE = 0.1  # of the change: a figure that moves by so much is worth a revision
MATERIAL_SPREAD_RATIO = 1.5  # so is a spread that moves by this factor, whatever the kind
_FIGURES = {"variance": ("spread",), "trend": ("slope", "level"), "dynamics": ("autocorrelation",)}


class Reporter:
    """Brings `report` up to date with one moment."""

    def __init__(self, moment: Moment, report: Report | None) -> None:
        self.report, self._moment = report, moment
        self._history, self._models = moment.history, moment.models

    def describe(self, finding: Finding, spike: Alarm | None) -> tuple[Report | None, Report]:
        """Draft the report of a finding, which may be the `spike` that was raised, gone on.

        If it cuts the last alarm's regime short, first return that alarm's last revision.
        """
        latest = spike.detected_index if spike else finding.index
        finding = replace(finding, size=max(finding.size, spike.size)) if spike else finding
        finding = replace(finding, onset=min(finding.onset, latest))
        claim, alarm = self._most_wanted(led_by_furthest(finding, self._moment, spike), latest)
        revised = self._end_last_regime(claim, alarm.onset_index)
        if revised:
            # The old regime may now start later, and `before` must hold nothing from before that.
            start, onset = revised.alarm.onset_index, alarm.onset_index
            if claim.window.start < start <= onset - MIN_SIDE_POINTS:
                window, fixed = range(start, self._history.end), range(onset, onset + 1)
                claim = replace(claim, window=window, onset=onset, onsets=fixed)
                alarm = self._alarm(claim, finding)
        last = self.report
        follows_return = last and last.is_back
        delays = REVISIT_DELAYS + LATE_REVISIT_DELAYS * bool(self._moment.settings.min_change)
        earliest = _earliest_revised_onset(alarm, self._history, claim.lead)
        return revised, Report(
            alarm=alarm,
            old_regime_start=claim.window.start,
            earliest_onset=max(self.earliest_onset(), earliest),
            latest_onset=latest if spike else None,
            revisits=tuple(self._history.end + delay for delay in delays),
            joint=claim.is_joint,
            is_level=claim.is_level,
            returned=claim.window.start if follows_return else 0,
            is_return=finding.trigger == Trigger.SEASON_RETURN,
        )

    def accept(self, revised: Report | None) -> list[Alarm]:
        """Take a revision of the latest alarm, if there is one, and return it."""
        self.report = revised or self.report
        return [revised.alarm] if revised else []

    def adopt(
        self, draft: Report, unreversed: tuple[Unreversed, ...], small_steps: SmallSteps | None
    ) -> Alarm:
        """Make a draft the latest report, judged against the changes before it."""
        draft = draft.model_copy(update={"unreversed": unreversed, "small_steps": small_steps})
        needs_size = not draft.alarm.size
        self.report = self._judged(draft, self._history.end, needs_size, may_be_habit=True)
        alarm = self.report.alarm
        is_unheard = self.report.is_habit or (alarm.severity == "info" and not self.report.is_back)
        if is_unheard and alarm.size >= WARNING_SIZE:
            more = (self._history.end + delay for delay in FURTHER_REVISIT_DELAYS)
            revisits = tuple(sorted({*draft.revisits, *more}))
            self.report = self.report.model_copy(update={"revisits": revisits})
        return self.report.alarm

    def revisit(self, is_scheduled: bool = False, size: float = 0.0) -> list[Alarm]:
        """Describe the latest alarm again, and return a revision if that differs materially.

        A scheduled revisit leaves out the newest few rows, which may begin the next change. `size`
        is one that the change is known to have reached.
        """
        if self.report is None:
            return []
        models = self._models
        order = models.orders[self._moment.lead_of(self.report.alarm.channels)]
        dimension = models.dimension if models.follows_known_dimension else None
        until = self._history.end - (CONFIRMING_POINTS - 1) * is_scheduled
        return self.accept(self._revise(self.report, until, order, dimension, size))

    def _judged(self, report: Report, until: int, needs_size: bool, may_be_habit: bool) -> Report:
        """Fill in an alarm's size, severity and what it reverses, and whether it is a habit."""
        judge, size = self._moment.judge(report.alarm, until), report.alarm.size
        size = judge.size(known=size) if needs_size and size < CRITICAL_SIZE else size
        shares, undone = ways_back(judge, report.unreversed), report.undone
        ids = reversed_ids(report.alarm)
        if undone is None:
            positions = undone_among(report.unreversed, shares, judge, self._moment)
            undone = next(iter(positions), None)
            ids += ended_by_return(report.unreversed, positions)
        is_recovery = undone is not None or any(shares) or report.is_return
        ids += ended_steps(report.unreversed, judge, self._moment) if is_recovery else []
        ids = list(dict.fromkeys(ids))
        is_no_news = is_recovery or ends_ramp(judge, report.unreversed)
        severity = "info" if is_no_news else severity_of(size)
        verdict = {"size": size, "severity": severity}
        links = {"reverses": ids[0] if ids else None, "also_reverses": ids[1:]}
        was_steady = report.alarm.onset_index - report.old_regime_start > STEADY_ROWS
        # Soon after one change, a faint one must last. Or the model may only fit the stream badly.
        is_restless = bool(report.old_regime_start) and not was_steady
        may_be_habit = may_be_habit and not ids and is_on(Veto.HABIT)
        is_habit = may_be_habit and (
            (is_restless and judge.is_faint(size))
            or judge.is_habit(size, was_steady, report.returned)
        )
        alarm = report.alarm.model_copy(update=verdict | links)
        return report.model_copy(update={"alarm": alarm, "undone": undone, "is_habit": is_habit})

    def _most_wanted(self, finding: Finding, latest: int) -> tuple[Claim, Alarm]:
        """Describe a finding by its leading channel, with an onset no later than `latest`.

        If the settings would leave that alarm out, another channel's part in the same change may be
        wanted. Then that channel leads instead.
        """
        settings = self._moment.settings
        claim = self._claim(finding, latest, is_level=finding.concerns != "noise")
        alarm = self._alarm(claim, finding)
        if self._moment.channels and veto_by_settings(alarm, settings):
            patterns, start = self._models.patterns, claim.window.start
            for channel in moved_channels(self._history, patterns, start, alarm.onset_index):
                shares = led_by(finding.shares, channel)
                other_claim = self._claim(replace(finding, shares=shares), latest, is_level=True)
                other = self._alarm(other_claim, finding)
                if not veto_by_settings(other, settings):
                    return other_claim, other
        return claim, alarm

    def _claim(self, finding: Finding, latest: int, is_level: bool) -> Claim:
        """State what a finding says. `is_level` counts only if the leading channel is seasonal."""
        models, end, earliest = self._models, self._history.end, self.earliest_onset()
        named = named_channels(finding.shares, self._moment.channels)
        lead = self._moment.lead_of(named)
        order, moved = models.orders[lead], finding.dimension_before is not None
        is_joint = finding.concerns == "relation" or (
            finding.trigger in JOINT_TRIGGERS and (moved or named[0].share < LEADING_SHARE)
        )
        onset = max(finding.onset, earliest, self._history.first_known)
        return Claim(
            named=named,
            lead=lead,
            window=range(self.report.alarm.onset_index if self.report else 0, end),
            onset=onset,
            onsets=range(onset, onset + 1) if is_joint else range(earliest, latest + 1),
            is_joint=is_joint,
            is_level=is_level if models.patterns[lead] else None,
            order_before=order if finding.order_before is None else finding.order_before,
            order_after=order,
            dimension_before=finding.dimension_before if moved else models.dimension,
            dimension_after=models.dimension,
        )

    def _alarm(self, claim: Claim, finding: Finding) -> Alarm:
        return Alarm(
            id=str(finding.index),
            revision=0,
            detected_index=finding.index,
            detected_time=to_datetime(self._history.newest_time),
            revised_index=finding.index,
            size=finding.size,
            severity=severity_of(finding.size),
            evidence_bits=finding.bits,
            channels=claim.named,
            **describe_claim(claim, self._history, self._models, self._moment.interval),
        )

    def _end_last_regime(self, claim: Claim, onset: int) -> Report | None:
        """Revisit the last alarm a last time, if a new onset comes before its revisits are over."""
        last = self.report
        if not (last and last.next_revisit(onset) and last.alarm.onset_index > self._history.start):
            return None
        lead = self._moment.lead_of(last.alarm.channels)
        order = claim.order_before if lead == claim.lead else self._models.orders[lead]
        return self._revise(last, onset, order, None)

    def _revise(
        self, report: Report, until: int, order: int, dimension: int | None, size: float = 0.0
    ) -> Report | None:
        """Revise an alarm by the observations before `until`, if they call for it.

        `order` and `dimension` are its regime's. Without a dimension, it keeps the one it has.
        """
        alarm, lead = report.alarm, self._moment.lead_of(report.alarm.channels)
        onset = alarm.onset_index
        if onset < self._history.first_known or alarm.kind == "spike":
            return None
        dimension = alarm.after.latent_dimension if dimension is None else dimension
        # One channel's values cannot date a change that lies between channels.
        is_fixed = report.joint or dimension != alarm.before.latent_dimension
        open_onsets = range(
            report.earliest_onset, (report.latest_onset or alarm.detected_index) + 1
        )
        if report.is_level is None:
            until = self._end_of_pulse(alarm, lead, until)
        claim = Claim(
            named=with_followers(alarm, self._moment, until),
            lead=lead,
            window=range(report.old_regime_start, until),
            onset=onset,
            onsets=range(onset, onset + 1) if is_fixed else open_onsets,
            is_joint=report.joint,
            is_level=report.is_level,
            may_grow=self._may_grow(alarm),
            order_before=alarm.before.order,
            order_after=order,
            dimension_before=alarm.before.latent_dimension,
            dimension_after=dimension,
        )
        version: dict[str, float] = {
            "revision": alarm.revision + 1,
            "revised_index": self._history.end - 1,
        }
        version |= {"size": max(alarm.size, size)}
        described = describe_claim(claim, self._history, self._models, self._moment.interval)
        revised = alarm.model_copy(update=version | described)
        if _contradicts(alarm, revised):
            revised = alarm.model_copy(update=version)
        revised = revised.model_copy(update={"channels": claim.named})
        differs = (dimension, claim.named) != (alarm.after.latent_dimension, alarm.channels) or (
            not is_fixed and _differs(alarm, revised)
        )
        # A step's size rests on its first values alone, so more cannot change it.
        is_young = self._history.end <= alarm.detected_index + 1 + REVISIT_DELAYS[0]
        needs_size = is_young or revised.kind != alarm.kind or is_slow(revised)
        draft = report.model_copy(update={"alarm": revised})
        new = self._judged(draft, until, needs_size, may_be_habit=report.is_habit)
        # A habit becomes news only while it goes on, and a large one only if as it began.
        is_same = alarm.severity == "info" or same_way(alarm, revised)
        goes_on = until > self._history.end - CONFIRMING_POINTS and is_same
        if report.is_habit and not goes_on:
            return None
        return new if differs or _verdict(new) != _verdict(report) else None

    def _may_grow(self, alarm: Alarm) -> bool:
        """Tell whether a change is short of `min_change`, or has only reached it by growing."""
        settings = self._moment.settings
        return bool(settings.min_change) and (
            not meets_min_change(alarm, settings) or ramp_rows(alarm) > 0
        )

    def _end_of_pulse(self, alarm: Alarm, channel: int, until: int) -> int:
        """Find where a step went back to its old level without an alarm, or else return `until`."""
        points = self._history.points(range(alarm.onset_index, until), channel)
        known = int(points["index"].searchsorted(alarm.detected_index + 1))
        if alarm.kind != "level" or not known:
            return until
        end = points_until_return(points["value"], known, alarm.before.level, alarm.after.level)
        return int(points["index"][end]) if end < len(points) else until

    def earliest_onset(self) -> int:
        """Give the first index at which a new change may begin: just after the last alarm."""
        return self.report.alarm.detected_index + 1 if self.report else 0


def _earliest_revised_onset(alarm: Alarm, history: History, lead: int) -> int:
    """Keep a plain step's onset in place, since later values could only blur it.

    It may have begun a little earlier, but not if it is a seasonal stream's jump. A pattern that is
    refitted just after that would move it.
    """
    before, after, onset = alarm.before, alarm.after, alarm.onset_index
    step = after.level - before.level
    if alarm.kind != "level" or abs(step) <= PLAIN_SPREADS * (before.spread + after.spread) / 2:
        return 0
    if before.expected:
        edge = history.latest_points(2, onset + 1, lead)["value"]
        if len(edge) == 2 and (edge[1] - edge[0]) / step > JUMP_SHARE:
            return onset
    return onset - MIN_SIDE_POINTS


def _contradicts(old: Alarm, new: Alarm) -> bool:
    """Tell whether a new description has a step go the other way, as its recovery would."""
    return old.kind == "level" and new.kind in ("level", "trend") and new.direction != old.direction


def _verdict(report: Report) -> tuple[object, ...]:
    return report.alarm.severity, report.undone, reversed_ids(report.alarm), report.is_habit


def _differs(old: Alarm, new: Alarm) -> bool:
    """Tell whether a new description of an alarm is worth publishing as a revision."""
    facts = {(each.onset_index, each.kind, each.direction, each.after.order) for each in (old, new)}
    least, most = sorted((old.after.spread, new.after.spread))
    if len(facts) > 1 or most > MATERIAL_SPREAD_RATIO * least + 1e-9 * abs(new.after.level):
        return True
    for name in _FIGURES.get(new.kind, ("level",)):
        reported, before, after = (
            getattr(side, name) for side in (old.after, new.before, new.after)
        )
        if abs(after - reported) > MATERIAL_SHARE * abs(after - before):
            return True
    return False
