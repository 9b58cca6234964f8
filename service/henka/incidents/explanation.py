"""Explains an incident: the labels that account for it, the markers before it, and its title."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from henka.incidents.members import METRIC_LABELS, Member
from henka.schema.durations import counted, in_words
from henka.schema.incidents import Marker, Suspect
from henka.schema.selectors import STATISTIC_LABEL
from henka.schema.texts import shortened

Population = Mapping[tuple[str, str], int]  # how many of a group's streams have each label's value

MAX_SUSPECTS, MAX_MARKERS = 5, 5
PRECISION_POWER = 0.25
MOST = 0.75  # of the streams: a title names only what this many share
MARKER_SECONDS, MARKER_WINDOWS = 1800.0, 2  # how long before an onset a marker counts, at least
HOST_LABELS = {"host": "hosts", "instance": "hosts", "node": "nodes", "pod": "pods"}
MAX_QUOTED_CHARS = 80
_VERBS = {
    ("level", "up"): "rose",
    ("level", "down"): "fell",
    ("spike", "up"): "spiked",
    ("spike", "down"): "dipped",
    ("trend", "up"): "turned up",
    ("trend", "down"): "turned down",
    ("variance", "up"): "became unsteady",
    ("variance", "down"): "became steadier",
    ("absent", None): "stopped sending",
}


def shared_labels(members: Sequence[Member]) -> dict[str, str]:
    shared = set(members[0].alarm.labels.items())
    for each in members:
        shared &= each.alarm.labels.items()
    return dict(sorted(shared))


def suspects_of(
    members: Sequence[Member], population: Population, group_by: Sequence[str]
) -> list[Suspect]:
    """Rank the label values of some alarms, which are each stream's strongest.

        score = share of the alarms' strength * (share of the value's streams that alarmed)^(1/4)

    So a value must cover the incident, and little else. Those that name the group or the metric
    are left out.
    """
    strengths: dict[tuple[str, str], float] = defaultdict(float)
    counts: Counter[tuple[str, str]] = Counter()
    for each in members:
        counts.update(pairs := each.alarm.labels.items())
        for pair in pairs:
            strengths[pair] += each.strength
    total = sum(each.strength for each in members)
    scores = {
        pair: strength
        / total
        * (counts[pair] / max(population.get(pair, 0), counts[pair])) ** PRECISION_POWER
        for pair, strength in strengths.items()
        if pair[0] not in (*METRIC_LABELS, STATISTIC_LABEL, *group_by)
    }
    best = sorted(scores, key=lambda pair: (-round(scores[pair], 6), pair))[:MAX_SUSPECTS]
    return [Suspect(label=pair[0], value=pair[1], score=round(scores[pair], 3)) for pair in best]


def markers_before(
    onset: float, members: Sequence[Member], markers: Iterable[Marker]
) -> list[Marker]:
    """List the markers that concern some alarm, and that came just before an onset.

    A marker is dated by hand and an onset by its row, so one may be a little late.
    """
    first = members[0]
    earliest = onset - max(MARKER_SECONDS, MARKER_WINDOWS * first.window)
    found = [
        marker
        for marker in markers
        if earliest <= marker.time.timestamp() <= onset + first.window / 4
        and any(_concerns(marker, each.alarm.labels) for each in members)
    ]
    return sorted(found, key=lambda each: abs(onset - each.time.timestamp()))[:MAX_MARKERS]


def _concerns(marker: Marker, labels: Mapping[str, str]) -> bool:
    """Compare the labels that both have. A marker may have others, such as a version."""
    same = [labels[name] == value for name, value in marker.labels.items() if name in labels]
    return all(same) and bool(same or not marker.labels)


def title_of(
    members: Sequence[Member],
    suspects: Sequence[Suspect],
    group_by: Sequence[str],
    marker: Marker | None,
    onset: float,
) -> str:
    """Say what moved, where, and after what. `members` are each stream's strongest, in order.

    A move that would have paged by itself leads, so a dead target's title names `up`.
    """
    moves: dict[tuple[str, str | None], list[Member]] = defaultdict(list)
    for each in members:
        moves[each.metric, each.alarm.direction].append(each)
    leading = max(
        moves.values(),
        key=lambda same: (any(each.pages for each in same), sum(each.strength for each in same)),
    )
    first, others = leading[0], len(members) - len(leading)
    if all(each.alarm.kind == "absent" for each in members) and len(moves) > 1:
        title, others = f"{len(members):,} streams stopped sending", 0
        title += _places(members, suspects, group_by, " at ")
    elif len(leading) > 1:
        title = f"{_short(first.metric)} {_move(leading)} on {_counted_sources(leading)}"
        title += _places(leading, suspects, group_by, " of ")
    else:
        is_named = any(first.alarm.labels.get(each) for each in METRIC_LABELS)
        title = f"{_short(first.metric if is_named else first.stream)} {_move(leading)}"
        title += _places(leading, suspects, group_by, " at ")
    title += f", with {counted(others, 'other stream')}" if others else ""
    return title + (f", {_after(onset, marker)} '{_short(marker.text)}'" if marker else "")


def _move(members: Sequence[Member]) -> str:
    """Put the commonest kind of change into words, with its median figure."""
    kind = statistics.mode(each.alarm.kind for each in members)
    alarms = [each.alarm for each in members if each.alarm.kind == kind]
    if all(each.unconfirmed for each in alarms):  # nothing shows that it will end
        kind = "level"
    verb = _VERBS.get((kind, alarms[0].direction), "changed its behaviour")
    if kind not in ("level", "spike"):
        return verb
    alarms.sort(key=lambda a: a.after.level / a.before.level if a.before.level else math.inf)
    middle = alarms[len(alarms) // 2]
    before, after = middle.before.level, middle.after.level
    if before <= 0 or after <= 0 or not 0.01 <= abs(after / before - 1) < 10:
        return f"{verb} from {before:,.4g} to {after:,.4g}"
    return f"{verb} {abs(after / before - 1):.0%}"


def _counted_sources(members: Sequence[Member]) -> str:
    """Count the hosts or the like that some streams come from, if they are several."""
    for label, noun in HOST_LABELS.items():
        values = {each.alarm.labels.get(label) for each in members}
        if None not in values and len(values) > 1:
            return f"{len(values):,} {noun}"
    return f"{len(members):,} streams"


def _places(
    members: Sequence[Member], suspects: Sequence[Suspect], group_by: Sequence[str], lead: str
) -> str:
    """Name the best suspect that most of some streams share, their host, and their group."""
    labels = members[0].alarm.labels
    common = [
        (suspect.label, suspect.value)
        for suspect in suspects
        if sum(each.alarm.labels.get(suspect.label) == suspect.value for each in members)
        >= MOST * len(members)
    ]
    hosts = [pair for pair in shared_labels(members).items() if pair[0] in HOST_LABELS]
    pairs = dict([*common[:1], *hosts[:1], *((n, labels[n]) for n in group_by if labels.get(n))])
    places = ", ".join(f"{_short(name)}={_short(value)}" for name, value in pairs.items())
    return lead + places if places else ""


def _after(onset: float, marker: Marker) -> str:
    seconds = onset - marker.time.timestamp()
    return f"{in_words(seconds)} after" if seconds >= 1 else "at the time of"


def _short(text: str) -> str:
    return shortened(" ".join(text.split()), MAX_QUOTED_CHARS)
