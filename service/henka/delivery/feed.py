"""Reads the feed from the store, as events after a cursor or as a list of alarms."""

import time

from pydantic import BaseModel, Field

from henka.delivery.filters import AlarmFilter
from henka.delivery.messages import Cursor, ExpiredCursorError, FeedEvent
from henka.formats.alarms import decode_alarm
from henka.schema.alarms import NOTABLE, Alarm, first_reaches
from henka.schema.errors import NotFoundError
from henka.schema.messages import AlarmMessage
from henka.schema.names import Glob
from henka.store.protocol import Store

PAGE_ENTRIES = 1000  # in one read from the store
MAX_SCAN_PAGES = 100  # per request; a filter that matches little gives a short page with `next`
MAX_REJECTED_ALARMS = 10_000  # likewise, of those that had to be decoded to be left out
MAX_POSITION = 10**16  # later than any position in the feed


class EventPage(BaseModel):
    events: list[AlarmMessage]
    next: str = Field(description="The `after` of the next poll.")


class AlarmPage(BaseModel):
    alarms: list[Alarm]
    next: str | None = Field(description="The `after` of the next page, or null on the last.")


class Feed:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def locate(self, after: str) -> Cursor:
        """Resolve `now`, `oldest` or a cursor's text to a cursor."""
        if after not in ("now", "oldest"):
            return Cursor.parse(after)
        page = await self._store.read_feed(0, 0)
        return Cursor(page.epoch, page.newest if after == "now" else page.trimmed)

    async def read(self, after: Cursor, wait: float = 0.0) -> tuple[Cursor, list[FeedEvent]]:
        """Read the next events. Return the cursor that they follow, and the events.

        That cursor is `after`, unless a failover or a restored backup has rolled the feed back to
        an earlier position. Raise `ExpiredCursorError` if events after it may be gone.
        """
        page = await self._store.read_feed(after.position, PAGE_ENTRIES, wait)
        if after.epoch != page.epoch or after.position < page.trimmed:
            raise ExpiredCursorError(Cursor(page.epoch, page.trimmed))
        events = [FeedEvent.of(page.epoch, entry) for entry in page.entries]
        return min(after, Cursor(page.epoch, page.newest)), events

    async def poll(self, glob: Glob, after: str, limit: int) -> EventPage:
        """Return up to `limit` events of the matching streams, and the cursor for the next poll."""
        cursor = await self.locate(after)
        found: list[AlarmMessage] = []
        for _ in range(MAX_SCAN_PAGES):
            try:
                cursor, events = await self.read(cursor)
            except ExpiredCursorError as error:
                if after != "oldest" or found:
                    raise
                cursor = error.oldest  # the feed was trimmed after `oldest` was resolved
                continue
            for event in events:
                cursor = event.cursor
                if event.message and glob.matches(event.stream):
                    found.append(event.message)
                    if len(found) == limit:
                        return EventPage(events=found, next=str(cursor))
            if len(events) < PAGE_ENTRIES:
                break
        return EventPage(events=found, next=str(cursor))

    async def recent_live_alarms(self, glob: Glob, seconds: float) -> list[tuple[float, Alarm]]:
        """List the alarms of the last `seconds`, except backfilled ones.

        Each is as it was when it became notable, or else as first raised, so that later revisions
        do not change it. It comes with the Unix time of that event, and the oldest is first.
        """
        position = int((time.time() - seconds) * 1e6)
        found: dict[str, tuple[float, Alarm]] = {}
        for _ in range(MAX_SCAN_PAGES):
            entries = (await self._store.read_feed(position, PAGE_ENTRIES)).entries
            for entry in entries:
                position, event = entry.position, entry.event
                alarm = decode_alarm(event.body) if glob.matches(event.stream) else None
                if not alarm or alarm.backfill:
                    continue
                if not alarm.revision or first_reaches(alarm, NOTABLE):
                    found[alarm.id] = position / 1e6, alarm
            if len(entries) < PAGE_ENTRIES:
                break
        return sorted(found.values(), key=lambda each: each[0])

    async def alarm(self, alarm_id: str) -> Alarm:
        event = await self._store.alarm(alarm_id)
        if not (event and (alarm := decode_alarm(event.body))):
            raise NotFoundError("there is no alarm with this id, or it has expired")
        return alarm

    async def alarms(self, query: AlarmFilter, after: str | None, limit: int) -> AlarmPage:
        """List a page of the alarms that pass a filter, newest first, each as last revised."""
        epoch = (await self.locate("now")).epoch
        before = Cursor.parse(after).position if after else MAX_POSITION
        found: list[Alarm] = []
        glob, rejected = query.glob, 0
        for _ in range(MAX_SCAN_PAGES):
            entries = await self._store.alarms(glob.only, before, PAGE_ENTRIES)
            for entry in entries:
                if glob.matches(entry.event.stream) and (alarm := decode_alarm(entry.event.body)):
                    if not query.admits(alarm, entry.position):
                        rejected += 1
                    elif len(found) == limit:
                        return AlarmPage(alarms=found, next=str(Cursor(epoch, before)))
                    else:
                        found.append(alarm)
                before = entry.position
            if len(entries) < PAGE_ENTRIES or before < query.first_position:
                return AlarmPage(alarms=found, next=None)
            if rejected >= MAX_REJECTED_ALARMS:
                break
        return AlarmPage(alarms=found, next=str(Cursor(epoch, before)))
