"""The `Store` protocol on Redis 7 or later."""

import heapq
import logging
from itertools import islice
from typing import Any

from henka.store.batching import Batcher
from henka.store.protocol import Block, Checkpoint, Commit, Head, Stored, StoreError
from henka.store.redis import keys
from henka.store.redis.connection import Argument, Command, Connection, script
from henka.store.redis.feed import RedisFeed

log = logging.getLogger(__name__)

OLDEST_REDIS = 7


class RedisStore(RedisFeed):
    def __init__(self, url: str) -> None:
        super().__init__(Connection(url))
        self._commits: Batcher[Command, int] = Batcher(self._redis.attempt)

    def __str__(self) -> str:
        return f"Redis at {self._redis.address}"

    async def open(self) -> list[str]:
        lines = (await self._redis.call("INFO")).decode().splitlines()
        info = dict(line.split(":", 1) for line in lines if ":" in line)
        if int(info["redis_version"].split(".")[0]) < OLDEST_REDIS:
            raise StoreError(f"Henka needs Redis {OLDEST_REDIS}, not {info['redis_version']}")
        if info.get("maxmemory", "0") != "0" and info["maxmemory_policy"].startswith("allkeys"):
            raise StoreError("this Redis may evict Henka's keys: set maxmemory-policy noeviction")
        await self.claim()
        if info.get("aof_enabled") == "1":
            return []
        return ["Redis loses recent observations and alarms when it restarts: set appendonly yes"]

    async def close(self) -> None:
        await self._redis.close()

    async def ping(self) -> None:
        await self._redis.call("PING")

    async def commit(self, commit: Commit) -> bool:
        name, change = commit.name, commit.change
        arguments = (name, commit.expected, commit.token, commit.status, *_arguments(change))
        if not await self._commits.submit(script("commit", keys.stream_keys(name), *arguments)):
            return False
        if isinstance(change, Checkpoint) and change.events:
            try:
                await self.relay([keys.partition_of(name)])
            except StoreError as error:
                log.warning("Committed alarms wait for the next sweep: %s", error)
        return True

    async def lease(self, name: str, token: bytes, seconds: float) -> bool:
        command = script("lease", [keys.stream_keys(name).lease], token, round(seconds * 1000))
        return bool(await self._redis.call(*command))

    async def load(self, name: str, known: bytes, rows: int) -> Stored | None:
        return await self._read(name, "load", rows, known)

    async def retained(self, name: str, start: int, length: int) -> Stored | None:
        return await self._read(name, "retained", length, max(start, 0))

    async def _read(self, name: str, *arguments: Argument) -> Stored | None:
        reply = await self._redis.call(*script("read", keys.stream_keys(name), *arguments))
        if reply is None:
            return None
        token, config, status, snapshot, blocks, journal = reply
        head = Head(name, token, config, status)
        return Stored(head, snapshot, [Block(*block) for block in blocks], journal)

    async def head(self, name: str) -> Head | None:
        return next(iter(await self._heads([name])), None)

    async def heads(self, prefix: str, after: str, limit: int) -> list[Head]:
        span = (f"({after}" if after >= prefix else f"[{prefix}", f"({prefix}\x7f")
        partitions = await self._redis.pipeline(
            [
                ("ZRANGEBYLEX", keys.names_key(partition), *span, "LIMIT", 0, limit)
                for partition in range(keys.PARTITIONS)
            ]
        )
        return await self._heads([n.decode() for n in islice(heapq.merge(*partitions), limit)])

    async def _heads(self, names: list[str]) -> list[Head]:
        replies: list[Any] = await self._redis.pipeline(
            [("HMGET", keys.stream_keys(name).head, "token", "config", "status") for name in names]
        )
        return [Head(name, *row) for name, row in zip(names, replies, strict=True) if row[0]]

    async def count_streams(self) -> int:
        commands = [("ZCARD", keys.names_key(partition)) for partition in range(keys.PARTITIONS)]
        return sum(await self._redis.pipeline(commands))

    async def delete(self, name: str) -> bool:
        return bool(await self._redis.call(*script("delete", keys.stream_keys(name), name)))


def _arguments(change: Checkpoint | bytes) -> list[Argument]:
    if isinstance(change, bytes):
        return [change]
    block, first_kept = change.block, max(change.keep_from, 0) + 1
    events = [part for event in change.events for part in (event.alarm_id, event.body)]
    return [
        block.rows,
        change.config,
        change.snapshot,
        block.end,
        block.events,
        first_kept,
        *events,
    ]
