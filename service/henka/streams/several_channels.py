"""The engine of a stream with several channels: the latent tracker, and one for each channel.

Each channel's own tracker gives its order, and sees what the latent one cannot yet: a change in a
regime too young to have been fitted. Whichever sees a change first raises its one alarm.
"""

import copy
import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from henka.streams.alarms import Alarm
from henka.streams.batch import Channels
from henka.streams.channel_reporting import Cause, ChannelReporter
from henka.streams.history import History
from henka.streams.model import Model, latent_model_of
from henka.streams.observations import Rows
from henka.streams.reporting import Report
from henka.streams.settings import Settings
from henka_kernels.latent import storage
from henka_kernels.latent.dimension import UNKNOWN
from henka_kernels.latent.tracker import WINDOW, LatentTracker
from henka_kernels.order.tracker import Tracker
from henka_kernels.records import Floats, Integers

STRIDE = 256
CAUTION = 4  # the channels' own trackers together get a quarter of the false-alarm allowance
SUDDEN = 12  # rows from onset to alarm
FEW = 3
YOUNG = 256
SAME_CHANGE = 32  # a channel's change that began this soon after an alarm is part of it


@dataclass(frozen=True)
class _ChannelAlarm:
    taken: int
    channel: int
    onset: int
    bits: float


class SeveralChannels:
    def __init__(
        self,
        channels: Channels,
        latent: LatentTracker,
        trackers: list[Tracker],
        report: Report | None,
    ) -> None:
        self._channels, self.report = channels, report
        self._latent, self._trackers = latent, trackers

    @classmethod
    def new(cls, channels: Channels, settings: Settings, start: int, report: Report | None) -> Self:
        latent = LatentTracker.new(len(channels), settings.max_latent_dimension, start)
        sizes, count = (settings.max_order, settings.frontier_size), settings.tracked(len(channels))
        return cls(channels, latent, [Tracker.new(*sizes, start) for _ in range(count)], report)

    @classmethod
    def from_bytes(
        cls, channels: Channels, settings: Settings, data: bytes, report: Report | None
    ) -> Self:
        sizes = settings.max_order, settings.frontier_size
        each = Tracker.new(*sizes).size_bytes
        starts = range(0, each * settings.tracked(len(channels)), each)
        trackers = [Tracker.from_bytes(*sizes, data[start : start + each]) for start in starts]
        return cls(channels, storage.from_bytes(data[starts.stop :]), trackers, report)

    def to_bytes(self) -> bytes:
        return b"".join(
            [*(each.to_bytes() for each in self._trackers), storage.to_bytes(self._latent)]
        )

    def step(self, history: History, rows: Rows, every: float) -> tuple[History, list[Alarm]]:
        review_at = self.report.next_review(history.end) if self.report else None
        values = np.ascontiguousarray(
            rows["value"][: min(STRIDE, (review_at or 2**62) - history.end)]
        )
        # The latent tracker never sees an empty row, so that an outage leaves its window as it was.
        empty = np.isnan(values).all(axis=1)
        values, before = values[: np.argmax(empty != empty[0]) or None], self._latent
        latent, suspect = (before, None) if empty[0] else before.advance(values, every)
        values = values[: latent.index - before.index or None]
        if first := self._advance_channels(values, history.end, every):
            if first.taken < len(values):
                latent, suspect = before.advance(values[: first.taken], every)
            values = values[: first.taken]
        self._latent, history = latent, history.extended(rows[: len(values)])

        cause = None
        if suspect:
            bits = (suspect.excess + math.log(every)) / math.log(2)
            cause = Cause(suspect.family, _rows_ago(history, suspect.length), suspect.shares, bits)
        elif first:
            shares = np.eye(len(self._channels))[first.channel]
            cause = Cause("channel", first.onset, shares, first.bits)
        return history, self._tell(history, before, cause, history.end == review_at, every)

    def _advance_channels(self, values: Floats, start: int, every: float) -> _ChannelAlarm | None:
        """Advance each channel's tracker over the rows, or only to the first new change in any."""
        threshold = every * CAUTION * len(self._trackers)
        saved = [copy.copy(tracker) for tracker in self._trackers] if len(values) > 1 else []
        found = [
            self._follow(j, values[:, j], start, threshold) for j in range(len(self._trackers))
        ]
        first = min(filter(None, found), key=lambda alarm: (alarm.taken, -alarm.bits), default=None)
        if first and first.taken < len(values):
            self._trackers = saved
            for j, tracker in enumerate(saved):
                tracker.replay(values[: first.taken, j], threshold)
        return first

    def _follow(
        self, channel: int, values: Floats, start: int, threshold: float
    ) -> _ChannelAlarm | None:
        tracker, done = self._trackers[channel], 0
        while done < len(values):
            taken, alarmed = tracker.advance(values[done:], threshold)
            done += taken
            if alarmed and self._is_new(channel, tracker.regime_start, start + done):
                return _ChannelAlarm(done, channel, tracker.regime_start, tracker.evidence_bits)
        return None

    def _is_new(self, channel: int, onset: int, now: int) -> bool:
        """The latent tracker judges gradual changes better, unless there are few channels."""
        sudden, few = now - onset < SUDDEN, len(self._channels) <= FEW
        if self.report is None:
            return sudden or few or now < YOUNG
        alarm = self.report.alarm
        led = self._channels[channel] == alarm.channels[0].name and alarm.kind == "level"
        wait = (0 if led else SAME_CHANGE) if sudden else YOUNG
        return (sudden or few) and onset > alarm.detected_index + wait

    def _tell(
        self,
        history: History,
        before: LatentTracker,
        cause: Cause | None,
        review: bool,
        every: float,
    ) -> list[Alarm]:
        old, new = before.dimension, self._latent.dimension
        resettled = new.settled != old.settled and (new.before != UNKNOWN or not old.provisional)
        if not (cause or review or resettled):
            return []
        reporter = ChannelReporter(history, self._channels, self.channel_orders, self.report)
        events = []
        alarms_itself = resettled and not old.provisional
        if alarms_itself:
            lengths = self._latent.code_lengths
            saved = lengths[min(old.settled, len(lengths) - 1)] - lengths[new.settled]
            onset = _rows_ago(history, WINDOW)  # the first of the two fits that agreed saw it
            larger = self._latent if new.settled > old.settled else before
            bits = max(saved, math.log(every)) / math.log(2)
            events += reporter.raise_alarm(
                Cause("dimension", onset, larger.weakest_factor(), bits), old.settled, new.settled
            )
        elif resettled or (review and not cause):
            events += reporter.review(new.settled if new.before != UNKNOWN else UNKNOWN)
        if cause and not alarms_itself:  # one row raises one alarm
            events += reporter.raise_alarm(cause, new.settled, new.settled)
            self._latent = self._latent.restarted(_rows_since(history, events[-1].onset_index))
        self.report = reporter.report
        return events

    def replay(self, history: History, rows: Rows, every: float) -> None:
        published, self.report = self.report, None
        # Stop at the published alarm, and start a regime there unless the replay has just done so.
        known = max(published.alarm.detected_index + 1 - history.end, 0) if published else 0
        history = self._run(history, rows[:known], every)
        if published and known:
            onset = published.alarm.onset_index
            if self.report is None or self.report.alarm.detected_index < onset:
                self._latent = self._latent.restarted(_rows_since(history, onset))
            self.report = Report.closed(published.alarm)
        self._run(history, rows[known:], every)
        self.report = published and Report.closed(published.alarm)

    def _run(self, history: History, rows: Rows, every: float) -> History:
        start = history.end
        while history.end - start < len(rows):
            history, _ = self.step(history, rows[history.end - start :], every)
        return history

    def compile(self) -> None:
        for tracker in self._trackers[:1]:
            tracker.advance(np.empty(0), 1e3)

    def model(self) -> Model:
        return latent_model_of(self._channels, self._latent, self.order)

    def __copy__(self) -> Self:
        trackers = [copy.copy(tracker) for tracker in self._trackers]
        return type(self)(self._channels, self._latent, trackers, self.report)

    @property
    def size_bytes(self) -> int:
        return storage.size_bytes(self._latent) + sum(each.size_bytes for each in self._trackers)

    @property
    def warming(self) -> bool:
        fitted = self._latent.dimension.reported != UNKNOWN
        return not (fitted or any(tracker.can_alarm for tracker in self._trackers))

    @property
    def evidence_bits(self) -> float:
        return self._latent.evidence / math.log(2)

    @property
    def order(self) -> int:
        """The highest of the channels' orders, or else that of the latent model."""
        return max((tracker.order for tracker in self._trackers), default=1)

    @property
    def channel_orders(self) -> dict[str, int] | None:
        return {
            name: each.order for name, each in zip(self._channels, self._trackers, strict=False)
        } or None

    @property
    def latent_dimension(self) -> int | None:
        reported = self._latent.dimension.reported
        return None if reported == UNKNOWN else reported

    @property
    def provisional(self) -> bool:
        return self._latent.dimension.provisional


def _filled(history: History) -> Integers:
    """The indices of the recent rows that are not empty."""
    return np.flatnonzero(~np.isnan(history.rows["value"]).all(axis=1)) + history.start


def _rows_ago(history: History, count: int) -> int:
    return int(_filled(history)[-count:][0])


def _rows_since(history: History, index: int) -> int:
    return int((_filled(history) >= index).sum())
