"""Describes a spike, which is a few values far outside what the stream does, and revises it."""

from typing import Any

import numpy as np

from henka.detection.reporting.attribution import named_channels
from henka.detection.reporting.description import expected_by
from henka.detection.reporting.moment import Moment
from henka.detection.reporting.summary import summarise_flapping, summarise_spike
from henka.schema.alarms import Alarm, Regime, more_severe, severity_of
from henka.schema.times import to_datetime
from henka_kernels.describe.change import span_of
from henka_kernels.findings import Finding
from henka_kernels.runtime.records import Floats
from henka_kernels.size.departures import Stage
from henka_kernels.size.scan import Departure

SPREAD_POINTS = 32  # before a spike, from which `before.spread` is taken


def describe_spike(finding: Finding, departure: Departure, moment: Moment) -> Alarm:
    """Make a spike's alarm as of the history's last row, which may be the one that ended it."""
    history, models = moment.history, moment.models
    has_ended = departure.stage == Stage.ENDED
    points = history.latest_points(
        departure.points + SPREAD_POINTS, history.end - has_ended, departure.lead
    )
    old, new = np.split(points, [max(len(points) - departure.points, 0)])
    shared: dict[str, Any] = {"slope": 0.0, "autocorrelation": 0.0}
    shared |= {"order": models.orders[departure.lead], "latent_dimension": models.dimension}
    before = Regime(
        level=departure.baseline,
        spread=spread_of(old["value"]),
        span=span_of(old["index"]),
        **shared,
    )
    after = Regime(
        level=float(new["value"].mean()),
        spread=spread_of(new["value"]),
        span=span_of(new["index"]),
        **shared,
    )
    named, now = named_channels(finding.shares, moment.channels), to_datetime(history.newest_time)
    onset_time = to_datetime(history.time_at(finding.onset))
    names = (channel.name for channel in named[:1])
    return Alarm(
        id=str(finding.index),
        revision=0,
        onset_index=finding.onset,
        onset_time=onset_time,
        detected_index=finding.index,
        detected_time=now,
        revised_index=finding.index,
        end_index=finding.index if has_ended else None,
        end_time=now if has_ended else None,
        kind="spike",
        direction="up" if after.level > before.level else "down",
        size=departure.size,
        severity=severity_of(departure.size),
        evidence_bits=finding.bits,
        before=before,
        after=after,
        channels=named,
        summary=summarise_spike(before, after, finding.onset, onset_time, None, *names),
    )


def merged(spike: Alarm, later: Alarm) -> Alarm:
    """Revise a spike by a later description of it, or of one that followed at once.

    It keeps its onset, takes the later end or none, and has the figures of the larger.
    """
    larger = later if later.size >= spike.size else spike
    end = (later.end_index, later.end_time) if later.end_index else None
    onset, names = (spike.onset_index, spike.onset_time), (c.name for c in larger.channels[:1])
    kept = ("id", "onset_index", "onset_time", "detected_index", "detected_time", "young")
    return larger.model_copy(
        update={name: getattr(spike, name) for name in kept}
        | {
            "revision": spike.revision + 1,
            "revised_index": later.revised_index,
            "end_index": later.end_index,
            "end_time": later.end_time,
            "severity": more_severe(spike.severity, later.severity),
            "previous_severity": spike.severity,
            "summary": summarise_spike(larger.before, larger.after, *onset, end, *names),
        }
    )


def as_spike(change: Alarm, back: Alarm, moment: Moment) -> Alarm:
    """Revise a change into a spike, given the alarm that its return would raise."""
    before, after = _figures_until(back.onset_index, change, moment)
    onset, end = (change.onset_index, change.onset_time), (back.onset_index, back.onset_time)
    names = (channel.name for channel in change.channels[:1])
    return change.model_copy(
        update={
            "revision": change.revision + 1,
            "revised_index": back.detected_index,
            "end_index": back.onset_index,
            "end_time": back.onset_time,
            "kind": "spike",
            "direction": "up" if after.level > before.level else "down",
            "before": before,
            "after": after,
            "summary": summarise_spike(before, after, *onset, end, *names),
        }
    )


def as_flapping(spike: Alarm, moment: Moment) -> Alarm:
    """Revise a spike that keeps coming back into a rise in variance, which has no end."""
    before, after = _figures_until(moment.history.end, spike, moment)
    names = (channel.name for channel in spike.channels[:1])
    onset = spike.onset_index, spike.onset_time
    return spike.model_copy(
        update={
            "revision": spike.revision + 1,
            "revised_index": moment.history.end - 1,
            "previous_severity": spike.severity,
            "end_index": None,
            "end_time": None,
            "kind": "variance",
            "direction": "up",
            "before": before,
            "after": after,
            "summary": summarise_flapping(spike.before, spike.after, *onset, *names),
        }
    )


def _figures_until(stop: int, alarm: Alarm, moment: Moment) -> tuple[Regime, Regime]:
    """Restate an alarm's figures for its leading channel's values from the onset up to `stop`."""
    history, lead, before = moment.history, moment.lead_of(alarm.channels), alarm.before
    points = history.points(range(alarm.onset_index, stop), lead)
    values, span = points["value"], span_of(points["index"])
    if span is None:
        return before, alarm.after
    if before.expected and before.span and (pattern := moment.models.patterns[lead]):
        described = history.points(range(before.span[0], before.span[1] + 1), lead)
        old, new = (expected_by(pattern, each)[0].mean() for each in (described, points))
        before = before.model_copy(update={"level": float(before.level + new - old), "span": span})
    figures = {"level": float(values.mean()), "spread": spread_of(values), "slope": 0.0}
    return before, alarm.after.model_copy(update=figures | {"span": span})


def spread_of(values: Floats) -> float:
    return float(np.std(values - values[0], ddof=1)) if len(values) > 1 else 0.0
