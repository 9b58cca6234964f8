"""Chooses a channel's period: lists the candidates, fits each, and refines the winner."""

import math
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Self

import numpy as np

from henka_kernels.mechanisms import Adjustment, is_on
from henka_kernels.season import discovery
from henka_kernels.season.acceptance import improves_on_shorter, keeps_time, shortens_code
from henka_kernels.season.pace import DAY, TWO_WEEKS, WEEK
from henka_kernels.season.points import Points
from henka_kernels.season.profile import PeriodFit

MIN_FIT_POINTS = 32  # no period is sought or fitted with fewer
# A profile is fitted to this many of the latest cycles or points, whichever is more.
FITTED_CYCLES, FITTED_POINTS = 8, 2048
MAX_FINE_PERIOD = 0.9 * DAY  # a fast stream's cells are always searched for any longer period
SAME_PERIOD_TOLERANCE = 0.02  # periods that differ by this share or less count as the same


class Axis(IntEnum):
    """What a point's position, and so a period, is measured in."""

    INDEX = 0
    TIME = 1
    CELLS = 2  # time as well, but the points are five-minute means

    def is_calendar(self, period: float) -> bool:
        """Tell whether a period on this axis is exactly the day or the week."""
        return self != Axis.INDEX and period in (DAY, WEEK)


@dataclass(frozen=True)
class Period:
    axis: Axis
    length: float  # in observations on the index axis, and otherwise in microseconds


@dataclass(frozen=True)
class Series:
    """A channel's points on one axis, in which to search for a period."""

    axis: Axis
    points: Points
    step: float  # the usual distance between points
    min_period: float = 0.0  # shorter periods are left to a finer axis

    def since(self, start: float) -> Self:
        return replace(self, points=self.points.since(start))


def is_same(period: float, other: float) -> bool:
    return abs(period - other) <= SAME_PERIOD_TOLERANCE * other


def fit_period(series: Series, period: float) -> PeriodFit | None:
    """Fit a period to the latest points of a series.

    Return None if the points are too few or span less than two cycles, or if the period is under
    two steps or over `MAX_GRID_STEPS`. A profile has a bin for each step, however few the points.
    """
    points, steps = series.points, period / series.step
    is_week = series.axis != Axis.INDEX and period == WEEK
    span = TWO_WEEKS if is_week else 2 * period
    if len(points) < MIN_FIT_POINTS or points.at[-1] - points.at[0] < span:
        return None
    if (
        len(points) < min(2 * steps, 4 * MIN_FIT_POINTS)
        or not 2 <= steps <= discovery.MAX_GRID_STEPS
    ):
        return None
    points = points.last(max(round(FITTED_CYCLES * steps), FITTED_POINTS))
    shares_day = is_week and 4 * series.step <= DAY and is_on(Adjustment.WEEK_SHARES_DAY)
    day = PeriodFit.of(points, DAY, series.step) if shares_day else None
    return PeriodFit.of(points, period, series.step, day)


def choose_period(series: Series, current_period: float) -> PeriodFit | None:
    """Return the fit of the best period, or None if no candidate shortens the code.

    The shortest candidate that does so wins, unless a longer one fits clearly better. The period
    in use is favoured. `current_period` is 0 if there is none.
    """
    best = None
    for period, is_expected in sorted(_candidates(series, current_period).items()):
        if (fit := fit_period(series, period)) is None:
            continue
        if not keeps_time(fit, series.axis.is_calendar(period)):
            continue
        if best is None:
            best = fit if shortens_code(fit, is_expected) else None
        else:
            # The two periods must be compared on the same points.
            shorter = best if len(best.points) == len(fit.points) else fit.inner
            if shorter is None or shorter.period != best.period:
                shorter = PeriodFit.of(fit.points, best.period, series.step)
            best = fit if improves_on_shorter(fit, shorter, period == current_period) else best
    if best is None or series.axis.is_calendar(best.period):
        return best
    # Refine on all the points, since a period's error falls fast with the cycles that they span.
    fit = (
        best
        if len(best.points) == len(series.points)
        else PeriodFit.of(series.points, best.period, series.step)
    )
    for _ in range(3):
        if (refined := _refine_period(fit, series.step)) is fit:
            break
        fit = refined
    return best if fit.period == best.period else fit_period(series, fit.period)


def _refine_period(fit: PeriodFit, step: float) -> PeriodFit:
    """Take one Gauss-Newton step on the period, whose error would add up from cycle to cycle.

    A period too long by a share r leaves errors of r (t - mean t) times the shape's slope, so r is
    found by regression. A whole number of steps is preferred, if it is within the uncertainty.
    A step is at most 2%. Return `fit` itself if it is negligible, or makes the errors grow.
    """
    half_width, at = max(fit.bin_count // 48, 1), fit.points.at
    rise = np.roll(fit.shape, -half_width) - np.roll(fit.shape, half_width)
    jacobian = rise[fit.bins] * fit.bin_count / (2 * half_width * fit.period) * (at - at.mean())
    limit = 4 * fit.mean_error
    if not (squares := float(jacobian @ jacobian)) or not limit:
        return fit
    excess = float(fit.errors.clip(-limit, limit) @ jacobian) / squares
    period = fit.period * (1 - min(max(excess, -SAME_PERIOD_TOLERANCE), SAME_PERIOD_TOLERANCE))
    uncertainty = limit / math.sqrt(squares)  # about three standard errors of r
    whole = round(period / step) * step
    period = whole if abs(whole / period - 1) < uncertainty else period
    if abs(period / fit.period - 1) <= uncertainty / 16:
        return fit
    refined = PeriodFit.of(fit.points, period, step)
    return refined if refined.mean_error < 1.02 * limit / 4 else fit


def _candidates(series: Series, current_period: float) -> dict[float, bool]:
    """Return the periods worth fitting, and for each whether it was expected before the search.

    The day, the week and the period in use are expected. The others come from the
    autocorrelations of the values and of their first differences.
    """
    points = series.points
    if len(points) < MIN_FIT_POINTS or points.at[-1] - points.at[0] < 2 * series.min_period:
        return {}
    grid = discovery.on_grid(points, series.step)
    if len(grid) < MIN_FIT_POINTS:
        return {current_period: True} if current_period else {}
    found = {DAY: True, current_period: True} if current_period in (DAY, WEEK) else {}
    # With a day or a week in use, a search of such cells could add only a period just under a day.
    is_settled = bool(found) and series.min_period >= MAX_FINE_PERIOD
    if is_settled and (WEEK in found or len(grid) * series.step < TWO_WEEKS):
        return found
    searched = grid[None, 1:] if is_settled else np.array([grid[1:], np.diff(grid)])
    d, c = discovery.dissimilarity(searched)
    for period in (DAY, WEEK) if series.axis != Axis.INDEX else ():
        lag = round(period / series.step)
        if discovery.MIN_PERIOD_STEPS <= lag < c.shape[1] and c[0, lag] < 0.95:
            found[period] = True
    if DAY in found and TWO_WEEKS <= len(grid) * series.step <= 2 * WEEK:
        found[WEEK] = True  # whose lag is just beyond those that were compared
    if is_settled:
        return found
    lags = discovery.candidate_lags(d, c, len(grid))
    if not lags and len(grid) > 2 * FITTED_POINTS:  # a new season shows only at the end
        d, c = discovery.dissimilarity(grid[None, -FITTED_POINTS:])
        lags = discovery.candidate_lags(d, c, FITTED_POINTS)
    for period in [lag * series.step for lag in lags] + [current_period]:
        is_new = all(not is_same(period, other) for other in found)
        # Beside the day or the week, any other long period could fit only by chance.
        yields_to_calendar = period > DAY and (DAY in found or WEEK in found)
        if is_new and not yields_to_calendar and period > series.min_period:
            found[period] = is_same(current_period, period)
    return found
