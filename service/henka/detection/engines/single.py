"""The engine of a stream with one channel.

Without a season, the tracker reads the values and finds the changes. With one, the pattern's scan
finds them. The tracker then reads the pattern's residuals, to give their order, and of its findings
only plain steps count.
"""

from dataclasses import replace
from typing import IO, Self

import numpy as np

from henka.detection.budget import Budget
from henka.detection.engines.engine import CurrentModels, Refit, Step, new_tracker
from henka.detection.engines.inspection import model_of
from henka.detection.engines.seasons import finding_of, past_of, positions, refit_season
from henka.detection.engines.vetoes import BASELINE_POINTS, veto_unless_plain
from henka.detection.history import History
from henka.schema.alarms import Alarm
from henka.schema.model import Model
from henka.schema.observations import Rows
from henka.schema.settings import Settings
from henka_kernels.findings import CALIBRATED_EVERY
from henka_kernels.mechanisms import Trigger
from henka_kernels.order.tracker import Tracker
from henka_kernels.readings import RowReadings
from henka_kernels.runtime import storage
from henka_kernels.season.pace import Pace
from henka_kernels.season.pattern import Pattern
from henka_kernels.season.scan import season_bits
from henka_kernels.season.season import Season

RELEARNT_ROWS = 1024  # that the tracker reads again when a season begins or ends


class SingleChannel:
    channel_orders = None
    latent_dimension = None
    settled_dimension = None
    latent_provisional = False
    pending_rows = 256
    step_rows = 1024  # which bounds the work that is done again after a finding
    __slots__ = ("seasons", "tracker")

    def __init__(self, seasons: tuple[Season, ...], tracker: Tracker) -> None:
        self.seasons, self.tracker = seasons, tracker

    @classmethod
    def new(cls, settings: Settings, start: int) -> Self:
        return cls((Season.new(),), new_tracker(settings, start))

    @classmethod
    def read(cls, source: IO[bytes], settings: Settings) -> Self:
        season = storage.read(source, Season)
        return cls((season,), Tracker.read(source, settings.max_order, settings.frontier_size))

    def write(self, out: IO[bytes]) -> None:
        storage.write(out, self.seasons[0])
        out.write(self.tracker.to_bytes())

    def step(
        self, history: History, rows: Rows, budget: Budget, pace: Pace, last_alarm: Alarm | None
    ) -> Step:
        if pattern := self.seasons[0].pattern:
            return self._seasonal_step(pattern, history, rows, budget, pace, last_alarm)
        readings = RowReadings.blank(len(rows))
        taken, finding = self.tracker.advance(
            rows["value"], budget.tracker, rows["time"], pace.interval, readings
        )
        history = history.extended(rows if taken == len(rows) else rows[:taken])
        return Step(history, readings, [finding] if finding else ())

    def _seasonal_step(
        self,
        pattern: Pattern,
        history: History,
        rows: Rows,
        budget: Budget,
        pace: Pace,
        last_alarm: Alarm | None,
    ) -> Step:
        at, values = positions(pattern, rows, history.end), rows["value"]
        bits, trackers = np.zeros(len(rows)), RowReadings.blank(len(rows))
        after, residuals, alarmed = pattern.advance(at, values, budget.season(), bits)
        taken, own = self.tracker.advance(residuals, budget.tracker, readings=trackers)
        if taken < len(residuals):
            after, _, alarmed = pattern.advance(at[:taken], values[:taken], budget.season(), bits)
        self.seasons, pattern = (replace(self.seasons[0], pattern=after),), after
        history, readings = history.extended(rows[:taken]), RowReadings(bits, trackers.orders)
        if own and not alarmed:
            veto = own.vetoed_by or veto_unless_plain(own, history, after, last_alarm)
            return Step(history, readings, [own.vetoed(veto)])
        if not alarmed:
            return Step(history, readings)
        finding = finding_of(pattern, history, 0)
        if finding.trigger == Trigger.SEASON_RETURN:
            return Step(history, readings, [finding])
        season, veto = self.seasons[0].explain_by_timing(past_of(history, pace, 0), finding.onset)
        self.seasons = (season,)
        return Step(history, readings, [finding.vetoed(veto)])

    def start_regime(self, history: History, onset: int) -> None:
        self.seasons = (self.seasons[0].restarted(history.end - 1, history.newest_time),)
        if self.seasons[0].pattern:  # the residuals will show the pattern's filter catching up
            self.tracker.mark_reported(history.end + BASELINE_POINTS)

    def restart_joint_model(self) -> None:
        """Do nothing: one channel has none."""

    def mark_reported(self, index: int) -> None:
        self.tracker.mark_reported(index)

    def refit_seasons(self, history: History, refit: Refit) -> None:
        old = self.seasons[0]
        self.seasons = (refit_season(old, history, refit, 0),)
        pattern = self.seasons[0].pattern
        if bool(pattern) != bool(old.pattern):  # the tracker is about to read other values
            rows = history.rows[-RELEARNT_ROWS:]
            start, values = history.end - len(rows), rows["value"]
            if pattern:
                values = pattern.past_residuals(positions(pattern, rows, start), values)
            thresholds = Budget(CALIBRATED_EVERY).tracker
            self.tracker = self.tracker.restarted_at(start)
            self.tracker.replay(values, thresholds, rows["time"], refit.pace.interval)
            self.tracker.mark_reported(history.end - 1)

    def current_models(self) -> CurrentModels:
        tracker, patterns = self.tracker, self.patterns
        is_walk = tracker.is_walk and not patterns[0]
        return CurrentModels(patterns, [self.order], tracker.max_order, is_walk=is_walk)

    def model(self) -> Model:
        return model_of(self.tracker)

    def __copy__(self) -> Self:
        return type(self)(self.seasons, self.tracker.__copy__())

    @property
    def patterns(self) -> list[Pattern | None]:
        return [self.seasons[0].pattern]

    @property
    def size_bytes(self) -> int:
        return self.tracker.size_bytes + self.seasons[0].size_bytes

    @property
    def warming(self) -> bool:
        return not self.tracker.can_alarm

    @property
    def evidence_bits(self) -> float:
        pattern = self.seasons[0].pattern
        return season_bits(pattern.strength) if pattern else self.tracker.evidence_bits

    @property
    def order(self) -> int:
        return self.tracker.order
