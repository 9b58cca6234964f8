"""A stream as a worker holds it, and the commits that store its changes.

Each step returns a new `Stream`, so a failed commit leaves the old one usable.
"""

import copy
import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b
from typing import NamedTuple, Self
from zlib import crc32

from henka.detection import rebuild, snapshot
from henka.detection.excerpts import excerpt_of
from henka.detection.long_history import LongHistory
from henka.detection.pipeline import Pipeline
from henka.detection.recording import Recording
from henka.formats.alarms import AlarmRecord, Context, encode_alarm, encode_alarms, read_alarm
from henka.formats.compression import pack_rows, read_rows
from henka.formats.snapshots import FORMAT
from henka.schema.alarms import Alarm, in_stream
from henka.schema.batch import Channels
from henka.schema.errors import NewerFormatError
from henka.schema.names import labels_for_events
from henka.schema.observations import Rows, bytes_of, row_type, unpack_rows
from henka.schema.times import UNTIMED
from henka.store.protocol import Block, Checkpoint, Commit, Event, Stored
from henka.streams import absence
from henka.streams.bookkeeping import count_and_mark, credit_producer, progress_after
from henka.streams.codec import NewerStreamError, encode_config, encode_progress, read_head
from henka.streams.head import Config, Progress
from henka.streams.retained import Retained

log = logging.getLogger(__name__)

JOURNAL_ROWS, JOURNAL_ROWS_OF_CHANNELS = 768, 256  # observations between snapshots, on average
MAX_JOURNAL_ROWS = JOURNAL_ROWS * 3 // 2
MAX_UNSTORED_BYTES = 2048  # of a long history that has grown since the snapshot
DETECTOR_OBJECT_BYTES = 15_000  # what Python takes for a detector beside its arrays


class Run(NamedTuple):
    """A stream's detector after it has read some rows, and the events that those led to."""

    rows: Rows
    detector: Pipeline
    events: Sequence[Alarm]


@dataclass(slots=True)
class Change:
    """A commit that is ready to be sent, and what follows if it applies."""

    commit: Commit
    stream: "Stream"
    accepted: int
    events: Sequence[Alarm]


@dataclass(slots=True)
class Stream:
    name: str
    token: bytes  # of the last commit
    config: Config
    progress: Progress
    detector: Pipeline
    journal: bytes = b""  # the rows since the stored snapshot
    events: tuple[Alarm, ...] = ()  # not yet committed
    needs_snapshot: bool = False  # whether the stored snapshot and journal no longer lead here
    # While its history is shed: the journal's bytes before `journal`, which only the store has, and
    # the long history, if the store does not have that.
    shed_bytes: int = 0
    unstored_long: LongHistory | None = None
    # For the next commit to record: an alarm that it is absent, and that its series has ended.
    new_absence: Alarm | None = None
    ends: bool = False

    def __post_init__(self) -> None:
        if not self.detector.recording:
            self.detector.start_recording()

    @classmethod
    def new(cls, name: str, vacancy: bytes) -> Self:
        """Make a stream that is not yet stored.

        Its incarnation derives from the store's vacancy token. So if a failover undoes its
        creation, it comes back with the same ids for its alarms.
        """
        config = Config(incarnation=blake2b(name.encode(), digest_size=8, key=vacancy).hexdigest())
        detector = Pipeline.new(config.parsed())
        return cls(name, vacancy, config, Progress(), detector, needs_snapshot=True)

    @classmethod
    def load(cls, stored: Stored) -> Self:
        """Decode a whole stream. If its snapshot is damaged, relearn it from its observations."""
        try:
            return cls._from_snapshot(stored)
        except NewerFormatError as error:
            raise NewerStreamError(stored.head.name, error) from error
        except ValueError as error:
            log.warning("Rebuilding %s from its retained observations: %s", stored.head.name, error)
        return cls._from_observations(stored)

    @classmethod
    def _from_snapshot(cls, stored: Stored) -> Self:
        config, progress = read_head(stored.head)
        rows = read_rows(len(config.channels), (block.rows for block in stored.blocks))
        detector, was_rebuilt = snapshot.restore(stored.snapshot or b"", rows, stored.long_history)
        if (settings := config.parsed()).structure != detector.settings.structure:
            raise ValueError("the snapshot has other settings than the stream")
        detector.settings = settings
        name, token = stored.head.name, stored.head.token
        stream = cls(name, token, config, progress, detector, needs_snapshot=was_rebuilt)
        # A journal never spans an alarm, so any that its replay raises is new, and is kept.
        stream = stream._after(stream.run(unpack_rows(len(config.channels), *stored.journal)))
        if stream.detector.count != progress.count:
            raise ValueError("the journal does not reach the stream's count")
        return stream

    @classmethod
    def _from_observations(cls, stored: Stored) -> Self:
        (config, progress), retained = read_head(stored.head), Retained.of(stored)
        width = len(config.channels) or 1
        try:
            long = LongHistory.from_bytes(stored.long_history, width)
        except ValueError:
            long = LongHistory.empty(width)
        detector = rebuild.recover(
            config.parsed(),
            config.channels,
            retained.start,
            retained.rows,
            long,
            last_alarm=next(reversed(retained.events(0, progress.count)), None),
            published_onset=progress.readings.segment_start_index,
        )
        head, journal = stored.head, b"".join(stored.journal)
        return cls(head.name, head.token, config, progress, detector, journal, needs_snapshot=True)

    @property
    def recording(self) -> Recording:
        """What its detector has read since the stored snapshot."""
        assert self.detector.recording is not None
        return self.detector.recording

    @property
    def is_new(self) -> bool:
        """Whether no commit has stored it yet."""
        return self.progress.arrived is None

    @property
    def is_as_stored(self) -> bool:
        """Whether the snapshot and the journal under its token lead to it, and to nothing new."""
        return not (self.needs_snapshot or self.events)

    @property
    def size_bytes(self) -> int:
        long = self.unstored_long.size_bytes if self.unstored_long else 0
        objects = self.config.size_bytes + DETECTOR_OBJECT_BYTES
        return (
            self.detector.size_bytes
            + len(self.journal)
            + len(self.recording.codes)
            + long
            + objects
        )

    @property
    def journal_bytes(self) -> int:
        return self.shed_bytes + len(self.journal)

    @property
    def checkpoint_due(self) -> int:
        """The count that calls for a snapshot. It differs among streams that move in step."""
        last = self._snapshot_count
        usual = JOURNAL_ROWS_OF_CHANNELS if self.config.channels else JOURNAL_ROWS
        return last + usual // 2 + crc32(f"{self.name} {last}".encode()) % usual

    def shed(self) -> Self:
        """Return a copy without its history and its journal, which are most of its size."""
        return replace(
            self,
            detector=self.detector.shed(),
            journal=b"",
            shed_bytes=self.journal_bytes,
            unstored_long=self._long_to_store(),
        )

    def with_history(self, stored: Stored) -> Self:
        """Undo `shed`, from what its token has stored. Raise `ValueError` if that is damaged."""
        width, journal = len(self.config.channels), b"".join(stored.journal)
        rows = read_rows(width, (block.rows for block in stored.blocks))
        history = snapshot.restore_history(
            self.detector,
            stored.snapshot or b"",
            rows,
            stored.long_history,
            unpack_rows(width, journal),
        )
        detector, long = copy.copy(self.detector), self._long_to_store()
        detector.history = history.with_long(long) if long else history
        return replace(self, detector=detector, journal=journal, shed_bytes=0, unstored_long=None)

    def with_channels(self, channels: Channels) -> Self:
        """Fix the channels of a stream that has no observations yet."""
        config = self.config.model_copy(update={"channels": channels})
        detector = Pipeline.new(self.detector.settings, channels)
        return replace(self, config=config, detector=detector, needs_snapshot=True)

    def configured(self, config: Config, retained: Retained | None) -> Self:
        """Take a new configuration. Pass `retained` if it changes the structure of the state."""
        settings, old = config.parsed(), self.detector
        if retained:
            detector = rebuild.restructure(old, settings, retained.start, retained.rows)
        elif old.count:
            detector = copy.copy(old)
            detector.settings = settings
        else:
            detector = Pipeline.new(settings, old.channels)
        detector.recording = old.recording if old.count else None
        return replace(self, config=config, detector=detector, needs_snapshot=True)

    def restarted(self) -> Self:
        """Forget all that the detector has learnt, since the rows to come mean something else."""
        detector = rebuild.restart(self.detector)
        detector.recording = self.detector.recording
        return replace(self, detector=detector, needs_snapshot=True)

    def prepare_commit(
        self, run: Run, backfill: bool, producer: str, token: bytes, retain: int
    ) -> Change:
        """Return the commit that stores a run of the detector, whose rows may be none.

        Most commits only append to the journal. Those with events, and a few more, are checkpoints.
        """
        stream, rows = self._after(run), run.rows
        stream.token = token
        stream.progress = progress_after(self.progress, run.detector, rows, time.time(), backfill)
        stream.progress.has_ended |= self.ends
        if producer and len(rows) and stream.progress.newest_time == UNTIMED:
            credit_producer(stream.progress, producer, self.progress.count)
        if events := stream.events:
            events = stream.events = count_and_mark(stream.progress, self.config, events, backfill)
        absences = stream._follow_absence(self.new_absence, rows)
        long = stream._long_to_store()
        is_due = stream.progress.count >= stream.checkpoint_due or (
            long and long.size_bytes > MAX_UNSTORED_BYTES and not self.config.channels
        )
        stored: Checkpoint | bytes = stream.journal[len(self.journal) :]
        if self.needs_snapshot or events or absences or is_due:
            if stream.config.snapshot_format != FORMAT:
                stream.config = stream.config.model_copy(update={"snapshot_format": FORMAT})
            stored = stream._checkpoint(retain, absences)
            stream.detector.start_recording()
            stream = type(self)(self.name, token, stream.config, stream.progress, stream.detector)
        commit = Commit(self.name, self.token, token, encode_progress(stream.progress), stored)
        return Change(commit, stream, len(rows), events)

    def _follow_absence(self, new: Alarm | None, rows: Rows) -> tuple[Alarm, ...]:
        """Raise an absence, or end the open one if there are rows. Only the feed gets these."""
        progress = self.progress
        if new:
            progress.absence = AlarmRecord.of(new).model_dump(mode="json")
            progress.alarm_count += 1
            return (self._identified(new, labels_for_events(self.config.labels)),)
        if not (progress.absence and len(rows)):
            return ()
        absent, progress.absence = read_alarm(progress.absence), None
        ended = absence.ended(absent, rows["time"].item(0))
        return (self._identified(ended, labels_for_events(self.config.labels)),)

    def run(self, rows: Rows) -> Run:
        """Run a copy of the detector on rows."""
        detector = self.detector.__copy__()
        return Run(rows, detector, detector.apply(rows))

    def _after(self, run: Run) -> Self:
        """Return a copy that has taken a run, and which the caller may still change."""
        (rows, detector, raised), events = run, self.events
        if raised:
            labels = labels_for_events(self.config.labels)
            events += tuple(self._identified(each, labels) for each in raised)
        return type(self)(
            self.name,
            self.token,
            self.config,
            self.progress,
            detector,
            journal=self.journal + bytes_of(rows),
            events=events,
            needs_snapshot=self.needs_snapshot,
            shed_bytes=self.shed_bytes,
            unstored_long=self.unstored_long,
        )

    def _identified(self, alarm: Alarm, labels: dict[str, str]) -> Alarm:
        """Give an alarm the stream's name and labels, and an id that is unique in the store."""
        return in_stream(alarm, self.name, labels, self.config.incarnation)

    def _checkpoint(self, retain: int, absences: tuple[Alarm, ...]) -> Checkpoint:
        count, long = self.detector.count, self.detector.history.long
        return Checkpoint(
            config=encode_config(self.config),
            snapshot=snapshot.snapshot_of(self.detector),
            block=Block(
                count,
                pack_rows(self.journal, len(self.config.channels)),
                encode_alarms(self.events, self.recording.to_bytes()),
            ),
            keep_from=count - retain,
            events=[self._event(each) for each in (*absences, *self.events)],
            long_history=long.to_bytes() if self.needs_snapshot or self._long_to_store() else None,
        )

    def _long_to_store(self) -> LongHistory | None:
        """Return the long history if it has grown since the stored snapshot."""
        if (history := self.detector.history).is_shed:
            return self.unstored_long
        return history.long if history.long.extended_at > self._snapshot_count else None

    @property
    def _snapshot_count(self) -> int:
        row_bytes = row_type(len(self.config.channels)).itemsize
        return self.detector.count - self.journal_bytes // row_bytes

    def _event(self, alarm: Alarm) -> Event:
        context = Context(
            pages_alone=self.detector.settings.pages_alone,
            interval=self.detector.schedule.pace.mean / 1e6 or self.progress.rhythm.interval,
            alarm_count=self.progress.alarm_count,
        )
        if alarm.kind == "absent":
            excerpt: str | None = excerpt_of(alarm, self.detector.moment()).to_text()
        else:
            excerpt = self.recording.excerpt_for(alarm)
        return Event(self.name, alarm.id, alarm.revision, encode_alarm(alarm, context, excerpt))
