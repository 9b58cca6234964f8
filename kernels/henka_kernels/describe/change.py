"""Describes the change in an alarm's window of observations, in the units of the data."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from henka_kernels.describe.explain import MIN_SIDE_POINTS, Explanation, Kind, explain
from henka_kernels.robust import median_in_place, sort_ranks
from henka_kernels.runtime.compiled import entry_point, kernel
from henka_kernels.runtime.records import Floats, Integers
from henka_kernels.runtime.vectors import dot

Direction = Literal["up", "down"] | None

MAX_POINTS_BEFORE = 512  # At most this many observations before a change describe the old regime.
# This many outliers in a row raise no alarm, so they must not affect an alarm's description.
MAX_BURST_POINTS = 4
BURST_MEDIANS = 20.0
NEARBY_POINTS = 16  # A step in a wandering level is measured on this many values on each side.
WANDERING_COEFFICIENT_SUM = 0.8  # A level wanders if the lag coefficients sum to more than this.
# An old slope has ended if leaving it out shrinks the new regime's spread to this share.
ENDED_SLOPE_SPREAD_SHARE = 0.8


@dataclass(frozen=True)
class Side:
    """Summary statistics of the regime on one side of a change."""

    level: float
    spread: float  # the standard deviation
    slope: float  # per observation, at the usual pace
    autocorrelation: float  # at lag 1
    span: tuple[int, int] | None = None  # the first and last index of the values described
    expected: bool = False  # whether a pattern predicted the level for those values


@dataclass(frozen=True)
class Change:
    """The description of a change: when it began, what moved and which way, and both regimes."""

    onset: int  # the index of the first changed observation
    kind: Kind
    direction: Direction  # None for a change of dynamics, or if the figure did not move
    before: Side
    after: Side


def describe(
    values: Floats,
    t: Integers,
    onset: int,
    onsets: range,
    max_order: int,
    clock: Floats | None = None,
) -> Change:
    """Describe the change in `values` (n,), which were observed at indices t (n,).

    `onset` is the proposed index of the change, and `onsets` are the indices that may be chosen
    instead. At least one of them must have `MIN_SIDE_POINTS` values on each side. Slopes go by
    the `clock` (n,), or without one by the indices.
    """
    proposed, first, stop = np.searchsorted(t, [onset, onsets.start, onsets.stop]).tolist()
    stop = min(stop, len(t) - MIN_SIDE_POINTS + 1)
    proposed = min(max(proposed, first, MIN_SIDE_POINTS), stop - 1)
    # The baseline must rest mostly on what came before any onset that may be chosen.
    max_points_earlier = min(
        max(len(t) - proposed, 2 * NEARBY_POINTS), proposed // 2, MAX_POINTS_BEFORE // 2
    )
    skipped = max(proposed - MAX_POINTS_BEFORE, 0)
    allowed = range(
        max(first, MIN_SIDE_POINTS, proposed - max_points_earlier) - skipped, stop - skipped
    )
    time = (t.astype(float) if clock is None else clock)[skipped:]
    values, t, proposed = values[skipped:], t[skipped:], proposed - skipped

    # Scale the values into [-1, 1] for `explain`, and its results back again.
    centre = float(values[proposed - 1])
    x = _despike(values - centre, proposed)
    unit = float(np.abs(x).max()) or 1.0
    x /= unit
    explanation = explain(x, time, proposed, allowed, max_order)
    floor = floor_of(values)
    before, after = (
        Side(
            max(centre + unit * s.level, floor),
            unit * s.spread,
            unit * s.slope,
            s.autocorrelation,
            span_of(t[part]),
        )
        for s, part in _describe_sides(x, time, explanation, (floor - centre) / unit)
    )
    rise = {
        "level": after.level - before.level,
        "variance": after.spread - before.spread,
        "trend": after.slope - before.slope,
        "dynamics": 0.0,
    }[explanation.kind]
    return Change(int(t[explanation.onset]), explanation.kind, _direction(rise), before, after)


def floor_of(values: Floats) -> float:
    """Give the least level that a fit may have: 0 if no value is negative, as in a count."""
    return 0.0 if values.min() >= 0 else -math.inf


def span_of(t: Integers) -> tuple[int, int] | None:
    """Give the first and the last of some indices, if there are any."""
    return (int(t[0]), int(t[-1])) if len(t) else None


def points_until_return(values: Floats, first: int, old_level: float, new_level: float) -> int:
    """Count the values (n,) since a step that came before a return to the old level.

    The count is at least `first`, and is n if there was no return. A return counts only if,
    compared with a single mean for all the values, it saves 10 nats and halves the residual sum of
    squares.
    """
    x = values - old_level
    # Entry i supposes the new level up to and including value i, and the old level after it.
    squares_at_new = np.cumsum((x - (new_level - old_level)) ** 2)
    squares_at_old = x @ x - np.cumsum(x * x)
    squares = squares_at_new + squares_at_old
    end = first + int(np.argmin(squares[first - 1 :]))
    unsplit_squares = float(np.var(x)) * len(x)
    has_returned = squares[end - 1] < unsplit_squares * min(0.5, np.exp(-20 / len(x)))
    return end if has_returned else len(x)


def _direction(rise: float) -> Direction:
    return "up" if rise > 0 else "down" if rise < 0 else None


@entry_point
def _despike(x: Floats, onset: int) -> Floats:
    """Replace spikes in x (n,) by the running median of nine values, in place, and return x.

    That leaves a step where it is. Each end is padded with the median of its nine values.
    """
    width = 2 * MAX_BURST_POINTS + 1
    before, after = median_in_place(x[:width].copy()), median_in_place(x[-width:].copy())
    medians, window = np.empty(len(x)), np.empty(width)
    for i in range(len(x)):
        for j in range(width):
            at = i + j - MAX_BURST_POINTS
            window[j] = before if at < 0 else after if at >= len(x) else x[at]
        medians[i] = median_in_place(window)
    _replace_spikes(x[:onset], medians[:onset])
    _replace_spikes(x[onset:], medians[onset:])
    return x


@kernel
def _replace_spikes(x: Floats, medians: Floats) -> None:
    """Replace values (n,) whose distance from their `medians` is over 4 times its 90th percentile.

    If that percentile is 0, as in sparse counts, the other values are real events. But one short
    burst is always replaced if it lies far beyond the median distance, however few values there
    are. A ramp's last values lie some steps from their medians, and are kept.
    """
    distances, middle, high = np.empty(len(x)), len(x) // 2, int(0.9 * len(x))
    for i in range(len(x)):
        distances[i] = abs(x[i] - medians[i])
    sort_ranks(distances, high, high)
    limit = 4 * distances[high] if distances[high] else math.inf
    sort_ranks(distances, middle, middle)
    far, first, last = BURST_MEDIANS * distances[middle], len(x), 0
    for i in range(len(x)):
        if abs(x[i] - medians[i]) > far:
            first, last = min(first, i), i
    if last - first < MAX_BURST_POINTS and len(x) > 2 * MAX_BURST_POINTS:
        limit = min(limit, far)
    for i in range(1, len(x)):
        distances[i] = x[i] - x[i - 1]
    limit = max(limit, (MAX_BURST_POINTS + 1) * abs(median_in_place(distances[1:])))
    for i in range(len(x)):
        if abs(x[i] - medians[i]) > limit:
            x[i] = medians[i]


def _describe_sides(
    x: Floats, t: Floats, explanation: Explanation, floor: float
) -> list[tuple[Side, slice]]:
    """Summarise the values before and after the onset, about a line where there is a trend.

    A line's level is read at the onset, except that a new trend's is read at its last value. If the
    level wanders, only values near the onset are used. Of a gradual step, a trend describes the
    ramp, and a level what follows it. Each side comes with the part that it used.
    """
    onset, baseline = explanation.onset, explanation.baseline
    wanders = baseline.coefficients.sum() > WANDERING_COEFFICIENT_SUM
    drifts, side_points = False, len(x)
    if wanders:
        moves = np.diff(x[:onset])
        drifts = abs(moves.mean()) > 4 * moves.std() / np.sqrt(len(moves))
        side_points = (
            NEARBY_POINTS if explanation.kind == "level" else max(len(x) - onset, NEARBY_POINTS)
        )
    old, settled = slice(max(onset - side_points, 0), onset), onset + explanation.ramp
    time, side = t - t[onset], partial(_describe_side, x, floor)
    if explanation.kind == "trend":
        new = slice(onset, settled if explanation.ramp else len(x))
        old_slope = slope_of(x[old], time[old]) if baseline.has_trend or wanders else 0.0
        after = side(new, time - time[new][-1], slope_of(x[new], time[new]))
        return [(side(old, time, old_slope), old), (after, new)]
    new = slice(settled, settled + side_points)
    # A slope from a few old values would be carried far into the new regime.
    has_slope = (baseline.has_trend or drifts) and onset >= NEARBY_POINTS
    slope = slope_of(x[old], time[old]) if has_slope else 0.0
    before, after = (side(part, time, slope) for part in (old, new))
    if slope:
        flat = side(new, time, 0.0)
        after = flat if flat.spread < ENDED_SLOPE_SPREAD_SHARE * after.spread else after
    return [(before, old), (after, new)]


def slope_of(x: Floats, time: Floats) -> float:
    """Return the least-squares slope of x against time."""
    centred = time - time.mean()
    return float(centred @ x / (centred @ centred))


def _describe_side(x: Floats, floor: float, part: slice, time: Floats, slope: float) -> Side:
    """Summarise a part of x about a line of the given slope, whose value at time 0 is the level.

    The line is turned about its middle if that level would be one that the stream never had: below
    the `floor`, or beyond all of x by more than a step and a spread.
    """
    level, spread, autocorrelation = _moments(x[part] - slope * time[part])
    if slope:
        slack = abs(slope) + spread
        bounded = float(min(max(level, x.min() - slack, floor), x.max() + slack))
        if bounded != level and (middle := time[part].mean()):
            slope = float((x[part].mean() - bounded) / middle)
            level, spread, autocorrelation = _moments(x[part] - slope * time[part])
    return Side(level, spread, slope, autocorrelation)


@entry_point
def _moments(x: Floats) -> tuple[float, float, float]:
    """Return the mean, standard deviation and lag-1 autocorrelation of x (n,), and centre it."""
    total = 0.0
    for i in range(len(x)):
        total += x[i] - x[0]  # so that the mean of a constant is exact
    mean = x[0] + total / len(x)
    for i in range(len(x)):
        x[i] -= mean
    squares = dot(x, x)
    return mean, math.sqrt(squares / (len(x) - 1)), dot(x[1:], x[:-1]) / squares if squares else 0.0
