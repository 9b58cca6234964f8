"""Lowers to `info` the alarms that are like one which a person has called normal."""

from collections.abc import Sequence
from typing import Self

from pydantic import BaseModel

from henka.schema.alarms import Alarm, move_of

MAX_EXPECTED = 32  # for each stream
MAX_EXCESS = 1.5  # a move up to this many times as far is still its like
# The kinds as which a change may first be raised.
_FIRST_KINDS = {"level": ("spike",), "variance": ("spike",), "trend": ("spike", "level")}


class Expected(BaseModel, frozen=True):
    """The outline of an alarm. It is stored in its stream's head."""

    alarm_id: str
    kind: str
    direction: str | None
    channel: str | None
    move: float  # in the stream's units

    @classmethod
    def of(cls, alarm: Alarm) -> Self:
        return cls(
            alarm_id=alarm.id,
            kind=alarm.kind,
            direction=alarm.direction,
            channel=alarm.channels[0].name if alarm.channels else None,
            move=move_of(alarm),
        )

    def covers(self, alarm: Alarm) -> bool:
        other = self.of(alarm)
        is_same_kind = other.kind in (self.kind, *_FIRST_KINDS.get(self.kind, ()))
        is_same_way = other.direction == self.direction or (
            self.kind == "variance" and other.kind == "spike"
        )
        is_no_larger = other.move <= MAX_EXCESS * self.move
        return is_same_kind and is_same_way and other.channel == self.channel and is_no_larger


def lowered(event: Alarm, expected: Sequence[Expected], was_lowered: bool) -> tuple[Alarm, bool]:
    """Give an event the severity that users get, and tell whether that is lowered.

    An alarm that has been notable stays so. One that outgrows its like becomes so.
    """
    was_info = was_lowered or not event.revision or event.previous_severity == "info"
    is_lowered = was_info and event.severity != "info" and any(e.covers(event) for e in expected)
    changes = {"previous_severity": "info"} if was_lowered else {}
    changes |= {"severity": "info"} if is_lowered else {}
    return event.model_copy(update=changes), is_lowered
