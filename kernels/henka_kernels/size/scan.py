"""The Python interface to the scan for large departures."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import IO, Self

import numpy as np

from henka_kernels.robust import clipped_spread
from henka_kernels.runtime import records
from henka_kernels.runtime.records import Floats, Integers
from henka_kernels.size.contrast import (
    BASELINES,
    WIDTHS,
)
from henka_kernels.size.departures import Channel, Progress, Stage, advance

GROWN_VARIANCE = 1.5  # noise has grown if its variance is this many times the usual
RELEARNING_SAMPLES = 64  # the estimates then count for this many, so that they move sooner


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


class Scan:
    """Follows the size of a stream with any number of channels. It changes in place."""

    __slots__ = ("channels", "progress")

    def __init__(self, channels: Sequence[Channel], progress: Progress) -> None:
        self.channels, self.progress = channels, progress

    @classmethod
    def new(cls, width: int) -> Self:
        return cls(records.zeroed_array(Channel, width), records.zeroed(Progress))

    @classmethod
    def read(cls, source: IO[bytes], width: int) -> Self:
        return cls(records.read_array(source, Channel, width), records.read(source, Progress))

    def write(self, out: IO[bytes]) -> None:
        out.write(records.array_memory(self.channels))
        out.write(records.memory(self.progress))

    def __copy__(self) -> Self:
        return type(self)(records.copy_array(self.channels), records.copy(self.progress))

    @property
    def size_bytes(self) -> int:
        return len(records.array_memory(self.channels)) + records.size_bytes(self.progress)

    @property
    def open_points(self) -> int:
        """How many values the open departure has, or 0 if none is open."""
        return int(self.progress.points) if self.progress.is_open else 0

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
        steps = np.diff(values.reshape(len(values), len(self.channels)), axis=0)
        for channel, column in zip(self.channels, steps.T, strict=True):
            contrasts, present = channel.contrasts, column[~np.isnan(column)]
            variance = clipped_spread(present) ** 2 / 2 if len(present) else 0.0
            if variance > GROWN_VARIANCE * contrasts.mean_square[0]:
                white = variance * (1 / WIDTHS + 1 / BASELINES)
                contrasts.mean_square[:] = np.maximum(contrasts.mean_square, white)
                contrasts.samples[:] = np.minimum(contrasts.samples, RELEARNING_SAMPLES)

    def highest_size(self, values: Floats, times: Integers, interval: float) -> float:
        """Read all the values without opening a departure, and return the highest size."""
        self.progress.is_open, self.progress.peak_size = False, 0.0
        for channel in self.channels:
            channel.peak_size = 0.0
        self.replay(values, times, interval, math.inf)
        return float(self.progress.peak_size)

    def _run(
        self, values: Floats, times: Integers, interval: float, min_size: float, stops: bool
    ) -> tuple[int, int]:
        # numba compiles a version for each array layout, so always pass the same one.
        rows = np.array(values, np.float64, order="C").reshape(-1, len(self.channels))
        progress = records.boxed(self.progress)
        return advance(self.channels, progress, rows, times.copy(), interval, min_size, stops)

    def _departure(self, stage: Stage) -> Departure:
        progress, sizes = self.progress, self.channel_peaks()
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

    def channel_peaks(self) -> Floats:
        return np.array([channel.peak_size for channel in self.channels])


def size_since(values: Floats, first: int, min_size: float) -> float:
    """Return the highest size that values (n,) or (n, channels) reach from position `first` on.

    Earlier departures of `min_size` are followed as usual, so they leave the baselines clean.
    """
    return float(_scanned(values, first, min_size).progress.peak_size)


def channel_sizes_since(values: Floats, first: int, min_size: float) -> Floats:
    """Do as `size_since`, for each of the channels of values (n, channels)."""
    return _scanned(values, first, min_size).channel_peaks()


def _scanned(values: Floats, first: int, min_size: float) -> Scan:
    scan, untimed = Scan.new(values[0].size), np.zeros(len(values), np.int64)
    scan.replay(values[:first], untimed, 0.0, min_size)
    scan.highest_size(values[first:], untimed, 0.0)
    return scan
