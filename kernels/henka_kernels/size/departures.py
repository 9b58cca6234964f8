"""Finds large departures, and follows each until it has ended or lasted.

A departure opens when the stream's size reaches a threshold. It ends at the first value that is
back within half of it, and was then a spike. If five values stay away, it is a change.

For d channels with sizes s_j, the stream's size is

    T / max(1, 0.15 P),        T = s + clip(s - 4, 0, 1) sum(max(0, s_j - 2.5))

s is the largest, and the sum is over the others. So moderate departures add up, but only behind a
clear one: correlated channels often stray together by chance. P is the upper quartile of T's own
block maxima, which allows for how many channels there are.
"""

import math
from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from henka_kernels.findings import CONFIRMING_POINTS
from henka_kernels.runtime.compiled import entry_point, kernel
from henka_kernels.runtime.records import Floats, Integers, Record
from henka_kernels.size.contrast import (
    KEPT_VALUES,
    MAX_WIDTH,
    WIDTHS,
    Contrasts,
    Peaks,
    accept_contrast,
    add_peak,
    drop_newest,
    measure,
)

ORDINARY_SIZE = 2.5  # which a channel reaches about once in a block
LEADING_SIZE = 4.0  # which Gaussian noise hardly ever reaches
JOINT_PEAK_SHARE = 0.15
# At an age of n values, each width's threshold is 1 + sqrt(d) this / n times as high. A mean of
# many values needs less, since a young stream may have yet to show its tails.
YOUTH_POINTS = np.array([20, 20, 8])
MIN_CONSTANT_POINTS = 256  # until then, a channel that has never moved may just do so rarely
LONG_GAP_STEPS = 16  # no contrast reaches back across a gap this long


class Stage(IntEnum):
    """What a row has done to a departure. Any but NONE makes `Scan.advance` return."""

    NONE = 0
    OPENED = 1
    ENDED = 2
    LASTED = 3


class Progress(Record):
    """The scan's state beyond each channel's own."""

    rows: int  # read so far
    time: int  # of the last row
    joint_peaks: Peaks  # of T
    size: float  # the stream's, at the last row
    # The rest describes the latest departure, in the channel that led when it opened.
    is_open: bool
    lead: int
    points: int  # how many values have departed
    baseline: float  # the level that they left
    total: float  # the sum of their distances from it, with sign
    peak_size: float


class Channel(Record):
    contrasts: Contrasts
    skipped: float  # the steps since its last value: missing ones, and gaps in time
    peak_size: float  # in the latest departure
    changed_at: int  # its age at the latest lasting departure that it led
    left_level: float  # the baseline that it left then
    last_change: float  # how far it went


@entry_point
def advance(
    channels: Sequence[Channel],
    progresses: Sequence[Progress],
    values: Floats,
    times: Integers,
    interval: float,
    min_size: float,
    stops: bool,
) -> tuple[int, int]:
    """Read values (n, channels) at times (n,), if `stops` only until a departure has a new stage.

    Return the number of rows read and the last one's stage. `interval` is the usual wait, or 0.
    """
    progress, stage = progresses[0], Stage.NONE
    for t in range(len(values)):
        waited = (times[t] - progress.time) / interval - 1 if interval and progress.rows else 0.0
        progress.time, progress.rows = times[t], progress.rows + 1
        lead = _measure_row(channels, progress, values, t, max(waited, 0.0))
        if lead < 0:
            stage = Stage.NONE
        elif progress.is_open:
            stage = _follow(channels, progress, values[t, progress.lead])
        else:
            stage = _open_if_large(channels, progress, lead, min_size)
        if stops and stage != Stage.NONE:
            return t + 1, stage.value
    return len(values), stage.value


@kernel
def _measure_row(
    channels: Sequence[Channel], progress: Progress, values: Floats, t: int, waited: float
) -> int:
    """Set the stream's size at row t. Return the channel of the largest, or -1 if it is empty."""
    lead, largest, excess = -1, 0.0, 0.0
    for j in range(len(channels)):
        channel = channels[j]
        channel.skipped += waited
        if math.isnan(values[t, j]):
            channel.skipped, channel.contrasts.size = channel.skipped + 1, 0.0
            continue
        if channel.skipped >= LONG_GAP_STEPS:
            channel.contrasts.held = 0
        channel.skipped = 0.0
        measure(channel.contrasts, values[t, j])
        size = channel.contrasts.size
        channel.peak_size = max(channel.peak_size, size)
        excess += max(size - ORDINARY_SIZE, 0.0)
        if lead < 0 or size > largest * (1 + 1e-6):  # so that rounding decides no tie
            lead, largest = j, size
    if len(channels) > 1 and lead >= 0:
        weight = min(max(largest - LEADING_SIZE, 0.0), 1.0)
        total = largest + weight * (excess - max(largest - ORDINARY_SIZE, 0.0))
        largest = total / max(JOINT_PEAK_SHARE * progress.joint_peaks.quantile, 1.0)
        add_peak(progress.joint_peaks, total)
    progress.size, progress.peak_size = largest, max(progress.peak_size, largest)
    return lead


@kernel
def _open_if_large(
    channels: Sequence[Channel], progress: Progress, lead: int, min_size: float
) -> Stage:
    """Open a departure if the size suffices, and the newest value takes part in it.

    It began n values ago, for the n that maximises (sum of their distances)^2 / n. That is at most
    4, or its width if that is more.
    """
    contrasts = channels[lead].contrasts
    youth = YOUTH_POINTS[contrasts.best] * math.sqrt(len(channels))
    threshold = min_size * (1 + youth / contrasts.age)
    # Slow moves in several channels are the joint model's to find, unless one is extreme.
    is_slow = len(channels) > 1 and WIDTHS[contrasts.best] == MAX_WIDTH
    if progress.size < threshold or (is_slow and contrasts.size < 2 * threshold):
        return Stage.NONE
    if contrasts.age < MIN_CONSTANT_POINTS and not contrasts.mean_square[contrasts.best]:
        return Stage.NONE
    if _goes_on(channels[lead]):
        accept_contrast(contrasts)  # as a ramp calls for
        channels[lead].changed_at = contrasts.age
        return Stage.NONE
    total, best_score = 0.0, -1.0
    for n in range(1, min(max(WIDTHS[contrasts.best], WIDTHS[1]), contrasts.held) + 1):
        total += contrasts.values[n - 1] - contrasts.baseline
        if total * total / n > best_score * (1 + 1e-6):
            best_score, progress.points, progress.total = total * total / n, n, total
    progress.lead, progress.baseline = lead, contrasts.baseline
    if _is_back(progress, contrasts.values[0]):
        return Stage.NONE
    progress.is_open, progress.peak_size = True, progress.size
    for j in range(len(channels)):
        channels[j].peak_size = channels[j].contrasts.size
    return Stage.LASTED if _has_lasted(channels, progress) else Stage.OPENED


@kernel
def _goes_on(channel: Channel) -> bool:
    """Tell whether a channel that has just changed is still away, and moving on the same way."""
    contrasts, gap = channel.contrasts, channel.last_change
    return bool(
        contrasts.age - channel.changed_at <= KEPT_VALUES
        and (contrasts.values[0] - contrasts.baseline) * gap > 0
        and (contrasts.baseline - channel.left_level) / gap > 0.5
    )


@kernel
def _follow(channels: Sequence[Channel], progress: Progress, value: float) -> Stage:
    """Count the lead's next value towards the open departure, or end that."""
    if math.isnan(value) and channels[progress.lead].skipped < LONG_GAP_STEPS:
        return Stage.NONE
    if math.isnan(value) or _is_back(progress, value):
        progress.is_open = False
        for j in range(len(channels)):
            drop_newest(channels[j].contrasts, progress.points)
        return Stage.ENDED
    progress.points, progress.total = (
        progress.points + 1,
        progress.total + value - progress.baseline,
    )
    return Stage.LASTED if _has_lasted(channels, progress) else Stage.NONE


@kernel
def _is_back(progress: Progress, value: float) -> bool:
    """Tell whether a value has departed less than half as far as the departure's mean."""
    return bool((value - progress.baseline) * progress.points / progress.total < 0.5 - 1e-6)


@kernel
def _has_lasted(channels: Sequence[Channel], progress: Progress) -> bool:
    """Tell whether the departure is a change. If so, close it, and make its values the baseline."""
    if progress.points < CONFIRMING_POINTS:
        return False
    progress.is_open = False
    for j in range(len(channels)):
        contrasts = channels[j].contrasts
        contrasts.held = min(contrasts.held, CONFIRMING_POINTS)
    lead = channels[progress.lead]
    lead.changed_at, lead.left_level = lead.contrasts.age, progress.baseline
    lead.last_change = progress.total / progress.points
    return True
