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
    Extensions,
    Head,
    Stored,
    StoreError,
)
from henka.store.redis import facts, keys
from henka.store.redis.commits import commit_command, extend_command
from henka.store.redis.connection import Connection, LostReplyError, script
from henka.store.redis.feed import RedisFeed
from henka.store.redis.links import Argument, Command
from henka.store.redis.messenger import RedisMessenger

log = logging.getLogger(__name__)


class RedisStore(RedisFeed):
    def __init__(self, url: str, wait_for_replica: bool) -> None:
        super().__init__(Connection(url, wait_for_replica))
        self._writes: Batcher[Command, Any] = Batcher(partial(self._redis.pipeline, durable=True))
        self._reads: Batcher[Command, Any] = Batcher(self._redis.pipeline)
        self.messenger = RedisMessenger(self._redis)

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
        commands = list(map(commit_command, commits))
        try:
            replies = await self._writes.submit(commands)
        except LostReplyError as error:
            replies = await self._writes.submit(commands)
            refused = (c for c, reply in zip(commits, replies, strict=True) if not reply)
            await self._confirm({each.name: each.token for each in refused}, error)
            replies = [reply or 1 for reply in replies]
        for commit, reply in zip(commits, replies, strict=True):
            if isinstance(reply, list) and isinstance(commit.change, Checkpoint):
                try:
                    await self.relay_commit(commit.name, commit.change.events, *reply)
                except StoreError as error:
                    log.warning("Committed alarms wait for the next sweep: %s", error)
        return [bool(reply) for reply in replies]

    async def extend(self, extensions: Extensions) -> Sequence[int]:
        groups = self._redis.by_slot(extensions.names)
        commands = [extend_command(extensions.only(group)) for group in groups]

        async def send() -> list[int]:
            replies = await self._redis.pipeline(commands, durable=True)
            return sorted(g[i] for g, refused in zip(groups, replies, strict=True) for i in refused)

        try:
            return await send()
        except LostReplyError as error:
            await self._confirm(
                {extensions.names[i]: extensions.token for i in await send()}, error
            )
            return []

    async def _confirm(self, tokens: dict[str, bytes], lost: LostReplyError) -> None:
        """Check that writes did apply, whose replies were lost and which were refused when resent.

        Resending is safe, since none can apply twice. A stream that has a write's token shows that
        the first attempt applied. Any other token proves nothing, so `lost` is raised.
        """
        if {head.name: head.token for head in await self._heads(list(tokens))} != tokens:
            raise lost

    async def vacancy(self, name: str) -> bytes:
        command = _vacancy_command(keys.partition_of(name))
        (held,) = await self._reads.submit([command])
        return held or command[2]  # type: ignore[return-value]

    async def lease(self, name: str, token: bytes, seconds: float) -> bool:
        partition = keys.partition_of(name)
        places = partition.lease(name), partition.journal(name)
        return bool(await self._redis.call(*script("lease", places, token, round(seconds * 1000))))

    async def load(self, name: str, rows: int) -> Stored | None:
        return await self._read(name, "load", rows)

    async def retained(self, name: str, start: int, length: int) -> Stored | None:
        return await self._read(name, "retained", length, max(start, 0))

    async def _read(self, name: str, *arguments: Argument) -> Stored | None:
        command = script("read", keys.partition_of(name).data_keys(name), *arguments)

        async def read() -> Stored | None:
            (reply,) = await self._reads.submit([command])
            if reply is None:
                return None
            token, config, status, snapshot, blocks, journal, long_history = reply
            head, rows = Head(name, token, config, status), [journal] if journal else []
            return Stored(head, snapshot, [Block(*each) for each in blocks], rows, long_history)

        return await pieces.read_whole(read, self._get_piece)

    async def _put_piece(self, commit: Commit, place: Place, piece: bytes, is_first: bool) -> bool:
        partition, name = keys.partition_of(commit.name), commit.name
        parts = partition.head, partition.journal, partition.lease, partition.pieces
        places = [part(name) for part in parts]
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
        groups = [[names[i] for i in group] for group in self._redis.by_slot(names)]
        replies = await self._redis.pipeline(list(map(_heads_command, groups)))
        found = {
            name: Head(name, *fields[3 * i : 3 * i + 3])
            for group, fields in zip(groups, replies, strict=True)
            for i, name in enumerate(group)
        }
        return [found[name] for name in names if found[name].token]

    async def count_streams(self) -> int:
        return sum(await self._redis.pipeline([("ZCARD", each.names) for each in keys.ALL]))

    async def delete(self, name: str, token: bytes | None = None) -> bool:
        places = keys.partition_of(name).all_keys(name)
        command = script("delete", places, name, token or b"", secrets.token_bytes(16))
        return bool(await self._redis.call(*command, durable=True))


def _heads_command(names: list[str]) -> Command:
    pairs = zip(map(keys.partition_of, names), names, strict=True)
    return script("heads", [key for p, name in pairs for key in (p.head(name), p.journal(name))])


def _vacancy_command(partition: keys.Partition) -> Command:
    """Build a command that returns the vacancy token, or sets a new one and returns None."""
    return "SET", partition.vacancy, secrets.token_bytes(16), "NX", "GET"
