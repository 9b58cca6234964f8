"""The feed's cursors and messages."""

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

from henka.formats.alarms import decode_alarm
from henka.schema.errors import InvalidInputError
from henka.schema.messages import AlarmMessage, Notice
from henka.store.protocol import Entry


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
    stream: str
    message: AlarmMessage | None  # None for an event that this release cannot read
    text: str  # the message as JSON

    @classmethod
    def of(cls, epoch: str, entry: Entry) -> Self:
        cursor, event = Cursor(epoch, entry.position), entry.event
        if (alarm := decode_alarm(event.body)) is None:
            return cls(cursor, event.stream, None, "")
        kind: Literal["alarm", "revision"] = "revision" if event.revision else "alarm"
        message = AlarmMessage(type=kind, cursor=str(cursor), alarm=alarm)
        return cls(cursor, event.stream, message, message.model_dump_json())


def link_to(public_url: str, alarm_id: str) -> str:
    """Return the URL of an alarm on the web page."""
    return f"{public_url}/#/alarms/{alarm_id}"
