"""The one path by which streams change: lock, plan, run the detector, commit."""

import asyncio
import secrets
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from henka.detection.history import ShedError
from henka.ingest.cache import StreamCache
from henka.ingest.census import Census
from henka.ingest.intake import Intake, Plan
from henka.ingest.limits import Limits
from henka.ingest.locks import PATIENCE_SECONDS, Locks
from henka.ingest.threads import BATCHES, CHANNELS, in_thread
from henka.schema.alarms import Alarm
from henka.schema.errors import BusyError, NoSuchStreamError
from henka.schema.model import Model
from henka.schema.observations import Rows
from henka.schema.settings import Settings
from henka.store.protocol import Store
from henka.streams.head import Config, Progress, view_fields
from henka.streams.retained import Retained
from henka.streams.stream import Change, Run, Stream
from henka.turns import take_turn

# More values than this are worked on in a thread. So are any of several channels, which may refit.
INLINE_VALUES = 256
QUEUED_VALUES = 3_000_000  # some seconds of work
PART_ROWS, PART_ROWS_OF_CHANNELS = 2048, 512
FEW_EVENTS = 50  # commits with more go one at a time, since each keeps the store busy for long
FREE_ATTEMPTS = 2  # after these, a writer that keeps losing the race takes a lease
LEASE_SECONDS = 1.0
WARY_SECONDS = 600.0  # after a failed commit, for how long detectors are not updated in place


@dataclass(slots=True)
class Receipt:
    """What came of one intake. It holds no detector, so a request can keep thousands."""

    name: str
    config: Config
    progress: Progress
    settings: Settings
    accepted: int
    alarms: Sequence[Alarm]  # and revisions, those that the duplicates led to included
    duplicates: int = 0
    late: int = 0

    @classmethod
    def of(cls, stream: Stream, accepted: int, events: Sequence[Alarm]) -> Self:
        settings = stream.detector.settings
        return cls(stream.name, stream.config, stream.progress, settings, accepted, events)

    @property
    def stream(self) -> dict[str, Any]:
        return view_fields(self.name, self.config, self.progress, self.settings)


class _StaleError(Exception):
    """Another worker changed the stream first."""


class Writer:
    def __init__(self, store: Store, limits: Limits) -> None:
        self._store, self._retain = store, limits.retain_observations
        self._cache, self._locks = StreamCache(store, limits.cache_bytes), Locks()
        self._census = Census(store, limits.streams)
        self._queued, self._wary_until = 0, 0.0
        self._large_commit = asyncio.Lock()

    @property
    def is_busy(self) -> bool:
        """Whether it is working on more than one stream."""
        return len(self._locks) > 1

    async def apply(self, intake: Intake, trust_cache: bool = True) -> Receipt:
        """Apply what is new in an intake, all or none, creating the stream if need be.

        If another worker commits first, this catches up and tries again.
        """
        name, token = intake.name, secrets.token_bytes(16)
        await self._locks.take(name)
        try:
            deadline, tries, took = time.monotonic() + PATIENCE_SECONDS, 0, 0.0
            with_history = False
            while (began := time.monotonic()) < deadline + FREE_ATTEMPTS * took:
                lease = LEASE_SECONDS + 2 * took
                if tries >= FREE_ATTEMPTS and not await self._store.lease(name, token, lease):
                    await asyncio.sleep(0.002)
                    continue
                try:
                    plan = self._plain_plan(intake) if trust_cache else None
                    if not plan:
                        plan = await self._plan(intake, with_history)
                        await take_turn()
                    return await self._carry_out(plan, intake.producer, token)
                except ShedError:
                    with_history = True
                except _StaleError:
                    tries, took = tries + 1, time.monotonic() - began
                trust_cache = False
        finally:
            self._locks.release(name)
        raise BusyError(f"stream {name} is too busy with other writers")

    def prepare(self, intake: Intake, token: bytes) -> Change | None:
        """Work out a short append to a cached stream without awaiting, and lock the stream.

        Return None if the intake needs more than that. Pass the change to `commit` or `abandon`.
        """
        stream = None if self._locks.is_taken(intake.name) else self._cache.get(intake.name)
        rows = intake.rows_if_append_only(stream) if stream else None
        if not stream or rows is None or not _is_light(stream, rows):
            return None
        in_place, change = time.monotonic() > self._wary_until, None
        try:
            run = stream.run(rows, in_place)
            change = stream.prepare_commit(
                run, intake.backfill, intake.producer, token, self._retain
            )
            self._locks.try_to_take(stream.name)
        except ShedError:
            pass
        finally:
            if in_place and not change:
                self._cache.drop(stream.name)
        return change

    async def commit(self, changes: Sequence[Change]) -> list[Receipt | None]:
        """Commit prepared changes and unlock their streams. One that lost a race gives None."""
        try:
            applied = await self._store.commit(*(change.commit for change in changes))
        except BaseException:
            self.abandon(changes)
            raise
        self.abandon([change for change, won in zip(changes, applied, strict=True) if not won])
        receipts = [
            self._committed(c) if won else None for c, won in zip(changes, applied, strict=True)
        ]
        for receipt in filter(None, receipts):
            self._locks.release(receipt.name)
        return receipts

    def abandon(self, changes: Sequence[Change]) -> None:
        """Unlock streams whose commit failed, and evict any that were updated in place.

        For `WARY_SECONDS`, copies are updated instead, so that further conflicts need no reload.
        """
        for change in changes:
            self._wary_until = time.monotonic() + WARY_SECONDS
            if change.in_place:
                self._cache.drop(change.commit.name)
            self._locks.release(change.commit.name)

    async def delete(self, name: str) -> None:
        await self._locks.take(name)
        try:
            self._cache.drop(name)
            if not await self._store.delete(name):
                raise NoSuchStreamError(name)
            self._census.forget()
        finally:
            self._locks.release(name)

    async def model(self, name: str) -> Model:
        await self._locks.take(name)
        try:
            if (stream := await self._cache.fresh(name)) is None:
                raise NoSuchStreamError(name)
            return stream.detector.model()
        finally:
            self._locks.release(name)

    def _plain_plan(self, intake: Intake) -> Plan | None:
        """Plan a plain append from the cache alone, or return None.

        Only a commit proves the cache right, so no refusal and no overlap may rest on it.
        """
        stream = self._cache.get(intake.name)
        rows = intake.rows_if_append_only(stream) if stream else None
        return Plan(stream, rows, backfill=intake.backfill) if stream and rows is not None else None

    async def _plan(self, intake: Intake, with_history: bool) -> Plan:
        """Plan against the stream as the store has it now, or against a new one."""
        if stream := await self._cache.fresh(intake.name, with_history):
            return await intake.plan(stream, partial(self._retained, stream))
        vacancy = await self._store.vacancy(intake.name)
        await take_turn()
        stream = Stream.new(intake.name, vacancy)
        plan = await intake.plan(stream, partial(self._retained, stream))
        await self._census.admit()
        return plan

    async def _carry_out(self, plan: Plan, producer: str, token: bytes) -> Receipt:
        stream, rows = plan.stream, plan.rows
        # Duplicates get a commit too, since no replica may have confirmed their first one.
        if len(rows) or plan.alters or plan.duplicates:
            details = plan.backfill, producer, token, self._retain
            if _is_light(stream, rows):
                change = stream.prepare_commit(stream.run(rows), *details)
            elif rows["value"].size <= INLINE_VALUES:
                change = await in_thread(
                    CHANNELS, lambda: stream.prepare_commit(stream.run(rows), *details)
                )
            else:
                change = await self._in_parts(
                    stream, rows, lambda run: stream.prepare_commit(run, *details)
                )
            async with self._large_commit if len(change.events) > FEW_EVENTS else nullcontext():
                if not (await self._store.commit(change.commit))[0]:
                    raise _StaleError
            receipt = self._committed(change)
        else:
            receipt = Receipt.of(stream, 0, ())
        receipt.alarms = [*plan.repeated, *receipt.alarms]
        receipt.duplicates, receipt.late = plan.duplicates, plan.late
        return receipt

    async def _in_parts(
        self, stream: Stream, rows: Rows, finish: Callable[[Run], Change]
    ) -> Change:
        """Work on a long batch in a thread, a part at a time, in turns with other batches."""
        if self._queued > QUEUED_VALUES:
            raise BusyError("too many long batches are waiting")
        self._queued += rows["value"].size
        try:
            detector, events = stream.detector.__copy__(), []
            step = PART_ROWS_OF_CHANNELS if stream.config.channels else PART_ROWS
            *parts, last = (rows[start : start + step] for start in range(0, len(rows), step))
            for part in parts:
                events += await in_thread(BATCHES, detector.apply, part)
            return await in_thread(
                BATCHES, lambda: finish(Run(rows, detector, events + detector.apply(last)))
            )
        finally:
            self._queued -= rows["value"].size

    def _committed(self, change: Change) -> Receipt:
        """Cache the stream of a change that was committed, and make its receipt."""
        self._cache.advance(change.stream)
        return Receipt.of(change.stream, change.accepted, change.events)

    async def _retained(self, stream: Stream, start: int, length: int) -> Retained:
        stored = await self._store.retained(stream.name, start, length)
        if stored is None or stored.head.token != stream.token:
            raise _StaleError
        return Retained.of(stored)


def _is_light(stream: Stream, rows: Rows) -> bool:
    """Tell whether the rows are quick enough to work on in the event loop."""
    return len(rows) <= INLINE_VALUES and not stream.config.channels
