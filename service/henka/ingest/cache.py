"""Keeps the streams that a worker has decoded, within a limit of bytes."""

import os
import sys
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from itertools import count

from henka.detection.history import HISTORY
from henka.ingest.compiling import await_kernels
from henka.ingest.pool import StreamPool, fits_pool
from henka.ingest.threads import CHANNELS, SHORT, in_thread
from henka.store.protocol import Store
from henka.streams.codec import read_head
from henka.streams.stream import Stream

ADMIT_EVERY = 8
POOL_SHARE = 7 / 8  # of the limit, at most, since a pool does not give its memory back


class StreamCache:
    """An entry may be out of date. That is safe, because a commit checks its token.

    A stream of one channel that gets a few rows at a time lies in the pool, without its history.
    Any other is an object. A full cache first drops the histories of one-channel objects. That is
    most of their size, and is read only at an alarm, a refit or a snapshot. Then it evicts the
    least recently used, and admits only one new stream in eight. Under plain LRU, a round-robin
    scrape of more streams than fit would miss every time.
    """

    def __init__(self, store: Store, limit_bytes: int) -> None:
        self._store, self._limit, self._object_bytes = store, limit_bytes, 0
        self.pool = StreamPool(int(POOL_SHARE * min(limit_bytes, _machine_bytes())))
        self._streams: OrderedDict[str, Stream] = OrderedDict()
        self._sizes: dict[str, int] = {}
        self._sheddable: OrderedDict[str, None] = OrderedDict()
        self._newcomers, self._newcomers_to_pool = count(1), count(1)
        self.keeps: Callable[[str], bool] = lambda _: True  # whether it may hold this stream

    def __len__(self) -> int:
        return len(self.pool) + len(self._streams)

    def prune(self) -> None:
        """Drop the streams that it no longer `keeps`."""
        for name in [each for each in (*self.pool, *self._streams) if not self.keeps(each)]:
            self.drop(name)

    def get(self, name: str) -> Stream | None:
        """Return a stream as an object, out of the pool if need be. Its lock must be held."""
        if name not in self.pool:
            return self._streams.get(name)
        self._hold(stream := self.pool.take(name))
        self._shed_while_over()
        self._evict_while_over()
        return stream

    def put(self, stream: Stream, to_pool: bool = False) -> None:
        """Add or replace a stream. With `to_pool`, it has just been committed and may go there."""
        name, known = stream.name, stream.name in self._streams
        self.drop(name)
        if not self.keeps(name):
            return
        if to_pool and fits_pool(stream) and self._make_room_in_pool(stream):
            self.pool.put(stream)
        else:
            self._hold(stream)
            if not (stream.config.channels or stream.detector.history.is_shed):
                self._sheddable[name] = None
        self._shed_while_over()
        if self._is_over() and not known and next(self._newcomers) % ADMIT_EVERY:
            self._drop_object(name)
        self._evict_while_over()

    def drop(self, name: str) -> None:
        if name in self.pool:
            self.pool.drop(name)
        self._drop_object(name)

    async def fresh(self, name: str, with_history: bool = False) -> Stream | None:
        """Fetch a stream as the store has it now. The caller must hold its lock."""
        if (cached := self.get(name)) and not with_history and await self.is_current(cached):
            return cached
        stream = await self._load(name, cached)
        if stream is None:
            self.drop(name)
        else:
            self.put(stream)
        return stream

    async def is_current(self, stream: Stream) -> bool:
        head = await self._store.head(stream.name)
        return head is not None and head.token == stream.token

    def _is_over(self) -> bool:
        return self.pool.size_bytes + self._object_bytes > self._limit

    def _shed_while_over(self) -> None:
        while self._is_over() and self._sheddable:
            self._hold(self._streams[self._sheddable.popitem(last=False)[0]].shed())

    def _evict_while_over(self) -> None:
        while self._is_over() and self._streams:
            self._drop_object(next(iter(self._streams)))

    def _make_room_in_pool(self, stream: Stream) -> bool:
        """Tell whether the pool has room for a stream. For one in eight, evict another."""
        if self.pool.has_room_for(stream):
            return True
        if len(self.pool) and not next(self._newcomers_to_pool) % ADMIT_EVERY:
            self.pool.drop(self.pool.idlest())
        return self.pool.has_room_for(stream)

    def _hold(self, stream: Stream) -> None:
        size = stream.size_bytes
        self._object_bytes += size - self._sizes.get(stream.name, 0)
        self._streams[stream.name], self._sizes[stream.name] = stream, size

    def _drop_object(self, name: str) -> None:
        if self._streams.pop(name, None):
            self._object_bytes -= self._sizes.pop(name)
            self._sheddable.pop(name, None)

    async def _load(self, name: str, cached: Stream | None) -> Stream | None:
        """Give a cached stream its history if it is current, or else load the stream whole."""
        if (stored := await self._store.load(name, HISTORY)) is None:
            return None
        if cached and cached.token == stored.head.token and cached.is_as_stored:
            with suppress(ValueError):  # which a whole load can mend
                return cached.with_history(stored)
        config, _ = read_head(stored.head)
        await await_kernels(config.parsed())
        return await in_thread(CHANNELS if config.channels else SHORT, Stream.load, stored)


def _machine_bytes() -> int:
    """Give the machine's memory, since the system refuses to reserve a larger array."""
    if sys.platform == "win32":
        return sys.maxsize
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
