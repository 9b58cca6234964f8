"""The `Store` protocol on Redis 7 or later, standalone or Cluster."""

import logging
import secrets
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from henka.store import pieces
from henka.store.batching import Batcher
from henka.store.pieces import Place
from henka.store.protocol import (
    Block,
    Checkpoint,
    Commit,
    Head,
    Stored,
    StoreError,
)
from henka.store.redis import facts, keys
from henka.store.redis.commits import send_commits
from henka.store.redis.connection import Connection, LostReplyError, script
from henka.store.redis.feed import RedisFeed
from henka.store.redis.links import Argument, Command

log = logging.getLogger(__name__)


class RedisStore(RedisFeed):
    def __init__(self, url: str, wait_for_replica: bool) -> None:
        super().__init__(Connection(url, wait_for_replica))
        self._commits: Batcher[Commit, Any] = Batcher(partial(send_commits, self._redis))
        self._reads: Batcher[Command, Any] = Batcher(self._redis.pipeline)

    def __str__(self) -> str:
        return f"Redis at {self._redis.address}"

    async def open(self, to_read: bool = False) -> list[str]:
        nodes = await self._redis.open()
        if to_read and not await self._redis.call("EXISTS", keys.FEED_MARKS):
            raise StoreError(f"there is no store in {self}; name one with --store")
        for node in nodes:
            facts.check(node, to_read)
        await self.ensure_format(to_read)
        with suppress(StoreError):  # a full Redis must still open, to let streams be deleted
            await self._redis.pipeline([_vacancy_command(partition) for partition in keys.ALL])
        return list(dict.fromkeys(text for node in nodes for text in facts.warnings_of(node)))

    async def close(self) -> None:
        await self._redis.close()

    async def ping(self) -> None:
        places = [keys.FEED_LOG, *(partition.names for partition in keys.ALL)]
        await self._redis.pipeline([script("ping", [key]) for key in places], durable=True)

    async def commit(self, *commits: Commit) -> Sequence[bool]:
        commits = tuple([await pieces.staged(each, self._put_piece) for each in commits])
        try:
            replies = await self._commits.submit(commits)
        except LostReplyError as error:
            replies = await self._resend(commits, error)
        for commit, reply in zip(commits, replies, strict=True):
            if isinstance(reply, list) and isinstance(commit.change, Checkpoint):
                try:
                    await self.relay_commit(commit.name, commit.change.events, *reply)
                except StoreError as error:
                    log.warning("Committed alarms wait for the next sweep: %s", error)
        return [bool(reply) for reply in replies]

    async def _resend(self, commits: Sequence[Commit], lost: LostReplyError) -> list[Any]:
        """Resend commits whose replies were lost. This is safe, since none can apply twice.

        If one is now rejected, finding its token in the stream shows that the first attempt
        applied. A later snapshot erases the token, so not finding it proves nothing, and `lost` is
        raised.
        """
        replies = list(await self._commits.submit(commits))
        for i, commit in enumerate(commits):
            if not replies[i]:
                stored = await self.load(commit.name, commit.token, 0)
                if stored is None or stored.snapshot is not None:
                    raise lost
                replies[i] = 1
        return replies

    async def vacancy(self, name: str) -> bytes:
        command = _vacancy_command(keys.partition_of(name))
        (held,) = await self._reads.submit([command])
        return held or command[2]  # type: ignore[return-value]

    async def lease(self, name: str, token: bytes, seconds: float) -> bool:
        key = keys.partition_of(name).lease(name)
        return bool(await self._redis.call(*script("lease", [key], token, round(seconds * 1000))))

    async def load(self, name: str, known: bytes, rows: int) -> Stored | None:
        return await self._read(name, "load", rows, known)

    async def retained(self, name: str, start: int, length: int) -> Stored | None:
        return await self._read(name, "retained", length, max(start, 0))

    async def _read(self, name: str, *arguments: Argument) -> Stored | None:
        command = script("read", keys.partition_of(name).data_keys(name), *arguments)

        async def read() -> Stored | None:
            (reply,) = await self._reads.submit([command])
            if reply is None:
                return None
            token, config, status, snapshot, blocks, journal, long_history = reply
            head = Head(name, token, config, status)
            return Stored(head, snapshot, [Block(*each) for each in blocks], journal, long_history)

        return await pieces.read_whole(read, self._get_piece)

    async def _put_piece(self, commit: Commit, place: Place, piece: bytes, is_first: bool) -> bool:
        partition, name = keys.partition_of(commit.name), commit.name
        places = partition.head(name), partition.lease(name), partition.pieces(name)
        guards = commit.expected, commit.token, place.owner, int(is_first), pieces.UNBORN_SECONDS
        return bool(await self._redis.call(*script("stage", places, *guards, str(place), piece)))

    async def _get_piece(self, name: str, place: Place) -> bytes | None:
        key = keys.partition_of(name).pieces(name)
        return await self._redis.call("HGET", key, str(place))  # type: ignore[no-any-return]

    async def head(self, name: str) -> Head | None:
        return next(iter(await self._heads([name])), None)

    async def heads(self, prefix: str, after: str, limit: int) -> list[Head]:
        return await self._heads(await self._names(prefix, after, limit))

    async def _names(self, prefix: str, after: str, limit: int) -> list[str]:
        """Merge the partitions' names. Each is asked for about twice its share at a time."""
        names: list[bytes] = []
        start, share = (
            f"({after}" if after >= prefix else f"[{prefix}",
            2 * limit // len(keys.ALL) + 8,
        )
        while True:
            span = start, f"({prefix}\x7f", "LIMIT", 0, share
            found = await self._redis.pipeline([("ZRANGEBYLEX", p.names, *span) for p in keys.ALL])
            # Beyond the first place at which a partition's list was cut off, some may be missing.
            known_to = min((each[-1] for each in found if len(each) == share), default=None)
            names += sorted(n for each in found for n in each if not known_to or n <= known_to)
            if not known_to or len(names) >= limit:
                return [name.decode() for name in names[:limit]]
            start = f"({known_to.decode()}"

    async def _heads(self, names: list[str]) -> list[Head]:
        fields = "token", "config", "status"
        replies = await self._redis.pipeline(
            [("HMGET", keys.partition_of(name).head(name), *fields) for name in names]
        )
        return [Head(name, *row) for name, row in zip(names, replies, strict=True) if row[0]]

    async def count_streams(self) -> int:
        return sum(await self._redis.pipeline([("ZCARD", each.names) for each in keys.ALL]))

    async def delete(self, name: str, token: bytes | None = None) -> bool:
        places = keys.partition_of(name).all_keys(name)
        command = script("delete", places, name, token or b"", secrets.token_bytes(16))
        return bool(await self._redis.call(*command, durable=True))


def _vacancy_command(partition: keys.Partition) -> Command:
    """Build a command that returns the vacancy token, or sets a new one and returns None."""
    return "SET", partition.vacancy, secrets.token_bytes(16), "NX", "GET"
