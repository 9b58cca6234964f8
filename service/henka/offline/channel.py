"""Compares one channel's steps with its alarms, and describes them as alarms."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from henka.detection.engines.departures import bits_saved
from henka.detection.pipeline import Pipeline
from henka.detection.reporting.gate import veto_by_settings
from henka.detection.reporting.judgement import FULL_RETURN
from henka.detection.reporting.spikes import spread_of
from henka.detection.reporting.summary import summarise
from henka.offline.steps import AFTER_POINTS, MIN_POINTS, Step, StepSearch
from henka.schema.alarms import (
    WARNING_SIZE,
    Alarm,
    ChannelShare,
    Regime,
    same_lead,
    severity_of,
)
from henka.schema.observations import column_of
from henka.schema.times import to_datetime
from henka_kernels.describe.change import span_of
from henka_kernels.findings import CONFIRMING_POINTS


class Channel:
    """One channel's retained values, without the missing ones."""

    def __init__(self, detector: Pipeline, channel: int, rows: int) -> None:
        values = column_of(detector.history.rows[-rows:], channel)
        present = np.flatnonzero(~np.isnan(values))
        self.indices = present + detector.count - len(values)
        self._search, self._detector = StepSearch(values[present]), detector
        self._name = detector.channels[channel] if detector.channels else None

    def new_alarms(
        self, alarms: Sequence[Alarm], first: int, least: float, least_at_end: float
    ) -> list[Alarm]:
        """Find the steps between some alarms, from the index `first` on."""
        onsets, start = self._onsets(alarms), int(self.indices.searchsorted(first))
        search, found = self._search, list[Alarm]()
        if len(self.indices) > max(start, MIN_POINTS) and (
            step := search.newest(onsets, max(least, WARNING_SIZE))
        ):
            search = StepSearch(search.values[:-1])
            found.append(self._alarm(step, is_open=True))
        count, trends = len(search.values), self._onsets([e for e in alarms if e.kind == "trend"])
        waiting = [range(a, b) for a, b in pairwise([0, *onsets, count])]
        for regime in (each for each in waiting if each.start not in trends):
            is_last = regime.stop == count
            step = search.best(onsets, regime, start, least)
            if not step and is_last and least_at_end < least:
                step = search.best(onsets, regime, count - AFTER_POINTS, least_at_end)
            if step:
                onsets = sorted([*onsets, step.onset])
                waiting += range(regime.start, step.onset), range(step.onset, regime.stop)
                found.append(self._alarm(step, is_open=is_last and len(step.after) < AFTER_POINTS))
        spikes = [
            range(e.onset_index, e.end_index or self._detector.count)
            for e in alarms
            if e.kind == "spike"
        ]
        wanted = [
            each
            for each in found
            if not veto_by_settings(each, self._detector.settings)
            and not any(each.onset_index in rows for rows in spikes)
        ]
        return [_as_return(each, [*alarms, *wanted]) for each in wanted]

    def refuted(self, alarms: Sequence[Alarm], least: float) -> set[str]:
        """Give the ids of the alarms that the whole regimes on their two sides do not bear out."""
        return {
            alarm.id
            for alarm, onset, around in self._surroundings(alarms)
            if alarm.severity != "critical" and self._search.contrast(around, onset) < least
        }

    def redated(self, alarms: Sequence[Alarm], least: float) -> Iterator[Alarm]:
        """Revise the alarms that a step nearby explains, if its onset, kind or size differs."""
        onsets, reach = self._onsets(alarms), AFTER_POINTS // 2
        for alarm, onset, around in self._surroundings(alarms):
            if alarm.kind not in ("level", "dynamics"):
                continue
            others = [each for each in onsets if each != onset]
            step = self._search.best(others, around, onset - reach, least)
            if not step or abs(step.onset - onset) > reach:
                continue
            new = self._description(step)
            if (
                alarm.direction not in (None, new["direction"])
                or new["onset_index"] > alarm.detected_index
            ):
                continue
            size = max(alarm.size, step.size)
            is_graded = severity_of(size) != severity_of(alarm.size)
            if is_graded or (step.onset, "level") != (onset, alarm.kind):
                is_return = alarm.severity != severity_of(alarm.size) or alarm.reverses
                new |= {
                    "size": size,
                    "severity": alarm.severity if is_return else severity_of(size),
                }
                new |= {"revision": alarm.revision + 1, "previous_severity": alarm.severity}
                yield alarm.model_copy(update=new)

    def _surroundings(self, alarms: Sequence[Alarm]) -> Iterator[tuple[Alarm, int, range]]:
        """Yield each change with its onset, and the positions from the last change to the next."""
        edges = [0, *self._onsets(alarms), len(self.indices)]
        for alarm in alarms:
            for onset in self._onsets([alarm]):
                place = edges.index(onset)
                yield alarm, onset, range(edges[place - 1], edges[place + 1])

    def _onsets(self, alarms: Sequence[Alarm]) -> list[int]:
        indices = [each.onset_index for each in alarms if each.kind != "spike"]
        return sorted(set(self.indices.searchsorted(indices).tolist()) - {0, len(self.indices)})

    def _description(self, step: Step) -> dict[str, Any]:
        engine, onset = self._detector.engine, int(self.indices[step.onset])
        before, after = (
            Regime(
                level=float(values.mean()),
                spread=spread_of(values),
                slope=0.0,
                autocorrelation=0.0,
                order=engine.order,
                latent_dimension=engine.latent_dimension,
                span=span_of(self.indices[first : first + len(values)]),
            )
            for values, first in (
                (step.before, step.onset - len(step.before)),
                (step.after, step.onset),
            )
        )
        time = to_datetime(self._detector.history.time_at(onset))
        return {
            "onset_index": onset,
            "onset_time": time,
            "kind": "level",
            "direction": "up" if after.level > before.level else "down",
            "before": before,
            "after": after,
            "summary": summarise("level", before, after, onset, time, self._name),
        }

    def _alarm(self, step: Step, is_open: bool) -> Alarm:
        points = min(len(step.after), AFTER_POINTS)
        detected, described = int(self.indices[step.onset + points - 1]), self._description(step)
        described["kind"] = "spike" if is_open and points < CONFIRMING_POINTS else "level"
        alarm = Alarm(
            **described,
            id=f"step{described['onset_index']}",
            revision=0,
            detected_index=detected,
            detected_time=to_datetime(self._detector.history.time_at(detected)),
            revised_index=detected,
            size=step.size,
            severity=severity_of(step.size),
            evidence_bits=bits_saved(step.size, points),
            channels=[] if self._name is None else [ChannelShare(name=self._name, share=1.0)],
        )
        return as_unconfirmed(alarm) if is_open else alarm


def _as_return(alarm: Alarm, others: Sequence[Alarm]) -> Alarm:
    """Make an alarm `info` if it undoes its channel's last change of level, as a fix does."""
    earlier = [
        e
        for e in others
        if e.onset_index < alarm.onset_index and same_lead(e, alarm) and e.kind == "level"
    ]
    last = max(earlier, key=lambda each: each.onset_index, default=None)
    if last is None or last.reverses or not (gap := last.after.level - last.before.level):
        return alarm
    is_back = FULL_RETURN < (alarm.before.level - alarm.after.level) / gap < 1 / FULL_RETURN
    return alarm.model_copy(update={"severity": "info", "reverses": last.id}) if is_back else alarm


def as_unconfirmed(alarm: Alarm) -> Alarm:
    return alarm.model_copy(
        update={"unconfirmed": True, "summary": f"{alarm.summary}; unconfirmed"}
    )
