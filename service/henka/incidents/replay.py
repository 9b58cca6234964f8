"""Groups the alarms of whole series as a server would. The data's clock stands in for its own."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby

import numpy as np

from henka.formats.alarms import Context
from henka.incidents.grouper import QUIET_SECONDS, Grouper
from henka.incidents.groups import populations_of
from henka.incidents.members import Member
from henka.schema.alarms import Alarm
from henka.schema.incidents import Incident
from henka.schema.observations import Rows, is_timed

UNTIMED_SECONDS = 60.0  # rows without times are grouped as if they were this far apart
_NO_TIMES = dict.fromkeys(("onset_time", "opened_time", "resolved_time"))


def seconds_of(rows: Rows) -> np.ndarray:
    return rows["time"] / 1e6 if is_timed(rows) else UNTIMED_SECONDS * np.arange(len(rows))


def members_of(events: Sequence[Alarm], rows: Rows, pages_alone: bool) -> list[Member]:
    """Give one stream's alarms and revisions what a server would know of them."""
    if not events:
        return []
    times = seconds_of(rows)
    interval, count, members = float(np.median(np.diff(times))), 0, []
    for alarm in events:
        count += not alarm.revision
        context = Context(pages_alone=pages_alone, interval=interval, alarm_count=count)
        members.append(Member.of(alarm, context, float(times[alarm.revised_index])))
    return members


def incidents_of(
    members: Sequence[Member],
    labels: Iterable[Mapping[str, str]],
    group_by: Sequence[str],
    end: float,
) -> list[Incident]:
    """Group the events, in order of time, of streams with these labels. Return last revisions."""
    populations, incidents = populations_of(labels, group_by), list[Incident]()
    for together in _by_onset_label(members):
        grouper = Grouper(group_by)
        grouper.populations = populations
        incidents += {each.id: each for each in replay(grouper, together, end)}.values()
    if members and not members[0].alarm.onset_time:
        return [each.model_copy(update=_NO_TIMES) for each in incidents]
    return incidents


def _by_onset_label(members: Sequence[Member]) -> list[list[Member]]:
    """Keep different commits' changes apart, however close. A return goes with what it undoes."""
    alarms = {each.alarm.id: each.alarm for each in members}
    parts: dict[str | None, list[Member]] = defaultdict(list)
    for each in members:
        alarm = alarms[each.alarm.id]
        parts[alarms.get(alarm.reverses or "", alarm).onset_label].append(each)
    return list(parts.values())


def replay(grouper: Grouper, events: Iterable[Member], end: float) -> Iterator[Incident]:
    """Give a grouper events in order of time, run its clock to `end`, and yield each revision."""
    last = None
    for heard, together in groupby(events, lambda each: each.heard):
        if last is not None and heard > last + QUIET_SECONDS:
            grouper.tick(last + QUIET_SECONDS)
        grouper.tick(last := heard)
        for event in together:
            grouper.hear(event.alarm, event.context, heard)
        yield from grouper.take_changes().incidents
    grouper.tick(end, flush=True)
    yield from grouper.take_changes().incidents
