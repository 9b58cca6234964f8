"""The feed's cursors and messages."""

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

from pydantic import BaseModel, Field

from henka.schema.alarms import Alarm
from henka.schema.errors import InvalidInputError
from henka.store.protocol import Entry


class Cursor(NamedTuple):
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
    """Events after the cursor may be gone. Those after `oldest` are all there."""

    def __init__(self, oldest: Cursor) -> None:
        super().__init__(
            "the cursor has expired or is from another store, so events may be missing"
        )
        self.oldest = oldest


class AlarmMessage(BaseModel):
    """A new alarm, or a better estimate that replaces the alarm of the same id."""

    type: Literal["alarm", "revision"]
    cursor: str
    alarm: Alarm


class Notice(BaseModel):
    """`hello` comes first, `gap` says that events may be lost, `heartbeat` fills a silence."""

    type: Literal["hello", "gap", "heartbeat"]
    cursor: str = Field(description="Resume after this.")


def notice(kind: Literal["hello", "gap", "heartbeat"], cursor: Cursor) -> str:
    return Notice(type=kind, cursor=str(cursor)).model_dump_json()


@dataclass(frozen=True, slots=True)
class Encoded:
    """An `AlarmMessage` as JSON, made once for all subscribers."""

    cursor: Cursor
    stream: str
    text: str

    @classmethod
    def of(cls, epoch: str, entry: Entry) -> Self:
        cursor, event = Cursor(epoch, entry.position), entry.event
        kind = "revision" if event.revision else "alarm"
        text = f'{{"type":"{kind}","cursor":"{cursor}","alarm":{event.body.decode()}}}'
        return cls(cursor, event.stream, text)


def link_to(public_url: str, alarm_id: str) -> str:
    """The alarm on the web page."""
    return f"{public_url}/#/alarms/{alarm_id}"
