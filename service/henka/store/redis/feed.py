"""The feed in Redis, and the relay that fills it from the partitions' outboxes.

A commit can touch only its own partition's slot, so it writes events to that partition's outbox.
The relay copies them to the feed and moves the outbox's mark in one script, so each arrives once.
"""

import secrets
import time
from collections.abc import Sequence
from typing import Any

from henka.store.protocol import FORMAT, Entry, Event, FeedPage, check_format
from henka.store.redis import keys
from henka.store.redis.connection import Connection, script

BATCH = 500
OUTBOX_SECONDS = 300  # relayed events stay this long, to refill a feed that lost its tail


class RedisFeed:
    def __init__(self, redis: Connection) -> None:
        self._redis = redis

    async def claim(self) -> None:
        """Mark an empty Redis as ours, and check the format of one that is."""
        read = ("HMGET", keys.FEED_MARKS, "format", "epoch")
        found, epoch = await self._redis.call(*read)
        if found is None or epoch is None:
            *_, (found, _) = await self._redis.pipeline(
                [
                    ("HSETNX", keys.FEED_MARKS, "format", FORMAT),
                    ("HSETNX", keys.FEED_MARKS, "epoch", secrets.token_hex(4)),
                    read,
                ]
            )
        check_format(int(found), "Redis")

    async def relay(self, partitions: Sequence[int]) -> None:
        while partitions:
            marks = await self._marks(partitions)
            backlogs = await self._redis.pipeline(
                [
                    ("XRANGE", keys.outbox_key(partition), f"({mark}", "+", "COUNT", BATCH)
                    for partition, mark in marks.items()
                ]
            )
            partitions = []
            for (partition, mark), backlog in zip(marks.items(), backlogs, strict=True):
                if backlog:
                    events = [value for _, fields in backlog for value in fields[1::2]]
                    command = script("relay", keys.FEED, partition, mark, backlog[-1][0], *events)
                    if not await self._redis.call(*command) or len(backlog) == BATCH:
                        partitions.append(partition)

    async def read_feed(self, after: int, limit: int) -> FeedPage:
        command = script("read_feed", keys.FEED, after + 1, limit)
        (epoch, trimmed, newest), entries = await self._redis.call(*command)
        if epoch is None:  # Redis was emptied under us
            await self.claim()
            return await self.read_feed(after, limit)
        found = [_entry(*entry) for entry in entries]
        return FeedPage(epoch.decode(), int(trimmed or 0), int(newest or 0), found)

    async def wait_for_feed(self, after: int, seconds: float) -> None:
        block = max(round(seconds * 1000), 1)
        await self._redis.call("XREAD", "COUNT", 1, "BLOCK", block, "STREAMS", keys.FEED_LOG, after)

    async def alarm(self, alarm_id: str) -> Event | None:
        found = await self._redis.call("HGET", keys.FEED_ALARMS, alarm_id)
        return _event(alarm_id, found) if found else None

    async def alarms(self, stream: str | None, before: int, limit: int) -> list[Entry]:
        scope = stream or "*"
        span = (f"({scope} {before:019d}", f"({scope} ")
        members = await self._redis.call(
            "ZREVRANGEBYLEX", keys.FEED_INDEX, *span, "LIMIT", 0, limit
        )
        if not members:
            return []
        places = [member.decode().split()[1:] for member in members]
        latest = await self._redis.call("HMGET", keys.FEED_ALARMS, *(id for _, id in places))
        return [
            Entry(int(position), _event(alarm_id, found))
            for (position, alarm_id), found in zip(places, latest, strict=True)
            if found  # or trimmed between the two reads
        ]

    async def sweep(self) -> None:
        await self.relay(range(keys.PARTITIONS))

    async def trim_feed(self, before: int) -> None:
        command = script("trim_feed", keys.FEED, max(before - 1, 0), BATCH)
        while await self._redis.call(*command) == BATCH:
            pass
        old = int((time.time() - OUTBOX_SECONDS) * 1000)
        marks = await self._marks(range(keys.PARTITIONS))
        await self._redis.pipeline(
            [
                ("XTRIM", keys.outbox_key(partition), "MINID", min(old, int(mark.split("-")[0])))
                for partition, mark in marks.items()
            ]
        )

    async def _marks(self, partitions: Sequence[int]) -> dict[int, str]:
        marks = await self._redis.call("HMGET", keys.FEED_MARKS, *partitions)
        return {p: (mark or b"0-0").decode() for p, mark in zip(partitions, marks, strict=True)}


def _entry(entry_id: bytes, fields: list[Any]) -> Entry:
    stream, alarm_id, body = fields[1::2]
    return Entry(int(entry_id.split(b"-")[0]), Event(stream.decode(), alarm_id.decode(), body))


def _event(alarm_id: str, latest: bytes) -> Event:
    stream, _, body = latest.partition(b" ")
    return Event(stream.decode(), alarm_id, body)
