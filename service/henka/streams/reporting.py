"""From the tracker's "something changed" to an alarm, and to its revisions."""

from dataclasses import asdict
from typing import Any, Self

from pydantic import BaseModel

from henka.streams.alarms import Alarm, Regime
from henka.streams.history import History
from henka.streams.summary import summarise
from henka.streams.times import to_datetime
from henka_kernels.order.describe import describe, pulse_end
from henka_kernels.order.tracker import Tracker
from henka_kernels.records import Floats, Integers

REVIEWS = (32, 160)  # an alarm is looked at again this many observations after it was raised
MATERIAL = 0.1  # the changed figure is worth a revision when it moves by this share of the change
_FIGURES = {"level": "level", "variance": "spread", "trend": "slope", "dynamics": "autocorrelation"}


class Report(BaseModel, frozen=True):
    """A stream's latest alarm as last revised, and what a review of it needs."""

    alarm: Alarm
    old_regime_start: int
    earliest_onset: int
    reviews: tuple[int, ...]  # the stream's counts at which they are due
    joint: bool = False  # whether it is a change between channels, and in none alone

    @classmethod
    def closed(cls, alarm: Alarm) -> Self:
        return cls(alarm=alarm, old_regime_start=0, earliest_onset=0, reviews=())

    def next_review(self, count: int) -> int | None:
        return next((due for due in self.reviews if due > count), None)


class Reporter:
    """Brings `report` up to date with the tracker and the history of one moment."""

    def __init__(self, tracker: Tracker, history: History, report: Report | None) -> None:
        self.report = report
        self._tracker, self._history, self._count = tracker, history, history.end

    def raise_alarm(self) -> list[Alarm]:
        """The new alarm, after a last revision of the one before if this cuts its regime short."""
        tracker, now, previous = self._tracker, self._count - 1, self.report
        start = previous.alarm.onset_index if previous else 0
        earliest = previous.alarm.detected_index + 1 if previous else 0
        orders = tracker.order_before_regime, tracker.order
        window, onsets = range(start, now + 1), range(earliest, now + 1)
        findings = self._find(window, tracker.regime_start, onsets, orders)
        alarm = new_alarm(self._history, tracker.evidence_bits, findings)
        cut_short = (
            previous and previous.next_review(alarm.onset_index) and start > self._history.start
        )
        revisions = self._revise(alarm.onset_index, alarm.before.order) if cut_short else []
        self.report = Report(
            alarm=alarm,
            old_regime_start=start,
            earliest_onset=earliest,
            reviews=tuple(self._count + delay for delay in REVIEWS),
        )
        return [*revisions, alarm]

    def review(self) -> list[Alarm]:
        """A revision of the latest alarm, if the observations since call for one."""
        return self._revise(self._count, self._tracker.order)

    def _revise(self, until: int, order: int) -> list[Alarm]:
        assert self.report is not None
        alarm, points = self.report.alarm, self._history.points(range(until))
        if (end := regime_end(alarm, points["index"], points["value"])) < len(points):
            until = int(points["index"][end])
        findings = self._find(
            range(self.report.old_regime_start, until),
            alarm.onset_index,
            range(self.report.earliest_onset, alarm.detected_index + 1),
            (alarm.before.order, order),
        )
        revised = revision_of(alarm, self._history, findings)
        if not differs(alarm, revised):
            return []
        self.report = self.report.model_copy(update={"alarm": revised})
        return [revised]

    def _find(
        self, window: range, onset: int, onsets: range, orders: tuple[int, int]
    ) -> dict[str, Any]:
        """An alarm's revisable fields, from the observations in `window`."""
        points, max_order = self._history.points(window), self._tracker.max_order
        change = describe(points["value"], points["index"], onset, onsets, max_order)
        before = Regime(**asdict(change.before), order=orders[0])
        after = Regime(**asdict(change.after), order=orders[1])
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
    was, before, after = (
        getattr(side, _FIGURES.get(new.kind, "level"))
        for side in (old.after, new.before, new.after)
    )
    return len(facts) > 1 or bool(abs(after - was) > MATERIAL * abs(after - before))
