"""Tracks a subscription across reconnections. It does no I/O, so that both clients can share it."""

import json
import logging
from collections import OrderedDict
from collections.abc import Callable
from urllib.parse import urlencode

from websockets.exceptions import InvalidStatus

from henka.client.errors import refusal
from henka.client.steps import Server
from henka.formats.alarms import read_alarm
from henka.schema.alarms import SEVERITIES, Alarm, Severity, is_wanted
from henka.schema.incidents import Incident
from henka.schema.messages import AlarmMessage, IncidentMessage, Notice

log = logging.getLogger(__name__)

RECONNECT_SECONDS = 1.0
MAX_REMEMBERED_ALARMS = 10_000  # for dropping those that a failover delivers again

Message = AlarmMessage | IncidentMessage | Notice


class Subscription:
    """A subscriber's cursor in the feed, and the revisions that it has already received."""

    def __init__(self, server: Server, stream: str, after: str) -> None:
        self._server, self._stream, self._after = server, stream, after
        self._connected = False
        self._revisions: OrderedDict[str, int] = OrderedDict()

    @property
    def url(self) -> str:
        query = urlencode({"stream": self._stream, "after": self._after})
        return f"ws{self._server.url.removeprefix('http')}/v1/alarms/ws?{query}"

    def on_message(self, text: str | bytes) -> Message | None:
        """Parse a message, and advance the cursor.

        Return None for a duplicate, or for a type of message that this client does not know.
        """
        self._connected = self._server.has_answered = True
        fields = json.loads(text)
        self._after = fields.get("cursor", self._after)
        if fields["type"] == "gap":
            log.warning("Some alarms may be missing: the server no longer has them.")
        if fields["type"] in ("hello", "gap", "heartbeat"):
            return Notice.model_validate(fields)
        if fields["type"] == "incident":
            update = IncidentMessage.model_validate(fields)
            return update if self._is_new(update.incident) else None
        if fields["type"] not in ("alarm", "revision"):
            return None
        message = AlarmMessage.model_validate(fields | {"alarm": read_alarm(fields["alarm"])})
        return message if self._is_new(message.alarm) else None

    def _is_new(self, subject: Alarm | Incident) -> bool:
        if self._revisions.get(subject.id, -1) >= subject.revision:
            return False
        self._revisions[subject.id] = subject.revision
        if len(self._revisions) > MAX_REMEMBERED_ALARMS:
            self._revisions.popitem(last=False)
        return True

    def on_disconnect(self, error: Exception) -> None:
        """Handle a failed or lost connection. Raise unless reconnecting may help."""
        if isinstance(error, InvalidStatus) and error.response.status_code < 500:
            response = error.response
            if response.headers.get("content-type") == "application/problem+json":
                raise refusal(json.loads(response.body)) from None
            raise refusal({"status": response.status_code, "detail": str(error)}) from None
        if not (self._server.has_answered or isinstance(error, InvalidStatus)):
            raise self._server.unreachable(error) from None
        if self._connected:
            log.warning("Lost the server. Reconnecting, to resume where it left off.")
        self._connected = False


def alarm_picker(least: Severity, revisions: bool) -> Callable[[Message], Alarm | None]:
    """Make a function that gives a message's alarm, or None for a notice or an unwanted event."""
    if least not in SEVERITIES:
        raise ValueError(f"severity must be one of {', '.join(SEVERITIES)}")

    def pick(message: Message) -> Alarm | None:
        if isinstance(message, AlarmMessage) and is_wanted(message.alarm, least, revisions):
            return message.alarm
        return None

    return pick


def incident_in(message: Message) -> Incident | None:
    return message.incident if isinstance(message, IncidentMessage) else None
