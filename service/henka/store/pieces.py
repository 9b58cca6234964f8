"""Stores a checkpoint's large values in pieces, since a store serves nobody while it copies one.

The pieces are written one at a time before the checkpoint, which then holds only references. So a
commit is still applied whole or not at all.

A stream has at most one pending checkpoint, whose pieces are not yet committed. The first piece of
another removes them, and so does any other checkpoint, so failed attempts do not pile up. A
checkpoint also removes the pieces of the values that it replaces or trims.
"""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from henka.store.protocol import Block, Checkpoint, Commit, Stored, StoreUnavailableError

PIECE_BYTES = 2**18
UNBORN_SECONDS = 600  # for which the pieces of a stream that does not exist yet are kept
READ_ATTEMPTS = 5
_MARK = b"\xff\xff\xff\xff\xff\xff\xff\x7f pieces "  # begins a reference


class Place(NamedTuple):
    """Identifies a piece among those of its stream."""

    owner: str  # its checkpoint's token, in hexadecimal
    what: str  # rows, events, snapshot or long
    end: int  # of its checkpoint's block
    number: int

    def __str__(self) -> str:
        return " ".join(map(str, self))


# Writes a piece, which may be its checkpoint's first. Returns False if that can no longer apply.
Put = Callable[[Commit, Place, bytes, bool], Awaitable[bool]]
Get = Callable[[str, Place], Awaitable[bytes | None]]


def count_pieces(change: Checkpoint) -> int:
    """Count the pieces that a checkpoint refers to. It applies only if the store has them all."""
    references = (each for each in _values(change).values() if each.startswith(_MARK))
    return sum(int(each.rpartition(b" ")[2]) for each in references)


async def staged(commit: Commit, put: Put) -> Commit:
    """Write a commit's large values, and return it with references in their place."""
    if not isinstance(change := commit.change, Checkpoint):
        return commit
    values, is_first, is_wanted = _values(change), True, True
    for what, value in values.items():
        if len(value) > PIECE_BYTES or value.startswith(_MARK):
            starts = range(0, len(value), PIECE_BYTES)
            after_last = Place(commit.token.hex(), what, change.block.end, len(starts))
            values[what] = _MARK + str(after_last).encode()
            for number, start in enumerate(starts):
                place, piece = (
                    after_last._replace(number=number),
                    value[start : start + PIECE_BYTES],
                )
                is_first, is_wanted = False, is_wanted and await put(commit, place, piece, is_first)
    if is_first:
        return commit
    block, long = Block(change.block.end, values["rows"], values["events"]), values["long"]
    change = replace(
        change, block=block, snapshot=values["snapshot"], long_history=change.long_history and long
    )
    return commit._replace(change=change)


async def read_whole(read: Callable[[], Awaitable[Stored | None]], get: Get) -> Stored | None:
    """Read a stream and its pieces. Start again if a checkpoint removes some in between."""
    for _ in range(READ_ATTEMPTS):
        if (stored := await read()) is None:
            return None
        with suppress(_GoneError):
            return await _resolved(stored, get)
    raise StoreUnavailableError("the stream keeps changing while it is read")


class _GoneError(Exception):
    pass


async def _resolved(stored: Stored, get: Get) -> Stored:
    async def whole(value: bytes) -> bytes:
        if not value.startswith(_MARK):
            return value
        owner, what, end, count = value.removeprefix(_MARK).decode().split()
        places = (Place(owner, what, int(end), number) for number in range(int(count)))
        found = [await get(stored.head.name, place) for place in places]
        if None in found:
            raise _GoneError
        return b"".join(filter(None, found))

    return Stored(
        stored.head,
        stored.snapshot and await whole(stored.snapshot),
        [Block(e.end, await whole(e.rows), await whole(e.events)) for e in stored.blocks],
        stored.journal,
        await whole(stored.long_history),
    )


def _values(change: Checkpoint) -> dict[str, bytes]:
    return {
        "rows": change.block.rows,
        "events": change.block.events,
        "snapshot": change.snapshot,
        "long": change.long_history or b"",
    }
