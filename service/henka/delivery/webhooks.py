"""Sends the feed to a webhook, in order and at least once.

The worker that holds a webhook's lease sends. The stored cursor passes an event only once it is
taken or set aside, so a worker that takes over resends whatever is not known to have arrived.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import TypeVar

import httpx2
from pydantic import BaseModel, Field
from pydantic_core import to_json

from henka.delivery import announcements, payloads
from henka.delivery.announcements import Alert, Announcement
from henka.delivery.endpoints import Endpoint
from henka.delivery.feed import Feed
from henka.delivery.hub import Hub
from henka.delivery.messages import Cursor, FeedEvent, link_to, link_to_incident
from henka.delivery.payloads import News
from henka.delivery.sender import Sender
from henka.delivery.silences import Silences
from henka.delivery.upkeep import until_one_ends
from henka.incidents.silences import is_silenced
from henka.schema.alarms import Alarm, first_reaches
from henka.schema.incidents import Incident
from henka.schema.messages import AlarmMessage, IncidentMessage
from henka.store.protocol import Entry, Store

log = logging.getLogger(__name__)

MAX_SET_ASIDE = 1000
_INCIDENT, _ASIDE = "incident ", "aside "  # they begin the keys of a webhook's records

M = TypeVar("M", bound=BaseModel)


class SetAside(BaseModel, frozen=True):
    """An event that a receiver refused."""

    cursor: str
    id: str = Field(description="Of the alarm or the incident.")
    revision: int
    status: int = Field(description="Of the receiver's answer.")
    time: datetime
    final: bool = Field(description="Whether it was refused again after another event was taken.")


class WebhookView(BaseModel, title="Webhook"):
    name: str
    format: str
    events: str
    lag_seconds: float = Field(description="The age of the oldest event that waits.")
    set_aside: list[SetAside]


class Webhook:
    def __init__(
        self, endpoint: Endpoint, store: Store, hub: Hub, public_url: str, group_by: Sequence[str]
    ) -> None:
        self.name, self.key = endpoint.name, f"webhook {endpoint.name}"
        self._endpoint, self._store, self._hub = endpoint, store, hub
        self._public_url, self._group_by = public_url, group_by
        # Copies of its records, while this worker sends.
        self._announced: dict[str, Announcement] = {}
        self._aside: dict[str, SetAside] = {}

    async def register(self) -> None:
        """Store a cursor for a new webhook, so that it gets the events from now on."""
        now = await Feed(self._store).locate("now")
        await self._store.set_bookmark(self.key, str(now), only_new=True)

    async def view(self) -> WebhookView:
        waiting = (await self._store.read_feed((await self._cursor()).position, 1)).entries
        aside = _parsed(await self._store.records(self.key), _ASIDE, SetAside)
        return WebhookView(
            name=self.name,
            format=self._endpoint.format,
            events=self._endpoint.subject,
            lag_seconds=max(time.time() - waiting[0].position / 1e6, 0.0) if waiting else 0.0,
            set_aside=list(aside.values()),
        )

    async def run(self) -> None:
        records = await self._store.records(self.key)
        self._announced = _parsed(records, _INCIDENT, Announcement)
        self._aside = _parsed(records, _ASIDE, SetAside)
        async with httpx2.AsyncClient(timeout=None) as http:
            sender, turn = Sender(self._endpoint, http), asyncio.Lock()
            await until_one_ends(self._send_all(sender, turn), self._resend_alerts(sender, turn))

    async def _cursor(self) -> Cursor:
        if text := (await self._store.bookmarks()).get(self.key):
            return Cursor.parse(text)
        return await Feed(self._store).locate("oldest")  # the store was emptied since `register`

    async def _send_all(self, sender: Sender, turn: asyncio.Lock) -> None:
        async with turn:  # a restart may have brought the right credential
            await self._retry_set_aside(sender, is_last_try=False)
        stored = await self._cursor()
        async for cursor, events, is_gap in self._hub.pages(stored):
            if is_gap:
                log.warning("Webhook %s may have missed events that expired", self.name)
            for event in events:
                async with turn:
                    is_taken = await self._handle(sender, event)
                    if is_taken is not None:
                        await self._store.set_bookmark(self.key, str(stored := event.cursor))
                    if is_taken:
                        await self._retry_set_aside(sender, is_last_try=True)
            if cursor != stored:
                await self._store.set_bookmark(self.key, str(stored := cursor))

    async def _handle(self, sender: Sender, event: FeedEvent) -> bool | None:
        """Send an event if it is wanted. Return whether it was taken, or None if not sent."""
        message, subject = event.message, self._endpoint.subject
        if isinstance(message, AlarmMessage) and subject == "alarms":
            return await self._send_alarm(sender, event.cursor, message.alarm)
        if isinstance(message, IncidentMessage) and subject == "incidents":
            return await self._send_incident(sender, event.cursor, message.incident)
        return None

    async def _send_alarm(self, sender: Sender, cursor: Cursor, alarm: Alarm) -> bool | None:
        endpoint, link = self._endpoint, link_to(self._public_url, alarm.id)
        if not endpoint.wants(alarm):
            return None
        if is_silenced(await Silences(self._store).all(), alarm, cursor.position / 1e6):
            return None
        is_new = first_reaches(alarm, endpoint.min_severity)  # to this receiver, even in a revision
        kind = "alarm.raised" if is_new else "alarm.revised"
        body = (
            payloads.slack_alarm(alarm, is_new, link)
            if endpoint.format == "slack"
            else payloads.standard(kind, alarm, link, cursor.position)
        )
        return await self._post(sender, cursor, alarm, lambda: to_json(body))

    async def _send_incident(
        self, sender: Sender, cursor: Cursor, incident: Incident
    ) -> bool | None:
        known, link = self._announced.get(incident.id), link_to_incident(self._public_url, incident)
        if (news := announcements.news_for(self._endpoint, incident, known)) is None:
            return None
        alerts: tuple[Alert, ...] = ()
        if self._endpoint.format == "alertmanager":
            latest = Alert(
                labels=payloads.alert_labels(incident, self._group_by),
                annotations=payloads.alert_annotations(incident, link),
                started=cursor.position / 1e6,
            )
            alerts = announcements.alerts_after(known, news, latest)

        def body() -> bytes:
            return _alerts_body(alerts) if alerts else self._body(incident, news, link, cursor)

        if is_taken := await self._post(sender, cursor, incident, body):
            told = Announcement(
                revision=incident.revision,
                escalations=incident.escalations
                if not known or news == "worse"
                else known.escalations,
                acknowledged=incident.acknowledged,
                is_resolved=news == "resolved",
                alerts=alerts,
            )
            is_kept = alerts or not told.is_resolved
            await self._record(self._announced, _INCIDENT, incident.id, told if is_kept else None)
        return is_taken

    def _body(self, incident: Incident, news: News, link: str, cursor: Cursor) -> bytes:
        if self._endpoint.format == "slack":
            return to_json(payloads.slack_incident(incident, news, link))
        if self._endpoint.format == "pagerduty":
            return to_json(payloads.pagerduty(incident, news, link, self._endpoint.routing_key))
        kind = f"incident.{news if news in ('opened', 'resolved') else 'updated'}"
        return to_json(payloads.standard(kind, incident, link, cursor.position))

    async def _resend_alerts(self, sender: Sender, turn: asyncio.Lock) -> None:
        """Keep an Alertmanager's alerts alive, and repeat for a while that they have ended."""
        while True:
            async with turn:
                if alerts := [each for told in self._announced.values() for each in told.alerts]:
                    await sender.post("alerts", lambda: _alerts_body(alerts), may_fail=True)
                old = time.time() - announcements.RESEND_ENDED_SECONDS
                for incident, told in list(self._announced.items()):
                    if told.is_resolved and all((each.ended or 0) < old for each in told.alerts):
                        await self._record(self._announced, _INCIDENT, incident, None)
            await asyncio.sleep(announcements.RESEND_SECONDS)

    async def _post(
        self, sender: Sender, cursor: Cursor, subject: Alarm | Incident, body: Callable[[], bytes]
    ) -> bool:
        """Post an event, or set it aside if it is refused. When there is no room, keep trying."""
        key, aside = str(cursor), self._aside
        is_full = len(aside) >= MAX_SET_ASIDE and key not in aside
        oldest = next((each for each in aside if aside[each].final), None) if is_full else None
        has_room = bool(oldest) or not is_full
        status = await sender.post(f"{subject.id}-{subject.revision}", body, may_fail=has_room)
        if status is not None:
            if oldest:
                await self._record(aside, _ASIDE, oldest, None)
            log.warning(
                "Webhook %s refused %s (%d), which is set aside", self.name, subject.id, status
            )
            refused = SetAside(
                cursor=key,
                id=subject.id,
                revision=subject.revision,
                status=status,
                time=datetime.now(UTC),
                final=False,
            )
            await self._record(aside, _ASIDE, key, refused)
        return status is None

    async def _retry_set_aside(self, sender: Sender, is_last_try: bool) -> None:
        """Offer again what was refused, since the cause may have been the receiver's settings.

        An incident is offered as it is now, so that none opens after it has resolved.
        """
        for key, refused in list(self._aside.items()):
            if refused.final:
                continue
            cursor = Cursor.parse(key)
            if self._endpoint.subject == "incidents":
                event = await self._store.alarm(refused.id)
            else:
                entries = (await self._store.read_feed(cursor.position - 1, 1)).entries
                event = next((e.event for e in entries if e.position == cursor.position), None)
            again = event and FeedEvent.of(cursor.epoch, Entry(cursor.position, event))
            if not again or await self._handle(sender, again) is not False:
                await self._record(self._aside, _ASIDE, key, None)
            elif is_last_try:
                final = self._aside[key].model_copy(update={"final": True})
                await self._record(self._aside, _ASIDE, key, final)

    async def _record(self, held: dict[str, M], prefix: str, key: str, value: M | None) -> None:
        """Set or remove a record, in the store and in its copy `held`."""
        data = value.model_dump_json().encode() if value else None
        await self._store.append((), self.key, {prefix + key: data})
        if value:
            held[key] = value
        else:
            held.pop(key, None)


def _parsed(records: dict[str, bytes], prefix: str, kind: type[M]) -> dict[str, M]:
    return {
        key.removeprefix(prefix): kind.model_validate_json(data)
        for key, data in sorted(records.items())
        if key.startswith(prefix)
    }


def _alerts_body(alerts: Sequence[Alert]) -> bytes:
    return to_json([each.to_json(time.time()) for each in alerts])
