"""A cycle's shape mu and noise scale s, as medians over the cycles at each phase.

Every choice is judged by leaving each point's own cycle out, so that the errors are those of a
forecast. Medians let an odd day pass.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from henka_kernels.mechanisms import Adjustment, is_on
from henka_kernels.runtime.records import Floats, Integers
from henka_kernels.season.medians import medians_by_bin
from henka_kernels.season.points import Points

WIDTHS = (3, 9, 27, 81)
LEAST_SCALE = 0.25  # of the mean error
RESOLUTION = 1e-4  # of the profile's range: the least noise that is assumed


@dataclass(frozen=True)
class Profile:
    period: float  # along the points' axis
    origin: float
    centre: float
    unit: float  # the mean error
    table: Floats  # (bins, 4), in units: mu, its least and most within the slack, and s

    def bins(self, at: Floats) -> Integers:
        return _bins(at, self.period, self.origin, len(self.table))

    def shape(self, at: Floats) -> tuple[Floats, Floats]:
        """mu and s in the stream's units."""
        rows = self.table[self.bins(at)] * self.unit
        return rows[:, 0], rows[:, 3]


@dataclass(frozen=True)
class Trial:
    """One period's fit to some points."""

    points: Points
    period: float
    origin: float
    cycle: int  # points in one
    size: int  # bins
    whole: bool  # whether the points fall on their middles
    bins: Integers  # (n,)
    level: Floats  # (n,)
    shape: Floats  # mu (size,)
    forecast: Floats  # mu from the other cycles (n,)

    inner: "Trial | None"  # of a shorter cycle on the same points, whose shape and noise it shares

    @classmethod
    def of(cls, points: Points, period: float, step: float, inner: "Trial | None" = None) -> Self:
        """With an `inner` cycle that divides this one, only what that leaves is learnt."""
        n, steps = len(points), period / step
        whole = abs(steps - round(steps)) * n / steps < 0.5
        size = round(steps) if whole else int(min(4 * steps, max(steps, n / 8)))
        origin = _origin(points.at, period / size)
        bins = _bins(points.at, period, origin, size)
        cycles = np.count_nonzero(np.diff((points.at - origin) // period)) + 0.5
        cycle = max(min(round(steps), round(1.25 * n / cycles)), 1)  # fewer, if many are missing
        common, known = np.zeros(size), np.zeros(n)
        if inner := inner if inner and size * inner.period == inner.size * period else None:
            phases = (np.arange(size) + inner.bins[0] - bins[0]) % inner.size
            common, known = inner.shape[phases], inner.forecast

        x, block = points.values - points.values[-1] - known, cycle * math.ceil(24 / cycle)
        level = running_level(x - _medians(bins, x, size)[bins], block)
        level = running_level(x - _medians(bins, x - level, size)[bins], block)
        shape, forecast = _left_out(bins, x - level, size)
        if whole:
            shape, forecast = _smoothed(bins, x - level, shape, forecast)
        middle = float(shape.mean())
        parts = (
            level + middle + points.values[-1],
            shape + common - middle,
            forecast + known - middle,
        )
        return cls(points, period, origin, cycle, size, whole, bins, *parts, inner)

    @property
    def errors(self) -> Floats:
        return np.asarray(self.points.values - self.level - self.forecast)

    def profile(self, slack: float) -> Profile:
        """`slack` is how early or late the pattern may come."""
        floor = max(RESOLUTION * np.ptp(self.shape), 1e-13 * abs(self.level[-1]), 1e-50)
        if not self.whole:  # rounding phases to bins is no noise of the stream's own
            floor = max(floor, 0.75 * np.abs(np.diff(self.shape)).mean())
        unit = max(mean_size(self.errors), float(floor))
        shape, turn = self.shape / unit, round(slack / self.period * self.size)
        turned = np.stack([np.roll(shape, -turn), shape, np.roll(shape, turn)])
        size = (self.inner or self).size
        scale = np.tile(
            _scale(self.bins % size, np.abs(self.errors) / unit, size), self.size // size
        )
        table = np.column_stack([shape, turned.min(axis=0), turned.max(axis=0), scale])
        return Profile(self.period, self.origin, float(self.level[0]), unit, table)


def mean_size(errors: Floats) -> float:
    """The mean of |errors|, with the largest 2% pulled in."""
    sizes, rank = np.abs(errors), int(0.98 * (len(errors) - 1))
    return float(np.minimum(sizes, np.partition(sizes, rank)[rank]).mean())


def running_level(x: Floats, block: int) -> Floats:
    """A line through the medians of blocks, counted from the end, and on to the ends."""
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
    ends = medians[0] - 2 * slope, medians[0] - slope, *medians, medians[-1] + slope
    level: Floats = np.interp(np.arange(len(x)), middles, ends)
    return level


def _bins(at: Floats, period: float, origin: float, size: int) -> Integers:
    bins: Integers = np.floor((at - origin) / period * size + 0.5).astype(np.int64) % size
    return bins


def _origin(at: Floats, width: float) -> float:
    """The middle of a bin, such that the latest points fall in the middles of theirs."""
    angles = 2 * math.pi / width * (at[-256:] - at[-1])
    return float(
        at[-1] + math.atan2(np.sin(angles).sum(), np.cos(angles).sum()) / (2 * math.pi) * width
    )


def _medians(bins: Integers, x: Floats, size: int) -> Floats:
    return _left_out(bins, x, size)[0]


def _left_out(bins: Integers, x: Floats, size: int) -> tuple[Floats, Floats]:
    """Each bin's median (size,), and for each point that of the others in its bin (n,)."""
    medians, others = medians_by_bin(bins, x, size)
    if (empty := np.isnan(medians)).any():
        medians = np.interp(np.arange(size), np.flatnonzero(~empty), medians[~empty], period=size)
    lone = np.flatnonzero(np.isnan(others))
    others[lone] = (medians[bins[lone] - 1] + medians[(bins[lone] + 1) % size]) / 2
    return medians, others


def _smoothed(bins: Integers, x: Floats, shape: Floats, forecast: Floats) -> tuple[Floats, Floats]:
    """The moving mean that forecasts best, except where it would blunt an edge."""
    errors = np.abs(x - forecast)
    noise = _around(_medians(bins, errors, len(shape)), 9)
    blunting = 6 * noise / math.sqrt(len(x) / len(shape))
    best, least = (shape, forecast), mean_size(errors)
    for width in (width for width in WIDTHS if 4 * width <= len(shape)):
        smooth = _around(shape, width)
        sharp = np.abs(smooth - shape) > blunting
        outside = np.arange(width // 2)
        ends = (
            shape.take(i, mode="wrap")
            for i in (bins[0] - 1 - outside[::-1], bins[-1] + 1 + outside)
        )
        trial = np.where(sharp[bins], forecast, _moving([next(ends), forecast, next(ends)], width))
        if (size := mean_size(x - trial)) >= least * (1 - 1e-6):
            break
        best, least = (np.where(sharp, shape, smooth), trial), size
    return best


def _scale(bins: Integers, errors: Floats, size: int) -> Floats:
    """s (size,), over the width that codes the errors shortest under Student's t."""
    medians = _medians(bins, errors, size) / 0.845  # as a mean, for Gaussian errors

    def nats(choice: tuple[int, Floats]) -> float:
        width, scale = choice
        data = np.log(scale) @ np.bincount(bins, minlength=size)
        return float(
            data + 2.5 * np.log1p((errors / scale[bins]) ** 2 / 4).sum() + 8 * size / width
        )

    widths = (3, 9, 27) if is_on(Adjustment.NOISE_BY_PHASE) else ()
    choices = [(w, _around(medians, w).clip(LEAST_SCALE)) for w in widths if 3 * w <= size]
    return min([(size, np.ones(size)), *choices], key=nats)[1]


def _around(x: Floats, width: int) -> Floats:
    """The moving mean of a cycle."""
    return _moving([x.take(np.arange(-(width // 2), len(x) + width // 2), mode="wrap")], width)


def _moving(parts: list[Floats], width: int) -> Floats:
    sums = np.cumsum(np.concatenate([[0.0], *parts]))
    means: Floats = (sums[width:] - sums[:-width]) / width
    return means
