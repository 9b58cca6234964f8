"""Reading streams. This needs their heads and retained observations, and no detector."""

import logging
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime

from pydantic import BaseModel, Field

from henka.store.protocol import Head, Store
from henka.streams.errors import DamagedStreamError, NoSuchStreamError
from henka.streams.head import StreamView, read_head
from henka.streams.names import Glob
from henka.streams.observations import listed
from henka.streams.retained import Retained
from henka.streams.times import UNTIMED, from_micros

log = logging.getLogger(__name__)

MAX_CELLS = 1_000_000  # in a page of history
SCAN_STEP = 500
SCAN_LIMIT = 50_000  # a filter that finds little gives a short page with `next`


class StreamPage(BaseModel):
    streams: list[StreamView]
    next: str | None = Field(description="The `after` of the next page, or null on the last.")


class History(BaseModel):
    start_index: int = Field(description="The index of the first value.")
    channels: list[str] | None = Field(description="Null for one channel.")
    values: list[float | None] | list[list[float | None]]
    timestamps: list[datetime] | None = Field(description="Null for an untimed stream.")
    next: int | None = Field(description="The `start_index` of the next page, or null on the last.")


class Catalogue:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def get(self, name: str) -> StreamView:
        if (head := await self._store.head(name)) is None:
            raise NoSuchStreamError(name)
        return StreamView.of(head)

    async def page(
        self,
        glob: Glob,
        after: str,
        limit: int,
        wanted: Callable[[StreamView], bool] = lambda _: True,
    ) -> StreamPage:
        """Streams by name."""
        found: list[StreamView] = []
        for _ in range(SCAN_LIMIT // SCAN_STEP):
            heads = await self._store.heads(glob.prefix, after, SCAN_STEP)
            for view in filter(wanted, _views(head for head in heads if glob.matches(head.name))):
                if len(found) == limit:
                    return StreamPage(streams=found, next=found[-1].name)
                found.append(view)
            if len(heads) < SCAN_STEP:
                return StreamPage(streams=found, next=None)
            after = heads[-1].name
        return StreamPage(streams=found, next=after)

    async def history(self, name: str, start: int | None, limit: int) -> History:
        """Retained observations from `start` or the oldest; without `start`, the newest."""
        stream = await self.get(name)
        limit = min(limit, MAX_CELLS // len(stream.channels or "."))
        if start is None:
            start = max(stream.count - limit, 0)
        if (stored := await self._store.retained(name, start, limit)) is None:
            raise NoSuchStreamError(name)
        retained, (config, progress) = Retained.of(stored), read_head(stored.head)
        start = min(max(start, retained.start), progress.count)
        rows = retained.between(start, start + limit)
        timed = progress.newest_time != UNTIMED
        return History(
            start_index=start,
            channels=list(config.channels) or None,
            values=listed(rows),
            timestamps=[from_micros(micros) for micros in rows["time"].tolist()] if timed else None,
            next=start + len(rows) if start + len(rows) < progress.count else None,
        )


def _views(heads: Iterable[Head]) -> Iterator[StreamView]:
    for head in heads:
        try:
            yield StreamView.of(head)
        except DamagedStreamError as error:
            log.warning("Left out of a list: %s", error)
