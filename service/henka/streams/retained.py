"""Decodes a stream's retained observations, and the events that they raised."""

from dataclasses import dataclass
from typing import Self

from henka.formats.alarms import decode_alarms
from henka.formats.compression import read_rows
from henka.schema.alarms import Alarm
from henka.schema.errors import DamagedStreamError
from henka.schema.observations import Rows, row_type
from henka.store.protocol import Stored
from henka.streams.codec import read_head


@dataclass(frozen=True)
class Retained:
    start: int  # the index of the first row
    rows: Rows
    stored: Stored

    @classmethod
    def of(cls, stored: Stored) -> Self:
        """Join the blocks that were read, and the journal if they reach it."""
        config, progress = read_head(stored.head)
        count, width = progress.count, len(config.channels)
        parts, end = [block.rows for block in stored.blocks], count
        journal_start = count - sum(map(len, stored.journal)) // row_type(width).itemsize
        if stored.blocks and stored.blocks[-1].end < journal_start:
            end = stored.blocks[-1].end
        else:
            parts += stored.journal
        try:
            rows = read_rows(width, parts)
        except ValueError:
            raise DamagedStreamError(stored.head.name) from None
        return cls(end - len(rows), rows, stored)

    def between(self, start: int, stop: int) -> Rows:
        return self.rows[start - self.start : stop - self.start]

    def events(self, start: int, stop: int) -> list[Alarm]:
        """List the alarms and revisions that the observations from `start` to `stop` led to."""
        events = (each for block in self.stored.blocks for each in decode_alarms(block.events))
        return [event for event in events if start <= event.revised_index < stop]
