"""Fits a cycle's shape mu and noise scale s, as medians over the cycles at each phase.

The cycle is divided into bins of equal width. Every choice is judged by leaving each point's own
cycle out, so that the errors are those of a forecast. Medians keep one unusual day from
distorting the shape.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from henka_kernels.mechanisms import Adjustment, is_on
from henka_kernels.robust import median_in_place
from henka_kernels.runtime.compiled import entry_point, kernel
from henka_kernels.runtime.records import Floats, Integers, Singles
from henka_kernels.season.medians import leave_one_out, medians_by_bin
from henka_kernels.season.points import Points

Table = tuple[Singles, Singles, int]  # a profile's shape, scale and slack, as kernels take them

SMOOTHING_WIDTHS_BINS = (3, 9, 27, 81)
MIN_SCALE_UNITS, MAX_SCALE_UNITS = 0.25, 1e30
STEPS_PER_UNIT = 128  # a noisy profile is rounded to these, which halves its stored size
MIN_NOISE_SHARE = 1e-4  # the noise is taken to be at least this share of the shape's range


class Phase(NamedTuple):
    """What a profile expects in one bin, in its units."""

    shape: float  # mu
    low: float  # the lowest and the highest mu if the pattern comes early, on time or late
    high: float
    scale: float  # s


@dataclass(frozen=True)
class Profile:
    """A fitted cycle, as the scan reads it. A value x is (x - centre) / unit in its units."""

    period: float  # along the points' axis
    origin: float  # a position in the middle of bin 0
    centre: float  # the level at the first fitted point
    unit: float  # the fit's mean absolute error, with a floor for data without noise
    shape: Singles  # mu (bins,), in units
    scale: Singles  # s for the first bins, in units. It repeats, as a day's does through the week.
    slack_bins: int  # how early or late the pattern may come

    @property
    def table(self) -> Table:
        return self.shape, self.scale, self.slack_bins

    def bins(self, at: Floats) -> Integers:
        """Return the bin of each position."""
        return _bins(at.flatten(), self.period, self.origin, len(self.shape)).reshape(at.shape)

    def shape_and_scale(self, at: Floats) -> tuple[Floats, Floats]:
        """Return mu and s at each position, in the stream's own units."""
        bins, repeats = self.bins(at), -(-len(self.shape) // len(self.scale))
        shape, scale = (each.astype(float) * self.unit for each in (self.shape, self.scale))
        return shape.take(bins), np.tile(scale, repeats).take(bins)  # quicker than % on each

    def misfits(self, at: Floats, values: Floats) -> Floats:
        """Measure how far values (n,) lie outside low to high, over s, at positions (k, n)."""
        return _misfits(self.table, self.bins(at), values.copy())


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
        bins = _bins(points.at.copy(), period, origin, bin_count)
        cycles = np.count_nonzero(np.diff(np.floor((points.at - origin) / period))) + 0.5
        # A cycle has fewer points than steps if many are missing.
        cycle_points = max(min(round(steps), round(1.25 * n / cycles)), 1)
        inner_shape, inner_forecast = np.zeros(bin_count), np.zeros(n)
        is_nested = inner and bin_count * inner.period == inner.bin_count * period
        if inner := inner if is_nested else None:
            inner_bins = (np.arange(bin_count) + inner.bins[0] - bins[0]) % inner.bin_count
            inner_shape, inner_forecast = inner.shape[inner_bins], inner.forecast

        x = points.values - points.values[-1] - inner_forecast
        block = cycle_points * math.ceil(24 / cycle_points)  # whole cycles, and 24 points or more
        level = running_level(x - medians_by_bin(bins, x, bin_count)[bins], block)
        level = running_level(x - medians_by_bin(bins, x - level, bin_count)[bins], block)
        shape, forecast = leave_one_out(bins, x - level, bin_count)
        if is_whole:
            shape, forecast = _smooth_shape(bins, x - level, shape, forecast)
        mean = float(shape.mean())  # moved from the shape to the level
        parts = (
            level + mean + points.values[-1],
            shape + inner_shape - mean,
            forecast + inner_forecast - mean,
        )
        return cls(points, period, origin, cycle_points, bin_count, is_whole, bins, *parts, inner)

    @cached_property
    def errors(self) -> Floats:
        """The leave-one-out forecast errors (n,)."""
        return np.asarray(self.points.values - self.level - self.forecast)

    @cached_property
    def mean_error(self) -> float:
        """The `robust_mae` of those errors."""
        return robust_mae(self.errors)

    def to_profile(self, slack: float) -> Profile:
        """Fit the noise scale, and scale the shape. The pattern may come `slack` early or late."""
        floor = max(MIN_NOISE_SHARE * np.ptp(self.shape), 1e-13 * abs(self.level[-1]), 1e-50)
        if not self.is_whole:  # rounding phases to bins leaves errors even in data without noise
            floor = max(floor, 0.75 * np.abs(np.diff(self.shape)).mean())
        unit = max(self.mean_error, float(floor))
        shape, slack_bins = self.shape / unit, round(slack / self.period * self.bin_count)
        noise_bins = (self.inner or self).bin_count
        scale = _noise_scale(self.bins % noise_bins, np.abs(self.errors) / unit, noise_bins)
        scale = np.minimum(scale, MAX_SCALE_UNITS)
        if self.mean_error >= floor:
            shape, scale = (
                np.rint(each * STEPS_PER_UNIT) / STEPS_PER_UNIT for each in (shape, scale)
            )
        # A unit is at least MIN_NOISE_SHARE of the range, so single precision is far finer.
        table = shape.astype(np.float32), scale.astype(np.float32), slack_bins
        return Profile(self.period, self.origin, float(self.level[0]), unit, *table)


def robust_mae(errors: Floats) -> float:
    """Return the mean absolute error, winsorised at the 98th percentile."""
    sizes, rank = np.abs(errors), int(0.98 * (len(errors) - 1))
    sizes.partition(rank)
    sizes[rank:] = sizes[rank]
    return float(sizes.sum()) / len(sizes)


def running_level(x: Floats, block: int) -> Floats:
    """Estimate the level of x (n,) by interpolating between the medians of blocks of points.

    Blocks are counted back from the end. Beyond the outer medians, the level follows their median
    slope if there are three or more, and is flat otherwise.
    """
    block = min(block, len(x))
    ranked = np.sort(x[len(x) % block :].reshape(-1, block))
    return _join_medians((ranked[:, (block - 1) // 2] + ranked[:, block // 2]) / 2, block, len(x))


@entry_point
def _join_medians(medians: Floats, block: int, n: int) -> Floats:
    """Return the `running_level` (n,) through the medians (n // block,) of the last blocks."""
    rises, level = np.empty(len(medians) - 1), np.empty(n)
    for k in range(len(rises)):
        rises[k] = medians[k + 1] - medians[k]
    outer_rise = median_in_place(rises) if len(medians) > 2 else 0.0
    first_middle = n % block + (block - 1) / 2
    for k in range(-2, len(medians)):  # the stretch from the middle of block k to the next
        middle, nearest = first_middle + k * block, max(k, 0)
        rise = medians[k + 1] - medians[k] if 0 <= k < len(rises) else outer_rise
        start = medians[nearest] + (k - nearest) * rise
        for i in range(max(math.ceil(middle), 0), min(math.ceil(middle) + block, n)):
            level[i] = start + rise / block * (i - middle)
    return level


@kernel
def bin_of(at: float, period: float, origin: float, bin_count: int) -> int:
    """Return a position's bin: floor((at - origin) / period * bin_count + 1/2) mod bin_count."""
    place = np.floor((at - origin) / period * bin_count + 0.5)
    return int(place - bin_count * np.floor((place + 0.5) / bin_count))  # quicker than integer %


@kernel
def phase_in(table: Table, place: int) -> Phase:
    """Look up what a profile expects in the bin at `place`."""
    shape, scale, slack = table
    early, now, late = (
        np.float64(shape[(place - slack) % len(shape)]),
        np.float64(shape[place]),
        np.float64(shape[(place + slack) % len(shape)]),
    )
    low, high = min(early, now, late), max(early, now, late)
    return Phase(now, low, high, np.float64(scale[place % len(scale)]))


@entry_point
def _misfits(table: Table, bins: Integers, values: Floats) -> Floats:
    """Return max(low - x, 0, x - high) / s for the values x (n,) in the bins (k, n)."""
    misfits = np.empty(bins.shape)
    for k in range(len(bins)):
        for i in range(len(values)):
            phase = phase_in(table, bins[k, i])
            misfits[k, i] = max(phase.low - values[i], 0.0, values[i] - phase.high) / phase.scale
    return misfits


@entry_point
def _bins(at: Floats, period: float, origin: float, bin_count: int) -> Integers:
    """Return the `bin_of` each position (n,)."""
    bins = np.empty(len(at), np.int64)
    for i in range(len(at)):
        bins[i] = bin_of(at[i], period, origin, bin_count)
    return bins


def _origin(at: Floats, bin_width: float) -> float:
    """Place the bins so that the latest points fall mid-bin, and return the middle of one.

    It is the circular mean of those points' positions, modulo the width of a bin.
    """
    angles = 2 * math.pi / bin_width * (at[-256:] - at[-1])
    return float(
        at[-1] + math.atan2(np.sin(angles).sum(), np.cos(angles).sum()) / (2 * math.pi) * bin_width
    )


def _smooth_shape(
    bins: Integers, x: Floats, shape: Floats, forecast: Floats
) -> tuple[Floats, Floats]:
    """Smooth the shape and the forecasts by a moving mean, widened while the forecasts improve.

    A bin that smoothing would move by far more than its noise lies at an edge, and is left alone.
    """
    errors = np.abs(x - forecast)
    noise = _circular_moving_mean(medians_by_bin(bins, errors, len(shape)), 9)
    max_move = 6 * noise / math.sqrt(len(x) / len(shape))
    best, best_error = (shape, forecast), robust_mae(errors)
    for width in (width for width in SMOOTHING_WIDTHS_BINS if 4 * width <= len(shape)):
        smooth = _smoothed(bins, shape, forecast, max_move, width)
        if (error := robust_mae(x - smooth[1])) >= best_error * (1 - 1e-6):
            break
        best, best_error = smooth, error
    return best


@entry_point
def _smoothed(
    bins: Integers, shape: Floats, forecast: Floats, max_move: Floats, width: int
) -> tuple[Floats, Floats]:
    """Return the moving means of the shape (bin_count,) and of the forecasts (n,) of its points.

    A bin that would move by more than its `max_move` keeps its shape, and its points their
    forecasts. The forecasts are smoothed along the points, with the shape as padding at both ends.
    """
    new_shape = _circular_moving_mean(shape, width)
    new_forecast = _moving_mean(forecast, width, shape, bins[0], bins[-1])
    for i in range(len(bins)):
        if abs(new_shape[bins[i]] - shape[bins[i]]) > max_move[bins[i]]:
            new_forecast[i] = forecast[i]
    for b in range(len(shape)):
        if abs(new_shape[b] - shape[b]) > max_move[b]:
            new_shape[b] = shape[b]
    return new_shape, new_forecast


def _noise_scale(bins: Integers, errors: Floats, bin_count: int) -> Floats:
    """Estimate s (bin_count,) from absolute errors (n,) in the profile's units.

    It is 1 throughout, or the bins' medians smoothed over some width: whichever codes the errors
    shortest under Student's t with 4 degrees of freedom, at 8 nats for each width in the cycle.
    """
    # For Gaussian errors, the median absolute error is 0.845 of the mean.
    scales = medians_by_bin(bins, errors, bin_count) / 0.845
    counts, squares = np.bincount(bins, minlength=bin_count), errors * errors / 4

    def code_nats(choice: tuple[int, Floats]) -> float:
        width, scale = choice
        log_scales = np.log(scale) @ counts
        log_tails = 2.5 * np.log1p(squares / (scale * scale)[bins]).sum()
        return float(log_scales + log_tails + 8 * bin_count / width)

    widths = (3, 9, 27) if is_on(Adjustment.NOISE_BY_PHASE) else ()
    choices = [
        (width, np.maximum(_circular_moving_mean(scales, width), MIN_SCALE_UNITS))
        for width in widths
        if 3 * width <= bin_count
    ]
    return min([(bin_count, np.ones(bin_count)), *choices], key=code_nats)[1]


@entry_point
def _circular_moving_mean(x: Floats, width: int) -> Floats:
    """Return the centred moving mean of one cycle (n,), which wraps around."""
    return _moving_mean(x, width, x, len(x), len(x) - 1)


@kernel
def _moving_mean(x: Floats, width: int, cycle: Floats, first: int, last: int) -> Floats:
    """Return the centred means of x (n,) over an odd `width`, padded at both ends by a cycle.

    x begins at the cycle's position `first`, and ends at its position `last`.
    """
    sums, means, total = np.empty(len(x) + width), np.empty(len(x)), 0.0
    sums[0] = total
    for i in range(-(width // 2), len(x) + width // 2):
        if 0 <= i < len(x):
            total += x[i]
        else:
            total += cycle[(first + i if i < 0 else last + 1 + i - len(x)) % len(cycle)]
        sums[i + width // 2 + 1] = total
    for i in range(len(x)):
        means[i] = (sums[i + width] - sums[i]) / width
    return means
