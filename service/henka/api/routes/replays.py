"""Routes that run a temporary detector, and store nothing."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response

from henka.api.admission import BODY_KEY
from henka.api.offload.replay_jobs import (
    Findings,
    FleetFindings,
    Preview,
    detect_in_bytes,
    preview_rows,
)
from henka.api.parameters import KNOWN_PARAMETERS, Name
from henka.api.problems import error_responses
from henka.api.replies import reply_of, sliced
from henka.api.services import services
from henka.files.reading import Hints
from henka.schema.batch import MAX_CHANNELS
from henka.schema.names import MAX_LABELS
from henka.schema.settings import DEFAULT_EVERY, LEAST_EVERY, MOST_EVERY, Settings, Spikes

MAX_PREVIEW_ROWS, MAX_PREVIEW_CELLS = 10_000, 200_000
MAX_FILE_LINES, MAX_FILE_VALUES = 200_000, 1_000_000
_OPENAPI_BODY = {"required": True, "content": {"text/csv": {"schema": {"type": "string"}}}}
ShortText = Annotated[str | None, Query(max_length=80)]

router = APIRouter(responses=error_responses(422, 503))


@router.get(
    "/v1/streams/{name}/preview",
    tags=["Streams"],
    response_model=Preview,
    dependencies=KNOWN_PARAMETERS,
    responses=error_responses(404),
)
async def preview_sensitivity(
    request: Request,
    name: Name,
    false_alarm_every: Annotated[
        int | None,
        Query(ge=LEAST_EVERY, le=MOST_EVERY, description="By default, the stream's own."),
    ] = None,
) -> Response:
    """The alarms that a new detector raises on the newest retained observations.

    It lacks what the stream learnt before them, so compare it with a preview at the stream's own
    setting, and not with the stream's alarms.
    """
    here = services(request)
    async with here.listings:
        found = await here.catalogue.window(name, None, MAX_PREVIEW_ROWS, MAX_PREVIEW_CELLS)
        long = (await here.local_writer.current(name, with_history=True)).detector.history.long
    settings = found.config.parsed()
    if false_alarm_every:
        settings = settings.model_copy(update={"false_alarm_every": false_alarm_every})
    stream = found.config.channels, found.start, found.rows, long
    (text,) = await here.replayer.run(preview_rows, settings, *stream)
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
