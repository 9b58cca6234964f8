"""The interface that every store implements. Its callers never know which store is in use.

A store keeps opaque bytes. Each stream has a head, a snapshot of its detector, a journal of the
rows since that snapshot, blocks of the observations retained from before it, and a long history.
The feed is one ordered log of the events of all streams. Beside it lie records, in named
collections, for state that must change together with the feed.

Writes use optimistic concurrency. Each commit gives its stream a new random token, and applies only
if the stream still has the token that the commit expects. Most rows come as extensions, which are
commits cut down to what a store can do for thousands of streams at once.
"""

from collections.abc import AsyncGenerator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

# The version of the Redis keys, the SQLite tables and a backup's lines. Raise it with any change to
# them, and add a migration. The bytes that they hold have their own formats, in `henka.formats`.
FORMAT = 2
ALL_ROWS = 2**40  # more observations than any stream retains, for reading them all
FEED_PAGE_BYTES = 2**18
VERSION = "version"  # the key of the record that guards a collection
PARTITIONS = 64  # groups of streams. This must not change during a store's life.
EVERYONE = "all"  # the address of all workers
TOKEN_BYTES, PATCH_BYTES = 16, 64
# One stream's extension: its expected token, the bytes of rows that its journal has under that
# token and that are added, and its status patch, which is never all zeros.
EXTENSION = np.dtype(
    [
        ("expected", f"V{TOKEN_BYTES}"),
        ("held", "<u4"),
        ("added", "<u4"),
        ("patch", f"V{PATCH_BYTES}"),
    ]
)
ABSENT = b""  # as an expected token, it matches any stream that does not exist


class StoreError(Exception):
    """The store cannot be used in its present state. The message says why."""


class StoreUnavailableError(StoreError):
    """The store did not answer, or refused for now. A commit may or may not have been applied."""


@dataclass(frozen=True, slots=True)
class Event:
    """An alarm or a revision of one, or else what `formats.incidents` describes."""

    stream: str
    alarm_id: str
    revision: int
    body: bytes


@dataclass(frozen=True, slots=True)
class Block:
    """Retained observations, and the events that they raised, with the detector's readings."""

    end: int  # the index after its last observation
    rows: bytes
    events: bytes


@dataclass(frozen=True, slots=True)
class Checkpoint:
    """A change that replaces a stream's config and snapshot, and moves its journal into a block."""

    config: bytes
    snapshot: bytes
    block: Block  # not stored if it has no rows
    keep_from: int  # blocks that end at or before this index are deleted
    events: Sequence[Event] = ()  # to add to the feed
    long_history: bytes | None = None  # None keeps the stored one


class Commit(NamedTuple):
    """One atomic change to a stream. A stream's first commit must be a checkpoint."""

    name: str
    expected: bytes  # the token that the stream must have for the commit to apply
    # The stream's new token, of `TOKEN_BYTES`. It is unique, and never a counter: counts repeat
    # after a rollback or a delete.
    token: bytes
    status: bytes  # replaces the head's status
    change: Checkpoint | bytes  # bytes are rows to append to the journal


class Extensions(NamedTuple):
    """Rows for the journals of many streams, each of which has had a commit in this format."""

    names: Sequence[str]  # no two alike
    token: bytes  # the new one of them all
    records: NDArray[np.void]  # of `EXTENSION`
    rows: NDArray[np.uint8]  # of one stream after another

    def only(self, places: Sequence[int]) -> Self:
        """Select the streams at these positions, which are in order."""
        if len(places) == len(self.names):
            return self
        chosen = np.zeros(len(self.names), bool)
        chosen[places] = True
        rows = self.rows[chosen.repeat(self.records["added"])]
        return type(self)([self.names[i] for i in places], self.token, self.records[chosen], rows)


@dataclass(frozen=True, slots=True)
class Head:
    """A stream's small record, which can be read without loading its detector.

    `config` changes only with a checkpoint. `status` is the last commit's, followed by the patch of
    the last extension since, if any.
    """

    name: str
    token: bytes
    config: bytes
    status: bytes


@dataclass(frozen=True, slots=True)
class Stored:
    """The parts of a stream that a read asked for, all from the same moment."""

    head: Head
    snapshot: bytes | None  # None if it was not read
    blocks: Sequence[Block]  # oldest first
    journal: Sequence[bytes]  # rows, in any number of parts
    long_history: bytes = b""  # read only together with the snapshot


@dataclass(frozen=True, slots=True)
class Entry:
    """An event in the feed. Positions are Unix microseconds, made strictly increasing."""

    position: int
    event: Event


@dataclass(frozen=True, slots=True)
class FeedPage:
    """Consecutive entries of the feed, with the feed's bounds when they were read."""

    epoch: str  # a random ID of this feed; positions from another epoch mean nothing in it
    trimmed: int  # the newest position that retention removed, or 0
    newest: int  # the newest position ever written, or 0
    entries: Sequence[Entry]

    @property
    def is_last(self) -> bool:
        return not self.entries or self.entries[-1].position >= self.newest


class Messenger(Protocol):
    """Passes messages between the workers that share a store. Both may raise `StoreError`."""

    def listen(self, address: str) -> AsyncGenerator[bytes]:
        """Yield an empty message once ready, and then those for this address and for `EVERYONE`.

        One sender's messages come in order. None is lost unless this raises.
        """

    async def send(self, address: str, message: bytes) -> bool:
        """Send a message. Return False if nobody listens there, and then nobody has got it."""


class Store(Protocol):
    """Storage that any number of processes may share. Any method may raise `StoreError`."""

    @property
    def messenger(self) -> Messenger: ...

    async def open(self, to_read: bool = False) -> list[str]:
        """Connect, bring a new or older store to `FORMAT`, and refuse a store of a later format.

        Return warnings for the operator. Opening takes no longer for a large store, and several
        processes may do it at once.

        With `to_read`, refuse a store that does not exist yet, accept one whose configuration is
        unsafe for writing, and leave an older one such that its own release can still open it.
        """

    async def close(self) -> None: ...

    async def ping(self) -> None:
        """Raise unless the store answers and would accept a commit."""

    async def commit(self, *commits: Commit) -> Sequence[bool]:
        """Apply each commit atomically, and return for each whether it was applied.

        A commit applies if its stream's token is `expected` and no other token holds the stream's
        lease. Otherwise it changes nothing. No two commits may name the same stream.

        Events enter the feed in the order given, before this returns or, if the process dies first,
        at the next `sweep`. An event is left out if the feed already has that revision of its
        alarm, or a later one.

        If the store has replicas, this returns once one has the commit and all before it. So do
        `append` and `delete`.
        """

    async def extend(self, extensions: Extensions) -> Sequence[int]:
        """Apply each extension as a commit would be. Return the positions of those refused.

        A lease refuses any extension, and may go on doing so until the stream's next commit.
        """

    async def vacancy(self, name: str) -> bytes:
        """Return the token that a stream has while it does not exist. A deletion renews it."""

    async def lease(self, name: str, token: bytes, seconds: float) -> bool:
        """Reserve a stream for the commit of `token`. Return False if another token holds it.

        A name that is invalid for a stream can be used to reserve a job, such as sending to one
        webhook.
        """

    async def load(self, name: str, rows: int) -> Stored | None:
        """Read what is needed to restore a stream's detector, or None if there is no such stream.

        That is the snapshot (empty if it is lost), the long history, the blocks with the last
        `rows` observations before the snapshot, and the journal.
        """

    async def retained(self, name: str, start: int, length: int) -> Stored | None:
        """Read the blocks that hold `length` observations from `start`, and the whole journal.

        If `start` is no longer retained, begin at the oldest observation that is.
        """

    async def head(self, name: str) -> Head | None: ...

    async def heads(self, prefix: str, after: str, limit: int) -> list[Head]:
        """List, in order, the first streams whose names start with `prefix` and follow `after`."""

    async def count_streams(self) -> int: ...

    async def delete(self, name: str, token: bytes | None = None) -> bool:
        """Remove a stream, but not its alarms, and return whether it was removed.

        If `token` is given, remove the stream only if it still has that token.
        """

    async def read_feed(self, after: int, limit: int, wait: float = 0.0) -> FeedPage:
        """Read the entries past position `after`. If there are none, wait up to `wait` seconds.

        A page may end before `limit`, once its events' bodies have reached `FEED_PAGE_BYTES`.
        """

    async def append(
        self,
        events: Sequence[Event],
        collection: str = "",
        records: Mapping[str, bytes | None] | None = None,
        expected: bytes | None = None,
    ) -> bool:
        """Add events to the feed as a commit does, and set a collection's records, atomically.

        None removes a record. If `expected` is given, do nothing and return False unless that is
        the collection's record `VERSION`, which is empty while there is none.
        """

    async def records(self, collection: str) -> dict[str, bytes]: ...

    async def collections(self) -> list[str]:
        """List the collections that have, or have had, records."""

    async def restore_feed(self, page: FeedPage) -> None:
        """Adopt another feed's epoch, and append its entries that are newer than any here."""

    async def alarm(self, alarm_id: str) -> Event | None:
        """Return an alarm's latest event, or None if the alarm is unknown."""

    async def alarms(self, stream: str | None, before: int, limit: int) -> list[Entry]:
        """List the alarms first raised before a position, newest first.

        Each entry has the alarm's latest event, and the position of its first.
        """

    async def sweep(self) -> None:
        """Add to the feed any events that a process committed, but died before relaying."""

    async def trim_feed(self, before: int) -> None:
        """Remove the events before a position, and the alarms that were first raised before it."""

    async def bookmarks(self) -> dict[str, str]:
        """Return all bookmarks, which are small named texts such as each webhook's cursor."""

    async def set_bookmark(self, name: str, text: str, only_new: bool = False) -> None:
        """Set a bookmark, or remove it if the text is empty. `only_new` prevents overwriting."""


def partition_number(name: str) -> int:
    return crc32(name.encode()) % PARTITIONS


def check_format(found: int, where: str) -> None:
    """Refuse a format that only a later release can read."""
    if not 1 <= found <= FORMAT:
        raise StoreError(
            f"{where} holds Henka data of format {found}, and this release reads up to {FORMAT}. "
            "Upgrade Henka, or name another store."
        )
