"""Reading streams. This needs their heads and retained observations, and no detector."""

import logging
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from pydantic import BaseModel, Field

from henka.schema.batch import Channels
from henka.schema.errors import DamagedStreamError, NoSuchStreamError
from henka.schema.names import Glob
from henka.schema.observations import Rows, listed
from henka.schema.times import UNTIMED, from_micros
from henka.store.protocol import Head, Store
from henka.streams.head import Config, Progress, Status, StreamView, read_head
from henka.streams.retained import Retained

log = logging.getLogger(__name__)

MAX_CELLS = 1_000_000  # in a page of history
SCAN_STEP = 500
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
            timestamps=[from_micros(micros) for micros in rows["time"].tolist()] if timed else None,
            next=start + len(rows) if start + len(rows) < count else None,
        )


@dataclass(frozen=True)
class Filter:
    glob: Glob
    labels: frozenset[str] = frozenset()  # each as NAME=VALUE
    words: tuple[str, ...] = ()  # in lower case, each somewhere in the name or the labels
    status: Status | None = None

    def admits(self, head: Head) -> bool:
        if not self.glob.matches(head.name):
            return False
        config, progress = read_head(head)
        pairs = {f"{name}={value}" for name, value in config.labels.items()}
        text = " ".join([head.name, *pairs]).lower()
        fits = self.labels <= pairs and all(word in text for word in self.words)
        return fits and (not self.status or self.status == progress.status(time.time()))


class Catalogue:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def get(self, name: str) -> StreamView:
        if (head := await self._store.head(name)) is None:
            raise NoSuchStreamError(name)
        return StreamView.of(head)

    async def page(self, query: Filter, after: str, limit: int) -> StreamPage:
        """Streams by name."""
        found: list[StreamView] = []
        total, step = await self._store.count_streams(), min(limit + 1, SCAN_STEP)
        for _ in range(SCAN_LIMIT // SCAN_STEP):
            heads = await self._store.heads(query.glob.prefix, after, step)
            for head in _admitted(heads, query):
                if len(found) == limit:
                    return StreamPage(streams=found, next=found[-1].name, total=total)
                found.append(StreamView.of(head))
            if len(heads) < step:
                return StreamPage(streams=found, next=None, total=total)
            after, step = heads[-1].name, SCAN_STEP
        return StreamPage(streams=found, next=after, total=total)

    async def history(self, name: str, start: int | None, limit: int) -> History:
        config, progress, start, rows = await self.rows(name, start, limit, MAX_CELLS)
        timed = progress.newest_time != UNTIMED
        return History.of(start, config.channels, rows, progress.count, timed)

    async def rows(
        self, name: str, start: int | None, limit: int, most_cells: int
    ) -> tuple[Config, Progress, int, Rows]:
        """Retained observations from `start` or the oldest; without `start`, the newest."""
        stream = await self.get(name)
        limit = min(limit, most_cells // len(stream.channels or "."))
        if start is None:
            start = max(stream.count - limit, 0)
        if (stored := await self._store.retained(name, start, limit)) is None:
            raise NoSuchStreamError(name)
        retained, (config, progress) = Retained.of(stored), read_head(stored.head)
        start = min(max(start, retained.start), progress.count)
        return config, progress, start, retained.between(start, start + limit)


def _admitted(heads: Iterable[Head], query: Filter) -> Iterator[Head]:
    for head in heads:
        try:
            if query.admits(head):
                yield head
        except DamagedStreamError as error:
            log.warning("Left out of a list: %s", error)
