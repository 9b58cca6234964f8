"""The one path by which streams change: check, update the detector, commit."""

import asyncio
import secrets
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

from henka.store.protocol import Store, StoreError
from henka.streams.alarms import Alarm
from henka.streams.cache import StreamCache
from henka.streams.census import Census
from henka.streams.errors import (
    BusyError,
    ConflictError,
    DamagedStreamError,
    InvalidInputError,
    NoSuchStreamError,
)
from henka.streams.head import Config, Progress, view_fields
from henka.streams.history import ShedError
from henka.streams.limits import Limits
from henka.streams.locks import PATIENCE_SECONDS, Locks
from henka.streams.model import Model
from henka.streams.observations import Rows
from henka.streams.posts import Intake, Plan
from henka.streams.retained import Retained
from henka.streams.settings import Settings
from henka.streams.stream import Change, Stream

INLINE_VALUES = 256  # more leave the event loop, as do any of several channels, which may refit
QUEUED_VALUES = 2_000_000  # some seconds of work
_LONG_BATCHES = ThreadPoolExecutor(2, "batch")  # so that they never hold up short ones
FREE_ATTEMPTS = 2  # after these, a writer that keeps losing the race takes a lease
LEASE_SECONDS = 1.0
SLICE = 256  # streams of one request that are committed together
TURN_SECONDS = 0.005  # of work on them, before other requests get a turn
LANES = 16  # streams of one request that are loaded at once
REFUSALS = (InvalidInputError, ConflictError, DamagedStreamError, BusyError, StoreError)


@dataclass(slots=True)
class Receipt:
    name: str
    accepted: int
    duplicates: int
    alarms: Sequence[Alarm]  # and revisions, those that the duplicates led to included
    config: Config
    progress: Progress
    settings: Settings

    @property
    def stream(self) -> dict[str, Any]:
        return view_fields(self.name, self.config, self.progress, self.settings)


class _StaleError(Exception):
    """Another worker changed the stream first."""


class Ingest:
    def __init__(self, store: Store, limits: Limits) -> None:
        self._store, self._retain = store, limits.retain_observations
        self._cache, self._locks = StreamCache(store, limits.cache_bytes), Locks()
        self._census = Census(store, limits.streams)
        self._queued = 0

    async def apply(self, intake: Intake) -> Receipt:
        """Apply what is new, all or none, creating the stream if need be."""
        size = intake.size
        if size > INLINE_VALUES and self._queued > QUEUED_VALUES:
            raise BusyError("too many long batches are waiting")
        self._queued += size
        try:
            return await self._apply(intake, trust_cache=True)
        finally:
            self._queued -= size

    async def apply_all(self, intakes: Sequence[Intake]) -> list[Receipt | Exception]:
        """`apply` for each of several streams. One of `REFUSALS` stands for its receipt.

        Short appends to cached streams need no task each, and one slice of them is worked out
        while the last is committed.
        """
        results: dict[int, Receipt | Exception] = {}
        stale: set[int] = set()
        committing = None
        for start in range(0, len(intakes), SLICE):
            changes = await self._work_out(intakes, range(start, min(start + SLICE, len(intakes))))
            previous = committing
            committing = asyncio.create_task(self._commit_slice(changes, results, stale))
            await asyncio.sleep(0)
            if previous:
                await previous
        if committing:
            await committing
        rest = [i for i in reversed(range(len(intakes))) if i not in results]

        async def lane() -> None:
            while rest:
                i = rest.pop()
                try:
                    work = self._apply(intakes[i], False) if i in stale else self.apply(intakes[i])
                    results[i] = await work
                except REFUSALS as refusal:
                    results[i] = refusal

        await asyncio.gather(*(lane() for _ in range(min(LANES, len(rest)))))
        return [results[i] for i in range(len(intakes))]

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

    async def _work_out(self, intakes: Sequence[Intake], places: range) -> dict[int, Change]:
        """The changes that are short and plain. It keeps their streams' locks."""
        changes: dict[int, Change] = {}
        token, now, turn_ends = secrets.token_bytes(16), time.time(), 0.0
        try:
            for i in places:
                if time.monotonic() > turn_ends:
                    await asyncio.sleep(0)
                    turn_ends = time.monotonic() + TURN_SECONDS
                intake = intakes[i]
                stream = None if self._locks.is_taken(intake.name) else self._cache.get(intake.name)
                rows = intake.plainly_new(stream) if stream else None
                if stream and rows is not None and _is_light(stream, rows):
                    try:
                        changes[i] = stream.change(rows, now, token, self._retain)
                    except ShedError:
                        continue
                    self._locks.try_to_take(stream.name)
        except BaseException:
            self._release(changes)
            raise
        return changes

    async def _commit_slice(
        self, changes: dict[int, Change], results: dict[int, Receipt | Exception], stale: set[int]
    ) -> None:
        try:
            commits = [change.commit for change in changes.values()]
            applied = await self._store.commit(*commits) if commits else ()
            for (i, change), won in zip(changes.items(), applied, strict=True):
                if won:
                    self._cache.advance(change.stream)
                    results[i] = _receipt(change.stream, change.accepted, 0, change.events)
                else:
                    stale.add(i)
        except StoreError as error:
            results.update(dict.fromkeys(changes, error))
        finally:
            self._release(changes)

    def _release(self, changes: dict[int, Change]) -> None:
        for change in changes.values():
            self._locks.release(change.commit.name)

    async def _apply(self, intake: Intake, trust_cache: bool) -> Receipt:
        """Try until it meets no other writer."""
        name, token = intake.name, secrets.token_bytes(16)
        await self._locks.take(name)
        try:
            deadline, tries, took, whole = time.monotonic() + PATIENCE_SECONDS, 0, 0.0, False
            while (began := time.monotonic()) < deadline + FREE_ATTEMPTS * took:
                lease = LEASE_SECONDS + 2 * took
                if tries >= FREE_ATTEMPTS and not await self._store.lease(name, token, lease):
                    await asyncio.sleep(0.002)
                    continue
                try:
                    plan = self._plain_plan(intake) if trust_cache else None
                    return await self._carry_out(plan or await self._plan(intake, whole), token)
                except ShedError:
                    whole = True
                except _StaleError:
                    tries, took = tries + 1, time.monotonic() - began
                trust_cache = False
        finally:
            self._locks.release(name)
        raise BusyError(f"stream {name} is too busy with other writers")

    def _plain_plan(self, intake: Intake) -> Plan | None:
        """Only a commit proves the cache right, so no refusal and no overlap may rest on it."""
        stream = self._cache.get(intake.name)
        rows = intake.plainly_new(stream) if stream else None
        return Plan(stream, rows) if stream and rows is not None else None

    async def _plan(self, intake: Intake, whole: bool) -> Plan:
        if stream := await self._cache.fresh(intake.name, whole):
            return await intake.plan(stream, partial(self._retained, stream))
        stream = Stream.new(intake.name, await self._store.vacancy(intake.name))
        plan = await intake.plan(stream, partial(self._retained, stream))
        await self._census.admit()
        return plan

    async def _carry_out(self, plan: Plan, token: bytes) -> Receipt:
        stream, rows, duplicates, repeated, alters = plan
        if not (len(rows) or alters):
            return _receipt(stream, 0, duplicates, repeated)
        arguments = rows, time.time(), token, self._retain
        if _is_light(stream, rows):
            change = stream.change(*arguments)
        else:
            pool = _LONG_BATCHES if rows["value"].size > INLINE_VALUES else None
            loop = asyncio.get_running_loop()
            change = await loop.run_in_executor(pool, stream.change, *arguments)
        if not (await self._store.commit(change.commit))[0]:
            raise _StaleError
        self._cache.advance(change.stream)
        return _receipt(change.stream, change.accepted, duplicates, [*repeated, *change.events])

    async def _retained(self, stream: Stream, start: int, length: int) -> Retained:
        stored = await self._store.retained(stream.name, start, length)
        if stored is None or stored.head.token != stream.token:
            raise _StaleError
        return Retained.of(stored)


def _is_light(stream: Stream, rows: Rows) -> bool:
    return len(rows) <= INLINE_VALUES and not stream.config.channels


def _receipt(stream: Stream, accepted: int, duplicates: int, events: Sequence[Alarm]) -> Receipt:
    config, progress, settings = stream.config, stream.progress, stream.detector.settings
    return Receipt(stream.name, accepted, duplicates, events, config, progress, settings)
