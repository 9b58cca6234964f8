"""The one detector behind the library, the command line and the server."""

import copy
from dataclasses import replace
from typing import Any, Self

from numpy.typing import ArrayLike

from henka.streams import snapshot
from henka.streams.alarms import Alarm
from henka.streams.errors import InvalidInputError
from henka.streams.history import HISTORY, History
from henka.streams.model import Model, model_of
from henka.streams.observations import (
    NO_ROWS,
    Rows,
    check_timing,
    first_step_back,
    join_rows,
    make_rows,
)
from henka.streams.reporting import Report, Reporter
from henka.streams.settings import Settings, parse_settings
from henka_kernels.order.tracker import UNREACHABLE, Tracker

PENDING = 256  # a rebuild leaves a change this recent, if unreported, to the next observation
STRIDE = 8192  # observations per call of the kernel, so that an interrupt is noticed


class Detector:
    """Follows one stream. Settings are keyword arguments; see `Settings`.

    Not for use by two threads at once.
    """

    def __init__(self, **settings: Any) -> None:
        self._settings = parse_settings(settings)
        self._tracker = Tracker.new(*self._settings.structure)
        self._history = History.empty()
        self._report: Report | None = None

    def update(self, values: ArrayLike, timestamps: Any = None) -> list[Alarm]:
        """Take one value or a batch, and give the alarms and revisions that it led to, in order.

        NaN and None are missing values. Timestamps are Unix seconds or datetimes, and default to
        a pandas index of times. Bad input raises `ValueError` and changes nothing.
        """
        rows = make_rows(values, timestamps)
        newest = self.recent[-1:]
        check_timing(newest, rows)
        if (position := first_step_back(join_rows(newest, rows))) is not None:
            field = f"timestamps.{position - len(newest)}"
            raise InvalidInputError(field, "is earlier than the time before it")
        return self.apply(rows)

    @property
    def settings(self) -> Settings:
        return self._settings

    @property
    def count(self) -> int:
        """How many observations it has taken, missing ones included."""
        return self._history.end

    @property
    def order(self) -> int:
        """The autoregressive order of the current regime."""
        return self._tracker.order

    @property
    def latent_dimension(self) -> int | None:
        """None for one channel, which has no latent structure."""
        return None

    @property
    def evidence_bits(self) -> float:
        """The evidence for a change at the last observation."""
        return self._tracker.evidence_bits

    @property
    def segment_start_index(self) -> int:
        return self._report.alarm.onset_index if self._report else 0

    @property
    def warming(self) -> bool:
        """Whether it has seen too few values to raise an alarm."""
        return not self._tracker.can_alarm

    def model(self) -> Model:
        return model_of(self._tracker)

    def to_bytes(self) -> bytes:
        return self._pack(self._history)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        header, state, history = snapshot.unpack(bytes(data))
        detector = cls.__new__(cls)
        detector._settings = header.settings
        detector._tracker = Tracker.from_bytes(*header.settings.structure, state)
        detector._history, detector._report = history, header.report
        return detector

    def __copy__(self) -> Self:
        twin = type(self).__new__(type(self))
        vars(twin).update(vars(self), _tracker=copy.copy(self._tracker))
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        """For `copy.deepcopy` and for sending to another process."""
        return type(self).from_bytes, (self.to_bytes(),)

    # The rest serves the server, which checks rows itself and keeps the history apart.

    @property
    def recent(self) -> Rows:
        return self._history.rows

    @property
    def size_bytes(self) -> int:
        return self._tracker.size_bytes + self.recent.nbytes

    def apply(self, rows: Rows) -> list[Alarm]:
        """`update`, for rows already checked."""
        events: list[Alarm] = []
        while len(rows):
            review_at = self._report.next_review(self.count) if self._report else None
            stride = STRIDE if review_at is None else review_at - self.count
            threshold = self._settings.false_alarm_every
            taken, alarmed = self._tracker.advance(rows["value"][:stride], threshold)
            self._history = self._history.extended(rows[:taken])
            rows = rows[taken:]
            if alarmed or self.count == review_at:
                reporter = Reporter(self._tracker, self._history, self._report)
                events += reporter.raise_alarm() if alarmed else reporter.review()
                self._report = reporter.report
        return events

    def snapshot(self) -> bytes:
        """`to_bytes` without the recent rows."""
        return self._pack(replace(self._history, rows=NO_ROWS))

    @classmethod
    def restore(cls, data: bytes, history: Rows) -> Self:
        """From a snapshot, and the rows that led up to it."""
        detector = cls.from_bytes(data)
        detector._history = replace(detector._history, rows=history[-HISTORY:].copy())
        return detector

    @classmethod
    def rebuild(cls, settings: Settings, start: int, rows: Rows, report: Report | None) -> Self:
        """Learn, in silence, the rows from index `start` of a stream with this latest report."""
        detector = cls(**settings.model_dump())
        detector._tracker = tracker = Tracker.new(*settings.structure, first_index=start)
        detector._history, detector._report = History.empty(start).extended(rows), report
        reported = report.alarm.detected_index if report else -1
        settled = max(len(rows) - PENDING, reported + 1 - start, 0)
        tracker.replay(rows["value"][:settled], settings.false_alarm_every)
        tracker.mark_reported(reported)
        tracker.replay(rows["value"][settled:], UNREACHABLE)
        return detector

    def with_threshold(self, settings: Settings) -> Self:
        """A copy under settings of the same structure."""
        twin = copy.copy(self)
        twin._settings = settings
        return twin

    @property
    def report(self) -> Report | None:
        return self._report

    def compile(self) -> None:
        """Pay now for compiling or loading the kernel of these settings."""
        self._tracker.advance(NO_ROWS["value"], self._settings.false_alarm_every)

    def _pack(self, history: History) -> bytes:
        header = snapshot.Header(settings=self._settings, count=self.count, report=self._report)
        return snapshot.pack(header, self._tracker.to_bytes(), history)
