"""The `Store` protocol on one SQLite file. Events go straight into the feed, with no relay."""

import asyncio
import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from sqlite3 import Connection
from typing import TypeVar

from henka.store.batching import Batcher
from henka.store.pieces import Place, read_whole, staged
from henka.store.protocol import (
    Checkpoint,
    Commit,
    Entry,
    Event,
    Extensions,
    FeedPage,
    Head,
    Stored,
    StoreError,
)
from henka.store.sqlite import database, feed, journals, pieces, streams
from henka.store.sqlite.database import Session
from henka.store.sqlite.messenger import SocketMessenger

Changes = TypeVar("Changes")
T = TypeVar("T")

POLL_SECONDS = 0.05  # between checks for events that another process has written
LOW_DISK_BYTES = 2**23  # with less free space than this, `ping` tries a real write


class SqliteStore:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._writer = Session(path, writes=True)
        self._reader = Session(path, writes=False)
        self._commits: Batcher[Commit, bool] = Batcher(self._commit_all)
        self._failing = False
        self._published = asyncio.Event()
        self.messenger = SocketMessenger(Path(f"{path.resolve()}-workers"))

    def __str__(self) -> str:
        return str(self._path)

    async def open(self, to_read: bool = False) -> list[str]:
        if to_read and not await asyncio.to_thread(self._path.exists):
            raise StoreError(f"there is no store at {self}; name one with --store")
        await self._writer.run(database.migrate, to_read)
        await self._reader.run(feed.newest)
        return []

    async def close(self) -> None:
        await self._reader.close()
        await self._writer.close()

    async def ping(self) -> None:
        """Raise unless the file can be written.

        A real write costs an fsync, so one is tried only after a failed commit or on a nearly full
        disk.
        """
        await self._writer.run(feed.newest)
        if self._failing or shutil.disk_usage(self._path.parent).free < LOW_DISK_BYTES:
            await self._writer.run(database.probe)
            await self._writer.run(database.drop_probe)
            self._failing = False

    async def commit(self, *commits: Commit) -> Sequence[bool]:
        return await self._commits.submit([await staged(each, self._put_piece) for each in commits])

    async def _commit_all(self, commits: list[Commit]) -> list[bool]:
        applied = await self._write(streams.commit_all, commits)
        if any(isinstance(each.change, Checkpoint) and each.change.events for each in commits):
            self._published.set()
        return applied

    async def extend(self, extensions: Extensions) -> Sequence[int]:
        return await self._write(journals.extend, extensions)

    async def _write(self, work: Callable[[Connection, Changes], T], changes: Changes) -> T:
        """Change streams, and note a failure for `ping`."""
        try:
            return await self._writer.run(work, changes)
        except StoreError:
            self._failing = True
            raise

    async def vacancy(self, name: str) -> bytes:
        return await self._reader.run(streams.vacancy)

    async def lease(self, name: str, token: bytes, seconds: float) -> bool:
        return await self._writer.run(streams.lease, name, token, seconds)

    async def load(self, name: str, rows: int) -> Stored | None:
        return await read_whole(
            partial(self._reader.run, streams.load, name, rows), self._get_piece
        )

    async def retained(self, name: str, start: int, length: int) -> Stored | None:
        return await read_whole(
            partial(self._reader.run, streams.retained, name, start, length), self._get_piece
        )

    async def _put_piece(self, commit: Commit, place: Place, piece: bytes, is_first: bool) -> bool:
        return await self._writer.run(streams.put_piece, commit, place, piece, is_first)

    async def _get_piece(self, name: str, place: Place) -> bytes | None:
        return await self._reader.run(pieces.get, name, place)

    async def head(self, name: str) -> Head | None:
        return await self._reader.run(streams.head, name)

    async def heads(self, prefix: str, after: str, limit: int) -> list[Head]:
        return await self._reader.run(streams.heads, prefix, after, limit)

    async def count_streams(self) -> int:
        return await self._reader.run(streams.count)

    async def delete(self, name: str, token: bytes | None = None) -> bool:
        return await self._writer.run(streams.delete, name, token)

    async def read_feed(self, after: int, limit: int, wait: float = 0.0) -> FeedPage:
        deadline = time.monotonic() + wait
        while True:
            page = await self._reader.run(feed.read, after, limit)
            if page.newest > after or time.monotonic() >= deadline:
                return page
            with suppress(TimeoutError):
                await asyncio.wait_for(self._published.wait(), POLL_SECONDS)
            self._published.clear()

    async def append(
        self,
        events: Sequence[Event],
        collection: str = "",
        records: Mapping[str, bytes | None] | None = None,
        expected: bytes | None = None,
    ) -> bool:
        is_done = await self._writer.run(
            feed.append_all, events, collection, records or {}, expected
        )
        if events:
            self._published.set()
        return is_done

    async def records(self, collection: str) -> dict[str, bytes]:
        return await self._reader.run(feed.records, collection)

    async def collections(self) -> list[str]:
        return await self._reader.run(feed.collections)

    async def restore_feed(self, page: FeedPage) -> None:
        await self._writer.run(feed.restore, page)

    async def alarm(self, alarm_id: str) -> Event | None:
        return await self._reader.run(feed.alarm, alarm_id)

    async def alarms(self, stream: str | None, before: int, limit: int) -> list[Entry]:
        return await self._reader.run(feed.alarms, stream, before, limit)

    async def sweep(self) -> None:
        """Do nothing. A commit and its events are one transaction, so none can be left behind."""

    async def trim_feed(self, before: int) -> None:
        await self._writer.run(feed.trim, before)

    async def bookmarks(self) -> dict[str, str]:
        return await self._reader.run(feed.bookmarks)

    async def set_bookmark(self, name: str, text: str, only_new: bool = False) -> None:
        await self._writer.run(feed.set_bookmark, name, text, only_new)
