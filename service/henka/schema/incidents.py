"""Incidents, and what people tell Henka about them, as users see them."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from henka.schema.alarms import Alarm, Severity

Status = Literal["open", "resolved"]
Resolution = Literal["recovered", "settled", "manual"]
MAX_LISTED_ALARMS = 100


class _View(BaseModel):
    model_config = ConfigDict(frozen=True, json_schema_serialization_defaults_required=True)


class Marker(_View):
    """A deploy, or another event that may explain an incident."""

    id: str
    text: str
    time: datetime
    labels: dict[str, str] = Field(default={}, description="Of the streams that it concerns.")


class Silence(_View):
    """A span of time in which the matching streams page nobody."""

    id: str
    match: str = Field(description="A selector of streams.")
    starts: datetime
    ends: datetime
    comment: str = ""


class Suspect(_View):
    """A label's value that sets an incident's streams apart from the others."""

    label: str
    value: str
    score: float = Field(description="From 0 to 1, which is for exactly the incident's streams.")


class Incident(_View):
    id: str = Field(description="Stable across revisions.")
    revision: int = Field(description="0 when opened. Keep the highest for each id.")
    status: Status
    resolution: Resolution | None = Field(description="Null while it is open.")
    severity: Severity = Field(description="Its worst alarm's, and at least `warning`.")
    title: str = Field(description="One sentence for a pager.")
    onset_time: datetime | None = Field(description="Null only for a table without times.")
    opened_time: datetime | None
    resolved_time: datetime | None
    labels: dict[str, str] = Field(description="What all its streams share.")
    stream_count: int
    alarm_count: int
    alarms: list[Alarm] = Field(description="The most telling first, and at most 100.")
    suspects: list[Suspect] = Field(description="The best first.")
    markers: list[Marker] = Field(description="Those just before its onset, the nearest first.")
    escalations: int = Field(description="How often it has become much worse.")
    acknowledged: bool
    silenced: bool = Field(description="Whether silences cover it, so that it pages nobody.")
