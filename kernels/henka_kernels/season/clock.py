"""Recognises a pattern that has only moved in time: by daylight saving, or across a gap."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from henka_kernels.season.pace import DAY, HOUR, WEEK
from henka_kernels.season.pattern import Pattern
from henka_kernels.season.points import Points

MAX_NORMAL_MISFIT = 2.0  # a pattern fits, shifted or not, if its mean misfit is below this
# A shift explains a finding if the misfit has risen by this much, and it leaves this share of that.
MIN_EXCESS_MISFIT, MAX_LEFT_SHARE = 0.25, 0.3
NEW_LEVEL_HANDICAP = 2.5  # a shift must also fit about as well as a change of level would
# Clocks do not change again this soon, and refits need the last change to align their history.
MIN_INTERVAL = 4 * WEEK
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
        if self.shift and not may_undo and timed.at[-1] < self.when + MIN_INTERVAL:
            return None
        # A new level is fitted to the points themselves, which flatters it if they are few.
        at, misfits = pattern.misfits(timed, onset, np.zeros(1), has_new_level=True)
        as_new_level = misfits.mean() + NEW_LEVEL_HANDICAP / math.sqrt(len(at))
        for shift in [-self.shift] if may_undo else [-HOUR, HOUR]:
            # The pattern's edges may come a little early or late on top of the shift.
            shifts = shift * np.array([0.0, 0.75, 1.0, 1.4])
            at, misfits = pattern.misfits(timed, min(onset, timed.at[-1] - DAY), shifts)
            first = min(int(at.searchsorted(onset)), len(at) - 1)
            normal = min(float(misfits[0, :first].mean()), 1.0) if first else 1.0
            unshifted, *shifted = misfits[:, first:].mean(axis=1)
            limit = min(normal + MAX_LEFT_SHARE * (unshifted - normal), MAX_NORMAL_MISFIT)
            is_best = min(shifted) < min(limit, as_new_level)
            if is_best and unshifted > normal + MIN_EXCESS_MISFIT:
                # It began at the point from which shifting saves the most.
                savings = np.cumsum((misfits[0] - misfits[1 + np.argmin(shifted)])[::-1])
                began = float(at[-1 - np.argmax(savings)])
                return self.undone() if may_undo else type(self)(began, shift)
        return self.undone_if_wrong(pattern, timed)

    def undone_if_wrong(self, pattern: Pattern, timed: Points) -> Self | None:
        """Return this change undone, if the points since fit better without it, or else None.

        That happens when one late edge of the pattern was mistaken for a clock change.
        """
        if not self.can_be_undone(timed.at[-1]):
            return None
        kept, undone = pattern.misfits(timed, self.when, np.array([0.0, -self.shift]))[1]
        return self.undone() if undone.sum() < kept.sum() else None

    def was_a_step(self, pattern: Pattern, timed: Points) -> bool:
        """Tell whether the points since this change fit better without it, at a new level."""
        kept, undone = (
            each.misfits(timed, self.when, np.zeros(1), has_new_level=True)[1].mean()
            for each in (pattern, pattern.shifted(-self.shift))
        )
        return bool(undone < kept)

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
    count = min(len(pattern.profile.shape), MAX_TRIED_PHASES)
    shifts = period * np.arange(count) / count
    misfits = pattern.misfits(recent, resumed.at[0], shifts)[1].mean(axis=1)
    fits = misfits.min() < MAX_NORMAL_MISFIT
    return (float(resumed.at[0]), float(shifts[np.argmin(misfits)])) if fits else None
