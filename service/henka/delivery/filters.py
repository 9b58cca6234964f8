"""Chooses the alarms that a list shows."""

from dataclasses import dataclass

from henka.schema.alarms import Alarm, Severity, is_at_least
from henka.schema.names import Glob, label_pairs
from henka.schema.times import EARLIEST, LATEST, to_micros

# A server refuses times that are over a day ahead. The second day allows for the store's clock.
MAX_MICROS_AHEAD = 2 * 86_400 * 10**6


@dataclass(frozen=True)
class AlarmFilter:
    """Times are Unix microseconds. `since` is included, and `until` is not."""

    glob: Glob
    since: int = EARLIEST
    until: int = LATEST
    labels: frozenset[str] = frozenset()  # each as NAME=VALUE
    severity: Severity = "info"  # the least
    kinds: frozenset[str] = frozenset()  # empty for all

    def admits(self, alarm: Alarm, position: int) -> bool:
        """Test all but the stream's name. An untimed alarm is dated by its place in the feed."""
        raised = to_micros(alarm.detected_time) if alarm.detected_time else position
        return (
            self.since <= raised < self.until
            and is_at_least(alarm.severity, self.severity)
            and (not self.kinds or alarm.kind in self.kinds)
            and self.labels <= label_pairs(alarm.labels)
        )

    @property
    def first_position(self) -> int:
        """The position in the feed before which no alarm can be as late as `since`."""
        return self.since - MAX_MICROS_AHEAD
