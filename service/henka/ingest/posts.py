"""What a producer brings to a stream, and which of its rows are new there."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from henka.ingest.overlap import Overlap, Read, find_overlap, only_appends
from henka.schema.alarms import Alarm
from henka.schema.batch import MAX_ROWS, TOO_MANY_ROWS, Batch
from henka.schema.errors import InvalidInputError
from henka.schema.names import MAX_LABELS
from henka.schema.observations import Rows, unpack_rows
from henka.schema.settings import parse_settings
from henka.schema.times import UNTIMED
from henka.store.protocol import EVERYTHING
from henka.streams.stream import Stream


class Plan(NamedTuple):
    stream: Stream  # ready for the rows
    rows: Rows
    duplicates: int = 0
    repeated: Sequence[Alarm] = ()  # the events that the duplicates once led to
    alters: bool = False  # whether the stream must be stored even without rows
    late: int = 0  # samples that came too late to be used
    backfill: bool = False  # whether its alarms are history, which pages nobody


class Intake(Protocol):
    """Each way in has its own rules for what is new. All else is `Ingest`'s."""

    @property
    def name(self) -> str: ...

    @property
    def backfill(self) -> bool:
        """Whether the rows of `plainly_new` are history."""

    def plainly_new(self, stream: Stream) -> Rows | None:
        """Its rows, if nothing speaks against appending all. The stream may be out of date."""

    async def plan(self, stream: Stream, read: Read) -> Plan:
        """The stream is up to date, so this may refuse."""


@dataclass(slots=True)
class Post:
    """Observations by the API's rules: a repeat is skipped, and a contradiction refused."""

    name: str
    batch: Batch
    start_index: int | None = None
    backfill: bool = False

    def plainly_new(self, stream: Stream) -> Rows | None:
        progress = stream.progress
        if not progress.count or stream.config.expires:
            return None
        try:
            rows = self._fitted(stream)
        except InvalidInputError:
            return None
        return rows if only_appends(progress, rows, self.start_index) else None

    async def plan(self, stream: Stream, read: Read) -> Plan:
        if not stream.progress.count and (channels := self.batch.channels()):
            stream = stream.with_channels(channels)
        rows, overlap = self._fitted(stream), Overlap()
        stream.detector.check_timing(rows)
        if not only_appends(stream.progress, rows, self.start_index):
            overlap = await find_overlap(stream.progress, rows, self.start_index, read)
        if stream.config.expires:
            stream = await reconfigured(stream, {"expires": False}, read)
        return Plan(
            stream, rows[overlap.length :], overlap.length, overlap.events, backfill=self.backfill
        )

    def _fitted(self, stream: Stream) -> Rows:
        if stream.config.channels and len(self.batch.rows) > MAX_ROWS:
            raise InvalidInputError("values", TOO_MANY_ROWS)
        return self.batch.fitted_to(stream.config.channels)


@dataclass(slots=True)
class Amendment:
    """Settings and labels to merge into a stream's. None removes an entry."""

    name: str
    settings: Mapping[str, Any]
    labels: Mapping[str, str | None]
    backfill = False

    def plainly_new(self, stream: Stream) -> None:
        return None

    async def plan(self, stream: Stream, read: Read) -> Plan:
        labels = {k: v for k, v in {**stream.config.labels, **self.labels}.items() if v is not None}
        if len(labels) > MAX_LABELS:
            raise InvalidInputError("labels", f"a stream has at most {MAX_LABELS}")
        parsed = parse_settings({**stream.config.settings, **self.settings})
        given = {name: getattr(parsed, name) for name in parsed.model_fields_set}
        changes = {"settings": given, "labels": labels, "expires": False}
        stream = await reconfigured(stream, changes, read)
        return Plan(stream, unpack_rows(len(stream.config.channels)), alters=True)


async def reconfigured(stream: Stream, changes: Mapping[str, object], read: Read) -> Stream:
    """With these fields of its `Config` changed."""
    config, progress = stream.config.model_copy(update=changes), stream.progress
    settings = config.parsed()
    if progress.count and progress.newest_time == UNTIMED:
        settings.check_untimed()
    restructured = progress.count and settings.structure != stream.detector.settings.structure
    retained = await read(0, EVERYTHING) if restructured else None
    return await asyncio.to_thread(stream.configured, config, retained)
