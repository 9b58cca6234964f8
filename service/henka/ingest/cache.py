"""The streams that a worker has decoded, within a limit of bytes."""

import asyncio
import logging
from collections import OrderedDict
from contextlib import suppress
from itertools import count

from henka.detection.history import HISTORY, ShedError
from henka.schema.errors import NewerFormatError
from henka.store.protocol import ABSENT, EVERYTHING, Store, Stored, StoreError
from henka.streams.retained import Retained
from henka.streams.stream import Stream

log = logging.getLogger(__name__)

ADMIT_EVERY = 8


class StreamCache:
    """What it holds may be stale: commits check the token.

    When it is full, streams of one channel first shed their history. That is most of their size,
    and is read only at an alarm, a review or a snapshot. Then the least recently used go. Few
    newcomers are let in, or streams that are posted in turn would each leave just before theirs.
    """

    def __init__(self, store: Store, limit_bytes: int) -> None:
        self._store, self._room = store, limit_bytes
        self._streams: OrderedDict[str, Stream] = OrderedDict()
        self._sizes: dict[str, int] = {}
        self._sheddable: OrderedDict[str, None] = OrderedDict()
        self._newcomers = count(1)
        self.get = self._streams.get

    def advance(self, stream: Stream) -> None:
        """`put`, after a commit. One channel grows slowly, so it is weighed only at snapshots."""
        name = stream.name
        # One that was shed during the commit must not get its history back unweighed.
        weighed = name in self._sheddable or (name in self._streams and stream.detector.is_shed)
        if weighed and stream.journal:
            self._streams[name] = stream
            self._streams.move_to_end(name)
        else:
            self.put(stream)

    def put(self, stream: Stream) -> None:
        name, known = stream.name, stream.name in self._streams
        self.drop(name)
        self._hold(stream)
        if not (stream.config.channels or stream.detector.is_shed):
            self._sheddable[name] = None
        while self._room < 0 and self._sheddable:
            self._hold(self._streams[self._sheddable.popitem(last=False)[0]].shed())
        if self._room < 0 and not known and next(self._newcomers) % ADMIT_EVERY:
            self.drop(name)
        while self._room < 0:
            self.drop(next(iter(self._streams)))

    def drop(self, name: str) -> None:
        if self._streams.pop(name, None):
            self._room += self._sizes.pop(name)
            self._sheddable.pop(name, None)

    async def fresh(self, name: str, whole: bool = False) -> Stream | None:
        """The stream as the store has it now. The caller holds its lock."""
        stream = await self._load(name, None if whole else self.get(name))
        if stream is None:
            self.drop(name)
        else:
            self.put(stream)
        return stream

    def _hold(self, stream: Stream) -> None:
        size = stream.size_bytes
        self._room += self._sizes.get(stream.name, 0) - size
        self._streams[stream.name], self._sizes[stream.name] = stream, size

    async def _load(self, name: str, cached: Stream | None) -> Stream | None:
        stored = await self._store.load(name, cached.token if cached else ABSENT, HISTORY)
        if stored is None:
            return None
        try:
            if cached and stored.snapshot is None:
                with suppress(ShedError):
                    return await _caught_up(cached, stored)
                return await self._load(name, None)
            return await asyncio.to_thread(Stream.restore, stored)
        except NewerFormatError as error:
            raise StoreError(f"stream {name} needs a later Henka: {error}") from error
        except ValueError as error:
            log.warning("Rebuilding %s from its retained observations: %s", name, error)
        stored = await self._store.retained(name, 0, EVERYTHING)
        return await asyncio.to_thread(Stream.rebuild, Retained.of(stored)) if stored else None


async def _caught_up(cached: Stream, stored: Stored) -> Stream:
    if not stored.journal:
        return cached
    if cached.config.channels:  # a refit may fall among the rows
        return await asyncio.to_thread(cached.caught_up, stored)
    return cached.caught_up(stored)
