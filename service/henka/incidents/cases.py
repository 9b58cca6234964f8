"""An open incident as the grouper keeps it: which alarms belong to it, and when it is over."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Self

from pydantic import BaseModel

from henka.incidents.members import Member
from henka.schema.alarms import (
    NOTABLE,
    Alarm,
    ChannelShare,
    Severity,
    more_severe,
    move_of,
    same_lead,
    same_way,
)
from henka.schema.incidents import Resolution

HOUR, DAY = 3600.0, 86_400.0
# The same move of the same metric may spread from stream to stream, as in a rollout. Each must
# follow the last within this many windows, and all of them the first within that time.
SPREADING_WINDOWS, MAX_SPREADING_SECONDS = 3, HOUR
# A recovery must hold for this many rows, within these bounds.
HOLD_ROWS, MIN_HOLD_SECONDS, MAX_HOLD_SECONDS = 10, 30.0, HOUR
# Streams that fail again within this many holds are flapping. They must then stay well for that
# many times as long as they did.
FLAPPING_HOLDS, FLAPPING_PATIENCE = 12, 3
# A state that has lasted this many rows, within these bounds, is the normal one.
SETTLING_ROWS, MIN_SETTLING_SECONDS, MAX_SETTLING_SECONDS = 240, 2 * HOUR, DAY
MAX_SETTLINGS = 6  # an incident lasts no longer than this many of those spans
RECOVERED_SHARE = 0.8  # of the alarms that do not page alone
# It is much worse if it has this many times the streams, and that many more.
WORSE_STREAMS_RATIO, WORSE_STREAMS = 3, 4
WORSE_SIZE_RATIO, GRAVER_SIZE_RATIO = 4.0, 2.0  # or the size; the latter, if that makes it critical
GROWN_RATIO = 1.5  # a revision counts only if its move is this many times the one before
OPENING_WINDOWS = 2  # for this long after a page, more streams only fill in the first picture
REPEAT_RATIO = 2.0  # a stream's move repeats an earlier one unless it goes this much further
REPEAT_WINDOWS = 12  # or, unless it pages alone, comes this much later
MAX_MEMBERS = 20_000


class Facts(BaseModel):
    """What is stored of a case beside its members. Times are as in `Member`."""

    id: str
    group: str
    first_alarm: str  # the id of the one that opened it
    pages_alone: bool  # whether that did so by itself, and not in a burst
    has_burst: bool  # whether its alarms that do not page alone are unusual together
    move: tuple[str, str | None]  # the metric and the direction of that alarm
    interval: float
    window: float
    onset: float  # of that alarm, which anchors the window
    opened: float
    paged: float  # when it opened, or last escalated
    serial: int = 0  # orders the open cases
    last_onset: float  # of a stream that has joined
    last_news: float  # when an alarm last joined
    hold: float  # for how long a recovery must last
    clock: float  # the latest time that its streams are known to have reached
    clock_heard: float  # when that was learnt, on the server's clock
    severity: Severity = NOTABLE
    size: float = 0.0  # its largest alarm's
    # Those two and the number of streams, as of its opening or its last escalation.
    reference: tuple[Severity, float, int] = NOTABLE, 0.0, 0
    escalations: int = 0
    acknowledged: bool = False
    silenced: bool = False
    revision: int = -1  # the last that was published
    # On the server's clock: since when it has had news to publish, and when it last had any.
    waiting_since: float | None = None
    changed: float = 0.0
    unlisted: int = 0  # alarms beyond `MAX_MEMBERS`


@dataclass
class Case:
    facts: Facts
    streams: dict[str, dict[str, Member]] = field(default_factory=dict)  # by stream and alarm id
    count: int = 0  # of members
    _end: tuple[float, Resolution] | None = None

    @classmethod
    def opened_by(cls, member: Member, group: str, recovered: float | None) -> Self:
        """Open a case, as yet without members. `recovered` is when that stream last did."""
        interval = member.context.interval
        hold = _span(interval, HOLD_ROWS, MIN_HOLD_SECONDS, MAX_HOLD_SECONDS)
        facts = Facts(
            id=f"{member.alarm.id}-i{member.alarm.revision or ''}",
            group=group,
            first_alarm=member.alarm.id,
            pages_alone=member.pages,
            has_burst=not member.pages,
            move=(member.metric, member.alarm.direction),
            interval=interval,
            window=member.window,
            onset=member.onset,
            opened=member.time,
            paged=member.time,
            last_onset=member.onset,
            last_news=member.time,
            hold=hold,
            clock=member.time,
            clock_heard=member.heard,
        )
        if recovered is not None and member.onset - recovered <= FLAPPING_HOLDS * hold:
            facts.hold = max(hold, FLAPPING_PATIENCE * (member.onset - recovered))
        return cls(facts)

    def __iter__(self) -> Iterator[Member]:
        return (member for members in self.streams.values() for member in members.values())

    def distance_to(self, member: Member) -> float:
        """Measure how far another stream's alarm is from this event. Over 1 is too far to join.

        Streams that page alone and those that do not share an incident only if they began together.
        Otherwise one sort would hide the other's event.
        """
        facts, apart = self.facts, abs(member.onset - self.facts.onset)
        is_other_sort = not member.context.pages_alone if facts.pages_alone else member.pages
        if is_other_sort:
            return apart / max(2 * member.context.interval, 2 * facts.interval, 1.0)
        if (member.metric, member.alarm.direction) == facts.move and apart < MAX_SPREADING_SECONDS:
            gap = max(facts.onset - member.onset, member.onset - facts.last_onset, 0.0)
            return gap / (SPREADING_WINDOWS * facts.window)
        return apart / max(facts.window, member.window)

    def is_continued_by(self, member: Member) -> bool:
        """Tell whether a later alarm of one of its streams is the same trouble again, or more.

        A bystander's later trouble is its own, and so is one of another sort.
        """
        is_same = any(
            (each.pages if member.pages else each.is_notable)
            and (self._repeats(each, member) or self._spreads(each, member))
            for each in self.streams.get(member.stream, {}).values()
        )
        return is_same and member.is_notable and self._is_open_at(member.onset)

    def _repeats(self, earlier: Member, later: Member) -> bool:
        """Tell whether a stream makes an earlier move again, or takes the first move further."""
        is_more = (later.metric, later.alarm.direction) == self.facts.move
        reach = max(self.facts.hold, REPEAT_WINDOWS * self.facts.window)
        return (
            _is_same_way(earlier.alarm, later.alarm)
            and _names(earlier.alarm.channels) >= _names(later.alarm.channels[:1])
            and (is_more or move_of(later.alarm) <= REPEAT_RATIO * move_of(earlier.alarm))
            and (earlier.pages or later.onset - (earlier.ended or earlier.time) <= reach)
        )

    def _spreads(self, earlier: Member, later: Member) -> bool:
        """Tell whether another of a stream's channels moves soon after one that is still away."""
        return (
            bool(earlier.alarm.channels and later.alarm.channels)
            and not same_lead(earlier.alarm, later.alarm)
            and later.onset - earlier.onset <= REPEAT_WINDOWS * self.facts.window
            and (earlier.ended is None or later.onset <= earlier.ended)
        )

    def _is_open_at(self, time: float) -> bool:
        facts = self.facts
        is_busy = time < min(facts.last_news + min(facts.hold, self._settling), self._last_end)
        return is_busy or time < self.end()[0]

    def put(self, member: Member) -> None:
        """Hold a member, or a later revision of one, with no further effect."""
        members = self.streams.setdefault(member.stream, {})
        self.count += member.alarm.id not in members
        members[member.alarm.id], self._end = member, None

    def add(self, member: Member) -> None:
        """Take an alarm or a revision, and note whether that makes the incident much worse."""
        facts, earlier = self.facts, self.streams.get(member.stream, {})
        known = earlier.get(member.alarm.id)
        if not earlier:
            facts.last_onset = max(facts.last_onset, member.onset)
        if not known and member.is_notable:
            facts.last_news = max(facts.last_news, member.time)
            if respite := min(
                (member.onset - (e.ended or math.inf) for e in earlier.values()), default=0
            ):
                facts.hold = max(facts.hold, min(FLAPPING_PATIENCE * respite, self._settling))
        self.put(member)
        if member.is_notable:
            facts.severity = more_severe(facts.severity, member.alarm.severity)
            facts.size = max(facts.size, member.alarm.size)
        if known and move_of(member.alarm) < GROWN_RATIO * move_of(known.alarm):
            # More values have made the same move larger in size, and nothing has become worse.
            facts.reference = facts.severity, facts.size, facts.reference[2]
        self._escalate_if_worse(member.time)

    def _escalate_if_worse(self, time: float) -> None:
        """Count an escalation. Just after a page, streams join and sizes are revised as a rule."""
        is_opening = time <= self.facts.paged + OPENING_WINDOWS * self.facts.window
        facts, (severity, size, streams) = self.facts, self.facts.reference
        count, growth = len(self.streams), facts.size / size if size else 0.0
        is_wider = count >= max(WORSE_STREAMS_RATIO * streams, streams + WORSE_STREAMS)
        is_graver = facts.severity != severity and growth >= GRAVER_SIZE_RATIO
        if is_opening:
            is_worse = (
                growth >= WORSE_SIZE_RATIO and facts.severity != severity and facts.revision >= 0
            )
        else:
            is_worse = growth >= WORSE_SIZE_RATIO or is_graver or is_wider
        facts.escalations += is_worse
        if is_worse:
            facts.acknowledged, facts.paged = False, time
        if is_worse or is_opening:
            facts.reference = facts.severity, facts.size, count

    def note_burst(self) -> None:
        self.facts.has_burst, self._end = True, None

    def end_members(self, first: Member, time: float) -> list[Member]:
        """Note that a stream was back from an alarm, and so from any later. Return those.

        With several channels, a later one must lie within the alarm's.
        """
        back = _names(first.alarm.channels)
        later = [
            each
            for each in self.streams[first.stream].values()
            if each.onset >= first.onset and back >= _names(each.alarm.channels)
        ]
        for each in later:
            each.ended = time if each.ended is None else each.ended
        self._end = None
        return later

    def decisive(self) -> list[Member]:
        """List the alarms that decide whether it is over, and whether it is silenced."""
        members = list(self)
        notable = [each for each in members if each.is_notable]
        return [each for each in notable if each.pages or self.facts.has_burst] or members

    def end(self) -> tuple[float, Resolution]:
        """Work out when and how it will end, if no further alarm comes."""
        self._end = self._end or self._foreseen_end()
        return self._end

    def _foreseen_end(self) -> tuple[float, Resolution]:
        ends = [(math.inf if e.ended is None else e.ended, e.pages) for e in self.decisive()]
        others = sorted(end for end, pages in ends if not pages)
        needed = others[: math.ceil(RECOVERED_SHARE * len(others))]
        recovered = max([*needed, *(end for end, pages in ends if pages)])
        settled = min(self.facts.last_news + self._settling, self._last_end)
        if recovered < settled:
            return min(recovered + self.facts.hold, self._last_end), "recovered"
        return settled, "settled"

    def time_at(self, now: float) -> float:
        """Read its clock at a time on the server's. It runs on while its streams say nothing."""
        return self.facts.clock + max(now - self.facts.clock_heard, 0.0)

    def advance_clock(self, time: float, now: float) -> None:
        if time > self.time_at(now):
            self.facts.clock, self.facts.clock_heard = time, now

    @property
    def _settling(self) -> float:
        bounds = MIN_SETTLING_SECONDS, MAX_SETTLING_SECONDS
        return _span(self.facts.interval, SETTLING_ROWS, *bounds)

    @property
    def _last_end(self) -> float:
        return self.facts.opened + MAX_SETTLINGS * self._settling


def _names(channels: list[ChannelShare]) -> set[str]:
    return {each.name for each in channels}


def _is_same_way(one: Alarm, other: Alarm) -> bool:
    return (one.kind == "absent") == (other.kind == "absent") and same_way(one, other)


def _span(interval: float, rows: int, least: float, most: float) -> float:
    """Give the time that some rows take, within bounds. Slow streams get a fifth of the rows."""
    return max(min(rows * interval, most), least, rows * interval / 5)
