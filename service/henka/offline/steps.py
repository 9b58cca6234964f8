"""Finds steps in a series that is known as a whole, up to its very last value.

At each position, with the up to 16 values from there on and the up to 32 before it in one regime:

    c = mean of the later values - mean of the earlier ones
    size = |c| / max(the RMS of such contrasts elsewhere, 0.4 times their third highest peak)

That is the size of `henka_kernels.size.contrast`, without lone outliers.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from henka_kernels.robust import clipped_spread, median
from henka_kernels.runtime.records import Floats
from henka_kernels.size.contrast import MAX_SIZE, PEAK_SHARE, RELATIVE_ROUNDING, RMS_CLIP

AFTER_POINTS, BEFORE_POINTS, MIN_BEFORE_POINTS = 16, 32, 3
LEVEL_POINTS = 64  # on either side, by which a step is dated and described
MIN_POINTS = 9
YOUTH_POINTS = 8  # in a series of n values, a threshold is 1 + this / n times as high
HABIT_COUNT = 3
SCREENING_SHARE = 0.8  # of a threshold, against white noise; a lower score is not sized
WANDERING_SPREADS = 1.5  # a series that strays further than this times its noise wanders
OUTLIER_SPREADS = 3.0  # from the median of five neighbours
MAX_BURST_POINTS = 2  # a departure of so few values is judged against the series' outliers
BACK_SPREADS = 3.0  # a newest value that falls this far short of the others has gone back


class Step(NamedTuple):
    onset: int  # a position among the values
    size: float
    before: Floats
    after: Floats


@dataclass(frozen=True)
class StepSearch:
    values: Floats  # (n,), none missing, with n at least `MIN_POINTS`
    _scores_by_regime: dict[range, Floats] = field(default_factory=dict)

    def best(self, onsets: Sequence[int], regime: range, first: int, least: float) -> Step | None:
        """Find the best step in a regime, at `first` or later, if its size is at least `least`.

        `onsets` are those of the changes that are known, in order.
        """
        x, is_last = self._despiked[regime.start : regime.stop], regime.stop == len(self.values)
        stop = len(x) if is_last else len(x) - MIN_BEFORE_POINTS + 1
        if not len(at := np.arange(max(first - regime.start, MIN_BEFORE_POINTS), stop)):
            return None
        if regime not in self._scores_by_regime:
            self._scores_by_regime[regime] = _scores(
                x, np.arange(1, len(x)), AFTER_POINTS, BEFORE_POINTS
            )
        scores = self._scores_by_regime[regime][at[0] - 1 : at[-1]]
        least *= 1 + YOUTH_POINTS / len(self.values)
        if scores.max() <= max(
            SCREENING_SHARE * least * self._spread, RELATIVE_ROUNDING * abs(x[-1])
        ):
            return None
        near = at[np.abs(at - at[scores.argmax()]) <= AFTER_POINTS // 2]
        onset = self._dated(regime, int(at[scores.argmax()]), near)
        before, after = x[:onset][-BEFORE_POINTS:], x[onset:][:AFTER_POINTS]
        if not self._lasts(before, after, is_open=is_last and onset + AFTER_POINTS > len(x)):
            return None
        contrast = abs(after.mean() - before.mean())
        usual = self._usual(sorted([*onsets, regime.start + onset]), len(after), len(before))
        usual *= math.sqrt(1 / len(after) + 1 / len(before))
        size = self._size(contrast, usual)
        return (
            Step(regime.start + onset, size, x[:onset][-LEVEL_POINTS:], x[onset:][:LEVEL_POINTS])
            if size >= least
            else None
        )

    def newest(self, onsets: Sequence[int], least: float) -> Step | None:
        """Find a step at the last value, beyond both the one before it and the regime's level.

        `best` would take it for more of a departure that came just before.
        """
        x = self.values
        regime = x[max(onsets, default=0) : -1][-BEFORE_POINTS:]
        if not len(regime) or abs(x[-1] - x[-2]) <= least * self._spread:
            return None
        moves = x[-1] - x[-2], x[-1] - median(regime)
        size = self._size(min(map(abs, moves)), self._usual(onsets, 1, BEFORE_POINTS))
        if moves[0] * moves[1] <= 0 or size < least * (1 + YOUTH_POINTS / len(x)):
            return None
        before = x[-2:-1] if abs(moves[0]) < abs(moves[1]) - least * self._spread else regime
        return Step(len(x) - 1, size, before, x[-1:])

    def _size(self, contrast: float, usual: float) -> float:
        """Divide a contrast by the usual one. A constant has none, and its age stands in."""
        return float(min(contrast / usual if usual else len(self.values), MAX_SIZE))

    @cached_property
    def _spread(self) -> float:
        """The noise's standard deviation, if it is white."""
        return clipped_spread(np.diff(self.values[:-1])) / math.sqrt(2)

    @cached_property
    def _despiked(self) -> Floats:
        """The values without lone outliers. The last has no later neighbour, and stays."""
        x, limit = self.values, OUTLIER_SPREADS * self._spread
        padded = np.concatenate([x[2:0:-1], x, x[-1:], x[-1:]])
        centres = np.sort([padded[i : i + len(x)] for i in range(5)], axis=0)[2]
        return np.where(np.abs(x - centres) > limit, centres, x)

    def _dated(self, regime: range, rough: int, near: np.ndarray) -> int:
        """Choose the onset by least squares, on values clipped to about the two levels.

        `_despiked` would not do, since a median that spans the step blurs it.
        """
        x, margin = self.values[regime.start : regime.stop], OUTLIER_SPREADS * self._spread
        low, high = sorted((median(x[:rough][-BEFORE_POINTS:]), median(x[rough:][:AFTER_POINTS])))
        x = np.clip(x, low - margin, high + margin)
        start = max(rough - LEVEL_POINTS, 0)
        x = x[start : rough + LEVEL_POINTS]
        return int(near[_scores(x, near - start, len(x), len(x)).argmax()])

    def contrast(self, regime: range, onset: int) -> float:
        """Compare all of a regime before and after a position: in level, and in spread.

        Return the larger difference, in its standard errors.
        """
        before, after = self._despiked[regime.start : onset], self._despiked[onset : regime.stop]
        if min(len(before), len(after)) < MIN_BEFORE_POINTS or not before.std() * after.std():
            return math.inf
        error = math.sqrt(1 / len(before) + 1 / len(after))
        spread = math.sqrt((len(before) * before.var() + len(after) * after.var()) / len(regime))
        level = abs(after.mean() - before.mean()) / spread
        ratio = after.std() / before.std() if len(before) >= AFTER_POINTS else 1.0
        return float(max(level, math.sqrt(2) * abs(math.log(ratio))) / error)

    def _lasts(self, before: Floats, after: Floats, is_open: bool) -> bool:
        """Tell whether most of the later values have moved, and if `is_open`, the last too."""
        moves = (after - median(before)) * np.sign(after.mean() - before.mean())
        mean = float(moves.mean())
        is_back = is_open and moves[-1] < mean - max(BACK_SPREADS * self._spread, mean / 2)
        return mean > 0 and median(moves) >= mean / 2 and not is_back

    def _usual(self, onsets: Sequence[int], width: int, baseline: int) -> float:
        """Measure the usual contrast without the changes, in standard deviations of white noise."""
        if is_burst := width <= MAX_BURST_POINTS:
            level, width = _about_levels(self.values[:-width], onsets), 1
        else:
            level = _about_levels(self._despiked, onsets)
        spread = clipped_spread(level)
        scores = _scores(level, np.arange(1, len(level)), width, baseline)
        typical = math.sqrt(np.mean(np.minimum(scores, RMS_CLIP * spread) ** 2))
        usual = max(spread, typical, PEAK_SHARE * np.sort(scores)[-HABIT_COUNT * width :][0])
        if is_burst:
            return float(usual)
        if not spread:  # as where a coarse timer mostly gives one value, and now and then the next
            flickers = np.sort(_about_levels(self.values, onsets) ** 2)[: 1 - HABIT_COUNT]
            return float(max(usual, 2 * math.sqrt(flickers.mean())))
        # A series that wanders has few independent contrasts, which understate the usual one.
        return float(usual * max(spread / (WANDERING_SPREADS * self._spread or spread), 1.0))


def _about_levels(x: Floats, onsets: Sequence[int]) -> Floats:
    """Take each regime's median from its values."""
    regimes = (x[start:stop] for start, stop in pairwise([0, *onsets, len(x)]))
    return np.concatenate([each - median(each) for each in regimes if len(each)])


def _scores(x: Floats, at: np.ndarray, after: int, before: int) -> Floats:
    """Give |c| at each position, over the multiple of white noise's spread that it would have."""
    sums = np.concatenate([[0.0], np.cumsum(x - x[-1])])
    later, earlier = np.minimum(len(x) - at, after), np.minimum(at, before)
    contrasts = (sums[at + later] - sums[at]) / later - (sums[at] - sums[at - earlier]) / earlier
    return np.asarray(np.abs(contrasts) / np.sqrt(1 / later + 1 / earlier))
