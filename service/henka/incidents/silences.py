"""Tells which alarms the silences cover."""

from collections.abc import Iterable

from henka.schema.alarms import Alarm
from henka.schema.incidents import Silence
from henka.schema.selectors import matches_stream


def in_force(silences: Iterable[Silence], *times: float) -> list[Silence]:
    """List the silences that hold at any of some Unix times.

    Callers give the server's time and the data's, so that late data from a planned window is quiet.
    """
    return [
        each
        for each in silences
        if any(each.starts.timestamp() <= time < each.ends.timestamp() for time in times)
    ]


def covers(silences: Iterable[Silence], alarm: Alarm) -> bool:
    return any(matches_stream(each.match, alarm.stream or "", alarm.labels) for each in silences)


def is_silenced(silences: Iterable[Silence], alarm: Alarm, heard: float) -> bool:
    """Tell whether an event that came at the Unix time `heard` was silenced."""
    raised = alarm.detected_time.timestamp() if alarm.detected_time else heard
    return covers(in_force(silences, heard, raised), alarm)
