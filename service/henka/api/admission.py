"""What a worker takes on at once. Beyond that it says so quickly, and keeps no queue."""

import asyncio
import time

from starlette.types import ASGIApp, Receive, Scope, Send

from henka.api.problems import Problem, answer, problem

BODY = "henka.body"  # where routes find it in the scope
MAX_BODY_BYTES = 8 * 2**20
MAX_REQUESTS = 512
MAX_HELD_BYTES = 64 * 2**20  # of the bodies of all requests under way
SMALL_BYTES = 2**12  # large uploads never crowd out a body of this size
BODY_SECONDS = 30

_PROBES = ("/healthz", "/readyz", "/metrics")  # a busy server must not pass for a dead one
_TOO_LARGE = problem(413, f"the body is over {MAX_BODY_BYTES >> 20} MiB; split the batch")
_OVERLOADED = problem(503, "the server has too many requests under way")


class Admission:
    def __init__(self, app: ASGIApp, subscribers: int) -> None:
        self._app, self._most_subscribers = app, subscribers
        self._requests = self._bytes = self._subscribers = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            await self._subscribe(scope, receive, send)
        elif scope["type"] != "http" or scope["path"] in _PROBES:
            await self._app(scope, receive, send)
        else:
            body = scope[BODY] = bytearray()
            try:
                writes = scope["method"] in ("POST", "PUT")
                refusal = await self._read(scope, receive, body) if writes else None
                if refusal or self._requests >= MAX_REQUESTS:
                    await answer(refusal or _OVERLOADED)(scope, receive, send)
                    return
                self._requests += 1  # only now, so that slow senders crowd nobody out
                try:
                    await self._app(scope, receive, send)
                finally:
                    self._requests -= 1
            finally:
                self._bytes -= len(body)

    async def _read(self, scope: Scope, receive: Receive, body: bytearray) -> Problem | None:
        for name, value in scope["headers"]:
            if name == b"content-length" and int(value) > MAX_BODY_BYTES:
                return _TOO_LARGE
        message, deadline = await receive(), time.monotonic() + BODY_SECONDS
        while message["type"] == "http.request":
            body += message["body"]
            self._bytes += len(message["body"])
            if len(body) > MAX_BODY_BYTES:
                return _TOO_LARGE
            if self._bytes > MAX_HELD_BYTES and len(body) > SMALL_BYTES:
                return _OVERLOADED
            if not message["more_body"]:
                return None
            try:
                message = await asyncio.wait_for(receive(), deadline - time.monotonic())
            except TimeoutError:
                return problem(408, f"the body took over {BODY_SECONDS} seconds to arrive")
        return problem(400, "the body was cut short")

    async def _subscribe(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._subscribers >= self._most_subscribers:
            reason = f"this worker has its limit of {self._most_subscribers:,} subscribers"
            await answer(problem(503, f"{reason}; see --max-subscribers"))(scope, receive, send)
            return
        self._subscribers += 1
        try:
            await self._app(scope, receive, send)
        finally:
            self._subscribers -= 1
