"""The vetoes that decide between the several triggers that watch one channel."""

import numpy as np

from henka.detection.history import History, Indexed
from henka.schema.alarms import JOINT_KINDS, Alarm
from henka.schema.batch import Channels
from henka_kernels.findings import Finding
from henka_kernels.mechanisms import Veto, is_on
from henka_kernels.robust import median, median_spread
from henka_kernels.season.choice import Axis
from henka_kernels.season.pattern import Pattern

SUDDEN_ROWS = 12  # from onset to alarm, fewer than these make a change sudden
BASELINE_POINTS = 16
PLAIN_SPREADS = 4.0  # a step of this many is plain to see
STILL_SHARE = 0.05  # of a step: a level that has moved less since is still where the step left it
FORESEEN_SHARE = 0.4  # of a move: a pattern that makes this much of it has foreseen it
# A channel's change that began this soon after an alarm is taken as part of it. After a change
# between channels, a channel's own tracker may take hundreds of rows to notice.
SAME_STEP_ROWS = 32
SAME_CHANGE_ROWS = 320


def veto_unless_plain(
    finding: Finding, history: History, pattern: Pattern | None, last: Alarm | None = None
) -> Veto | None:
    """Leave a channel to its pattern or to the joint model, unless its values have plainly stepped.

    Those allow for all that the channel has done, and so may pass over a step that anyone sees.
    """
    if not is_on(Veto.NOT_PLAIN):
        return None
    length = finding.index + 1 - finding.onset
    if length >= SUDDEN_ROWS:
        return Veto.NOT_PLAIN
    points = history.latest_points(length + BASELINE_POINTS, finding.index + 1, finding.lead)
    old, new = np.split(points["value"], [points["index"].searchsorted(finding.onset)])
    if min(len(old), len(new)) < 3:
        return Veto.NOT_PLAIN
    move = float(median(new) - median(old))
    is_plain = abs(move) > PLAIN_SPREADS * (median_spread(old) + median_spread(new)) / 2 * (
        1 + 1e-6
    )
    if not is_plain:
        return Veto.NOT_PLAIN
    # A step from the last alarm's new level back towards its old one is no move of the pattern's.
    if last and last.kind == "level" and last.severity != "info":
        gap = last.after.level - last.before.level
        if move * gap < 0 and abs(median(old) - last.after.level) < abs(gap) * STILL_SHARE:
            return None
    return veto_if_foreseen(move, points, len(new), pattern)


def veto_if_foreseen(
    move: float, points: Indexed, width: int, pattern: Pattern | None
) -> Veto | None:
    """Veto the move that the last `width` points have made, if the pattern makes it about then."""
    if not pattern or len(points) <= width or not is_on(Veto.NOT_PLAIN):
        return None
    at = points["index" if pattern.axis == Axis.INDEX else "time"].astype(float)
    return Veto.NOT_PLAIN if (pattern.moves_near(at, width) / move).max() > FORESEEN_SHARE else None


def veto_if_late(finding: Finding, channels: Channels, last: Alarm | None) -> Veto | None:
    """Veto what one channel's own tracker found, if it was only late to see the last change."""
    if last is None or not is_on(Veto.SAME_CHANGE):
        return None
    span = 0 if channels[finding.lead] == last.channels[0].name else SAME_STEP_ROWS
    if finding.index + 1 - finding.onset >= SUDDEN_ROWS or last.kind in JOINT_KINDS:
        span = SAME_CHANGE_ROWS
    return Veto.SAME_CHANGE if finding.onset <= last.detected_index + span else None
