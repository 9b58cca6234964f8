"""The state of the joint model of several channels, and the schedule of its refits and checks.

The schedule depends only on the count of rows, so batch boundaries change nothing.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from henka_kernels.findings import Finding
from henka_kernels.latent.dimension import MIN_RELIABLE_ROWS, Dimension
from henka_kernels.latent.frame import Frame, clipping_bounds
from henka_kernels.latent.misfit import (
    MISFIT_HISTORY_CHECKS,
    estimate_misfit_factors,
    joint_inflation,
)
from henka_kernels.latent.regime import CHECK_WINDOW_ROWS, Monitor, refit
from henka_kernels.latent.relations import check_relations, frame_and_runs
from henka_kernels.latent.selection import canonical
from henka_kernels.latent.wandering import (
    STATIONARY_SHARE,
    WANDERING_SHARE,
    detrend,
    resembles_random_walk,
    slow_variance_share,
)
from henka_kernels.mechanisms import Adjustment, is_on
from henka_kernels.runtime.records import Flags, Floats

FIRST_FIT_ROWS = 40  # a regime's age at its first fit
MAX_FIT_ROWS = 512  # a fit uses at most this many of the latest rows
CHECK_INTERVAL_ROWS = 4  # how often the change statistics are computed
POSTPONE_REFIT_NATS = 2.7  # with this much evidence of a change, a refit is postponed
POSTPONE_REFIT_ROWS = 16  # by this much at a time
# The residuals of seasonal patterns share their filters' errors, which would pass for a factor.
SEASONAL_FACTOR_COST = 3.0


class LatentThresholds(NamedTuple):
    """What the false-alarm setting means for the model of several channels."""

    alarm_nats: float  # the evidence that an alarm needs; infinite if none may be raised
    nats_per_strength: float  # the evidence of a statistic that just reaches its own threshold


@dataclass(frozen=True)
class LatentTracker:
    """Follows several channels through their regimes. It is immutable: updates return a copy."""

    max_dimension: int
    index: int  # of the next row
    regime_start: int  # the index from which the regime's age is counted
    next_refit: int  # a refit is due when `index` reaches this
    raw: Floats  # the rows of the last fit and all rows since, as they came (n, channels)
    dimension: Dimension
    code_lengths: Floats  # of each dimension at the last fit, in nats
    broken_runs: Floats  # for each relation, how many consecutive rows have now broken it
    evidence: float  # for a change at the last check, in nats
    misfit_nats: Floats  # the evidence at recent checks, kept across alarms (checks, channels)
    misfit_factors: Floats  # r in `misfit`, as estimated at the last fit (d,)
    is_seasonal: bool  # whether two or more channels are the residuals of seasonal patterns
    known_wandering: Flags  # the channels that are remembered to wander, across fits and regimes
    wandering: Flags  # the detrended channels: those, and any that clearly wandered in the last fit
    level: Floats  # the running level of each wandering channel (channels,)
    bounds: Floats  # the limits to which new rows are clipped (2, channels)
    # These three are None until the regime's first fit.
    raw_frame: Frame | None  # for the rows before detrending, on which relations are checked
    frame: Frame | None  # for the detrended rows, which the model reads
    monitor: Monitor | None  # also None while every channel is set aside

    @classmethod
    def new(cls, channels: int, max_dimension: int, index: int = 0) -> Self:
        return cls(
            max_dimension,
            index,
            regime_start=index,
            next_refit=index + FIRST_FIT_ROWS,
            raw=np.zeros((0, channels)),
            dimension=Dimension(),
            code_lengths=np.zeros(0),
            broken_runs=np.zeros(0),
            evidence=0.0,
            misfit_nats=np.zeros((0, channels)),
            misfit_factors=np.ones(0),
            is_seasonal=False,
            known_wandering=np.zeros(channels, bool),
            wandering=np.zeros(channels, bool),
            level=np.zeros(channels),
            bounds=np.zeros((2, channels)),
            raw_frame=None,
            frame=None,
            monitor=None,
        )

    def advance(
        self, rows: Floats, thresholds: LatentThresholds, bits: Floats
    ) -> tuple[Self, Finding | None]:
        """Read rows (n, channels), stopping at the next refit or finding.

        The new tracker's `index` tells how many were read. A finding's indices are on that count,
        which leaves out any rows that the caller did not pass. `bits` (n,) get the evidence
        after each row.
        """
        rows, runs, finding = rows[: self.next_refit - self.index], self.broken_runs, None
        may_alarm = thresholds.alarm_nats < math.inf
        # Each search cuts the rows off at its finding, so the earliest one wins.
        if self.raw_frame and len(self.raw_frame.relation_channels):
            taken, runs, finding = check_relations(
                self.raw_frame, rows, runs, self.index, len(self.raw), may_alarm
            )
            rows = rows[:taken]
        updated, taken, model_finding = self._filter_and_check(rows, thresholds, bits)
        raw, index = np.concatenate([self.raw, rows[:taken]]), self.index + taken
        updated = replace(updated, index=index, raw=raw, broken_runs=runs)
        finding = model_finding or finding
        if index == self.next_refit and not finding:
            updated = updated._refit_or_postpone(thresholds.alarm_nats)
        return updated, finding

    def _filter_and_check(
        self, rows: Floats, thresholds: LatentThresholds, bits: Floats
    ) -> tuple[Self, int, Finding | None]:
        """Filter the rows, and compute the change statistics at each check that falls among them.

        Return the updated tracker, the number of rows up to and including the first finding (or
        of all rows), and that finding. The caller advances `index` and `raw`.
        """
        bits[:] = self.evidence / math.log(2)
        if not (self.frame and self.monitor):
            return self, len(rows), None
        earlier_rows = len(self.monitor.output.white)
        detrended, level = detrend(rows.clip(*self.bounds), self.wandering, self.level)
        monitor = self.monitor.extended(self.frame.standardise(detrended), self.index)
        updated = replace(self, level=level, monitor=monitor)
        # A check falls wherever the total count of rows is a multiple of the interval.
        first_check = (-self.index - 1) % CHECK_INTERVAL_ROWS
        checks = np.arange(1, len(rows) + 1)[first_check::CHECK_INTERVAL_ROWS]
        if not len(checks):
            return updated, len(rows), None
        new_misfit_nats = np.zeros((len(checks), rows.shape[1]))
        strengths, new_misfit_nats[:, self.frame.modelled] = monitor.check(
            earlier_rows + checks, self.misfit_factors
        )
        nats = np.maximum(thresholds.nats_per_strength * strengths, 0.0)
        bits[first_check : len(rows)] = nats.repeat(
            np.diff(checks, append=len(rows) + 1)
        ) / math.log(2)
        alarm_nats = thresholds.alarm_nats
        last = int(np.argmax(nats >= alarm_nats)) if nats.max() >= alarm_nats else len(nats) - 1
        misfit_nats = np.concatenate([self.misfit_nats, new_misfit_nats[: last + 1]])
        updated = replace(
            updated, evidence=float(nats[last]), misfit_nats=misfit_nats[-MISFIT_HISTORY_CHECKS:]
        )
        taken = int(checks[last])
        if updated.evidence < alarm_nats:
            return updated, len(rows), None
        if taken < len(rows):  # the filters must not have read past the finding
            return self._filter_and_check(rows[:taken], thresholds, bits)
        trigger, length, shares = monitor.likeliest_change(
            earlier_rows + taken, self.frame, self.misfit_factors
        )
        end = self.index + taken
        return (
            updated,
            taken,
            Finding(trigger, end - 1, end - length, float(bits[taken - 1]), shares),
        )

    def reset(self, is_seasonal: bool) -> Self:
        """Start as if the stream began here, but keep its misfit and which channels wander."""
        return replace(
            self.new(self.raw.shape[1], self.max_dimension, self.index),
            misfit_nats=self.misfit_nats,
            known_wandering=self.known_wandering,
            is_seasonal=is_seasonal,
        )

    def without_model(self) -> Self:
        """Discard the model and its rows after a vetoed finding, but keep the dimension."""
        return replace(self.restarted(0), dimension=self.dimension)

    def after_gap(self, row: Floats) -> Self:
        """Prepare for `row` (channels,), the first after a long gap, without reading it.

        A wandering level may have gone anywhere during the gap. So such a channel's level, past
        values and clipping bounds are all shifted to meet its new value.
        """
        shift = np.nan_to_num(row - self.level) * self.wandering
        raw, level, bounds = (each + shift for each in (self.raw, self.level, self.bounds))
        return replace(self, raw=raw, level=level, bounds=bounds)

    def weakest_factor_shares(self) -> Floats:
        """Return the weakest factor's variance in each channel, over its noise's (channels,)."""
        shares = np.full(self.raw.shape[1], 1e-12)
        if self.frame and self.monitor and (model := self.monitor.model).dimension:
            shares[self.frame.modelled] += model.loadings[:, -1] ** 2 / model.noise
        return shares

    def restarted(self, length: int) -> Self:
        """Start a new regime, whose onset is estimated at `length` rows ago.

        Only the later half of those rows is kept, since those surely belong to it.
        """
        kept = min(length // 2, len(self.raw))
        start = self.index - kept
        return replace(
            self.reset(self.is_seasonal),
            regime_start=start,
            next_refit=max(start + FIRST_FIT_ROWS, self.index + 1),
            raw=self.raw[len(self.raw) - kept :],
            dimension=self.dimension.in_new_regime(),
        )

    @property
    def _fitted_rows(self) -> int:
        return self.monitor.calibration.fitted_rows if self.monitor else 0

    def _refit_or_postpone(self, alarm_nats: float) -> Self:
        """Refit, unless a reliable model has some evidence of a change and can wait for more.

        A refit would absorb the change into the model before it could raise an alarm.
        """
        fitted_rows = self._fitted_rows
        is_reliable = fitted_rows > MIN_RELIABLE_ROWS and (self.misfit_factors == 1).all()
        max_new_rows = min(fitted_rows + CHECK_WINDOW_ROWS[-1], MAX_FIT_ROWS + MIN_RELIABLE_ROWS)
        is_overdue = len(self.raw) - fitted_rows >= max_new_rows
        if is_reliable and self.evidence >= POSTPONE_REFIT_NATS and not is_overdue:
            return replace(self, next_refit=self.next_refit + POSTPONE_REFIT_ROWS)
        return self._refit(alarm_nats)

    def _refit(self, alarm_nats: float) -> Self:
        """Estimate the frames, the wandering channels, the dimension and the model anew."""
        raw, age = np.ascontiguousarray(self.raw[-MAX_FIT_ROWS:]), self.index - self.regime_start
        bounds = clipping_bounds(raw)
        clipped = raw.clip(*bounds)
        raw_frame, broken_runs = frame_and_runs(clipped, self.broken_runs)
        first_index = self.index - len(raw)

        slow_share, is_full = slow_variance_share(clipped), len(raw) == MAX_FIT_ROWS
        clearly_wandering = (slow_share > WANDERING_SHARE) | resembles_random_walk(clipped)
        # Only a full window shows that a channel has stopped wandering, and what a young regime
        # shows holds for this fit alone.
        still_wandering = self.known_wandering & ((slow_share > STATIONARY_SHARE) | (not is_full))
        known_wandering = still_wandering | (clearly_wandering & (age > 2 * MIN_RELIABLE_ROWS))
        wandering = (known_wandering | clearly_wandering) & is_on(Adjustment.DETRENDING)
        detrended, level = detrend(clipped, wandering, np.full(len(wandering), np.nan))

        frame, monitor, code_lengths = raw_frame.rescaled(detrended), None, np.zeros(1)
        misfit_factors = np.ones(0)
        new_share = 1 - self._fitted_rows / len(self.raw) if self.monitor else 1.0
        if len(frame.modelled):
            # The last fit is of no use if other channels were detrended for it.
            same = np.array_equal(wandering, self.wandering)
            previous = (self.frame, self.monitor) if self.frame and self.monitor and same else None
            fits, repaired = refit(
                detrended,
                first_index,
                frame,
                previous,
                self.max_dimension,
                search_to=max(self.dimension.before, self.dimension.settled),
                factor_cost_scale=SEASONAL_FACTOR_COST if self.is_seasonal else 1.0,
            )
            code_lengths = np.array([each.code_length for each in fits])
            misfit_factors = estimate_misfit_factors(self.misfit_nats[:, frame.modelled])
            alarm_nats *= float(joint_inflation(misfit_factors, np.array(len(raw))))
        dimension = self.dimension.refitted(code_lengths, age, new_share, alarm_nats)
        if len(frame.modelled):
            model = canonical(fits[dimension.reported])
            monitor = Monitor.of(model, frame.standardise(detrended), repaired[0], first_index)
        return replace(
            self,
            next_refit=self.index + _rows_to_next_refit(age),
            raw=raw,
            dimension=dimension,
            code_lengths=code_lengths,
            broken_runs=broken_runs,
            misfit_factors=misfit_factors,
            known_wandering=known_wandering,
            wandering=wandering,
            level=level,
            bounds=bounds,
            raw_frame=raw_frame,
            frame=frame,
            monitor=monitor,
        )


def _rows_to_next_refit(age: int) -> int:
    """Return half the regime's age, but at most `MAX_FIT_ROWS`.

    Once the first window is more than half full, the next refit comes just when it is full.
    """
    return (
        MAX_FIT_ROWS - age
        if MAX_FIT_ROWS // 2 < age < MAX_FIT_ROWS
        else min(age // 2, MAX_FIT_ROWS)
    )
