"""The key layout. Braces keep each script's keys in one Redis Cluster slot."""

from functools import lru_cache
from typing import NamedTuple

from henka.store.protocol import PARTITIONS, partition_number

FEED_LOG = "henka:{feed}:log"  # Redis stream: every event, with its position as the ID
FEED_MARKS = "henka:{feed}:marks"  # hash: format, epoch, trimmed, newest, each outbox's relayed ID
FEED_ALARMS = "henka:{feed}:alarms"  # hash: alarm id -> "REVISION STREAM BODY" of its latest event
FEED_INDEX = "henka:{feed}:index"  # sorted set: "SCOPE POSITION ID"; the scope is * or a stream
FEED = (FEED_LOG, FEED_MARKS, FEED_ALARMS, FEED_INDEX)
BOOKMARKS = "henka:{feed}:bookmarks"  # hash, in the feed's slot so that both fail over together
COLLECTIONS = "henka:{feed}:collections"  # set: the names of the collections of records


def records(collection: str) -> str:
    """Name the hash that holds a collection's records."""
    return f"henka:{{feed}}:records:{collection}"


def channel(group: str, address: str) -> str:
    return f"henka:{{feed}}:workers:{group}:{address}"


class Partition(NamedTuple):
    """The keys of a group of streams that share a cluster slot."""

    number: int
    prefix: str
    names: str  # sorted set: the names of its streams
    outbox: str  # Redis stream: its events, to be relayed to the feed
    vacancy: str  # string: the token that its streams have while they do not exist

    def head(self, name: str) -> str:
        """Name the hash of token, config, status and end (of the newest block)."""
        return f"{self.prefix}h:{name}"

    def journal(self, name: str) -> str:
        """Name the string of the rows since the snapshot. `scripts/journal.lua` has its layout."""
        return f"{self.prefix}j:{name}"

    def lease(self, name: str) -> str:
        """Name the expiring string that holds the token of the lease's holder."""
        return f"{self.prefix}l:{name}"

    def snapshot(self, name: str) -> str:
        """Name the string that holds the snapshot."""
        return f"{self.prefix}s:{name}"

    def long_history(self, name: str) -> str:
        """Name the string that holds the long history. It is absent if the stream has none."""
        return f"{self.prefix}m:{name}"

    def blocks(self, name: str) -> str:
        """Name the Redis stream of blocks. Each has rows and events, and its end as the ID."""
        return f"{self.prefix}o:{name}"

    def pieces(self, name: str) -> str:
        """Name the hash that holds the pieces of large values. Most streams have none."""
        return f"{self.prefix}p:{name}"

    def data_keys(self, name: str) -> tuple[str, ...]:
        """List the keys that hold a stream's data, in the order that the scripts expect."""
        parts = self.head, self.snapshot, self.long_history, self.journal, self.blocks
        return tuple(part(name) for part in parts)

    def all_keys(self, name: str) -> tuple[str, ...]:
        """List the keys that creating or deleting a stream touches, in the scripts' order."""
        return *self.data_keys(name), self.lease(name), self.names, self.vacancy, self.pieces(name)


def _partition(number: int) -> Partition:
    prefix = f"henka:{{{number}}}:"
    return Partition(number, prefix, f"{prefix}index", f"{prefix}out", f"{prefix}vacancy")


ALL = tuple(map(_partition, range(PARTITIONS)))


def partition_of(name: str) -> Partition:
    return ALL[partition_number(name)]


@lru_cache(2**18)  # since nearly every sample needs it
def journal_of(name: str) -> str:
    return partition_of(name).journal(name)
