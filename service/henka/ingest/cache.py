"""Keeps the streams that a worker has decoded, within a limit of bytes."""

from collections import OrderedDict
from contextlib import suppress
from itertools import count

from henka.detection.history import HISTORY, ShedError
from henka.ingest.compiling import await_kernels
from henka.ingest.threads import CHANNELS, SHORT, in_thread
from henka.store.protocol import ABSENT, Store, Stored
from henka.streams.codec import read_head
from henka.streams.stream import Stream

ADMIT_EVERY = 8


class StreamCache:
    """An entry may be out of date. That is safe, because a commit checks its token.

    A full cache first drops the histories of one-channel streams. That is most of their size, and
    is read only at an alarm, a refit or a snapshot. Then it evicts the least recently used, and
    admits only one new stream in eight. Under plain LRU, a round-robin scrape of more streams than
    fit would miss every time.
    """

    def __init__(self, store: Store, limit_bytes: int) -> None:
        self._store, self._room = store, limit_bytes
        self._streams: OrderedDict[str, Stream] = OrderedDict()
        self._sizes: dict[str, int] = {}
        self._sheddable: OrderedDict[str, None] = OrderedDict()
        self._newcomers = count(1)
        self.get = self._streams.get

    def advance(self, stream: Stream) -> None:
        """Replace a stream's entry after a commit.

        A stream of one channel grows slowly, so its size is measured again only at snapshots.
        """
        name = stream.name
        # One that was shed during the commit must not get its history back uncounted.
        size_is_known = name in self._sheddable or (
            name in self._streams and stream.detector.history.is_shed
        )
        if size_is_known and stream.journal:
            self._streams[name] = stream
            self._streams.move_to_end(name)
        else:
            self.put(stream)

    def put(self, stream: Stream) -> None:
        name, known = stream.name, stream.name in self._streams
        self.drop(name)
        self._hold(stream)
        if not (stream.config.channels or stream.detector.history.is_shed):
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

    async def fresh(self, name: str, with_history: bool = False) -> Stream | None:
        """Fetch a stream as the store has it now. The caller must hold its lock."""
        stream = await self._load(name, None if with_history else self.get(name))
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
        """Catch a cached stream up if the journal is enough for that, or else load it whole."""
        stored = await self._store.load(name, cached.token if cached else ABSENT, HISTORY)
        if stored is None:
            return None
        if not cached or stored.snapshot is not None:
            config, _ = read_head(stored.head)
            await await_kernels(config.parsed())
            return await in_thread(CHANNELS if config.channels else SHORT, Stream.load, stored)
        with suppress(ShedError, ValueError):
            return await _caught_up(cached, stored)
        return await self._load(name, None)


async def _caught_up(cached: Stream, stored: Stored) -> Stream:
    if not stored.journal:
        return cached
    if cached.config.channels:  # a refit may fall among the rows
        return await in_thread(CHANNELS, cached.caught_up, stored)
    return cached.caught_up(stored)
