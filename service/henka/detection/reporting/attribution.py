"""Says which channels a change lies in."""

from collections.abc import Sequence

import numpy as np

from henka.detection.history import History
from henka.detection.reporting.description import expected_by
from henka.schema.alarms import ChannelShare
from henka.schema.batch import Channels
from henka_kernels.describe.explain import MIN_SIDE_POINTS
from henka_kernels.runtime.records import Floats
from henka_kernels.season.pattern import Pattern

LEAST_SHARE = 0.02
MOST_NAMED = 16
COMPARED_ROWS = 128  # before an onset, to which the rows after it are compared
PLAIN_STANDARD_ERRORS = 5


def named_channels(shares: Floats, channels: Channels) -> list[ChannelShare]:
    """List the channels with a fair share of the evidence, largest first. None for one channel."""
    if not channels:
        return []
    shares = shares / shares.sum()
    ranked = np.argsort(-shares.round(9), kind="stable")[:MOST_NAMED]
    return [
        ChannelShare(name=channels[j], share=shares[j])
        for j in ranked
        if shares[j] >= LEAST_SHARE or j == ranked[0]
    ]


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
