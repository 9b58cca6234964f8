"""Reads incidents and markers from the store, and passes people's verdicts to the grouper."""

import asyncio
import secrets
import time
from typing import Literal

from pydantic import BaseModel, Field

from henka.delivery.feed import MAX_POSITION, SCAN_STEP, Feed
from henka.delivery.filters import IncidentFilter
from henka.formats import incidents as formats
from henka.formats.alarms import decode_alarm
from henka.formats.incidents import MarkerRecord, MembersRecord, VerdictRecord
from henka.schema.alarms import Alarm
from henka.schema.errors import BusyError, InvalidInputError, NotFoundError
from henka.schema.incidents import Incident, Marker
from henka.store.protocol import Entry, Event, Store

PAGE_INCIDENTS = 10  # in one read, as each may list a hundred alarms
CONCURRENT_READS = 8  # of alarms, from the store
VERDICT_SECONDS, POLL_SECONDS = 10.0, 0.05  # long enough for another worker to take over grouping
_NEXT = Field(description="The `after` of the next page, or null on the last.")


class IncidentPage(BaseModel):
    incidents: list[Incident]
    next: str | None = _NEXT


class MarkerPage(BaseModel):
    markers: list[Marker]
    next: str | None = _NEXT


class MemberPage(BaseModel):
    alarms: list[Alarm]
    next: str | None = _NEXT


class Incidents:
    def __init__(self, store: Store) -> None:
        self._store, self._feed = store, Feed(store)

    async def get(self, incident_id: str) -> Incident:
        event = await self._store.alarm(incident_id)
        if not (event and (incident := formats.decode_incident(event.body))):
            raise NotFoundError("there is no incident with this id, or it has expired")
        return incident

    async def page(self, query: IncidentFilter, after: str, limit: int) -> IncidentPage:
        """List the incidents that pass a filter, newest first, each as last revised."""

        def admitted(entry: Entry) -> Incident | None:
            incident = formats.decode_incident(entry.event.body)
            return incident if incident and query.admits(incident) else None

        found, after_next = await self._feed.scan(
            formats.INCIDENTS, admitted, after, limit, query.first_position, PAGE_INCIDENTS
        )
        return IncidentPage(incidents=found, next=after_next)

    async def alarms(self, incident_id: str, after: str, limit: int) -> MemberPage:
        """List an incident's alarms in the order in which they joined, each as last revised."""
        if not (after or "0").isdecimal():
            raise InvalidInputError("after", "is not a `next` that this route gave out")
        await self.get(incident_id)
        ids: list[str] = []
        before, start = MAX_POSITION, int(after or 0)
        while entries := await self._store.alarms(
            formats.members_scope(incident_id), before, SCAN_STEP
        ):
            for entry in entries:
                record = formats.decode(MembersRecord, entry.event.body)
                ids += reversed(record.alarms) if record else ()
            before = entries[-1].position
        wanted = ids[::-1][start : start + limit]
        alarms = []
        for first in range(0, len(wanted), CONCURRENT_READS):
            reads = map(self._store.alarm, wanted[first : first + CONCURRENT_READS])
            events = filter(None, await asyncio.gather(*reads))
            alarms += [alarm for each in events if (alarm := decode_alarm(each.body))]
        return MemberPage(
            alarms=alarms, next=str(start + limit) if start + limit < len(ids) else None
        )

    async def rule(self, verdict: Literal["acknowledge", "resolve"], incident_id: str) -> Incident:
        """Acknowledge or resolve an incident, and return it once the grouper has done that."""
        deadline, is_sent = time.monotonic() + VERDICT_SECONDS, False
        while (incident := await self.get(incident_id)).status == "open":
            if verdict == "acknowledge" and incident.acknowledged:
                break
            if not is_sent:
                await self.tell(VerdictRecord(verdict=verdict, subject=incident_id))
                is_sent = True
            elif time.monotonic() > deadline:
                raise BusyError("the verdict is recorded, but grouping is behind")
            await asyncio.sleep(POLL_SECONDS)
        return incident

    async def tell(self, verdict: VerdictRecord) -> None:
        event = Event(formats.VERDICTS, f"v{secrets.token_hex(8)}", 0, formats.encode(verdict))
        await self._store.append([event])

    async def mark(self, marker: Marker) -> Marker:
        """Record a marker, unless there is one of its id. Return the one that is stored."""
        body = formats.encode(MarkerRecord.model_validate(marker))
        await self._store.append([Event(formats.MARKERS, marker.id, 0, body)])
        stored = await self._store.alarm(marker.id)
        record = stored and formats.decode(MarkerRecord, stored.body)
        return record.to_marker() if record else marker

    async def markers(self, query: IncidentFilter, after: str, limit: int) -> MarkerPage:
        """List the markers that pass a filter's times and labels, the last recorded first."""

        def admitted(entry: Entry) -> Marker | None:
            record = formats.decode(MarkerRecord, entry.event.body)
            marker = record.to_marker() if record else None
            return marker if marker and query.admits_marker(marker) else None

        found, after_next = await self._feed.scan(
            formats.MARKERS, admitted, after, limit, 0, SCAN_STEP
        )
        return MarkerPage(markers=found, next=after_next)
