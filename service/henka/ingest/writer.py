"""The one path by which streams change.

Rows go to the pool first. Whatever that declines takes these steps: lock, plan, run the detector,
commit.
"""

import asyncio
import math
import secrets
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial

import numpy as np

from henka.detection.history import ShedError
from henka.ingest.appender import Appender
from henka.ingest.appends import Appends
from henka.ingest.bulk import Counts, Outcome, in_lanes
from henka.ingest.cache import StreamCache
from henka.ingest.census import Census
from henka.ingest.intake import Intake, Plan
from henka.ingest.limits import Limits
from henka.ingest.locks import PATIENCE_SECONDS, Locks
from henka.ingest.receipts import Receipt
from henka.ingest.threads import BATCHES, CHANNELS, in_thread
from henka.schema.errors import (
    BusyError,
    ConflictError,
    InvalidInputError,
    NoSuchStreamError,
    NotFoundError,
)
from henka.schema.observations import Rows
from henka.store.protocol import TOKEN_BYTES, Store
from henka.streams.patches import patched
from henka.streams.retained import Retained
from henka.streams.stream import Change, Run, Stream
from henka.turns import in_turns, take_turn

# More values than this are worked on in a thread. So are any of several channels, which may refit.
INLINE_VALUES = 256
# A thread adds half to the cost of a batch. So one of up to `PART_ROWS` stays in the event loop
# too, if for this long there has been no short write that it might hold up.
UNDISTURBED_SECONDS = 1.0
SHARING_STREAMS = 128  # of a request's appends at once, within that long of a single post
# A stream that gets more rows at once stays out of the pool, since it would often need its history.
POOLED_ROWS = 32
QUEUED_VALUES = 3_000_000  # some seconds of work
PART_ROWS, PART_ROWS_OF_CHANNELS = 2048, 512
FEW_EVENTS = 50  # commits with more go one at a time, since each keeps the store busy for long
FREE_ATTEMPTS = 2  # after these, a writer that keeps losing the race takes a lease
LEASE_SECONDS = 1.0


class _StaleError(Exception):
    """Another worker changed the stream first."""


class Writer:
    """Changes streams in this worker. `bulk.Writes` describes the first three methods."""

    def __init__(self, store: Store, limits: Limits) -> None:
        self._store, self._retain = store, limits.retain_observations
        self.cache, self._locks = StreamCache(store, limits.cache_bytes), Locks()
        self._appender = Appender(store, self.cache.pool)
        self._census = Census(store, limits.streams)
        self._queued, self._large_commit = 0, asyncio.Lock()
        self._last_short = self._last_single = -math.inf  # when such a write last came

    @property
    def is_busy(self) -> bool:
        """Whether it is working on more than one stream."""
        return len(self._locks) > 1

    async def apply(self, intake: Intake) -> Receipt:
        if intake.name in self.cache.pool and (appends := intake.appends()):
            self._last_short = self._last_single = time.monotonic()
            (patch,), (pooled,) = await self._appender.append(appends)
            if pooled and patch["count"]:
                progress, settings = patched(pooled.progress, patch), pooled.detector.settings
                return Receipt(
                    intake.name, pooled.config, progress, settings, len(appends.rows), ()
                )
        return await self._apply_as_object(intake)

    async def append(self, appends: Appends) -> Counts:
        self._last_short = now = time.monotonic()
        if now > self._last_single + UNDISTURBED_SECONDS:
            return (await self._appender.append(appends)).patches["count"]
        parts = in_turns(appends.in_parts(SHARING_STREAMS, 2 * SHARING_STREAMS))
        return np.concatenate(
            [(await self._appender.append(e)).patches["count"] async for e in parts]
        )

    async def apply_all(self, intakes: Sequence[Intake]) -> list[Outcome]:
        return await in_lanes(self._apply_as_object, intakes)

    async def _apply_as_object(self, intake: Intake) -> Receipt:
        """Apply an intake. If another worker commits first, load the stream and try again."""
        name, token = intake.name, secrets.token_bytes(TOKEN_BYTES)
        await self._locks.take(name)
        try:
            deadline, tries, took = time.monotonic() + PATIENCE_SECONDS, 0, 0.0
            cached, with_history = self.cache.get(name), False
            while (began := time.monotonic()) < deadline + FREE_ATTEMPTS * took:
                lease = LEASE_SECONDS + 2 * took
                if tries >= FREE_ATTEMPTS and not await self._store.lease(name, token, lease):
                    await asyncio.sleep(0.002)
                    continue
                try:
                    plan = await (
                        self._plan_from(cached, intake)
                        if cached
                        else self._plan(intake, with_history)
                    )
                    return await self._carry_out(plan, intake.producer, token)
                except ShedError:
                    with_history = True
                except _StaleError:
                    tries, took = tries + 1, time.monotonic() - began
                cached = None
        finally:
            self._locks.release(name)
        raise BusyError(f"stream {name} is too busy with other writers")

    async def delete(self, name: str) -> None:
        await self._locks.take(name)
        try:
            self.cache.drop(name)
            if not await self._store.delete(name):
                raise NoSuchStreamError(name)
            self._census.forget()
        finally:
            self._locks.release(name)

    async def current(self, name: str, with_history: bool = False) -> Stream:
        """Fetch a stream with its detector, to be read and not changed."""
        await self._locks.take(name)
        try:
            if (stream := await self.cache.fresh(name, with_history)) is None:
                raise NoSuchStreamError(name)
            return stream
        finally:
            self._locks.release(name)

    async def _plan_from(self, cached: Stream, intake: Intake) -> Plan:
        """Plan from the cache alone.

        A commit proves the cache right. A refusal, or a plan that commits nothing, must ask.
        """
        try:
            plan = await intake.plan(cached, partial(self._retained, cached))
        except (InvalidInputError, ConflictError, NotFoundError):
            if await self.cache.is_current(cached):
                raise
            raise _StaleError from None
        if not (plan.commits or await self.cache.is_current(cached)):
            raise _StaleError
        return plan

    async def _plan(self, intake: Intake, with_history: bool) -> Plan:
        """Plan against the stream as the store has it now, or against a new one."""
        if stream := await self.cache.fresh(intake.name, with_history):
            return await intake.plan(stream, partial(self._retained, stream))
        vacancy = await self._store.vacancy(intake.name)
        await take_turn()
        stream = Stream.new(intake.name, vacancy)
        plan = await intake.plan(stream, partial(self._retained, stream))
        await self._census.admit()
        return plan

    async def _carry_out(self, plan: Plan, producer: str, token: bytes) -> Receipt:
        stream, rows = plan.stream, plan.rows
        if plan.commits:
            await take_turn()
            details = plan.backfill, producer, token, self._retain
            if self._is_light(stream, rows):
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
            await take_turn()  # since commits that shared a round trip all end at once
            self.cache.put(change.stream, to_pool=len(rows) + plan.duplicates <= POOLED_ROWS)
            receipt = Receipt.of(change.stream, change.accepted, change.events)
        else:
            receipt = Receipt.of(stream, 0, ())
        receipt.alarms = [*plan.repeated, *receipt.alarms]
        receipt.duplicates, receipt.skipped = plan.duplicates, plan.skipped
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

    async def _retained(self, stream: Stream, start: int, length: int) -> Retained:
        stored = await self._store.retained(stream.name, start, length)
        if stored is None or stored.head.token != stream.token:
            raise _StaleError
        return Retained.of(stored)

    def _is_light(self, stream: Stream, rows: Rows) -> bool:
        """Tell whether to work on the rows in the event loop, and note a short write."""
        now = time.monotonic()
        if len(rows) <= INLINE_VALUES:
            self._last_short = now
        limit = PART_ROWS if now > self._last_short + UNDISTURBED_SECONDS else INLINE_VALUES
        return len(rows) <= limit and not stream.config.channels
