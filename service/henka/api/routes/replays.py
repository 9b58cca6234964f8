"""Routes that run a temporary detector, and store nothing."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Literal, TypeVar

from fastapi import APIRouter, HTTPException, Query, Request
from pydantic import Field

from henka.api.admission import BODY_KEY
from henka.api.parameters import Name
from henka.api.problems import error_responses
from henka.api.services import services
from henka.detection.offline import Result
from henka.detection.pipeline import Pipeline
from henka.detection.trace import Trace, traced
from henka.files.reading import FileError, Hints
from henka.schema.batch import MAX_CHANNELS
from henka.schema.errors import BusyError
from henka.schema.model import Model
from henka.schema.observations import is_timed
from henka.schema.settings import DEFAULT_EVERY, LEAST_EVERY, MOST_EVERY, Settings, Spikes
from henka.streams.catalogue import History

T = TypeVar("T")

MAX_TRACE_ROWS, MAX_TRACE_CELLS = 10_000, 200_000
MAX_FILE_LINES, MAX_FILE_CELLS = 200_000, 1_000_000
MAX_PENDING_REPLAYS = 4
_REPLAY_THREAD = ThreadPoolExecutor(1, "replay")  # only one, so that replays cannot starve writes
_PENDING_REPLAYS = asyncio.Semaphore(MAX_PENDING_REPLAYS)
_OPENAPI_BODY = {"required": True, "content": {"text/csv": {"schema": {"type": "string"}}}}
ShortText = Annotated[str | None, Query(max_length=80)]

router = APIRouter(responses=error_responses(422, 503))


class Findings(Result, frozen=True):
    columns: list[str]
    notes: list[str] = Field(description="What was left out, or read in a way that may surprise.")
    observations: History
    trace: Trace
    model: Model


@router.get("/v1/streams/{name}/trace", tags=["Streams"], responses=error_responses(404))
async def get_trace(request: Request, name: Name) -> Trace:
    """Evidence, order and dimension over time, from a replay of the newest retained observations.

    It is what the detector had if the replay starts at index 0 under unchanged settings.
    """
    found = await services(request).catalogue.excerpt(name, None, MAX_TRACE_ROWS, MAX_TRACE_CELLS)
    settings, channels = found.config.parsed(), found.config.channels
    _, trace = await _run_in_replay_thread(
        lambda: traced(Pipeline.new(settings, channels, found.start), found.rows)
    )
    return trace


@router.post(
    "/v1/detect",
    tags=["Files"],
    responses=error_responses(400, 408, 413),
    openapi_extra={"requestBody": _OPENAPI_BODY},
)
async def detect_in_file(
    request: Request,
    *,
    false_alarm_every: Annotated[int, Query(ge=LEAST_EVERY, le=MOST_EVERY)] = DEFAULT_EVERY,
    spikes: Spikes = "auto",
    column: Annotated[list[str] | None, Query(max_length=MAX_CHANNELS)] = None,
    untimed: bool = False,
    encoding: ShortText = None,
    decimal: Literal[".", ","] | None = None,
    dates: ShortText = None,
    timezone: ShortText = None,
    keep_empty: bool = False,
) -> Findings:
    """What `henka detect` finds in the file that is the body. A read token is enough."""
    hints = Hints(
        column or [], untimed, encoding or Hints.encoding, decimal, dates, timezone, keep_empty
    )
    body = bytes(request.scope[BODY_KEY])
    settings = Settings(false_alarm_every=false_alarm_every, spikes=spikes)
    if (
        max(body.count(b"\n"), body.count(b"\r")) > MAX_FILE_LINES
        or sum(map(body.count, b",;\t|")) > 2 * MAX_FILE_CELLS
    ):
        raise _too_long()
    return await _run_in_replay_thread(lambda: _findings(body, hints, settings))


def _findings(body: bytes, hints: Hints, settings: Settings) -> Findings:
    # Imported on first use, since pandas would take 50 MB in each worker.
    from henka.files.series import read_series  # noqa: PLC0415

    try:
        series = read_series(body, "", hints)
    except FileError as error:
        raise HTTPException(422, str(error)) from None
    if len(series.rows) > MAX_FILE_LINES or series.rows["value"].size > MAX_FILE_CELLS:
        raise _too_long()
    detector = Pipeline.new(settings, series.batch.channels())
    events, trace = traced(detector, series.rows)
    return Findings(
        **dict(Result.of(detector.count, detector.readings(), events)),
        columns=series.columns,
        notes=series.notes,
        observations=History.of(
            0, detector.channels, series.rows, detector.count, is_timed(series.rows)
        ),
        trace=trace,
        model=detector.model(),
    )


def _too_long() -> HTTPException:
    limits = f"{MAX_FILE_LINES:,} lines or {MAX_FILE_CELLS:,} values"
    return HTTPException(413, f"the file has over {limits}; henka detect has no limit")


async def _run_in_replay_thread(work: Callable[[], T]) -> T:
    """Run work off the event loop, or raise `BusyError` if too many replays are pending."""
    if _PENDING_REPLAYS.locked():
        raise BusyError("too many files and traces are waiting")
    async with _PENDING_REPLAYS:
        return await asyncio.get_running_loop().run_in_executor(_REPLAY_THREAD, work)
