"""Keeps streams of one channel in arrays, so that a batch of appends meets no Python objects."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from henka.detection.long_history import LongHistory
from henka.detection.pool import FIRST_SLOT, SLOT_BYTES, Pool, Remainder, can_pool, table_length
from henka.ingest.appends import NOBODY, Appends, key_of, key_of_defaults
from henka.ingest.extending import EXTENSION_FIELDS, HEAD, admit, conclude
from henka.schema.times import UNTIMED
from henka.store.protocol import EXTENSION, TOKEN_BYTES, Extensions
from henka.streams.head import Config, Progress
from henka.streams.patches import patched
from henka.streams.stream import MAX_JOURNAL_ROWS, Stream
from henka_kernels.pool import DECLINED

STREAM_BYTES = SLOT_BYTES + 2 * MAX_JOURNAL_ROWS  # a slot, with the codes of a journal's rows


@dataclass(frozen=True, slots=True)
class Pooled:
    """The parts of a pooled stream that appends do not change."""

    name: str
    token: bytes  # this and the next are as when it was pooled
    progress: Progress
    config: Config
    detector: Remainder
    unstored_long: LongHistory | None

    @property
    def size_bytes(self) -> int:
        long = self.unstored_long.size_bytes if self.unstored_long else 0
        return self.config.size_bytes + len(self.detector.published) + long


class Advanced(NamedTuple):
    """What a pool made of a batch. The first two have an entry for each append."""

    patches: NDArray[np.void]  # with a count of NOT_TAKEN or PASSED_OVER where it was declined
    streams: list[Pooled | None]
    extensions: Extensions  # of those that it took


def fits_pool(stream: Stream) -> bool:
    """Tell whether a stream that has just been committed can take quiet rows by extensions."""
    return can_pool(stream.detector) and not (stream.progress.absence or stream.progress.waiting)


class StreamPool:
    """A `Pool` of detectors, with each one's name and head, within a limit of bytes.

    Its streams are ahead of the store from `advance` until their extensions have applied.
    """

    def __init__(self, limit_bytes: int) -> None:
        size = limit_bytes // STREAM_BYTES
        self._limit, self._pool = limit_bytes, Pool(size, limit_bytes // 4, MAX_JOURNAL_ROWS)
        self._heads = np.zeros(FIRST_SLOT + size, HEAD)
        self._slots: dict[str, int] = {}
        self._streams: list[Pooled | None] = [None] * FIRST_SLOT  # by slot, as far as any was used
        self._free: list[int] = []
        self._batches, self._object_bytes = 0, 0

    def __len__(self) -> int:
        return len(self._slots)

    def __contains__(self, name: str) -> bool:
        return name in self._slots

    def __iter__(self) -> Iterator[str]:
        return iter(self._slots)

    @property
    def size_bytes(self) -> int:
        """The memory that it takes. The arrays keep theirs once they have been used."""
        slots = (len(self._streams) - FIRST_SLOT) * STREAM_BYTES
        return slots + self._pool.tables.size_bytes + self._object_bytes

    def has_room_for(self, stream: Stream) -> bool:
        growth = self._pool.tables.growth_bytes(table_length(stream.detector))
        return self.size_bytes + growth + (0 if self._free else STREAM_BYTES) <= self._limit

    def put(self, stream: Stream) -> None:
        """Add a stream that passes `fits_pool`, and for which it has room."""
        if not self._free:
            self._free.append(len(self._streams))
            self._streams.append(None)
        slot, shed = self._free.pop(), stream.shed()
        detector = self._pool.put(slot, shed.detector, stream.checkpoint_due)
        pooled = Pooled(
            stream.name, stream.token, stream.progress, stream.config, detector, shed.unstored_long
        )
        self._heads[slot] = _head_of(stream)
        self._slots[stream.name], self._streams[slot] = slot, pooled
        self._object_bytes += pooled.size_bytes

    def take(self, name: str) -> Stream:
        """Remove a stream, and return it as an object without its history."""
        slot = self._slots[name]
        pooled, head = self.drop(name), self._heads[slot]  # a freed slot keeps its contents
        token = head["token"].tobytes()
        return Stream(
            name,
            token,
            pooled.config,
            pooled.progress if token == pooled.token else patched(pooled.progress, head["patch"]),
            self._pool.take(slot, pooled.detector),
            shed_bytes=int(head["journal_bytes"]),
            unstored_long=pooled.unstored_long,
        )

    def drop(self, name: str) -> Pooled:
        slot = self._slots.pop(name)
        pooled, self._streams[slot] = self._streams[slot], None
        assert pooled is not None
        self._free.append(slot)
        self._pool.release(slot)
        self._object_bytes -= pooled.size_bytes
        return pooled

    def idlest(self) -> str:
        """Name the stream whose last rows came longest ago."""
        arrived = self._heads["patch"]["arrived"][: len(self._streams)].copy()
        arrived[[*range(FIRST_SLOT), *self._free]] = np.inf
        pooled = self._streams[int(arrived.argmin())]
        assert pooled is not None
        return pooled.name

    def advance(self, appends: Appends, token: bytes) -> Advanced:
        """Take the appends that simply follow their streams, and that raise nothing."""
        names, terms, pool = appends.names, appends.terms, self._pool
        slots = np.fromiter(map(self._slots.get, names, repeat(DECLINED)), np.int64, len(names))
        rows = np.frombuffer(bytearray(appends.packed_rows), np.uint8)
        times, values = rows.view(np.int64)[::2].copy(), rows.view(np.float64)[1::2].copy()
        records, halves = np.zeros(len(names), EXTENSION_FIELDS), np.frombuffer(token, np.uint64)
        self._batches, now, patches = self._batches + 1, time.time(), records["patch"]
        heads, entries = self._heads, pool.entries
        ends = admit(heads, entries, slots, terms, times, values, self._batches, now, patches)
        pool.advance(slots, ends, rows.view(np.float64))
        parts = heads, entries, pool.states, pool.scans
        conclude(*parts, slots, terms, times, ends, halves, now, records, patches)
        places, extensions = slots.tolist(), Extensions(names, token, records.view(EXTENSION), rows)
        streams = [None if slot == DECLINED else self._streams[slot] for slot in places]
        if DECLINED in places:
            taken = appends.only(is_taken := slots != DECLINED)
            stored, rows = extensions.records.compress(is_taken), taken.rows.view(np.uint8)
            extensions = Extensions(taken.names, token, stored, rows)
        return Advanced(patches, streams, extensions)


def compile_pool() -> None:
    """Compile or load the machine code that a pool needs."""
    StreamPool(0).advance(Appends([], b"", b""), bytes(TOKEN_BYTES))


def _head_of(stream: Stream) -> np.void:
    progress, config, head = stream.progress, stream.config, np.zeros(1, HEAD)[0]
    head["token"], head["journal_bytes"] = np.frombuffer(stream.token, "<u8"), stream.journal_bytes
    patch = head["patch"]
    patch["count"], patch["newest_time"] = progress.count, progress.newest_time
    patch["arrived"] = progress.arrived
    patch["longest_wait"], patch["second_wait"], patch["beats"] = progress.rhythm
    patch["longest_step"], patch["second_step"] = progress.steps
    patch["has_ended"], head["replica"] = progress.has_ended, key_of(progress.replica)
    latest, (_, stop) = next(reversed(list(progress.producers.items())), ("", (0, 0)))
    is_latest = progress.newest_time == UNTIMED and stop == progress.count
    head["producer"] = key_of(latest) if is_latest else NOBODY
    head["defaults"], head["expires"] = key_of_defaults(config.defaults), config.expires
    youth = stream.detector.youth(stream.detector.cycle())
    head["young_until_count"], head["young_until_time"] = youth.until_count, youth.until_time
    found: np.void = head
    return found
