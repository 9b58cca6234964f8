"""An alarm as users see it."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

Kind = Literal[
    "spike", "level", "variance", "trend", "dynamics", "correlation", "latent_dimension", "absent"
]
JOINT_KINDS = ("correlation", "latent_dimension")  # changes in how the channels relate

Severity = Literal["info", "warning", "critical"]
SEVERITIES: tuple[Severity, ...] = ("info", "warning", "critical")
NOTABLE: Severity = "warning"  # the least severity that is worth a person's attention
WARNING_SIZE, CRITICAL_SIZE = 6.8, 20.0


def severity_of(size: float) -> Severity:
    return SEVERITIES[(size >= WARNING_SIZE) + (size >= CRITICAL_SIZE)]


def more_severe(one: Severity, other: Severity) -> Severity:
    return max(one, other, key=SEVERITIES.index)


def is_at_least(severity: Severity, least: Severity) -> bool:
    return SEVERITIES.index(severity) >= SEVERITIES.index(least)


class Regime(BaseModel):
    """One side of a change, in the stream's own units."""

    model_config = ConfigDict(frozen=True, json_schema_serialization_defaults_required=True)

    level: float = Field(description="The mean, without lone spikes.")
    spread: float = Field(description="The standard deviation about the level or the trend.")
    slope: float = Field(description="The trend per observation, or 0 if there is none.")
    autocorrelation: float = Field(description="The correlation between neighbours.")
    order: int = Field(description="The autoregressive order.")
    latent_dimension: int | None = Field(default=None, description="Null for one channel.")
    span: tuple[int, int] | None = Field(
        default=None, description="The first and last index of the observations that it describes."
    )
    expected: bool = Field(
        default=False, description="Whether `level` is what a season predicted for that span."
    )


class ChannelShare(BaseModel):
    name: str
    share: float


def _if_set(default: object, description: str) -> Any:
    return Field(default=default, description=description, exclude_if=lambda each: each is default)


class Alarm(BaseModel):
    model_config = ConfigDict(frozen=True, json_schema_serialization_defaults_required=True)

    id: str = Field(description="Stable across revisions, retries and replays.")
    revision: int = Field(description="0 when raised. Keep the highest for each id.")
    stream: str | None = Field(default=None, description="Null outside a server.")
    labels: dict[str, str] = {}
    onset_index: int = Field(description="The first observation of the new regime.")
    onset_time: datetime | None
    detected_index: int = Field(description="The observation that raised it. Never revised.")
    detected_time: datetime | None
    revised_index: int = Field(description="The observation that led to this revision.")
    end_index: int | None = Field(
        default=None,
        description="For a spike or an absence: the first observation back to normal, or null.",
    )
    end_time: datetime | None = None
    kind: Kind | str = Field(description="What changed. Later releases may add kinds.")
    direction: Literal["up", "down"] | None
    size: float = Field(description="The departure, in multiples of the stream's usual movement.")
    severity: Severity = Field(description="A revision may raise it, and never lowers it.")
    previous_severity: Severity | None = Field(
        default=None, description="That of the revision before. Null if there is none, or unknown."
    )
    reverses: str | None = Field(default=None, description="The id of the alarm that it undoes.")
    also_reverses: list[str] = Field(
        default=[], description="The ids of any further alarms that it undoes."
    )
    evidence_bits: float = Field(description="The code length saved by declaring the change.")
    before: Regime
    after: Regime
    channels: list[ChannelShare] = Field(default=[], description="Empty for one channel.")
    young: bool = Field(
        default=False, description="Whether the stream was too young to know its cycle."
    )
    backfill: bool = Field(default=False, description="Whether history raised it. It pages nobody.")
    summary: str = Field(description="One sentence for a pager.")
    # Only a run over a whole series sets these, and JSON has them only if they are set.
    onset_label: str | None = _if_set(None, "Along an axis of names: the onset's.")
    detected_label: str | None = _if_set(None, "Along an axis of names: the detection's.")
    unconfirmed: bool = _if_set(False, "Whether the series ended before it could be confirmed.")


def reversed_ids(alarm: Alarm) -> list[str]:
    """List the ids of all the alarms that this one undoes."""
    return [alarm.reverses, *alarm.also_reverses] if alarm.reverses else []


def in_stream(alarm: Alarm, name: str, labels: dict[str, str], prefix: str) -> Alarm:
    """Give a detector's alarm its stream's name and labels, and begin its ids with `prefix`."""
    ids = {
        "id": f"{prefix}-{alarm.id}",
        "reverses": alarm.reverses and f"{prefix}-{alarm.reverses}",
        "also_reverses": [f"{prefix}-{each}" for each in alarm.also_reverses],
    }
    return alarm.model_copy(update=ids | {"stream": name, "labels": labels})


def first_reaches(event: Alarm, least: Severity) -> bool:
    """Tell whether this is the one event with which an alarm becomes at least so severe."""
    had_reached = event.revision and is_at_least(event.previous_severity or event.severity, least)
    return is_at_least(event.severity, least) and not had_reached


def is_wanted(event: Alarm, least: Severity, revisions: bool) -> bool:
    """Tell whether an event goes to one who wants alarms so severe, and maybe their revisions."""
    return is_at_least(event.severity, least) if revisions else first_reaches(event, least)


def same_way(one: Alarm, other: Alarm) -> bool:
    """Tell whether two alarms may describe one move. A rise in noise takes values either way."""
    if (one.kind == "variance") == (other.kind == "variance"):
        return one.direction == other.direction
    noise, values = (one, other) if one.kind == "variance" else (other, one)
    return noise.direction == "up" and values.direction is not None


def move_of(alarm: Alarm) -> float:
    """Measure how far an alarm takes its stream from its old level, in the stream's units."""
    before, after = alarm.before, alarm.after
    return abs(after.level - before.level) + max(after.spread - before.spread, 0.0)


def same_lead(one: Alarm, other: Alarm) -> bool:
    return [each.name for each in one.channels[:1]] == [each.name for each in other.channels[:1]]


def by_severity(alarms: Iterable[Alarm]) -> list[Alarm]:
    """Sort alarms from the most severe and, among equals, from the largest."""
    return sorted(alarms, key=lambda each: (-SEVERITIES.index(each.severity), -each.size))


def last_revisions(events: list[Alarm]) -> list[Alarm]:
    """Return the last revision of each alarm, in the order in which the alarms were raised."""
    return list({alarm.id: alarm for alarm in events}.values())
