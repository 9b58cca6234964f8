"""The feed's cursors and messages."""

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

from henka.formats.alarms import decode_alarm, is_backfill
from henka.formats.incidents import INCIDENTS, decode_incident, is_of_stream
from henka.schema.alarms import Alarm
from henka.schema.errors import InvalidInputError
from henka.schema.incidents import Incident
from henka.schema.messages import AlarmMessage, IncidentMessage, Notice
from henka.schema.names import Glob
from henka.store.protocol import Entry, Event


class Cursor(NamedTuple):
    """A position in the feed, with the epoch that identifies the feed."""

    epoch: str
    position: int

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (match := re.fullmatch(r"([0-9a-f]{8})-([0-9]{1,16})", text)):
            raise InvalidInputError("after", "is not a cursor that this API gave out")
        return cls(match[1], int(match[2]))

    def __str__(self) -> str:
        return f"{self.epoch}-{self.position}"


class ExpiredCursorError(Exception):
    """Events after the cursor may be gone. All those after `oldest` are still in the feed."""

    def __init__(self, oldest: Cursor) -> None:
        super().__init__(
            "the cursor has expired or is from another store, so events may be missing"
        )
        self.oldest = oldest


def notice(kind: Literal["hello", "gap", "heartbeat"], cursor: Cursor) -> str:
    return Notice(type=kind, cursor=str(cursor)).model_dump_json()


@dataclass(frozen=True, slots=True)
class FeedEvent:
    """An entry of the feed, decoded once for all subscribers."""

    cursor: Cursor
    message: AlarmMessage | IncidentMessage | None  # None for any other event
    text: str  # the message as JSON

    @classmethod
    def of(cls, epoch: str, entry: Entry) -> Self:
        cursor, event = Cursor(epoch, entry.position), entry.event
        message: AlarmMessage | IncidentMessage
        if event.stream == INCIDENTS and (incident := decode_incident(event.body)):
            message = IncidentMessage(type="incident", cursor=str(cursor), incident=incident)
        elif is_of_stream(event.stream) and (alarm := decode_alarm(event.body)):
            kind: Literal["alarm", "revision"] = "revision" if event.revision else "alarm"
            message = AlarmMessage(type=kind, cursor=str(cursor), alarm=alarm)
        else:
            return cls(cursor, None, "")
        return cls(cursor, message, message.model_dump_json())

    def concerns(self, glob: Glob) -> bool:
        """Tell whether it is an alarm of a matching stream, or an incident that lists one."""
        if isinstance(self.message, IncidentMessage):
            return any(glob.matches(each.stream or "") for each in self.message.incident.alarms)
        return self.message is not None and glob.matches(self.message.alarm.stream or "")


def live_alarm_in(event: Event) -> Alarm | None:
    """Read an event if it is an alarm or a revision, and no backfill."""
    is_live = is_of_stream(event.stream) and not is_backfill(event.body)
    return decode_alarm(event.body) if is_live else None


def link_to(public_url: str, alarm_id: str) -> str:
    """Return the URL of an alarm on the web page."""
    return f"{public_url}/#/alarms/{alarm_id}"


def link_to_incident(public_url: str, incident: Incident) -> str:
    """Return the URL of an incident on the web page."""
    return f"{public_url}/#/incidents/{incident.id}"
