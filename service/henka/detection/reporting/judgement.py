"""Judges a change against the stream's own past: its size, and whether it is a habit or a return.

Each kind of change moves the mean of some statistic of the observations. So all three questions
are put to that statistic, in the same way for every kind.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from henka.detection.engines.seasons import positions
from henka.detection.history import History
from henka.schema.alarms import JOINT_KINDS, WARNING_SIZE, Alarm
from henka.schema.observations import width_of
from henka_kernels.runtime.records import Floats, Integers
from henka_kernels.season.pattern import Pattern
from henka_kernels.size import statistics
from henka_kernels.size.habit import is_habit
from henka_kernels.size.scan import size_since

SIZED_POINTS = 32  # a step's size is the highest in this many values from its onset
TREND_BLOCK_POINTS = 8  # a trend's is measured on means of this many, which span longer
MAX_HABIT_WIDTH = 256
COMPARED_POINTS = 32  # on either side of an onset
DEPARTED_POINTS = 160
RETURN_TOLERANCE = 1 / 3  # of the way back: how near a return must come to the former state


@dataclass(frozen=True)
class Judge:
    """Holds the observations up to the end of one alarm's regime, less their seasonal patterns."""

    alarm: Alarm
    lead: int
    start: int  # the index of the first row
    values: Floats  # (rows, channels)
    times: Integers
    interval: float  # the usual wait between rows, or 0

    @classmethod
    def of(
        cls,
        alarm: Alarm,
        lead: int,
        history: History,
        until: int,
        patterns: list[Pattern | None],
        interval: float,
    ) -> "Judge":
        rows = history.rows[: max(until - history.start, 1)]
        values = np.array(rows["value"]).reshape(len(rows), width_of(rows))
        for j, pattern in enumerate(patterns):
            if pattern:
                at = positions(pattern, rows, history.start)
                values[:, j] -= pattern.profile.shape_and_scale(at)[0]
        return cls(alarm, lead, history.start, values, rows["time"], interval)

    def size(self) -> float:
        """Measure the larger of two sizes: of all channels' levels, and of the kind's statistic."""
        onset = max(self.alarm.onset_index - self.start, 0)
        part = slice(onset + SIZED_POINTS)
        size = size_since(self.values[part], onset, WARNING_SIZE, self.times[part], self.interval)
        x, first = self._statistic, self._position(self.alarm.onset_index)
        if self.alarm.kind == "level":
            return size
        if self.alarm.kind == "trend":
            x, block = self._levels, TREND_BLOCK_POINTS
            x = x[len(x) % block :].reshape(-1, block).mean(axis=1)
            first = max(len(x) + (first - len(self._levels)) // block, 0)
        else:
            x = x[: first + SIZED_POINTS]
        return max(size, size_since(x, first, WARNING_SIZE)) if len(x) else size

    def is_habit(self) -> bool:
        x, first = self._statistic, self._position(self.alarm.onset_index)
        width = min(len(x) - first, MAX_HABIT_WIDTH)
        return width > 0 and is_habit(x[: first + width], width)

    def undoes(self, earlier_onset: int) -> bool:
        """Tell whether the change takes the stream back to where it was before an earlier one."""
        x = self._levels if self.alarm.kind == "trend" else self._statistic
        earlier, first = self._position(earlier_onset), self._position(self.alarm.onset_index)
        if not 0 < earlier < first < len(x):
            return False
        average = np.median if self.alarm.kind in ("level", "trend") else np.mean
        normal, departed, before, after = (
            float(average(part))
            for part in (
                x[:earlier][-COMPARED_POINTS:],
                x[earlier:first][:DEPARTED_POINTS],
                x[earlier:first][-COMPARED_POINTS:],
                x[first:][-COMPARED_POINTS:],
            )
        )
        gap = before - normal
        # The earlier change must account for much of the gap, or the levels may match by chance.
        return (
            abs(after - normal) < RETURN_TOLERANCE * abs(gap)
            and (departed - normal) / gap > RETURN_TOLERANCE
        )

    @cached_property
    def _present(self) -> Integers:
        """The positions of the rows in which the leading channel has a value."""
        return np.flatnonzero(~np.isnan(self.values[:, self.lead]))

    @cached_property
    def _levels(self) -> Floats:
        return self.values[self._present, self.lead]

    def _position(self, index: int) -> int:
        return int(self._present.searchsorted(index - self.start))

    @cached_property
    def _statistic(self) -> Floats:
        """The series whose mean this kind of change moves, with an entry for each of `_levels`."""
        kind, x, first = self.alarm.kind, self._levels, self._position(self.alarm.onset_index)
        if kind in ("level", "spike") or not 1 < first < len(x):
            return x
        if kind in JOINT_KINDS:
            return statistics.shared_movement(self.values[self._present], first)
        if kind == "variance":
            return statistics.roughness(x, first)
        if kind == "trend":
            return statistics.steps(x)
        return statistics.lagged_product(x, first)
