"""The engine of a stream with several channels.

Three parts look for changes: each channel's season, the joint latent model, and each channel's own
tracker. The first to find one raises the alarm. At one row, they take precedence in that order.
"""

import copy
import math
from dataclasses import dataclass, replace
from typing import IO, NamedTuple, Self

import numpy as np

from henka.detection.budget import Budget
from henka.detection.engines import channel_seasons
from henka.detection.engines.channel_trackers import ChannelTrackers
from henka.detection.engines.engine import CurrentModels, Refit, Step
from henka.detection.engines.inspection import latent_model_of
from henka.detection.engines.vetoes import veto_if_late, veto_unless_plain
from henka.detection.history import History
from henka.schema.alarms import Alarm
from henka.schema.batch import Channels
from henka.schema.model import Model
from henka.schema.observations import Rows
from henka.schema.settings import Settings
from henka_kernels.findings import Finding
from henka_kernels.latent.dimension import UNKNOWN
from henka_kernels.latent.tracker import MAX_FIT_ROWS, LatentTracker
from henka_kernels.mechanisms import Trigger, Veto
from henka_kernels.readings import RowReadings
from henka_kernels.runtime import storage
from henka_kernels.runtime.records import Integers
from henka_kernels.season.pace import Pace
from henka_kernels.season.pattern import Pattern
from henka_kernels.season.season import Season

STEP_ROWS = 512  # at most, which bounds the work that is done again after a finding
LONG_GAP_ROWS = 8
MAX_CHANNELS_JUDGED_ALONE = 3  # the joint model knows too little of so few to overrule a tracker
DESCRIBING_ORDER = 4  # the highest with which a change in one channel is described
JOINT_ORDER = 1  # the joint model's, which stands in where channels have no trackers


@dataclass(slots=True)
class SeveralChannels:
    channels: Channels
    seasons: tuple[Season, ...]
    latent: LatentTracker
    trackers: ChannelTrackers
    pending_rows = 128

    @classmethod
    def new(cls, channels: Channels, settings: Settings, start: int) -> Self:
        width = len(channels)
        latent = LatentTracker.new(width, settings.max_latent_dimension, start)
        trackers = ChannelTrackers.new(width, settings, start)
        return cls(channels, (Season.new(),) * width, latent, trackers)

    @classmethod
    def read(cls, source: IO[bytes], channels: Channels, settings: Settings) -> Self:
        seasons = tuple(storage.read(source, Season) for _ in channels)
        latent = storage.read(source, LatentTracker)
        return cls(channels, seasons, latent, ChannelTrackers.read(source, len(channels), settings))

    def write(self, out: IO[bytes]) -> None:
        for part in (*self.seasons, self.latent):
            storage.write(out, part)
        self.trackers.write(out)

    def step(
        self, history: History, rows: Rows, budget: Budget, pace: Pace, last_alarm: Alarm | None
    ) -> Step:
        """Advance the three parts in turn, each no further than the one before it got.

        If a later part stops sooner, the earlier ones are run again up to there.
        """
        run, start = _leading_run(history, rows, pace), history.end
        deseasoned = channel_seasons.advance(self.seasons, run.rows, start, budget)
        values = deseasoned.values
        before = self.latent.after_gap(values[0]) if run.ends_gap else self.latent
        bits = np.full(len(values), before.evidence / math.log(2))
        orders = np.full(len(values), 0 if self.trackers.orders else JOINT_ORDER, float)
        # The joint model never sees an empty row, so that an outage leaves its window as it was.
        latent, joint = (
            (before, None) if run.is_empty else before.advance(values, budget.latent, bits)
        )
        taken = latent.index - before.index or len(values)

        def veto_of(finding: Finding) -> Veto | None:
            pattern = self.seasons[finding.lead].pattern
            if veto := veto_if_late(finding, self.channels, last_alarm):
                return veto
            if not pattern and len(self.channels) <= MAX_CHANNELS_JUDGED_ALONE:
                return None
            read = history.extended(run.rows[: finding.index + 1 - start])
            return veto_unless_plain(finding, read, pattern)

        times = run.rows["time"][:taken]
        findings = self.trackers.advance(
            values[:taken], times, pace.interval, budget, veto_of, orders[:taken]
        )
        own = findings.pop() if findings and not findings[-1].vetoed_by else None
        if own and own.index + 1 - start < taken:
            taken = own.index + 1 - start
            latent, joint = before.advance(values[:taken], budget.latent, bits)
        if taken < len(values):
            deseasoned = channel_seasons.advance(self.seasons, run.rows[:taken], start, budget)
        self.seasons, self.latent = deseasoned.seasons, latent
        history = history.extended(run.rows[:taken])

        if deseasoned.alarmed:
            seasonal = channel_seasons.strongest_finding(self.seasons, history)
            findings.append(self._judged(seasonal, history, pace))
        elif joint:
            onset = _filled_rows_ago(history, joint.index + 1 - joint.onset)
            findings.append(
                self._judged(replace(joint, index=history.end - 1, onset=onset), history, pace)
            )
        elif own:
            findings.append(own)
        readings = RowReadings(np.maximum(bits[:taken], deseasoned.bits), orders)
        return self._with_dimension(Step(history, readings, findings), before)

    @property
    def step_rows(self) -> int:
        return min(STEP_ROWS, max(self.latent.next_refit - self.latent.index, 1))

    def _judged(self, finding: Finding, history: History, pace: Pace) -> Finding:
        """Apply the vetoes for a finding that a seasonal channel leads.

        After a veto, the joint model has seen a change that was none, so it is fitted anew.
        """
        if not (pattern := self.seasons[finding.lead].pattern):
            return finding
        self.seasons, veto = channel_seasons.explain_by_timing(self.seasons, history, pace, finding)
        if not veto and finding.trigger in (
            Trigger.MEAN,
            Trigger.VARIANCE,
            Trigger.BROKEN_RELATION,
        ):
            veto = veto_unless_plain(finding, history, pattern)
        if veto:
            self.latent = self.latent.without_model()
        return finding.vetoed(veto)

    def _with_dimension(self, step: Step, before: LatentTracker) -> Step:
        """Finish a step, with what a refit in it has made of the latent dimension.

        A dimension that settles while a regime is young revises the alarm that began the regime.
        Later it is a finding of its own. A stream's first dimension is no change.
        """
        old, new, history = before.dimension, self.latent.dimension, step.history
        if new.settled in (old.settled, UNKNOWN):
            return step
        if old.provisional:
            return step._replace(dimension_settled=new.before != UNKNOWN)
        lengths = self.latent.code_lengths
        saved_nats = float(lengths[min(old.settled, len(lengths) - 1)] - lengths[new.settled])
        larger = self.latent if new.settled > old.settled else before
        finding = Finding(
            Trigger.DIMENSION,
            index=history.end - 1,
            onset=_filled_rows_ago(history, MAX_FIT_ROWS),  # the first of the fitted rows
            bits=saved_nats / math.log(2),
            shares=larger.weakest_factor_shares(),
            dimension_before=old.settled,
        )
        return step._replace(
            findings=[*(each for each in step.findings if each.vetoed_by), finding]
        )

    def start_regime(self, history: History, onset: int) -> None:
        self.seasons = channel_seasons.restarted(self.seasons, history)
        # The patterns' filters jump at an alarm, so then no earlier row suits the new regime.
        kept = 0 if any(self.patterns) else int((_filled_rows(history) >= onset).sum())
        self.latent = self.latent.restarted(kept)

    def restart_joint_model(self) -> None:
        self.latent = self.latent.restarted(0)

    def mark_reported(self, index: int) -> None:
        """Do nothing: the veto SAME_CHANGE keeps the channels' trackers from repeating an alarm."""

    def refit_seasons(self, history: History, refit: Refit) -> None:
        had, self.seasons = self.patterns, channel_seasons.refitted(self.seasons, history, refit)
        changed = [
            (old and old.is_noiseless) != (new and new.is_noiseless)
            for old, new in zip(had, self.patterns, strict=True)
        ]
        if any(changed):  # the other parts are about to read other values in those channels
            self.latent = self.latent.reset(sum(p is not None for p in self.patterns) > 1)
            self.trackers.reset(history.end, changed)

    def current_models(self) -> CurrentModels:
        dimension = self.latent.dimension
        return CurrentModels(
            self.patterns,
            self.trackers.orders or [JOINT_ORDER] * len(self.channels),
            DESCRIBING_ORDER,
            dimension=self.settled_dimension,
            follows_known_dimension=dimension.before != UNKNOWN,
        )

    def model(self) -> Model:
        return latent_model_of(self.channels, self.latent, self.order)

    def __copy__(self) -> Self:
        return type(self)(self.channels, self.seasons, self.latent, copy.copy(self.trackers))

    @property
    def patterns(self) -> list[Pattern | None]:
        return [season.pattern for season in self.seasons]

    @property
    def size_bytes(self) -> int:
        seasons = sum(each.size_bytes for each in self.seasons)
        return storage.size_bytes(self.latent) + seasons + self.trackers.size_bytes

    @property
    def warming(self) -> bool:
        return self.latent_dimension is None and not self.trackers.can_alarm

    @property
    def evidence_bits(self) -> float:
        return max(self.latent.evidence / math.log(2), channel_seasons.evidence_bits(self.seasons))

    @property
    def order(self) -> int:
        return max(self.trackers.orders, default=JOINT_ORDER)

    @property
    def channel_orders(self) -> dict[str, int] | None:
        """Sorted by name, so that the order of a file's columns does not show."""
        return dict(sorted(zip(self.channels, self.trackers.orders, strict=False))) or None

    @property
    def latent_dimension(self) -> int | None:
        reported = self.latent.dimension.reported
        return None if reported == UNKNOWN else reported

    @property
    def settled_dimension(self) -> int | None:
        settled = self.latent.dimension.settled
        return None if settled == UNKNOWN else settled

    @property
    def latent_provisional(self) -> bool:
        return self.latent.dimension.provisional


class _Run(NamedTuple):
    """Rows that are either all empty or all not, with no gap in time among them."""

    rows: Rows
    is_empty: bool
    ends_gap: bool  # whether its first row follows a long wait, or many empty rows


def _leading_run(history: History, rows: Rows, pace: Pace) -> _Run:
    empty, recent = np.isnan(rows["value"]).all(axis=1), history.rows[-LONG_GAP_ROWS:]
    waits = np.diff(rows["time"], prepend=recent["time"][-1:] if len(recent) else rows["time"][0])
    gaps = waits > LONG_GAP_ROWS * (pace.interval or np.inf)
    breaks = (empty != empty[0]) | gaps
    breaks[0] = False
    follows_outage = len(recent) == LONG_GAP_ROWS and np.isnan(recent["value"]).all()
    return _Run(
        rows[: np.argmax(breaks) or None],
        is_empty=bool(empty[0]),
        ends_gap=bool(gaps[0] or (follows_outage and not empty[0])),
    )


def _filled_rows(history: History) -> Integers:
    """List the indices of the recent rows that are not empty, which the joint model has seen."""
    return np.flatnonzero(~np.isnan(history.rows["value"]).all(axis=1)) + history.start


def _filled_rows_ago(history: History, count: int) -> int:
    return int(_filled_rows(history)[-count:][0])
