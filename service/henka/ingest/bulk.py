"""Applies one request's changes to many streams.

Short appends to cached streams need no task each: one slice of them is worked out while the last
is being committed. The rest go through `Writer.apply`, a few at a time.
"""

import asyncio
import secrets
import time
from collections.abc import Sequence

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

SLICE = 256
TURN_SECONDS = 0.005  # of work, before other requests get a turn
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
    """Apply each intake whole or not at all. Return its receipt, or the error that refused it."""
    return await _Bulk(writer, intakes).run()


class _Bulk:
    def __init__(self, writer: Writer, intakes: Sequence[Intake]) -> None:
        self._writer, self._intakes = writer, intakes
        self._results: dict[int, Receipt | Exception] = {}
        self._stale: set[int] = set()
        self._stall: StoreError | None = None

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
        turn_ends = time.monotonic()
        try:
            for i in places:
                if time.monotonic() >= turn_ends:
                    for _ in range(2):  # the last slice's task begins, and then its commit leaves
                        await asyncio.sleep(0)
                    turn_ends = time.monotonic() + TURN_SECONDS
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
        except StoreError as error:
            self._fail(list(changes), error, began)
            return
        for i, receipt in zip(changes, receipts, strict=True):
            if receipt:
                self._results[i] = receipt
            else:
                self._stale.add(i)

    async def _lane(self, rest: list[int]) -> None:
        while rest:
            i, began = rest.pop(), time.monotonic()
            try:
                trusted = i not in self._stale
                self._results[i] = self._stall or await self._writer.apply(
                    self._intakes[i], trusted
                )
            except REFUSALS as refusal:
                self._fail([i], refusal, began)

    def _fail(self, places: list[int], refusal: Exception, began: float) -> None:
        self._results.update(dict.fromkeys(places, refusal))
        if isinstance(refusal, StoreError) and time.monotonic() - began > STALLED_SECONDS:
            self._stall = refusal
