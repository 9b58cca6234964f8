"""The recent observations, from which seasons are learnt and alarms described.

For a counter, they are rates.
"""

from typing import Self

import numpy as np
from numpy.typing import NDArray

from henka.detection.long_history import LongHistory
from henka.schema.observations import Rows, column_of, row_type, width_of
from henka.schema.times import UNTIMED

HISTORY = 8192  # rows
EARLIER_POINTS = 24
SPARE_ROWS = 512
TAIL_BYTES = 4096
POINT = np.dtype([("index", "<i8"), *row_type(1).descr])

Indexed = NDArray[np.void]  # one channel's observations that are not missing, with their indices


class ShedError(Exception):
    """The history was dropped to save memory, and is now needed."""


class _Buffer:
    """The last `HISTORY` rows in an array with room to grow, and what is kept from before them."""

    def __init__(
        self, end: int, rows: Rows, earlier: Indexed, long: LongHistory, room: Rows
    ) -> None:
        self.end, self.rows, self.earlier, self.long = end, rows, earlier, long
        # An array that begins with `rows` and has room after them. Buffers are immutable and share
        # it, so only the first to be extended may write there.
        self._room = [room]

    def extended(self, new: Rows) -> Self:
        held, total, earlier = len(self.rows), len(self.rows) + len(new), self.earlier
        array = self._take_room()
        if len(array) < total:
            array = _with_room(self.rows, total)
        array[held:total].view(np.int64)[:] = np.frombuffer(new.tobytes(), np.int64)
        excess = max(total - HISTORY, 0)
        if excess and width_of(new) == 1:
            leaving = _points(array[:excess], self.end - held, 0)[-EARLIER_POINTS:]
            earlier = np.frombuffer(earlier.tobytes() + leaving.tobytes(), POINT)[-EARLIER_POINTS:]
        if excess > 2 * SPARE_ROWS:  # or a long batch would stay in memory
            array, excess, total = _with_room(array[excess:total], HISTORY), 0, HISTORY
        rows = array[excess:total]
        return type(self)(self.end + len(new), rows, earlier, self.long, array[excess:])

    def with_long(self, long: LongHistory) -> Self:
        return type(self)(self.end, self.rows, self.earlier, long, self._take_room())

    def _take_room(self) -> Rows:
        try:
            return self._room.pop()
        except IndexError:
            return self.rows


class History:
    """An immutable window on a stream: `extended` returns a new one.

    Most observations are never looked at again. So the newest wait in a tail of bytes, which is
    cheap to extend, and move into the array only when it is read.
    """

    __slots__ = ("_buffer", "_tail", "end", "held", "newest_time")

    def __init__(
        self, end: int, held: int, newest_time: int, buffer: _Buffer | None, tail: bytes = b""
    ) -> None:
        self.end = end  # the index of the next observation
        self.held = held  # how many rows
        self.newest_time = newest_time
        self._buffer, self._tail = buffer, tail

    @classmethod
    def of(cls, end: int, rows: Rows, earlier: Indexed, long: LongHistory) -> Self:
        """Make a history from a copy of the last of `rows`, which stop before the index `end`."""
        rows = rows[-HISTORY:]
        newest_time = rows["time"].item(-1) if len(rows) else UNTIMED
        array = _with_room(rows, len(rows))
        buffer = _Buffer(end, array[: len(rows)], earlier, long, array)
        return cls(end, len(rows), newest_time, buffer)

    @classmethod
    def empty(cls, channels: int, end: int) -> Self:
        rows, long = np.empty(0, row_type(channels)), LongHistory.empty(channels or 1)
        return cls.of(end, rows, np.empty(0, POINT), long)

    def extended(self, new: Rows) -> Self:
        if not (count := len(new)):
            return self
        if self._buffer is None:
            buffer, tail = None, b""
        elif len(self._tail) + new.nbytes <= TAIL_BYTES:
            buffer, tail = self._buffer, self._tail + new.tobytes()
        else:
            buffer, tail = self._whole().extended(new), b""
        held = min(self.held + count, HISTORY)
        return type(self)(self.end + count, held, new["time"].item(-1), buffer, tail)

    def with_long(self, long: LongHistory) -> Self:
        return type(self)(self.end, self.held, self.newest_time, self._whole().with_long(long))

    def shed(self) -> Self:
        """Return a copy that keeps only the counts. Reading its contents raises `ShedError`."""
        return self.shed_at(self.end, self.newest_time)

    def shed_at(self, end: int, newest_time: int) -> Self:
        """Return a shed history, for the stream once it has reached this count and time."""
        return type(self)(end, min(self.held + end - self.end, HISTORY), newest_time, None)

    @property
    def is_shed(self) -> bool:
        return self._buffer is None

    @property
    def rows(self) -> Rows:
        """The last `HISTORY` observations, which a store keeps among its retained ones."""
        return self._whole().rows

    @property
    def earlier(self) -> Indexed:
        """One channel's last few values before the rows, so that no gap hides its old regime."""
        return self._whole().earlier

    @property
    def long(self) -> LongHistory:
        if self._buffer is None:
            raise ShedError
        return self._buffer.long

    @property
    def start(self) -> int:
        """The index of the first row."""
        return self.end - self.held

    @property
    def first_known(self) -> int:
        """The index of the oldest observation among the rows and the earlier values."""
        return self.earlier["index"].item(0) if len(self.earlier) else self.start

    @property
    def size_bytes(self) -> int:
        """The most memory that it will take until the stream's next snapshot."""
        if self._buffer is None:
            return 0
        rows = self.held + min(self.held + SPARE_ROWS, 3 * SPARE_ROWS)
        return rows * self._buffer.rows.itemsize + self._buffer.long.size_bytes

    def time_at(self, index: int) -> int:
        """Look up the time of a row, or of one of the earlier values."""
        if index >= self.start:
            return int(self.rows["time"][index - self.start])
        return int(self.points(range(index, self.end), 0)["time"][0])

    def points(self, window: range, channel: int) -> Indexed:
        """Select one channel's values whose indices lie in the window, and that are not missing."""
        first, stop = (min(max(i - self.start, 0), HISTORY) for i in (window.start, window.stop))
        points = _points(self.rows[first:stop], self.start + first, channel)
        if window.start >= self.start:
            return points
        low, high = self.earlier["index"].searchsorted([window.start, window.stop]).tolist()
        return np.frombuffer(self.earlier[low:high].tobytes() + points.tobytes(), POINT)

    def latest_points(self, count: int, stop: int, channel: int) -> Indexed:
        """Select one channel's last `count` values before the index `stop`, if it has them."""
        points = self.points(range(stop - count, stop), channel)
        return points if len(points) == count else self.points(range(stop), channel)[-count:]

    def _whole(self) -> _Buffer:
        """Return the buffer, after moving the tail into it."""
        if self._buffer is None:
            raise ShedError
        if self._tail:
            new = np.frombuffer(self._tail, self._buffer.rows.dtype)
            self._buffer, self._tail = self._buffer.extended(new), b""
        return self._buffer


def _with_room(rows: Rows, total: int) -> Rows:
    """Copy rows into an array for at least `total`. As plain integers, they copy far faster."""
    array = np.empty(total + min(total, SPARE_ROWS), rows.dtype)
    array[: len(rows)].view(np.int64)[:] = rows.view(np.int64)
    return array


def _points(rows: Rows, start: int, channel: int) -> Indexed:
    points = np.empty(len(rows), POINT)
    points["index"], points["time"] = np.arange(start, start + len(rows)), rows["time"]
    points["value"] = column_of(rows, channel)
    missing = np.isnan(points["value"])
    return points.compress(~missing) if missing.any() else points
