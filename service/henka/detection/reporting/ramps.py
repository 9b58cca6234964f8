"""Tells how long a level took to move, and whether a later change is only the end of that move."""

from typing import NamedTuple, Self

import numpy as np

from henka.schema.alarms import Alarm
from henka_kernels.runtime.records import Floats

OLD_POINTS = 512  # before a ramp, which show the usual slope and noise
LEFT_SHARE = 1 / 3  # of a ramp's slope and of its height, that may be left once it has ended
LATE_STEPS = 2  # a ramp may go on for this many values after its end is dated
NOISE_SPREADS = 5


def ramp_rows(alarm: Alarm) -> int:
    """Count the rows over which an alarm's level is known to have climbed or fallen."""
    if not alarm.after.span or alarm.kind not in ("level", "trend"):
        return 0
    first, last = alarm.after.span
    return max((last if alarm.kind == "trend" else first) - alarm.onset_index, 0)


def levels_off(values: Floats, start: int, end: int, lead: int) -> bool:
    """Tell whether values (rows, channels) do no more at position `end` than stop their ramp.

    The ramp began at `start`. The leading channel's slope must be back to what it was before that,
    and no channel may have jumped, or have drifted since.
    """
    channels = sorted(range(values.shape[1]), key=lambda j: j != lead)
    return all(_stays(values[:, j], start, end, is_lead=j == lead) for j in channels)


def _stays(x: Floats, start: int, end: int, is_lead: bool) -> bool:
    parts = np.split(x, [max(start - OLD_POINTS, 0), max(start, 0), max(end, 0)])[1:]
    if any(np.isfinite(part).sum() < 2 for part in parts):
        return not is_lead
    old, ramp, new = map(_Line.through, parts)
    ramp_slope, left_slope = abs(ramp.slope - old.slope), abs(new.slope - old.slope)
    if is_lead and left_slope >= LEFT_SHARE * ramp_slope:
        return False
    noise = NOISE_SPREADS * old.spread
    has_jumped = abs(new.first - ramp.last) > LEFT_SHARE * ramp_slope * ramp.rows + noise
    has_drifted = left_slope * new.rows > LATE_STEPS * ramp_slope + noise
    return not (has_jumped or has_drifted)


class _Line(NamedTuple):
    slope: float
    first: float  # its level at the first value, and at the last
    last: float
    rows: int  # from the first value to the last
    spread: float  # of the values about it

    @classmethod
    def through(cls, x: Floats) -> Self:
        """Fit a line to x (n,) by least squares, without its missing values."""
        rows = np.flatnonzero(np.isfinite(x))
        time, mean = rows - rows.mean(), x[rows].mean()
        slope = float(time @ (x[rows] - mean) / (time @ time))
        line = mean + slope * time
        return cls(slope, line[0], line[-1], rows[-1] - rows[0] + 1, float(np.std(x[rows] - line)))
