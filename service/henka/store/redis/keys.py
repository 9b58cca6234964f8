"""The key layout. Braces keep each script's keys in one Redis Cluster slot."""

from typing import NamedTuple
from zlib import crc32

PARTITIONS = 64  # fixed for a store's life

FEED_LOG = "henka:{feed}:log"  # stream: every event, with its position as the ID
FEED_MARKS = "henka:{feed}:marks"  # hash: format, epoch, trimmed, newest, each outbox's relayed ID
FEED_ALARMS = "henka:{feed}:alarms"  # hash: alarm id -> "STREAM BODY" of its latest event
FEED_INDEX = "henka:{feed}:index"  # sorted set: "SCOPE POSITION ID"; the scope is * or a stream
FEED = (FEED_LOG, FEED_MARKS, FEED_ALARMS, FEED_INDEX)


class StreamKeys(NamedTuple):
    head: str  # hash: token, snapshot_token, config, status, end (of the newest block)
    snapshot: str  # string
    journal: str  # list: token and rows of each commit since the snapshot
    blocks: str  # stream: rows and events, with the block's end as the ID
    lease: str  # string that expires: a token
    names: str  # sorted set: the partition's streams
    outbox: str  # stream: the partition's events, on their way to the feed


def partition_of(name: str) -> int:
    return crc32(name.encode()) % PARTITIONS


def names_key(partition: int) -> str:
    return f"henka:{{{partition}}}:index"


def outbox_key(partition: int) -> str:
    return f"henka:{{{partition}}}:out"


def stream_keys(name: str) -> StreamKeys:
    partition = partition_of(name)
    head, snapshot, journal, blocks, lease = (
        f"henka:{{{partition}}}:{kind}:{name}" for kind in "hsjol"
    )
    return StreamKeys(
        head, snapshot, journal, blocks, lease, names_key(partition), outbox_key(partition)
    )
