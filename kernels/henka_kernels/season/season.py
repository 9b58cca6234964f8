"""One channel's season: the pattern in use, what outlives it, and how a refit replaces it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from henka_kernels.mechanisms import Veto, is_on
from henka_kernels.runtime import records
from henka_kernels.runtime.records import Floats
from henka_kernels.season.acceptance import improves_on_shorter, keeps_time, still_fits
from henka_kernels.season.choice import Axis, Period, Series, choose_period, fit_period, is_same
from henka_kernels.season.clock import ClockChange, after_last_gap, phase_after_gap
from henka_kernels.season.discovery import MIN_CYCLES
from henka_kernels.season.pace import DAY, WEEK
from henka_kernels.season.past import GivenPeriod, Past
from henka_kernels.season.pattern import Pattern
from henka_kernels.season.profile import PeriodFit

MIN_ROBUST_CYCLES = 6  # medians over fewer cycles would take a recent change into the shape
# An alarm this soon after a clock change shows that it was really the start of the alarm's change.
CLOCK_PROBATION_MICROSECONDS = DAY / 2
MAX_KEPT_ALARMS = 16
MAX_NEW_SEASON_POINTS = 2048  # for this long after an alarm, look for a season that began with it
MAX_WEEK_ERROR_RATIO = 1.5  # a week has fewer cycles to average than a day, and so larger errors
MAX_GAP_CYCLES = 32  # across a gap this long, an estimated period no longer gives the phase
HAD_PATTERN = 2  # the column of `Season.alarms` after the index and the time


@dataclass(frozen=True)
class Season:
    """A channel's seasonal state. Methods return a new season, and leave this one unchanged.

    Positions are kept as both an index and a time, because a refit may change the axis.
    """

    pattern: Pattern | None
    clock: ClockChange
    alarms: Floats  # the latest alarms (n, 3): index, time, and 1 if a pattern was in use
    shape_start: Floats  # the index and time (2,) where the present shape began; refits start there

    @classmethod
    def new(cls) -> Self:
        return cls(None, ClockChange(), np.zeros((0, 3)), np.full(2, -np.inf))

    @property
    def size_bytes(self) -> int:
        if not (pattern := self.pattern):
            return self.alarms.nbytes
        table = pattern.profile.shape.nbytes + pattern.profile.scale.nbytes
        return self.alarms.nbytes + table + records.size_bytes(pattern.scan)

    def restarted(self, index: int, time: int) -> Self:
        """Record an alarm at this observation, and start a regime in the pattern's scan."""
        alarms = np.vstack([self.alarms, [index, time, self.pattern is not None]])
        season = replace(self, alarms=alarms[-MAX_KEPT_ALARMS:].astype(float))
        if self._has_recent_clock_change(time):
            season = season.with_clock_change(self.clock.undone())
        return replace(season, pattern=season.pattern and season.pattern.restarted())

    def _has_recent_clock_change(self, time: float) -> bool:
        """Tell whether a clock change is so recent that it may have been an alarm's change."""
        return bool(self.clock.shift and time - self.clock.when < CLOCK_PROBATION_MICROSECONDS)

    def with_clock_change(self, clock: ClockChange) -> Self:
        """Adopt a clock change and shift the pattern to match, if that is daily or weekly."""
        if not (self.pattern and self.pattern.is_calendar):
            return self
        shift = clock.shift_relative_to(self.clock)
        return replace(self, pattern=self.pattern.shifted(shift), clock=clock)

    def explain_by_timing(self, past: Past, onset: int) -> tuple[Self, Veto | None]:
        """Try to explain an apparent change since the index `onset` by the pattern's timing alone.

        Return the season with its pattern shifted, and the veto that names the cause. If no shift
        explains the change, return None, and the season without any shift that the change caused.
        """
        times = past.times[past.indices >= onset]
        if not (self.pattern and len(times)):
            return self, None
        pattern, points = self.pattern, past.along(self.pattern.axis)
        if pattern.is_calendar:
            clock = is_on(Veto.TIMING) and self.clock.explain(pattern, points, times[0])
            if clock:
                return self.with_clock_change(clock), Veto.TIMING
            if self._has_recent_clock_change(times[-1]) and self.clock.was_a_step(pattern, points):
                return self.with_clock_change(self.clock.undone()), None
            return self, None
        if not (found := is_on(Veto.TIMING) and phase_after_gap(pattern, points)):
            return self, None
        gap_end, shift = found
        shifted = replace(self, pattern=pattern.shifted(shift))
        return shifted._exclude_before(past, pattern.axis, gap_end), Veto.TIMING

    def refitted(
        self, past: Past, given: GivenPeriod | None, passed_screening: bool = True
    ) -> Self:
        """Choose the period and fit the pattern anew. The result has none if no period fits.

        Unless the channel has `passed_screening`, only its five-minute means are searched for a new
        period. The period in use is favoured.
        """
        if not len(past.values):
            return self
        old, season = self.pattern, self._discard_outdated(past)
        if old and not given and (weekly := season._as_weekly(past, old)):
            return weekly
        if old and season._is_too_soon_to_refit(past, old):
            return season
        for series in past.series_to_search(season.clock, given):
            is_cells = series.axis == Axis.CELLS
            worth_searching = past.has_new_cells or bool(given) if is_cells else passed_screening
            current_period = old.period.length if old and old.axis == series.axis else 0.0
            if (worth_searching or current_period) and (
                found := season._refit_series(past, series, given, current_period)
            ):
                return found
        return replace(season, pattern=None)

    def restored(
        self, past: Past, given: GivenPeriod | None, known: Self, period: Period | None
    ) -> Self:
        """Fit a pattern of a known period, with no search, as a rebuild does.

        `known` holds the clock change, the alarms and the shape's start that the lost season had.
        If no sound fit can be made now, any pattern that this season has is kept.
        """
        if period is None or not len(past.values):
            return known
        if self.pattern and self._is_too_soon_to_refit(past, self.pattern):
            return self
        for series in past.series_to_search(known.clock, given):
            series = series.since(known.shape_start[_column_of(series.axis)])
            if series.axis == period.axis and (fit := fit_period(series, period.length)):
                return known._with_pattern(past, series, fit)
        return self if self.pattern else known

    def _as_weekly(self, past: Past, old: Pattern) -> Self | None:
        """Try the week on all the points, if the day in use has been fitted to only the latest.

        A weekend looks like a new shape of the day, and excluding what came before would hide the
        week. That is taken if it fits all the points about as well as the day fits its own.
        """
        if not (old.is_calendar and old.period.length == DAY):
            return None
        series = next(
            (e for e in past.series_to_search(self.clock, None) if e.axis == old.axis), None
        )
        if not (series and len(series.points) and self.shape_start[1] > series.points.at[0]):
            return None
        if not (fit := fit_period(series, WEEK)) or not fit.inner:
            return None
        is_close = fit.mean_error < MAX_WEEK_ERROR_RATIO * old.profile.unit
        if not (is_close and keeps_time(fit, True) and improves_on_shorter(fit, fit.inner, False)):
            return None
        return replace(self, shape_start=self.new().shape_start)._with_pattern(past, series, fit)

    def _refit_series(
        self, past: Past, series: Series, given: GivenPeriod | None, current_period: float
    ) -> Self | None:
        """Return the season with a pattern fitted to this series, or None if it has no period."""
        column = _column_of(series.axis)
        series, alarms = series.since(self.shape_start[column]), self.alarms[:, column]
        if given:
            fit = fit_period(series, given.length * (1 if given.is_time else series.step))
            return self._with_pattern(past, series, fit) if fit else None
        fit = choose_period(series, current_period)
        since_alarm = len(series.points.since(alarms[-1])) * series.step if len(alarms) else np.inf
        if fit is None and current_period and (old := fit_period(series, current_period)):
            # Soon after a change, a poor fit is no evidence against the period in use.
            is_kept = since_alarm < MIN_CYCLES * current_period or still_fits(old)
            fit = old if is_kept and keeps_time(old, series.axis.is_calendar(old.period)) else None
        if fit:
            return self._with_pattern(past, series, fit)
        # A season that has just begun is hidden by the points before it. Its start will have raised
        # alarms, so search again from a few of the latest.
        starts = {alarms[-count:][0] for count in (1, 6, MAX_KEPT_ALARMS) if len(alarms)}
        for start in sorted(starts):
            later = series.since(start)
            is_recent = len(later.points) < min(MAX_NEW_SEASON_POINTS, 0.7 * len(series.points))
            fit = choose_period(later, 0.0) if is_recent else None
            # Any other period could fit a chosen stretch by chance.
            if fit and (series.axis.is_calendar(fit.period) or is_same(fit.period, current_period)):
                season = self._exclude_before(past, series.axis, start)
                return season._with_pattern(past, later, fit)
        return None

    def _with_pattern(self, past: Past, series: Series, fit: PeriodFit) -> Self:
        """Build a pattern from a fit, and put it in use.

        Alarms raised without a pattern are not replayed, since they may only have been its edges.
        """
        alarms = self.alarms[self.alarms[:, HAD_PATTERN] == 1, _column_of(series.axis)]
        pattern = Pattern.of(series, fit, alarms)
        if series.axis == Axis.CELLS:
            pattern = pattern.with_unfinished_cell(self.clock.align(past.along(Axis.TIME)))
        return replace(self, pattern=pattern)

    def _exclude_before(self, past: Past, axis: Axis, at: float) -> Self:
        """Keep the points before this position out of all later refits."""
        first = min(int(past.along(axis).at.searchsorted(at)), len(past.values) - 1)
        position = np.array([past.indices[first], past.times[first]])
        position[_column_of(axis)] = at
        return replace(self, shape_start=np.maximum(self.shape_start, position))

    def _discard_outdated(self, past: Past) -> Self:
        """Drop what would mislead a refit.

        Undo a clock change that no longer fits, and exclude the points from before a long gap or a
        change of shape. A new shape must first have lasted long enough to be fitted.
        """
        if not (pattern := self.pattern):
            return self
        season, period, points = self, pattern.profile.period, past.along(pattern.axis)
        if pattern.is_calendar and (clock := self.clock.undone_if_wrong(pattern, points)):
            season = self.with_clock_change(clock)
        if not pattern.is_calendar and (resumed := after_last_gap(points, MAX_GAP_CYCLES * period)):
            season = self._exclude_before(past, pattern.axis, resumed.at[0])
        regime_span = pattern.scan.count * pattern.scan.step
        can_be_fitted = regime_span >= max(MIN_CYCLES * period, 96 * pattern.scan.step)
        if pattern.fits_badly and len(self.alarms) and can_be_fitted:
            return replace(season, shape_start=np.maximum(season.shape_start, self.alarms[-1, :2]))
        return season

    def _is_too_soon_to_refit(self, past: Past, pattern: Pattern) -> bool:
        """Tell whether the pattern in use is better than any that the points could give yet.

        It is if the present shape has lasted too few cycles, or if the history is so short that a
        recent change would distort the medians.
        """
        points = past.along(pattern.axis)
        cycles = (
            points.at[-1] - self.shape_start[_column_of(pattern.axis)]
        ) / pattern.profile.period
        span = (past.cells if pattern.axis == Axis.CELLS else points).at
        is_short = len(span) * pattern.scan.step < MIN_ROBUST_CYCLES * pattern.profile.period
        return bool(cycles < MIN_CYCLES or (is_short and pattern.has_recent_alarm))


def _column_of(axis: Axis) -> int:
    """Return where a position on this axis is kept in a pair of an index and a time."""
    return int(axis != Axis.INDEX)
