"""The recent observations, from which seasons are learnt and alarms described."""

from typing import Self

import numpy as np
from numpy.typing import NDArray

from henka.schema.observations import Rows, row_type, width_of
from henka.schema.times import UNTIMED

HISTORY = 8192
EARLIER = 24
SPARE = 512
TAIL_BYTES = 4096
POINT = np.dtype([("index", "<i8"), *row_type(1).descr])

Indexed = NDArray[np.void]  # observations that are not missing, with their indices


class ShedError(Exception):
    """The history was shed to save memory, and is now needed."""


class _Filed:
    """The last `HISTORY` rows, and one channel's last few values before those."""

    def __init__(self, end: int, rows: Rows, earlier: Indexed, room: Rows) -> None:
        self.end, self.rows, self.earlier = end, rows, earlier
        # An array that begins with `rows` and has room after them. The first to extend takes it.
        self._room = [room]

    def extended(self, new: Rows) -> Self:
        held, total, earlier = len(self.rows), len(self.rows) + len(new), self.earlier
        array = self._take_room()
        if len(array) < total:
            array = _with_room(self.rows, total)
        array[held:total].view(np.int64)[:] = np.frombuffer(new.tobytes(), np.int64)
        excess = max(total - HISTORY, 0)
        if excess and width_of(new) == 1:
            leaving = _points(array[:excess], self.end - held)[-EARLIER:]
            earlier = np.frombuffer(earlier.tobytes() + leaving.tobytes(), POINT)[-EARLIER:]
        if excess > 2 * SPARE:  # or a long batch would stay in memory
            array, excess, total = _with_room(array[excess:total], HISTORY), 0, HISTORY
        return type(self)(self.end + len(new), array[excess:total], earlier, array[excess:])

    def _take_room(self) -> Rows:
        try:
            return self._room.pop()
        except IndexError:
            return self.rows


class History:
    """Each step gives a new one. Most observations need no look back, so a few wait as bytes."""

    __slots__ = ("_filed", "_tail", "end", "held", "newest_time")

    def __init__(
        self, end: int, held: int, newest_time: int, filed: _Filed | None, tail: bytes = b""
    ) -> None:
        self.end = end  # the index of the next observation
        self.held = held  # how many rows
        self.newest_time = newest_time
        self._filed, self._tail = filed, tail

    @classmethod
    def of(cls, end: int, rows: Rows, earlier: Indexed) -> Self:
        """With a copy of the last rows."""
        rows = rows[-HISTORY:]
        newest_time = rows["time"].item(-1) if len(rows) else UNTIMED
        array = _with_room(rows, len(rows))
        return cls(end, len(rows), newest_time, _Filed(end, array[: len(rows)], earlier, array))

    @classmethod
    def empty(cls, channels: int, end: int) -> Self:
        return cls.of(end, np.empty(0, row_type(channels)), np.empty(0, POINT))

    def extended(self, new: Rows) -> Self:
        if not (count := len(new)):
            return self
        if self._filed is None:
            filed, tail = None, b""
        elif len(self._tail) + new.nbytes <= TAIL_BYTES:
            filed, tail = self._filed, self._tail + new.tobytes()
        else:
            filed, tail = self._whole().extended(new), b""
        held = min(self.held + count, HISTORY)
        return type(self)(self.end + count, held, new["time"].item(-1), filed, tail)

    def shed(self) -> Self:
        """Without its rows. Whatever asks for them gets `ShedError`."""
        return type(self)(self.end, self.held, self.newest_time, None)

    @property
    def is_shed(self) -> bool:
        return self._filed is None

    @property
    def rows(self) -> Rows:
        """The last `HISTORY`, which a store keeps among its retained observations."""
        return self._whole().rows

    @property
    def earlier(self) -> Indexed:
        """One channel's last few values before the rows, so that no gap hides its old regime."""
        return self._whole().earlier

    @property
    def start(self) -> int:
        return self.end - self.held

    @property
    def size_bytes(self) -> int:
        """At most, until its next snapshot."""
        if self._filed is None:
            return 0
        return (self.held + min(self.held + SPARE, 3 * SPARE)) * self._filed.rows.itemsize

    def _whole(self) -> _Filed:
        if self._filed is None:
            raise ShedError
        if self._tail:
            new = np.frombuffer(self._tail, self._filed.rows.dtype)
            self._filed, self._tail = self._filed.extended(new), b""
        return self._filed

    def points(self, window: range, channel: int | None = None) -> Indexed:
        """Those in the window, of the one channel or of one among several."""
        first, stop = (min(max(i - self.start, 0), HISTORY) for i in (window.start, window.stop))
        points = _points(self.rows[first:stop], self.start + first, channel)
        if window.start >= self.start:
            return points
        low, high = self.earlier["index"].searchsorted([window.start, window.stop]).tolist()
        return np.frombuffer(self.earlier[low:high].tobytes() + points.tobytes(), POINT)


def _with_room(rows: Rows, total: int) -> Rows:
    """An array for at least `total` that begins with these. Records would copy far slower."""
    array = np.empty(total + min(total, SPARE), rows.dtype)
    array[: len(rows)].view(np.int64)[:] = rows.view(np.int64)
    return array


def _points(rows: Rows, start: int, channel: int | None = None) -> Indexed:
    points = np.empty(len(rows), POINT)
    points["index"], points["time"] = np.arange(start, start + len(rows)), rows["time"]
    points["value"] = rows["value"] if channel is None else rows["value"][:, channel]
    missing = np.isnan(points["value"])
    return points.compress(~missing) if missing.any() else points
