"""What Henka asks of a store. Nothing above this module knows which one is in use.

A store keeps opaque bytes. Each stream has a head, a snapshot, a journal of the commits since that
snapshot, blocks of retained observations up to it, and its long history. The feed is one log for
all streams.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

# Of the keys, the tables and a backup's lines. Raise it with any change to them, and add the
# migration. The bytes in them have formats of their own, in `henka.formats`.
FORMAT = 2
EVERYTHING = 2**40  # a length that no stream retains
ABSENT = b""  # as a token: that of any stream that does not exist


class StoreError(Exception):
    """The store cannot be used as it is. The message says why."""


class StoreUnavailableError(StoreError):
    """The store did not answer, or refused for now. A commit may have been applied or not."""


@dataclass(frozen=True, slots=True)
class Event:
    """An alarm or a revision of one. Its body may also be of a type that a later release adds."""

    stream: str
    alarm_id: str
    revision: int
    body: bytes


@dataclass(frozen=True, slots=True)
class Block:
    """Retained observations, and the events that they raised."""

    end: int  # the index after its last observation
    rows: bytes
    events: bytes


@dataclass(frozen=True, slots=True)
class Checkpoint:
    """Replaces a stream's configuration and snapshot, and empties its journal into a block."""

    config: bytes
    snapshot: bytes
    block: Block  # not kept if it has no rows
    keep_from: int  # blocks that end at or before this index go
    events: Sequence[Event] = ()
    long_history: bytes | None = None  # None leaves it as it is


class Commit(NamedTuple):
    """One atomic change. A stream's first is a checkpoint."""

    name: str
    expected: bytes
    token: bytes  # unique, never a counter: counts repeat after a rollback or a delete
    status: bytes
    change: Checkpoint | bytes  # bytes are rows for the journal


@dataclass(frozen=True, slots=True)
class Head:
    name: str
    token: bytes
    config: bytes
    status: bytes


@dataclass(frozen=True, slots=True)
class Stored:
    """Part of a stream, as it stood at one moment."""

    head: Head
    snapshot: bytes | None
    blocks: Sequence[Block]  # oldest first
    journal: Sequence[bytes]
    long_history: bytes = b""  # it comes with the snapshot


@dataclass(frozen=True, slots=True)
class Entry:
    """An event in the feed. Positions are Unix microseconds, made strictly increasing."""

    position: int
    event: Event


@dataclass(frozen=True, slots=True)
class FeedPage:
    epoch: str  # positions from another epoch mean nothing in this feed
    trimmed: int  # the newest position that retention removed, or 0
    newest: int  # the newest position ever written, or 0
    entries: Sequence[Entry]


class Store(Protocol):
    """Any number of processes may share a store. Any method may raise `StoreError`."""

    async def open(self, to_read: bool = False) -> list[str]:
        """Connect, bring a new or older store to `FORMAT`, and refuse a store of a later format.

        This takes no longer for a large store, and several processes may do it at once. It returns
        warnings for the operator. `to_read` refuses a new store, takes an unsafe one, and leaves an
        older one such that its own release can still open it.
        """

    async def close(self) -> None: ...

    async def ping(self) -> None:
        """Raise unless the store answers and would take a commit."""

    async def commit(self, *commits: Commit) -> Sequence[bool]:
        """Apply each whole if its stream's token is `expected` and no other holds its lease.

        Otherwise apply none of that one, and give False for it. No two may name one stream.
        Events enter the feed in the order given: before this returns or, if the process dies
        first, at the next `sweep`. One whose alarm has reached its revision there is left out.
        """

    async def vacancy(self, name: str) -> bytes:
        """The token that the stream has while it does not exist. Deleting it changes that."""

    async def lease(self, name: str, token: bytes, seconds: float) -> bool:
        """Reserve a stream for the commit of `token`, unless another token has reserved it.

        A name that no stream can have reserves a job, such as sending to one webhook.
        """

    async def load(self, name: str, known: bytes, rows: int) -> Stored | None:
        """What a holder of the token `known` lacks.

        That is only the journal after `known`, with no snapshot, if it is the token of the
        snapshot's commit or a later one. Otherwise it is the snapshot (empty if lost), the long
        history, the blocks with the last `rows` observations before it, and the whole journal.
        """

    async def retained(self, name: str, start: int, length: int) -> Stored | None:
        """The blocks that hold `length` observations from `start`, or from the oldest if later.

        The whole journal comes too.
        """

    async def head(self, name: str) -> Head | None: ...

    async def heads(self, prefix: str, after: str, limit: int) -> list[Head]:
        """The first streams, by name, that start with `prefix` and sort after `after`."""

    async def count_streams(self) -> int: ...

    async def delete(self, name: str, token: bytes | None = None) -> bool:
        """Remove a stream, but not its alarms, if it exists and has this token or any."""

    async def read_feed(self, after: int, limit: int, wait: float = 0.0) -> FeedPage:
        """If there is no entry past `after`, wait up to `wait` seconds for one."""

    async def restore_feed(self, page: FeedPage) -> None:
        """Take another feed's epoch, and those of its entries that are past the newest here."""

    async def alarm(self, alarm_id: str) -> Event | None:
        """An alarm's latest event."""

    async def alarms(self, stream: str | None, before: int, limit: int) -> list[Entry]:
        """Each alarm's latest event at the position of its first, newest first."""

    async def sweep(self) -> None:
        """Bring into the feed any events that a dead process committed."""

    async def trim_feed(self, before: int) -> None:
        """Remove the events, and the alarms first raised, before a position."""

    async def bookmarks(self) -> dict[str, str]:
        """Small named texts, such as each webhook's cursor."""

    async def set_bookmark(self, name: str, text: str, only_new: bool = False) -> None:
        """An empty text removes it."""


def check_format(found: int, where: str) -> None:
    """Refuse a format that only a later release can read."""
    if not 1 <= found <= FORMAT:
        raise StoreError(
            f"{where} holds Henka data of format {found}, and this release reads up to {FORMAT}. "
            "Upgrade Henka, or name another store."
        )
