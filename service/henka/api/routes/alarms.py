"""Routes for alarms: the list, the feed for pollers, and the WebSocket."""

import asyncio
import math
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated

from fastapi import (
    APIRouter,
    Path,
    Query,
    Request,
    Response,
    WebSocket,
    WebSocketDisconnect,
    status,
)

from henka.api import metrics
from henka.api.guard import SUBPROTOCOL
from henka.api.parameters import (
    KNOWN_PARAMETERS,
    LISTING,
    FeedStart,
    Labels,
    LeastSeverity,
    Limit,
    Moment,
    PageStart,
    Pattern,
    checked_labels,
    span_in,
)
from henka.api.problems import error_responses
from henka.api.replies import json_reply
from henka.api.services import services
from henka.delivery.feed import AlarmPage, EventPage
from henka.delivery.filters import AlarmFilter
from henka.schema.alarms import Alarm, Kind
from henka.schema.names import Glob
from henka.store.protocol import StoreError

SEND_TIMEOUT_SECONDS = 10.0  # a subscriber that blocks a send this long is dropped; it can resume

router = APIRouter(tags=["Alarms"], responses=error_responses(422, 503))


@router.get("/v1/alarms", response_model=AlarmPage, dependencies=KNOWN_PARAMETERS + LISTING)
async def list_alarms(
    request: Request,
    *,
    stream: Pattern = "*",
    since: Moment = "",
    until: Moment = "",
    label: Labels = None,
    severity: LeastSeverity = "info",
    kind: Annotated[list[Kind] | None, Query(max_length=32, description="Any of these.")] = None,
    after: PageStart = "",
    limit: Limit = 100,
) -> Response:
    """Each alarm once, as last revised, newest first.

    `detected_time` must be from `since` to just before `until`. An alarm without one is dated by
    the server's clock. A filter that finds little may give a short page with a `next`.
    """
    labels, kinds = checked_labels(label), frozenset(kind or ())
    query = AlarmFilter(Glob(stream), *span_in(since, until), labels, severity, kinds)
    return await json_reply(await services(request).feed.alarms(query, after, limit))


@router.get("/v1/alarms/{id}", responses=error_responses(404))
async def get_alarm(request: Request, alarm_id: Annotated[str, Path(alias="id")]) -> Alarm:
    return await services(request).feed.alarm(alarm_id)


@router.get(
    "/v1/events",
    response_model=EventPage,
    dependencies=KNOWN_PARAMETERS + LISTING,
    responses=error_responses(410),
)
async def poll_events(
    request: Request, stream: Pattern = "*", after: FeedStart = "oldest", limit: Limit = 1000
) -> Response:
    """Alarms and incidents in order: the messages and cursors of the WebSocket at /v1/alarms/ws."""
    return await json_reply(await services(request).feed.poll(Glob(stream), after, limit))


@router.websocket("/v1/alarms/ws")
async def subscribe(socket: WebSocket, stream: Pattern = "*", after: FeedStart = "now") -> None:
    # Resolve "now" before the handshake ends, so that nothing posted after the handshake is missed.
    cursor = await services(socket).feed.locate(after)
    await socket.accept(SUBPROTOCOL if SUBPROTOCOL in socket.scope["subprotocols"] else None)
    metrics.SUBSCRIPTIONS.inc()
    sender = _Sender(socket)
    messages = services(socket).hub.subscribe(Glob(stream), cursor)
    tasks = [
        asyncio.create_task(sender.send(messages)),
        asyncio.create_task(_wait_for_disconnect(socket)),
    ]
    try:
        done: set[asyncio.Task[None]] = set()
        while not (done or sender.is_stuck):
            done, _ = await asyncio.wait(tasks, timeout=1, return_when=asyncio.FIRST_COMPLETED)
        if not done:
            metrics.SLOW_SUBSCRIBERS.inc()
        with suppress(WebSocketDisconnect):
            await asyncio.gather(*done)
    finally:
        for task in tasks:
            task.cancel()


class _Sender:
    """Sends messages to a socket, and can tell when a send is stuck.

    It records when each send began, which is cheaper than setting a timer for each.
    """

    def __init__(self, socket: WebSocket) -> None:
        self._socket, self._began = socket, math.inf

    async def send(self, messages: AsyncIterator[str]) -> None:
        try:
            async for message in messages:
                self._began = time.monotonic()
                await self._socket.send({"type": "websocket.send", "text": message})
                self._began = math.inf
        except StoreError:
            await self._socket.close(status.WS_1013_TRY_AGAIN_LATER, "the store is unavailable")

    @property
    def is_stuck(self) -> bool:
        return time.monotonic() - self._began > SEND_TIMEOUT_SECONDS


async def _wait_for_disconnect(socket: WebSocket) -> None:
    """Discard the client's messages until it disconnects."""
    while (await socket.receive())["type"] != "websocket.disconnect":
        pass
