"""Polls one query: first its history, as backfill, and then each step as it comes.

Its cursor is stored after each page's samples. So after a crash a page may be read again, which is
harmless, but none is left out.
"""

import asyncio
import logging
import time
from collections.abc import Callable
from datetime import datetime
from typing import Literal

import httpx2
from pydantic import BaseModel, Field

from henka.collectors.queries import Query
from henka.collectors.query_api import Page, QueryError, RangeReader, Reader
from henka.schema.durations import seconds_in
from henka.schema.errors import BusyError
from henka.schema.times import from_micros
from henka.series.receiver import Receiver
from henka.store.protocol import Store

log = logging.getLogger(__name__)

COLLECTION = "queries"
FIRST_PAUSE_SECONDS, MAX_PAUSE_SECONDS = 1.0, 60.0  # after a failure


class _Record(BaseModel):
    """How far a query has been read. Times are Unix milliseconds."""

    source: str
    cursor: int
    history_end: int
    series: int = 0
    error: str | None = None
    warnings: list[str] = []


class QueryView(BaseModel):
    name: str
    query: str
    status: Literal["loading", "live", "failing"] = Field(description="Loading is of its history.")
    newest_time: datetime | None = Field(description="The last step that has been read.")
    lag_seconds: float = Field(description="How far that is behind where it should be.")
    series: int = Field(description="How many the last answer had.")
    error: str | None
    warnings: list[str] = Field(description="The server's, and why any samples were refused.")


class Poller:
    """`turns` limits the queries that are under way at once. `on_failure` counts each."""

    def __init__(
        self,
        query: Query,
        store: Store,
        receiver: Receiver,
        read: Reader,
        turns: asyncio.Semaphore,
        on_failure: Callable[[], None],
    ) -> None:
        self.query, self.key = query, f"query {query.name}"
        self._store, self._receiver, self._read = store, receiver, read
        self._turns, self._on_failure = turns, on_failure
        self._describe = lambda key: query.describe(
            key
        )  # one object, under which routes are cached

    async def run(self) -> None:
        """Poll for as long as this worker holds the query's lease."""
        record, pause = await self._stored() or self._first_record(), FIRST_PAUSE_SECONDS
        async with httpx2.AsyncClient() as client:
            reader = RangeReader(self.query, client, self._read)
            while True:
                try:
                    await self._catch_up(reader, record)
                except (QueryError, BusyError) as error:
                    await self._note_failure(record, str(error))
                    await asyncio.sleep(pause)
                    pause = min(2 * pause, MAX_PAUSE_SECONDS)
                else:
                    due = (record.cursor + self.query.step_ms) / 1000 + self.query.delay_seconds
                    await asyncio.sleep(min(max(due - time.time(), 0.01), MAX_PAUSE_SECONDS))
                    pause = FIRST_PAUSE_SECONDS

    async def view(self) -> QueryView:
        stored = await self._stored()
        record = stored or self._first_record()
        is_loading = not stored or record.cursor < record.history_end
        return QueryView(
            name=self.query.name,
            query=self.query.query,
            status="failing" if record.error else "loading" if is_loading else "live",
            newest_time=from_micros(1000 * record.cursor) if stored else None,
            lag_seconds=max(self._newest_step() - self.query.step_ms - record.cursor, 0) / 1000,
            series=record.series,
            error=record.error,
            warnings=record.warnings,
        )

    async def _catch_up(self, reader: RangeReader, record: _Record) -> None:
        if record.error and record.cursor < record.history_end:
            record.history_end = self._newest_step()  # it has never been live
        backfill = record.cursor < record.history_end
        pages = reader.pages(record.cursor, record.history_end if backfill else self._newest_step())
        while True:
            async with self._turns:
                page: Page | None = await anext(pages, None)
            if page is None:
                return
            report = await self._receiver.receive(page.decoded, self._describe, backfill, True)
            record.cursor, record.series, record.error = page.end, len(page.decoded.keys), None
            record.warnings = page.warnings + [report.detail] * bool(report.detail)
            await self._save(record)

    async def _note_failure(self, record: _Record, error: str) -> None:
        self._on_failure()
        if not record.error:
            log.warning("The query %s fails: %s", self.query.name, error)
        record.error = error
        await self._save(record)

    def _newest_step(self) -> int:
        return self.query.on_grid(time.time() - self.query.delay_seconds)

    def _first_record(self) -> _Record:
        query, end = self.query, self._newest_step()
        cursor = query.on_grid(end / 1000 - seconds_in(query.history)) - query.step_ms
        return _Record(source=query.source, cursor=max(cursor, 0), history_end=end)

    async def _stored(self) -> _Record | None:
        """Read its record, unless that is of another expression or step."""
        text = (await self._store.records(COLLECTION)).get(self.query.name)
        record = _Record.model_validate_json(text) if text else None
        return record if record and record.source == self.query.source else None

    async def _save(self, record: _Record) -> None:
        text = record.model_dump_json().encode()
        await self._store.append((), COLLECTION, {self.query.name: text})
