"""Incidents, markers and verdicts as the feed stores them.

Each is an event of a scope that no stream's name can be. So the store lists them and finds them by
id as it does alarms, and they are trimmed and backed up with the feed.
"""

from datetime import datetime
from typing import Literal, TypeVar

from pydantic import BaseModel, ValidationError

from henka.formats.alarms import StoredAlarm
from henka.schema.incidents import Incident, Marker

INCIDENTS, MARKERS, VERDICTS = "!incidents", "!markers", "!verdicts"


def is_of_stream(scope: str) -> bool:
    return not scope.startswith("!")


def is_derived(scope: str) -> bool:
    """Tell whether the grouper works a scope's events out from the others."""
    return scope == INCIDENTS or scope.startswith(members_scope(""))


def members_scope(incident: str) -> str:
    return f"!members:{incident}"


class _Record(BaseModel, frozen=True, from_attributes=True):
    """A new field needs a default. Raise `format` only if a field goes or changes its meaning."""

    format: Literal[1] = 1


class _Marker(BaseModel, frozen=True, from_attributes=True):
    id: str
    text: str
    time: datetime
    labels: dict[str, str]


class _Suspect(BaseModel, frozen=True, from_attributes=True):
    label: str
    value: str
    score: float


class MarkerRecord(_Record, _Marker, frozen=True):
    type: Literal["marker"] = "marker"

    def to_marker(self) -> Marker:
        return Marker.model_validate(self, from_attributes=True)


class IncidentRecord(_Record, frozen=True):
    type: Literal["incident"] = "incident"
    id: str
    revision: int
    status: str
    resolution: str | None
    severity: str
    title: str
    onset_time: datetime | None
    opened_time: datetime | None
    resolved_time: datetime | None
    labels: dict[str, str]
    stream_count: int
    alarm_count: int
    alarms: list[StoredAlarm]
    suspects: list[_Suspect]
    markers: list[_Marker]
    escalations: int
    acknowledged: bool
    silenced: bool


class MembersRecord(_Record, frozen=True):
    """The ids of some alarms that have joined an incident."""

    type: Literal["members"] = "members"
    alarms: list[str]


class VerdictRecord(_Record, frozen=True):
    """What a person has said of an incident, or of an alarm."""

    type: Literal["verdict"] = "verdict"
    verdict: Literal["acknowledge", "resolve", "expect"]
    subject: str  # its id


R = TypeVar("R", bound=_Record)


def encode(record: _Record) -> bytes:
    return record.model_dump_json().encode()


def decode(kind: type[R], body: bytes) -> R | None:
    """Read a stored event. Return None if it is of another type or of a later format."""
    try:
        return kind.model_validate_json(body)
    except ValidationError:
        return None


def decode_incident(body: bytes) -> Incident | None:
    record = decode(IncidentRecord, body)
    try:
        return Incident.model_validate(record, from_attributes=True) if record else None
    except ValidationError:
        return None
