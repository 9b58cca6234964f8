"""A stream's latest alarm, and what is needed to revisit it."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, PlainSerializer, PlainValidator

from henka.formats.alarms import AlarmRecord
from henka.schema.alarms import Alarm


def _from_record(value: Any) -> Alarm:
    return value if isinstance(value, Alarm) else AlarmRecord.model_validate(value).to_alarm()


class Report(BaseModel, frozen=True):
    """It is part of a snapshot's header, so a change to its fields needs a migration."""

    # As last revised, and whether or not it was published.
    alarm: Annotated[
        Alarm, PlainValidator(_from_record), PlainSerializer(AlarmRecord.of, AlarmRecord)
    ]
    old_regime_start: int
    earliest_onset: int
    revisits: tuple[int, ...]  # the stream's counts at which the alarm is described again
    joint: bool = False  # these two are as in `Claim`
    is_level: bool | None = None

    @classmethod
    def closed(cls, alarm: Alarm) -> Self:
        """Make the report of an alarm that is due no further revisit."""
        return cls(alarm=alarm, old_regime_start=0, earliest_onset=0, revisits=())

    def next_revisit(self, count: int) -> int | None:
        """Give the first count after this one at which a revisit is due."""
        if not self.revisits or count >= self.revisits[-1]:
            return None
        return next(due for due in self.revisits if due > count)
