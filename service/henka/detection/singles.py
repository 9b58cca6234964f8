"""Lets a lone detector take one value at a time, at the cost of a single compiled call."""

import numpy as np

from henka.detection.arena import cells_for
from henka.detection.pipeline import Pipeline
from henka.detection.pool import FIRST_SLOT, Pool, table_length
from henka.schema.observations import row_type, unpack_rows
from henka.schema.times import UNTIMED


class Singles:
    """A pool of one detector, with the rows that it has taken there."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline, self._pool = pipeline, Pool(1, cells_for(table_length(pipeline)))
        self._rest = self._pool.put(FIRST_SLOT, pipeline)
        self._newest, self._taken = pipeline.history.newest_time, bytearray()
        self._row = bytearray(row_type(1).itemsize)
        self._cells = np.frombuffer(self._row)
        self._slots, self._ends = np.array([FIRST_SLOT]), np.array([1])

    def take(self, row: bytes, time: int) -> bool:
        """Take a packed row if it is in order and quiet. After a refusal, only `close` is left."""
        if time < self._newest or (self._newest == UNTIMED and time != UNTIMED):
            return False
        self._row[:] = row
        self._pool.advance(self._slots, self._ends, self._cells)
        if self._slots.item() != FIRST_SLOT:
            return False
        self._newest = time
        self._taken += row
        return True

    def close(self) -> Pipeline:
        """Return the detector as it now stands, with its history."""
        before, rows = self._pipeline, unpack_rows(1, self._taken)
        if before.counters and len(rows):
            rows, _ = before.counters.rates(rows, before.count)
        pipeline = self._pool.take(FIRST_SLOT, self._rest)
        pipeline.history = before.history.extended(rows)
        return pipeline
