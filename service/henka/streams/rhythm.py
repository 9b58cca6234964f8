"""Learns how often a stream's observations come, so that its silence can be noticed."""

from typing import NamedTuple

SILENT_INTERVALS = 10
SILENT_SECONDS = 60.0  # at least, so that a burst of requests does not set the pace
FADING = 0.1  # a remembered wait shrinks by this share of the time that passes
STEADY_BEATS = 8.0
MIN_BEAT_SECONDS = 1.0
# Requests of this many rows, closer together than a beat, are the parts of a file.
FILE_ROWS = 100


class Rhythm(NamedTuple):
    """The two longest recent waits in seconds, or 0, and for how many of them it has kept coming.

    The usual wait is the second longest. So one outage teaches nothing, but a nightly pause does.
    """

    longest: float = 0.0
    second: float = 0.0
    beats: float = 0.0

    @property
    def interval(self) -> float:
        return self.second or self.longest

    @property
    def patience(self) -> float:
        """The wait after which the stream is silent."""
        return max(SILENT_INTERVALS * self.interval, SILENT_SECONDS)

    @property
    def is_steady(self) -> bool:
        """Whether it has kept its pace for long enough that more can be expected."""
        return self.beats >= STEADY_BEATS

    def after(self, wait: float, step: float, rows: int, backfill: bool) -> "Rhythm":
        """Learn from a request that came after `wait`, and whose last rows are `step` apart."""
        gap, beats = max(wait, step), self.beats
        faded = max(self.longest - FADING * gap, 0.0), max(self.second - FADING * gap, 0.0)
        _, second, longest = sorted((*faded, gap))
        is_file = backfill or (rows >= FILE_ROWS and wait < MIN_BEAT_SECONDS)
        if beats < STEADY_BEATS and not is_file:
            beats += min(wait / max(second or longest, MIN_BEAT_SECONDS), 1.0)
        # An outage wipes out what was known, so keep that until the next wait.
        return Rhythm(longest, second or min(self.interval, gap), beats)
