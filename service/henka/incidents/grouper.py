"""Turns a sequence of alarms, markers and verdicts into the revisions of incidents."""

import heapq
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import islice

from henka.formats.alarms import Context
from henka.incidents import explanation
from henka.incidents.cases import MAX_MEMBERS, Case
from henka.incidents.explanation import Population
from henka.incidents.groups import EVERY, PAST_SECONDS, Group, group_of
from henka.incidents.members import Member
from henka.incidents.silences import covers, in_force, is_silenced
from henka.schema.alarms import NOTABLE, Alarm, first_reaches, reversed_ids
from henka.schema.incidents import MAX_LISTED_ALARMS, Incident, Marker, Resolution, Silence

# News is published once no more has come for the first of these, or after the second. So the first
# page already tells of most of an event, and a storm makes few revisions.
QUIET_SECONDS, MAX_WAIT_SECONDS = 2.0, 10.0
LINGER_SECONDS = 5.0  # before it closes, for old data that comes one stream after another
MAX_OPEN = 1000  # beyond this many incidents, the oldest counts as settled
MAX_WAITING = 1024  # alarms of one group that may yet be part of a burst
WAITING_ROWS, WAITING_SECONDS = 200, 3600.0  # they wait for the longer, as they may be revised
MAX_KEPT_MARKERS = 256


@dataclass
class Changes:
    """What a grouper has done since it was last asked."""

    incidents: list[Incident] = field(default_factory=list)
    joined: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # alarms' ids
    # The keys of the state that was changed or removed.
    members: set[str] = field(default_factory=set)
    cases: set[str] = field(default_factory=set)
    groups: set[str] = field(default_factory=set)
    markers: bool = False


class Grouper:
    """`now` and `heard` are Unix times on the server's clock."""

    def __init__(self, group_by: Sequence[str]) -> None:
        self.group_by = tuple(group_by)
        self.members: dict[str, Member] = {}  # by alarm id
        self.cases: dict[str, Case] = {}
        self.groups: dict[str, Group] = {}
        self.markers: list[Marker] = []
        # These two are for the caller to keep up to date.
        self.silences: Sequence[Silence] = ()
        self.populations: Mapping[str, Population] = {}  # by group
        self._waiting: dict[str, dict[str, Member]] = defaultdict(dict)  # by group and alarm id
        self._cases_of: dict[str, dict[str, Case]] = defaultdict(dict)  # by group and id
        self._checked: dict[str, tuple[list[Silence], bool]] = {}  # whether those cover a case
        self._changes = Changes()

    def take_changes(self) -> Changes:
        changes, self._changes = self._changes, Changes()
        return changes

    def restore(self, cases: Sequence[Case], members: Sequence[Member]) -> None:
        """Take up stored cases, which have no members yet, and stored members."""
        for case in sorted(cases, key=lambda each: each.facts.serial):
            self.cases[case.facts.id] = self._cases_of[case.facts.group][case.facts.id] = case
        for member in sorted(members, key=lambda each: each.heard):
            self.members[member.alarm.id] = member
            if member.incident:
                self.cases[member.incident].put(member)
            else:
                self._waiting[self._group_of(member)][member.alarm.id] = member

    # What comes in

    def hear(self, alarm: Alarm, context: Context, heard: float) -> None:
        """Take an alarm or a revision."""
        if alarm.backfill:
            return
        member, known = Member.of(alarm, context, heard), self.members.get(alarm.id)
        member.began_silenced = (
            known.began_silenced if known else is_silenced(self.silences, alarm, heard)
        )
        for undone in filter(None, map(self.members.get, reversed_ids(alarm))):
            if (time := member.time_back_from(undone)) is not None:
                self._end(undone, time, heard)
        if known and known.incident:
            member.incident = known.incident
            if known.alarm.end_index is None and member.ended is None:
                member.ended = known.ended
            self._add(self.cases[known.incident], member)
        elif not member.is_news:
            self._forget(member)
        elif known or self._is_new(member):
            self._place(member)

    def mark(self, marker: Marker, now: float) -> None:
        self.markers = [*self.markers, marker][-MAX_KEPT_MARKERS:]
        self._changes.markers = True
        for case in self.cases.values():
            if explanation.markers_before(_onset_of(case), list(case), [marker]):
                self._touch(case, now)

    def acknowledge(self, incident: str, now: float) -> None:
        if (case := self.cases.get(incident)) and not case.facts.acknowledged:
            case.facts.acknowledged = True
            self._publish(case, now)

    def resolve(self, incident: str, now: float) -> None:
        if case := self.cases.get(incident):
            self._close(case, case.time_at(now), "manual", now)

    def expect(self, alarm_id: str, now: float) -> None:
        """Take an alarm as over, since a person has called it normal."""
        if (member := self.members.get(alarm_id)) and member.incident:
            case = self.cases[member.incident]
            self._end(member, case.time_at(now), now)
            if all(each.ended is not None for each in case.decisive()):
                self.resolve(member.incident, now)

    def tick(self, now: float, flush: bool = False) -> None:
        """Resolve what is over, and publish the news that has waited long enough, or all of it."""
        for case in list(self.cases.values()):
            facts, since = case.facts, case.facts.waiting_since
            is_gathering = since is not None and now - facts.changed < QUIET_SECONDS
            if is_gathering and not flush and now - (since or 0.0) < MAX_WAIT_SECONDS:
                continue
            if case.end()[0] <= case.time_at(now) and (
                flush or now - facts.changed >= LINGER_SECONDS
            ):
                self._close(case, *case.end(), now)
            elif since is not None or self._is_silenced(case, now) != facts.silenced:
                self._publish(case, now)

    def prune(self, now: float) -> None:
        """Forget the alarms that no longer may join a burst, and groups that have fallen silent."""
        for member in [each for waiting in self._waiting.values() for each in waiting.values()]:
            if now - member.heard > max(WAITING_ROWS * member.context.interval, WAITING_SECONDS):
                self._forget(member)
        for name, group in list(self.groups.items()):
            if now - group.heard > PAST_SECONDS and not self._cases_of[name]:
                del self.groups[name], self._cases_of[name]
                self._changes.groups.add(name)

    # Where an alarm goes

    def _is_new(self, member: Member) -> bool:
        """Tell whether an event of an alarm that is not held is news.

        A spike whose incident has resolved may yet prove the start of a lasting change.
        """
        alarm, group = member.alarm, self.groups.get(self._group_of(member))
        recovery = group.recovered.get(member.stream) if group else None
        goes_on = recovery is not None and recovery[1] == alarm.id and member.ended is None
        return not alarm.revision or first_reaches(alarm, NOTABLE) or (goes_on and member.pages)

    def _place(self, member: Member) -> None:
        """Put an alarm into its event's incident or a new one, or else let it wait for others."""
        self._forget(member)  # its labels, and so its group, may have changed
        name = self._group_of(member)
        born = member.time - member.alarm.revised_index * member.context.interval
        group = self.groups.setdefault(name, Group(first_time=born))
        group.heard, waiting = member.heard, self._waiting[name]
        streams = self.populations.get(name, {}).get(EVERY, 0)
        self._changes.groups.add(name)
        if case := self._case_for(member, name):
            self._join(case, member)
            if not (case.facts.has_burst or member.context.pages_alone):
                others = (
                    each for each in islice(case, MAX_WAITING) if not each.context.pages_alone
                )
                if member.weight and group.is_unusual(member, others, streams):
                    case.note_burst()
            return
        self.members[member.alarm.id] = waiting[member.alarm.id] = member
        self._changes.members.add(member.alarm.id)
        if len(waiting) > MAX_WAITING:
            self._forget(next(iter(waiting.values())))
        if member.pages or (member.weight and group.is_unusual(member, waiting.values(), streams)):
            recovered, _ = group.recovered.pop(member.stream, (None, ""))
            case = Case.opened_by(member, name, recovered)
            case.facts.serial = 1 + next((e.facts.serial for e in reversed(self.cases.values())), 0)
            self.cases[case.facts.id] = self._cases_of[name][case.facts.id] = case
            for each in [e for e in waiting.values() if case.distance_to(e) <= 1]:
                self._join(case, each)
            self._touch(case, member.heard)
            if len(self.cases) > MAX_OPEN:
                oldest = next(iter(self.cases.values()))
                self._close(oldest, oldest.time_at(member.heard), "settled", member.heard)

    def _case_for(self, member: Member, group: str) -> Case | None:
        """Find the case whose event began nearest, or else one that its stream is still part of."""
        cases = self._cases_of[group].values()
        nearest = min(cases, key=lambda each: each.distance_to(member), default=None)
        if nearest and nearest.distance_to(member) <= 1:
            return nearest
        return next((each for each in reversed(cases) if each.is_continued_by(member)), None)

    def _join(self, case: Case, member: Member) -> None:
        self._forget(member)
        if case.count >= MAX_MEMBERS:
            case.facts.unlisted += 1
            self._touch(case, member.heard)
            return
        member.incident = case.facts.id
        self._changes.joined[case.facts.id].append(member.alarm.id)
        self._add(case, member)

    def _add(self, case: Case, member: Member) -> None:
        self.members[member.alarm.id] = member
        self._changes.members.add(member.alarm.id)
        case.add(member)
        case.advance_clock(member.time, member.heard)
        self._touch(case, member.heard)

    def _end(self, member: Member, time: float, now: float) -> None:
        """Take an alarm as over at `time`."""
        member.ended = time if member.ended is None else member.ended
        self._changes.members.add(member.alarm.id)
        if member.incident:
            case = self.cases[member.incident]
            ended = case.end_members(member, time)
            self._changes.members.update(each.alarm.id for each in ended)
            self._changes.cases.add(member.incident)
            self._checked.pop(member.incident, None)

    def _forget(self, member: Member) -> None:
        """Drop an alarm if it is waiting."""
        if known := self.members.pop(member.alarm.id, None):
            name = self._group_of(known)
            self._waiting[name].pop(member.alarm.id, None)
            self._changes.members.add(member.alarm.id)
            if not self._waiting[name]:
                del self._waiting[name]

    def _group_of(self, member: Member) -> str:
        return group_of(member.alarm.labels, self.group_by)

    # What goes out

    def _touch(self, case: Case, now: float) -> None:
        facts = case.facts
        facts.waiting_since, facts.changed = facts.waiting_since or now, max(facts.changed, now)
        self._checked.pop(facts.id, None)
        self._changes.cases.add(facts.id)

    def _is_silenced(self, case: Case, now: float) -> bool:
        """Tell whether silences cover a case. What began under one and is over stays silenced."""
        facts, is_well = case.facts, case.end()[1] == "recovered"
        silences = in_force(self.silences, now, min(case.time_at(now), case.end()[0]))
        checked, is_quiet = self._checked.get(facts.id, (None, False))
        if checked != silences:
            is_quiet = all(
                (each.began_silenced and (is_well or each.ended is not None))
                or covers(silences, each.alarm)
                for each in case.decisive()
            )
            self._checked[facts.id] = silences, is_quiet
        return is_quiet

    def _close(self, case: Case, time: float, resolution: Resolution, now: float) -> None:
        facts = case.facts
        if facts.revision < 0:
            self._publish(case, now)
        self._publish(case, now, (time, resolution))
        del self.cases[facts.id], self._cases_of[facts.group][facts.id]
        self._checked.pop(facts.id, None)
        for member in case:
            del self.members[member.alarm.id]
            self._changes.members.add(member.alarm.id)
        if resolution == "recovered":
            self.groups[facts.group].note_recoveries(case.decisive())
            self._changes.groups.add(facts.group)

    def _publish(self, case: Case, now: float, end: tuple[float, Resolution] | None = None) -> None:
        facts = case.facts
        facts.silenced = facts.silenced if end else self._is_silenced(case, now)
        facts.revision, facts.waiting_since = facts.revision + 1, None
        self._changes.cases.add(facts.id)
        if not facts.pages_alone:
            self.groups[facts.group].note_burst(self.members[facts.first_alarm], case)
            self._changes.groups.add(facts.group)
        self._changes.incidents.append(self._described(case, end))

    def _described(self, case: Case, end: tuple[float, Resolution] | None) -> Incident:
        facts, onset = case.facts, _onset_of(case)
        decisive = {each.alarm.id for each in case.decisive()}

        def rank(member: Member) -> tuple[bool, float, str]:
            return member.alarm.id not in decisive, -member.strength, member.stream

        strongest = sorted(
            (min(each.values(), key=rank) for each in case.streams.values()), key=rank
        )
        population = self.populations.get(facts.group, {})
        suspects = explanation.suspects_of(strongest, population, self.group_by)
        markers = explanation.markers_before(onset, strongest, self.markers)
        leading = [each for each in strongest if each.alarm.id in decisive]
        return Incident(
            id=facts.id,
            revision=facts.revision,
            status="resolved" if end else "open",
            resolution=end and end[1],
            severity=facts.severity,
            title=explanation.title_of(
                leading, suspects, self.group_by, next(iter(markers), None), onset
            ),
            onset_time=_moment(onset),
            opened_time=_moment(facts.opened),
            resolved_time=end and _moment(max(end[0], facts.opened)),
            labels=explanation.shared_labels(strongest),
            stream_count=len(case.streams),
            alarm_count=case.count + facts.unlisted,
            alarms=[each.alarm for each in heapq.nsmallest(MAX_LISTED_ALARMS, case, key=rank)],
            suspects=suspects,
            markers=markers,
            escalations=facts.escalations,
            acknowledged=facts.acknowledged,
            silenced=facts.silenced,
        )


def _onset_of(case: Case) -> float:
    return min(each.onset for each in case.decisive())


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(min(max(seconds, _EARLIEST), _LATEST), UTC)


_EARLIEST, _LATEST = -62_135_510_400.0, 253_402_214_400.0
