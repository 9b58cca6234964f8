"""When a stream's pace and seasons are refitted, and whether it is too young to know its cycle."""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from henka.detection.engines.seasons import Cycle
from henka.detection.history import HISTORY, History
from henka.schema.observations import is_timed, width_of
from henka.schema.times import UNTIMED
from henka_kernels.season.pace import DAY, HOUR, SECOND, TWO_WEEKS, WEEK, Pace

FIRST_WAIT_ROWS = 8
LEAST_WAIT_ROWS = 12
QUIET_WAIT_ROWS = 7168  # less than the history, which a refit must add to the long history whole
YOUNG_ROWS = 1024  # for a stream whose times do not tell its age
CYCLES_TO_FIND = 2.25  # by then a refit has found a cycle that is there
# One channel with a daily cycle is refitted in the hour from this age, to look for a weekly one.
WEEKLY_REFIT_AGE = TWO_WEEKS + HOUR / 3
SPREAD_SHARE = 0.25  # a wait is shortened by up to this share of it
SPREAD_ROWS = 128  # the latest, which decide by how much
GOLDEN_RATIO = 0.6180339887  # whose multiples fall evenly between whole numbers


class Youth(NamedTuple):
    """A stream is too young to know `cycle` while its count or its newest time is below these."""

    cycle: str | None = None  # "daily", "weekly" or "any"
    until_count: int = 0
    until_time: int = UNTIMED

    def unknown_cycle(self, history: History) -> str | None:
        is_young = history.end < self.until_count or history.newest_time < self.until_time
        return self.cycle if is_young else None


@dataclass(frozen=True, slots=True)
class Schedule:
    """Refits fall due at counts and not at times, so that batch boundaries change nothing."""

    due: int  # the count at which the next refit comes
    pace: Pace = field(default_factory=Pace)
    born: int | None = None  # the time of the stream's first observation

    @classmethod
    def new(cls, start: int) -> Self:
        return cls(due=start + FIRST_WAIT_ROWS)

    def with_pace_of(self, history: History) -> Self:
        """Measure the pace anew from the recent rows."""
        if not is_timed(rows := history.rows):
            return self
        born = int(rows["time"][0]) if self.born is None else self.born
        return type(self)(due=self.due, pace=Pace.of(rows["time"]), born=born)

    def after_refit(self, history: History, last_alarm: int | None, cycle: Cycle | None) -> Self:
        """Set the next refit for when the history has grown by a quarter.

        Several channels cost more to search, so they wait for a half. A stream that has long been
        without an alarm waits longer still.
        """
        count, share = len(history.rows), 4 if width_of(history.rows) == 1 else 2
        wait = count // share
        if count == HISTORY and (last_alarm is None or history.end - last_alarm > HISTORY // 2):
            wait = max(wait, min(QUIET_WAIT_ROWS, int(2 * WEEK / (self.pace.mean or 1))))
        due = _spread(history, max(wait, LEAST_WAIT_ROWS))
        is_daily = cycle is not None and cycle.microseconds == DAY and self.pace.mean > 0
        if is_daily and self.born is not None and width_of(history.rows) == 1:
            early = self.born + WEEKLY_REFIT_AGE - history.newest_time
            rows = math.ceil((early + HOUR * _chance(history)) / self.pace.mean)
            due = min(due, history.end + rows) if early > 0 else due
        return replace(self, due=due)

    def idle(self, history: History) -> Self:
        """Put off the next refit of a stream that has neither a pace nor a season to learn."""
        return replace(self, due=history.end + QUIET_WAIT_ROWS)

    def after_alarm(self, history: History, cycle: Cycle | None) -> Self:
        """Bring the next refit forward. Without a season, the alarm may be an edge of one."""
        wait = HISTORY // 8 if cycle else max(len(history.rows) // 32, 2 * LEAST_WAIT_ROWS)
        return replace(self, due=min(self.due, _spread(history, wait)))

    def youth(self, history: History, cycle: Cycle | None, is_single: bool) -> Youth:
        """Name the cycle that the stream may have, and say when it will be old enough to show it.

        `cycle` is the one in use, and `is_single` says that the stream has one channel.
        """
        if self.born is None or not 0 < self.pace.mean <= 6 * HOUR:
            is_young = cycle is None and history.held < YOUNG_ROWS
            return Youth("any", until_count=history.start + YOUNG_ROWS) if is_young else Youth()
        if cycle is None:
            return Youth("daily", until_time=self.born + round(CYCLES_TO_FIND * DAY))
        if cycle.microseconds == DAY:
            age = WEEKLY_REFIT_AGE + HOUR if is_single else CYCLES_TO_FIND * WEEK
            return Youth("weekly", until_time=self.born + round(age))
        return Youth()


def _spread(history: History, wait: int) -> int:
    """Give the count at which a wait ends, a little early, so that a fleet's refits drift apart."""
    return history.end + wait - int(_chance(history) * SPREAD_SHARE * wait)


def _chance(history: History) -> float:
    """Draw a number from 0 to 1 that differs among streams.

    It must not depend on a stream's name, unit, offset or sign. So it goes by where the
    stream made its largest recent step, and by the fraction of a second in its newest time, which
    tells the constant series of different scrape targets apart. Several channels get 0,
    since their latent model is refitted at fixed counts anyway.
    """
    if width_of(rows := history.rows[-SPREAD_ROWS:]) > 1:
        return 0.0
    values, steps = rows["value"], np.zeros(len(rows))
    np.fmax(np.abs(values[1:] - values[:-1]), 0.0, out=steps[1:])  # which makes 0 of NaN
    place = int(np.argmax(steps >= 0.999 * steps.max()))  # so that rounding decides no tie
    time = history.newest_time if is_timed(rows) else 0
    return (place * GOLDEN_RATIO + time % SECOND / SECOND) % 1
