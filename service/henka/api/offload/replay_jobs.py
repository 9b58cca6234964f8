"""Jobs that run a temporary detector, and store nothing. Each yields its reply as JSON."""

from collections.abc import Iterator

from fastapi import HTTPException
from pydantic import Field
from pydantic_core import to_json

from henka.detection.offline import Result
from henka.detection.pipeline import Pipeline
from henka.detection.trace import Trace, traced
from henka.files.reading import FileError, FileTooLongError, Hints
from henka.schema.batch import Channels
from henka.schema.model import Model
from henka.schema.observations import Rows, is_timed
from henka.schema.settings import Settings
from henka.streams.catalogue import History


class Findings(Result, frozen=True):
    columns: list[str]
    notes: list[str] = Field(description="What was left out, or read in a way that may surprise.")
    observations: History
    trace: Trace
    model: Model


def trace_rows(settings: Settings, channels: Channels, start: int, rows: Rows) -> Iterator[bytes]:
    yield to_json(traced(Pipeline.new(settings, channels, start), rows)[1])


def detect_in_bytes(body: bytes, hints: Hints, settings: Settings) -> Iterator[bytes]:
    # Workers import this module too, and pandas would take 50 MB in each.
    from henka.files.series import read_series  # noqa: PLC0415

    try:
        series = read_series(bytes(body), "", hints)
    except FileTooLongError as error:
        raise HTTPException(413, f"{error}; henka detect has no limit") from None
    except FileError as error:
        raise HTTPException(422, str(error)) from None
    detector = Pipeline.new(settings, series.batch.channels())
    events, trace = traced(detector, series.rows)
    yield to_json(
        Findings(
            **dict(Result.of(detector.count, detector.readings(), events)),
            columns=series.columns,
            notes=series.notes,
            observations=History.of(
                0, detector.channels, series.rows, detector.count, is_timed(series.rows)
            ),
            trace=trace,
            model=detector.model(),
        )
    )
