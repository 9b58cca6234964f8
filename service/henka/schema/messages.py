"""The feed's messages, in the form that subscribers and pollers receive."""

from typing import Literal

from pydantic import BaseModel, Field

from henka.schema.alarms import Alarm
from henka.schema.incidents import Incident


class AlarmMessage(BaseModel):
    """A new alarm, or a better estimate that replaces the alarm of the same id."""

    type: Literal["alarm", "revision"]
    cursor: str
    alarm: Alarm


class IncidentMessage(BaseModel):
    """A new incident, or a revision that replaces the incident of the same id."""

    type: Literal["incident"]
    cursor: str
    incident: Incident


class Notice(BaseModel):
    """`hello` comes first, `gap` says that events may be lost, `heartbeat` fills a silence."""

    type: Literal["hello", "gap", "heartbeat"]
    cursor: str = Field(description="Resume after this.")
