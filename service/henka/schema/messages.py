"""The feed's messages, in the form that subscribers and pollers receive."""

from typing import Literal

from pydantic import BaseModel, Field

from henka.schema.alarms import Alarm


class AlarmMessage(BaseModel):
    """A new alarm, or a better estimate that replaces the alarm of the same id."""

    type: Literal["alarm", "revision"]
    cursor: str
    alarm: Alarm


class Notice(BaseModel):
    """`hello` comes first, `gap` says that events may be lost, `heartbeat` fills a silence."""

    type: Literal["hello", "gap", "heartbeat"]
    cursor: str = Field(description="Resume after this.")
