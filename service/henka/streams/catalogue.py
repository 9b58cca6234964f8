"""Lists streams by their heads, and reads what is retained of them."""

import logging
import time
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, Self

from pydantic import BaseModel, Field

from henka.detection.recording import Recording
from henka.detection.trace import Trace
from henka.formats.alarms import decode_alarms
from henka.formats.recordings import recordings_in
from henka.schema.alarms import Alarm
from henka.schema.batch import Channels
from henka.schema.errors import NoSuchStreamError
from henka.schema.names import Glob, label_pairs
from henka.schema.observations import Rows, listed, listed_times
from henka.schema.selectors import matches_stream
from henka.schema.streams import Status, StreamView
from henka.store.protocol import Block, Head, Store
from henka.streams.codec import UNREADABLE, read_head
from henka.streams.head import Config, Progress, view_of
from henka.streams.retained import Retained
from henka.streams.stream import Stream
from henka.turns import in_turns

log = logging.getLogger(__name__)

MAX_PAGE_BYTES = 2**23  # of stored heads
SCAN_STEP = 200
SCAN_LIMIT = 50_000  # a filter that finds little gives a short page with `next`


class StreamPage(BaseModel):
    streams: list[StreamView]
    next: str | None = Field(description="The `after` of the next page, or null on the last.")
    total: int = Field(description="All streams in the store, whatever the filters.")


class History(BaseModel):
    start_index: int = Field(description="The index of the first value.")
    channels: list[str] | None = Field(description="Null for one channel.")
    values: list[float | None] | list[list[float | None]]
    timestamps: list[datetime] | None = Field(description="Null for an untimed stream.")
    next: int | None = Field(description="The `start_index` of the next page, or null on the last.")

    @classmethod
    def of(cls, start: int, channels: Channels, rows: Rows, count: int, timed: bool) -> Self:
        return cls(
            start_index=start,
            channels=list(channels) or None,
            values=listed(rows),
            timestamps=listed_times(rows) if timed else None,
            next=start + len(rows) if start + len(rows) < count else None,
        )


@dataclass(frozen=True)
class Filter:
    glob: Glob
    labels: frozenset[str] = frozenset()  # each as NAME=VALUE
    words: tuple[str, ...] = ()  # in lower case, each somewhere in the name or the labels
    status: Status | None = None
    selector: str | None = None

    def admits(self, name: str, config: Config, progress: Progress) -> bool:
        pairs = label_pairs(config.labels)
        text = " ".join([name, *pairs]).lower()
        fits = self.labels <= pairs and all(word in text for word in self.words)
        fits = fits and (not self.selector or matches_stream(self.selector, name, config.labels))
        return fits and (not self.status or self.status == progress.status(time.time()))


class Window(NamedTuple):
    """A run of a stream's retained observations, with its head as it was then."""

    config: Config
    progress: Progress
    start: int
    rows: Rows


class Catalogue:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def get(self, name: str) -> StreamView:
        return view_of(name, *read_head(await self._head(name)))

    async def page(self, query: Filter, after: str, limit: int, labels: bool = True) -> StreamPage:
        """List the streams that pass a filter, in order of name, with or without their labels."""
        found: list[StreamView] = []
        total, room = await self._store.count_streams(), MAX_PAGE_BYTES
        scanned, first_step = 0, min(limit + 1, SCAN_STEP)
        async for head in all_heads(self._store, query.glob.prefix, after, first_step):
            if view := _admitted(head, query):
                if len(found) == limit or room <= 0:
                    return StreamPage(streams=found, next=found[-1].name, total=total)
                found.append(view if labels else view.model_copy(update={"labels": {}}))
                room -= len(head.config) + len(head.status) if labels else 0
            if (scanned := scanned + 1) > SCAN_LIMIT:
                return StreamPage(streams=found, next=head.name, total=total)
        return StreamPage(streams=found, next=None, total=total)

    async def window(self, name: str, start: int | None, limit: int, most_cells: int) -> Window:
        """Read retained observations from `start` or the oldest. Without `start`, the newest."""
        config, progress = read_head(await self._head(name))
        limit = min(limit, most_cells // (len(config.channels) or 1))
        if start is None:
            start = max(progress.count - limit, 0)
        if (stored := await self._store.retained(name, start, limit)) is None:
            raise NoSuchStreamError(name)
        retained, (config, progress) = Retained.of(stored), read_head(stored.head)
        start = min(max(start, retained.start), progress.count)
        return Window(config, progress, start, retained.between(start, start + limit))

    async def trace(self, stream: Stream, window: range) -> Trace:
        """Join what the store has recorded of a window with what the stream has recorded since."""
        blocks: Sequence[Block] = ()
        if window.start < stream.recording.start:
            stored = await self._store.retained(stream.name, window.start, len(window))
            blocks = stored.blocks if stored else ()
        recordings: list[Recording] = []
        events: list[Alarm] = []
        async for block in in_turns(blocks):
            recordings += map(Recording.of, recordings_in(block.events))
            events += decode_alarms(block.events)
        return Trace.of([*recordings, stream.recording], events, window)

    async def _head(self, name: str) -> Head:
        if (head := await self._store.head(name)) is None:
            raise NoSuchStreamError(name)
        return head


async def all_heads(
    store: Store, prefix: str = "", after: str = "", step: int = SCAN_STEP
) -> AsyncIterator[Head]:
    """Yield the heads in order of name, in turns with other work. The first read takes `step`."""
    while heads := await store.heads(prefix, after, step):
        async for head in in_turns(heads):
            yield head
        after, step = heads[-1].name, SCAN_STEP


def _admitted(head: Head, query: Filter) -> StreamView | None:
    if not query.glob.matches(head.name):
        return None
    try:
        config, progress = read_head(head)
    except UNREADABLE as error:
        log.warning("Left out of a list: %s", error)
        return None
    return (
        view_of(head.name, config, progress) if query.admits(head.name, config, progress) else None
    )
