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
from henka.client.operations import Moment, Operations
from henka.client.steps import Server, Steps, T
from henka.client.subscription import (
    RECONNECT_SECONDS,
    Message,
    Subscription,
    alarm_picker,
    incident_in,
)
from henka.client.uploads import Receipt, Upload
from henka.client.verdicts import Verdicts
from henka.schema.alarms import Alarm, Severity
from henka.schema.batch import Batch
from henka.schema.incidents import Incident, Marker, Silence, Status
from henka.schema.streams import StreamView


class AsyncClient:
    """The asyncio version of `Client`. Posts to one stream are sent in the order of the calls."""

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        patience: float = 30.0,
        batch_size: int = 1000,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        self._operations = Operations(Server(url, token, patience), batch_size)
        self._verdicts = Verdicts(self._operations)
        self._http = httpx2.AsyncClient(verify=tls or True)
        self._socket_options: dict[str, Any] = {"ssl": tls} if tls else {}
        self._socket_options["additional_headers"] = self._operations.server.headers
        self._cursor_lookups: set[asyncio.Task[str]] = set()
        self._stream_locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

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
        upload = Upload(stream, batch, start_index, backfill, progress)
        async with self._stream_locks.setdefault(stream, asyncio.Lock()):
            return await self._run(self._operations.post(upload))

    def batch(self, size: int = 1000, seconds: float = 1.0) -> "AsyncBatcher":
        return AsyncBatcher(Buffer(self._operations.uploader, size, seconds), self._run)

    async def stream(self, name: str) -> StreamView:
        return await self._run(self._operations.stream(name))

    async def streams(self, pattern: str = "*") -> list[StreamView]:
        return await self._run(self._operations.streams(pattern))

    async def configure(
        self, name: str, labels: Mapping[str, str | None] | None = None, **settings: Any
    ) -> StreamView:
        return await self._run(self._operations.configure(name, labels, settings))

    async def delete(self, name: str) -> None:
        await self._run(self._operations.delete(name))

    async def list_alarms(
        self,
        stream: str = "*",
        *,
        since: Moment = None,
        until: Moment = None,
        labels: Mapping[str, str] | None = None,
        severity: Severity = "info",
        kind: str | Sequence[str] = (),
        limit: int | None = None,
    ) -> list[Alarm]:
        return await self._run(
            self._operations.list_alarms(stream, since, until, labels, severity, kind, limit)
        )

    def alarms(
        self,
        stream: str = "*",
        after: str = "now",
        revisions: bool = False,
        severity: Severity = "info",
    ) -> AsyncIterator[Alarm]:
        pick = alarm_picker(severity, revisions)
        found = (pick(message) async for message in self.events(stream, after))
        return (alarm async for alarm in found if alarm)

    async def list_incidents(
        self,
        status: Status | None = None,
        *,
        stream: str = "*",
        since: Moment = None,
        until: Moment = None,
        labels: Mapping[str, str] | None = None,
        severity: Severity = "info",
        limit: int | None = None,
    ) -> list[Incident]:
        steps = self._verdicts.incidents(status, stream, (since, until), labels, severity, limit)
        return await self._run(steps)

    async def incident(self, incident_id: str) -> Incident:
        return await self._run(self._verdicts.incident(incident_id))

    async def incident_alarms(self, incident_id: str) -> list[Alarm]:
        return await self._run(self._verdicts.alarms_of(incident_id))

    async def acknowledge(self, incident_id: str) -> Incident:
        return await self._run(self._verdicts.rule("acknowledge", incident_id))

    async def resolve(self, incident_id: str) -> Incident:
        return await self._run(self._verdicts.rule("resolve", incident_id))

    async def expect(self, alarm_id: str, expected: bool = True) -> None:
        await self._run(self._verdicts.expect(alarm_id, expected))

    async def mark(
        self, text: str, *, time: Moment = None, labels: Mapping[str, str] | None = None
    ) -> Marker:
        return await self._run(self._verdicts.mark(text, time, labels))

    async def markers(
        self, *, since: Moment = None, until: Moment = None, labels: Mapping[str, str] | None = None
    ) -> list[Marker]:
        return await self._run(self._verdicts.markers((since, until), labels))

    async def silence(
        self,
        match: str,
        duration: str | None = None,
        *,
        starts: Moment = None,
        ends: Moment = None,
        comment: str = "",
    ) -> Silence:
        return await self._run(self._verdicts.silence(match, duration, starts, ends, comment))

    async def silences(self) -> list[Silence]:
        return await self._run(self._verdicts.silences())

    async def unsilence(self, silence_id: str) -> None:
        await self._run(self._verdicts.unsilence(silence_id))

    def incidents(self, stream: str = "*", after: str = "now") -> AsyncIterator[Incident]:
        found = (incident_in(message) async for message in self.events(stream, after))
        return (incident async for incident in found if incident)

    def events(self, stream: str = "*", after: str = "now") -> AsyncIterator[Message]:
        cursor = asyncio.create_task(self._drive(self._operations.cursor(after)))
        self._cursor_lookups.add(cursor)
        cursor.add_done_callback(self._cursor_lookups.discard)
        return self._follow(stream, cursor)

    async def _follow(self, stream: str, cursor: Awaitable[str]) -> AsyncIterator[Message]:
        subscription = Subscription(self._operations.server, stream, await cursor)
        while True:
            try:
                async with connect(
                    subscription.url, close_timeout=1, **self._socket_options
                ) as socket:
                    while True:
                        if message := subscription.on_message(await socket.recv()):
                            yield message
            except (OSError, WebSocketException) as error:
                subscription.on_disconnect(error)
            await asyncio.sleep(RECONNECT_SECONDS)

    async def close(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _run(self, steps: Steps[T]) -> T:
        """Run an operation, once any new subscription has resolved `now` to a cursor.

        That way, a subscription receives the alarms of whatever is posted after it was requested.
        """
        if self._cursor_lookups:
            await asyncio.wait(self._cursor_lookups)
        return await self._drive(steps)

    async def _drive(self, steps: Steps[T]) -> T:
        """Perform the requests and pauses that an operation yields, and return its result."""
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
    """The asyncio version of `Batcher`. Several tasks may share it."""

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
