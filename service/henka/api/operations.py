"""Routes for those who run the server."""

import asyncio
from typing import Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse, RedirectResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import BaseModel

from henka.api.metrics import StreamMetrics, process_metrics
from henka.api.parameters import Pattern
from henka.api.problems import documented
from henka.api.services import services
from henka.store.protocol import StoreUnavailableError
from henka.streams.names import Glob

READY_SECONDS = 2

router = APIRouter(tags=["Operations"])


class Health(BaseModel):
    status: Literal["ok"] = "ok"


@router.get("/", include_in_schema=False)
async def home() -> Response:
    return RedirectResponse("/docs")


@router.get("/healthz")
async def alive() -> Health:
    return Health()


@router.get("/readyz", responses=documented(503))
async def ready(request: Request) -> Health:
    """The store takes writes. The server listens only once its kernels are compiled."""
    try:
        await asyncio.wait_for(services(request).store.ping(), READY_SECONDS)
    except TimeoutError:
        raise StoreUnavailableError(f"the store gave no answer in {READY_SECONDS} s") from None
    return Health()


@router.get("/metrics", response_class=PlainTextResponse)
async def server_metrics() -> Response:
    """This server's own counters, summed over its workers."""
    return Response(process_metrics(), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@router.get("/metrics/streams", response_class=PlainTextResponse, responses=documented(422, 503))
async def stream_metrics(request: Request, stream: Pattern = "*") -> Response:
    """Series for the first streams by name, up to a limit. Every replica gives the same."""
    here = services(request)
    page = await here.catalogue.page(Glob(stream), "", here.options.metrics_streams)
    omitted = await here.store.count_streams() - len(page.streams) if page.next else 0
    text = await asyncio.to_thread(generate_latest, StreamMetrics(page.streams, omitted))
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)
