"""Alarms and revisions for a stream with several channels."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np

from henka.detection.engines.engine import Terms
from henka.detection.engines.seasons import describe_points, less_pattern
from henka.detection.history import History
from henka.detection.reporting.reporter import Report, differs, new_alarm, regime_end, revision_of
from henka.detection.reporting.summary import summarise, summarise_jointly
from henka.schema.alarms import Alarm, ChannelShare, Regime
from henka.schema.batch import Channels
from henka.schema.times import to_datetime
from henka_kernels.describe.change import Change, Side
from henka_kernels.describe.explain import LEAST_POINTS
from henka_kernels.latent.dimension import UNKNOWN
from henka_kernels.runtime.records import Floats
from henka_kernels.season.pattern import Pattern

LEAST_SHARE = 0.02
MOST_NAMED = 16
JOINT = ("new", "lost", "latent", "dimension")  # families that no one channel can describe
LEADING_SHARE = 0.6  # with this much of a joint family's evidence, one channel can after all
MAX_ORDER = 4
RECENT = 128  # rows
PLAINLY = 5  # standard errors


@dataclass(frozen=True)
class Cause:
    family: str
    onset: int
    shares: Floats  # (channels,), in any unit
    bits: float
    is_level: bool | None = None  # what a pattern's scan found

    def led_by(self, channel: int) -> Self:
        shares = self.shares.copy()
        shares[channel] = 1.01 * shares.max()
        return replace(self, shares=shares, is_level=None)


class ChannelReporter:
    """An alarm's `before` and `after` are those of its leading channel."""

    def __init__(
        self,
        history: History,
        channels: Channels,
        orders: dict[str, int] | None,
        patterns: list[Pattern | None],
        report: Report | None,
    ) -> None:
        self.report, self._patterns = report, patterns
        self._history, self._channels, self._orders = history, channels, orders or {}

    def raise_alarm(self, cause: Cause, before: int, after: int, terms: Terms) -> list[Alarm]:
        """`before` and `after` are the settled latent dimensions."""
        report = self._report(cause, before, after)
        if terms.is_worth_it and not terms.is_worth_it(report.alarm):
            # Another channel's part in the same change may be, and then it leads.
            causes = (cause.led_by(j) for j in self._movers(report))
            others = (self._report(each, before, after) for each in causes)
            report = next((each for each in others if terms.is_worth_it(each.alarm)), report)
        onset, previous = report.alarm.onset_index, self.report
        revisions = self.review(UNKNOWN, onset) if previous and previous.next_review(onset) else []
        reviews = tuple(self._history.end + delay for delay in terms.reviews)
        self.report = report.model_copy(update={"reviews": reviews})
        return [*revisions, report.alarm]

    def _movers(self, report: Report) -> list[int]:
        """The channels whose level has plainly moved at an alarm's onset, the plainest first."""
        onset, scores = report.alarm.onset_index, np.zeros(len(self._channels))
        window = range(max(report.old_regime_start, onset - RECENT), self._history.end)
        for j, pattern in enumerate(self._patterns):
            points = self._history.points(window, j)
            old, new = np.split(
                less_pattern(points, pattern), [points["index"].searchsorted(onset)]
            )
            if len(old) >= LEAST_POINTS and len(new):
                error = old.std() * np.sqrt(1 / len(old) + 1 / len(new)) + 1e-100
                scores[j] = abs(np.median(new) - old.mean()) / error
        return [
            int(j)
            for j in np.argsort(-scores.round(6), kind="stable")[:MOST_NAMED]
            if scores[j] > PLAINLY
        ]

    def _report(self, cause: Cause, before: int, after: int) -> Report:
        now, previous = self._history.end - 1, self.report
        start = previous.alarm.onset_index if previous else 0
        earliest = min(previous.alarm.detected_index + 1, now) if previous else 0
        shares = cause.shares / cause.shares.sum()
        ranked = np.argsort(-shares.round(9), kind="stable")[:MOST_NAMED]
        named = [
            ChannelShare(name=self._channels[j], share=shares[j])
            for j in ranked
            if shares[j] >= LEAST_SHARE or j == ranked[0]
        ]
        joint = cause.family in JOINT and (named[0].share < LEADING_SHARE or before != after)
        joint |= cause.family == "rule"  # a copy or a sum that has parted from its sources
        onset = max(cause.onset, earliest, self._history.start)
        order = self._orders.get(named[0].name, 1)
        onsets = range(onset, onset + 1) if joint else range(earliest, now + 1)
        findings = self._find(
            named,
            range(start, now + 1),
            onset,
            onsets,
            joint,
            (order, before),
            after,
            cause.is_level,
        )
        alarm = new_alarm(self._history, cause.bits, findings | {"channels": named})
        return Report(
            alarm=alarm,
            old_regime_start=start,
            earliest_onset=earliest,
            reviews=(),
            is_level=cause.is_level,
            joint=joint,
        )

    def review(self, dimension: int, until: int | None = None) -> list[Alarm]:
        """A revision of the latest alarm, if the rows before `until` or the dimension ask it."""
        if (report := self.report) is None:
            return []
        alarm, onset = report.alarm, report.alarm.onset_index
        old = UNKNOWN if alarm.before.latent_dimension is None else alarm.before.latent_dimension
        if dimension == UNKNOWN and alarm.after.latent_dimension is not None:
            dimension = alarm.after.latent_dimension
        fixed = report.joint or old != dimension
        onsets = (
            range(onset, onset + 1)
            if fixed
            else range(report.earliest_onset, alarm.detected_index + 1)
        )
        findings = self._find(
            alarm.channels,
            range(report.old_regime_start, until or self._history.end),
            onset,
            onsets,
            report.joint,
            (alarm.before.order, old),
            dimension,
            report.is_level,
        )
        revised = revision_of(alarm, self._history, findings)
        same_dimension = revised.after.latent_dimension == alarm.after.latent_dimension
        if same_dimension and (fixed or not differs(alarm, revised)):
            return []
        self.report = report.model_copy(update={"alarm": revised})
        return [revised]

    def _find(
        self,
        named: list[ChannelShare],
        window: range,
        onset: int,
        onsets: range,
        joint: bool,
        old: tuple[int, int],
        dimension: int,
        is_level: bool | None,
    ) -> dict[str, Any]:
        """An alarm's revisable fields. `old` is the order and the dimension before it."""
        lead, history = named[0].name, self._history
        change = self._describe(self._channels.index(lead), window, onset, onsets, is_level)
        index = onset if len(onsets) == 1 else change.onset
        time = to_datetime(history.rows["time"][max(index - history.start, 0)])
        before, after = (
            Regime(**asdict(side), order=order, latent_dimension=None if k == UNKNOWN else k)
            for side, order, k in (
                (change.before, *old),
                (change.after, self._orders.get(lead, 1), dimension),
            )
        )
        found = {"onset_index": index, "onset_time": time, "before": before, "after": after}
        moved = UNKNOWN not in (old[1], dimension) and old[1] != dimension
        if not (moved or joint):
            summary = f"{_printable(lead)}: {summarise(change.kind, before, after, index, time)}"
            return found | {"kind": change.kind, "direction": change.direction, "summary": summary}
        names = [_printable(channel.name) for channel in named[:3]]
        return found | {
            "kind": "latent_dimension" if moved else "correlation",
            "direction": ("up" if dimension > old[1] else "down") if moved else None,
            "summary": summarise_jointly(
                (old[1], dimension) if moved else None, names, index, time
            ),
        }

    def _describe(
        self, channel: int, window: range, onset: int, onsets: range, is_level: bool | None
    ) -> Change:
        points, pattern = self._history.points(window, channel), self._patterns[channel]
        if self.report and onset == self.report.alarm.onset_index and not pattern:
            points = points[: regime_end(self.report.alarm, points["index"], points["value"])]
        t, values = points["index"], points["value"]
        # A fixed onset may fall on a missing cell.
        first, stop = t.searchsorted([onsets.start, onsets.stop]).tolist()
        stop = max(stop, first + 1)
        if max(first, LEAST_POINTS) < min(stop, len(t) - LEAST_POINTS + 1):
            allowed = range(t[first], t[stop - 1] + 1)
            return describe_points(
                points, onset, allowed, MAX_ORDER, pattern, is_level is not False
            )
        sides = np.split(values, [t.searchsorted(onset)])
        before, after = (Side(*_mean_and_spread(s if len(s) else values), 0.0, 0.0) for s in sides)
        return Change(onset, "level", "up" if after.level > before.level else "down", before, after)


def _mean_and_spread(values: Floats) -> tuple[float, float]:
    return (float(values.mean()), float(values.std())) if len(values) else (0.0, 0.0)


def _printable(name: str) -> str:
    """A summary is one line, and may reach a terminal."""
    return name if name.isprintable() else ascii(name)
