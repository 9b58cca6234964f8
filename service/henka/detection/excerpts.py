"""Chooses the observations that are stored with an alarm, and what a season expected of them."""

from collections.abc import Sequence

import numpy as np

from henka.detection.engines.seasons import positions_of
from henka.detection.history import History, Indexed
from henka.detection.reporting.description import expected_by
from henka.detection.reporting.moment import Moment
from henka.detection.reporting.report import Report
from henka.formats.excerpts import Columns
from henka.schema.alarms import Alarm
from henka.schema.observations import column_of
from henka.schema.times import UNTIMED
from henka_kernels.describe.seasonal import MAX_POINTS_BEFORE, fit_pattern, part_before
from henka_kernels.robust import clipped_spread
from henka_kernels.runtime.records import Floats, Integers
from henka_kernels.season.pattern import Pattern

CHANNELS = 3
NEAR_ROWS = 16  # every row is kept that is this near the onset, or the end
ROWS_BEFORE, THINNED_ROWS = 128, 32  # how far it reaches back; how many are kept of each side
THINNED_SEASONAL_ROWS = 128  # a season needs more to show its shape
ROWS_AHEAD = np.arange(1, 64, 2)  # after the newest, at which a season's expectation is kept too


def excerpt_of(alarm: Alarm, moment: Moment, reports: Sequence[Report] = ()) -> Columns:
    """Take an excerpt for an alarm or a revision, as of the history's last row.

    `reports`, of the latest changes, tell where the regime before the alarm began.
    """
    history, lead = moment.history, moment.lead_of(alarm.channels)
    pattern = moment.models.patterns[lead]
    channels = moment.columns_of(alarm.channels[:CHANNELS]) or (0,)
    indices = _chosen_indices(alarm.onset_index, history, is_seasonal=pattern is not None)
    rows = history.rows[indices - history.start]
    times, values = rows["time"], [column_of(rows, j) for j in channels]
    start = _old_regime_start(alarm, reports)
    points = history.points(range(start, history.end), lead)
    if pattern is None or not (points["index"] < alarm.onset_index).any():
        return Columns(indices, times, values, np.zeros(0), np.zeros(0))
    interval = 0 if history.newest_time == UNTIMED else round(moment.interval)
    indices = np.append(indices, history.end - 1 + ROWS_AHEAD)
    times = np.append(times, history.newest_time + interval * ROWS_AHEAD)
    values = [np.append(each, np.full(len(ROWS_AHEAD), np.nan)) for each in values]
    at = positions_of(pattern, indices, times)
    expected, spread = np.where(indices >= start, _expectation(alarm, pattern, points, at), np.nan)
    return Columns(indices, times, values, expected, spread)


def _old_regime_start(alarm: Alarm, reports: Sequence[Report]) -> int:
    """Find where the regime before an alarm began, but no further back than a fit reads."""
    onset = alarm.onset_index
    starts = (
        each.alarm.onset_index if each.alarm.detected_index < onset else each.old_regime_start
        for each in reports
    )
    return max([onset - 2 * MAX_POINTS_BEFORE, *(each for each in starts if each < onset)])


def _chosen_indices(onset: int, history: History, is_seasonal: bool) -> Integers:
    reach, end = MAX_POINTS_BEFORE if is_seasonal else ROWS_BEFORE, history.end
    count = THINNED_SEASONAL_ROWS if is_seasonal else THINNED_ROWS
    parts = (
        np.linspace(max(onset - max(reach, end - onset), history.start), onset, count),
        np.arange(onset - NEAR_ROWS, onset + NEAR_ROWS),
        np.linspace(onset, end, count),
        np.arange(end - NEAR_ROWS, end),
    )
    indices = np.unique(np.concatenate(parts).astype(np.int64))
    return indices[(history.start <= indices) & (indices < end)]


def _expectation(
    alarm: Alarm, pattern: Pattern, points: Indexed, at: Floats
) -> tuple[Floats, Floats]:
    """Fit the pattern to the `points` before an alarm's onset. Give its mean and spread at `at`.

    The pattern may have been refitted since the alarm was described. So if the alarm states an
    expected level, the mean is shifted to agree with that.
    """
    count, indices = len(points), points["index"]
    shape, scale = np.hstack([expected_by(pattern, points), pattern.profile.shape_and_scale(at)])
    old = part_before(int(indices.searchsorted(alarm.onset_index)))
    expected = fit_pattern(points["value"], shape, scale, old)
    noise = clipped_spread((points["value"][old] - expected[old]) / scale[old])
    if alarm.before.expected and (span := alarm.before.span):
        described = expected[:count][(span[0] <= indices) & (indices <= span[1])]
        expected += alarm.before.level - described.mean() if len(described) else 0.0
    return expected[count:], noise * scale[count:]
