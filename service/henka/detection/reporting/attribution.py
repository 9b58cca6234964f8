"""Says which channels a change lies in."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from henka.detection.engines.departures import shares_by_size
from henka.detection.engines.vetoes import SAME_STEP_ROWS, SUDDEN_ROWS
from henka.detection.history import History
from henka.detection.reporting.description import expected_by
from henka.detection.reporting.judgement import without_patterns
from henka.detection.reporting.moment import Moment
from henka.schema.alarms import WARNING_SIZE, Alarm, ChannelShare
from henka.schema.batch import Channels
from henka_kernels.describe.explain import MIN_SIDE_POINTS
from henka_kernels.findings import CONFIRMING_POINTS, JOINT_TRIGGERS, Finding
from henka_kernels.runtime.records import Floats
from henka_kernels.season.pattern import Pattern
from henka_kernels.size.departures import LEADING_SIZE
from henka_kernels.size.scan import channel_sizes_since

LEAST_SHARE = 0.02
LEAST_OF_LEAD = 0.25  # this much of the largest share is enough too, as when many channels move
MOST_NAMED = 16
COMPARED_ROWS = 128  # before an onset, to which the rows after it are compared
PLAIN_STANDARD_ERRORS = 5
SIZED_ROWS = 1024  # before an onset, which show how far each channel usually moves


def named_channels(shares: Floats, channels: Channels) -> list[ChannelShare]:
    """List the channels with a fair share of a change, largest first. None for one channel."""
    if not channels:
        return []
    shares = shares / shares.sum()
    ranked = np.argsort(-shares.round(9), kind="stable")[:MOST_NAMED]
    least = min(LEAST_SHARE, LEAST_OF_LEAD * shares[ranked[0]])
    return [ChannelShare(name=channels[j], share=shares[j]) for j in ranked if shares[j] >= least]


def led_by_furthest(finding: Finding, moment: Moment, spike: Alarm | None) -> Finding:
    """Share a sudden, notable move of levels among the channels by how far each of them went.

    Its trigger may have watched only some channels, or errors in which they are mixed. The channel
    that went furthest leads, unless it came later than the `spike` that the change began as.
    """
    is_joint = finding.trigger in JOINT_TRIGGERS or finding.concerns == "relation"
    if not moment.channels or is_joint or finding.index + 1 - finding.onset >= SUDDEN_ROWS:
        return finding
    sizes = _lasting_sizes(moment, finding.onset, moment.history.end)
    if sizes[finding.lead] < LEADING_SIZE or sizes.max() < WARNING_SIZE:
        return finding
    lead = int(sizes.round(6).argmax())
    if lead == finding.lead or (spike and lead != moment.lead_of(spike.channels)):
        return replace(finding, shares=shares_by_size(sizes, finding.lead))
    return replace(finding, shares=shares_by_size(sizes, lead), concerns="level")


def with_followers(alarm: Alarm, moment: Moment, until: int) -> list[ChannelShare]:
    """Add to an alarm's channels those that moved far just after it, and so get no alarm."""
    if not moment.channels or until > alarm.detected_index + 1 + SAME_STEP_ROWS:
        return alarm.channels
    since = max(alarm.onset_index, alarm.detected_index - SUDDEN_ROWS)
    sizes, known = _lasting_sizes(moment, since, until), [c.name for c in alarm.channels]
    is_known = np.isin(moment.channels, known)
    if len(known) == MOST_NAMED or not (sizes[~is_known] >= WARNING_SIZE).any():
        return alarm.channels
    sizes = np.maximum(sizes, is_known * LEADING_SIZE)
    return named_channels(shares_by_size(sizes, moment.lead_of(alarm.channels)), moment.channels)


def _lasting_sizes(moment: Moment, onset: int, until: int) -> Floats:
    """Measure the size of each channel's move since `onset`, by medians that leave spikes out."""
    window = range(max(onset - SIZED_ROWS, moment.history.start), until)
    values, _ = without_patterns(moment.history, window, moment.models.patterns, onset)
    old, new = np.split(values, [max(onset - window.start, 1)])
    if not (width := min(CONFIRMING_POINTS, len(new))):
        return np.zeros(len(moment.channels))
    windows = sliding_window_view(new, width, axis=0)
    medians, has_value = np.full(windows.shape[:2], np.nan), ~np.isnan(windows).all(axis=-1)
    medians[has_value] = np.nanmedian(windows[has_value], axis=-1)
    new = np.pad(medians, ((width - 1, 0), (0, 0)), "edge")
    return channel_sizes_since(np.vstack([old, new]), len(old), WARNING_SIZE)


def led_by(shares: Floats, channel: int) -> Floats:
    """Raise one channel's share to just above the largest."""
    return np.where(np.arange(len(shares)) == channel, 1.01 * shares.max(), shares)


def moved_channels(
    history: History, patterns: Sequence[Pattern | None], old_start: int, onset: int
) -> list[int]:
    """Find the channels whose level has plainly moved at `onset`, the plainest first."""
    window, scores = range(max(old_start, onset - COMPARED_ROWS), history.end), []
    for j, pattern in enumerate(patterns):
        points = history.points(window, j)
        values = points["value"] - (expected_by(pattern, points)[0] if pattern else 0.0)
        old, new = np.split(values, [points["index"].searchsorted(onset)])
        if len(old) >= MIN_SIDE_POINTS and len(new):
            error = old.std() * np.sqrt(1 / len(old) + 1 / len(new)) + 1e-100
            scores.append(abs(np.median(new) - old.mean()) / error)
        else:
            scores.append(0.0)
    ranked = np.argsort(-np.round(scores, 6), kind="stable")[:MOST_NAMED]
    return [int(j) for j in ranked if scores[j] > PLAIN_STANDARD_ERRORS]
