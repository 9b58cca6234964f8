"""Choosing a channel's period, and the axis along which it runs."""

import math
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Self

import numpy as np

from henka_kernels.mechanisms import Adjustment, is_on
from henka_kernels.season import discovery
from henka_kernels.season.code import beats, pays
from henka_kernels.season.pace import DAY, WEEK
from henka_kernels.season.points import Points
from henka_kernels.season.profile import Trial, mean_size

LEAST_POINTS = 32
FITTED_CYCLES, FITTED_POINTS = 8, 2048  # a profile rests on whichever is more
SAME = 0.02  # periods this close are one


class Axis(IntEnum):
    INDEX = 0
    TIME = 1
    CELLS = 2  # time, for means over five minutes

    def is_calendar(self, period: float) -> bool:
        """Whether a period on this axis is the day or the week."""
        return self != Axis.INDEX and period in (DAY, WEEK)


@dataclass(frozen=True)
class Period:
    axis: Axis
    length: float  # along that axis


@dataclass(frozen=True)
class Series:
    axis: Axis
    points: Points
    step: float
    shortest: float = 0.0  # shorter periods are left to another axis

    def since(self, start: float) -> Self:
        return replace(self, points=self.points.since(start))


def fitted(series: Series, period: float) -> Trial | None:
    """None until there are two cycles."""
    points, steps = series.points, period / series.step
    if len(points) < LEAST_POINTS or steps < 2 or points.at[-1] - points.at[0] < 2 * period:
        return None
    if len(points) < min(2 * steps, 4 * LEAST_POINTS):
        return None
    points = points.last(max(round(FITTED_CYCLES * steps), FITTED_POINTS))
    weekly = series.axis != Axis.INDEX and period == WEEK and 4 * series.step <= DAY
    shares_day = weekly and is_on(Adjustment.WEEK_SHARES_DAY)
    day = Trial.of(points, DAY, series.step) if shares_day else None
    return Trial.of(points, period, series.step, day)


def choose(series: Series, in_use: float) -> Trial | None:
    """The shortest period that pays, or a longer one that beats it. `in_use` may be 0."""
    best = None
    for period, expected in sorted(_candidates(series, in_use).items()):
        if (trial := fitted(series, period)) is None:
            continue
        if best is None:
            best = trial if pays(trial, expected) else None
        else:
            rival = best if len(best.points) == len(trial.points) else trial.inner
            if rival is None or rival.period != best.period:
                rival = Trial.of(trial.points, best.period, series.step)
            best = trial if beats(trial, rival, period == in_use) else best
    if best is None or series.axis.is_calendar(best.period):
        return best
    # All the points, since a period's error falls fast with the cycles that it spans.
    trial = (
        best
        if len(best.points) == len(series.points)
        else Trial.of(series.points, best.period, series.step)
    )
    for _ in range(3):
        if (sharper := _sharpened(trial, series.step)) is trial:
            break
        trial = sharper
    return best if trial.period == best.period else fitted(series, trial.period)


def _sharpened(trial: Trial, step: float) -> Trial:
    """One Gauss-Newton step on the period, whose error would add up from cycle to cycle.

    A period too long by a share r leaves errors of r (t - mean t) times the shape's slope.
    """
    reach, at = max(trial.size // 48, 1), trial.points.at
    rise = np.roll(trial.shape, -reach) - np.roll(trial.shape, reach)
    lever = rise[trial.bins] * trial.size / (2 * reach * trial.period) * (at - at.mean())
    bound = 4 * mean_size(trial.errors)
    if not (squares := float(lever @ lever)) or not bound:
        return trial
    period = trial.period * (1 - float(trial.errors.clip(-bound, bound) @ lever) / squares)
    doubt = bound / math.sqrt(squares)  # about three standard errors of r
    whole = round(period / step) * step
    period = whole if abs(whole / period - 1) < doubt else period
    if not doubt / 16 < abs(period / trial.period - 1) < SAME:
        return trial
    sharper = Trial.of(trial.points, period, step)
    return sharper if mean_size(sharper.errors) < 1.02 * bound / 4 else trial


def _candidates(series: Series, in_use: float) -> dict[float, bool]:
    """Periods, and whether each is expected."""
    if len(series.points) < LEAST_POINTS or not is_on(Adjustment.SEASONS):
        return {}
    grid, found = discovery.on_grid(series.points, series.step), {}
    if len(grid) < LEAST_POINTS:
        return {in_use: True} if in_use else {}
    values, moves = discovery.dissimilarity(np.stack([grid[1:], np.diff(grid)]))
    dips, n = discovery.dips(values), len(grid)
    for period in (DAY, WEEK) if series.axis != Axis.INDEX else ():
        lag = round(period / series.step)
        if discovery.LEAST_PERIOD <= lag < len(dips) and dips[lag] < 0.95:
            found[period] = True
    if in_use in (DAY, WEEK):
        found |= {DAY: True, in_use: True}
    lags = discovery.periods(values, n) + discovery.periods(moves, n)
    if not lags and n > 2 * FITTED_POINTS:  # one that has only just begun
        lags = discovery.periods(discovery.dissimilarity(grid[-FITTED_POINTS:]), FITTED_POINTS)
    for period in [lag * series.step for lag in lags] + [in_use]:
        is_new = all(abs(period / other - 1) > SAME for other in found)
        # A calendar leaves nothing for other long periods to explain but luck.
        rivalled = period > DAY and (DAY in found or WEEK in found)
        if is_new and not rivalled and period > series.shortest:
            found[period] = abs(in_use / period - 1) <= SAME
    return found
