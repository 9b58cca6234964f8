"""Tells whether a move is one of the stream's habits, such as a sawtooth's drop or a month's end.

The present move is c, the mean of the last w values less that of the 2 w before them. An earlier
move is *like* it if it went the same way by at least 2/3 c, and got within c / 3 of the same level.
A move is a habit if its like came often of late, or has come at regular intervals.
"""

import numpy as np

from henka_kernels.runtime.records import Floats, Integers

MIN_LIKENESS = 2 / 3
MIN_BASELINE_POINTS = 12
# Pairs of a count and a span in values. The first is flapping, and the second a duty cycle.
FREQUENT = ((1, 48), (3, 400))
# A move is on schedule if this many intervals agree as closely as the lengths of months.
REGULAR_INTERVALS, MAX_INTERVAL_RATIO = 5, 1.125


def is_habit(x: Floats, width: int) -> bool:
    """Judge the move that the last `width` of the values x (n,) have made."""
    ages = like_moves(x, width)
    if any((ages <= span + width).sum() >= count for count, span in FREQUENT):
        return True
    intervals = np.diff(ages[:REGULAR_INTERVALS], prepend=0)
    return bool(
        len(intervals) == REGULAR_INTERVALS
        and intervals.max() <= MAX_INTERVAL_RATIO * intervals.min()
    )


def like_moves(x: Floats, width: int) -> Integers:
    """List how many values ago each like move ended, the latest first."""
    baseline = max(2 * width, MIN_BASELINE_POINTS)
    if len(x) < 2 * width + baseline:
        return np.zeros(0, np.int64)
    # Entry i is for the window that ended i values ago.
    sums = np.cumsum(np.concatenate([[0.0], x[::-1] - x[-1]]))
    count = len(sums) - width - baseline
    levels = (sums[width:][:count] - sums[:count]) / width
    moves = levels - (sums[width + baseline :] - sums[width:][:count]) / baseline
    if not moves[0]:
        return np.zeros(0, np.int64)
    is_like = (
        np.minimum(moves / moves[0], 1 + (levels - levels[0]) / moves[0]) > MIN_LIKENESS + 1e-6
    )
    ages = np.flatnonzero(is_like)
    # One move shows in a run of windows. The first run is the present one's.
    ends = np.flatnonzero(np.diff(ages) > width)
    return np.asarray(ages[np.append(ends, len(ages) - 1)][1:] - ages[ends[:1]].sum())
