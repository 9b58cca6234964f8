"""Reads the feed from the store, as events after a cursor or as a list of alarms."""

from collections.abc import Callable
from typing import TypeVar

from pydantic import BaseModel, Field

from henka.delivery.filters import AlarmFilter
from henka.delivery.messages import Cursor, ExpiredCursorError, FeedEvent
from henka.formats.alarms import decode_alarm, excerpt_in
from henka.formats.excerpts import Excerpt
from henka.formats.incidents import is_of_stream
from henka.schema.alarms import Alarm
from henka.schema.errors import NotFoundError
from henka.schema.messages import AlarmMessage, IncidentMessage
from henka.schema.names import Glob
from henka.store.protocol import Entry, Store
from henka.turns import in_turns

PAGE_ENTRIES = 1000  # in one read of the feed, unless they are large
SCAN_STEP = 100  # entries in one read of a list
# A request's page ends early, with a `next`, once it has looked at so many entries, has decoded so
# many only to leave them out, or holds so many stored bytes.
MAX_SCANNED, MAX_REJECTED, MAX_PAGE_BYTES = 100_000, 10_000, 2**23
MAX_POSITION = 10**16  # later than any position in the feed

T = TypeVar("T")


class EventPage(BaseModel):
    events: list[AlarmMessage | IncidentMessage]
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
        events = [FeedEvent.of(page.epoch, entry) async for entry in in_turns(page.entries)]
        return min(after, Cursor(page.epoch, page.newest)), events

    async def poll(self, glob: Glob, after: str, limit: int) -> EventPage:
        """Return up to `limit` events of the matching streams, and the cursor for the next poll."""
        cursor = await self.locate(after)
        found: list[AlarmMessage | IncidentMessage] = []
        scanned, room = 0, MAX_PAGE_BYTES
        while scanned < MAX_SCANNED:
            try:
                cursor, events = await self.read(cursor)
            except ExpiredCursorError as error:
                if after != "oldest" or found:
                    raise
                cursor = error.oldest  # the feed was trimmed after `oldest` was resolved
                continue
            for event in events:
                cursor = event.cursor
                if event.message and event.concerns(glob):
                    found.append(event.message)
                    if len(found) == limit or (room := room - len(event.text)) <= 0:
                        return EventPage(events=found, next=str(cursor))
            if not events:
                break
            scanned += len(events)
        return EventPage(events=found, next=str(cursor))

    async def alarm(self, alarm_id: str) -> Alarm:
        return (await self._alarm_and_event(alarm_id))[0]

    async def excerpt(self, alarm_id: str) -> Excerpt:
        alarm, event = await self._alarm_and_event(alarm_id)
        if not (text := excerpt_in(event)):
            raise NotFoundError("an earlier release raised this alarm, and kept no excerpt")
        return Excerpt.of(alarm, text)

    async def _alarm_and_event(self, alarm_id: str) -> tuple[Alarm, bytes]:
        event = await self._store.alarm(alarm_id)
        if not (event and (alarm := decode_alarm(event.body))):
            raise NotFoundError("there is no alarm with this id, or it has expired")
        return alarm, event.body

    async def alarms(self, query: AlarmFilter, after: str | None, limit: int) -> AlarmPage:
        """List a page of the alarms that pass a filter, newest first, each as last revised."""
        glob = query.glob

        def admitted(entry: Entry) -> Alarm | None:
            alarm = decode_alarm(entry.event.body)
            return alarm if alarm and query.admits(alarm, entry.position) else None

        def is_candidate(scope: str) -> bool:
            return is_of_stream(scope) and glob.matches(scope)

        found, after = await self.scan(
            glob.only,
            admitted,
            after,
            limit,
            query.first_position,
            SCAN_STEP,
            is_candidate=is_candidate,
        )
        return AlarmPage(alarms=found, next=after)

    async def scan(
        self,
        scope: str | None,
        admitted: Callable[[Entry], T | None],
        after: str | None,
        limit: int,
        first_position: int,
        step: int,
        *,
        is_candidate: Callable[[str], bool] = lambda _: True,
    ) -> tuple[list[T], str | None]:
        """Go back through the latest events of a stream or scope, or of all, `step` at a time.

        Return up to `limit` of what `admitted` makes of them, and the `after` of the next page.
        """
        epoch = (await self.locate("now")).epoch
        before = Cursor.parse(after).position if after else MAX_POSITION
        found: list[T] = []
        scanned, rejected, room = 0, 0, MAX_PAGE_BYTES
        while scanned < MAX_SCANNED and rejected < MAX_REJECTED:
            entries = await self._store.alarms(scope, before, step)
            async for entry in in_turns(entries):
                if is_candidate(entry.event.stream):
                    if (item := admitted(entry)) is None:
                        rejected += 1
                    elif len(found) == limit or room <= 0:
                        return found, str(Cursor(epoch, before))
                    else:
                        found.append(item)
                        room -= len(entry.event.body)
                before = entry.position
            if len(entries) < step or before < first_position:
                return found, None
            scanned += step
        return found, str(Cursor(epoch, before))
