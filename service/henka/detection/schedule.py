"""When a stream's pace and seasons are reviewed, and whether it is too young to know them."""

from dataclasses import dataclass, field, replace
from typing import Self

from henka.detection.engines.seasons import Cycle
from henka.detection.history import HISTORY, History
from henka.schema.observations import is_timed, width_of
from henka_kernels.season.choice import FITTED_POINTS
from henka_kernels.season.pace import DAY, HOUR, WEEK, Pace
from henka_kernels.season.pattern import Pattern

FIRST_WAIT = 8
LEAST_WAIT = 12
QUIET_WAIT = 4096
YOUNG_COUNT = 1024  # without a clock to go by
SEEN_TWICE = 2.25  # cycles, by when a review has found one


@dataclass(frozen=True, slots=True)
class Schedule:
    """Keyed to counts, so that batches change nothing."""

    due: int
    pace: Pace = field(default_factory=Pace)
    born: int | None = None  # the time of the first observation that the detector saw

    @classmethod
    def new(cls, start: int) -> Self:
        return cls(due=start + FIRST_WAIT)

    def paced(self, history: History) -> Self:
        if not is_timed(rows := history.rows):
            return self
        born = int(rows["time"][0]) if self.born is None else self.born
        return type(self)(due=self.due, pace=Pace.of(rows["time"]), born=born)

    def postponed(
        self, history: History, last_alarm: int | None, patterns: list[Pattern | None]
    ) -> Self:
        """Several channels cost more to search. A stream that keeps quiet can wait long."""
        count, share = len(history.rows), 8 if width_of(history.rows) == 1 else 2
        wait = count // share
        if count == HISTORY and (last_alarm is None or history.end - last_alarm > QUIET_WAIT):
            wait = max(wait, min(QUIET_WAIT, int(2 * WEEK / (self.pace.mean or 1))))
        # A measured period drifts out of phase, the sooner the fewer points it rests on.
        drifting = [each.fitted for each in patterns if each and not each.is_calendar]
        wait = min(
            [wait, *(fitted if fitted >= FITTED_POINTS else fitted // 4 for fitted in drifting)]
        )
        return replace(self, due=history.end + max(wait, LEAST_WAIT))

    def after_alarm(self, history: History, cycle: Cycle | None) -> Self:
        """Without a season, the alarm may be the first edge of one."""
        wait = HISTORY // 8 if cycle else max(len(history.rows) // 32, 2 * LEAST_WAIT)
        return replace(self, due=min(self.due, history.end + wait))

    def unknown_cycle(self, history: History, cycle: Cycle | None) -> str | None:
        """The cycle that the stream may have, but has not lived long enough to show."""
        if self.born is None or not 0 < self.pace.mean <= 6 * HOUR:
            return "any" if cycle is None and history.held < YOUNG_COUNT else None
        age = history.newest_time - self.born
        if cycle is None:
            return "daily" if age < SEEN_TWICE * DAY else None
        return "weekly" if cycle.microseconds == DAY and age < SEEN_TWICE * WEEK else None
