"""Chooses the alarms, incidents and markers that a list shows."""

from dataclasses import dataclass

from henka.schema.alarms import Alarm, Severity, is_at_least
from henka.schema.incidents import Incident, Marker, Status
from henka.schema.names import Glob, label_pairs
from henka.schema.times import EARLIEST, EPOCH, LATEST, to_micros

# A server refuses times that are over a day ahead. The second day allows for the store's clock.
MAX_MICROS_AHEAD = 2 * 86_400 * 10**6


@dataclass(frozen=True)
class _Filter:
    """Times are Unix microseconds. `since` is included, and `until` is not."""

    glob: Glob
    since: int = EARLIEST
    until: int = LATEST
    labels: frozenset[str] = frozenset()  # each as NAME=VALUE
    severity: Severity = "info"  # the least

    @property
    def first_position(self) -> int:
        """The position in the feed before which nothing can be as late as `since`."""
        return self.since - MAX_MICROS_AHEAD


@dataclass(frozen=True)
class AlarmFilter(_Filter):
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


@dataclass(frozen=True)
class IncidentFilter(_Filter):
    status: Status | None = None

    def admits(self, incident: Incident) -> bool:
        """Test an incident. Some alarm that it lists must have the stream and the labels."""
        return (
            self.since <= to_micros(incident.opened_time or EPOCH) < self.until
            and is_at_least(incident.severity, self.severity)
            and self.status in (None, incident.status)
            and any(
                self.glob.matches(each.stream or "") and self.labels <= label_pairs(each.labels)
                for each in incident.alarms
            )
        )

    def admits_marker(self, marker: Marker) -> bool:
        is_in_time = self.since <= to_micros(marker.time) < self.until
        return is_in_time and self.labels <= label_pairs(marker.labels)
