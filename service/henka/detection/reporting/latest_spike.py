"""Follows a stream's latest spike, so that one event has one alarm however it goes on."""

from typing import Self

from pydantic import BaseModel

from henka.detection.engines.vetoes import PLAIN_SPREADS
from henka.detection.reporting.moment import Moment
from henka.detection.reporting.spikes import as_flapping, merged
from henka.formats.alarms import StoredAlarm
from henka.schema.alarms import Alarm, same_lead, same_way

MAX_SPIKE_ROWS = 12  # departures this short, or this close together, are one spike
MAX_ROWS_SINCE_SPIKE = 64  # after this long, nothing is taken to belong to a spike
FLAPPING_REPEATS = 2


class LatestSpike(BaseModel, frozen=True):
    """It is part of a snapshot's header, so a change to its fields needs a migration."""

    alarm: StoredAlarm  # as last published
    repeats: tuple[
        int, ...
    ] = ()  # the onsets of the last spikes since, which were held as its like

    @property
    def is_open(self) -> bool:
        """Whether it has yet to end or last."""
        return self.alarm.end_index is None and not self.is_flapping

    @property
    def is_flapping(self) -> bool:
        return self.alarm.kind != "spike"

    def joined_by(self, later: Alarm) -> Alarm | None:
        """Revise it by a later spike, if that follows so closely that they are one event."""
        end = self.alarm.end_index
        is_close = end is not None and later.onset_index - end <= MAX_SPIKE_ROWS
        return merged(self.alarm, later) if is_close and same_lead(self.alarm, later) else None

    def repeated_by(self, repeat: Alarm) -> Self:
        """Count a spike that was held as a habit, if it is this one come back."""
        is_recent = repeat.onset_index - self._last_sign <= MAX_ROWS_SINCE_SPIKE
        if not (is_recent and same_lead(self.alarm, repeat)):
            return self
        repeats = (*self.repeats, repeat.onset_index)[-FLAPPING_REPEATS:]
        return self.model_copy(update={"repeats": repeats})

    def covers(self, change: Alarm) -> bool:
        """Tell whether a change is only more of this flapping. A plain step away is not."""
        spike = self.alarm
        is_recent = change.onset_index - self._last_sign <= MAX_ROWS_SINCE_SPIKE
        if not (self.is_flapping and is_recent and same_lead(spike, change)):
            return False
        before, after = (
            abs(side.level - spike.before.level) for side in (change.before, change.after)
        )
        is_same_start = change.onset_index <= spike.detected_index
        is_step = change.kind == "level" and after - before > PLAIN_SPREADS * change.after.spread
        return is_same_start or not is_step

    @property
    def _last_sign(self) -> int:
        return max((self.alarm.revised_index, *self.repeats))

    def as_flapping(self, moment: Moment) -> Alarm | None:
        """Revise it into the start of flapping, if it has come back often enough."""
        begins = len(self.repeats) >= FLAPPING_REPEATS and not self.is_flapping
        return as_flapping(self.alarm, moment) if begins else None

    def began(self, change: Alarm) -> bool:
        """Tell whether this spike, though it has ended or flaps, was the first sign of a change."""
        spike = self.alarm
        return (
            same_way(spike, change)
            and (same_lead(spike, change) or change.kind == "variance")
            and (self.is_flapping or change.onset_index <= (spike.end_index or 0))
            and 0 <= change.detected_index - spike.detected_index <= MAX_ROWS_SINCE_SPIKE
        )
