"""Applies one request's changes to many streams.

Short appends to cached streams need no task each: one slice of them is worked out while the last
is being committed. The rest go through `Writer.apply`, a few at a time.
"""

import asyncio
import logging
import secrets
import time
from collections.abc import Sequence
from contextlib import suppress

from henka.ingest.intake import Intake
from henka.ingest.writer import Receipt, Writer
from henka.schema.errors import (
    BusyError,
    ConflictError,
    DamagedStreamError,
    InvalidInputError,
    NotFoundError,
)
from henka.store.protocol import StoreError
from henka.streams.stream import Change
from henka.turns import in_turns, take_turn

log = logging.getLogger(__name__)

SLICE = 128
LANES = 16  # intakes under way at once, of those that are no short appends
STALLED_SECONDS = 2.0  # after so slow a failure, the rest do not each wait for their own
REFUSALS = (
    InvalidInputError,
    ConflictError,
    DamagedStreamError,
    NotFoundError,
    BusyError,
    StoreError,
)


async def apply_all(writer: Writer, intakes: Sequence[Intake]) -> list[Receipt | Exception]:
    """Apply each intake whole or not at all. Return its receipt, or else its error.

    An error other than `REFUSALS` is a fault in Henka, and costs only that intake too.
    """
    return await _Bulk(writer, intakes).run()


class _Bulk:
    def __init__(self, writer: Writer, intakes: Sequence[Intake]) -> None:
        self._writer, self._intakes = writer, intakes
        self._results: dict[int, Receipt | Exception] = {}
        self._stale: set[int] = set()
        self._stall: StoreError | None = None
        self._has_logged = False

    async def run(self) -> list[Receipt | Exception]:
        places, committing = range(len(self._intakes)), None
        for start in places[::SLICE]:
            if not self._stall and (changes := await self._prepare(places[start : start + SLICE])):
                previous, committing = committing, asyncio.create_task(self._commit(changes))
                if previous:
                    await previous
        if committing:
            await committing
        rest = [i for i in reversed(places) if i not in self._results]
        await asyncio.gather(*(self._lane(rest) for _ in range(min(LANES, len(rest)))))
        return [self._results[i] for i in places]

    async def _prepare(self, places: range) -> dict[int, Change]:
        changes: dict[int, Change] = {}
        token = secrets.token_bytes(16)  # it need differ only from each stream's other tokens
        try:
            async for i in in_turns(places):
                with suppress(Exception):  # `Writer.apply` will meet it again
                    if change := self._writer.prepare(self._intakes[i], token):
                        changes[i] = change
        except BaseException:
            self._writer.abandon(list(changes.values()))
            raise
        return changes

    async def _commit(self, changes: dict[int, Change]) -> None:
        began = time.monotonic()
        try:
            receipts = await self._writer.commit(list(changes.values()))
        except Exception as error:
            self._fail(list(changes), error, began)
            return
        for i, receipt in zip(changes, receipts, strict=True):
            if receipt:
                self._results[i] = receipt
            else:
                self._stale.add(i)

    async def _lane(self, rest: list[int]) -> None:
        while rest:
            i = rest.pop()
            await take_turn()
            began = time.monotonic()
            try:
                trusted = i not in self._stale
                self._results[i] = self._stall or await self._writer.apply(
                    self._intakes[i], trusted
                )
            except Exception as error:
                self._fail([i], error, began)

    def _fail(self, places: list[int], error: Exception, began: float) -> None:
        if not (isinstance(error, REFUSALS) or self._has_logged):
            log.error("Cannot write to %s", self._intakes[places[0]].name, exc_info=error)
            self._has_logged = True
        # A traceback would keep each failed stream's data in memory until the request ends.
        self._results.update(dict.fromkeys(places, error.with_traceback(None)))
        if isinstance(error, StoreError) and time.monotonic() - began > STALLED_SECONDS:
            self._stall = error
