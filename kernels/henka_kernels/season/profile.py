"""Fits a cycle's shape mu and noise scale s, as medians over the cycles at each phase.

The cycle is divided into bins of equal width. Every choice is judged by leaving each point's own
cycle out, so that the errors are those of a forecast. Medians keep one unusual day from
distorting the shape.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from henka_kernels.mechanisms import Adjustment, is_on
from henka_kernels.runtime.records import Floats, Integers
from henka_kernels.season.medians import medians_by_bin
from henka_kernels.season.points import Points

# The columns of a profile's table: mu; the lowest and the highest mu if the pattern comes early,
# on time or late; and s.
SHAPE, LOW, HIGH, SCALE = 0, 1, 2, 3

SMOOTHING_WIDTHS_BINS = (3, 9, 27, 81)
MIN_SCALE_UNITS = 0.25
MIN_NOISE_SHARE = 1e-4  # the noise is taken to be at least this share of the shape's range


@dataclass(frozen=True)
class Profile:
    """A fitted cycle, as the scan reads it. A value x is (x - centre) / unit in its units."""

    period: float  # along the points' axis
    origin: float  # a position in the middle of bin 0
    centre: float  # the level at the first fitted point
    unit: float  # the fit's mean absolute error, with a floor for data without noise
    table: Floats  # (bins, 4), in units

    def bins(self, at: Floats) -> Integers:
        """Return the bin of each position."""
        return _bins(at, self.period, self.origin, len(self.table))

    def shape_and_scale(self, at: Floats) -> tuple[Floats, Floats]:
        """Return mu and s at each position, in the stream's own units."""
        rows = self.table[self.bins(at)] * self.unit
        return rows[:, SHAPE], rows[:, SCALE]


@dataclass(frozen=True)
class PeriodFit:
    """One period's fit to n points, in the stream's own units: value = level + forecast + error."""

    points: Points
    period: float
    origin: float  # a position in the middle of bin 0
    cycle_points: int  # the number of points in one cycle
    bin_count: int
    is_whole: bool  # whether the period is a whole number of steps, so that points fall mid-bin
    bins: Integers  # each point's bin (n,)
    level: Floats  # (n,)
    shape: Floats  # mu (bin_count,)
    forecast: Floats  # each point's mu, from the other cycles only (n,)
    # The fit of a shorter cycle to the same points, such as the day within the week. This one
    # builds on its shape, and pools the noise over its phases.
    inner: "PeriodFit | None"

    @classmethod
    def of(
        cls, points: Points, period: float, step: float, inner: "PeriodFit | None" = None
    ) -> Self:
        """Fit a slowly moving level and the shape of one cycle, by estimating each in turn.

        Given an `inner` cycle that divides this one, learn only the departures from its shape. It
        is ignored unless its bins have the same width.
        """
        n, steps = len(points), period / step
        is_whole = abs(steps - round(steps)) * n / steps < 0.5  # drifts under half a step in all
        # Otherwise points fall at all phases, so use up to four bins a step if there are enough.
        bin_count = round(steps) if is_whole else int(min(4 * steps, max(steps, n / 8)))
        origin = _origin(points.at, period / bin_count)
        bins = _bins(points.at, period, origin, bin_count)
        cycles = np.count_nonzero(np.diff((points.at - origin) // period)) + 0.5
        # A cycle has fewer points than steps if many are missing.
        cycle_points = max(min(round(steps), round(1.25 * n / cycles)), 1)
        inner_shape, inner_forecast = np.zeros(bin_count), np.zeros(n)
        is_nested = inner and bin_count * inner.period == inner.bin_count * period
        if inner := inner if is_nested else None:
            inner_bins = (np.arange(bin_count) + inner.bins[0] - bins[0]) % inner.bin_count
            inner_shape, inner_forecast = inner.shape[inner_bins], inner.forecast

        x = points.values - points.values[-1] - inner_forecast
        block = cycle_points * math.ceil(24 / cycle_points)  # whole cycles, and 24 points or more
        level = running_level(x - _bin_medians(bins, x, bin_count)[bins], block)
        level = running_level(x - _bin_medians(bins, x - level, bin_count)[bins], block)
        shape, forecast = _leave_one_out(bins, x - level, bin_count)
        if is_whole:
            shape, forecast = _smooth_shape(bins, x - level, shape, forecast)
        mean = float(shape.mean())  # moved from the shape to the level
        parts = (
            level + mean + points.values[-1],
            shape + inner_shape - mean,
            forecast + inner_forecast - mean,
        )
        return cls(points, period, origin, cycle_points, bin_count, is_whole, bins, *parts, inner)

    @property
    def errors(self) -> Floats:
        """The leave-one-out forecast errors (n,)."""
        return np.asarray(self.points.values - self.level - self.forecast)

    def to_profile(self, slack: float) -> Profile:
        """Fit the noise scale and build the table. The pattern may come `slack` early or late."""
        floor = max(MIN_NOISE_SHARE * np.ptp(self.shape), 1e-13 * abs(self.level[-1]), 1e-50)
        if not self.is_whole:  # rounding phases to bins leaves errors even in data without noise
            floor = max(floor, 0.75 * np.abs(np.diff(self.shape)).mean())
        unit = max(robust_mae(self.errors), float(floor))
        shape, slack_bins = self.shape / unit, round(slack / self.period * self.bin_count)
        timings = np.stack([np.roll(shape, -slack_bins), shape, np.roll(shape, slack_bins)])
        noise_bins = (self.inner or self).bin_count
        scale = _noise_scale(self.bins % noise_bins, np.abs(self.errors) / unit, noise_bins)
        scale = np.tile(scale, self.bin_count // noise_bins)
        table = np.column_stack([shape, timings.min(axis=0), timings.max(axis=0), scale])
        return Profile(self.period, self.origin, float(self.level[0]), unit, table)


def robust_mae(errors: Floats) -> float:
    """Return the mean absolute error, winsorised at the 98th percentile."""
    sizes, rank = np.abs(errors), int(0.98 * (len(errors) - 1))
    return float(np.minimum(sizes, np.partition(sizes, rank)[rank]).mean())


def running_level(x: Floats, block: int) -> Floats:
    """Estimate the level of x (n,) by interpolating between the medians of blocks of points.

    Blocks are counted back from the end. Beyond the outer medians, the level follows their median
    slope if there are three or more, and is flat otherwise.
    """
    count = max(len(x) // block, 1)
    block = min(block, len(x))
    ranked = np.sort(x[len(x) - count * block :].reshape(count, block))
    medians = (ranked[:, (block - 1) // 2] + ranked[:, block // 2]) / 2
    slope = (
        float(np.sort(np.diff(medians))[[(count - 2) // 2, (count - 1) // 2]].mean())
        if count > 2
        else 0.0
    )
    middles = len(x) - (count - np.arange(-2, count + 1) - 0.5) * block - 0.5
    extended = medians[0] - 2 * slope, medians[0] - slope, *medians, medians[-1] + slope
    level: Floats = np.interp(np.arange(len(x)), middles, extended)
    return level


def _bins(at: Floats, period: float, origin: float, bin_count: int) -> Integers:
    bins: Integers = np.floor((at - origin) / period * bin_count + 0.5).astype(np.int64) % bin_count
    return bins


def _origin(at: Floats, bin_width: float) -> float:
    """Place the bins so that the latest points fall mid-bin, and return the middle of one.

    It is the circular mean of those points' positions, modulo the width of a bin.
    """
    angles = 2 * math.pi / bin_width * (at[-256:] - at[-1])
    return float(
        at[-1] + math.atan2(np.sin(angles).sum(), np.cos(angles).sum()) / (2 * math.pi) * bin_width
    )


def _bin_medians(bins: Integers, x: Floats, bin_count: int) -> Floats:
    return _leave_one_out(bins, x, bin_count)[0]


def _leave_one_out(bins: Integers, x: Floats, bin_count: int) -> tuple[Floats, Floats]:
    """Return each bin's median (bin_count,), and for each point that of its bin without it (n,).

    An empty bin is interpolated. A point that is alone in its bin gets the mean of the two beside.
    """
    medians, others = medians_by_bin(bins, x, bin_count)
    if (empty := np.isnan(medians)).any():
        filled = np.flatnonzero(~empty)
        medians = np.interp(np.arange(bin_count), filled, medians[~empty], period=bin_count)
    lone = np.flatnonzero(np.isnan(others))
    others[lone] = (medians[bins[lone] - 1] + medians[(bins[lone] + 1) % bin_count]) / 2
    return medians, others


def _smooth_shape(
    bins: Integers, x: Floats, shape: Floats, forecast: Floats
) -> tuple[Floats, Floats]:
    """Smooth the shape and the forecasts by a moving mean, widened while the forecasts improve.

    A bin that smoothing would move by far more than its noise lies at an edge, and is left alone.
    """
    errors = np.abs(x - forecast)
    noise = _circular_moving_mean(_bin_medians(bins, errors, len(shape)), 9)
    max_move = 6 * noise / math.sqrt(len(x) / len(shape))
    best, best_error = (shape, forecast), robust_mae(errors)
    for width in (width for width in SMOOTHING_WIDTHS_BINS if 4 * width <= len(shape)):
        smooth = _circular_moving_mean(shape, width)
        is_edge = np.abs(smooth - shape) > max_move
        # The forecasts are smoothed along the points, with the shape as padding at both ends.
        outside = np.arange(width // 2)
        before = shape.take(bins[0] - 1 - outside[::-1], mode="wrap")
        after = shape.take(bins[-1] + 1 + outside, mode="wrap")
        smoothed = np.where(is_edge[bins], forecast, _moving_mean([before, forecast, after], width))
        if (error := robust_mae(x - smoothed)) >= best_error * (1 - 1e-6):
            break
        best, best_error = (np.where(is_edge, shape, smooth), smoothed), error
    return best


def _noise_scale(bins: Integers, errors: Floats, bin_count: int) -> Floats:
    """Estimate s (bin_count,) from absolute errors (n,) in the profile's units.

    It is 1 throughout, or the bins' medians smoothed over some width: whichever codes the errors
    shortest under Student's t with 4 degrees of freedom, at 8 nats for each width in the cycle.
    """
    # For Gaussian errors, the median absolute error is 0.845 of the mean.
    scales = _bin_medians(bins, errors, bin_count) / 0.845

    def code_nats(choice: tuple[int, Floats]) -> float:
        width, scale = choice
        log_scales = np.log(scale) @ np.bincount(bins, minlength=bin_count)
        log_tails = 2.5 * np.log1p((errors / scale[bins]) ** 2 / 4).sum()
        return float(log_scales + log_tails + 8 * bin_count / width)

    widths = (3, 9, 27) if is_on(Adjustment.NOISE_BY_PHASE) else ()
    choices = [
        (width, _circular_moving_mean(scales, width).clip(MIN_SCALE_UNITS))
        for width in widths
        if 3 * width <= bin_count
    ]
    return min([(bin_count, np.ones(bin_count)), *choices], key=code_nats)[1]


def _circular_moving_mean(x: Floats, width: int) -> Floats:
    """Return the centred moving mean of one cycle, which wraps around. `width` must be odd."""
    padded = x.take(np.arange(-(width // 2), len(x) + width // 2), mode="wrap")
    return _moving_mean([padded], width)


def _moving_mean(parts: list[Floats], width: int) -> Floats:
    """Join the parts, and return the mean of every run of `width` values."""
    sums = np.cumsum(np.concatenate([[0.0], *parts]))
    means: Floats = (sums[width:] - sums[:-width]) / width
    return means
