"""The one detector behind the library, the command line and the server."""

import copy
from typing import Any, Self

from numpy.typing import ArrayLike

from henka.streams import snapshot
from henka.streams.alarms import Alarm
from henka.streams.errors import InvalidInputError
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
from henka_kernels.order.tracker import Tracker

HISTORY = 2048  # recent observations, from which alarms are described
STRIDE = 8192  # observations per call of the kernel, so that an interrupt is noticed


class Detector:
    """Follows one stream. Settings are keyword arguments; see `Settings`.

    Not for use by two threads at once.
    """

    def __init__(self, **settings: Any) -> None:
        self._settings = parse_settings(settings)
        self._tracker = Tracker.new(*self._settings.structure)
        self._count = 0
        self._recent = NO_ROWS
        self._report: Report | None = None

    def update(self, values: ArrayLike, timestamps: Any = None) -> list[Alarm]:
        """Take one value or a batch, and give the alarms and revisions that it led to, in order.

        NaN and None are missing values. Timestamps are Unix seconds or datetimes, and default to
        a pandas index of times. Bad input raises `ValueError` and changes nothing.
        """
        rows = make_rows(values, timestamps)
        check_timing(self._recent, rows)
        newest = self._recent[-1:]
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
        return self._count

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
        return self._pack(self._recent)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        header, state, rows = snapshot.unpack(bytes(data))
        detector = cls.__new__(cls)
        detector._settings = header.settings
        detector._tracker = Tracker.from_bytes(*header.settings.structure, state)
        detector._count, detector._recent, detector._report = header.count, rows, header.report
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
        return self._recent

    @property
    def size_bytes(self) -> int:
        return self._tracker.size_bytes + self._recent.nbytes

    def apply(self, rows: Rows) -> list[Alarm]:
        """`update`, for rows already checked."""
        events: list[Alarm] = []
        while len(rows):
            review_at = self._report.next_review(self._count) if self._report else None
            stride = STRIDE if review_at is None else review_at - self._count
            threshold = self._settings.false_alarm_every
            taken, alarmed = self._tracker.advance(rows["value"][:stride], threshold)
            self._recent = join_rows(self._recent, rows[:taken][-HISTORY:])[-HISTORY:]
            self._count += taken
            rows = rows[taken:]
            if alarmed or self._count == review_at:
                reporter = Reporter(self._tracker, self._recent, self._count, self._report)
                events += reporter.raise_alarm() if alarmed else reporter.review()
                self._report = reporter.report
        return events

    def snapshot(self) -> bytes:
        """`to_bytes` without the history."""
        return self._pack(NO_ROWS)

    @classmethod
    def restore(cls, data: bytes, history: Rows) -> Self:
        """From a snapshot, and the rows that led up to it."""
        detector = cls.from_bytes(data)
        detector._recent = history[-HISTORY:].copy()
        return detector

    @classmethod
    def rebuild(cls, settings: Settings, start: int, rows: Rows, last_alarm: Alarm | None) -> Self:
        """Learn, in silence, the rows from index `start` of a stream with this latest alarm."""
        detector = cls(**settings.model_dump())
        detector._tracker = tracker = Tracker.new(*settings.structure, first_index=start)
        detector._count, detector._recent = start + len(rows), rows[-HISTORY:].copy()
        while len(rows):
            taken, _ = tracker.advance(rows["value"][:STRIDE], settings.false_alarm_every)
            rows = rows[taken:]
        if last_alarm:
            tracker.mark_reported(last_alarm.detected_index)
            detector._report = Report.closed(last_alarm)
        return detector

    def with_threshold(self, settings: Settings) -> Self:
        """A copy under settings of the same structure."""
        twin = copy.copy(self)
        twin._settings = settings
        return twin

    @property
    def last_alarm(self) -> Alarm | None:
        return self._report.alarm if self._report else None

    def compile(self) -> None:
        """Pay now for compiling or loading the kernel of these settings."""
        self._tracker.advance(NO_ROWS["value"], self._settings.false_alarm_every)

    def _pack(self, rows: Rows) -> bytes:
        header = snapshot.Header(settings=self._settings, count=self._count, report=self._report)
        return snapshot.pack(header, self._tracker.to_bytes(), rows)
