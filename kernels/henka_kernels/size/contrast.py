"""One channel's size: how far its level has just moved, in multiples of its usual movement.

For each width w of 1, 4 and 16 values, with B = max(8, 2 w):

    c_w = mean of the last w values - mean of the B values before them
    usual_w = max(the recent RMS of c_w, 0.4 P_w)
    size = max over w of |c_w| / usual_w

P_w is the upper quartile of the largest |c_w| in each of the last 64 blocks of 128 values, or a
third of their 90th percentile if that is more, as in a stream that mostly lies still. It covers
heavy tails and daily cycles, and being a rank, it ignores a few incidents. The RMS covers a young
or restless stream. Both end 2 w values ago, so that a departure does not raise its own bar.
"""

import math
from typing import Annotated

import numpy as np

from henka_kernels.runtime.compiled import kernel
from henka_kernels.runtime.records import Floats, Record

WIDTHS = np.array([1, 4, 16])
BASELINES = np.maximum(8, 2 * WIDTHS)
MAX_WIDTH = int(WIDTHS[-1])
KEPT_VALUES = int(WIDTHS[-1] + BASELINES[-1])
MIN_BASELINE_POINTS = 3
MIN_SAMPLES = 8  # of a contrast, before it is judged
MAX_SIZE = 1000

RMS_MEMORY_POINTS = 256
# A contrast enters the RMS as at most this many times the usual one, so that a huge spike cannot
# hide the next outage.
RMS_CLIP = 4.0
BLOCK_POINTS, BLOCKS, MIN_BLOCKS = 128, 64, 3
PEAK_QUANTILE, PEAK_SHARE = 0.75, 0.4
RARE_QUANTILE, RARE_SHARE = 0.9, 1 / 3
# Values this close, relative to their magnitude, differ only by rounding.
RELATIVE_ROUNDING = 1e-14
MIN_CONTRAST = 1e-50  # so that its square does not underflow


class Peaks(Record):
    """The largest value of some statistic in each of the latest blocks."""

    blocks: Annotated[Floats, BLOCKS]  # a ring
    filling: float  # the largest so far in the unfinished block
    count: int  # of values
    quantile: float  # P, or 0 while the blocks are too few


class Contrasts(Record):
    """One channel's latest values, and its usual movement. Arrays have one row for each width."""

    values: Annotated[Floats, KEPT_VALUES]  # newest first
    held: int  # how many of them count; a gap or a departure drops some
    age: int  # the number of values ever seen
    recent: Annotated[
        Floats, len(WIDTHS), 2 * MAX_WIDTH
    ]  # a ring of |c_w|, or -1 where there was none
    mean_square: Annotated[Floats, len(WIDTHS)]
    samples: Annotated[Floats, len(WIDTHS)]  # behind `mean_square`
    short_peaks: Peaks
    middle_peaks: Peaks
    long_peaks: Peaks
    # As of the last value: its size, the row of the width that gave it, and that width's baseline.
    size: float
    best: int
    baseline: float


@kernel
def add_peak(peaks: Peaks, value: float) -> None:
    """Count a value towards its block, and update the quantile if that completes the block."""
    peaks.filling = max(peaks.filling, value)
    peaks.count += 1
    if peaks.count % BLOCK_POINTS == 0:
        complete = peaks.count // BLOCK_POINTS
        peaks.blocks[(complete - 1) % BLOCKS], peaks.filling = peaks.filling, 0.0
        if complete >= MIN_BLOCKS:
            peaks.quantile = _usual_peak(peaks, min(complete, BLOCKS))


@kernel
def _usual_peak(peaks: Peaks, kept: int) -> float:
    """Return P from the first `kept` blocks. A rank's value is the largest with no more below."""
    upper_rank, rare_rank = int(PEAK_QUANTILE * (kept - 1)), int(RARE_QUANTILE * (kept - 1))
    upper = rare = 0.0
    for i in range(kept):
        if peaks.blocks[i] > upper:
            smaller = kept - BLOCKS  # the unused blocks are 0, and a fixed length vectorises best
            for j in range(BLOCKS):
                smaller += peaks.blocks[j] < peaks.blocks[i]
            upper = peaks.blocks[i] if smaller <= upper_rank else upper
            rare = max(rare, peaks.blocks[i]) if smaller <= rare_rank else rare
    return max(upper, RARE_SHARE * rare)


@kernel
def measure(channel: Contrasts, value: float) -> None:
    """Take in a value, and set the channel's `size`, `best` and `baseline`."""
    channel.held, channel.age = min(channel.held + 1, KEPT_VALUES), channel.age + 1
    channel.size = 0.0
    _measure_width(channel, value, 0, channel.short_peaks)
    _measure_width(channel, value, 1, channel.middle_peaks)
    _measure_width(channel, value, 2, channel.long_peaks)
    # The values move on last, since the processor stalls on reading what it has just moved.
    for i in range(KEPT_VALUES - 1, 0, -1):
        channel.values[i] = channel.values[i - 1]
    channel.values[0] = value


@kernel
def _measure_width(channel: Contrasts, newest: float, row: int, peaks: Peaks) -> None:
    """Learn from the contrast of 2 w values ago, and then judge the present one."""
    width = WIDTHS[row]
    slot = channel.age % (2 * width)
    if channel.age > 2 * width and channel.recent[row, slot] >= 0:
        _learn(channel, row, peaks, channel.recent[row, slot])
    channel.recent[row, slot] = -1.0
    earlier = min(channel.held - width, BASELINES[row])
    if earlier < max(width, MIN_BASELINE_POINTS):
        return
    if earlier == BASELINES[row]:  # as is usual, and then the loop has a fixed length
        baseline = _mean_offset(channel, newest, width, width + BASELINES[row])
    else:
        baseline = _mean_offset(channel, newest, width, width + earlier)
    contrast = abs(_mean_offset(channel, newest, 0, width) - baseline)
    if contrast <= max(RELATIVE_ROUNDING * abs(newest), MIN_CONTRAST):
        contrast = 0.0
    channel.recent[row, slot] = contrast
    if contrast and channel.samples[row] > max(width, MIN_SAMPLES):
        # A constant has no usual movement, but its age limits how rare a move can be shown to be.
        limit = min(channel.age, MAX_SIZE)
        size = contrast / max(_usual(channel, row, peaks), contrast / limit)
        if size > channel.size:
            channel.size, channel.best, channel.baseline = size, row, newest + baseline


@kernel
def _mean_offset(channel: Contrasts, newest: float, start: int, stop: int) -> float:
    """Average the values aged `start` to `stop` less the newest, which is not yet among `values`.

    That way an offset costs no precision.
    """
    total = 0.0
    for i in range(max(start - 1, 0), stop - 1):
        total += channel.values[i] - newest
    return total / (stop - start)


@kernel
def _usual(channel: Contrasts, row: int, peaks: Peaks) -> float:
    peak = peaks.quantile
    if peaks.count < MIN_BLOCKS * BLOCK_POINTS:
        # Until there are blocks to rank, a contrast must well exceed every one so far.
        peak = max(peaks.blocks[0], peaks.blocks[1], peaks.filling) / 2
    return max(math.sqrt(channel.mean_square[row]), PEAK_SHARE * peak)


@kernel
def _learn(channel: Contrasts, row: int, peaks: Peaks, contrast: float) -> None:
    add_peak(peaks, contrast)
    usual = _usual(channel, row, peaks)
    if usual and channel.samples[row] >= MAX_WIDTH:
        contrast = min(contrast, RMS_CLIP * usual)
    channel.samples[row] += 1.0
    rate = 1 / min(channel.samples[row], RMS_MEMORY_POINTS)
    channel.mean_square[row] += rate * (contrast * contrast - channel.mean_square[row])


@kernel
def accept_contrast(channel: Contrasts) -> None:
    """Take the contrast that gave the present size as no more than twice the usual one."""
    contrast = channel.recent[channel.best, channel.age % (2 * WIDTHS[channel.best])]
    channel.mean_square[channel.best] = max(channel.mean_square[channel.best], contrast**2 / 4)


@kernel
def drop_newest(channel: Contrasts, count: int) -> None:
    """Forget the `count` values before the newest one, so that a spike leaves no later baseline."""
    count = min(count, max(channel.held - 1, 0))
    for i in range(1, KEPT_VALUES - count):
        channel.values[i] = channel.values[i + count]
    channel.held -= count
