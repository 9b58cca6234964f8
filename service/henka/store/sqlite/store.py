"""The `Store` protocol on one SQLite file. Events go straight into the feed, with no relay."""

import asyncio
from contextlib import suppress
from pathlib import Path

from henka.store.batching import Batcher
from henka.store.protocol import Checkpoint, Commit, Entry, Event, FeedPage, Head, Stored
from henka.store.sqlite import feed, streams
from henka.store.sqlite.database import Session

POLL_SECONDS = 0.05  # how soon another process's events are noticed


class SqliteStore:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._writer = Session(path, writes=True)
        self._reader = Session(path, writes=False)
        self._commits: Batcher[Commit, bool] = Batcher(
            lambda commits: self._writer.run(streams.commit_all, commits)
        )
        self._published = asyncio.Event()

    def __str__(self) -> str:
        return str(self._path)

    async def open(self) -> list[str]:
        await self._writer.run(feed.newest)
        await self.ping()
        return []

    async def close(self) -> None:
        await self._reader.close()
        await self._writer.close()

    async def ping(self) -> None:
        await self._reader.run(feed.newest)

    async def commit(self, commit: Commit) -> bool:
        committed = await self._commits.submit(commit)
        if committed and isinstance(commit.change, Checkpoint) and commit.change.events:
            self._published.set()
        return committed

    async def lease(self, name: str, token: bytes, seconds: float) -> bool:
        return await self._writer.run(streams.lease, name, token, seconds)

    async def load(self, name: str, known: bytes, rows: int) -> Stored | None:
        return await self._reader.run(streams.load, name, known, rows)

    async def retained(self, name: str, start: int, length: int) -> Stored | None:
        return await self._reader.run(streams.retained, name, start, length)

    async def head(self, name: str) -> Head | None:
        return await self._reader.run(streams.head, name)

    async def heads(self, prefix: str, after: str, limit: int) -> list[Head]:
        return await self._reader.run(streams.heads, prefix, after, limit)

    async def count_streams(self) -> int:
        return await self._reader.run(streams.count)

    async def delete(self, name: str) -> bool:
        return await self._writer.run(streams.delete, name)

    async def read_feed(self, after: int, limit: int) -> FeedPage:
        return await self._reader.run(feed.read, after, limit)

    async def wait_for_feed(self, after: int, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while await self._reader.run(feed.newest) <= after:
                    with suppress(TimeoutError):
                        await asyncio.wait_for(self._published.wait(), POLL_SECONDS)
                    self._published.clear()

    async def alarm(self, alarm_id: str) -> Event | None:
        return await self._reader.run(feed.alarm, alarm_id)

    async def alarms(self, stream: str | None, before: int, limit: int) -> list[Entry]:
        return await self._reader.run(feed.alarms, stream, before, limit)

    async def sweep(self) -> None:
        """Nothing can be left behind: a commit and its events are one transaction."""

    async def trim_feed(self, before: int) -> None:
        await self._writer.run(feed.trim, before)
