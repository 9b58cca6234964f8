"""The key layout. Braces keep each script's keys in one Redis Cluster slot."""

from typing import NamedTuple
from zlib import crc32

PARTITIONS = 64  # fixed for a store's life

FEED_LOG = "henka:{feed}:log"  # stream: every event, with its position as the ID
FEED_MARKS = "henka:{feed}:marks"  # hash: format, epoch, trimmed, newest, each outbox's relayed ID
FEED_ALARMS = "henka:{feed}:alarms"  # hash: alarm id -> "REVISION STREAM BODY" of its latest event
FEED_INDEX = "henka:{feed}:index"  # sorted set: "SCOPE POSITION ID"; the scope is * or a stream
FEED = (FEED_LOG, FEED_MARKS, FEED_ALARMS, FEED_INDEX)
BOOKMARKS = "henka:{feed}:bookmarks"  # hash. In the feed's slot, so that both fail over as one.


class Partition(NamedTuple):
    number: int
    prefix: str
    names: str  # sorted set: its streams
    outbox: str  # stream: its events, on their way to the feed
    vacancy: str  # string: the token of its streams that do not exist

    def head(self, name: str) -> str:
        """Hash: token, snapshot_token, config, status, end (of the newest block)."""
        return f"{self.prefix}h:{name}"

    def journal(self, name: str) -> str:
        """List: the token and rows of each commit since the snapshot."""
        return f"{self.prefix}j:{name}"

    def lease(self, name: str) -> str:
        """String that expires: a token."""
        return f"{self.prefix}l:{name}"

    def snapshot(self, name: str) -> str:
        """String."""
        return f"{self.prefix}s:{name}"

    def long_history(self, name: str) -> str:
        """String, or absent if the stream has none."""
        return f"{self.prefix}m:{name}"

    def blocks(self, name: str) -> str:
        """Stream: rows and events, with the block's end as the ID."""
        return f"{self.prefix}o:{name}"

    def contents(self, name: str) -> tuple[str, ...]:
        parts = self.head, self.snapshot, self.long_history, self.journal, self.blocks
        return tuple(part(name) for part in parts)

    def everything(self, name: str) -> tuple[str, ...]:
        return *self.contents(name), self.lease(name), self.names, self.vacancy


def _partition(number: int) -> Partition:
    prefix = f"henka:{{{number}}}:"
    return Partition(number, prefix, f"{prefix}index", f"{prefix}out", f"{prefix}vacancy")


ALL = tuple(map(_partition, range(PARTITIONS)))


def partition_of(name: str) -> Partition:
    return ALL[crc32(name.encode()) % PARTITIONS]
