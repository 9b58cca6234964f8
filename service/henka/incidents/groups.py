"""Tells when a group of streams does something that is unusual against its own past.

A *burst* is the alarms of a group whose onsets lie close together, and its score is the sum of
their weights. It is scored for the whole group, and for the streams that share each label's value,
such as one host's. It is unusual if it exceeds all but the highest few of such scores in the last
two weeks. All values of a label share one past, so a thousand hosts page no more often than ten.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from pydantic import BaseModel

from henka.incidents.members import Member

GROUP_BY = ("cluster", "env", "environment", "job", "namespace", "team")
MIN_STREAMS, MIN_INFO_STREAMS = 2, 3  # in a burst with a notable alarm, and in one without
FLOOR, MIN_FLOOR_STREAMS = 0.5, 10  # a score must exceed this times ln(streams in the group)
RAISED_WINDOWS = 4  # alarms raised further apart could not have been told together in time
PAST_SECONDS = 14 * 86_400.0
# A burst must exceed the k-th highest of the past. k starts here, and gains sqrt(age / that).
FIRST_RANK, RANK_SECONDS = 2, 4 * 3600.0
EXCESS_FACTOR = 1.5  # the threshold grows by this for each incident beyond k
KEPT_BURSTS = 64
MAX_SCOPES = 128  # labels that have a past
MAX_RECOVERED = 256

WHOLE = ""  # the scope of all the group's streams
EVERY = "", ""  # stands for a label that every stream has


def group_of(labels: Mapping[str, str], group_by: Iterable[str]) -> str:
    """Name the group of a stream with these labels."""
    return repr([(name, labels[name]) for name in group_by if labels.get(name)])


def populations_of(
    streams: Iterable[Mapping[str, str]], group_by: Iterable[str]
) -> dict[str, Counter[tuple[str, str]]]:
    """Count, in each group, the streams that have each label's value."""
    populations: dict[str, Counter[tuple[str, str]]] = defaultdict(Counter)
    for labels in streams:
        populations[group_of(labels, group_by)].update([EVERY, *labels.items()])
    return populations


class Group(BaseModel):
    """What a group remembers. Times are on the data's clock, but for `heard`."""

    first_time: float  # since which it has been watched
    heard: float = 0.0  # when its last alarm came
    bursts: dict[str, list[tuple[float, float]]] = {}  # each scope's highest, as onset and score
    opened: list[float] = []  # the onsets of its latest incidents that bursts opened
    # When the streams of resolved incidents were back to normal, and from which alarm.
    recovered: dict[str, tuple[float, str]] = {}

    def is_unusual(self, member: Member, others: Iterable[Member], streams: int) -> bool:
        """Score the bursts about an alarm, remember them, and tell whether any is unusual.

        `streams` is the size of the group. The more it has, the more alarm together by chance.
        """
        near, is_found = burst_about(member, others), False
        floor = FLOOR * math.log(max(streams, MIN_FLOOR_STREAMS))
        way, labels = member.alarm.direction, member.alarm.labels
        bursts = {WHOLE: near, f" {way}": [each for each in near if each.alarm.direction == way]}
        for label, value in labels.items():
            bursts[label] = [each for each in near if each.alarm.labels.get(label) == value]
        for label, burst in bursts.items():
            least = MIN_STREAMS if any(each.is_notable for each in burst) else MIN_INFO_STREAMS
            if len({each.stream for each in burst}) >= least:
                scope, (score, mature) = _scope(label, member), _scores(member, burst)
                is_found |= mature > self._threshold(scope, member, floor)
                self._remember(scope, member, score)
        if is_found and member.alarm.kind != "absent":
            self.opened = [*self.opened, member.onset][-KEPT_BURSTS:]
        return is_found

    def note_burst(self, member: Member, others: Iterable[Member]) -> None:
        """Remember how far a burst went, whose later alarms have joined its incident unscored."""
        score, _ = _scores(member, burst_about(member, others))
        self._remember(_scope(WHOLE, member), member, score)

    def _threshold(self, scope: str, member: Member, floor: float) -> float:
        age = min(member.onset - self.first_time, PAST_SECONDS)
        rank = FIRST_RANK + int(math.sqrt(max(age, 0.0) / RANK_SECONDS))
        scores = sorted(
            score
            for onset, score in self.bursts.get(scope, ())
            if 2 * member.window < abs(member.onset - onset) <= PAST_SECONDS
        )
        opened = sum(abs(member.onset - each) <= PAST_SECONDS for each in self.opened)
        excess = 0 if member.alarm.kind == "absent" else max(opened + 1 - rank, 0)
        return max(floor, scores[-rank] if len(scores) >= rank else 0.0) * EXCESS_FACTOR**excess

    def _remember(self, scope: str, member: Member, score: float) -> None:
        """Note the score of the burst about an alarm's onset, if that is its highest yet."""
        if scope not in self.bursts and len(self.bursts) >= MAX_SCOPES:
            return
        kept, onset = [], member.onset
        for past in self.bursts.get(scope, ()):
            if abs(member.onset - past[0]) <= 2 * member.window:
                onset, score = past[0], max(score, past[1])
            elif member.onset - past[0] <= PAST_SECONDS:
                kept.append(past)
        kept.sort(key=lambda each: -each[1])
        self.bursts[scope] = [*kept[:KEPT_BURSTS], (onset, score)]

    def note_recoveries(self, members: Iterable[Member]) -> None:
        self.recovered |= {e.stream: (e.ended, e.alarm.id) for e in members if e.ended is not None}
        self.recovered = dict(list(self.recovered.items())[-MAX_RECOVERED:])


def burst_about(member: Member, others: Iterable[Member]) -> list[Member]:
    """Pick the alarms that began and were raised about when this one was."""
    return [
        each
        for each in others
        if abs(each.onset - member.onset) <= member.window
        and abs(each.raised - member.raised) <= RAISED_WINDOWS * member.window
        and (each.alarm.kind == "absent") == (member.alarm.kind == "absent")
    ]


def _scope(label: str, member: Member) -> str:
    """Name a past. Absences have their own."""
    return f"absent {label}" if member.alarm.kind == "absent" else label


def _scores(member: Member, burst: Iterable[Member]) -> tuple[float, float]:
    """Score a burst about an alarm: in full, and for each stream only as far as it is mature."""
    best: dict[str, tuple[float, float]] = {}
    for each in burst:
        weight = each.weight / (1 + abs(each.onset - member.onset) / member.instant)
        best[each.stream] = max(best.get(each.stream, (0.0, 0.0)), (weight, weight * each.maturity))
    return sum(full for full, _ in best.values()), sum(mature for _, mature in best.values())
