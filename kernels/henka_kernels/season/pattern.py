"""A period in use: its profile, and the scan of what that leaves."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from henka_kernels.mechanisms import Adjustment, Trigger, is_on, switches
from henka_kernels.runtime import records
from henka_kernels.runtime.records import Floats, Integers
from henka_kernels.season import scan as scanning
from henka_kernels.season.bars import bars_of, sudden_bars
from henka_kernels.season.choice import Axis, Period, Series
from henka_kernels.season.follower import LASTING, settle
from henka_kernels.season.pace import CELL, DAY, HOUR
from henka_kernels.season.points import Points, cell_means, cell_middle
from henka_kernels.season.profile import Profile, Trial, mean_size
from henka_kernels.season.scan import CONFIRMING, Scan

SLACK = HOUR / 4  # by which a calendar's edges may shift; for other periods, a 96th
NOISELESS_BAR = 2.0
MISFIT = 1.5
MEMORY_DAYS = 4  # or cycles
LEAST_MEMORY = 200  # points, of the follower


@dataclass(frozen=True)
class Pattern:
    axis: Axis
    profile: Profile
    scan: Scan
    fitted: int  # how many points
    is_noiseless: bool  # whether it leaves little but the rounding of phases to bins

    @classmethod
    def of(cls, series: Series, trial: Trial, alarms: Floats) -> Self:
        """Scan the fitted points, to set the bars. `alarms` are where the latest were raised."""
        calendar = series.axis.is_calendar(trial.period)
        slack = SLACK if calendar else trial.period / 96
        profile = trial.profile(slack if is_on(Adjustment.EDGE_SLACK) else 0.0)
        day = round(trial.cycle * DAY / trial.period) if calendar else trial.cycle
        points, rows = trial.points, profile.table[trial.bins]
        scan = _new_scan(trial, profile, series.step, max(MEMORY_DAYS * day, LEAST_MEMORY))
        values = (points.values - profile.centre) / profile.unit
        nudges = trial.forecast / profile.unit - rows[:, 0]
        features = scanning.replay(
            records.boxed(scan), points.at.copy(), values, rows, nudges, alarms.copy(), switches()
        )
        scan.bars[:] = bars_of(features, max(day, 1), len(points) / trial.cycle)
        noiseless = mean_size(trial.errors) < profile.unit and np.ptp(profile.table[:, 0]) > 50
        if noiseless and is_on(Adjustment.NOISELESS_FLOOR):
            # Rounding errors beat slowly, and are no evidence.
            scan.bars[:] = np.maximum(scan.bars, NOISELESS_BAR)
        return cls(series.axis, profile, scan, len(points), bool(noiseless))

    def with_observations(self, timed: Points, trial: Trial) -> Self:
        """For a scan of cells: set its bars for single observations, if these span a day."""
        scan, profile = records.copy(self.scan), self.profile
        unfinished = timed.since(scan.at + CELL / 2)
        if len(unfinished):
            scan.cell, scan.cell_count = cell_middle(unfinished.at[-1]), len(unfinished)
            scan.cell_sum = float(((unfinished.values - profile.centre) / profile.unit).sum())
        if len(timed) > 256 and timed.at[-1] - timed.at[0] >= min(DAY, profile.period):
            rows = profile.table[profile.bins(cell_middle(timed.at))]
            x = (timed.values - np.interp(timed.at, trial.points.at, trial.level)) / profile.unit
            scan.sudden[:] = sudden_bars(_beyond_slack(x, rows))
        return replace(self, scan=scan)

    def advance(self, at: Floats, values: Floats, threshold: float) -> tuple[Self, Floats, bool]:
        """Read values (n,), stopping at an alarm, which needs a `strength` of `threshold`.

        Return the pattern after them, their errors, and whether an alarm came.
        """
        scan, profile = records.copy(self.scan), self.profile
        errors, alarmed = scanning.advance(
            records.boxed(scan),
            at,
            (values - profile.centre) / profile.unit,
            profile.table,
            (profile.period, profile.origin),
            self.axis == Axis.CELLS,
            threshold,
            switches(),
        )
        after = type(self)(self.axis, profile, scan, self.fitted, self.is_noiseless)
        return after, errors * profile.unit, alarmed

    def restarted(self) -> Self:
        scan = records.copy(self.scan)
        scanning.restart(scan)
        return replace(self, scan=scan)

    def observations_behind(self, times: Integers) -> int:
        """How many of the latest, at these times, make up the window that raised an alarm."""
        length = int(self.scan.length)
        if self.axis != Axis.CELLS or not length:
            return length or CONFIRMING
        cells = times // CELL
        first = np.unique(cells[:-1])[-length:][0]
        return max(int((cells >= first).sum()), CONFIRMING)

    def misfit(self, timed: Points, since: float, shift: float) -> float:
        """The mean |e| / s from `since`, if the pattern came `shift` later. About 1 is usual.

        The level is that of the points before, since the follower's may have chased the shift.
        """
        profile, last_weight = self.profile, 1.0
        timed = timed.since(since - 2 * DAY) if self.is_calendar else timed
        if self.axis == Axis.CELLS:
            unfinished = len(timed.since(timed.at[-1] // CELL * CELL)) / len(timed)
            timed, since = cell_means(timed), since // CELL * CELL
            last_weight = math.sqrt(min(unfinished * len(timed), 1.0))  # fewer values, more noise
        rows = profile.table[profile.bins(timed.at - shift * (timed.at >= since))]
        x, first = (timed.values - profile.centre) / profile.unit, int(timed.at.searchsorted(since))
        x = x - np.median((x - rows[:, 0])[: first or None])
        errors = np.abs(_beyond_slack(x, rows))[first:]
        errors[-1:] *= last_weight
        return float(errors.clip(max=8).mean())

    def shifted(self, shift: float) -> Self:
        scan = records.copy(self.scan)
        scanning.clear(scan)
        profile = replace(self.profile, origin=self.profile.origin + shift)
        return replace(self, profile=profile, scan=scan)

    @property
    def period(self) -> Period:
        return Period(self.axis, self.profile.period)

    @property
    def is_calendar(self) -> bool:
        return self.axis.is_calendar(self.profile.period)

    @property
    def strength(self) -> float:
        """The largest window mean at the last check, as a share of its bar."""
        return float(records.scalar(self.scan, "strength"))

    @property
    def trigger(self) -> Trigger:
        """The trigger that raised the alarm, if the last value raised one."""
        return Trigger(self.scan.trigger)

    @property
    def return_bits(self) -> float:
        """What the regime before the last alarm saves on the values that have returned to it."""
        return float(self.scan.follower.return_nats) / math.log(2)

    @property
    def is_unsettled(self) -> bool:
        """Whether an alarm is so recent that a refit would take its change into the shape."""
        recent = self.scan.follower.held * self.scan.step < self.profile.period
        return bool(recent and self.scan.follower.held < LEAST_MEMORY and self.scan.follower.shock)

    @property
    def misfits(self) -> bool:
        """Whether the regime since the last alarm has another shape, or more noise."""
        return bool(self.scan.follower.misfit > MISFIT)


def _beyond_slack(x: Floats, rows: Floats) -> Floats:
    """How far values lie outside the envelope of their rows in a profile's table, over s."""
    return np.asarray((x - x.clip(rows[:, 1], rows[:, 2])) / rows[:, 3])


def _new_scan(trial: Trial, profile: Profile, step: float, memory: int) -> Scan:
    scan, level = records.zeroed(Scan), trial.level / profile.unit
    scan.step, scan.at, scan.sudden[:] = step, trial.points.at[0], np.inf
    follower = scan.follower
    follower.memory, follower.held, follower.misfit, follower.roughness = memory, 16, 1.0, 0.0
    follower.terms[2] = np.median(np.diff(level))
    sizes = np.array([1.0, 1 / (profile.table[:, 0].var() + 1), 1 / (4 * memory) ** 2])
    sizes *= LASTING
    follower.diffusion[:] = sizes / memory**2
    settle(follower)
    follower.covariance[0, 0] += 4.0  # the first level and slope are rough
    follower.covariance[2, 2] += (2 / min(memory, len(level))) ** 2
    return scan
