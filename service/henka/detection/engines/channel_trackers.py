"""A one-channel tracker for each of several channels, and when its alarms count."""

import copy
from dataclasses import dataclass
from typing import Self

from henka.detection.engines.engine import Terms
from henka.schema.alarms import Alarm
from henka.schema.batch import Channels
from henka.schema.settings import Settings
from henka_kernels.order.tracker import Tracker
from henka_kernels.runtime.records import Floats, Integers
from henka_kernels.season.pattern import Pattern

CAUTION = 8  # together they get an eighth of the false-alarm allowance
SUDDEN = 12  # rows from onset to alarm
FEW = 3
SHORT = 256  # rows of a stream
# A channel's change that began this soon after an alarm is taken as part of it.
SAME_STEP = 32
SAME_CHANGE = 320


@dataclass(frozen=True)
class ChannelAlarm:
    taken: int
    channel: int
    onset: int
    bits: float


@dataclass(frozen=True)
class Reading:
    values: Floats  # (n, channels), less their patterns, which raise those channels' alarms
    times: Integers
    start: int
    patterns: list[Pattern | None]
    terms: Terms


class ChannelTrackers:
    def __init__(self, channels: Channels, trackers: list[Tracker]) -> None:
        self._channels, self._trackers = channels, trackers

    @classmethod
    def new(cls, channels: Channels, settings: Settings, start: int) -> Self:
        return cls(
            channels, [settings.tracker(start) for _ in range(settings.tracked(len(channels)))]
        )

    @classmethod
    def from_bytes(cls, channels: Channels, settings: Settings, data: bytes) -> Self:
        sizes = settings.max_order, settings.frontier_size
        each = Tracker.new(*sizes).size_bytes
        starts = range(0, each * settings.tracked(len(channels)), each)
        return cls(channels, [Tracker.from_bytes(*sizes, data[at : at + each]) for at in starts])

    def to_bytes(self) -> bytes:
        return b"".join(tracker.to_bytes() for tracker in self._trackers)

    def __copy__(self) -> Self:
        return type(self)(self._channels, [copy.copy(tracker) for tracker in self._trackers])

    def anew(self, start: int, which: list[bool]) -> Self:
        pairs = zip(self._trackers, which, strict=False)
        return type(self)(
            self._channels, [each.anew(start) if new else each for each, new in pairs]
        )

    def advance(self, reading: Reading, last: Alarm | None) -> ChannelAlarm | None:
        """Read the rows, or only up to the first new change in any channel."""
        values, threshold = reading.values, self._threshold(reading)
        saved = [copy.copy(tracker) for tracker in self._trackers] if len(values) > 1 else []
        found = [self._follow(j, reading, last) for j in range(len(self._trackers))]
        first = min(filter(None, found), key=lambda alarm: (alarm.taken, -alarm.bits), default=None)
        if first and first.taken < len(values):
            self._trackers, times = saved, reading.times[: first.taken]
            for j, tracker in enumerate(saved):
                tracker.replay(
                    values[: first.taken, j], threshold, times, reading.terms.pace.interval
                )
        return first

    def _threshold(self, reading: Reading) -> float:
        return reading.terms.every * CAUTION * len(self._trackers)

    def _follow(self, channel: int, reading: Reading, last: Alarm | None) -> ChannelAlarm | None:
        tracker, values, done = self._trackers[channel], reading.values[:, channel], 0
        while done < len(values):
            clock = reading.times[done : len(values)], reading.terms.pace.interval
            taken, alarmed = tracker.advance(values[done:], self._threshold(reading), *clock)
            done, onset = done + taken, tracker.regime_start
            counts = alarmed and not reading.patterns[channel]
            if counts and self._is_new(channel, onset, reading.start + done, last):
                return ChannelAlarm(done, channel, onset, tracker.evidence_bits)
        return None

    def _is_new(self, channel: int, onset: int, now: int, last: Alarm | None) -> bool:
        """The latent tracker judges gradual changes better, unless there are few channels or rows.

        After a change between channels, a channel's tracker may take hundreds of rows to notice it.
        """
        sudden, few = now - onset < SUDDEN, len(self._channels) <= FEW
        if last is None:
            return sudden or few or now < SHORT
        wait = SAME_CHANGE
        if sudden and last.kind not in ("correlation", "latent_dimension"):
            wait = 0 if self._channels[channel] == last.channels[0].name else SAME_STEP
        return (sudden or few) and onset > last.detected_index + wait

    def compile(self) -> None:
        for tracker in self._trackers[:1]:
            tracker.compile()

    @property
    def size_bytes(self) -> int:
        return sum(tracker.size_bytes for tracker in self._trackers)

    @property
    def can_alarm(self) -> bool:
        return any(tracker.can_alarm for tracker in self._trackers)

    @property
    def orders(self) -> dict[str, int]:
        """By name, so that the order of a file's columns does not show."""
        orders = (tracker.order for tracker in self._trackers)
        return dict(sorted(zip(self._channels, orders, strict=False)))
