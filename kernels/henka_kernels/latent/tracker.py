"""Several channels' state, and its refits and checks, which follow the row count."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from henka_kernels.findings import Finding
from henka_kernels.latent.dimension import TRUSTED, Dimension
from henka_kernels.latent.frame import Frame, bounds_of
from henka_kernels.latent.leaps import MOST_ROWS, STAY, first_leap, leap_bits
from henka_kernels.latent.misfit import REMEMBERED, doubt, restlessness
from henka_kernels.latent.regime import LENGTHS, Monitor, refit
from henka_kernels.latent.relations import check_relations
from henka_kernels.latent.selection import canonical
from henka_kernels.latent.wandering import (
    AFTER_REPEATED_ALARMS,
    PLAINLY,
    STILL,
    slow_share,
    walks,
    without_level,
)
from henka_kernels.mechanisms import Adjustment, Trigger, is_on
from henka_kernels.runtime.records import Flags, Floats

FIRST_FIT = 40
WINDOW = 512
CHECK_EVERY = 4
GATHERING = 2.7  # nats


class LatentThresholds(NamedTuple):
    """What the false-alarm setting means for the model of several channels."""

    alarm_nats: float  # the evidence that an alarm needs; infinite if none may be raised
    nats_per_strength: float  # the evidence of a statistic that just reaches its own threshold


@dataclass(frozen=True)
class LatentTracker:
    """Each step gives a new tracker."""

    max_dimension: int
    index: int  # of the next row
    start: int  # of the regime
    resumed: int  # the index of the first row after the last gap
    due: int  # the index after which the next refit comes
    raw: Floats  # the rows fitted last and those since, (n, channels)
    dimension: Dimension
    code_lengths: Floats  # of each dimension at the last fit, in nats
    runs: Floats  # for each of the frame's rules, on how many rows running it was broken
    evidence: float  # at the last check, in nats
    unrest: Floats  # at the latest checks; alarms do not clear it
    restless: float  # as of the last fit
    seasonal: bool  # whether two or more channels are what a pattern leaves
    alarmed: bool  # whether the regime began with an alarm
    marked: Flags  # the channels known to wander
    wandering: Flags  # those, and any that plainly did in the last fit
    level: Floats  # of the wandering channels
    bounds: Floats  # (2, channels)
    rules: Frame | None  # of the rows as they come
    frame: Frame | None  # of the rows less their level
    monitor: Monitor | None

    @classmethod
    def new(cls, channels: int, max_dimension: int, index: int = 0) -> Self:
        return cls(
            max_dimension,
            index,
            start=index,
            resumed=index,
            due=index + FIRST_FIT,
            raw=np.zeros((0, channels)),
            dimension=Dimension(),
            code_lengths=np.zeros(0),
            runs=np.zeros(0),
            evidence=0.0,
            unrest=np.zeros(0),
            restless=1.0,
            seasonal=False,
            alarmed=False,
            marked=np.zeros(channels, bool),
            wandering=np.zeros(channels, bool),
            level=np.zeros(channels),
            bounds=np.zeros((2, channels)),
            rules=None,
            frame=None,
            monitor=None,
        )

    def advance(self, rows: Floats, thresholds: LatentThresholds) -> tuple[Self, Finding | None]:
        """Read rows (n, channels), stopping at the next refit or finding.

        The new tracker's `index` tells how many were read. A finding's indices are on that count,
        which leaves out any rows that the caller did not pass. After a finding, call `restarted`.
        """
        rows, runs, finding = rows[: self.due - self.index], self.runs, None
        may_alarm = thresholds.alarm_nats < math.inf
        if self.rules and len(self.rules.ruled):
            taken, runs, finding = check_relations(
                self.rules, rows, runs, self.index, len(self.raw), may_alarm
            )
            rows = rows[:taken]
        if may_alarm and (leap := self._first_leap(rows)):
            rows, finding = rows[: leap.index + 1 - self.index], leap
        moved, taken, found = self._monitored(rows, thresholds)
        raw, index = np.concatenate([self.raw, rows[:taken]]), self.index + taken
        moved, finding = replace(moved, index=index, raw=raw, runs=runs), found or finding
        if index == self.due and not finding:
            moved = moved._at_due(thresholds.alarm_nats)
        return moved, finding

    def _first_leap(self, rows: Floats) -> Finding | None:
        """Find the first leap that these rows complete. None may reach back across a gap."""
        reach = min(MOST_ROWS + STAY, self.index - self.resumed, len(self.raw))
        window = np.concatenate([self.raw[len(self.raw) - reach :], rows])
        end, sizes = first_leap(window, reach)
        if not (end and is_on(Trigger.LEAP)):
            return None
        bits, end = leap_bits(window[:end, np.argmax(sizes)]), self.index - reach + end
        return Finding(Trigger.LEAP, end - 1, end - STAY, bits, sizes)

    def _monitored(
        self, rows: Floats, thresholds: LatentThresholds
    ) -> tuple[Self, int, Finding | None]:
        """Filter and check the rows, and give how many precede an alarm."""
        if not (self.frame and self.monitor):
            return self, len(rows), None
        known = len(self.monitor.output.white)
        view, level = without_level(rows.clip(*self.bounds), self.wandering, self.level)
        monitor = self.monitor.extended(self.frame.standardise(view), self.index)
        moved = replace(self, level=level, monitor=monitor)
        checks = np.arange(1, len(rows) + 1)[(-self.index - 1) % CHECK_EVERY :: CHECK_EVERY]
        if not len(checks):
            return moved, len(rows), None
        strengths, levels = monitor.check(known + checks, self.restless)
        nats, worth = (
            np.maximum(thresholds.nats_per_strength * strengths, 0.0),
            thresholds.alarm_nats,
        )
        last = int(np.argmax(nats >= worth)) if nats.max() >= worth else len(nats) - 1
        unrest = np.concatenate([self.unrest, levels[: last + 1]])[-REMEMBERED:]
        moved, taken = replace(moved, evidence=float(nats[last]), unrest=unrest), int(checks[last])
        if moved.evidence < worth:
            return moved, len(rows), None
        trigger, length, shares = monitor.likeliest_change(known + taken, self.frame, self.restless)
        end, bits = self.index + taken, moved.evidence / math.log(2)
        return moved, taken, Finding(trigger, end - 1, end - length, bits, shares)

    def forgetting(self, seasonal: bool) -> Self:
        """As if the stream began here, but for how restless it is and what wanders."""
        fresh = self.new(self.raw.shape[1], self.max_dimension, self.index)
        return replace(fresh, unrest=self.unrest, marked=self.marked, seasonal=seasonal)

    def refitting(self) -> Self:
        """After a change that was none: a new model, but no new regime."""
        return replace(self.restarted(0), dimension=self.dimension, marked=self.marked)

    def after_gap(self, row: Floats) -> Self:
        """Levels that wander may have gone anywhere, so their past is moved to meet the row."""
        moves = np.nan_to_num(row - self.level) * self.wandering * is_on(Adjustment.GAP_RELEVELLING)
        raw, level, bounds = (each + moves for each in (self.raw, self.level, self.bounds))
        return replace(self, resumed=self.index, raw=raw, level=level, bounds=bounds)

    def weakest_factor(self) -> Floats:
        """How much of each channel's noise the weakest factor equals, (channels,)."""
        shares = np.full(self.raw.shape[1], 1e-12)
        if self.frame and self.monitor and (model := self.monitor.model).dimension:
            shares[self.frame.modelled] += model.loadings[:, -1] ** 2 / model.noise
        return shares

    def restarted(self, length: int) -> Self:
        """In a regime that began `length` rows ago. The later half of those surely belong to it."""
        kept = min(length // 2, len(self.raw))
        start = self.index - kept
        return replace(
            self.new(self.raw.shape[1], self.max_dimension, self.index),
            start=start,
            resumed=max(start, self.resumed),
            due=max(start + FIRST_FIT, self.index + 1),
            raw=self.raw[len(self.raw) - kept :],
            dimension=self.dimension.in_new_regime(),
            unrest=self.unrest,
            restless=self.restless,
            seasonal=self.seasonal,
            alarmed=True,
            marked=self._marked_by_alarm(length),
        )

    def _marked_by_alarm(self, length: int) -> Flags:
        """Wandering shows as one alarm after another, and as slow variance before each."""
        earlier = self.raw[: max(len(self.raw) - length, 0)][-WINDOW:]
        if not self.alarmed or self.index - self.start > 2 * WINDOW or len(earlier) < FIRST_FIT:
            return self.marked
        return self.marked | (slow_share(earlier) > AFTER_REPEATED_ALARMS)

    def _at_due(self, worth: float) -> Self:
        """A refit would learn a change that is still gathering evidence, so it waits a while."""
        fitted = self.monitor.calibration.fitted if self.monitor else 0
        trusted = fitted > TRUSTED and self.restless == 1
        overdue = len(self.raw) - fitted >= min(fitted + LENGTHS[-1], WINDOW + TRUSTED)
        if trusted and self.evidence >= GATHERING and not overdue:
            return replace(self, due=self.due + 16)
        return self._refitted(worth)

    def _refitted(self, worth: float) -> Self:
        raw, age = np.ascontiguousarray(self.raw[-WINDOW:]), self.index - self.start
        bounds = bounds_of(raw)
        tame = raw.clip(*bounds)
        rules, first = Frame.of(tame), self.index - len(raw)
        share, full = slow_share(tame), len(raw) == WINDOW
        plainly = (share > PLAINLY) | walks(tame)
        marked = (self.marked & ((share > STILL) | (not full))) | (plainly & (age > 2 * TRUSTED))
        wandering = (marked | plainly) & is_on(Adjustment.DETRENDING)
        view, level = without_level(tame, wandering, np.full(len(wandering), np.nan))
        frame, monitor, lengths = rules.rescaled(view), None, np.zeros(1)
        fresh = 1 - self.monitor.calibration.fitted / len(self.raw) if self.monitor else 1.0
        if len(frame.modelled):
            same = np.array_equal(wandering, self.wandering)
            old = (self.frame, self.monitor) if self.frame and self.monitor and same else None
            least = max(self.dimension.before, self.dimension.settled)
            fits, repaired = refit(
                view, first, frame, old, self.max_dimension, least, 1 + 2 * self.seasonal
            )
            lengths = np.array([each.code_length for each in fits])
        restless = restlessness(self.unrest, self.seasonal)
        worth *= float(doubt(restless, np.array(len(raw))))
        dimension = self.dimension.refitted(lengths, age, fresh, worth)
        if len(frame.modelled):
            model = canonical(fits[dimension.reported])
            monitor = Monitor.of(model, frame.standardise(view), repaired[0], first)
        return replace(
            self,
            due=self.index + _wait(age),
            raw=raw,
            dimension=dimension,
            code_lengths=lengths,
            runs=np.zeros(len(frame.ruled)),
            restless=restless,
            marked=marked,
            wandering=wandering,
            level=level,
            bounds=bounds,
            rules=rules,
            frame=frame,
            monitor=monitor,
        )


def _wait(age: int) -> int:
    """Rows to the next refit: half the regime's age, stretched to meet its first full window."""
    return WINDOW - age if WINDOW // 2 < age < WINDOW else min(age // 2, WINDOW)
