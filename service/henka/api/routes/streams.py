"""Routes that read, change and remove streams."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from henka.api.bodies import MAX_BATCH_ROWS, StreamChange, documented_body
from henka.api.decoding import read_body
from henka.api.incident_bodies import Match
from henka.api.parameters import (
    KNOWN_PARAMETERS,
    LISTING,
    Labels,
    Limit,
    Name,
    PageStart,
    Pattern,
    checked_labels,
)
from henka.api.problems import error_responses
from henka.api.replies import Converted, json_reply
from henka.api.services import services
from henka.ingest.posts import Amendment
from henka.schema.model import Model
from henka.schema.names import Glob
from henka.schema.observations import listed, listed_times
from henka.schema.streams import Status, StreamView
from henka.schema.times import UNTIMED
from henka.streams.catalogue import Filter, History, StreamPage

MAX_HISTORY_CELLS = 1_000_000  # in a page

router = APIRouter(tags=["Streams"], responses=error_responses(422, 503))


@router.get(
    "/v1/streams/{name}/observations",
    response_model=History,
    dependencies=KNOWN_PARAMETERS + LISTING,
    responses=error_responses(404),
)
async def get_observations(
    request: Request,
    name: Name,
    start_index: Annotated[int | None, Query(ge=0, le=10**15)] = None,
    limit: Annotated[int, Query(ge=1, le=MAX_BATCH_ROWS)] = 10_000,
) -> Response:
    """The newest retained observations, or those from `start_index` (or the oldest, if later)."""
    found = await services(request).catalogue.window(name, start_index, limit, MAX_HISTORY_CELLS)
    rows, end = found.rows, found.start + len(found.rows)
    is_timed = found.progress.newest_time != UNTIMED
    return await json_reply(
        {
            "start_index": found.start,
            "channels": list(found.config.channels) or None,
            "values": Converted(rows, listed),
            "timestamps": Converted(rows, listed_times) if is_timed else None,
            "next": end if end < found.progress.count else None,
        }
    )


@router.get("/v1/streams", response_model=StreamPage, dependencies=KNOWN_PARAMETERS + LISTING)
async def list_streams(
    request: Request,
    *,
    stream: Pattern = "*",
    label: Labels = None,
    search: Annotated[
        str, Query(max_length=200, description="Words that must be in the name or the labels.")
    ] = "",
    status: Status | None = None,
    match: Annotated[Match | None, Query(description="A selector, as a silence has.")] = None,
    after: PageStart = "",
    limit: Limit = 100,
) -> Response:
    """Streams in order of name."""
    words = tuple(search.lower().split())
    query = Filter(Glob(stream), checked_labels(label), words, status, match)
    return await json_reply(await services(request).catalogue.page(query, after, limit))


@router.get("/v1/streams/{name}", responses=error_responses(404))
async def get_stream(request: Request, name: Name) -> StreamView:
    return await services(request).catalogue.get(name)


@router.put(
    "/v1/streams/{name}",
    responses=error_responses(400, 413, 415),
    openapi_extra=documented_body(StreamChange),
)
async def put_stream(request: Request, name: Name) -> StreamView:
    """Create a stream, or merge settings and labels into it.

    `false_alarm_every`, `min_change`, `direction`, `spikes`, `absent_after` and `pages_alone` apply
    from now on. Any other new setting relearns the retained observations, raising no alarm.
    """
    body = await read_body(request, StreamChange)
    settings = body.settings.model_dump(exclude_unset=True)
    receipt = await services(request).writer.apply(Amendment(name, settings, body.labels))
    return StreamView(**receipt.stream)


@router.delete(
    "/v1/streams/{name}", status_code=204, response_class=Response, responses=error_responses(404)
)
async def delete_stream(request: Request, name: Name) -> None:
    """Remove a stream and its observations. Its alarms stay."""
    await services(request).local_writer.delete(name)


@router.get("/v1/streams/{name}/model", responses=error_responses(404))
async def get_model(request: Request, name: Name) -> Model:
    """The fixed-share weights and the frontier, or for several channels the latent model."""
    return (await services(request).local_writer.current(name)).detector.model()
