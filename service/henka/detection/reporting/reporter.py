"""From the tracker's "something changed" to an alarm, and to its revisions."""

from dataclasses import dataclass
from typing import Any, Self

from pydantic import BaseModel

from henka.detection.engines.seasons import describe_points
from henka.detection.history import History
from henka.detection.reporting.summary import summarise
from henka.schema.alarms import Alarm, Regime
from henka.schema.times import to_datetime
from henka_kernels.describe.change import BEFORE, pulse_end
from henka_kernels.describe.explain import LEAST_POINTS
from henka_kernels.runtime.records import Floats, Integers
from henka_kernels.season.pattern import Pattern

MATERIAL = 0.1  # the changed figure is worth a revision when it moves by this share of the change
_FIGURES = {"variance": ("spread",), "trend": ("slope", "level"), "dynamics": ("autocorrelation",)}


class Report(BaseModel, frozen=True):
    """A stream's latest alarm as last revised, and what a review of it needs."""

    alarm: Alarm
    old_regime_start: int
    earliest_onset: int
    reviews: tuple[int, ...]  # the stream's counts at which they are due
    joint: bool = False  # whether it is a change between channels, and in none alone
    is_level: bool | None = None  # as in `Suspicion`

    @classmethod
    def closed(cls, alarm: Alarm) -> Self:
        return cls(alarm=alarm, old_regime_start=0, earliest_onset=0, reviews=())

    def next_review(self, count: int) -> int | None:
        return next((due for due in self.reviews if due > count), None)


@dataclass(frozen=True)
class Suspicion:
    onset: int
    bits: float
    order_before: int
    is_level: bool | None  # what a pattern's scan found; None without a season


class Reporter:
    """Brings `report` up to date with the history of one moment."""

    def __init__(
        self, history: History, report: Report | None, pattern: Pattern | None, max_order: int
    ) -> None:
        self.report = report
        self._history, self._pattern, self._max_order = history, pattern, max_order

    def raise_alarm(self, found: Suspicion, order: int, reviews: tuple[int, ...]) -> list[Alarm]:
        """The new alarm, after a last revision of the one before if this cuts its regime short."""
        count, previous = self._history.end, self.report
        start = previous.alarm.onset_index if previous else 0
        earliest = previous.alarm.detected_index + 1 if previous else 0
        orders, is_level = (found.order_before, order), found.is_level
        findings = self._find(
            range(start, count), found.onset, range(earliest, count), orders, is_level
        )
        onset = findings["onset_index"]
        cut_short = previous and previous.next_review(onset) and start > self._history.start
        revisions = self.review(onset, findings["before"].order) if cut_short else []
        if revisions and start < revisions[0].onset_index <= onset - LEAST_POINTS:
            start = revisions[0].onset_index  # or `before` would hold values from before that
            findings = self._find(
                range(start, count), onset, range(onset, onset + 1), orders, is_level
            )
        alarm = new_alarm(self._history, found.bits, findings)
        self.report = Report(
            alarm=alarm,
            old_regime_start=start,
            earliest_onset=earliest,
            reviews=tuple(count + delay for delay in reviews),
            is_level=found.is_level,
        )
        return [*revisions, alarm]

    def review(self, until: int, order: int) -> list[Alarm]:
        """A revision of the latest alarm, if the observations before `until` call for one."""
        assert self.report is not None
        alarm, is_level = self.report.alarm, self.report.is_level
        points = self._history.points(range(alarm.onset_index, until))
        end = regime_end(alarm, points["index"], points["value"])
        if is_level is None and end < len(points):
            until = int(points["index"][end])
        findings = self._find(
            range(self.report.old_regime_start, until),
            alarm.onset_index,
            range(self.report.earliest_onset, alarm.detected_index + 1),
            (alarm.before.order, order),
            is_level,
        )
        revised = revision_of(alarm, self._history, findings)
        if not differs(alarm, revised):
            return []
        self.report = self.report.model_copy(update={"alarm": revised})
        return [revised]

    def _find(
        self,
        window: range,
        onset: int,
        onsets: range,
        orders: tuple[int, int],
        is_level: bool | None,
    ) -> dict[str, Any]:
        """An alarm's revisable fields, from the observations in `window`."""
        points = self._history.points(range(max(window.start, onset - 2 * BEFORE), window.stop))
        if is_level is not None or points["index"].searchsorted(onset) < 1.5 * BEFORE:
            points = self._history.points(window)  # for whole cycles, or past missing values
        change = describe_points(points, onset, onsets, self._max_order, self._pattern, is_level)
        before = Regime(**vars(change.before), order=orders[0])
        after = Regime(**vars(change.after), order=orders[1])
        index = change.onset
        time = to_datetime(points["time"][points["index"].searchsorted(index)])
        return {
            "onset_index": index,
            "onset_time": time,
            "kind": change.kind,
            "direction": change.direction,
            "before": before,
            "after": after,
            "summary": summarise(change.kind, before, after, index, time),
        }


def new_alarm(history: History, bits: float, findings: dict[str, Any]) -> Alarm:
    """Raised at the history's last observation."""
    now = history.end - 1
    return Alarm(
        id=str(now),
        revision=0,
        detected_index=now,
        detected_time=to_datetime(history.rows["time"][-1]),
        revised_index=now,
        evidence_bits=bits,
        **findings,
    )


def revision_of(alarm: Alarm, history: History, findings: dict[str, Any]) -> Alarm:
    version = {"revision": alarm.revision + 1, "revised_index": history.end - 1}
    return alarm.model_copy(update=version | findings)


def regime_end(alarm: Alarm, t: Integers, values: Floats) -> int:
    """How many of the values at indices t precede a step's return, if it came without an alarm."""
    first, known = t.searchsorted([alarm.onset_index, alarm.detected_index + 1]).tolist()
    if alarm.kind != "level" or known == first:
        return len(t)
    return int(
        first + pulse_end(values[first:], known - first, alarm.before.level, alarm.after.level)
    )


def differs(old: Alarm, new: Alarm) -> bool:
    facts = {(each.onset_index, each.kind, each.direction, each.after.order) for each in (old, new)}
    figures = _FIGURES.get(new.kind, ("level",))
    sides = (
        [getattr(side, name) for side in (old.after, new.before, new.after)] for name in figures
    )
    return len(facts) > 1 or any(
        abs(now - was) > MATERIAL * abs(now - then) for was, then, now in sides
    )
