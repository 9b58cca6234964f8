"""The blocking client."""

import ssl
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Self

import httpx2
from websockets.exceptions import WebSocketException
from websockets.sync.client import connect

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


class Client:
    """A client of a Henka server. `url` and `token` default to HENKA_URL and HENKA_TOKEN.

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
        self._operations = Operations(Server(url, token, patience), batch_size)
        self._verdicts = Verdicts(self._operations)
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
        """Send observations, in any form that `Detector.update` takes, `batch_size` at a time.

        The observations go at `start_index`, or where their times put them, or else at the end.
        `progress` is called with each request's number of rows.
        """
        batch = Batch.of(values, timestamps, channels)
        return self._run(
            self._operations.post(Upload(stream, batch, start_index, backfill, progress))
        )

    def batch(self, size: int = 1000, seconds: float = 1.0) -> "Batcher":
        """Return a batcher, which buffers observations for any streams and sends them together.

        It flushes when an `add` finds that `size` observations are buffered, or that the oldest has
        waited for `seconds`.
        """
        return Batcher(Buffer(self._operations.uploader, size, seconds), self._run)

    def stream(self, name: str) -> StreamView:
        return self._run(self._operations.stream(name))

    def streams(self, pattern: str = "*") -> list[StreamView]:
        return self._run(self._operations.streams(pattern))

    def configure(
        self, name: str, labels: Mapping[str, str | None] | None = None, **settings: Any
    ) -> StreamView:
        """Create a stream, or merge labels and settings into it.

        A value of None removes a label, or restores a setting's default.
        """
        return self._run(self._operations.configure(name, labels, settings))

    def delete(self, name: str) -> None:
        """Remove a stream if it exists. Its alarms stay."""
        self._run(self._operations.delete(name))

    def list_alarms(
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
        """List the stored alarms that pass every filter, newest first, each as last revised.

        `severity` is the least, and `kind` one or several. Times are datetimes or Unix seconds.
        """
        return self._run(
            self._operations.list_alarms(stream, since, until, labels, severity, kind, limit)
        )

    def alarms(
        self,
        stream: str = "*",
        after: str = "now",
        revisions: bool = False,
        severity: Severity = "info",
    ) -> Iterator[Alarm]:
        """Iterate over the alarms that follow `after`, which is `now`, `oldest` or a cursor.

        `now` is the moment of this call. The iterator reconnects when needed, and never ends.
        An alarm comes when it reaches `severity`, which may be in a revision.
        """
        return filter(None, map(alarm_picker(severity, revisions), self.events(stream, after)))

    def list_incidents(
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
        """List the incidents that pass every filter, newest first, each as last revised."""
        steps = self._verdicts.incidents(status, stream, (since, until), labels, severity, limit)
        return self._run(steps)

    def incident(self, incident_id: str) -> Incident:
        return self._run(self._verdicts.incident(incident_id))

    def incident_alarms(self, incident_id: str) -> list[Alarm]:
        """List all of an incident's alarms, of which it holds at most 100 itself."""
        return self._run(self._verdicts.alarms_of(incident_id))

    def acknowledge(self, incident_id: str) -> Incident:
        return self._run(self._verdicts.rule("acknowledge", incident_id))

    def resolve(self, incident_id: str) -> Incident:
        return self._run(self._verdicts.rule("resolve", incident_id))

    def expect(self, alarm_id: str, expected: bool = True) -> None:
        """Make an alarm's like `info` on its stream from now on, or take that back."""
        self._run(self._verdicts.expect(alarm_id, expected))

    def mark(
        self, text: str, *, time: Moment = None, labels: Mapping[str, str] | None = None
    ) -> Marker:
        """Record a deploy or another event, which by default is now."""
        return self._run(self._verdicts.mark(text, time, labels))

    def markers(
        self, *, since: Moment = None, until: Moment = None, labels: Mapping[str, str] | None = None
    ) -> list[Marker]:
        return self._run(self._verdicts.markers((since, until), labels))

    def silence(
        self,
        match: str,
        duration: str | None = None,
        *,
        starts: Moment = None,
        ends: Moment = None,
        comment: str = "",
    ) -> Silence:
        """Page nobody for the streams of a selector, for a duration such as 2h or until `ends`."""
        return self._run(self._verdicts.silence(match, duration, starts, ends, comment))

    def silences(self) -> list[Silence]:
        return self._run(self._verdicts.silences())

    def unsilence(self, silence_id: str) -> None:
        self._run(self._verdicts.unsilence(silence_id))

    def incidents(self, stream: str = "*", after: str = "now") -> Iterator[Incident]:
        """Iterate like `alarms`, but over every revision of every incident."""
        return filter(None, map(incident_in, self.events(stream, after)))

    def events(self, stream: str = "*", after: str = "now") -> Iterator[Message]:
        """Iterate like `alarms`, but over the feed's messages, each with a cursor for resuming."""
        return self._follow(
            Subscription(self._operations.server, stream, self._run(self._operations.cursor(after)))
        )

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _follow(self, subscription: Subscription) -> Iterator[Message]:
        headers = self._operations.server.headers
        while True:
            try:
                with connect(
                    subscription.url, additional_headers=headers, ssl=self._tls, close_timeout=1
                ) as socket:
                    while True:
                        if message := subscription.on_message(socket.recv()):
                            yield message
            except (OSError, WebSocketException) as error:
                subscription.on_disconnect(error)
            time.sleep(RECONNECT_SECONDS)

    def _run(self, steps: Steps[T]) -> T:
        """Perform the requests and pauses that an operation yields, and return its result."""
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
    """Buffers observations, and sends them together. It is not thread-safe.

    Observations that could not be sent during an outage are sent with the next flush.
    """

    def __init__(
        self, buffer: Buffer, run: Callable[[Steps[list[Receipt]]], list[Receipt]]
    ) -> None:
        self._buffer, self._run = buffer, run

    def add(self, stream: str, value: Value, timestamp: Time = None) -> list[Receipt]:
        """Buffer an observation. If that causes a flush, return its receipts, and otherwise []."""
        return self.flush() if self._buffer.add(stream, value, timestamp) else []

    def flush(self) -> list[Receipt]:
        return self._run(self._buffer.flush())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.flush()
