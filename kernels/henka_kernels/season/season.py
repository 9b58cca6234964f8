"""One channel's season: what a review keeps, and how it replaces the pattern."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from henka_kernels.mechanisms import Veto, is_on
from henka_kernels.runtime.records import Floats
from henka_kernels.season.choice import Axis, Period, Series, choose, fitted
from henka_kernels.season.clock import ClockChange, after_last_gap, phase_after_gap
from henka_kernels.season.code import still_fits
from henka_kernels.season.discovery import LEAST_CYCLES
from henka_kernels.season.pace import DAY
from henka_kernels.season.past import Given, Past
from henka_kernels.season.pattern import Pattern
from henka_kernels.season.profile import Trial

FEW = 6  # cycles: medians over fewer would learn a recent change
DOUBTFUL = DAY / 2
REMEMBERED = 16  # alarms
FRESH = 2048  # observations since an alarm, in which a season may have begun with it
BY_PATTERN = 2  # the column of `alarms` after the place
LOST = 32  # cycles of a gap, across which a measured period keeps no phase


@dataclass(frozen=True)
class Season:
    """Each step gives a new one. Places are an index and a time, since the axis may change."""

    pattern: Pattern | None
    clock: ClockChange
    alarms: Floats  # the places of the latest, and whether a pattern was in use (n, 3)
    begins: Floats  # the place from which the points show the present shape (2,)

    @classmethod
    def new(cls) -> Self:
        return cls(None, ClockChange(), np.zeros((0, 3)), np.full(2, -np.inf))

    def restarted(self, index: int, time: int) -> Self:
        """After an alarm at this place."""
        alarms = np.vstack([self.alarms, [index, time, self.pattern is not None]])[-REMEMBERED:]
        season = replace(self, alarms=alarms.astype(float))
        if self.clock.shift and time - self.clock.when < DOUBTFUL:
            season = season.under(self.clock.undone())  # it was the start of this change
        return replace(season, pattern=season.pattern and season.pattern.restarted())

    def under(self, clock: ClockChange) -> Self:
        if not (self.pattern and self.pattern.is_calendar):
            return self
        return replace(
            self, pattern=self.pattern.shifted(clock.shift_from(self.clock)), clock=clock
        )

    def retimed(self, past: Past, onset: int) -> tuple[Self, Veto | None]:
        """Try to explain a seeming change since the index `onset` by the pattern's timing alone.

        Return the season with its pattern shifted and the veto that names why, or else as it is.
        """
        since = past.times[past.indices >= onset]
        if not (self.pattern and len(since)):
            return self, None
        pattern, points = self.pattern, past.along(self.pattern.axis)
        if pattern.is_calendar:
            clock = is_on(Veto.CLOCK_CHANGE) and self.clock.explaining(pattern, points, since[0])
            return (self.under(clock), Veto.CLOCK_CHANGE) if clock else (self, None)
        if not (found := is_on(Veto.PHASE_AFTER_GAP) and phase_after_gap(pattern, points)):
            return self, None
        resumed, shift = found
        shifted = replace(self, pattern=pattern.shifted(shift))
        return shifted._from(past, pattern.axis, resumed), Veto.PHASE_AFTER_GAP

    def refitted(
        self, past: Past, given: Given | None, promising: bool = True, former: Period | None = None
    ) -> Self:
        """Choose the period and fit the pattern anew.

        Unless the channel is `promising`, only its five-minute means are searched for a new period.
        The period in use is favoured. A rebuild passes the lost pattern's period as `former`.
        """
        if not len(past.values):
            return self
        old, season = self.pattern, self._rid_of_the_stale(past)
        if old and season._must_wait(past, old):
            return season
        favoured = former or (old.period if old else None)
        for series in past.series(season.clock, given):
            wanted = past.has_new_cells or bool(given) if series.axis == Axis.CELLS else promising
            in_use = favoured.length if favoured and favoured.axis == series.axis else 0.0
            if (wanted or in_use) and (found := season._chosen(past, series, given, in_use)):
                return found
        return replace(season, pattern=None)

    def _chosen(
        self, past: Past, series: Series, given: Given | None, in_use: float
    ) -> Self | None:
        side = int(series.axis != Axis.INDEX)
        series, places = series.since(self.begins[side]), self.alarms[:, side]
        if given:
            trial = fitted(series, given.length * (1 if given.is_time else series.step))
            return self._with(past, series, trial) if trial else None
        trial = choose(series, in_use)
        since_alarm = len(series.points.since(places[-1])) * series.step if len(places) else np.inf
        if trial is None and in_use and (old := fitted(series, in_use)):
            # Soon after a change, the points cannot speak against it.
            trial = old if since_alarm < LEAST_CYCLES * in_use or still_fits(old) else None
        if trial:
            return self._with(past, series, trial)
        # A season that has just begun is outvoted by what came before it.
        for place in sorted({places[-count:][0] for count in (1, 6, REMEMBERED) if len(places)}):
            later = series.since(place)
            if len(later.points) < min(FRESH, 0.7 * len(series.points)) and (
                trial := choose(later, 0.0)
            ):
                return self._from(past, series.axis, place)._with(past, later, trial)
        return None

    def _with(self, past: Past, series: Series, trial: Trial) -> Self:
        alarms = self.alarms[self.alarms[:, BY_PATTERN] == 1, int(series.axis != Axis.INDEX)]
        pattern = Pattern.of(series, trial, alarms)
        if series.axis == Axis.CELLS:
            pattern = pattern.with_observations(self.clock.applied(past.along(Axis.TIME)), trial)
        return replace(self, pattern=pattern)

    def _from(self, past: Past, axis: Axis, at: float) -> Self:
        """Without the points before this one."""
        first = min(int(past.along(axis).at.searchsorted(at)), len(past.values) - 1)
        place = np.array([past.indices[first], past.times[first]])
        place[int(axis != Axis.INDEX)] = at
        return replace(self, begins=np.maximum(self.begins, place))

    def _rid_of_the_stale(self, past: Past) -> Self:
        """A wrong clock change, the points before a lost phase, and those of an old shape."""
        if not (pattern := self.pattern):
            return self
        season, period, points = self, pattern.profile.period, past.along(pattern.axis)
        if pattern.is_calendar and (clock := self.clock.doubted(pattern, points)):
            season = self.under(clock)
        if not pattern.is_calendar and (resumed := after_last_gap(points, LOST * period)):
            season = self._from(past, pattern.axis, resumed.at[0])
        held = pattern.scan.written * pattern.scan.step
        if (
            pattern.misfits
            and len(self.alarms)
            and held >= max(LEAST_CYCLES * period, 96 * pattern.scan.step)
        ):
            return replace(season, begins=np.maximum(season.begins, self.alarms[-1, :2]))
        return season

    def _must_wait(self, past: Past, pattern: Pattern) -> bool:
        """Whether the pattern in use is better than any that the points could give yet."""
        points, side = past.along(pattern.axis), int(pattern.axis != Axis.INDEX)
        cycles = (points.at[-1] - self.begins[side]) / pattern.profile.period
        few = len(points) * pattern.scan.step < FEW * pattern.profile.period
        return bool(cycles < LEAST_CYCLES or (few and pattern.is_unsettled))
