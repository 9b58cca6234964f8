"""Live delivery. One reader per worker fills a ring, and each subscriber pulls at its own pace.

Nothing is queued for a subscriber, so a slow one costs the others neither time nor memory. One
that falls out of the ring reads from the store.
"""

import asyncio
import time
from bisect import bisect_right
from collections.abc import AsyncIterator
from contextlib import suppress

from henka.delivery.feed import Feed
from henka.delivery.messages import Cursor, Encoded, ExpiredCursorError, notice
from henka.store.protocol import Store
from henka.streams.names import Glob

RING = 2000
WAIT_SECONDS = 1.0


class Hub:
    def __init__(self, store: Store, heartbeat_seconds: float) -> None:
        self._store, self._feed, self._heartbeat = store, Feed(store), heartbeat_seconds
        self._ring: list[Encoded] = []
        self._floor: Cursor | None = None  # the ring holds every event after this
        self._changed = asyncio.Event()

    async def follow(self) -> None:
        """Bring the ring up to date, or wait a moment for events. Call it in a loop."""
        self._floor = self._floor or await self._feed.locate("now")
        tip = self._ring[-1].cursor if self._ring else self._floor
        try:
            events = await self._feed.read(tip)
        except ExpiredCursorError as expired:
            self._ring, self._floor = [], expired.oldest
        else:
            if not events:
                await self._store.wait_for_feed(tip.position, WAIT_SECONDS)
                return
            self._ring += events
            if len(self._ring) > RING:
                self._floor, self._ring = self._ring[-RING - 1].cursor, self._ring[-RING:]
        self._changed.set()
        self._changed = asyncio.Event()

    async def subscribe(self, glob: Glob, cursor: Cursor) -> AsyncIterator[str]:
        """The socket's messages, without end."""
        yield notice("hello", cursor)
        spoke = time.monotonic()
        while True:
            changed = self._changed
            try:
                events = await self._after(cursor)
            except ExpiredCursorError as expired:
                cursor = expired.oldest
                yield notice("gap", cursor)
                continue
            for event in events:
                cursor = event.cursor
                if glob.matches(event.stream):
                    yield event.text
                    spoke = time.monotonic()
            patience = spoke + self._heartbeat - time.monotonic()
            if patience <= 0:
                yield notice("heartbeat", cursor)
                spoke = time.monotonic()
            elif not events:
                with suppress(TimeoutError):
                    await asyncio.wait_for(changed.wait(), patience)

    async def _after(self, cursor: Cursor) -> list[Encoded]:
        floor, ring = self._floor, self._ring
        if floor and floor <= cursor <= (ring[-1].cursor if ring else floor):
            return ring[bisect_right(ring, cursor, key=lambda event: event.cursor) :]
        return await self._feed.read(cursor)
