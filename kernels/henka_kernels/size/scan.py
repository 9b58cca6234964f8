"""Scans a stream for large departures, and follows each until it has ended or lasted.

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
from dataclasses import dataclass
from enum import IntEnum
from typing import IO, Self

import numpy as np

from henka_kernels.findings import CONFIRMING_POINTS
from henka_kernels.robust import clipped_spread
from henka_kernels.runtime import records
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
GROWN_VARIANCE = 1.5
JOINT_PEAK_SHARE = 0.15
YOUTH_POINTS = 20  # at an age of n values, the threshold is 1 + this / n times as high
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


@dataclass(frozen=True)
class Departure:
    """A departure, as of the row at which it reached a new stage."""

    stage: Stage
    points: int
    size: float  # the stream's highest so far
    channel_sizes: Floats  # each channel's highest (channels,); the lead's is the largest
    lead: int
    baseline: float
    level: float  # the mean of the departed values


@entry_point
def _advance(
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

    It began n values ago, for the n up to its width that maximises (sum of their distances)^2 / n.
    """
    contrasts = channels[lead].contrasts
    threshold = min_size * (1 + YOUTH_POINTS / contrasts.age)
    # Slow moves in several channels are the joint model's to find, unless one is extreme.
    is_slow = len(channels) > 1 and WIDTHS[contrasts.best] == MAX_WIDTH
    if progress.size < threshold or (is_slow and contrasts.size < 2 * threshold):
        return Stage.NONE
    if contrasts.age < MIN_CONSTANT_POINTS and not contrasts.mean_square[0]:
        return Stage.NONE
    if _goes_on(channels[lead]):
        accept_contrast(contrasts)  # as a ramp calls for
        channels[lead].changed_at = contrasts.age
        return Stage.NONE
    total, best_score = 0.0, -1.0
    for n in range(1, WIDTHS[contrasts.best] + 1):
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


class Scan:
    """Follows the size of a stream with any number of channels. It changes in place."""

    __slots__ = ("_channels", "_progress")

    def __init__(self, channels: Sequence[Channel], progress: Progress) -> None:
        self._channels, self._progress = channels, progress

    @classmethod
    def new(cls, width: int) -> Self:
        return cls(records.zeroed_array(Channel, width), records.zeroed(Progress))

    @classmethod
    def read(cls, source: IO[bytes], width: int) -> Self:
        return cls(records.read_array(source, Channel, width), records.read(source, Progress))

    def write(self, out: IO[bytes]) -> None:
        out.write(records.array_memory(self._channels))
        out.write(records.memory(self._progress))

    def __copy__(self) -> Self:
        return type(self)(records.copy_array(self._channels), records.copy(self._progress))

    @property
    def size_bytes(self) -> int:
        return len(records.array_memory(self._channels)) + records.size_bytes(self._progress)

    @property
    def open_points(self) -> int:
        """How many values the open departure has, or 0 if none is open."""
        return int(self._progress.points) if self._progress.is_open else 0

    def advance(
        self, values: Floats, times: Integers, interval: float, min_size: float
    ) -> tuple[int, Departure | None]:
        """Read values (n,) or (n, channels) until a departure reaches a new stage.

        Return how many rows were read, and that departure. `interval` is the usual wait, or 0.
        """
        taken, stage = self._run(values, times, interval, min_size, stops=True)
        return taken, self._departure(Stage(stage)) if stage else None

    def replay(self, values: Floats, times: Integers, interval: float, min_size: float) -> None:
        """Read all the values, and report nothing."""
        self._run(values, times, interval, min_size, stops=False)

    def allow_for(self, values: Floats) -> None:
        """Relearn the usual movement of each channel whose noise has grown in values (n, channels).

        The running estimates are clipped, and would take long to catch up.
        """
        steps = np.diff(values.reshape(len(values), len(self._channels)), axis=0)
        for channel, column in zip(self._channels, steps.T, strict=True):
            contrasts, present = channel.contrasts, column[~np.isnan(column)]
            variance = clipped_spread(present) ** 2 / 2 if len(present) else 0.0
            if variance > GROWN_VARIANCE * contrasts.mean_square[0]:
                contrasts.mean_square[0], contrasts.samples[0] = variance, len(present)
                contrasts.samples[1:] = 0

    def highest_size(self, values: Floats, times: Integers) -> float:
        """Read all the values without opening a departure, and return the highest size."""
        self._progress.is_open, self._progress.peak_size = False, 0.0
        self.replay(values, times, 0.0, math.inf)
        return float(self._progress.peak_size)

    def _run(
        self, values: Floats, times: Integers, interval: float, min_size: float, stops: bool
    ) -> tuple[int, int]:
        # numba compiles a version for each array layout, so always pass the same one.
        rows = np.array(values, np.float64, order="C").reshape(-1, len(self._channels))
        progress = records.boxed(self._progress)
        return _advance(self._channels, progress, rows, times.copy(), interval, min_size, stops)

    def _departure(self, stage: Stage) -> Departure:
        progress, sizes = self._progress, self._channel_peaks()
        sizes[progress.lead] = sizes.max() * 1.001
        baseline = float(progress.baseline)
        return Departure(
            stage,
            points=int(progress.points),
            size=float(progress.peak_size),
            channel_sizes=sizes,
            lead=int(progress.lead),
            baseline=baseline,
            level=baseline + float(progress.total / progress.points),
        )

    def _channel_peaks(self) -> Floats:
        return np.array([channel.peak_size for channel in self._channels])


def size_since(values: Floats, first: int, min_size: float) -> float:
    """Return the highest size that values (n,) or (n, channels) reach from position `first` on.

    Earlier departures of `min_size` are followed as usual, so they leave the baselines clean.
    """
    scan, untimed = Scan.new(values[0].size), np.zeros(len(values), np.int64)
    scan.replay(values[:first], untimed, 0.0, min_size)
    return scan.highest_size(values[first:], untimed)
