"""Applies one request's changes to many streams.

All go to the pool first, in parts. Those that it declines become intakes, applied a few at a time.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from henka.ingest.appends import FAILED, NOT_TAKEN, Appends
from henka.ingest.intake import Intake
from henka.ingest.receipts import Receipt
from henka.schema.errors import (
    BusyError,
    ConflictError,
    DamagedStreamError,
    InvalidInputError,
    NotFoundError,
)
from henka.store.protocol import StoreError
from henka.turns import in_turns, take_turn

log = logging.getLogger(__name__)

APPENDED_STREAMS, APPENDED_ROWS = 512, 1024  # at once, which takes a millisecond or two
PART_INTAKES = 1024  # made at once, so that a request's objects are not all held together
LANES = 16  # intakes under way at once
STALLED_SECONDS = 2.0  # after so slow a failure, the rest do not each wait for their own
REFUSALS = (
    InvalidInputError,
    ConflictError,
    DamagedStreamError,
    NotFoundError,
    BusyError,
    StoreError,
)

Counts = NDArray[np.int64]
Outcome = Receipt | Exception


class PartlyAppendedError(Exception):
    """Some appends failed with `error`. Their `counts` are FAILED, and the others' hold."""

    def __init__(self, counts: Counts, error: Exception) -> None:
        super().__init__(str(error))
        self.counts, self.error = counts, error


class Writes(Protocol):
    """What changes streams: a worker's own `Writer`, or `Owners`, which finds the right one."""

    async def apply(self, intake: Intake) -> Receipt:
        """Apply what is new in an intake, all or none, creating the stream if need be."""

    async def append(self, appends: Appends) -> Counts:
        """Apply the appends that a pool takes. Return each one's new count, or why it has none."""

    async def apply_all(self, intakes: Sequence[Intake]) -> list[Outcome]:
        """Apply each intake whole or not at all. Return its receipt, or else its error.

        An error other than `REFUSALS` is a fault in Henka, and costs only that intake too.
        """


class Written(NamedTuple):
    """What came of a request. Each of its streams has a count or an outcome."""

    counts: Counts  # after an append, or else NOT_TAKEN, FAILED or PASSED_OVER
    outcomes: dict[int, Outcome]  # by position
    appended: int  # rows, in all


async def write_all(
    writer: Writes, appends: Appends, intake_at: Callable[[int], Intake]
) -> Written:
    """Apply each stream's change: as an append if the pool takes it, and otherwise as an intake."""
    counts, end = np.zeros(len(appends.names), np.int64), 0
    outcomes: dict[int, Outcome] = {}
    failures = _Failures()
    async for part in in_turns(appends.in_parts(APPENDED_STREAMS, APPENDED_ROWS)):
        start, end, began = end, end + len(part.names), time.monotonic()
        try:
            counts[start:end] = NOT_TAKEN if failures.stall else await writer.append(part)
        except Exception as error:
            counts[start:end], cause = FAILED, error
            if isinstance(error, PartlyAppendedError):
                counts[start:end], cause = error.counts, error.error
            failed = (start + np.flatnonzero(counts[start:end] == FAILED)).tolist()
            outcomes |= dict.fromkeys(failed, failures.noted(cause, part.names[0], began))
    declined = np.flatnonzero(counts == NOT_TAKEN).tolist()
    for start in range(0, len(declined), PART_INTAKES):
        places, began = declined[start : start + PART_INTAKES], time.monotonic()
        if failures.stall:
            outcomes |= dict.fromkeys(places, failures.stall)
            continue
        found = await writer.apply_all([intake_at(i) async for i in in_turns(places)])
        outcomes.update(zip(places, found, strict=True))
        if isinstance(found[-1], StoreError):
            failures.noted(found[-1], appends.names[places[-1]], began)
    return Written(counts, outcomes, int(appends.terms["rows"] @ (counts > 0)))


async def in_lanes(
    apply: Callable[[Intake], Awaitable[Receipt]], intakes: Sequence[Intake]
) -> list[Outcome]:
    """Do the work of `Writes.apply_all`, given the function that applies one intake."""
    outcomes: dict[int, Outcome] = {}
    waiting, failures = iter(enumerate(intakes)), _Failures()

    async def lane() -> None:
        for i, intake in waiting:
            await take_turn()
            began = time.monotonic()
            try:
                outcomes[i] = failures.stall or await apply(intake)
            except Exception as error:
                outcomes[i] = failures.noted(error, intake.name, began)

    lanes = [lane() for _ in range(min(LANES, len(intakes)))]
    await (lanes[0] if len(lanes) == 1 else asyncio.gather(*lanes))
    return [outcomes[i] for i in range(len(intakes))]


class _Failures:
    """Logs a request's first fault, and notes when the store has stalled."""

    def __init__(self) -> None:
        self.stall: StoreError | None = None
        self._has_logged = False

    def noted(self, error: Exception, name: str, began: float) -> Exception:
        if not (isinstance(error, REFUSALS) or self._has_logged):
            log.error("Cannot write to %s", name, exc_info=error)
            self._has_logged = True
        if isinstance(error, StoreError) and time.monotonic() - began > STALLED_SECONDS:
            self.stall = error
        # A traceback would keep each failed stream's data in memory until the request ends.
        return error.with_traceback(None)
