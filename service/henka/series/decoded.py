"""What every protocol's decoder gives: series, by keys of its own, and their samples as arrays."""

import math
import struct
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from operator import itemgetter
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from henka.schema.observations import Rows, row_type

Integers = NDArray[np.int64]
# What a collector declares a series to be. A delta is a rate that is sent only while it is not 0.
Kind = Literal["", "counter", "gauge", "delta"]

STALE_BITS = 0x7FF0000000000002  # the NaN with which Prometheus marks a series' end
(STALE,) = struct.unpack("<d", struct.pack("<q", STALE_BITS))
START = -math.inf  # in place of a bound, in the cell that holds a histogram's start time
MAX_SAMPLES = 100_000  # in one request
MAX_KEY_BYTES = 64 * 2**20  # of one request's labels, written out for each series
MAX_BUCKETS, MAX_CELLS = 2048, 1_000_000  # of one histogram's sample, and of all in a request
MAX_READ_LABELS = 1024  # a series with more is refused before any rule can drop it


class BodyError(Exception):
    """A request that is refused whole, with an HTTP status."""

    def __init__(self, status: int, detail: str) -> None:
        super().__init__(detail)
        self.status = status


class Layout(NamedTuple):
    """How a histogram's buckets come."""

    is_whole: bool = True  # or else each bucket is a series of its own, as in a classic one
    is_delta: bool = False  # whether it counts only since its last sample
    is_exponential: bool = False


class Series(NamedTuple):
    """What a key stands for."""

    labels: dict[str, str]
    kind: Kind = ""
    layout: Layout | None = None  # of a histogram that comes whole
    # For a query's result: what identifies the query, and its settings.
    source: str = ""
    settings: Mapping[str, Any] = {}

    @classmethod
    def of(
        cls,
        pairs: Sequence[tuple[str, str]],
        kind: Kind = "",
        layout: Layout | None = None,
        fixed: Mapping[str, str] = {},
    ) -> Self | None:
        """Build one from labels, or give None if a name comes twice or they are too many.

        `fixed` are those that the protocol adds. A namesake gets `exported_` before it.
        """
        given = dict(pairs)
        if not len(given) == len(pairs) <= MAX_READ_LABELS:
            return None
        for name, text in fixed.items():
            if text and given.setdefault(name, text) != text:
                given[f"exported_{name}"], given[name] = given[name], text
        return cls(given, kind, layout)


Describe = Callable[[Any], Series | None]  # decodes a key, or gives None if it cannot be read


class Decoded(NamedTuple):
    """One request. Times are Unix microseconds, and neither they nor the values are checked yet."""

    keys: Sequence[Hashable]  # a series may come more than once
    counts: Integers  # of each one's samples
    rows: Rows  # of one series after another
    reset_times: Integers | None = None  # when each counter began at 0, or 0
    histograms: Sequence[tuple[Hashable, Rows]] = ()  # each sample's key, and its `cells_of`
    declared: Sequence[tuple[str, Kind]] = ()  # the kinds of metrics, where they are sent apart
    faults: Sequence[str] = ()  # why each sample that could not be decoded is left out

    @classmethod
    def of(
        cls, keys: Sequence[Hashable], times: ArrayLike, values: Sequence[float], **rest: Any
    ) -> Self:
        """Build one in which each key has one sample."""
        rows = np.empty(len(keys), row_type(1))
        rows["time"], rows["value"] = times, values
        return cls(keys, np.ones(len(keys), np.int64), rows, **rest)


def cells_of(time: int, start: int, bounds: Iterable[float], totals: Iterable[float]) -> Rows:
    """Write a histogram's sample as cells, each a time, an upper bound and the count up to that.

    The first cell holds the time since which it counts, or 0. The last bound must be infinite.
    Raise `ValueError` if the buckets make no sense.
    """
    pairs = np.array([[START, *bounds], [start, *totals]], float)
    if pairs.shape[1] > MAX_BUCKETS or not (pairs[0, 1:] > pairs[0, :-1]).all():
        raise ValueError(f"a histogram needs up to {MAX_BUCKETS:,} bounds, in ascending order")
    cells = np.empty(pairs.shape[1], row_type(2))
    cells["time"], cells["value"] = time, pairs.T
    return cells


def exponential_cells(
    time: int,
    start: int,
    scale: int,
    zero: tuple[float, float],
    negative: Iterable[tuple[int, float]],
    positive: Iterable[tuple[int, float]],
) -> Rows:
    """Do as `cells_of` for buckets given by index and count, and the zero one by width and count.

    Bucket i lies between base^(i-1) and base^i, or their negatives, where base = 2^(2^-scale).
    """
    if not -10 <= scale <= 20:
        raise ValueError("a histogram's scale must be from -10 to 20")
    width, counts = zero[0], {-zero[0]: 0.0, zero[0]: zero[1], math.inf: 0.0}
    for sign, buckets in (-1, negative), (1, positive):
        for index, count in filter(itemgetter(1), buckets):
            edges = (2.0 ** min(i * 2.0**-scale, 1000) for i in (index - 1, index))
            lower, upper = sorted(sign * max(edge, width) for edge in edges)
            counts[upper] = counts.get(upper, 0.0) + count
            counts.setdefault(lower, 0.0)
    bounds = sorted(counts)
    return cells_of(time, start, bounds, np.cumsum([counts[each] for each in bounds]))


def stale_cells(time: int) -> Rows:
    """Write the marker of a histogram's end."""
    return cells_of(time, STALE, (), ())


def are_stale(values: NDArray[np.float64]) -> NDArray[np.bool_]:
    found: NDArray[np.bool_] = values.view(np.int64) == STALE_BITS
    return found


def check_size(advice: str, samples: int = 0, key_bytes: int = 0, cells: int = 0) -> None:
    """Refuse a request that is too large once it is decoded."""
    if samples > MAX_SAMPLES:
        raise BodyError(413, f"the request has over {MAX_SAMPLES:,} series or samples; {advice}")
    if cells > MAX_CELLS:
        raise BodyError(413, f"its histograms have over {MAX_CELLS:,} buckets; {advice}")
    if key_bytes > MAX_KEY_BYTES:
        raise BodyError(413, f"its series have over {MAX_KEY_BYTES >> 20} MiB of labels; {advice}")
