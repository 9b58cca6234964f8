"""Between a stream's rows and its channels' seasons."""

from dataclasses import dataclass

import numpy as np

from henka.detection.history import History, Indexed
from henka.schema.observations import Rows
from henka_kernels.describe.change import Change, describe
from henka_kernels.describe.seasonal import describe_seasonal
from henka_kernels.runtime.records import Floats
from henka_kernels.season.choice import Axis
from henka_kernels.season.pace import Pace
from henka_kernels.season.past import Past
from henka_kernels.season.pattern import Pattern


@dataclass(frozen=True)
class Cycle:
    observations: float
    microseconds: float | None  # None if it runs by index


def cycle_of(pattern: Pattern, pace: Pace) -> Cycle:
    period = pattern.profile.period
    if pattern.axis == Axis.INDEX:
        return Cycle(period, None)
    return Cycle(period / (pace.interval or pace.mean or period), period)


def past_of(history: History, pace: Pace, channel: int | None = None) -> Past:
    points = history.points(range(history.start, history.end), channel)
    indices, times, values = (np.array(points[name], float) for name in ("index", "time", "value"))
    return Past(indices, times, values, pace)


def places(pattern: Pattern, rows: Rows, start: int) -> Floats:
    """Where rows from index `start` lie along the pattern's axis."""
    if pattern.axis == Axis.INDEX:
        return np.arange(start, start + len(rows), dtype=float)
    return rows["time"].astype(float)


def onset_of(pattern: Pattern, history: History, channel: int | None = None) -> int:
    """Where the window that raised the pattern's alarm begins."""
    points = history.points(range(history.start, history.end), channel)
    return int(points["index"][-pattern.observations_behind(points["time"]) :][0])


def describe_points(
    points: Indexed,
    onset: int,
    onsets: range,
    max_order: int,
    pattern: Pattern | None,
    is_level: bool | None,
) -> Change:
    """`is_level` is what the pattern's scan found, or None if it raised no alarm."""
    values, t = points["value"], points["index"]
    if pattern is None or is_level is None:
        return describe(values, t, onset, onsets, max_order)
    return describe_seasonal(values, t, _shape(points, pattern), onset, onsets, is_level)


def less_pattern(points: Indexed, pattern: Pattern | None) -> Floats:
    return np.asarray(points["value"] - (_shape(points, pattern)[0] if pattern else 0.0))


def _shape(points: Indexed, pattern: Pattern) -> tuple[Floats, Floats]:
    at = points["index" if pattern.axis == Axis.INDEX else "time"]
    return pattern.profile.shape(at.astype(float))
