"""Four weeks of five-minute means, for streams too fast for their recent rows to span the weeks.

Daily and weekly patterns are learnt from them. Once the observations have expired they cannot be
worked out again, so they are data and not state: a store keeps them beside the retained
observations, and a rebuild reads them.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from henka.formats.compression import pack_columns, unpack_columns
from henka.schema.observations import Rows, column_of
from henka_kernels.season.pace import CELL, DAY, TWO_WEEKS
from henka_kernels.season.points import Points, with_new_cells

SEARCH_EVERY = DAY / 8  # the means are searched for a period once for each such stretch of them
_COUNT = struct.Struct("<Q")


@dataclass(frozen=True)
class LongHistory:
    means: tuple[Points, ...]  # for each channel, at the middles of their five minutes
    extended_at: int = 0  # the stream's count when it last grew; 0 if not since it was loaded

    @classmethod
    def empty(cls, width: int) -> Self:
        return cls((Points.none(),) * width)

    @classmethod
    def from_bytes(cls, data: bytes, width: int) -> Self:
        """Read what `to_bytes` wrote. Raises `ValueError` if it does not fit `width` channels."""
        if (columns := unpack_columns(data)) is None:
            means = list(_plain_means(data))
        else:
            pairs = zip(columns[::2], columns[1::2], strict=True)
            means = [
                Points(np.asarray(at, float), np.asarray(values, float)) for at, values in pairs
            ]
        if means and len(means) != width:
            raise ValueError(f"the long history has {len(means)} channels, not {width}")
        return cls(tuple(means)) if means else cls.empty(width)

    def to_bytes(self) -> bytes:
        """Compress each channel's times and means, or write nothing if no channel has any."""
        if not any(self.means):
            return b""
        # The times are whole microseconds, and compress far better as integers.
        return pack_columns(
            c for each in self.means for c in (each.at.astype(np.int64), each.values)
        )

    def extended(self, rows: Rows, count: int) -> Self:
        """Add the means that these timed rows complete. The stream has `count` observations."""
        times, means = rows["time"].astype(float), []
        for channel, known in enumerate(self.means):
            values = column_of(rows, channel)
            present = ~np.isnan(values)
            means.append(with_new_cells(known, Points(times[present], values[present])))
        return type(self)(tuple(means), count)

    def before(self, time: int) -> Self:
        """Keep the means that were complete at this time."""
        ends = (each.at.searchsorted(time - CELL / 2, "right") for each in self.means)
        pairs = zip(self.means, ends, strict=True)
        return type(self)(tuple(Points(each.at[:end], each.values[:end]) for each, end in pairs))

    def worth_searching(self, earlier: Self) -> list[bool]:
        """Tell for each channel whether it has grown enough since `earlier` for a new search."""
        return [
            bool(len(old) and _stretch_of(old) != _stretch_of(new))
            for old, new in zip(earlier.means, self.means, strict=True)
        ]

    @property
    def first_time(self) -> int | None:
        """When the oldest mean begins."""
        return min((int(each.at[0] - CELL / 2) for each in self.means if each), default=None)

    @property
    def size_bytes(self) -> int:
        return 16 * sum(map(len, self.means))


def _stretch_of(means: Points) -> tuple[float, bool]:
    """Number the stretch in which the means end. A new one begins once they can show a week."""
    return means.at[-1] // SEARCH_EVERY, bool(means.at[-1] - means.at[0] >= TWO_WEEKS)


def _plain_means(data: bytes) -> Iterator[Points]:
    """Read each channel's count, times and means, as the migration from format 1 writes them."""
    numbers = np.frombuffer(data, "<f8").copy()
    while len(numbers):
        (count,) = _COUNT.unpack(numbers[:1].tobytes())
        yield Points(*numbers[1 : 1 + 2 * count].reshape(2, count))
        numbers = numbers[1 + 2 * count :]
