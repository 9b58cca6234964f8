"""Works on cells: the samples of a plain series, or the buckets of a histogram's samples.

A plain cell is a time and a value. A histogram's is a time, an upper bound and a count.
"""

from base64 import b64decode, b64encode

import numpy as np
from numpy.typing import NDArray

from henka.schema.observations import Rows, column_of, row_type, width_of
from henka.series.decoded import Integers, Layout, are_stale

Mask = NDArray[np.bool_]


def samples_in(cells: Rows, layout: Layout | None) -> int:
    """Count cells as their sender would: a whole histogram is one sample."""
    return len(np.unique(cells["time"])) if layout and layout.is_whole else len(cells)


def merged_cells(held: Rows, new: Rows, layout: Layout | None) -> tuple[Rows, int, int]:
    """Sort cells, and keep the first of those that share a time and a bound.

    Count the samples that repeat a kept one, and those that differ from it.
    """
    cells = np.frombuffer(held.tobytes() + new.tobytes(), new.dtype) if len(held) else new
    times = cells["time"]
    bounds = column_of(cells, 0) if layout else np.zeros(len(cells))
    is_later = times[1:] > times[:-1]
    if (is_later | ((times[1:] == times[:-1]) & (bounds[1:] > bounds[:-1]))).all():
        return cells, 0, 0
    order = np.lexsort((bounds, times))
    cells, times, bounds = cells[order], times[order], bounds[order]
    is_first = np.concatenate([[True], (times[1:] != times[:-1]) | (bounds[1:] != bounds[:-1])])
    bits = values_of(cells).view(np.int64)
    differs = bits != bits[is_first][is_first.cumsum() - 1]
    repeats, conflicts = cells[~is_first & ~differs], cells[differs]
    return cells[is_first], samples_in(repeats, layout), samples_in(conflicts, layout)


def time_edges(times: Integers) -> Integers:
    """List where each time's cells begin, and then where the last one's stop."""
    is_edge = np.ones(len(times) + 1, bool)
    is_edge[1:-1] = times[1:] != times[:-1]
    return is_edge.nonzero()[0]


def is_classic(layout: Layout | None) -> bool:
    return layout is not None and not layout.is_whole


def values_of(cells: Rows) -> NDArray[np.float64]:
    return column_of(cells, width_of(cells) - 1)


def are_markers(cells: Rows) -> Mask:
    return are_stale(values_of(cells))


def packed(cells: Rows) -> str:
    return b64encode(cells.tobytes()).decode()


def unpacked(text: str, layout: Layout | None) -> Rows:
    """Decode cells, or as many as are whole in the beginning of such a text."""
    data, kind = b64decode(text), row_type(2 if layout else 1)
    return np.frombuffer(data, kind, len(data) // kind.itemsize)
