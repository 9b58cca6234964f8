"""A stream's retained observations, and the events that they raised."""

from dataclasses import dataclass
from typing import Self

from pydantic import TypeAdapter

from henka.schema.alarms import Alarm
from henka.schema.observations import Rows, row_type, unpack_rows
from henka.store.protocol import Stored
from henka.streams.head import read_head

EVENTS = TypeAdapter(list[Alarm])


@dataclass(frozen=True)
class Retained:
    start: int  # the index of the first row
    rows: Rows
    stored: Stored

    @classmethod
    def of(cls, stored: Stored) -> Self:
        config, progress = read_head(stored.head)
        count, width = progress.count, len(config.channels)
        parts, end = [block.rows for block in stored.blocks], count
        sealed = count - sum(map(len, stored.journal)) // row_type(width).itemsize
        if stored.blocks and stored.blocks[-1].end < sealed:
            end = stored.blocks[-1].end  # the read stopped short of the journal
        else:
            parts += stored.journal
        rows = unpack_rows(width, *parts)
        return cls(end - len(rows), rows, stored)

    def between(self, start: int, stop: int) -> Rows:
        return self.rows[start - self.start : stop - self.start]

    def events(self, start: int, stop: int) -> list[Alarm]:
        """The alarms and revisions that the observations from `start` to `stop` led to."""
        events = (e for block in self.stored.blocks for e in EVENTS.validate_json(block.events))
        return [event for event in events if start <= event.revised_index < stop]
