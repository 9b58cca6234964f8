"""Runs a detector on each column of a table, and groups their alarms as a server would."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from pydantic import BaseModel

from henka.detection.detector import Detector
from henka.detection.offline import Result
from henka.formats.alarms import Context
from henka.incidents.grouper import QUIET_SECONDS, Grouper
from henka.incidents.groups import GROUP_BY, populations_of
from henka.incidents.members import Member
from henka.schema.alarms import Alarm, last_revisions
from henka.schema.errors import InvalidInputError
from henka.schema.incidents import Incident
from henka.schema.observations import is_timed, make_rows
from henka.schema.settings import parse_settings

if TYPE_CHECKING:
    import pandas as pd

UNTIMED_SECONDS = 60.0  # rows without times are grouped as if they were this far apart
_NO_TIMES = dict.fromkeys(("onset_time", "opened_time", "resolved_time"))

Labels = Mapping[Any, Mapping[str, str]]


class Fleet(BaseModel, frozen=True):
    results: dict[str, Result]  # by column
    alarms: list[Alarm]  # of all columns, as last revised, in the order in which they were raised
    incidents: list[Incident]  # as last revised, in the order in which they opened

    def to_frame(self) -> "pd.DataFrame":
        """Return the alarms as a table, with a column for each figure of `before` and `after`."""
        import pandas as pd  # noqa: PLC0415

        rows = [each.model_dump(exclude={"labels", "channels"}) for each in self.alarms]
        plain = [name for name in Alarm.model_fields if name not in ("labels", "channels")]
        return pd.json_normalize(rows, sep="_") if rows else pd.DataFrame(columns=plain)


def detect_each(
    frame: Any, timestamps: Any = None, labels: Labels | None = None, **settings: Any
) -> Fleet:
    """Find the alarms of each column as a stream of its own, and the incidents that they make.

    `frame` is a DataFrame, a mapping from name to values, or rows by columns. `labels` gives each
    column's labels, and `group_by` the names of those that keep incidents apart.
    """
    group_by = settings.pop("group_by", GROUP_BY)
    parse_settings(settings)
    columns = _columns_of(frame)
    named = _labels_of(labels or {}, columns)
    runs = {
        name: run_stream(name, columns[name], timestamps, named[name], settings) for name in columns
    }
    return grouped(runs, named.values(), group_by)


def grouped(
    runs: Mapping[str, "Run"], labels: Iterable[Mapping[str, str]], group_by: Sequence[str]
) -> Fleet:
    """Group the alarms of streams, which have these labels, into incidents."""
    events = sorted((e for run in runs.values() for e in run.events), key=lambda each: each.heard)
    grouper, end = Grouper(group_by), max((run.end for run in runs.values()), default=0.0)
    grouper.populations = populations_of(labels, group_by)
    incidents = list({each.id: each for each in replay(grouper, events, end)}.values())
    if events and not events[0].alarm.onset_time:
        incidents = [each.model_copy(update=_NO_TIMES) for each in incidents]
    return Fleet(
        results={name: run.result for name, run in runs.items()},
        alarms=last_revisions([each.alarm for each in events]),
        incidents=incidents,
    )


class Run(NamedTuple):
    """What came of one column. The data's clock stands in for the server's."""

    result: Result
    events: list[Member]
    end: float  # the time of its last row


def run_stream(
    name: str, values: Any, timestamps: Any, labels: dict[str, str], settings: Mapping[str, Any]
) -> Run:
    """Run a detector over a column, and give its events what a server would know of them."""
    detector = Detector(**settings)
    try:
        rows = make_rows(values, timestamps)
        alarms = [_of_stream(each, name, labels) for each in detector.update(values, timestamps)]
    except InvalidInputError as error:
        raise InvalidInputError(f"{name}: {error.field}", error.reason) from None
    result = Result.of(detector.count, detector, alarms)
    if len(rows) < 2:
        return Run(result, [], 0.0)
    times = rows["time"] / 1e6 if is_timed(rows) else UNTIMED_SECONDS * np.arange(len(rows))
    interval, count, events = float(np.median(np.diff(times))), 0, []
    for alarm in alarms:
        count += not alarm.revision
        context = Context(
            pages_alone=detector.settings.pages_alone, interval=interval, alarm_count=count
        )
        events.append(Member.of(alarm, context, float(times[alarm.revised_index])))
    return Run(result, events, float(times[-1]))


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


def _columns_of(frame: Any) -> dict[str, Any]:
    if not hasattr(frame, "items") or getattr(frame, "ndim", 2) != 2:
        if (table := np.asarray(frame)).ndim != 2:
            raise InvalidInputError("frame", "must be a table, with a column for each stream")
        frame = dict(enumerate(table.T))
    pairs = [(str(name), values) for name, values in frame.items()]
    for name, count in Counter(name for name, _ in pairs).most_common(1):
        if count > 1:
            raise InvalidInputError("frame", f"has {count} columns called {name!r}")
    return dict(pairs)


def _labels_of(labels: Labels, columns: Iterable[str]) -> dict[str, dict[str, str]]:
    named: dict[str, dict[str, str]] = {name: {} for name in columns}
    for column, own in labels.items():
        if str(column) not in named:
            raise InvalidInputError("labels", f"there is no column {column!r}")
        named[str(column)] = {str(name): str(value) for name, value in own.items()}
    return named


def _of_stream(alarm: Alarm, name: str, labels: dict[str, str]) -> Alarm:
    ids = {"id": f"{name}-{alarm.id}", "reverses": alarm.reverses and f"{name}-{alarm.reverses}"}
    return alarm.model_copy(update=ids | {"stream": name, "labels": labels})
