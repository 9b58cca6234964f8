"""Tracks the observations being sent to one stream, and finds the index at which they belong."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from henka.client.errors import ServerError
from henka.client.steps import Server, Steps
from henka.schema.alarms import Alarm
from henka.schema.batch import MAX_ROWS, Batch
from henka.schema.matching import find_repeat
from henka.schema.names import NAME, NAME_RULE
from henka.schema.observations import is_timed, listed, make_rows
from henka.schema.times import UNTIMED, from_micros, to_micros

MAX_EXACT_MICROS = 2**32 * 10**6  # the year 2106


@dataclass
class Receipt:
    """The outcome of sending observations to one stream."""

    stream: str
    accepted: int = 0
    duplicates: int = 0  # observations that the stream already held
    too_old: int = 0  # observations skipped because they are older than the server retains
    count: int = 0  # the stream's number of observations afterwards
    alarms: list[Alarm] = field(default_factory=list)  # alarms and revisions, in order


@dataclass
class StreamEnd:
    """A stream's count and newest time, as this client last saw them."""

    count: int
    time: int

    @classmethod
    def of(cls, conflict: dict[str, Any]) -> "StreamEnd":
        """Read a stream's end from the body of a 409 response."""
        time = conflict["newest_time"]
        return cls(conflict["count"], to_micros(datetime.fromisoformat(time)) if time else UNTIMED)


@dataclass
class Producer:
    """The name sent as `Henka-Producer`. No two unfinished deliveries have the same one."""

    name: str


@dataclass
class Upload:
    """A batch that is being sent to one stream, in as many requests as it needs."""

    name: str
    batch: Batch
    start: int | None = None  # the stream's index for its first row, once that is known
    backfill: bool = False
    progress: Callable[[int], None] | None = None
    is_new: bool = False  # whether a row at the stream's newest time is new, rather than a retry
    appends: bool = False  # whether it goes at the end, wherever that is, so `start` may move
    producer: Producer | None = None  # once it has been tried
    unconfirmed: int = 0  # rows that an unanswered request may have added
    done: int = 0  # rows that have been delivered or skipped
    error: ServerError | None = None
    receipt: Receipt = field(init=False)

    def __post_init__(self) -> None:
        self.receipt = Receipt(checked_name(self.name))

    @property
    def is_pending(self) -> bool:
        return self.done < len(self.batch.rows) and not self.error

    def entry(self, start_index: int, size: int) -> dict[str, Any]:
        """Build an entry of `POST /v1/observations` from the next `size` rows at most."""
        rows, names = self.batch
        rows = rows[self.done :][: min(size, MAX_ROWS) if rows["value"].ndim > 1 else size]
        entry = {"name": self.name, "start_index": start_index, "values": listed(rows)}
        if is_timed(rows):
            entry["timestamps"] = _listed_times(rows["time"])
        extras = {"channels": names, "backfill": self.backfill}
        return entry | {key: value for key, value in extras.items() if value}

    def take_over(self, failed: "Upload") -> None:
        """Begin where an upload was given up, so that rows which it left count as repeats."""
        if failed.appends and failed.start is not None and not is_timed(self.batch.rows):
            self.start, self.appends = failed.start + failed.done, True
            self.producer, self.unconfirmed = failed.producer, failed.unconfirmed

    def advance(self, rows: int) -> None:
        self.done += rows
        if self.progress:
            self.progress(rows)

    def place(self, end: StreamEnd, server: Server) -> Steps[None]:
        """Set `start` so that the remaining rows follow the stream's end.

        If their times overlap the stream's, locate them among its observations instead.
        """
        rest = self.batch.rows[self.done :]
        first = rest["time"].item(0)
        self.appends = UNTIMED in (first, end.time) or first + self.is_new > end.time
        index = end.count if self.appends else (yield from self._index_by_time(end, server))
        self.start = index - self.done

    def skip_expired_rows(self, server: Server) -> Steps[bool]:
        """Skip the rows that the server no longer retains, and return whether any were skipped.

        None are skipped unless later rows remain, which the server can compare with its own.
        """
        assert self.start is not None
        oldest = (yield from self._history(server, start_index=0, limit=1))["start_index"]
        too_old = oldest - self.start - self.done
        if not 0 < too_old < len(self.batch.rows) - self.done:
            return False
        self.receipt.too_old += too_old
        self.advance(too_old)
        return True

    def _index_by_time(self, end: StreamEnd, server: Server) -> Steps[int]:
        """Find the stream's index for the next row, by matching against the retained rows.

        A wrong guess is safe, since the server compares every row that overlaps.
        """
        page = yield from self._history(server, limit=100_000)
        rows = self.batch.aligned_to(tuple(page["channels"] or ()))[self.done :]
        held = make_rows(page["values"], list(map(datetime.fromisoformat, page["timestamps"])))
        first, times, skipped = int(page["start_index"]), rows["time"], 0
        if first and times[0] <= held["time"][0]:  # the rows may begin before what is retained
            skipped = min(int(times.searchsorted(held["time"][0], "right")), len(times) - 1)
        at, length = find_repeat(rows[skipped:], held)
        return max(first + at - skipped, 0) if length else end.count

    def _history(self, server: Server, **params: int) -> Steps[Any]:
        path = f"/v1/streams/{self.name}/observations"
        return (yield from server.call("GET", path, params=params)).body


def _listed_times(micros: NDArray[np.int64]) -> list[Any]:
    """Write times as Unix seconds, which is quickest, unless those would lose a microsecond."""
    if np.abs(micros).max() < MAX_EXACT_MICROS:
        return list((micros / 1e6).tolist())
    return [from_micros(each).isoformat() for each in micros.tolist()]


def checked_name(name: str) -> str:
    if not re.fullmatch(NAME, name):
        raise ValueError(f"a stream's name {NAME_RULE}")
    return name
