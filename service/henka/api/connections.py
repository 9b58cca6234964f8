"""uvicorn's HTTP protocol, with limits on what a connection can make a worker wait for and hold."""

import asyncio
import math
import socket
import sys
import time
from contextlib import suppress
from typing import Any

import httptools
from uvicorn.protocols.http.httptools_impl import (
    STATUS_LINE,
    HttpToolsProtocol,
    RequestResponseCycle,
)

from henka.api.problems import problem, problem_response

PATIENCE_SECONDS = 30  # for a request's headers, for its body, and for a reader to take some more
MAX_HEADER_BYTES = 2**16
MAX_PIPELINED = 100  # requests that wait on one connection
MAX_UNREAD_BYTES = 64 * 2**20  # summed over a worker's replies
STALLED_BYTES = 2**19  # the least that a reply counts as after a second, since it holds a request
KERNEL_BYTES = 2**16  # of a reply, unsent; with more, a slow reader would seem to have stopped
UNSENT_KEY = "henka.unsent"  # in the ASGI scope: a reply's bytes that are yet to be written

# Some builds of Python lack this constant, and Windows lacks the option.
_TCP_NOTSENT_LOWAT = {"linux": 25, "darwin": 0x201}
_OPEN: set["Connection"] = set()


async def drop_stalled_connections() -> None:
    """Close the connections whose client has stopped sending or reading. Call it every second."""
    now = time.monotonic()
    for connection in list(_OPEN):
        connection.check(now)
    Connection.limit_unread(now)


class _StopParsingError(Exception):
    pass


class Connection(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        _OPEN.add(self)
        with suppress(KeyError, OSError):
            limit = socket.IPPROTO_TCP, _TCP_NOTSENT_LOWAT[sys.platform], KERNEL_BYTES
            transport.get_extra_info("socket").setsockopt(*limit)
        self.timeout_keep_alive_task = self.loop.call_later(
            self.timeout_keep_alive, self.timeout_keep_alive_handler
        )
        self._awaited_since = math.inf  # of a request's headers or body, while either is arriving
        self._is_in_body = self._is_full = False
        self._header_bytes = 0  # received since the last byte of a body
        self._unread, self._unread_since = 0, math.inf
        self._running: RequestResponseCycle | None = None

    def connection_lost(self, exc: Exception | None) -> None:
        _OPEN.discard(self)
        if self._running:  # uvicorn tells only the last of pipelined requests
            self._running.disconnected = True
            self._running.message_event.set()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self._is_full:
            return
        self._unset_keepalive_if_required()
        self._awaited_since = min(self._awaited_since, time.monotonic())
        self._header_bytes += len(data)
        while True:
            try:
                self.parser.feed_data(data)
            except httptools.HttpParserUpgrade as upgrade:
                if self._is_declined_upgrade():
                    data = self._restart_without_upgrade() + data[upgrade.args[0] :]
                    continue
                if self._should_upgrade():
                    self._awaited_since, self._header_bytes = math.inf, 0
                    self.handle_websocket_upgrade()
            except httptools.HttpParserError:
                if not self._is_full:
                    self.send_400_response("Invalid HTTP request received.")
            break
        if self._header_bytes > MAX_HEADER_BYTES:
            self._refuse(431, f"the headers are over {MAX_HEADER_BYTES >> 10} KiB")

    def on_message_begin(self) -> None:
        if len(self.pipeline) >= MAX_PIPELINED:
            # Answer those that wait, and close. HTTP has the client send the rest again.
            self._is_full, self.cycle.keep_alive = True, False
            raise _StopParsingError
        self._awaited_since = min(self._awaited_since, time.monotonic())
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        if self._header_bytes > MAX_HEADER_BYTES:  # which may count some of the body
            size = len(self.url) + sum(len(name) + len(text) + 4 for name, text in self.headers)
            if size > MAX_HEADER_BYTES:
                self._is_full = True
                raise _StopParsingError
        if not self._is_declined_upgrade():
            self._awaited_since, self._is_in_body, self._header_bytes = time.monotonic(), True, 0
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._header_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        if self._is_in_body:
            self._awaited_since, self._is_in_body = math.inf, False
            super().on_message_complete()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._note_unread(now := time.monotonic())
        self.limit_unread(now)

    @staticmethod
    def limit_unread(now: float) -> None:
        """If too much is unread, drop the clients that stopped first, but never the latest."""
        behind = sorted((each for each in _OPEN if each._unread), key=lambda e: e._unread_since)
        sizes = [max(e._unread, STALLED_BYTES * (now > e._unread_since + 1)) for e in behind]
        excess = sum(sizes) - MAX_UNREAD_BYTES
        for each, size in zip(behind[:-1], sizes, strict=False):
            if excess > 0:
                excess -= size
                each._abort()

    def resume_writing(self) -> None:
        self._unread, self._unread_since = 0, math.inf
        super().resume_writing()

    def check(self, now: float) -> None:
        """Close the connection if its client has kept it waiting for too long."""
        self._note_unread(now)
        if now > self._unread_since + PATIENCE_SECONDS:
            self._abort()
        elif self.transport.is_closing():
            if not self._unread:  # a WebSocket's end is not reported to this protocol
                _OPEN.discard(self)
        elif self._owes_earlier_reply():  # and meanwhile nothing is read
            self._awaited_since = max(self._awaited_since, now)
        elif now > self._awaited_since + PATIENCE_SECONDS:
            what = "body" if self._is_in_body else "headers"
            self._refuse(408, f"the {what} took over {PATIENCE_SECONDS} seconds to arrive")

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        self._running = cycle
        super()._start_asgi_task(cycle, app)

    def _is_declined_upgrade(self) -> bool:
        """Tell whether a request offers a protocol other than WebSocket, as Java's offer h2c."""
        return (
            self.parser.should_upgrade()
            and not self._should_upgrade()
            and any(name == b"upgrade" for name, _ in self.headers)
        )

    def _restart_without_upgrade(self) -> bytes:
        """Take a new parser, and return the request's head for it. The old one skips the body."""
        version = self.parser.get_http_version().encode()
        lines = [b"%b %b HTTP/%b" % (self.parser.get_method(), self.url, version)]
        lines += [b"%b: %b" % header for header in self.headers if header[0] != b"upgrade"]
        self.parser = httptools.HttpRequestParser(self)
        self.parser.set_dangerous_leniencies(lenient_data_after_close=True)
        return b"\r\n".join([*lines, b"", b""])

    def _owes_earlier_reply(self) -> bool:
        """Tell whether a request before the one that is arriving is still being answered."""
        running = self._running
        is_arriving = running is self.cycle and self._is_in_body
        return bool(running and not running.response_complete and not is_arriving)

    def _note_unread(self, now: float) -> None:
        unread = self.transport.get_write_buffer_size()
        if unread and self._running:
            unread += self._running.scope.get(UNSENT_KEY, 0)  # type: ignore[operator]
        if not 0 < self._unread <= unread:
            self._unread_since = now if unread else math.inf
        self._unread = unread

    def _refuse(self, status: int, detail: str) -> None:
        """Close the connection, with a problem for a request that has begun and is unanswered."""
        is_answered = self._is_in_body and self.cycle.response_started
        has_begun = self._is_in_body or self._header_bytes
        if has_begun and not (is_answered or self._owes_earlier_reply()):
            response = problem_response(problem(status, detail), {"Connection": "close"})
            headers = b"".join(b"%b: %b\r\n" % each for each in response.raw_headers)
            self.transport.write(STATUS_LINE[status] + headers + b"\r\n" + response.body)
        self.transport.close()

    def _abort(self) -> None:
        _OPEN.discard(self)
        self.transport.abort()
