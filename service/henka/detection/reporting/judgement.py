"""Judges a change against the stream's own past: its size, and whether it is a habit or a return.

Each kind of change moves the mean of some statistic of the observations. So all three questions
are put to that statistic, in the same way for every kind.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from henka.detection.engines.seasons import positions
from henka.detection.history import History
from henka.detection.reporting.ramps import ramp_rows
from henka.schema.alarms import JOINT_KINDS, WARNING_SIZE, Alarm
from henka.schema.observations import width_of
from henka_kernels.robust import median, median_spread
from henka_kernels.runtime.records import Floats, Integers
from henka_kernels.season.pattern import Pattern
from henka_kernels.size import statistics
from henka_kernels.size.habit import CLEAN_STEP_SPREADS, MIN_SPREADS, TIE_MARGIN, is_habit
from henka_kernels.size.scan import size_since

SIZED_POINTS = 32  # a step's size is the highest in this many values from its onset
TREND_BLOCK_POINTS = 8  # a trend's is measured on means of this many, which span longer
# A pattern fits the past better than it will the future, and the means that size a trend are few.
# Both understate the usual movement.
FITTED_SHARE = 0.8
LEAST_USUAL_SPREADS = 0.4  # how far the mean of some dozens of values usually moves
LEVEL_POINTS = 288  # before an onset, from which a seasonal channel's level is taken
COMPARED_POINTS = 32  # on either side of an onset
LATEST_POINTS = 8
USUAL_POINTS = 512
LASTING_ROWS = 150  # just under the third revisit
SAME_SLOPE_SHARE = 0.1
FULL_RETURN = 0.667  # of the way back
LEAST_SHARE = 0.333  # of a gap, that counts as much of it
SLACK_SPREADS, SLACK_SHARE = 5.0, 0.1  # a return may miss the old level by the sum of these


@dataclass(frozen=True)
class Judge:
    """Holds the observations up to the end of one alarm's regime, less any seasonal pattern."""

    alarm: Alarm
    lead: int
    start: int  # the index of the first row
    values: Floats  # (rows, channels); for a seasonal channel, in units of each phase's noise
    scales: Floats  # those units, or 1
    is_seasonal: bool
    least_change: float  # `min_change` in the leading channel's units

    @classmethod
    def of(
        cls,
        alarm: Alarm,
        lead: int,
        history: History,
        until: int,
        patterns: Sequence[Pattern | None],
        least_change: float,
    ) -> "Judge":
        window = range(history.start, until)
        values, scales = without_patterns(history, window, patterns, alarm.onset_index)
        return cls(alarm, lead, history.start, values, scales, any(patterns), least_change)

    def size(self, known: float = 0.0) -> float:
        """Measure the change's size. In one channel, it is no more than its figures bear out.

        That keeps a spike nearby, or the noise that an earlier change brought, from inflating it.
        It is at least the size that it is `known` to have reached.
        """
        if (limit := self._described_spreads() / LEAST_USUAL_SPREADS) <= known:
            return known
        size = self._scanned_size()
        size *= FITTED_SHARE if self.is_seasonal or is_slow(self.alarm) else 1.0
        return max(min(size, limit), known)

    def _described_spreads(self) -> float:
        """Give the change that the alarm's figures describe, in spreads, or infinity."""
        before, after = self.alarm.before, self.alarm.after
        least, most = sorted((before.spread, after.spread))
        if self.alarm.channels or self.alarm.kind in ("spike", "dynamics") or not least:
            return math.inf
        return max(abs(after.level - before.level) / most, 1.5 * (most / least - 1))

    def _scanned_size(self) -> float:
        """Take the larger of two sizes: of all channels' levels, and of the kind's statistic."""
        x, first = self._statistic, self._position(self.alarm.onset_index)
        if not len(x):
            return 0.0
        # Rows that the lead lacks are left out, so that a change across a gap has its size.
        size = size_since(self.values[self._present[: first + SIZED_POINTS]], first, WARNING_SIZE)
        if is_slow(self.alarm):
            block = TREND_BLOCK_POINTS
            x = x[len(x) % block :].reshape(-1, block).mean(axis=1)
            first = max(len(x) + (first - len(self._levels)) // block, 0)
        elif self.alarm.kind == "level":
            return size
        else:
            x = x[: first + SIZED_POINTS]
        return max(size, size_since(x, first, WARNING_SIZE)) if len(x) else size

    def is_habit(self, size: float, was_steady: bool = False, returned: int = 0) -> bool:
        """Tell whether the stream has often done the same. `size` is the change's.

        `returned` is the index of a return just before it, from which a large relapse is measured.

        One channel cannot tell that of a change in the noise or the relations of several.
        """
        if self.alarm.channels and self.alarm.kind not in ("spike", "level", "trend"):
            return False
        if self.alarm.kind == "dynamics" and was_steady:
            return False  # they show too faintly in any one statistic
        slopes = self.alarm.before.slope, self.alarm.after.slope
        is_straight = self.alarm.kind == "trend" and math.isclose(*slopes, rel_tol=SAME_SLOPE_SHARE)
        # A seasonal alarm's figures are those of its first values, which may have moved least.
        if is_straight or (self._described_spreads() < MIN_SPREADS and not self.is_seasonal):
            return True  # the stream does what it did
        x, first = self._statistic, self._position(self.alarm.onset_index)
        is_large = size >= WARNING_SIZE
        since = min(self._position(returned), first - 1) if is_large else 0
        return 0 < first < len(x) and is_habit(x, first, is_large, was_steady, since)

    def is_faint(self, size: float) -> bool:
        """Tell whether one channel's change is neither large nor a clean step, and still young."""
        before, after = self.alarm.before, self.alarm.after
        is_clean = abs(after.level - before.level) > (
            CLEAN_STEP_SPREADS * (before.spread + after.spread) / 2 * (1 + TIE_MARGIN)
        )
        has_lasted = self.start + len(self.values) - self.alarm.onset_index >= LASTING_ROWS
        return not (self.alarm.channels or size >= WARNING_SIZE or is_clean or has_lasted)

    def way_back(
        self, earlier_onset: int, returned: int = 0, delay: int = 0, by_level: bool = False
    ) -> float:
        """Measure how far the change takes the stream back to where it was before an earlier one.

        That is 1 for all the way, and at most `FULL_RETURN` if it stops clearly short. It is 0 if
        it goes the other way or clearly too far, or if the earlier change was no departure.
        `returned` is the index of a return just before that.
        The stream may have taken `delay` rows from the earlier onset to leave. `by_level` compares
        levels, whatever the change's kind.
        """
        is_level = by_level or self.alarm.kind in ("spike", "level", "trend")
        x = self._offsets if is_level else self._statistic
        earlier, first = self._position(earlier_onset), self._position(self.alarm.onset_index)
        if not 0 < earlier < first < len(x):
            return 0.0
        usual, normal, departed, departed_later, before, after = (
            median(part) if is_level else float(part.mean())
            for part in (
                x[:earlier][-USUAL_POINTS:],
                x[min(self._position(returned), earlier - 1) : earlier][-COMPARED_POINTS:],
                x[earlier:first][:COMPARED_POINTS],
                x[earlier:first][: delay + COMPARED_POINTS][-COMPARED_POINTS:],
                x[earlier:first][-COMPARED_POINTS:],
                x[first:][-COMPARED_POINTS:],
            )
        )
        # A failure that scales the values grows with the pattern, as its noise does.
        left_by = max(departed - normal, departed_later - normal, key=abs)
        left_by *= self._noise_growth(earlier, first) if is_level else 1.0
        # The earlier change must account for much of the gap, or the levels may match by chance.
        # And it must have led away from the usual state, or this one is the real departure.
        gap, noise = before - normal, median_spread(x[:earlier][-USUAL_POINTS:])
        is_tie = abs(gap) <= TIE_MARGIN * float(np.ptp(x[first:][:COMPARED_POINTS]))
        if is_tie or min(left_by / gap, (before - usual) / gap) < LEAST_SHARE:
            return 0.0
        slack = min(SLACK_SPREADS * noise / abs(gap) + SLACK_SHARE, LEAST_SHARE)
        share = (before - after) / gap
        if not TIE_MARGIN < share < 1 + slack:
            return 0.0
        # A gradual return has come further than the median of all its values.
        latest = (before - median(x[first:][-LATEST_POINTS:])) / gap if is_level else share
        left = 1 - max(share, latest)
        is_short = left > max(slack, is_level * self.least_change / abs(gap)) + TIE_MARGIN
        return min(share, FULL_RETURN) if is_short else share

    def is_back(self, earlier_onset: int) -> bool:
        """Tell whether the change undoes an earlier one, and the newest value is as before that."""
        if self.way_back(earlier_onset) <= FULL_RETURN:
            return False
        x, earlier = self._offsets, self._position(earlier_onset)
        normal = x[:earlier][-COMPARED_POINTS:]
        furthest = np.abs(x[earlier:] - median(normal)).max()
        allowed = max(SLACK_SPREADS * median_spread(normal), SLACK_SHARE * furthest)
        return bool(abs(x[-1] - median(normal)) <= allowed)

    def offsets_of(self, channel: int) -> Floats:
        """Give a channel's values in the stream's units, in which distant levels compare."""
        return np.asarray(self.values[:, channel] * self.scales[:, channel])

    @cached_property
    def _present(self) -> Integers:
        """The positions of the rows in which the leading channel has a value."""
        return np.flatnonzero(~np.isnan(self.values[:, self.lead]))

    @cached_property
    def _levels(self) -> Floats:
        return np.asarray(self.values[self._present, self.lead])

    @cached_property
    def _offsets(self) -> Floats:
        return self.offsets_of(self.lead)[self._present]

    def _noise_growth(self, since: int, until: int) -> float:
        """Give the factor by which a pattern's noise has grown between two positions, or 1."""
        old, new = self.scales[self._present[[since, until]], self.lead]
        return max(float(new / old), 1.0)

    def _position(self, index: int) -> int:
        return int(self._present.searchsorted(index - self.start))

    @cached_property
    def _statistic(self) -> Floats:
        """The series whose mean this kind of change moves, with an entry for each of `_levels`."""
        kind, x, first = self.alarm.kind, self._levels, self._position(self.alarm.onset_index)
        if kind in ("level", "trend", "spike") or not 1 < first < len(x):
            return x
        if kind in JOINT_KINDS:
            return statistics.shared_movement(self.values[self._present], first)
        if kind == "variance":
            return statistics.roughness(x, first)
        return statistics.lagged_product(x, first)


def is_slow(alarm: Alarm) -> bool:
    """Tell whether a level moves for so long that its first values do not show how far it goes."""
    return alarm.kind == "trend" or 2 * ramp_rows(alarm) > SIZED_POINTS


def without_patterns(
    history: History, window: range, patterns: Sequence[Pattern | None], onset: int
) -> tuple[Floats, Floats]:
    """Give the values (rows, channels) in a window, less any pattern and its level before `onset`.

    They are divided by each phase's noise. Return those scales too, which are 1 without a pattern.
    """
    rows = history.rows[window.start - history.start :][: len(window) or 1]
    values = np.array(rows["value"]).reshape(len(rows), width_of(rows))
    scales = np.ones(values.shape) if any(patterns) else np.broadcast_to(1.0, values.shape)
    for j, pattern in enumerate(patterns):
        if pattern:
            shape, scale = pattern.profile.shape_and_scale(positions(pattern, rows, window.start))
            offsets = values[:, j] - shape
            offsets -= _latest_level(offsets[: max(onset - window.start, 1)])
            values[:, j], scales[:, j] = offsets / scale, scale
    return values, scales


def _latest_level(x: Floats) -> float:
    latest = x[-LEVEL_POINTS:]
    latest = latest[~np.isnan(latest)]
    return median(latest) if len(latest) else 0.0
