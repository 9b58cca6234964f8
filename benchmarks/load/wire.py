"""An HTTP and WebSocket client that is light enough to share two cores with the servers."""

import asyncio
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import asynccontextmanager

_LENGTH = re.compile(rb"content-length: (\d+)")


def request(path: str, body: bytes, headers: bytes = b"Content-Type: application/json") -> bytes:
    head = b"POST %b HTTP/1.1\r\nHost: localhost\r\n%b\r\nContent-Length: %d\r\n\r\n"
    return head % (path.encode(), headers, len(body)) + body


class Caller(asyncio.Protocol):
    """Sends each request when the last is answered. Any answer but 200 or 204 is a failure."""

    def connection_made(self, transport):
        self.transport, self.buffer = transport, b""

    def run(self, requests: Iterator[bytes], until: float) -> asyncio.Future:
        """Gives each round trip's seconds."""
        self.requests, self.until, self.trips = requests, until, []
        self.done = asyncio.get_running_loop().create_future()
        self._next()
        return self.done

    async def once(self, data: bytes) -> float:
        return (await self.run(iter([data]), float("inf")))[0]

    def _next(self):
        data = next(self.requests, None) if time.perf_counter() < self.until else None
        if data is None:
            self.done.set_result(self.trips)
        else:
            self.sent = time.perf_counter()
            self.transport.write(data)

    def data_received(self, data):
        self.buffer += data
        head, found, self.reply = self.buffer.partition(b"\r\n\r\n")
        if not found or len(self.reply) < int((_LENGTH.search(head) or "00")[1]):
            return
        self.trips.append(time.perf_counter() - self.sent)
        self.buffer = b""
        if head[9:12] in (b"200", b"204"):
            self._next()
        else:
            self.done.set_exception(RuntimeError(head[:30] + self.reply[:300]))


class Subscriber(asyncio.Protocol):
    """Notes when each alarm begins to arrive."""

    def connection_made(self, transport):
        self.transport, self.arrivals, self.greeted = transport, [], asyncio.Event()
        transport.write(
            b"GET /v1/alarms/ws HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\n"
            b"Connection: Upgrade\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n"
            b"Sec-WebSocket-Version: 13\r\n\r\n"
        )

    def data_received(self, data):
        if b'"type":"alarm"' in data:
            self.arrivals.append(time.perf_counter())
        elif b"hello" in data:
            self.greeted.set()


@asynccontextmanager
async def connected(kind, port: int, count: int):
    connect = asyncio.get_running_loop().create_connection
    pairs = [await connect(kind, "127.0.0.1", port) for _ in range(count)]
    try:
        yield [protocol for _, protocol in pairs]
    finally:
        for transport, _ in pairs:
            transport.close()


async def drive(
    port: int, sources: Sequence[Iterator[bytes]], seconds: float
) -> tuple[float, list[float]]:
    """One connection for each source. Gives requests per second, and every round trip."""
    async with connected(Caller, port, len(sources)) as callers:
        began = time.perf_counter()
        runs = [c.run(s, began + seconds) for c, s in zip(callers, sources, strict=True)]
        trips = [trip for each in await asyncio.gather(*runs) for trip in each]
        return len(trips) / (time.perf_counter() - began), trips
