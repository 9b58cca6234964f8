"""The streams that a worker has decoded, and the locks that give each one request at a time."""

import asyncio
import logging
from collections import OrderedDict
from weakref import WeakValueDictionary

from henka.store.protocol import ABSENT, Store, StoreError
from henka.streams.errors import NewerFormatError
from henka.streams.history import HISTORY
from henka.streams.retained import EVERYTHING, Retained
from henka.streams.stream import Stream

log = logging.getLogger(__name__)

CACHE_BYTES = 256 * 2**20


class StreamCache:
    """Least recently used streams go first. What it holds may be stale: commits check the token."""

    def __init__(self, store: Store, limit_bytes: int = CACHE_BYTES) -> None:
        self._store, self._room = store, limit_bytes
        self._streams: OrderedDict[str, Stream] = OrderedDict()
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def lock(self, name: str) -> asyncio.Lock:
        return self._locks.setdefault(name, asyncio.Lock())

    def get(self, name: str) -> Stream | None:
        return self._streams.get(name)

    def put(self, stream: Stream) -> None:
        self.drop(stream.name)
        self._streams[stream.name] = stream
        self._room -= stream.detector.size_bytes
        while self._room < 0:
            self.drop(next(iter(self._streams)))

    def drop(self, name: str) -> None:
        if stream := self._streams.pop(name, None):
            self._room += stream.detector.size_bytes

    async def fresh(self, name: str) -> Stream | None:
        """The stream as the store has it now. The caller holds its lock."""
        stream = await self._load(name)
        if stream is None:
            self.drop(name)
        else:
            self.put(stream)
        return stream

    async def _load(self, name: str) -> Stream | None:
        cached = self.get(name)
        stored = await self._store.load(name, cached.token if cached else ABSENT, HISTORY)
        if stored is None:
            return None
        try:
            if cached and stored.snapshot is None:
                if not stored.journal:
                    return cached
                if cached.config.channels:  # a refit may fall among the rows
                    return await asyncio.to_thread(cached.caught_up, stored)
                return cached.caught_up(stored)
            return await asyncio.to_thread(Stream.restore, stored)
        except NewerFormatError as error:
            raise StoreError(f"stream {name} needs a later Henka: {error}") from error
        except ValueError as error:
            log.warning("Rebuilding %s from its retained observations: %s", name, error)
        stored = await self._store.retained(name, 0, EVERYTHING)
        return await asyncio.to_thread(Stream.rebuild, Retained.of(stored)) if stored else None
