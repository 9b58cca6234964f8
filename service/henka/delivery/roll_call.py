"""Reads every stream's head now and then.

It raises `absent`, ends the waits of held samples, and counts who has each label.
"""

import asyncio
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Protocol

from pydantic import BaseModel

from henka.incidents.explanation import Population
from henka.incidents.groups import populations_of
from henka.ingest.bulk import Writes
from henka.ingest.without_rows import Absence
from henka.schema.names import labels_for_events
from henka.store.protocol import Head, Store
from henka.streams.absence import is_overdue, is_plainly_present
from henka.streams.catalogue import all_heads
from henka.streams.codec import UNREADABLE, read_head, read_progress
from henka.streams.head import Config

COLLECTION, KEY = "roll call", "last"
# The pause after a roll call is this many times its length, within these bounds.
PAUSE_FACTOR, MIN_PAUSE_SECONDS, MAX_PAUSE_SECONDS = 30, 2.0, 60.0
LATE_SECONDS = 12.0  # a roll call that is later than this shows that no server was working


class Record(BaseModel):
    """What the last roll call found. Times are Unix seconds."""

    watched_since: float = 0.0  # since when some server has been able to take observations
    next_due: float = 0.0
    silent: int = 0  # streams
    open_incidents: dict[str, int] = {}  # by severity


async def last_roll_call(store: Store) -> Record:
    return Record.model_validate_json((await store.records(COLLECTION)).get(KEY, b"{}"))


class SeriesKeeper(Protocol):
    """What a roll call asks about the streams of collectors. `series.Receiver` describes it."""

    async def release(self, names: Sequence[str], watched_since: float) -> None: ...

    def is_retired(self, config: Config) -> bool: ...


class RollCall:
    def __init__(
        self, store: Store, writer: Writes, series: SeriesKeeper, group_by: Sequence[str]
    ) -> None:
        self._store, self._writer, self._series, self._group_by = store, writer, series, group_by
        self.populations: Mapping[str, Population] = {}  # by group
        self.open_incidents: dict[str, int] = {}  # for the grouper to set, and for all to read
        # Each stream's stored config, with its labels and `absent_after`. Few change between calls.
        self._configs: dict[str, tuple[int, dict[str, str], str]] = {}

    async def take(self) -> float:
        """Go through the streams once. Return the seconds until that is due again."""
        await self._store.ping()
        began, last = time.time(), await last_roll_call(self._store)
        since = last.watched_since if began <= last.next_due + LATE_SECONDS else began
        known, self._configs = self._configs, {}
        overdue, held, silent = [], [], 0
        async for head in all_heads(self._store):
            with suppress(*UNREADABLE):
                absent_after = self._absent_after(head, known)
                if is_plainly_present(head.status, absent_after, began):
                    continue
                progress = read_progress(head)
                silent += progress.status(began) == "silent" and not progress.has_ended
                if progress.hold and progress.hold.is_over(since, began):
                    held.append(head.name)
                elif is_overdue(progress, absent_after, since, began):
                    overdue.append(Absence(head.name, since))
        if self._configs != known:
            streams = (labels for _, labels, _ in self._configs.values())
            self.populations = await asyncio.to_thread(populations_of, streams, self._group_by)
        pause = min(max(PAUSE_FACTOR * (time.time() - began), MIN_PAUSE_SECONDS), MAX_PAUSE_SECONDS)
        await self._writer.apply_all(overdue)
        await self._series.release(held, since)
        record = Record(
            watched_since=since,
            next_due=time.time() + pause,
            silent=silent,
            open_incidents=self.open_incidents,
        )
        await self._store.append((), COLLECTION, {KEY: record.model_dump_json().encode()})
        return pause

    async def repeat(self, pause: float) -> None:
        while True:
            await asyncio.sleep(pause)
            pause = await self.take()

    def _absent_after(self, head: Head, known: dict[str, tuple[int, dict[str, str], str]]) -> str:
        found = known.get(head.name)
        if found is None or found[0] != hash(head.config):
            config, _ = read_head(head)
            found = (
                hash(head.config),
                labels_for_events(config.labels),
                "off" if self._series.is_retired(config) else config.parsed().absent_after,
            )
        self._configs[head.name] = found
        return found[2]
