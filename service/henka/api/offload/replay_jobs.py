"""Jobs that run a temporary detector, and store nothing. Each yields its reply as JSON."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any

from fastapi import HTTPException
from pydantic import BaseModel, Field
from pydantic_core import to_json

from henka.detection.long_history import LongHistory
from henka.detection.pipeline import Pipeline
from henka.detection.trace import Trace
from henka.files.reading import FileTooLongError, Hints
from henka.files.series import read_dataset
from henka.formats.excerpts import Excerpt
from henka.offline.results import Fleet, Result
from henka.offline.runs import Run, run_series
from henka.schema.alarms import Alarm, last_revisions
from henka.schema.batch import Channels
from henka.schema.model import Model
from henka.schema.observations import Rows, is_timed
from henka.schema.settings import Settings
from henka.streams.catalogue import History
from henka.tables.choices import TableError

MAX_FILE_SERIES = 5000
Notes = Annotated[list[str], Field(description="What was left out, or may surprise.")]


class FleetFindings(Fleet, frozen=True):
    """What was found in a file of several series."""

    by: list[str] = Field(description="The columns that tell the series apart.")
    notes: Notes


class Findings(Result, frozen=True):
    columns: list[str]
    notes: Notes
    observations: History
    trace: Trace
    model: Model
    excerpts: dict[str, Excerpt] = Field(description="Those of the alarms in a season, by id.")
    row_names: list[str] | None = Field(description="Along an axis of names: each row's.")


class Preview(BaseModel):
    start_index: int = Field(description="Of the first observation that was replayed.")
    count: int = Field(description="How many were.")
    alarms: list[Alarm] = Field(description="Each as last revised, oldest first.")


def preview_rows(
    settings: Settings, channels: Channels, start: int, rows: Rows, long: LongHistory
) -> Iterator[bytes]:
    """Replay rows through a new detector, which knows the long history from before them."""
    detector = Pipeline.new(settings, channels, start)
    if len(rows) and (earlier := long.before(rows["time"].item(0))).first_time is not None:
        detector.history = detector.history.with_long(earlier)
        detector.schedule = replace(detector.schedule, born=earlier.first_time)
    alarms = last_revisions(detector.apply(rows))
    yield to_json(Preview(start_index=start, count=len(rows), alarms=alarms))


def detect_in_bytes(
    body: bytes, hints: Hints, settings: Settings, stream: str | None
) -> Iterator[bytes]:
    """Find the alarms of a file's series or, if `stream` names one of many, all about that one."""
    try:
        dataset = read_dataset(bytes(body), hints)
    except FileTooLongError as error:
        raise HTTPException(413, f"{error}; henka detect has no limit") from None
    except TableError as error:
        raise HTTPException(422, str(error)) from None
    if dataset.is_fleet and stream is None:
        if len(dataset.series) > MAX_FILE_SERIES:
            raise HTTPException(
                413, f"the file has over {MAX_FILE_SERIES:,} series; use henka detect"
            )
        fleet = Fleet.of([(each, settings) for each in dataset.series], may_share=False)
        yield to_json(FleetFindings(**dict(fleet), by=dataset.keys, notes=dataset.notes))
        return
    if not (series := next((e for e in dataset.series if stream in (None, e.name)), None)):
        raise HTTPException(422, f"the file has no series {stream!r}")
    run, rows = run_series(series, settings, with_trace=True), series.rows
    history = History.of(0, series.batch.channels(), rows, len(rows), is_timed(rows))
    details: dict[str, Any] = {"observations": history, "trace": run.trace, "model": run.model}
    details |= {"excerpts": dict(_seasonal_excerpts(run)), "row_names": series.row_names or None}
    result = dict(Result.of(series, run))
    yield to_json(Findings(**result, columns=series.columns, notes=dataset.notes, **details))


def _seasonal_excerpts(run: Run) -> Iterator[tuple[str, Excerpt]]:
    for alarm in last_revisions(run.events):
        text = run.recording and run.recording.excerpt_for(alarm)
        if text and (excerpt := Excerpt.of(alarm, text)).expected:
            yield alarm.id, excerpt
