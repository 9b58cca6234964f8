"""Window means of the follower's features, against bars that past cycles have set."""

import math
from collections.abc import Sequence
from typing import Annotated

import numpy as np

from henka_kernels.mechanisms import Adjustment, Trigger
from henka_kernels.runtime.compiled import entry_point, kernel
from henka_kernels.runtime.records import Flags, Floats, Record, Singles
from henka_kernels.season.follower import (
    FEATURES,
    LEVEL,
    Follower,
    beyond_slack,
    follow,
    forecast,
    unsettle,
    wait,
)
from henka_kernels.season.points import cell_middle

LENGTHS = np.array([2, 5, 8, 12, 20, 32, 48, 80, 128, 255])
RING = 256
UNSETTLED = 6.0  # under a larger shock, errors are the follower's more than the stream's
CONFIRMING = 5  # fewer observations are a spike


class Scan(Record):
    follower: Follower
    ring: Annotated[Singles, FEATURES, RING]
    sums: Annotated[Floats, FEATURES, len(LENGTHS)]
    bars: Annotated[Floats, FEATURES, len(LENGTHS)]
    written: int  # since the last alarm
    step: float  # along the axis, between points or cells
    at: float  # of the last point or cell
    strength: float  # the largest window mean at the last check, as a share of its bar
    trigger: int  # the `Trigger` that it belongs to
    length: int  # of that window
    # A fast stream's cell in the making, and its run of observations far from the pattern.
    cell: float
    cell_sum: float
    cell_count: int
    run: int  # negative below it
    sudden: Annotated[Floats, 2]  # how far is far, down and up


@entry_point
def replay(
    scans: Sequence[Scan],
    at: Floats,
    values: Floats,
    rows: Floats,
    nudges: Floats,
    alarms: Floats,
    on: Flags,
) -> Floats:
    """Take points (n,) with their table rows (n, 4), and `alarms`. Give features (2, n)."""
    scan, features = scans[0], np.zeros((FEATURES, len(values)))
    for t in range(len(values)):
        _take(scan, at[t], values[t], rows[t], nudges[t], on)
        for f in range(FEATURES):
            features[f, t] = scan.follower.features[f]
        for alarm in alarms:
            if at[t] <= alarm < (at[t + 1] if t + 1 < len(at) else math.inf):
                scan.length = CONFIRMING
                restart(scan)
    return features


@entry_point
def advance(
    scans: Sequence[Scan],
    at: Floats,
    values: Floats,
    table: Floats,
    cycle: tuple[float, float],
    in_cells: bool,
    threshold: float,
    on: Flags,
) -> tuple[Floats, bool]:
    """Read values (n,), at most up to an alarm. Give their errors over s, and whether one came.

    `cycle` is the table's period and origin. An alarm needs `threshold` times a bar.
    """
    scan, errors = scans[0], np.full(len(values), np.nan)
    for t in range(len(values)):
        if math.isnan(values[t]):
            continue
        middle = cell_middle(at[t]) if in_cells else at[t]
        row = _row(table, cycle, middle)
        if scan.follower.shock < UNSETTLED:
            errors[t] = (values[t] - forecast(scan.follower, row[0])) / row[3]
        if not in_cells:
            _take(scan, at[t], values[t], row, 0.0, on)
            _check(scan, CONFIRMING, on)
            _check_return(scan, CONFIRMING, threshold, on)
        else:
            if middle != scan.cell and scan.cell_count:
                mean = scan.cell_sum / scan.cell_count
                _take(scan, scan.cell, mean, _row(table, cycle, scan.cell), 0.0, on)
                _check(scan, LENGTHS[0], on)
                _check_return(scan, LENGTHS[0] + 1, threshold, on)
                scan.cell_sum, scan.cell_count = 0.0, 0
            scan.cell, scan.cell_sum = middle, scan.cell_sum + values[t]
            scan.cell_count += 1
            if on[Trigger.SEASON_RUN.value]:
                _check_run(scan, values[t], row, threshold)
        if scan.strength >= threshold:
            return errors[: t + 1], True
    return errors, False


@kernel
def restart(scan: Scan) -> None:
    unsettle(scan.follower, scan.follower.returning >= 2, scan.length)
    clear(scan)


@kernel
def clear(scan: Scan) -> None:
    scan.written = scan.run = scan.cell_count = 0
    scan.strength = scan.cell_sum = 0.0
    for f in range(FEATURES):
        for w in range(len(LENGTHS)):
            scan.sums[f, w] = 0.0


@kernel
def _row(table: Floats, cycle: tuple[float, float], at: float) -> Floats:
    period, origin = cycle
    row: Floats = table[math.floor((at - origin) / period * len(table) + 0.5) % len(table)]
    return row


@kernel
def _take(scan: Scan, at: float, value: float, row: Floats, nudge: float, on: Flags) -> None:
    if at - scan.at > 1.5 * scan.step and on[Adjustment.GAP_VARIANCE.value]:
        wait(scan.follower, (at - scan.at) / scan.step - 1)
    scan.at = at
    follow(scan.follower, value, row, nudge, on)
    for f in range(FEATURES):
        scan.ring[f, scan.written % RING] = scan.follower.features[f]
        for w in range(len(LENGTHS)):
            scan.sums[f, w] += scan.ring[f, scan.written % RING]
            if scan.written >= LENGTHS[w]:
                scan.sums[f, w] -= scan.ring[f, (scan.written - LENGTHS[w]) % RING]
    scan.written += 1


@kernel
def _check(scan: Scan, shortest: int, on: Flags) -> None:
    """Find the window of `shortest` points or more whose mean is the largest share of its bar."""
    scan.strength = 0.0
    for f in range(FEATURES):
        trigger = Trigger.SEASON_LEVEL.value if f == LEVEL else Trigger.SEASON_NOISE.value
        for w in range(len(LENGTHS) if on[trigger] else 0):
            length = LENGTHS[w]
            share = scan.sums[f, w] / (length * scan.bars[f, w])
            if shortest <= length <= scan.written and abs(share) > scan.strength:
                half_bar = math.copysign(scan.bars[f, w] / 2, share)
                needs_majority = abs(share) >= 0.7 and on[Adjustment.WINDOW_MAJORITY.value]
                majority = max(shortest, length / 2)
                if not needs_majority or _count_beyond(scan, f, length, half_bar) >= majority:
                    scan.strength, scan.trigger, scan.length = abs(share), trigger, length


@kernel
def _check_return(scan: Scan, shortest: int, threshold: float, on: Flags) -> None:
    """Raise an alarm, with no other evidence, if the pattern is back as before the last one."""
    is_back = scan.follower.returning >= shortest and on[Trigger.SEASON_RETURN.value]
    if is_back and scan.strength < threshold < math.inf:
        scan.strength, scan.length = threshold, scan.follower.returning
        scan.trigger = Trigger.SEASON_RETURN.value


@kernel
def _count_beyond(scan: Scan, feature: int, length: int, bar: float) -> int:
    count = 0
    for age in range(1, length + 1):
        count += scan.ring[feature, (scan.written - age) % RING] / bar > 1
    return count


@kernel
def _check_run(scan: Scan, value: float, row: Floats, threshold: float) -> None:
    """An outage need not wait for its cells to fill."""
    excess = beyond_slack(scan.follower, value, row[1], row[2]) / row[3]
    side = 1 if excess > 0 else -1
    far = abs(excess) > threshold * scan.sudden[int(excess > 0)] and scan.written >= 2
    scan.run = (scan.run + side if scan.run * side > 0 else side) if far else 0
    if abs(scan.run) >= CONFIRMING:
        scan.strength = abs(excess) / scan.sudden[int(excess > 0)]
        scan.trigger, scan.length = Trigger.SEASON_RUN.value, 0
        scan.follower.error = value - forecast(scan.follower, row[0])
