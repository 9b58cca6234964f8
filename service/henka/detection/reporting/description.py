"""Describes a change in the user's terms: its onset, kind and figures, and one sentence."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from henka.detection.engines.engine import CurrentModels
from henka.detection.engines.seasons import positions_of
from henka.detection.history import History, Indexed
from henka.detection.reporting.summary import summarise, summarise_jointly
from henka.schema.alarms import ChannelShare, Regime
from henka.schema.times import to_datetime
from henka_kernels.describe.change import MAX_POINTS_BEFORE, Change, Side, describe, span_of
from henka_kernels.describe.explain import MIN_SIDE_POINTS
from henka_kernels.describe.seasonal import describe_seasonal
from henka_kernels.runtime.records import Floats
from henka_kernels.season.pattern import Pattern

MIN_WAIT_STEPS, MAX_WAIT_STEPS = 1e-3, 16


@dataclass(frozen=True, kw_only=True)
class Claim:
    """What is already known of a change. `describe_claim` takes the rest from the observations."""

    named: list[ChannelShare]  # the channels behind it, largest share first; empty for one channel
    lead: int  # the channel whose figures describe it
    window: range  # the indices from the old regime's start to the new one's end
    onset: int  # as proposed
    onsets: range  # those that may be chosen instead
    is_joint: bool  # whether it lies between channels, and in none alone
    is_level: bool | None  # whether a pattern's level moved, or its noise; None without a pattern
    may_grow: bool = False  # whether to measure a seasonal step by its latest values
    order_before: int
    order_after: int
    dimension_before: int | None
    dimension_after: int | None


def describe_claim(
    claim: Claim, history: History, models: CurrentModels, interval: float
) -> dict[str, Any]:
    """Work out those of an alarm's fields that a revision may change."""
    change = _change_in_lead(claim, history, models, interval)
    index = claim.onset if len(claim.onsets) == 1 else change.onset
    time = to_datetime(history.time_at(index))
    old, new = claim.dimension_before, claim.dimension_after
    before = Regime(**vars(change.before), order=claim.order_before, latent_dimension=old)
    after = Regime(**vars(change.after), order=claim.order_after, latent_dimension=new)
    names = [channel.name for channel in claim.named]
    kind: str
    if old is not None and new is not None and old != new:
        kind, direction = "latent_dimension", "up" if new > old else "down"
        summary = summarise_jointly((old, new), names, index, time)
    elif claim.is_joint:
        kind, direction = "correlation", None
        summary = summarise_jointly(None, names, index, time)
    else:
        kind, direction = change.kind, change.direction
        summary = summarise(kind, before, after, index, time, names[0] if names else None, interval)
    return {
        "onset_index": index,
        "onset_time": time,
        "kind": kind,
        "direction": direction,
        "before": before,
        "after": after,
        "summary": summary,
    }


def expected_by(pattern: Pattern, points: Indexed) -> tuple[Floats, Floats]:
    """Look up the pattern's shape and noise scale at each point."""
    return pattern.profile.shape_and_scale(positions_of(pattern, points["index"], points["time"]))


def _change_in_lead(
    claim: Claim, history: History, models: CurrentModels, interval: float
) -> Change:
    pattern = None if claim.is_level is None else models.patterns[claim.lead]
    points = _points_to_describe(claim, history)
    t, values = points["index"], points["value"]
    first, stop = t.searchsorted([claim.onsets.start, claim.onsets.stop]).tolist()
    stop = max(stop, first + 1)  # a fixed onset may fall on a missing value
    if max(first, MIN_SIDE_POINTS) >= min(stop, len(t) - MIN_SIDE_POINTS + 1):
        return _change_of_few_points(points, int(t.searchsorted(claim.onset)), claim.onset)
    onsets = range(t[first], t[stop - 1] + 1)
    if pattern is None:
        return describe(values, t, claim.onset, onsets, models.max_order, _clock(points, interval))
    expected = expected_by(pattern, points)
    return describe_seasonal(
        values, t, expected, claim.onset, onsets, bool(claim.is_level), claim.may_grow
    )


def _clock(points: Indexed, interval: float) -> Floats | None:
    """Place timed points on an axis whose unit is the usual wait, so that slopes go by time.

    A trend may have paused in a long gap. That counts as one step, if it fits better so.
    """
    if not interval or points["time"][0] == points["time"][-1]:
        return None
    waits = np.diff(points["time"], prepend=points["time"][:1]) / interval
    steps = np.diff(points["index"], prepend=points["index"][:1])
    waits = np.maximum(waits, MIN_WAIT_STEPS)
    running = np.cumsum(waits)
    paused = np.cumsum(np.where(waits > MAX_WAIT_STEPS * steps, 1, waits))
    values = points["value"] - points["value"].mean()

    def explained(clock: Floats) -> float:
        centred = clock - clock.mean()
        return float(abs(centred @ values) / np.linalg.norm(centred))

    return max(paused, running, key=explained)


def _points_to_describe(claim: Claim, history: History) -> Indexed:
    """Read the claim's window, or for speed only the end of it, if that holds all that is used."""
    window, start = claim.window, claim.onset - 2 * MAX_POINTS_BEFORE
    if start > window.start:
        points = history.points(range(start, window.stop), claim.lead)
        if (
            points["index"].searchsorted(claim.onset) >= 1.5 * MAX_POINTS_BEFORE
        ):  # unless many are missing
            return points
    return history.points(window, claim.lead)


def _change_of_few_points(points: Indexed, split: int, onset: int) -> Change:
    """Describe a change by plain means, where one side has too few values for a model."""

    def side(part: Indexed) -> Side:
        part = part if len(part) else points
        values = part["value"] if len(part) else np.zeros(1)
        return Side(float(values.mean()), float(values.std()), 0.0, 0.0, span_of(part["index"]))

    before, after = side(points[:split]), side(points[split:])
    return Change(onset, "level", "up" if after.level > before.level else "down", before, after)
