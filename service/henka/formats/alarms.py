"""An alarm as it is stored: in the feed, beside retained observations, and in a snapshot.

Servers of different releases may share a store. So a reader passes over fields that it does not
know, and over whole events of another type or a later format. An alarm of an unknown kind is
still an alarm, and is delivered as it is.
"""

import logging
from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator, ValidationError
from pydantic_core import from_json

from henka.formats.compression import compressed, decompressed
from henka.schema.alarms import Alarm, severity_of

log = logging.getLogger(__name__)

MAX_ESTIMATED_SIZE = 100.0


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, from_attributes=True)


class _Regime(_Record):
    level: float
    spread: float
    slope: float
    autocorrelation: float
    order: int
    latent_dimension: int | None
    span: tuple[int, int] | None = None
    expected: bool = False


class _Share(_Record):
    name: str
    share: float


class Context(_Record):
    """What grouping must know of an event's stream. The feed stores it beside the alarm."""

    pages_alone: bool = False
    interval: float = 0.0  # the usual time between its observations, in seconds
    alarm_count: int = 0


class AlarmRecord(_Record):
    """A new field needs a default. Raise `format` only if a field goes or changes its meaning."""

    type: Literal["alarm"] = "alarm"
    format: Literal[1] = 1
    id: str
    revision: int
    stream: str | None
    labels: dict[str, str]
    onset_index: int
    onset_time: datetime | None
    detected_index: int
    detected_time: datetime | None
    revised_index: int
    kind: str
    direction: str | None
    evidence_bits: float
    before: _Regime
    after: _Regime
    channels: list[_Share]
    young: bool
    backfill: bool
    summary: str
    # Release 7927504 stored none of these.
    size: float | None = None
    severity: str | None = None
    previous_severity: str | None = None
    reverses: str | None = None
    also_reverses: list[str] = []
    end_index: int | None = None
    end_time: datetime | None = None

    @classmethod
    def of(cls, alarm: Alarm) -> Self:
        return cls.model_validate(alarm)

    def to_alarm(self) -> Alarm:
        record = self
        if self.size is None:
            size = self._size_by_figures()
            record = self.model_copy(update={"size": size, "severity": severity_of(size)})
        return Alarm.model_validate(record, from_attributes=True)

    def _size_by_figures(self) -> float:
        """Estimate the size of an alarm that was stored without one, as if its noise were white.

        The mean of four such values usually moves by 0.6 spreads, and its spread by about a third.
        """
        before, after = self.before, self.after
        least, most = sorted((before.spread, after.spread))
        moves = (abs(after.level - before.level), 0.6 * before.spread), (most - least, least / 3)
        return max(
            move / max(usual, move / MAX_ESTIMATED_SIZE) if move else 0.0 for move, usual in moves
        )


def read_alarm(fields: Any) -> Alarm:
    """Read an alarm's fields as any release stored or served them. Raise `ValueError` if not."""
    return AlarmRecord.model_validate(fields).to_alarm()


def _as_alarm(value: Any) -> Alarm:
    return value if isinstance(value, Alarm) else read_alarm(value)


# The type of an alarm within another stored model.
StoredAlarm = Annotated[
    Alarm, PlainValidator(_as_alarm), PlainSerializer(AlarmRecord.of, AlarmRecord)
]


class _EventRecord(AlarmRecord):
    context: Context | None = None
    excerpt: str | None = None  # as `formats.excerpts` writes it


def encode_alarm(alarm: Alarm, context: Context | None = None, excerpt: str | None = None) -> bytes:
    if context is None:
        return AlarmRecord.of(alarm).model_dump_json().encode()
    record = _EventRecord.of(alarm).model_copy(update={"context": context, "excerpt": excerpt})
    return record.model_dump_json().encode()


def decode_context(event: bytes) -> Context:
    """Read the context of a stored event that `decode_alarm` can read."""
    return Context.model_validate(from_json(event).get("context") or {})


def excerpt_in(event: bytes) -> str | None:
    """Find the excerpt in a stored event that `decode_alarm` can read, if it has one."""
    found: str | None = from_json(event).get("excerpt")
    return found


def is_backfill(event: bytes) -> bool:
    """Tell quickly whether a stored event is backfill. Within a text, the quotes are escaped."""
    return b',"backfill":true,' in event


def decode_alarm(event: bytes) -> Alarm | None:
    """Read a stored event. Return None if it is no alarm that this release can read."""
    try:
        return _alarm_in(from_json(event))
    except ValueError:
        log.warning("Passed over a stored event that is not JSON")
        return None


def encode_alarms(alarms: Iterable[Alarm], *others: bytes) -> bytes:
    """Write a block's list of events: alarms, and then any encoded records of other types."""
    return compressed(b"[%b]" % b",".join([*map(encode_alarm, alarms), *others]))


def decode_alarms(events: bytes) -> list[Alarm]:
    """Read a stored list of events, and keep the alarms that this release can read."""
    return [alarm for fields in from_json(decompressed(events)) if (alarm := _alarm_in(fields))]


def _alarm_in(fields: Any) -> Alarm | None:
    if isinstance(fields, dict) and fields.get("type", "alarm") != "alarm":
        return None
    try:
        return read_alarm(fields)
    except ValidationError as error:
        field = ".".join(map(str, error.errors()[0]["loc"]))
        log.warning("Passed over a stored alarm whose %r this release cannot read", field)
        return None
