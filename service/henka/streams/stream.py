"""A stream as a worker holds it. Each step gives a new one, so a failed commit changes nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b
from typing import Self
from zlib import crc32

from henka.store.protocol import ABSENT, Block, Checkpoint, Commit, Event, Stored
from henka.streams.alarms import Alarm
from henka.streams.batch import Channels
from henka.streams.detector import Detector
from henka.streams.head import Config, Progress, read_head, status_of
from henka.streams.history import HISTORY
from henka.streams.observations import Rows, unpack_rows
from henka.streams.reporting import Report
from henka.streams.retained import EVENTS, Retained
from henka.streams.settings import parse_settings
from henka.streams.times import UNTIMED

JOURNAL_LIMIT = 256  # observations between snapshots
OBJECT_BYTES = 10_000  # what Python takes for a stream beside its arrays, with a full journal


@dataclass(slots=True)
class Change:
    commit: Commit
    stream: "Stream"  # once the commit has applied
    accepted: int
    events: Sequence[Alarm]


@dataclass(slots=True)
class Stream:
    name: str
    token: bytes
    config: Config
    progress: Progress
    detector: Detector
    journal: bytes = b""  # the rows since the stored snapshot
    events: tuple[Alarm, ...] = ()  # not yet committed
    needs_snapshot: bool = False

    @classmethod
    def new(cls, name: str, vacancy: bytes) -> Self:
        """If a failover undoes its creation, it comes back with the same ids for its alarms."""
        config = Config(incarnation=blake2b(name.encode(), digest_size=8, key=vacancy).hexdigest())
        return cls(name, vacancy, config, Progress(), Detector(), needs_snapshot=True)

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        """From a snapshot and the journal. Raises `ValueError` if they do not add up."""
        config, progress = read_head(stored.head)
        history = unpack_rows(len(config.channels), *(block.rows for block in stored.blocks))
        detector = Detector.restore(stored.snapshot or b"", history)
        if detector.settings != parse_settings(config.settings):
            raise ValueError("the snapshot has other settings than the stream")
        if len(history) < min(detector.count, HISTORY):
            raise ValueError("retained observations are missing")
        detector.compile()
        return cls(stored.head.name, ABSENT, config, progress, detector).caught_up(stored)

    @classmethod
    def rebuild(cls, retained: Retained) -> Self:
        """From the retained observations alone, raising no alarm."""
        head = retained.stored.head
        config, progress = read_head(head)
        last_alarm = next(reversed(retained.events(0, progress.count)), None)
        report = Report.closed(last_alarm) if last_alarm else None
        settings = parse_settings(config.settings)
        detector = Detector.rebuild(
            settings, config.channels, retained.start, retained.rows, report
        )
        journal = b"".join(retained.stored.journal)
        return cls(head.name, head.token, config, progress, detector, journal, needs_snapshot=True)

    @property
    def size_bytes(self) -> int:
        texts = sum(len(name) + len(text) + 120 for name, text in self.config.labels.items())
        journal = JOURNAL_LIMIT * 8 * len(self.config.channels)
        return self.detector.size_bytes + journal + texts + OBJECT_BYTES

    def shed(self) -> Self:
        return replace(self, detector=self.detector.shed())

    def caught_up(self, stored: Stored) -> Self:
        """After the journal records of other workers.

        A journal never spans an alarm, so one that its replay raises is new, and is committed.
        """
        stream = self._after(unpack_rows(len(self.config.channels), *stored.journal))
        stream.token, stream.progress = stored.head.token, read_head(stored.head)[1]
        if stream.detector.count != stream.progress.count:
            raise ValueError("the journal does not reach the stream's count")
        return stream

    def with_channels(self, channels: Channels) -> Self:
        """Before its first observation."""
        config = self.config.model_copy(update={"channels": channels})
        detector = Detector.starting(self.detector.settings, channels)
        return replace(self, config=config, detector=detector, needs_snapshot=True)

    def configured(
        self, settings: Mapping[str, object], labels: dict[str, str], retained: Retained | None
    ) -> Self:
        """Under new settings and labels. A new structure is learnt from `retained`."""
        parsed, old = parse_settings(settings), self.detector
        if retained is None:
            detector = old.with_threshold(parsed) if old.count else Detector.starting(parsed, ())
        else:
            detector = Detector.rebuild(
                parsed, old.channels, retained.start, retained.rows, old.report
            )
        detector.compile()
        given = {name: getattr(parsed, name) for name in parsed.model_fields_set}
        config = self.config.model_copy(update={"settings": given, "labels": labels})
        return replace(self, config=config, detector=detector, needs_snapshot=True)

    def change(self, rows: Rows, now: float, token: bytes, retain: int) -> Change:
        """What stores it, with these rows more. There may be none."""
        stream = self._after(rows)
        stream.token, stream.progress = token, stream._progress(rows, now)
        events = stream.events
        # Streams that move in step take their snapshots at different counts.
        phase = (self.progress.count + crc32(self.name.encode())) % JOURNAL_LIMIT
        stored: Checkpoint | bytes = stream.journal[len(self.journal) :]
        if self.needs_snapshot or events or phase + len(rows) >= JOURNAL_LIMIT:
            stored = stream._checkpoint(retain)
            stream.journal, stream.events, stream.needs_snapshot = b"", (), False
        commit = Commit(self.name, self.token, token, status_of(stream.progress), stored)
        return Change(commit, stream, len(rows), events)

    def _after(self, rows: Rows) -> Self:
        """A copy that is still the caller's to change."""
        detector, events = self.detector.__copy__(), self.events
        if raised := detector.apply(rows):
            events += tuple(map(self._named, raised))
        journal = self.journal + rows.tobytes()
        return type(self)(
            self.name,
            self.token,
            self.config,
            self.progress,
            detector,
            journal,
            events,
            self.needs_snapshot,
        )

    def _progress(self, rows: Rows, now: float) -> Progress:
        before, detector = self.progress, self.detector
        newest, arrived, interval = before.newest_time, before.arrived, before.interval
        if len(rows):
            times = rows["time"]
            previous, newest = times.item(-2) if len(rows) > 1 else newest, times.item(-1)
            step = 0.0 if previous == UNTIMED else (newest - previous) / 1e6
            arrived, interval = now, max(0.99 * interval, now - (arrived or now), step)
        raised = sum(event.revision == 0 for event in self.events) if self.events else 0
        counts = detector.count, before.alarm_count + raised
        return Progress(*counts, newest, arrived, interval, *detector.readings())

    def _named(self, alarm: Alarm) -> Alarm:
        identity = f"{self.config.incarnation}-{alarm.detected_index}"
        return alarm.model_copy(
            update={"id": identity, "stream": self.name, "labels": self.config.labels}
        )

    def _checkpoint(self, retain: int) -> Checkpoint:
        count = self.detector.count
        return Checkpoint(
            config=self.config.model_dump_json().encode(),
            snapshot=self.detector.snapshot(),
            block=Block(count, self.journal, EVENTS.dump_json(list(self.events))),
            keep_from=count - retain,
            events=[
                Event(self.name, each.id, each.revision, each.model_dump_json().encode())
                for each in self.events
            ],
        )
