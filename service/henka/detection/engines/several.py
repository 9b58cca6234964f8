"""The engine of a stream with several channels: the latent tracker, and one for each channel.

Each channel's own tracker gives its order, and sees a sudden change sooner.
Whichever sees a change first raises its one alarm.
"""

import copy
import io
import math
from typing import Self

import numpy as np

from henka.detection.engines.channel_seasons import ChannelSeasons
from henka.detection.engines.channel_trackers import ChannelAlarm, ChannelTrackers, Reading
from henka.detection.engines.engine import Terms
from henka.detection.engines.inspection import Model, latent_model_of
from henka.detection.history import History
from henka.detection.reporting.channel_reporting import JOINT, Cause, ChannelReporter
from henka.detection.reporting.reporter import Report
from henka.schema.alarms import Alarm
from henka.schema.batch import Channels
from henka.schema.observations import Rows
from henka.schema.settings import Settings
from henka_kernels.latent.dimension import UNKNOWN
from henka_kernels.latent.regime import Suspect
from henka_kernels.latent.tracker import WINDOW, LatentTracker
from henka_kernels.runtime import storage
from henka_kernels.runtime.records import Integers
from henka_kernels.season.pace import Pace
from henka_kernels.season.past import Given
from henka_kernels.season.pattern import Pattern

STRIDE = 512
LONG_GAP = 8  # rows


class SeveralChannels:
    pending = 128

    def __init__(
        self,
        channels: Channels,
        parts: tuple[ChannelSeasons, LatentTracker, ChannelTrackers],
        report: Report | None,
    ) -> None:
        self._channels, self.report = channels, report
        self._seasons, self._latent, self._trackers = parts

    @classmethod
    def new(cls, channels: Channels, settings: Settings, start: int) -> Self:
        latent = LatentTracker.new(len(channels), settings.max_latent_dimension, start)
        trackers = ChannelTrackers.new(channels, settings, start)
        return cls(channels, (ChannelSeasons.new(len(channels)), latent, trackers), None)

    @classmethod
    def from_bytes(
        cls, channels: Channels, settings: Settings, data: bytes, report: Report | None
    ) -> Self:
        source = io.BytesIO(data)
        seasons, latent = (
            ChannelSeasons.read(source, len(channels)),
            storage.read(source, LatentTracker),
        )
        trackers = ChannelTrackers.from_bytes(channels, settings, source.read())
        return cls(channels, (seasons, latent, trackers), report)

    def to_bytes(self) -> bytes:
        return self._seasons.to_bytes() + storage.to_bytes(self._latent) + self._trackers.to_bytes()

    def step(self, history: History, rows: Rows, terms: Terms) -> tuple[History, list[Alarm]]:
        """Each part stops at its first change. Those that went further than another go again."""
        review_at = self.report.next_review(history.end) if self.report else None
        rows = rows[: min(STRIDE, (review_at or 2**62) - history.end)]
        # The latent tracker never sees an empty row, so that an outage leaves its window as it was.
        rows, empty, resumes = _stretch(history, rows, terms.pace)
        start, every = history.end, terms.every
        seasons, values, alarmed = self._seasons.advance(rows, start, every)
        before = self._latent.after_gap(values[0]) if resumes else self._latent
        latent, suspect = (before, None) if empty else before.advance(values, every)
        taken = latent.index - before.index or len(values)
        reading = Reading(values[:taken], rows["time"], start, self.patterns, terms)
        first = self._trackers.advance(reading, self.report.alarm if self.report else None)
        if first and first.taken < taken:
            taken = first.taken
            latent, suspect = before.advance(values[:taken], every)
        if taken < len(values):
            seasons, _, alarmed = self._seasons.advance(rows[:taken], start, every)
        self._seasons, self._latent, history = seasons, latent, history.extended(rows[:taken])
        cause = self._cause(history, terms.pace, alarmed, suspect, first)
        return history, self._tell(history, before, cause, history.end == review_at, terms)

    def _cause(
        self,
        history: History,
        pace: Pace,
        alarmed: list[int],
        suspect: Suspect | None,
        first: ChannelAlarm | None,
    ) -> Cause | None:
        """The change to report, if any. A clock change or a stale model is mended in silence."""
        if cause := self._seasons.cause(history, alarmed):
            lead = int(np.argmax(cause.shares))
        elif suspect:
            onset, lead = _rows_ago(history, suspect.length), int(np.argmax(suspect.shares))
            cause = Cause(suspect.family, onset, suspect.shares, suspect.nats / math.log(2))
        elif first:
            shares = np.eye(len(self._channels))[first.channel]
            return Cause("channel", first.onset, shares, first.bits)
        else:
            return None
        if not self.patterns[lead]:
            return cause
        shifted = self._seasons.retimed(history, pace, cause.onset, lead)
        # A seasonal channel's own level and noise are for its scan to judge.
        if not shifted and cause.family in ("season", *JOINT):
            return cause
        self._seasons, self._latent = shifted or self._seasons, self._latent.refitting()
        return None

    def _tell(
        self,
        history: History,
        before: LatentTracker,
        cause: Cause | None,
        review: bool,
        terms: Terms,
    ) -> list[Alarm]:
        old, new = before.dimension, self._latent.dimension
        resettled = new.settled not in (old.settled, UNKNOWN) and (
            new.before != UNKNOWN or not old.provisional
        )
        if not (cause or review or resettled):
            return []
        reporter = ChannelReporter(
            history, self._channels, self.channel_orders, self.patterns, self.report
        )
        events = []
        alarms_itself = resettled and not old.provisional
        if alarms_itself:
            lengths = self._latent.code_lengths
            saved = lengths[min(old.settled, len(lengths) - 1)] - lengths[new.settled]
            onset = _rows_ago(history, WINDOW)  # the first of the two fits that agreed saw it
            larger = self._latent if new.settled > old.settled else before
            bits = max(saved, math.log(terms.every)) / math.log(2)
            found = Cause("dimension", onset, larger.weakest_factor(), bits)
            events += reporter.raise_alarm(found, old.settled, new.settled, terms)
        elif resettled or (review and not cause):
            events += reporter.review(new.settled if new.before != UNKNOWN else UNKNOWN)
        if cause and not alarms_itself:  # one row raises one alarm
            events += reporter.raise_alarm(cause, new.settled, new.settled, terms)
            self._restart(history, events[-1].onset_index)
        self.report = reporter.report
        return events

    def _restart(self, history: History, onset: int) -> None:
        """The patterns' filters jump at an alarm, so then no earlier row suits the new regime."""
        self._seasons = self._seasons.restarted(history)
        self._latent = self._latent.restarted(
            0 if any(self.patterns) else _rows_since(history, onset)
        )

    def review_seasons(self, history: History, pace: Pace, given: Given | None) -> None:
        had, self._seasons = self.patterns, self._seasons.reviewed(history, pace, given)
        changed = [
            (old and old.is_noiseless) != (new and new.is_noiseless)
            for old, new in zip(had, self.patterns, strict=True)
        ]
        if any(changed):  # the others are about to read other values in those channels
            self._latent = self._latent.forgetting(sum(p is not None for p in self.patterns) > 1)
            self._trackers = self._trackers.anew(history.end, changed)

    def recall(self, history: History, alarm: Alarm) -> None:
        if self.report is None or self.report.alarm.detected_index < alarm.onset_index:
            self._restart(history, alarm.onset_index)

    def compile(self) -> None:
        self._trackers.compile()

    def model(self) -> Model:
        return latent_model_of(self._channels, self._latent, self.order)

    def __copy__(self) -> Self:
        parts = self._seasons, self._latent, copy.copy(self._trackers)
        return type(self)(self._channels, parts, self.report)

    @property
    def patterns(self) -> list[Pattern | None]:
        return self._seasons.patterns

    @property
    def size_bytes(self) -> int:
        parts = self._latent, *self._seasons.each
        return sum(map(storage.size_bytes, parts)) + self._trackers.size_bytes

    @property
    def warming(self) -> bool:
        fitted = self._latent.dimension.reported != UNKNOWN
        return not (fitted or self._trackers.can_alarm)

    @property
    def evidence_bits(self) -> float:
        seasonal = (pattern.evidence_bits for pattern in self.patterns if pattern)
        return max([self._latent.evidence / math.log(2), *seasonal])

    @property
    def order(self) -> int:
        """The highest of the channels' orders, or else that of the latent model."""
        return max(self._trackers.orders.values(), default=1)

    @property
    def channel_orders(self) -> dict[str, int] | None:
        return self._trackers.orders or None

    @property
    def latent_dimension(self) -> int | None:
        reported = self._latent.dimension.reported
        return None if reported == UNKNOWN else reported

    @property
    def provisional(self) -> bool:
        return self._latent.dimension.provisional


def _stretch(history: History, rows: Rows, pace: Pace) -> tuple[Rows, bool, bool]:
    """The leading rows that are all empty or all not, with no gap in time among them.

    With them, whether they are empty, and whether they end a gap.
    """
    empty = np.isnan(rows["value"]).all(axis=1)
    waits = np.diff(
        rows["time"], prepend=history.rows["time"][-1:] if len(history.rows) else rows["time"][0]
    )
    gaps = waits > LONG_GAP * (pace.interval or np.inf)
    breaks = (empty != empty[0]) | gaps
    breaks[0] = False
    outage = len(history.rows) >= LONG_GAP and np.isnan(history.rows["value"][-LONG_GAP:]).all()
    return (
        rows[: np.argmax(breaks) or None],
        bool(empty[0]),
        bool(gaps[0] or (outage and not empty[0])),
    )


def _filled(history: History) -> Integers:
    """The indices of the recent rows that are not empty."""
    return np.flatnonzero(~np.isnan(history.rows["value"]).all(axis=1)) + history.start


def _rows_ago(history: History, count: int) -> int:
    return int(_filled(history)[-count:][0])


def _rows_since(history: History, index: int) -> int:
    return int((_filled(history) >= index).sum())
