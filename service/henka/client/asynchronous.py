"""The client for asyncio."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from typing import Any, Self
from weakref import WeakValueDictionary

import httpx2
from websockets.asyncio.client import connect
from websockets.exceptions import WebSocketException

from henka.client.buffer import Buffer, Time, Value
from henka.client.following import RECONNECT_SECONDS, Following, Message, alarm_in
from henka.client.operations import Operations
from henka.client.parcels import Parcel, Receipt
from henka.client.steps import Server, Steps, T
from henka.schema.alarms import Alarm
from henka.schema.batch import Batch
from henka.schema.streams import StreamView


class AsyncClient:
    """`Client`, with each method awaited. Posts to one stream keep the order of their calls."""

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        patience: float = 30.0,
        batch_size: int = 1000,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        self._do = Operations(Server(url, token, patience), batch_size)
        self._http = httpx2.AsyncClient(verify=tls or True)
        self._socket_options: dict[str, Any] = {"ssl": tls} if tls else {}
        self._socket_options["additional_headers"] = self._do.server.headers
        self._locating: set[asyncio.Task[str]] = set()
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def post(
        self,
        stream: str,
        values: Any,
        timestamps: Any = None,
        channels: Sequence[str] | None = None,
        *,
        start_index: int | None = None,
        backfill: bool = False,
        progress: Callable[[int], None] | None = None,
    ) -> Receipt:
        batch = Batch.of(values, timestamps, channels)
        parcel = Parcel(stream, batch, start_index, backfill, progress)
        async with self._turns.setdefault(stream, asyncio.Lock()):
            return await self._run(self._do.post(parcel))

    def batch(self, size: int = 1000, seconds: float = 1.0) -> "AsyncBatcher":
        return AsyncBatcher(Buffer(self._do.courier, size, seconds), self._run)

    async def stream(self, name: str) -> StreamView:
        return await self._run(self._do.stream(name))

    async def streams(self, pattern: str = "*") -> list[StreamView]:
        return await self._run(self._do.streams(pattern))

    async def configure(
        self, name: str, labels: Mapping[str, str | None] | None = None, **settings: Any
    ) -> StreamView:
        return await self._run(self._do.configure(name, labels, settings))

    async def delete(self, name: str) -> None:
        await self._run(self._do.delete(name))

    def alarms(
        self, stream: str = "*", after: str = "now", revisions: bool = False
    ) -> AsyncIterator[Alarm]:
        found = (alarm_in(message, revisions) async for message in self.events(stream, after))
        return (alarm async for alarm in found if alarm)

    def events(self, stream: str = "*", after: str = "now") -> AsyncIterator[Message]:
        cursor = asyncio.create_task(self._drive(self._do.cursor(after)))
        self._locating.add(cursor)
        cursor.add_done_callback(self._locating.discard)
        return self._follow(stream, cursor)

    async def _follow(self, stream: str, cursor: Awaitable[str]) -> AsyncIterator[Message]:
        feed = Following(self._do.server, stream, await cursor)
        while True:
            try:
                async with connect(feed.url, close_timeout=1, **self._socket_options) as socket:
                    while True:
                        if message := feed.heard(await socket.recv()):
                            yield message
            except (OSError, WebSocketException) as error:
                feed.lost(error)
            await asyncio.sleep(RECONNECT_SECONDS)

    async def close(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _run(self, steps: Steps[T]) -> T:
        if self._locating:  # so that a subscription hears what is posted after its call
            await asyncio.wait(self._locating)
        return await self._drive(steps)

    async def _drive(self, steps: Steps[T]) -> T:
        outcome: httpx2.Response | httpx2.RequestError | None = None
        try:
            while True:
                step, outcome = steps.send(outcome), None
                if isinstance(step, float):
                    await asyncio.sleep(step)
                    continue
                try:
                    outcome = await self._http.send(step)
                except httpx2.RequestError as error:
                    outcome = error
        except StopIteration as stop:
            return stop.value  # type: ignore[no-any-return]
        finally:
            steps.close()


class AsyncBatcher:
    """`Batcher`, with each method awaited. Tasks may share it."""

    def __init__(
        self, buffer: Buffer, run: Callable[[Steps[list[Receipt]]], Awaitable[list[Receipt]]]
    ) -> None:
        self._buffer, self._run, self._flushing = buffer, run, asyncio.Lock()

    async def add(self, stream: str, value: Value, timestamp: Time = None) -> list[Receipt]:
        return await self.flush() if self._buffer.add(stream, value, timestamp) else []

    async def flush(self) -> list[Receipt]:
        async with self._flushing:
            return await self._run(self._buffer.flush())

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.flush()
