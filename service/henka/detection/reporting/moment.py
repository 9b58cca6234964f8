"""All that reporting reads of a stream, as of its newest row."""

from dataclasses import dataclass

from henka.detection.engines.engine import CurrentModels
from henka.detection.history import History
from henka.detection.reporting.gate import least_change
from henka.detection.reporting.judgement import Judge
from henka.schema.alarms import Alarm, ChannelShare
from henka.schema.batch import Channels
from henka.schema.settings import Settings
from henka.schema.times import UNTIMED


@dataclass(frozen=True)
class Moment:
    settings: Settings
    channels: Channels
    history: History
    models: CurrentModels
    interval: float  # the usual wait between rows, in microseconds, or 0
    unknown_cycle: str | None  # the one that the stream is too young to know

    @property
    def wants_spikes(self) -> bool:
        wanted = self.settings.spikes
        return wanted == "on" or (wanted == "auto" and self.history.newest_time != UNTIMED)

    def lead_of(self, named: list[ChannelShare]) -> int:
        """Give the position of an alarm's leading channel."""
        return self.channels.index(named[0].name) if named else 0

    def columns_of(self, named: list[ChannelShare]) -> tuple[int, ...]:
        """Give the positions of an alarm's channels, or none in a stream of one."""
        return tuple(self.channels.index(each.name) for each in named)

    def judge(self, alarm: Alarm, until: int | None = None) -> Judge:
        """Prepare to judge an alarm by the rows before `until`, or by all."""
        history, lead = self.history, self.lead_of(alarm.channels)
        stop = history.end if until is None else until
        least = least_change(self.settings, alarm.after.level, alarm.after.spread)
        return Judge.of(alarm, lead, history, stop, self.models.patterns, least)
