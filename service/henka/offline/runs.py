"""Runs one detector over one whole series."""

from collections.abc import Callable
from typing import NamedTuple

from henka.detection.pipeline import Pipeline
from henka.detection.readings import Readings
from henka.detection.trace import Trace, traced
from henka.offline.last_rows import least_size, unconfirmed_alarm
from henka.schema.alarms import Alarm, last_revisions, more_severe, severity_of
from henka.schema.model import Model
from henka.schema.settings import Settings
from henka.tables.row_names import along_names
from henka.tables.table import Series

STEP_VALUES = 50_000  # between reports of progress


class Run(NamedTuple):
    events: list[Alarm]  # alarms and revisions
    final: Readings
    trace: Trace | None = None
    model: Model | None = None


def run_series(
    series: Series,
    settings: Settings,
    advance: Callable[[int], None] = lambda _: None,
    with_trace: bool = False,
    with_last_rows: bool = True,
) -> Run:
    """Find what a live stream would raise, and then any departure that is still unconfirmed.

    `advance` is told how many rows each step took. Named rows are runs of a benchmark or the like,
    whose lone outliers are no news, so they raise spikes only on request.
    """
    is_quiet = series.row_names and settings.spikes == "auto"
    live = settings.model_copy(update={"spikes": "off"}) if is_quiet else settings
    detector, rows, trace = Pipeline.new(live, series.batch.channels()), series.rows, None
    if len(rows):
        detector.check_timing(rows)
    if with_trace:
        events, trace = traced(detector, rows, advance)
    else:
        events, step = [], STEP_VALUES // len(series.columns)
        for start in range(0, len(rows), step):
            events += detector.apply(part := rows[start : start + step])
            advance(len(part))
    if with_last_rows and settings.spikes != "off":
        events = _with_unconfirmed(events, detector, is_named=bool(series.row_names))
    if series.row_names:
        events = [along_names(each, series.row_names) for each in events]
        events = events if settings.direction == "both" else list(map(_regraded, events))
    return Run(events, detector.readings(), trace, detector.model() if with_trace else None)


def _with_unconfirmed(events: list[Alarm], detector: Pipeline, is_named: bool) -> list[Alarm]:
    """Mark a spike that has yet to end or last, or else add the last rows' own departure.

    That must be as large as a spike. Along names, it need only be rarer than a false alarm.
    """
    spike, budget = detector.published.spike, detector.budget
    if spike and spike.is_open:
        return [_unconfirmed(each) if each == spike.alarm else each for each in events]
    least = least_size(budget.every, len(detector.channels) or 1) if is_named else budget.size
    alarm = unconfirmed_alarm(detector, last_revisions(events), least)
    return [*events, _unconfirmed(alarm)] if alarm else events


def _unconfirmed(alarm: Alarm) -> Alarm:
    return alarm.model_copy(
        update={"unconfirmed": True, "summary": f"{alarm.summary}; unconfirmed"}
    )


def _regraded(alarm: Alarm) -> Alarm:
    """Grade a move the worse way by its size, since an improvement that is lost is a regression."""
    severity = more_severe(alarm.severity, severity_of(alarm.size))
    return alarm if alarm.reverses else alarm.model_copy(update={"severity": severity})
