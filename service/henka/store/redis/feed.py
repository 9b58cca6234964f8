"""The feed in Redis, and the relay that fills it from the partitions' outboxes.

A commit can touch only its own partition's cluster slot, so it writes its events to that
partition's outbox. An outbox's mark is the ID of its last relayed entry. One script copies events
to the feed and advances the mark, so each event arrives exactly once.
"""

import secrets
import time
from collections.abc import Mapping, Sequence
from typing import Any

from henka.store.protocol import (
    FEED_PAGE_BYTES,
    FORMAT,
    VERSION,
    Entry,
    Event,
    FeedPage,
    check_format,
)
from henka.store.redis import keys
from henka.store.redis.connection import Connection, script
from henka.store.redis.links import Argument

BATCH_EVENTS = 50  # the most that one script call relays or trims, since Redis waits for it
# Relayed events stay in their outbox this long, to refill a feed that lost its newest entries.
OUTBOX_RETENTION_SECONDS = 300


class RedisFeed:
    """The feed and bookmark methods of the `Store` protocol. `RedisStore` adds the rest."""

    def __init__(self, redis: Connection) -> None:
        self._redis = redis

    async def ensure_format(self, to_read: bool = False) -> None:
        """Record `FORMAT` in an empty or older store, and refuse a store of a later format.

        With `to_read`, an older store keeps its format.
        """
        found, epoch = await self._redis.call("HMGET", keys.FEED_MARKS, "format", "epoch")
        if found is None or epoch is None or (int(found) < FORMAT and not to_read):
            arguments = FORMAT, secrets.token_hex(4), int(not to_read)
            found = await self._redis.call(*script("ensure_format", [keys.FEED_MARKS], *arguments))
        check_format(int(found), "Redis")

    async def relay_commit(
        self, stream: str, events: Sequence[Event], before: bytes, after: bytes
    ) -> None:
        """Relay a commit's events to the feed.

        `before` and `after` are the outbox's last IDs before and after the commit. If the mark is
        at `before`, no earlier events are waiting, and the outbox need not be read.
        """
        partition = keys.partition_of(stream)
        if len(events) <= BATCH_EVENTS:
            arguments = [field for event in events for field in (0, *fields_of(event))]
            if await self._add(arguments, partition.number, before, after):
                return
        await self._relay([partition])

    async def _relay(self, partitions: Sequence[keys.Partition]) -> None:
        """Copy to the feed every event that lies past the mark in these partitions' outboxes."""
        while partitions:
            marks = await self._marks(partitions)
            backlogs = await self._redis.pipeline(
                [
                    script("backlog", [each.outbox], mark, BATCH_EVENTS)
                    for each, mark in marks.items()
                ]
            )
            partitions = []
            for (partition, mark), backlog in zip(marks.items(), backlogs, strict=True):
                if backlog:
                    events = [value for _, fields in backlog for value in (0, *fields[1::2])]
                    moved = await self._add(events, partition.number, mark, backlog[-1][0])
                    if not moved or len(backlog) == BATCH_EVENTS:
                        partitions.append(partition)

    async def read_feed(self, after: int, limit: int, wait: float = 0.0) -> FeedPage:
        block = ("XREAD", "COUNT", 1, "BLOCK", round(wait * 1000) + 1, "STREAMS", keys.FEED_LOG)
        read = script("read_feed", keys.FEED, after + 1, limit, FEED_PAGE_BYTES)
        replies = await self._redis.pipeline([(*block, after), read] if wait else [read])
        (epoch, trimmed, newest), entries = replies[-1]
        if epoch is None:  # Redis has been emptied since the store was opened
            await self.ensure_format()
            return await self.read_feed(after, limit)
        found = [_entry(*entry) for entry in entries]
        return FeedPage(epoch.decode(), int(trimmed or 0), int(newest or 0), found)

    async def restore_feed(self, page: FeedPage) -> None:
        events = [field for e in page.entries for field in (e.position, *fields_of(e.event))]
        await self._redis.call(
            "HSET", keys.FEED_MARKS, "epoch", page.epoch, "trimmed", page.trimmed
        )
        await self._add(events)

    async def append(
        self,
        events: Sequence[Event],
        collection: str = "",
        records: Mapping[str, bytes | None] | None = None,
        expected: bytes | None = None,
    ) -> bool:
        changes = [part for key, data in (records or {}).items() for part in (key, data or b"")]
        fields = [field for event in events for field in (0, *fields_of(event))]
        guard = "" if expected is None else VERSION, expected or b""
        places = *keys.FEED, keys.records(collection), keys.COLLECTIONS
        arguments = *guard, collection, len(changes), *changes, *fields
        return bool(await self._redis.call(*script("add_events", places, *arguments), durable=True))

    async def _add(
        self, fields: list[Any], outbox: Argument = "", mark: Argument = "", last: Argument = ""
    ) -> bool:
        """Add events to the feed. If they are an outbox's, move its mark, unless another has."""
        changes = () if outbox == "" else (outbox, last)
        arguments = outbox, b"" if mark in ("0-0", b"0-0") else mark, "", len(changes), *changes
        places = *keys.FEED, keys.FEED_MARKS, keys.COLLECTIONS
        return bool(await self._redis.call(*script("add_events", places, *arguments, *fields)))

    async def records(self, collection: str) -> dict[str, bytes]:
        found = await self._redis.call("HGETALL", keys.records(collection))
        return dict(zip((key.decode() for key in found[::2]), found[1::2], strict=True))

    async def collections(self) -> list[str]:
        return sorted(
            each.decode() for each in await self._redis.call("SMEMBERS", keys.COLLECTIONS)
        )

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
            if found  # an alarm may have been trimmed between the two reads
        ]

    async def sweep(self) -> None:
        await self._relay(keys.ALL)

    async def trim_feed(self, before: int) -> None:
        """Trim the feed, and also remove old outbox entries that have been relayed."""
        command = script("trim_feed", keys.FEED, max(before - 1, 0), BATCH_EVENTS)
        while await self._redis.call(*command) == BATCH_EVENTS:
            pass
        old = int((time.time() - OUTBOX_RETENTION_SECONDS) * 1000)
        marks = await self._marks(keys.ALL)
        await self._redis.pipeline(
            [
                ("XTRIM", partition.outbox, "MINID", min(old, int(mark.split("-")[0])))
                for partition, mark in marks.items()
            ]
        )

    async def bookmarks(self) -> dict[str, str]:
        texts = [each.decode() for each in await self._redis.call("HGETALL", keys.BOOKMARKS)]
        return dict(zip(texts[::2], texts[1::2], strict=True))

    async def set_bookmark(self, name: str, text: str, only_new: bool = False) -> None:
        verb = "HSETNX" if only_new else "HSET"
        await self._redis.call(*script("set_bookmark", [keys.BOOKMARKS], name, text, verb))

    async def _marks(self, partitions: Sequence[keys.Partition]) -> dict[keys.Partition, str]:
        """Read the ID of the last relayed entry of each partition's outbox."""
        marks = await self._redis.call("HMGET", keys.FEED_MARKS, *(p.number for p in partitions))
        return {p: (mark or b"0-0").decode() for p, mark in zip(partitions, marks, strict=True)}


def fields_of(event: Event) -> tuple[Argument, ...]:
    return event.stream, event.alarm_id, event.revision, event.body


def _entry(entry_id: bytes, fields: list[Any]) -> Entry:
    stream, alarm_id, revision, body = fields[1::2]
    event = Event(stream.decode(), alarm_id.decode(), int(revision), body)
    return Entry(int(entry_id.split(b"-")[0]), event)


def _event(alarm_id: str, latest: bytes) -> Event:
    """Parse a value of the hash `FEED_ALARMS`."""
    revision, stream, body = latest.split(b" ", 2)
    return Event(stream.decode(), alarm_id, int(revision), body)
