"""What a detector knows that its recent observations cannot give back.

Notes are plain JSON in a snapshot's header, so they outlive any change to the kernels' state, and
a rebuild starts from them. A change to their fields needs a migration.
"""

import math
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from henka.detection.engines.engine import KnownSeason
from henka.detection.pipeline import Pipeline
from henka.detection.reporting.publisher import Published
from henka_kernels.season.choice import Axis, Period
from henka_kernels.season.clock import ClockChange
from henka_kernels.season.season import Season

AxisName = Literal["index", "time", "cells"]
_AXES: dict[AxisName, Axis] = {"index": Axis.INDEX, "time": Axis.TIME, "cells": Axis.CELLS}


class Record(BaseModel):
    """Stored JSON, in which NaN and infinity are spelt out."""

    model_config = ConfigDict(frozen=True, ser_json_inf_nan="constants")


class PeriodNote(Record):
    axis: AxisName
    length: float


class SeasonNotes(Record):
    period: PeriodNote | None = None  # the one in use
    # The latest clock change: when it was, and how much later the pattern has come since.
    clock_time: float = -math.inf
    clock_shift: float = 0.0
    # Where the pattern's present shape began.
    shape_index: float = -math.inf
    shape_time: float = -math.inf
    # The latest alarms: the index and time of each, and 1 if a pattern was in use.
    alarms: list[tuple[float, float, float]] = []

    @classmethod
    def of(cls, season: Season) -> Self:
        period = None
        if pattern := season.pattern:
            axis = next(name for name, axis in _AXES.items() if axis == pattern.axis)
            period = PeriodNote(axis=axis, length=pattern.profile.period)
        shape_index, shape_time = season.shape_start.tolist()
        return cls(
            period=period,
            clock_time=season.clock.when,
            clock_shift=season.clock.shift,
            shape_index=shape_index,
            shape_time=shape_time,
            alarms=season.alarms.tolist(),
        )

    def known_before(self, index: int, time: float) -> KnownSeason:
        """Gather the period, and whatever else had happened before this index and time."""
        new, alarms = Season.new(), np.array(self.alarms).reshape(-1, 3)
        clock = ClockChange(self.clock_time, self.clock_shift)
        shape_start = np.array([self.shape_index, self.shape_time])
        season = Season(
            pattern=None,
            clock=clock if self.clock_time < time else new.clock,
            alarms=alarms[alarms[:, 0] < index],
            shape_start=shape_start if self.shape_index < index else new.shape_start,
        )
        period = Period(_AXES[self.period.axis], self.period.length) if self.period else None
        return KnownSeason(season, period)


class Notes(Record):
    published: Published = Published()
    seasons: list[SeasonNotes] = []  # one for each channel, or none if they must be found anew
    next_refit: int = 0  # of those seasons: the count at which it is due

    @classmethod
    def of(cls, pipeline: Pipeline) -> Self:
        seasons = [SeasonNotes.of(season) for season in pipeline.engine.seasons]
        return cls(
            published=pipeline.published,
            next_refit=pipeline.schedule.due,
            seasons=seasons,
        )
