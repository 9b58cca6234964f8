"""Runs the grouper over the feed, on one worker at a time.

Each step stores its cursor, the state that changed and its incidents' revisions in one write,
which applies only if the state is still the one that it started from. So each revision enters the
feed once, whichever workers die or overlap.
"""

import asyncio
import logging
import secrets
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice

from henka.delivery.feed import PAGE_ENTRIES, Feed
from henka.delivery.messages import Cursor, live_alarm_in
from henka.delivery.roll_call import RollCall
from henka.delivery.silences import Silences
from henka.delivery.upkeep import until_one_ends
from henka.formats import incidents as formats
from henka.formats.alarms import decode_context
from henka.formats.incidents import IncidentRecord, MarkerRecord, MembersRecord, VerdictRecord
from henka.incidents.grouper import Changes, Grouper
from henka.incidents.records import changed_records, restored
from henka.schema.times import UNTIMED
from henka.store.protocol import VERSION, Entry, Event, Store
from henka.streams.codec import UNREADABLE, read_progress

log = logging.getLogger(__name__)

COLLECTION, START = "grouper", "grouper start"
READ_WAIT_SECONDS = 0.5
PRUNE_SECONDS = 60.0
# A case's clock is read from a few of its streams, and only some cases' at a time.
CLOCK_SECONDS, CLOCK_STREAMS, CLOCK_CASES = 1.0, 4, 32


class Grouping:
    def __init__(self, store: Store, roll_call: RollCall, group_by: Sequence[str]) -> None:
        self._store, self._roll_call, self._group_by = store, roll_call, group_by
        self._grouper, self._cursor, self._version = Grouper(group_by), Cursor("", 0), b""
        self._clocks_read: dict[str, float] = {}  # when each case's last was
        self._pruned = 0.0

    async def register(self) -> None:
        """Note where a store's grouping begins, so that an upgrade's old alarms page nobody."""
        now = await Feed(self._store).locate("now")
        await self._store.set_bookmark(START, str(now), only_new=True)

    async def run(self) -> None:
        """Group alarms and take roll calls, until either fails or another worker takes over."""
        await self.load()
        pause = await self._roll_call.take()  # so that the first incident has its suspects
        await until_one_ends(self._roll_call.repeat(pause), self._follow())

    async def _follow(self) -> None:
        while await self.step(READ_WAIT_SECONDS):
            pass

    async def load(self) -> None:
        records = await self._store.records(COLLECTION)
        start = records.get("cursor", b"").decode() or (await self._store.bookmarks()).get(START)
        self._cursor = Cursor.parse(start) if start else Cursor("", 0)
        self._version = records.get(VERSION, b"")
        self._grouper = await asyncio.to_thread(restored, records, self._group_by)
        self._count_open()

    def _count_open(self) -> None:
        cases = (each.facts for each in self._grouper.cases.values())
        self._roll_call.open_incidents = Counter(e.severity for e in cases if e.revision >= 0)

    async def step(self, wait: float) -> bool:
        """Work through a page of the feed. Return False if another worker has changed the state."""
        grouper = self._grouper
        # Clocks are read first, so that the page has every alarm from before those times.
        clocks = await self._read_clocks()
        page = await self._store.read_feed(self._cursor.position, PAGE_ENTRIES, wait)
        if page.epoch != self._cursor.epoch or page.newest < self._cursor.position:
            is_other = page.epoch != self._cursor.epoch
            self._cursor = Cursor(page.epoch, 0 if is_other else page.newest)
            return True
        grouper.populations = self._roll_call.populations
        if page.entries or grouper.cases:
            grouper.silences = await Silences(self._store).all()
        is_behind = not page.is_last
        if page.entries:
            self._cursor = Cursor(page.epoch, page.entries[-1].position)
        now = _heard(page.entries[-1]) if is_behind else time.time()
        clocks = {} if is_behind else clocks
        events, records = await asyncio.to_thread(self._advance, page.entries, clocks, now)
        self._count_open()
        if not (events or records or is_behind):
            return True
        expected, self._version = self._version, secrets.token_bytes(16)
        records |= {VERSION: self._version, "cursor": str(self._cursor).encode()}
        return await self._store.append(events, COLLECTION, records, expected)

    def _advance(
        self, entries: Sequence[Entry], clocks: dict[str, float], now: float
    ) -> tuple[list[Event], dict[str, bytes | None]]:
        """Run the grouper, and encode what has to be stored."""
        grouper = self._grouper
        for entry in entries:
            try:
                _take(grouper, entry.event, _heard(entry))
            except Exception:  # or one event would stop all paging
                log.exception("Cannot group %s", entry.event.alarm_id)
        for incident in clocks.keys() & grouper.cases.keys():
            grouper.cases[incident].advance_clock(clocks[incident], now)
        grouper.tick(now)
        if now > self._pruned + PRUNE_SECONDS:
            grouper.prune(now)
            self._pruned = now
        changes = grouper.take_changes()
        return _events_of(changes, self._cursor), changed_records(changes, grouper)

    async def _read_clocks(self) -> dict[str, float]:
        """Find the time that the streams of some open incidents have reached."""
        now, cases = time.time(), self._grouper.cases
        read = self._clocks_read = {each: self._clocks_read.get(each, 0.0) for each in cases}
        due = [
            each for each in sorted(read, key=read.__getitem__) if now > read[each] + CLOCK_SECONDS
        ]
        clocks = {}
        for incident in due[:CLOCK_CASES]:
            read[incident], times = now, []
            unwell = (each.stream for each in cases[incident] if each.ended is None)
            names = [*islice(unwell, CLOCK_STREAMS)] or islice(
                cases[incident].streams, CLOCK_STREAMS
            )
            for head in filter(None, await asyncio.gather(*map(self._store.head, names))):
                with suppress(*UNREADABLE):
                    times.append(read_progress(head).newest_time)
            if timed := [each for each in times if each != UNTIMED]:
                clocks[incident] = min(timed) / 1e6
        return clocks


def _heard(entry: Entry) -> float:
    """Date an entry. The store's clock may be ahead of this worker's."""
    return min(entry.position / 1e6, time.time())


def _take(grouper: Grouper, event: Event, heard: float) -> None:
    if event.stream == formats.MARKERS:
        if marker := formats.decode(MarkerRecord, event.body):
            grouper.mark(marker.to_marker(), heard)
    elif event.stream == formats.VERDICTS:
        if verdict := formats.decode(VerdictRecord, event.body):
            getattr(grouper, verdict.verdict)(verdict.subject, heard)
    elif alarm := live_alarm_in(event):
        grouper.hear(alarm, decode_context(event.body), heard)


def _events_of(changes: Changes, cursor: Cursor) -> list[Event]:
    events = []
    for incident, alarms in changes.joined.items():
        body = formats.encode(MembersRecord(alarms=alarms))
        events.append(
            Event(formats.members_scope(incident), f"{incident}+{cursor.position}", 0, body)
        )
    for each in changes.incidents:
        body = formats.encode(IncidentRecord.model_validate(each))
        events.append(Event(formats.INCIDENTS, each.id, each.revision, body))
    return events
