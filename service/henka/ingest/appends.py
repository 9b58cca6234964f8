"""A request's rows for many streams of one channel, as arrays."""

import struct
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from hashlib import blake2b
from itertools import compress
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic_core import to_json

from henka.schema.batch import Batch
from henka.schema.observations import Rows, row_type, width_of

MAX_ROWS = 256  # for one stream, since appends are worked on in the event loop
ANY_INDEX, NOBODY, NO_DEFAULTS = -1, 0, -1  # no stream has the last
# What can come of an append, beside its stream's new count. Another replica's rows are passed over.
NOT_TAKEN, FAILED, PASSED_OVER = 0, -1, -2
AHEAD_SECONDS = 600.0  # a series' sample that is further ahead of the server's clock is in doubt
# The conditions under which one stream takes its rows.
TERMS = np.dtype(
    [
        ("rows", "<i8"),  # how many. With none, the stream's change is left to its intake.
        ("start_index", "<i8"),  # or ANY_INDEX
        ("producer", "<i8"),  # its `key_of`, or NOBODY
        ("defaults", "<i8"),  # for a series, the `key_of_defaults` of its rules; for a post, NOBODY
        ("backfill", "<i8"),
        ("replica", "<i8"),  # for a series, the `key_of` of the one that sends it, or NOBODY
        ("reset_time", "<i8"),  # when a counter last began at 0, or 0 if that is not known
    ]
)
_PACKED_TERMS = struct.Struct("<7q")
NO_TERMS = bytes(TERMS.itemsize)


class Appends(NamedTuple):
    """Rows that are expected simply to follow those that their streams hold."""

    names: list[str]
    packed_terms: bytes  # of `TERMS`, one for each name
    packed_rows: bytes  # of one stream after another

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        names, terms, rows = zip(*parts, strict=True)
        return cls([name for each in names for name in each], b"".join(terms), b"".join(rows))

    @property
    def terms(self) -> NDArray[np.void]:
        return np.frombuffer(self.packed_terms, TERMS)

    @property
    def rows(self) -> Rows:
        return np.frombuffer(self.packed_rows, row_type(1))

    def only(self, chosen: NDArray[np.bool_]) -> Self:
        """Select the streams that a mask chooses."""
        terms = self.terms
        return type(self)(
            list(compress(self.names, chosen.tolist())),
            terms.compress(chosen).tobytes(),
            self.rows.compress(chosen.repeat(terms["rows"])).tobytes(),
        )

    def in_parts(self, streams: int, rows: int) -> Sequence[Self]:
        """Divide into parts of up to so many streams, and about so many rows."""
        if len(self.names) <= streams and len(self.rows) <= rows:
            return [self]
        terms, parts = self.terms, []
        firsts = np.concatenate([[0], terms["rows"].cumsum()])
        start = 0
        while start < len(terms):
            stop = min(start + streams, int(firsts.searchsorted(firsts[start] + rows)), len(terms))
            packed = terms[start:stop].tobytes(), self.rows[firsts[start] : firsts[stop]].tobytes()
            parts.append(type(self)(self.names[start:stop], *packed))
            start = stop
        return parts


def is_appendable(batch: Batch) -> bool:
    return not batch.names and width_of(batch.rows) == 1 and len(batch.rows) <= MAX_ROWS


def terms_of(rows: int, start_index: int | None, backfill: bool, producer: str) -> bytes:
    """Pack the terms under which a post's rows are appended."""
    start = ANY_INDEX if start_index is None else start_index
    return _PACKED_TERMS.pack(rows, start, key_of(producer), NOBODY, backfill, NOBODY, 0)


@lru_cache(1024)
def terms_of_series(defaults: int, replica: str) -> bytes:
    """Pack those terms of a series that are the same in every request."""
    return _PACKED_TERMS.pack(0, ANY_INDEX, NOBODY, defaults, False, key_of(replica), 0)


def read_terms(packed: bytes) -> tuple[int | None, bool]:
    """Read back a post's `start_index` and `backfill`."""
    _, start, _, _, backfill, *_ = _PACKED_TERMS.unpack(packed)
    return None if start == ANY_INDEX else start, bool(backfill)


@lru_cache(1024)
def key_of(text: str) -> int:
    """Reduce a text to a number that is the same in every process. An empty one gives NOBODY."""
    digest = blake2b(text.encode(), digest_size=7).digest()
    return int.from_bytes(digest) + 1 if text else NOBODY


def key_of_defaults(defaults: Mapping[str, Any]) -> int:
    return key_of(to_json(sorted(defaults.items())).decode())
