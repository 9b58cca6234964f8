"""The pattern in use for a channel: its fitted profile, and the scan for departures from it."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from henka_kernels.findings import CONFIRMING_POINTS
from henka_kernels.mechanisms import Adjustment, Trigger, is_on, switches
from henka_kernels.robust import median
from henka_kernels.runtime import records
from henka_kernels.runtime.records import Floats, Integers
from henka_kernels.season import scan as scanning
from henka_kernels.season.choice import Axis, Period, Series
from henka_kernels.season.kalman import (
    LEVEL,
    NOISE_VARIANCE_FACTOR,
    ROUGHNESS_FEATURE,
    SLOPE,
    set_steady_covariance,
)
from henka_kernels.season.pace import CELL, DAY, HOUR
from henka_kernels.season.points import Points, cell_means, cell_middle
from henka_kernels.season.profile import PeriodFit, Profile
from henka_kernels.season.scan import Scan
from henka_kernels.season.thresholds import window_thresholds

# How early or late a daily or weekly pattern may come. Any other gets a 96th of its period.
CALENDAR_SLACK_MICROSECONDS = HOUR / 4
MIN_NOISELESS_THRESHOLD = 2.0
MAX_MISFIT = 8.0  # of one point
MAX_MEAN_EXCESS_SCALES = 1.5  # above this, the profile no longer describes the stream
# The Kalman filter's memory is the longer of these. A cycle counts as a day, unless it is the week.
MEMORY_DAYS = 4
MIN_MEMORY_POINTS = 200


@dataclass(frozen=True)
class Pattern:
    """A profile and its scan. Methods return a new pattern, and leave this one unchanged."""

    axis: Axis
    profile: Profile
    scan: Scan
    is_noiseless: bool  # whether its errors are little more than the rounding of phases to bins

    @classmethod
    def of(cls, series: Series, fit: PeriodFit, alarms: Floats) -> Self:
        """Build a pattern from a fit, and set its thresholds by replaying the fitted points.

        `alarms` are the positions at which the latest alarms were raised.
        """
        is_calendar = series.axis.is_calendar(fit.period)
        slack = CALENDAR_SLACK_MICROSECONDS if is_calendar else fit.period / 96
        profile = fit.to_profile(slack if is_on(Adjustment.EDGE_SLACK) else 0.0)
        day_points = round(fit.cycle_points * DAY / fit.period) if is_calendar else fit.cycle_points
        points = fit.points
        memory_points = max(MEMORY_DAYS * day_points, MIN_MEMORY_POINTS)
        scan = _new_scan(fit, profile, series.step, memory_points)
        values = (points.values - profile.centre) / profile.unit
        # Replay against the leave-one-out forecasts, so that errors are as large as future ones.
        offsets = fit.forecast / profile.unit - profile.shape[fit.bins]
        features = scanning.replay(
            records.boxed(scan),
            points.at.copy(),
            values,
            profile.table,
            fit.bins,
            offsets,
            alarms.copy(),
        )
        cycles = len(points) / fit.cycle_points
        scan.thresholds[:] = window_thresholds(features, max(day_points, 1), cycles)
        noiseless = fit.mean_error < profile.unit and np.ptp(profile.shape) > 50
        if noiseless and is_on(Adjustment.VARIANCE_FLOOR):
            # Rounding errors rise and fall slowly, as a change would, but are no evidence of one.
            scan.thresholds[:] = np.maximum(scan.thresholds, MIN_NOISELESS_THRESHOLD)
        return cls(series.axis, profile, scan, bool(noiseless))

    def with_unfinished_cell(self, timed: Points) -> Self:
        """Complete a pattern that was fitted to cells, with the observations since the last one."""
        scan, profile = records.copy(self.scan), self.profile
        unfinished = timed.since(scan.last_at + CELL / 2)
        if len(unfinished):
            scan.cell_at, scan.cell_count = cell_middle(unfinished.at[-1]), len(unfinished)
            scan.cell_sum = float(((unfinished.values - profile.centre) / profile.unit).sum())
        return replace(self, scan=scan)

    def advance(
        self, at: Floats, values: Floats, min_strength: float, bits: Floats
    ) -> tuple[Self, Floats, bool]:
        """Scan values (n,), and stop at an alarm, which needs a `strength` of `min_strength`.

        Return the pattern after the values that were read, their residuals, and whether an alarm
        came. A residual is in the stream's units, but divided by its phase's relative noise s.
        `bits` (n,) get the evidence after each value.
        """
        scan, profile = records.copy(self.scan), self.profile
        residuals, alarmed = scanning.advance(
            records.boxed(scan),
            at,
            values.copy(),
            profile.table,
            (profile.period, profile.origin),
            (profile.centre, profile.unit),
            self.axis == Axis.CELLS,
            min_strength,
            switches(),
            bits,
        )
        return type(self)(self.axis, profile, scan, self.is_noiseless), residuals, alarmed

    def past_residuals(self, at: Floats, values: Floats) -> Floats:
        """Return about what `advance` would have for earlier values (n,), at a constant level."""
        shape, scale = self.profile.shape_and_scale(at)
        offsets = values - shape
        present = offsets[~np.isnan(offsets)]
        level = median(present) if len(present) else 0.0
        return np.asarray(((offsets - level) / scale).round(6) * self.profile.unit)

    def restarted(self) -> Self:
        """Start a regime after an alarm, and keep the profile and the thresholds."""
        scan = records.copy(self.scan)
        scanning.restart(records.boxed(scan))
        return replace(self, scan=scan)

    def alarm_window_observations(self, times: Integers) -> int:
        """Count the latest observations that make up the window which raised an alarm.

        `times` are those of the observations up to the alarm. Only a window of cells needs them.
        """
        length = int(self.scan.window_points)
        if self.axis != Axis.CELLS:
            return length
        cells = times // CELL
        # The last observation opened a new cell, which is not in the window.
        starts = np.flatnonzero(np.diff(cells[:-1], prepend=cells[0] - 1))
        return max(len(times) - int(starts[-length:][0]), CONFIRMING_POINTS)

    def misfits(
        self, timed: Points, since: float, shifts: Floats, has_new_level: bool = False
    ) -> tuple[Floats, Floats]:
        """Measure |e| / s of the points from `since`, had the pattern come each of `shifts` later.

        Return their positions (n,) and those figures (shifts, n), for which about 1 is usual.
        Unless it `has_new_level`, the level is taken from the earlier points. The Kalman filter's
        may have followed the errors that a shift caused.
        """
        profile = self.profile
        timed = timed.since(since - DAY) if self.is_calendar else timed
        if self.axis == Axis.CELLS:  # the last is unfinished, and its mean too noisy
            cells = cell_means(timed)
            timed = Points(
                cells.at[: max(len(cells) - 1, 1)], cells.values[: max(len(cells) - 1, 1)]
            )
        first = min(int(timed.at.searchsorted(since)), len(timed) - 1)
        x = (timed.values - profile.centre) / profile.unit
        offsets = x - profile.shape[profile.bins(timed.at)]
        x = x - median(offsets[first:] if has_new_level else offsets[: first or None])
        misfits = profile.misfits(timed.at[first:] - shifts[:, None], x[first:])
        return timed.at[first:], np.minimum(misfits, MAX_MISFIT)

    def moves_near(self, at: Floats, width: int) -> Floats:
        """List the moves that the shape makes over the positions `at` (n,), if early or late.

        A move is the mean over the last `width` positions less the mean over the others. A daily or
        weekly pattern may come as early or late as a clock change would make it.
        """
        profile = self.profile
        reach = HOUR + CALENDAR_SLACK_MICROSECONDS if self.is_calendar else profile.period / 48
        bin_width = profile.period / len(profile.shape)
        count = math.ceil(reach / bin_width)
        shifts = np.linspace(-count, count, min(2 * count + 1, 257)) * bin_width
        shape = profile.shape_and_scale(at + shifts[:, None])[0]
        return np.asarray(shape[:, -width:].mean(axis=1) - shape[:, :-width].mean(axis=1))

    def shifted(self, shift: float) -> Self:
        """Move the pattern later by `shift`, and drop the evidence gathered at its old timing."""
        scan = records.copy(self.scan)
        scanning.clear_windows(scan)
        profile = replace(self.profile, origin=self.profile.origin + shift)
        return replace(self, profile=profile, scan=scan)

    @property
    def period(self) -> Period:
        return Period(self.axis, self.profile.period)

    @property
    def is_calendar(self) -> bool:
        """Whether the period is exactly the day or the week."""
        return self.axis.is_calendar(self.profile.period)

    @property
    def strength(self) -> float:
        """The largest ratio of a window's absolute mean to its threshold, at the last check."""
        return float(records.scalar(self.scan, "strength"))

    @property
    def trigger(self) -> Trigger:
        """The trigger that raised the alarm, if the last value raised one."""
        return Trigger(self.scan.trigger)

    @property
    def saw_noise(self) -> bool:
        """Whether that trigger saw the roughness of the errors change, and not their level."""
        return bool(self.scan.feature == ROUGHNESS_FEATURE)

    @property
    def return_bits(self) -> float:
        """The bits that the regime before the last alarm saves on the values that return to it."""
        return float(self.scan.kalman.return_nats) / math.log(2)

    @property
    def has_recent_alarm(self) -> bool:
        """Whether an alarm is so recent that a refit would take its change into the shape."""
        kalman = self.scan.kalman
        within_cycle = kalman.regime_points * self.scan.step < self.profile.period
        within_memory = kalman.regime_points < MIN_MEMORY_POINTS
        return bool(within_cycle and within_memory and kalman.change_size)

    @property
    def fits_badly(self) -> bool:
        """Whether the regime since the last alarm has another shape, or more noise."""
        return bool(self.scan.kalman.mean_excess > MAX_MEAN_EXCESS_SCALES)


def _new_scan(fit: PeriodFit, profile: Profile, step: float, memory_points: int) -> Scan:
    """Make a scan that stands at the first fitted point, and has no window thresholds yet."""
    scan, level = records.zeroed(Scan), fit.level / profile.unit
    scan.step, scan.last_at = step, fit.points.at[0]
    kalman = scan.kalman
    kalman.memory_points, kalman.regime_points = memory_points, 16
    kalman.mean_excess, kalman.mean_roughness = 1.0, 0.0
    kalman.state[SLOPE] = median(np.diff(level))
    # The level and the gain each adapt over about `memory_points` values, and the slope slower.
    shape_variance = profile.shape.var(dtype=float)
    variances = np.array([1.0, 1 / (shape_variance + 1), 1 / (4 * memory_points) ** 2])
    variances *= NOISE_VARIANCE_FACTOR
    kalman.process_variance[:] = variances / memory_points**2
    set_steady_covariance(kalman)
    # The first level and slope are only rough estimates.
    kalman.covariance[LEVEL, LEVEL] += 4.0
    kalman.covariance[SLOPE, SLOPE] += (2 / min(memory_points, len(level))) ** 2
    return scan
