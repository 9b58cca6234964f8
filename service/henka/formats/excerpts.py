"""The few observations that are stored with an alarm, so that it can always be drawn."""

import math
from datetime import datetime
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from henka.formats.compression import columns_as_text, columns_in_text
from henka.schema.alarms import Alarm
from henka.schema.times import UNTIMED, from_micros

LEVELS = 250  # a column keeps at least this many distinct values across its range

Floats = NDArray[np.float64]


class Columns(NamedTuple):
    """An excerpt's rows. The last two are empty unless the leading channel has a season."""

    indices: NDArray[np.int64]
    times: NDArray[np.int64]
    values: list[Floats]  # of each of the alarm's leading channels
    expected: Floats
    spread: Floats

    def to_text(self) -> str:
        """Round each column of values to a power of ten, and compress it as whole numbers."""
        floats = [self.expected, self.spread, *self.values]
        exponents = np.array([_exponent_for(each) for each in floats])
        steps = (
            np.rint(each / 10.0**exponent) for each, exponent in zip(floats, exponents, strict=True)
        )
        return columns_as_text([self.indices, self.times, exponents, *steps])

    @classmethod
    def from_text(cls, text: str) -> Self:
        indices, times, exponents, *steps = columns_in_text(text)
        expected, spread, *values = (
            np.round(each * 10.0**exponent, -int(exponent))
            for each, exponent in zip(steps, exponents, strict=True)
        )
        return cls(indices.astype(np.int64), times.astype(np.int64), values, expected, spread)


class Expectation(BaseModel):
    """What the leading channel's season predicted, by the regime before the alarm."""

    values: list[float | None] = Field(description="Null before that regime began.")
    spread: list[float | None] = Field(description="The usual standard deviation about each.")


class Excerpt(BaseModel):
    """Some of the observations around an alarm, up to its last revision, to about three digits."""

    indices: list[int] = Field(description="Every one near the onset, and fewer further off.")
    timestamps: list[datetime] | None = Field(description="Null for an untimed stream.")
    channels: list[str] | None = Field(description="Up to three. Null for one channel.")
    values: list[list[float | None]] = Field(
        description="A row for each index; rates, for a counter. Null if missing, or yet to come."
    )
    expected: Expectation | None = Field(description="Null without a season.")

    @classmethod
    def of(cls, alarm: Alarm, text: str) -> Self:
        indices, times, values, expected, spread = Columns.from_text(text)
        return cls(
            indices=indices.tolist(),
            timestamps=None if UNTIMED in times else list(map(from_micros, times.tolist())),
            channels=[each.name for each in alarm.channels[: len(values)]] or None,
            values=np.transpose(values).tolist(),
            expected=Expectation(values=expected.tolist(), spread=spread.tolist())
            if len(expected)
            else None,
        )


def _exponent_for(values: Floats) -> int:
    """Choose the power of ten to round to. A constant keeps fifteen digits."""
    present = values[~np.isnan(values)]
    if not present.any():
        return 0
    step = max(np.ptp(present) / LEVELS, np.abs(present).max() * 1e-14, 1e-200)
    return math.floor(math.log10(step))
