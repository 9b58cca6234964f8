"""The API's two intakes: observations posted to a stream, and a change to its settings."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from henka.ingest.appends import Appends, is_appendable, terms_of
from henka.ingest.intake import Intake, Plan, Read, reconfigured
from henka.ingest.overlap import Overlap, check_own, find_overlap, only_appends
from henka.schema.batch import MAX_ROWS, TOO_MANY_ROWS, Batch
from henka.schema.errors import InvalidInputError
from henka.schema.names import MAX_LABELS
from henka.schema.observations import Rows
from henka.schema.settings import parse_settings
from henka.streams.stream import Stream


@dataclass(slots=True)
class Post(Intake):
    """Observations under the API's rules: a repeat is skipped, and a contradiction refused."""

    name: str
    batch: Batch
    start_index: int | None = None
    backfill: bool = False
    producer: str = ""

    def appends(self) -> Appends | None:
        if not is_appendable(self.batch):
            return None
        rows = self.batch.rows
        terms = terms_of(len(rows), self.start_index, self.backfill, self.producer)
        return Appends([self.name], terms, rows.tobytes())

    async def plan(self, stream: Stream, read: Read) -> Plan:
        if not stream.progress.count and (channels := self.batch.channels()):
            stream = stream.with_channels(channels)
        rows, overlap = self._fitted(stream), Overlap()
        stream.detector.check_timing(rows)
        if not only_appends(stream.progress, rows, self.start_index):
            overlap = await find_overlap(stream.progress, rows, self.start_index, read)
            if self.producer and self.start_index is not None:
                check_own(stream.progress, self.producer, self.start_index, overlap.length)
        if stream.config.expires:
            stream = await reconfigured(stream, {"expires": False}, read)
        return Plan(
            stream,
            rows[overlap.length :],
            duplicates=overlap.length,
            repeated=overlap.events,
            backfill=self.backfill,
        )

    def _fitted(self, stream: Stream) -> Rows:
        if stream.config.channels and len(self.batch.rows) > MAX_ROWS:
            raise InvalidInputError("values", TOO_MANY_ROWS)
        return self.batch.aligned_to(stream.config.channels)


@dataclass(slots=True)
class Amendment(Intake):
    """Settings and labels to merge into a stream's. None removes an entry."""

    name: str
    settings: Mapping[str, Any]
    labels: Mapping[str, str | None]

    async def plan(self, stream: Stream, read: Read) -> Plan:
        labels = {k: v for k, v in {**stream.config.labels, **self.labels}.items() if v is not None}
        if len(labels) > MAX_LABELS:
            raise InvalidInputError("labels", f"a stream has at most {MAX_LABELS}")
        parsed = parse_settings(self.settings)
        kept = {k: v for k, v in stream.config.settings.items() if k not in self.settings}
        given = {name: getattr(parsed, name) for name in parsed.model_fields_set}
        changes = {"settings": kept | given, "labels": labels, "expires": False}
        stream = await reconfigured(stream, changes, read)
        return Plan.without_rows(stream, alters=True)
