"""Routes for operators: health checks and metrics."""

import asyncio
from contextlib import suppress
from typing import Literal

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import BaseModel

from henka.api.metrics import process_metrics
from henka.api.parameters import LISTING, Pattern
from henka.api.problems import error_responses, warn_of_outage
from henka.api.replies import reply_of, sliced
from henka.api.services import services
from henka.api.stream_metrics import StreamMetrics
from henka.collectors.polling import QueryView
from henka.delivery.roll_call import last_roll_call
from henka.delivery.webhooks import WebhookView
from henka.incidents.silences import is_silenced
from henka.schema.names import Glob
from henka.store.protocol import StoreError, StoreUnavailableError
from henka.streams.catalogue import Filter
from henka.turns import in_turns

PING_TIMEOUT_SECONDS = 2

router = APIRouter(tags=["Operations"])


class Health(BaseModel):
    status: Literal["ok"] = "ok"


@router.get("/healthz")
async def alive() -> Health:
    return Health()


@router.get("/readyz", responses=error_responses(503))
async def ready(request: Request) -> Health:
    """The store takes writes. The server listens only once its kernels are compiled."""
    try:
        await _ping(request)
    except StoreError as error:
        warn_of_outage(error)
        # The cause may name the store's address, and this route needs no token.
        raise HTTPException(503, "the store takes no writes; the log has the cause") from None
    return Health()


async def _ping(request: Request) -> None:
    try:
        await asyncio.wait_for(services(request).store.ping(), PING_TIMEOUT_SECONDS)
    except TimeoutError:
        raise StoreUnavailableError(
            f"the store gave no answer in {PING_TIMEOUT_SECONDS} s"
        ) from None


class WebhookList(BaseModel):
    webhooks: list[WebhookView]


@router.get("/v1/webhooks", responses=error_responses(503))
async def list_webhooks(request: Request) -> WebhookList:
    """How far each webhook is behind, and the events that its receiver has refused."""
    return WebhookList(webhooks=[await each.view() for each in services(request).webhooks])


class QueryList(BaseModel):
    queries: list[QueryView]


@router.get("/v1/queries", responses=error_responses(503))
async def list_queries(request: Request) -> QueryList:
    """How far each polled query has been read, and why it fails if it does."""
    return QueryList(queries=[await each.view() for each in services(request).pollers])


@router.get("/metrics", response_class=PlainTextResponse)
async def server_metrics(request: Request) -> Response:
    """This server's own counters, summed over its workers."""
    store_is_up = False
    with suppress(StoreError):
        await _ping(request)
        store_is_up = True
    return Response(process_metrics(store_is_up), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@router.get(
    "/metrics/streams",
    response_class=PlainTextResponse,
    dependencies=LISTING,
    responses=error_responses(422, 503),
)
async def stream_metrics(request: Request, stream: Pattern = "*") -> Response:
    """The first streams by name, recent alarms, incidents and webhooks. All replicas agree."""
    here, glob = services(request), Glob(stream)
    page = await here.catalogue.page(Filter(glob), "", here.options.metrics_streams, labels=False)
    silences = await here.silences.all()
    alarms = [
        (when, alarm)
        async for when, alarm in in_turns(await here.recent_alarms.live())
        if glob.matches(alarm.stream or "") and not is_silenced(silences, alarm, when)
    ]
    found = StreamMetrics(
        streams=page.streams,
        omitted=page.total - len(page.streams) if page.next else 0,
        alarms=alarms,
        public_url=here.options.url,
        webhooks=[await each.view() for each in here.webhooks],
        queries=[await each.view() for each in here.pollers],
        roll_call=await last_roll_call(here.store),
    )
    text = await asyncio.to_thread(generate_latest, found)
    return await reply_of(sliced(text), media_type=CONTENT_TYPE_PLAIN_0_0_4)
