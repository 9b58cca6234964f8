"""An alarm as grouping sees it: when it began, how much it counts, and whether it is over."""

import math
import re
from functools import cached_property
from typing import Self

from pydantic import BaseModel

from henka.formats.alarms import Context, StoredAlarm
from henka.schema.alarms import NOTABLE, WARNING_SIZE, Alarm, is_at_least, same_lead
from henka.schema.selectors import METRIC_LABEL, STATISTIC_LABEL

METRIC_LABELS = (METRIC_LABEL, "metric")  # they say what is measured, and not where
# Onsets this close may belong to one event. Both figures must be exceeded.
WINDOW_ROWS, WINDOW_SECONDS = 4, 60.0
INSTANT_ROWS, INSTANT_SECONDS = 0.5, 30.0
# An alarm in every so many rows says nothing, or all that an alarm can say.
COMMON_ROWS, RARE_ROWS = 30, 600
ORDINARY_SIZE = 2.0
MAX_COUNTED_SIZE = 50.0
ABSENT_WEIGHT = 2.0
MAX_RATIO = 1000.0
BACK_SPREADS, BACK_SHARE = 3.0, 0.1  # a return must come within either of the old level


class Member(BaseModel):
    """Times are Unix seconds on the data's clock, or on the server's for an untimed stream."""

    alarm: StoredAlarm  # as last revised
    context: Context
    onset: float
    time: float  # of its last revision
    heard: float  # when that came, on the server's clock
    ended: float | None = None  # when its stream was back to normal
    began_silenced: bool = False
    incident: str | None = None

    @classmethod
    def of(cls, alarm: Alarm, context: Context, heard: float) -> Self:
        """Place an alarm or a revision that came at `heard`."""
        interval = context.interval
        if alarm.onset_time and alarm.detected_time:
            onset, since = alarm.onset_time.timestamp(), alarm.revised_index - alarm.detected_index
            time = alarm.detected_time.timestamp() + since * interval
        else:
            onset, time = heard - (alarm.revised_index - alarm.onset_index) * interval, heard
        ended = None if alarm.end_index is None else time
        ended = alarm.end_time.timestamp() if alarm.end_time else ended
        return cls(alarm=alarm, context=context, onset=onset, time=time, heard=heard, ended=ended)

    @property
    def stream(self) -> str:
        return self.alarm.stream or ""

    @property
    def raised(self) -> float:
        return (
            self.time
            - (self.alarm.revised_index - self.alarm.detected_index) * self.context.interval
        )

    @property
    def is_notable(self) -> bool:
        return is_at_least(self.alarm.severity, NOTABLE)

    @property
    def pages(self) -> bool:
        """Whether it opens an incident by itself."""
        return self.context.pages_alone and self.is_notable

    @property
    def is_news(self) -> bool:
        """Whether it is a departure. A large alarm that is only `info` is a return, or expected."""
        alarm = self.alarm
        return self.is_notable or not (alarm.reverses or alarm.size >= WARNING_SIZE)

    @property
    def window(self) -> float:
        return max(WINDOW_ROWS * self.context.interval, WINDOW_SECONDS)

    def time_back_from(self, undone: "Member") -> float | None:
        """Give the time at which this return has its stream back, or None if it stops well short.

        The figures of a seasonal stream's two alarms are of different phases, and tell nothing. Nor
        do those of different channels.
        """
        old, new = undone.alarm, self.alarm
        move, left = old.after.level - old.before.level, new.after.level - old.before.level
        # A trend's onset is only where it set out, and a revision may tell of a later channel.
        if new.kind == "trend" or (new.channels and new.revision):
            return self.time
        near = max(BACK_SPREADS * max(old.before.spread, new.after.spread), BACK_SHARE * abs(move))
        is_same_level = abs(new.before.level - old.after.level) <= near
        is_comparable = old.kind == "level" and same_lead(old, new) and is_same_level
        return None if is_comparable and left * math.copysign(1, move) > near else self.onset

    @cached_property
    def weight(self) -> float:
        """Measure how much it says that something is happening to its group.

            weight = ln(size / 2) min(ln(rows for each alarm of its stream / 30), 3) / 3

        So a stream that alarms often counts for little. Each is credited 600 quiet rows.
        """
        alarm = self.alarm
        if alarm.kind == "absent":
            return ABSENT_WEIGHT
        rows = (alarm.detected_index + RARE_ROWS) / max(self.context.alarm_count, 1)
        return _log_above(min(alarm.size, MAX_COUNTED_SIZE) / ORDINARY_SIZE) * _rarity(rows)

    @property
    def maturity(self) -> float:
        """Give the share of its weight that may page: none in a stream's first 30 rows."""
        return 1.0 if self.alarm.kind == "absent" else _rarity(self.alarm.detected_index)

    @property
    def instant(self) -> float:
        """The time within which onsets count as simultaneous."""
        return max(INSTANT_ROWS * self.context.interval, INSTANT_SECONDS)

    @cached_property
    def strength(self) -> float:
        """Measure how telling it is beside the other alarms of its incident.

            strength = ln(1 + size) (0.1 + |ln(level after / level before)|)

        A size alone would rank a still stream's tiny move first. Causes tend to move by a multiple.
        """
        levels = sorted(
            abs(side.level) + side.spread for side in (self.alarm.before, self.alarm.after)
        )
        ratio = levels[1] / max(levels[0], levels[1] / MAX_RATIO) if levels[1] else math.e
        return math.log1p(max(self.alarm.size, 1.0)) * (0.1 + math.log(ratio))

    @cached_property
    def metric(self) -> str:
        """Name what its stream measures: by a label, or by what its labels leave of its name."""
        labels = self.alarm.labels
        if named := next((labels[each] for each in METRIC_LABELS if labels.get(each)), None):
            return f"{named} {labels.get(STATISTIC_LABEL, '')}".rstrip()
        parts = [each for each in re.split("[.:]", self.stream) if each not in labels.values()]
        return re.sub(r"(?<![\dp])\d+", "*", ".".join(parts)) or self.stream


def _rarity(rows: float) -> float:
    return min(_log_above(rows / COMMON_ROWS) / math.log(RARE_ROWS / COMMON_ROWS), 1.0)


def _log_above(ratio: float) -> float:
    return math.log(max(ratio, 1.0))
