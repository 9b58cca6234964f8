"""Limits how much a worker handles at once. Excess requests are refused at once, not queued."""

import asyncio

from starlette.types import ASGIApp, Receive, Scope, Send

from henka.api.guard import only_reads
from henka.api.problems import Problem, ProblemError, problem, problem_response

BODY_KEY = "henka.body"  # the key of the ASGI scope under which routes find the request's body
ABANDONED_KEY = "henka.abandoned"  # set there if the client went before it was answered
MAX_BODY_BYTES = 8 * 2**20
MAX_REQUESTS = 512  # in progress at once
MAX_HELD_BYTES = 64 * 2**20  # summed over the bodies of all requests in progress
SMALL_BODY_BYTES = 2**12  # exempt from MAX_HELD_BYTES, so that large uploads cannot block them

_ADMISSION_KEY, _HELD_KEY = "henka.admission", "henka.held"
_UNLIMITED_PATHS = ("/healthz", "/readyz", "/metrics")  # a busy server must not look dead
_TOO_LARGE = problem(413, f"the body is over {MAX_BODY_BYTES >> 20} MiB; split the batch")
_OVERLOADED = problem(503, "the server has too many requests under way")


def count_decompressed(scope: Scope, size: int) -> None:
    """Count a request's body at its decompressed size, or refuse it."""
    if size > MAX_BODY_BYTES:
        limit = f"{MAX_BODY_BYTES >> 20} MiB once decompressed"
        raise ProblemError(problem(413, f"the body is over {limit}; send smaller batches"))
    if not scope[_ADMISSION_KEY].hold(scope, size):
        raise ProblemError(_OVERLOADED)


class Admission:
    """ASGI middleware that reads each request's body, and enforces the worker's limits."""

    def __init__(self, app: ASGIApp, subscribers: int) -> None:
        self._app, self._max_subscribers = app, subscribers
        self._requests = self._bytes = self._subscribers = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            await self._subscribe(scope, receive, send)
        elif scope["type"] != "http" or scope["path"] in _UNLIMITED_PATHS:
            await self._app(scope, receive, send)
        else:
            body = scope[BODY_KEY] = bytearray()
            scope[_ADMISSION_KEY], scope[_HELD_KEY] = self, 0
            try:
                writes = scope["method"] in ("POST", "PUT")
                refusal = await self._read_body(scope, receive, body) if writes else None
                if refusal or self._requests >= MAX_REQUESTS:
                    await problem_response(refusal or _OVERLOADED)(scope, receive, send)
                    return
                # Count the request only once its body is in, so that slow senders block nobody.
                self._requests += 1
                try:
                    if only_reads(scope):
                        await self._until_abandoned(scope, receive, send)
                    else:
                        await self._app(scope, receive, send)
                finally:
                    self._requests -= 1
            finally:
                self._bytes -= scope[_HELD_KEY]

    def hold(self, scope: Scope, size: int) -> bool:
        """Set the bytes that a request counts for. Return whether there is room for them."""
        self._bytes += size - scope[_HELD_KEY]
        scope[_HELD_KEY] = size
        return self._bytes <= MAX_HELD_BYTES or size <= SMALL_BODY_BYTES

    async def _read_body(self, scope: Scope, receive: Receive, body: bytearray) -> Problem | None:
        """Read the request's body into `body`. Return a problem if it is refused, or else None."""
        for name, value in scope["headers"]:
            if name == b"content-length" and int(value) > MAX_BODY_BYTES:
                return _TOO_LARGE
        while (message := await receive())["type"] == "http.request":
            body += message["body"]
            if len(body) > MAX_BODY_BYTES:
                return _TOO_LARGE
            if not self.hold(scope, len(body)):
                return _OVERLOADED
            if not message["more_body"]:
                return None
        return problem(400, "the body was cut short")

    async def _until_abandoned(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Serve a request, but stop when its client goes. A write is never stopped like this."""
        serving = asyncio.ensure_future(self._app(scope, receive, send))
        gone = asyncio.create_task(_wait_for_disconnect(receive))
        try:
            await asyncio.wait([serving, gone], return_when=asyncio.FIRST_COMPLETED)
        finally:
            gone.cancel()
            serving.cancel()
        await asyncio.wait([serving])
        if serving.cancelled():
            scope[ABANDONED_KEY] = True
        else:
            serving.result()

    async def _subscribe(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._subscribers >= self._max_subscribers:
            reason = f"this worker has its limit of {self._max_subscribers:,} subscribers"
            await problem_response(problem(503, f"{reason}; see --max-subscribers"))(
                scope, receive, send
            )
            return
        self._subscribers += 1
        try:
            await self._app(scope, receive, send)
        finally:
            self._subscribers -= 1


async def _wait_for_disconnect(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
