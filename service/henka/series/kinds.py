"""Tells counters, gauges and clocks apart by their names and values, where nobody has said."""

import re
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

COUNTER_SUFFIXES = ("_total", "_count", "_sum", "_bucket")
WEAK_SUFFIX, SUM_SUFFIX = "_count", "_sum"
MIN_RISES = 5  # fewer may be the steps of a gauge
RISES_PER_FALL, RISES_PER_FALL_TO_STAY, MIN_FALLS = 6, 3, 3
RESET_SHARE, RESET_RISES = 0.1, 2  # a reset leaves at most this share, or so many of the top rise
RISES_PER_SLIGHT_FALL = 50
JUDGED_VALUES = 512  # the latest, by which a stream is judged
DATE_MICROS = 20 * 365 * 86_400e6  # a value that lies so near its own time, in its unit, is a date

_UNIT = r"[_.](?:\w*seconds|s|ms|ns)"
_CLOCK = re.compile(
    rf"(?:^|[_.])(?:timestamp(?:{_UNIT})?|uptime{_UNIT}(?:_total)?|(?:system|process)[_.]uptime)$"
)
_SECONDS = re.compile(r"(?:[_.]seconds|_created|(?:boot|start|current|last\w{0,99})[_.]?time)$")
_MILLISECONDS = re.compile(r"[_.](?:milliseconds|millis|ms)$")
DATE_UNITS = 1e6, 1e3


def is_clock(metric: str) -> bool:
    """Tell whether a name alone shows a time of day, or the time since a start."""
    return _CLOCK.search(metric[-200:]) is not None


def date_unit(metric: str) -> float:
    """Give the microseconds in a metric's unit if it may hold dates, or else 0."""
    patterns = zip((_SECONDS, _MILLISECONDS), DATE_UNITS, strict=True)
    return next((unit for pattern, unit in patterns if pattern.search(metric[-200:])), 0.0)


def suffix_of(metric: str) -> str:
    """Give the end of a name that suggests a counter, or nothing."""
    return next((each for each in COUNTER_SUFFIXES if metric.endswith(each)), "")


class _Moves(NamedTuple):
    rises: int
    falls: int
    dips: int  # the values below 0, and the falls that are neither resets nor slight and rare
    is_long_rising: bool  # whether it rose in the first half too

    @classmethod
    def of(cls, values: Floats) -> Self:
        values = values[~np.isnan(values)]
        steps = values[1:] - values[:-1]
        rises, falls = np.flatnonzero(steps > 0), np.flatnonzero(steps < 0)
        top = steps.max(initial=0)
        is_dip = values[falls + 1] > np.maximum(RESET_SHARE * values[falls], RESET_RISES * top)
        if len(rises) >= RISES_PER_SLIGHT_FALL * len(falls):
            is_dip &= -steps[falls] > top
        dips = np.count_nonzero(is_dip) + np.count_nonzero(values < 0)
        return cls(len(rises), len(falls), int(dips), bool(2 * rises[:1].sum() < len(steps)))


def becomes_counter(values: Floats, suffix: str) -> bool:
    """Tell whether a series that is read as a gauge only ever rises, but for rare resets.

    One with a counter's `suffix` may dip too, as the kernel's `iowait` does.
    """
    moves = _Moves.of(values)
    is_rising = moves.rises >= max(MIN_RISES, RISES_PER_FALL * moves.falls)
    return is_rising and (bool(suffix) or (moves.is_long_rising and not moves.dips))


def stays_counter(values: Floats, suffix: str) -> bool:
    """Tell whether a series that is read as a counter still is one, though it has just fallen.

    Many gauges end in `_count`, so that suffix alone does not make a fall a reset.
    """
    moves = _Moves.of(values)
    is_doubted = moves.dips or (moves.falls and suffix == WEAK_SUFFIX)
    if is_doubted and not (suffix and moves.rises >= MIN_RISES):
        return False
    return moves.falls < MIN_FALLS or moves.rises >= RISES_PER_FALL_TO_STAY * moves.falls


def is_counter_throughout(values: Floats, suffix: str) -> bool:
    """Judge a series by all its values at once."""
    return stays_counter(values, suffix) if suffix else becomes_counter(values, suffix)
