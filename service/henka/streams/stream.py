"""A stream as a worker holds it. Each step gives a new one, so a failed commit changes nothing."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b
from typing import Self
from zlib import crc32

from henka.detection.detector import Detector
from henka.detection.history import HISTORY
from henka.detection.reporting.reporter import Report
from henka.schema.alarms import Alarm
from henka.schema.batch import Channels
from henka.schema.observations import Rows, unpack_rows
from henka.schema.times import UNTIMED
from henka.store.protocol import ABSENT, Block, Checkpoint, Commit, Event, Stored
from henka.streams.head import Config, Progress, read_head, status_of
from henka.streams.retained import EVENTS, Retained

JOURNAL_LIMIT = 256  # observations between snapshots
EMPTY_LIMIT = 1024  # commits without rows between snapshots
OBJECT_BYTES = 10_000  # what Python takes for a stream beside its arrays, with a full journal


@dataclass(slots=True)
class Change:
    commit: Commit
    stream: "Stream"  # once the commit has applied
    accepted: int
    events: Sequence[Alarm]
    consumed: bool  # whether the stream from before it is spoilt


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
    empty_commits: int = 0  # in the journal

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
        if detector.settings != config.parsed():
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
        settings = config.parsed()
        detector = Detector.rebuild(
            settings, config.channels, retained.start, retained.rows, report
        )
        journal = b"".join(retained.stored.journal)
        return cls(head.name, head.token, config, progress, detector, journal, needs_snapshot=True)

    @property
    def is_new(self) -> bool:
        """Whether no commit has stored it yet."""
        return self.progress.arrived is None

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
        stream.empty_commits += stored.journal.count(b"")
        if stream.detector.count != stream.progress.count:
            raise ValueError("the journal does not reach the stream's count")
        return stream

    def with_channels(self, channels: Channels) -> Self:
        """Before its first observation."""
        config = self.config.model_copy(update={"channels": channels})
        detector = Detector.starting(self.detector.settings, channels)
        return replace(self, config=config, detector=detector, needs_snapshot=True)

    def configured(self, config: Config, retained: Retained | None) -> Self:
        """A new structure is learnt from `retained`."""
        parsed, old = config.parsed(), self.detector
        if retained:
            detector = Detector.rebuild(
                parsed, old.channels, retained.start, retained.rows, old.report
            )
        elif old.count:
            detector = old.with_threshold(parsed)
        else:
            detector = Detector.starting(parsed, old.channels)
        detector.compile()
        return replace(self, config=config, detector=detector, needs_snapshot=True)

    def change(
        self, rows: Rows, backfill: bool, token: bytes, retain: int, consume: bool = False
    ) -> Change:
        """What stores it, with these rows more. There may be none.

        `consume` saves copying the detector, and leaves this stream unfit for any further use.
        """
        stream = self._after(rows, consume)
        stream.token, stream.progress = token, stream._progress(rows, time.time())
        stream.empty_commits += not len(rows)
        if events := stream.events:
            events = stream._mark(backfill)
        # Streams that move in step take their snapshots at different counts.
        phase = (self.progress.count + crc32(self.name.encode())) % JOURNAL_LIMIT
        is_long = phase + len(rows) >= JOURNAL_LIMIT or stream.empty_commits >= EMPTY_LIMIT
        stored: Checkpoint | bytes = stream.journal[len(self.journal) :]
        if self.needs_snapshot or events or is_long:
            stored = stream._checkpoint(retain)
            stream = type(self)(self.name, token, self.config, stream.progress, stream.detector)
        commit = Commit(self.name, self.token, token, status_of(stream.progress), stored)
        return Change(commit, stream, len(rows), events, consume)

    def _mark(self, backfill: bool) -> tuple[Alarm, ...]:
        """Count the new alarms. A revision is backfilled if its alarm was, whatever led to it."""
        progress, marked = self.progress, []
        for event in self.events:
            progress.alarm_count += not event.revision
            if backfill and not event.revision:
                progress.backfilled = event.detected_index
            is_history = event.detected_index == progress.backfilled
            marked.append(event.model_copy(update={"backfill": True}) if is_history else event)
        self.events = tuple(marked)
        return self.events

    def _after(self, rows: Rows, consume: bool = False) -> Self:
        """A copy that is still the caller's to change."""
        detector, events = self.detector if consume else self.detector.__copy__(), self.events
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
            self.empty_commits,
        )

    def _progress(self, rows: Rows, now: float) -> Progress:
        before, detector = self.progress, self.detector
        newest, arrived, interval = before.newest_time, before.arrived or now, before.interval
        if len(rows):
            times = rows["time"]
            previous, newest = times.item(-2) if len(rows) > 1 else newest, times.item(-1)
            step = 0.0 if previous == UNTIMED else (newest - previous) / 1e6
            wait = now - arrived if before.count else 0.0
            arrived, interval = now, max(0.99 * interval, wait, step)
        return Progress(
            detector.count,
            before.alarm_count,
            newest,
            arrived,
            interval,
            before.backfilled,
            before.waiting,
            *detector.readings(),
        )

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
