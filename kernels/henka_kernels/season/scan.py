"""Scans a seasonal channel for changes, by comparing window means of its features with thresholds.

The Kalman filter gives each point's features, and past cycles set the thresholds. A window's
strength is its absolute mean over its threshold. A fast stream is scanned one cell at a time.
"""

import math
from collections.abc import Sequence
from typing import Annotated

import numpy as np

from henka_kernels.findings import CALIBRATED_EVERY, CONFIRMING_POINTS
from henka_kernels.mechanisms import Adjustment, Trigger
from henka_kernels.runtime.compiled import entry_point, kernel
from henka_kernels.runtime.records import Floats, Integers, Record, Singles, Switches
from henka_kernels.season.kalman import (
    FEATURE_COUNT,
    LEVEL_FEATURE,
    KalmanFilter,
    forecast,
    observe,
    start_regime,
)
from henka_kernels.season.points import cell_middle
from henka_kernels.season.profile import Phase, Table, bin_of, phase_in

WINDOW_POINTS = np.array([3, 5, 8, 12, 20, 32, 48, 80, 128, 255])
RING_POINTS = 256  # more than the longest window
# No residuals are given while the last change's decaying size is this large. They would show the
# filter catching up more than they would show the stream.
MAX_CHANGE_FOR_RESIDUALS_UNITS = 6.0


class Scan(Record):
    """The state of one pattern's scan."""

    kalman: KalmanFilter
    ring: Annotated[Singles, FEATURE_COUNT, RING_POINTS]  # the latest features
    window_sums: Annotated[Floats, FEATURE_COUNT, len(WINDOW_POINTS)]
    thresholds: Annotated[Floats, FEATURE_COUNT, len(WINDOW_POINTS)]  # for the windows' means
    count: int  # points since the windows were last cleared, by an alarm or a shift in time
    step: float  # the usual distance between points, along the axis
    last_at: float  # the position of the last point
    strength: float  # of the strongest window at the last check
    trigger: int  # the `Trigger` that this strength belongs to
    feature: int  # that it was measured on
    window_points: int  # the length of that window
    # The rest serves only a scan of cells, and describes the cell that is still filling.
    cell_at: float
    cell_sum: float
    cell_count: int


@entry_point
def replay(
    scans: Sequence[Scan],
    at: Floats,
    values: Floats,
    table: Table,
    bins: Integers,
    offsets: Floats,
    alarms: Floats,
) -> Floats:
    """Run past points (n,) through a scan without checking them, and return their features (2, n).

    `bins` (n,) are their bins in the profile, and `offsets` (n,) are added to mu. The
    scan restarts at each position in `alarms`, as it did when they were raised.
    """
    scan, features = scans[0], np.zeros((FEATURE_COUNT, len(values)))
    for t in range(len(values)):
        _add_point(scan, at[t], values[t], phase_in(table, bins[t]), offsets[t])
        for f in range(FEATURE_COUNT):
            features[f, t] = scan.kalman.features[f]
        for alarm in alarms:
            if at[t] <= alarm < (at[t + 1] if t + 1 < len(at) else math.inf):
                scan.window_points = CONFIRMING_POINTS
                restart(scans)
    return features


@entry_point
def advance(
    scans: Sequence[Scan],
    at: Floats,
    values: Floats,
    table: Table,
    cycle: tuple[float, float],
    units: tuple[float, float],
    in_cells: bool,
    min_strength: float,
    on: Switches,
    bits: Floats,
) -> tuple[Floats, bool]:
    """Scan new observations (n,), and stop at an alarm, which needs a strength of `min_strength`.

    Return the forecast errors over s of those that were read, and whether an alarm came. An error
    is NaN for a missing value, and soon after a large change. `cycle` is the profile's period and
    origin, and `units` its centre and unit. Values and errors are in the stream's own units.
    `bits` (n,) get the evidence after each value.
    """
    scan, residuals, (centre, unit) = scans[0], np.full(len(values), np.nan), units
    for t in range(len(values)):
        if math.isnan(values[t]):
            bits[t] = season_bits(scan.strength)
            continue
        position, value = cell_middle(at[t]) if in_cells else at[t], (values[t] - centre) / unit
        phase = _phase_at(table, cycle, position)
        if scan.kalman.change_size < MAX_CHANGE_FOR_RESIDUALS_UNITS:
            error = (value - forecast(scan.kalman, phase.shape)) / phase.scale
            # Rounded, so that errors which are equal but for floating-point error count as tied.
            residuals[t] = np.rint(error * 1e6) / 1e6 * unit
        if not in_cells:
            _add_point(scan, at[t], value, phase, 0.0)
            _check_windows(scan, CONFIRMING_POINTS, on)
            _check_return(scan, CONFIRMING_POINTS, min_strength, on)
        else:
            if position != scan.cell_at and scan.cell_count:  # the previous cell is complete
                mean = scan.cell_sum / scan.cell_count
                _add_point(scan, scan.cell_at, mean, _phase_at(table, cycle, scan.cell_at), 0.0)
                _check_windows(scan, WINDOW_POINTS[0], on)
                _check_return(scan, WINDOW_POINTS[0], min_strength, on)
                scan.cell_sum, scan.cell_count = 0.0, 0
            scan.cell_at, scan.cell_sum = position, scan.cell_sum + value
            scan.cell_count += 1
        bits[t] = season_bits(scan.strength)
        if scan.strength >= min_strength:
            return residuals[: t + 1], True
    return residuals, False


@kernel
def season_bits(strength: float) -> float:
    """Express a strength as evidence: log2 of the `false_alarm_every` that it just satisfies."""
    nats = min(strength, 1e3) ** 2 * (math.log(CALIBRATED_EVERY) + 1) - 1
    return max(nats, 0.0) / math.log(2)


@entry_point
def restart(scans: Sequence[Scan]) -> None:
    """Start a regime after an alarm: the former one, if the last two points have returned to it."""
    scan = scans[0]
    start_regime(scan.kalman, scan.kalman.return_points >= 2, scan.window_points)
    clear_windows(scan)


@kernel
def clear_windows(scan: Scan) -> None:
    """Empty the windows and the unfinished cell. The Kalman filter is left as it is."""
    scan.count = scan.cell_count = 0
    scan.strength = scan.cell_sum = 0.0
    for f in range(FEATURE_COUNT):
        for w in range(len(WINDOW_POINTS)):
            scan.window_sums[f, w] = 0.0


@kernel
def _phase_at(table: Table, cycle: tuple[float, float], at: float) -> Phase:
    return phase_in(table, bin_of(at, cycle[0], cycle[1], len(table[0])))


@kernel
def _add_point(scan: Scan, at: float, value: float, phase: Phase, offset: float) -> None:
    """Pass a point through the Kalman filter, and slide every window over its features."""
    scan.last_at = at
    observe(scan.kalman, value, phase, offset)
    for f in range(FEATURE_COUNT):
        scan.ring[f, scan.count % RING_POINTS] = scan.kalman.features[f]
        for w in range(len(WINDOW_POINTS)):
            length = WINDOW_POINTS[w]
            scan.window_sums[f, w] += scan.ring[f, scan.count % RING_POINTS]
            if scan.count >= length:
                scan.window_sums[f, w] -= scan.ring[f, (scan.count - length) % RING_POINTS]
    scan.count += 1


@kernel
def _check_windows(scan: Scan, min_points: int, on: Switches) -> None:
    """Find the strongest full window of at least `min_points`, and record it in the scan.

    A window with a strength of 0.7 or more counts only if half of its points, and at least
    `min_points`, lie beyond half of its threshold. So a few spikes cannot raise an alarm.
    """
    scan.strength = 0.0
    scan.trigger = Trigger.SEASON_WINDOW.value
    for f in range(FEATURE_COUNT if on[scan.trigger] else 0):
        for w in range(len(WINDOW_POINTS)):
            length = WINDOW_POINTS[w]
            ratio = scan.window_sums[f, w] / (length * scan.thresholds[f, w])
            if min_points <= length <= scan.count and abs(ratio) > scan.strength:
                half_threshold = math.copysign(scan.thresholds[f, w] / 2, ratio)
                needs_majority = abs(ratio) >= 0.7 and on[Adjustment.WINDOW_MAJORITY.value]
                majority = max(min_points, length / 2)
                if not needs_majority or _count_beyond(scan, f, length, half_threshold) >= majority:
                    scan.strength, scan.feature, scan.window_points = abs(ratio), f, length


@kernel
def _check_return(scan: Scan, min_points: int, min_strength: float, on: Switches) -> None:
    """Raise an alarm if `min_points` in a row have returned to the regime before the last alarm.

    That needs no other evidence, so the strength is simply raised to what an alarm needs.
    """
    is_back = scan.kalman.return_points >= min_points and on[Trigger.SEASON_RETURN.value]
    if is_back and scan.strength < min_strength < math.inf:
        scan.strength, scan.window_points = min_strength, scan.kalman.return_points
        scan.trigger, scan.feature = Trigger.SEASON_RETURN.value, LEVEL_FEATURE


@kernel
def _count_beyond(scan: Scan, feature: int, length: int, limit: float) -> int:
    """Count the last `length` points whose feature lies beyond a signed limit, away from zero."""
    count = 0
    for age in range(1, length + 1):
        count += scan.ring[feature, (scan.count - age) % RING_POINTS] / limit > 1
    return count
