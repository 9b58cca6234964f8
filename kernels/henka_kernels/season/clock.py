"""Recognises a pattern that has only moved in time: by daylight saving, or across a gap."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from henka_kernels.season.pace import DAY, HOUR, WEEK
from henka_kernels.season.pattern import Pattern
from henka_kernels.season.points import Points

MAX_NORMAL_MISFIT = 2.0  # a pattern fits, shifted or not, if `Pattern.misfit` is below this
MIN_GAP_STEPS = 10  # after a gap this long, a cycle may resume at another phase
MAX_TRIED_PHASES = 128


@dataclass(frozen=True)
class ClockChange:
    """The latest one-hour shift of a daily or weekly pattern, as for daylight saving."""

    when: float = -math.inf
    shift: float = 0.0  # how much later the pattern has come since; 0 if none, or if undone

    def can_be_undone(self, now: float) -> bool:
        """Tell whether this change is in force and less than a week old."""
        return bool(self.shift and self.when <= now < self.when + WEEK)

    def undone(self) -> Self:
        """Return this change without its shift. It keeps its time, for `shift_relative_to`."""
        return type(self)(self.when)

    def explain(self, pattern: Pattern, timed: Points, onset: float) -> Self | None:
        """Find a clock change that explains an apparent change since the time `onset`, or None.

        While this one can be undone, only its undoing is tried. Otherwise an hour either way is.
        """
        may_undo = self.can_be_undone(timed.at[-1])
        # A shift is tried from the onset, and then over the last day. There it need not lower the
        # misfit as much, since most hours of a day fit with or without it.
        tests = (onset, 0.6, MAX_NORMAL_MISFIT), (timed.at[-1] - DAY, 0.8, 0.0)
        for since, max_ratio, min_unshifted in tests:
            misfit = partial(pattern.misfit, timed, since)
            if misfit(0.0) < min_unshifted:
                continue  # the pattern fits where it is, so this is the end of an earlier change
            for shift in [-self.shift] if may_undo else [-HOUR, HOUR]:
                # The pattern's edges may come a little early or late on top of the shift.
                shifted = min(misfit(shift * factor) for factor in (0.75, 1.0, 1.4))
                if shifted < min(max_ratio * misfit(0.0), MAX_NORMAL_MISFIT):
                    return self.undone() if may_undo else type(self)(float(since), shift)
        return self.undone_if_wrong(pattern, timed)

    def undone_if_wrong(self, pattern: Pattern, timed: Points) -> Self | None:
        """Return this change undone, if the points since fit better without it, or else None.

        That happens when one late edge of the pattern was mistaken for a clock change.
        """
        misfit = partial(pattern.misfit, timed, self.when)
        is_wrong = self.can_be_undone(timed.at[-1]) and misfit(-self.shift) < misfit(0.0)
        return self.undone() if is_wrong else None

    def shift_relative_to(self, earlier: Self) -> float:
        """Return how far to move a pattern that already follows the `earlier` change.

        A new change adds its shift. An undoing, which has the same time, takes the earlier back.
        """
        return self.shift - earlier.shift * (self.when == earlier.when)

    def align(self, timed: Points) -> Points:
        """Shift the points from before this change into phase with the later ones.

        Points that would then overlap the later ones are dropped.
        """
        if not (self.shift and len(timed) and timed.at[0] < self.when):
            return timed
        at = np.where(timed.at < self.when, timed.at + self.shift, timed.at)
        kept = (timed.at >= self.when) | (at < self.when)
        return Points(at[kept], timed.values[kept])


def after_last_gap(points: Points, min_gap: float) -> Points | None:
    """Return the points after the last gap of at least `min_gap`, or None if there is none."""
    gaps = np.flatnonzero(np.diff(points.at) >= min_gap)
    return points.last(len(points) - 1 - int(gaps[-1])) if len(gaps) else None


def phase_after_gap(pattern: Pattern, points: Points) -> tuple[float, float] | None:
    """Find a shift of the pattern that fits the points since a gap in the last five cycles.

    Return where the gap ended and the shift, or None if there is no such gap or no shift fits. A
    cycle other than the day or the week may have paused, and its period is only an estimate.
    """
    period = pattern.profile.period
    resumed = after_last_gap(points, MIN_GAP_STEPS * pattern.scan.step)
    if resumed is None or resumed.at[-1] - resumed.at[0] > 5 * period:
        return None
    recent = points.last(len(resumed) + 256)  # those before the gap give the level
    misfit = partial(pattern.misfit, recent, resumed.at[0])
    count = min(len(pattern.profile.table), MAX_TRIED_PHASES)
    shift = min((period * i / count for i in range(count)), key=misfit)
    fits = misfit(shift) < MAX_NORMAL_MISFIT
    return (float(resumed.at[0]), shift) if fits else None
