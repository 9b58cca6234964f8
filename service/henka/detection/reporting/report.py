"""A stream's latest change, and what is needed to revisit it.

These are part of a snapshot's header, so a change to their fields needs a migration.
"""

from datetime import datetime
from typing import Self

from pydantic import BaseModel

from henka.formats.alarms import StoredAlarm
from henka.schema.alarms import Alarm


class Unreversed(BaseModel, frozen=True):
    """An earlier change that a later one may yet undo."""

    id: str | None  # None if it was not published, or has been reported as over
    returned: int = 0  # as in `Report`
    onset: int
    channels: tuple[int, ...] = ()  # the positions of those that it names, the lead first
    is_step: bool = False  # whether it is a change of level
    ramp: int = 0  # the rows that its level took to move
    is_notable: bool = False  # as published


class SmallSteps(BaseModel, frozen=True):
    """The changes of one channel's level that `min_change` has left out since the last alarm."""

    channel: int
    total: float
    count: int
    onset_index: int  # of the first
    onset_time: datetime | None


class Report(BaseModel, frozen=True):
    alarm: StoredAlarm  # as last revised, and whether or not it was published
    old_regime_start: int
    earliest_onset: int
    revisits: tuple[int, ...]  # the stream's counts at which the alarm is described again
    latest_onset: int | None = None  # if it was raised as a spike, the index at which it was
    joint: bool = False  # these two are as in `Claim`
    is_level: bool | None = None
    is_return: bool = False  # whether the trigger itself saw the former regime come back
    returned: int = 0  # the onset of the change before it, if that was a return
    is_habit: bool = False
    unreversed: tuple[Unreversed, ...] = ()  # the changes before it, oldest first
    undone: int | None = None  # the position among those of the oldest that it undoes
    small_steps: SmallSteps | None = None  # before it

    @classmethod
    def closed(cls, alarm: Alarm) -> Self:
        """Make the report of an alarm that is due no further revisit."""
        return cls(alarm=alarm, old_regime_start=0, earliest_onset=0, revisits=())

    @property
    def is_back(self) -> bool:
        """Whether it leaves the stream in an earlier regime, as a return or a spike does."""
        return self.undone is not None or self.alarm.kind == "spike"

    def without_revisits(self) -> Self:
        return self.model_copy(update={"revisits": ()})

    def next_revisit(self, count: int) -> int | None:
        """Give the first count after this one at which a revisit is due."""
        if not self.revisits or count >= self.revisits[-1]:
            return None
        return next(due for due in self.revisits if due > count)
