"""Runs one detector over one whole series."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from henka.detection.pipeline import Pipeline
from henka.detection.readings import Readings
from henka.detection.recording import Recording
from henka.detection.reporting.gate import veto_by_settings
from henka.detection.trace import Trace
from henka.offline import hindsight
from henka.schema.alarms import Alarm, last_revisions, more_severe, severity_of
from henka.schema.model import Model
from henka.schema.settings import Settings
from henka.tables.row_names import along_names
from henka.tables.table import Series
from henka_kernels.mechanisms import Veto

STEP_VALUES = 50_000  # between reports of progress


class Run(NamedTuple):
    events: list[Alarm]  # alarms and revisions
    final: Readings
    trace: Trace | None = None
    model: Model | None = None
    recording: Recording | None = None


def run_series(
    series: Series,
    settings: Settings,
    advance: Callable[[int], None] = lambda _: None,
    with_trace: bool = False,
    with_last_rows: bool = True,
) -> Run:
    """Find what a live stream would raise, and then any departure that is still unconfirmed.

    `advance` is told how many rows each step took.
    """
    live = _for_runs(settings, len(series.columns) == 1) if series.are_runs else settings
    detector, rows = Pipeline.new(live, series.batch.channels()), series.rows
    if len(rows):
        detector.check_timing(rows)
    if with_trace:
        detector.start_recording()
    events, step = [], STEP_VALUES // len(series.columns)
    for start in range(0, len(rows), step):
        events += detector.apply(part := rows[start : start + step])
        advance(len(part))
    with_last_rows &= settings.spikes != "off"
    if series.are_runs and len(rows):
        events = hindsight.reviewed(events, detector, with_last_rows)
        events = events if settings.direction == "both" else _regressions(events, settings)
    elif with_last_rows and len(rows):
        events = hindsight.with_last_rows(events, detector)
    if series.row_names:
        events = [along_names(each, series.row_names) for each in events]
    if not (recording := detector.recording):
        return Run(events, detector.readings())
    trace = Trace.of([recording], events, range(len(rows)))
    return Run(events, detector.readings(), trace, detector.model(), recording)


@lru_cache(16)
def _for_runs(settings: Settings, is_single: bool) -> Settings:
    """Adapt settings to a benchmark's runs, which have no season, and whose outliers are no news.

    Hindsight needs one channel's changes in both directions, so that setting is applied afterwards.
    """
    automatic = [name for name in ("spikes", "period") if getattr(settings, name) == "auto"]
    direction = {"direction": "both" if is_single else settings.direction}
    return settings.model_copy(update=dict.fromkeys(automatic, "off") | direction)


def _regressions(events: list[Alarm], settings: Settings) -> list[Alarm]:
    """Keep the moves in the worse direction. One that undoes an improvement counts by its size."""
    wanted = {
        e.id for e in last_revisions(events) if veto_by_settings(e, settings) != Veto.DIRECTION
    }
    return [
        each.model_copy(
            update={
                "severity": more_severe(each.severity, severity_of(each.size)),
                "reverses": None,
                "also_reverses": [],
            }
        )
        for each in events
        if each.id in wanted
    ]
