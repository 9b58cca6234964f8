"""The client for ordinary code."""

import ssl
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Self

import httpx2
from websockets.exceptions import WebSocketException
from websockets.sync.client import connect

from henka.client.buffer import Buffer, Time, Value
from henka.client.following import RECONNECT_SECONDS, Following, Message, alarm_in
from henka.client.operations import Operations
from henka.client.parcels import Parcel, Receipt
from henka.client.steps import Server, Steps, T
from henka.schema.alarms import Alarm
from henka.schema.batch import Batch
from henka.schema.streams import StreamView


class Client:
    """A Henka server. `url` and `token` default to HENKA_URL and HENKA_TOKEN.

    Once the server has answered, requests are retried for `patience` seconds, and never apply
    twice. A refusal raises `henka.ServerError`, and bad input `ValueError`.
    """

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
        self._http, self._tls = httpx2.Client(verify=tls or True), tls

    def post(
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
        """Send what `Detector.update` takes, in requests of `batch_size`.

        The observations go at `start_index`, or where their times put them, or else at the end.
        `progress` is called with each request's number of rows.
        """
        batch = Batch.of(values, timestamps, channels)
        return self._run(self._do.post(Parcel(stream, batch, start_index, backfill, progress)))

    def batch(self, size: int = 1000, seconds: float = 1.0) -> "Batcher":
        """Gathers observations for any streams, until an `add` finds so many or one so old."""
        return Batcher(Buffer(self._do.courier, size, seconds), self._run)

    def stream(self, name: str) -> StreamView:
        return self._run(self._do.stream(name))

    def streams(self, pattern: str = "*") -> list[StreamView]:
        return self._run(self._do.streams(pattern))

    def configure(
        self, name: str, labels: Mapping[str, str | None] | None = None, **settings: Any
    ) -> StreamView:
        """Create a stream, or merge labels and settings into it. None removes either."""
        return self._run(self._do.configure(name, labels, settings))

    def delete(self, name: str) -> None:
        """Remove a stream if it exists. Its alarms stay."""
        self._run(self._do.delete(name))

    def alarms(
        self, stream: str = "*", after: str = "now", revisions: bool = False
    ) -> Iterator[Alarm]:
        """Each alarm after this call, a cursor or `oldest`. It reconnects, and never ends."""
        return filter(None, (alarm_in(each, revisions) for each in self.events(stream, after)))

    def events(self, stream: str = "*", after: str = "now") -> Iterator[Message]:
        """As `alarms`, but the feed's own messages, each with a cursor to resume after."""
        return self._follow(Following(self._do.server, stream, self._run(self._do.cursor(after))))

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _follow(self, feed: Following) -> Iterator[Message]:
        headers = self._do.server.headers
        while True:
            try:
                with connect(
                    feed.url, additional_headers=headers, ssl=self._tls, close_timeout=1
                ) as socket:
                    while True:
                        if message := feed.heard(socket.recv()):
                            yield message
            except (OSError, WebSocketException) as error:
                feed.lost(error)
            time.sleep(RECONNECT_SECONDS)

    def _run(self, steps: Steps[T]) -> T:
        outcome: httpx2.Response | httpx2.RequestError | None = None
        try:
            while True:
                step, outcome = steps.send(outcome), None
                if isinstance(step, float):
                    time.sleep(step)
                    continue
                try:
                    outcome = self._http.send(step)
                except httpx2.RequestError as error:
                    outcome = error
        except StopIteration as stop:
            return stop.value  # type: ignore[no-any-return]
        finally:
            steps.close()


class Batcher:
    """What an outage kept from being sent goes with the next flush. For one thread."""

    def __init__(
        self, buffer: Buffer, run: Callable[[Steps[list[Receipt]]], list[Receipt]]
    ) -> None:
        self._buffer, self._run = buffer, run

    def add(self, stream: str, value: Value, timestamp: Time = None) -> list[Receipt]:
        """Gives receipts if it led to a flush."""
        return self.flush() if self._buffer.add(stream, value, timestamp) else []

    def flush(self) -> list[Receipt]:
        return self._run(self._buffer.flush())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.flush()
