"""Live delivery. Each worker reads the feed into a ring buffer, which its subscribers pull from.

Nothing is queued for a subscriber, so a slow one costs the others neither time nor memory. One
whose cursor is older than the ring reads from the store instead.
"""

import asyncio
import time
from bisect import bisect_right
from collections.abc import AsyncIterator
from itertools import accumulate
from operator import attrgetter

from henka.delivery.feed import Feed
from henka.delivery.messages import Cursor, ExpiredCursorError, FeedEvent, notice
from henka.schema.names import Glob
from henka.store.protocol import Store
from henka.turns import take_turn

RING, RING_BYTES = 2000, 2**22  # the most recent events that a worker keeps, and their JSON's size
BURST = 32  # events that a subscriber is sent before other work gets a turn
MAX_READ_WAIT_SECONDS = 1.0
_CURSOR = attrgetter("cursor")


class Hub:
    """A worker's ring of recent events, shared by all its subscribers."""

    def __init__(self, store: Store, heartbeat_seconds: float) -> None:
        self._feed = Feed(store)
        # Subscribers wake after every read, even an empty one, so heartbeats need no timers.
        self._wait = min(MAX_READ_WAIT_SECONDS, heartbeat_seconds / 3)
        self._longest_silence = heartbeat_seconds - self._wait
        self._ring: list[FeedEvent] = []
        self._floor: Cursor | None = None  # the ring holds every event after this
        self._read_done = asyncio.Event()

    async def follow(self) -> None:
        """Bring the ring up to date, or wait a moment for events. Call it in a loop."""
        try:
            self._floor = self._floor or await self._feed.locate("now")
            tip = self._ring[-1].cursor if self._ring else self._floor
            start, events = await self._feed.read(tip, self._wait)
            if start != tip:
                self._ring, self._floor = [], start
            self._ring += events
            if events:
                self._trim()
        except ExpiredCursorError as expired:
            self._ring, self._floor = [], expired.oldest
        finally:
            self._read_done.set()
            self._read_done = asyncio.Event()
        await asyncio.sleep(0)  # let the subscribers run before the next read

    def _trim(self) -> None:
        sizes = accumulate(len(event.text) for event in reversed(self._ring[-RING:]))
        kept = max(sum(size <= RING_BYTES for size in sizes), 1)
        if kept < len(self._ring):
            self._floor, self._ring = self._ring[-kept - 1].cursor, self._ring[-kept:]

    async def subscribe(self, glob: Glob, cursor: Cursor) -> AsyncIterator[str]:
        """Yield, as JSON and without end, the notices and the matching events after a cursor."""
        yield notice("hello", cursor)
        last_sent = time.monotonic()
        async for reached, events, is_gap in self.pages(cursor):
            if is_gap:
                yield notice("gap", reached)
            for count, event in enumerate(events, 1):
                if not count % BURST:
                    await take_turn()
                if event.concerns(glob):
                    yield event.text
                    last_sent = time.monotonic()
            if time.monotonic() - last_sent >= self._longest_silence:
                yield notice("heartbeat", reached)
                last_sent = time.monotonic()

    async def pages(self, cursor: Cursor) -> AsyncIterator[tuple[Cursor, list[FeedEvent], bool]]:
        """Yield without end the events after a cursor, and none about once a second if idle.

        With them come the cursor that they lead to, and whether it has skipped expired events.
        """
        while True:
            read: asyncio.Event | None = self._read_done
            if (events := self._in_ring(cursor)) is None:
                try:
                    cursor, events = await self._feed.read(cursor)
                except ExpiredCursorError as expired:
                    yield (cursor := expired.oldest), [], True
                    continue
                if events:
                    read = None  # do not wait, since the store may have more
            yield (cursor := events[-1].cursor if events else cursor), events, False
            if read:
                await read.wait()

    def _in_ring(self, cursor: Cursor) -> list[FeedEvent] | None:
        """Return the ring's events after a cursor, or None if the cursor is outside the ring."""
        floor, ring = self._floor, self._ring
        if floor and floor <= cursor <= (ring[-1].cursor if ring else floor):
            return ring[bisect_right(ring, cursor, key=_CURSOR) :]
        return None
