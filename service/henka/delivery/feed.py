"""Reading the feed from the store: by cursor for pollers, and alarm by alarm."""

import time

from pydantic import BaseModel, Field

from henka.delivery.messages import Cursor, ExpiredCursorError, FeedEvent
from henka.formats.alarms import decode_alarm
from henka.schema.alarms import Alarm
from henka.schema.errors import NotFoundError
from henka.schema.messages import AlarmMessage
from henka.schema.names import Glob
from henka.store.protocol import Store

PAGE = 1000
SCAN_PAGES = 100  # a filter that finds little gives a short page with `next`
END_OF_TIME = 10**16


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
        """The cursor for `now`, `oldest`, or a cursor's text."""
        if after not in ("now", "oldest"):
            return Cursor.parse(after)
        page = await self._store.read_feed(0, 0)
        return Cursor(page.epoch, page.newest if after == "now" else page.trimmed)

    async def read(self, after: Cursor, wait: float = 0.0) -> tuple[Cursor, list[FeedEvent]]:
        """The next events, and the cursor that they follow.

        That is `after`, unless a failover or a restored backup has undone the events up to it.
        """
        page = await self._store.read_feed(after.position, PAGE, wait)
        if after.epoch != page.epoch or after.position < page.trimmed:
            raise ExpiredCursorError(Cursor(page.epoch, page.trimmed))
        events = [FeedEvent.of(page.epoch, entry) for entry in page.entries]
        return min(after, Cursor(page.epoch, page.newest)), events

    async def poll(self, glob: Glob, after: str, limit: int) -> EventPage:
        cursor = await self.locate(after)
        found: list[AlarmMessage] = []
        for _ in range(SCAN_PAGES):
            try:
                cursor, events = await self.read(cursor)
            except ExpiredCursorError as error:
                if after != "oldest" or found:
                    raise
                cursor = error.oldest  # it moved on since it was located
                continue
            for event in events:
                cursor = event.cursor
                if event.message and glob.matches(event.stream):
                    found.append(event.message)
                    if len(found) == limit:
                        return EventPage(events=found, next=str(cursor))
            if len(events) < PAGE:
                break
        return EventPage(events=found, next=str(cursor))

    async def pageable(self, glob: Glob, seconds: float) -> list[tuple[float, Alarm]]:
        """The alarms of the last seconds but backfilled ones, as first raised and with when."""
        position = int((time.time() - seconds) * 1e6)
        found: list[tuple[float, Alarm]] = []
        for _ in range(SCAN_PAGES):
            entries = (await self._store.read_feed(position, PAGE)).entries
            for entry in entries:
                position, event = entry.position, entry.event
                if not event.revision and glob.matches(event.stream):
                    alarm = decode_alarm(event.body)
                    found += [(position / 1e6, alarm)] if alarm and not alarm.backfill else []
            if len(entries) < PAGE:
                break
        return found

    async def alarm(self, alarm_id: str) -> Alarm:
        event = await self._store.alarm(alarm_id)
        if not (event and (alarm := decode_alarm(event.body))):
            raise NotFoundError("there is no alarm with this id, or it has expired")
        return alarm

    async def alarms(self, glob: Glob, after: str | None, limit: int) -> AlarmPage:
        """Each alarm once, as last revised, newest first."""
        epoch = (await self.locate("now")).epoch
        before = Cursor.parse(after).position if after else END_OF_TIME
        found: list[Alarm] = []
        for _ in range(SCAN_PAGES):
            entries = await self._store.alarms(glob.only, before, PAGE)
            for entry in entries:
                if glob.matches(entry.event.stream) and (alarm := decode_alarm(entry.event.body)):
                    if len(found) == limit:
                        return AlarmPage(alarms=found, next=str(Cursor(epoch, before)))
                    found.append(alarm)
                before = entry.position
            if len(entries) < PAGE:
                return AlarmPage(alarms=found, next=None)
        return AlarmPage(alarms=found, next=str(Cursor(epoch, before)))
