"""Routes that run a temporary detector, and store nothing."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response

from henka.api.admission import BODY_KEY
from henka.api.offload.replay_jobs import Findings, FleetFindings, detect_in_bytes, trace_rows
from henka.api.parameters import Name
from henka.api.problems import error_responses
from henka.api.replies import reply_of, sliced
from henka.api.services import services
from henka.detection.trace import Trace
from henka.files.reading import Hints
from henka.schema.batch import MAX_CHANNELS
from henka.schema.names import MAX_LABELS
from henka.schema.settings import DEFAULT_EVERY, LEAST_EVERY, MOST_EVERY, Settings, Spikes

MAX_TRACE_ROWS, MAX_TRACE_CELLS = 10_000, 200_000
MAX_FILE_LINES, MAX_FILE_VALUES = 200_000, 1_000_000
_OPENAPI_BODY = {"required": True, "content": {"text/csv": {"schema": {"type": "string"}}}}
ShortText = Annotated[str | None, Query(max_length=80)]

router = APIRouter(responses=error_responses(422, 503))


@router.get(
    "/v1/streams/{name}/trace",
    tags=["Streams"],
    response_model=Trace,
    responses=error_responses(404),
)
async def get_trace(request: Request, name: Name) -> Response:
    """Evidence, order and dimension over time, from a replay of the newest retained observations.

    It is what the detector had if the replay starts at index 0 under unchanged settings.
    """
    here = services(request)
    async with here.listings:
        found = await here.catalogue.excerpt(name, None, MAX_TRACE_ROWS, MAX_TRACE_CELLS)
    settings, channels = found.config.parsed(), found.config.channels
    (text,) = await here.replayer.run(trace_rows, settings, channels, found.start, found.rows)
    return await reply_of(sliced(text))


@router.post(
    "/v1/detect",
    tags=["Files"],
    response_model=Findings | FleetFindings,
    responses=error_responses(400, 408, 413),
    openapi_extra={"requestBody": _OPENAPI_BODY},
)
async def detect_in_file(
    request: Request,
    *,
    false_alarm_every: Annotated[int, Query(ge=LEAST_EVERY, le=MOST_EVERY)] = DEFAULT_EVERY,
    spikes: Spikes = "auto",
    column: Annotated[list[str] | None, Query(max_length=MAX_CHANNELS)] = None,
    by: Annotated[list[str] | None, Query(max_length=MAX_LABELS)] = None,
    each: bool | None = None,
    axis: str | None = None,
    stream: Annotated[
        str | None, Query(description="Of several series, the one to give in full.")
    ] = None,
    sheet: ShortText = None,
    untimed: bool = False,
    encoding: ShortText = None,
    decimal: Literal[".", ","] | None = None,
    dates: ShortText = None,
    timezone: ShortText = None,
    keep_empty: bool = False,
) -> Response:
    """What `henka detect` finds in the file that is the body. A read token is enough."""
    hints = Hints(
        *(column or [], by or [], each, axis, untimed, sheet, encoding or Hints.encoding),
        decimal=decimal,
        dates=dates,
        timezone=timezone,
        keep_empty=keep_empty,
        max_lines=MAX_FILE_LINES,
        max_values=MAX_FILE_VALUES,
    )
    settings = Settings(false_alarm_every=false_alarm_every, spikes=spikes)
    body = request.scope[BODY_KEY]
    (text,) = await services(request).replayer.run(detect_in_bytes, body, hints, settings, stream)
    return await reply_of(sliced(text))
