"""What a detector knows that its recent observations cannot give back.

Notes are plain JSON in a snapshot's header, so they outlive any change to the kernels' state, and
a rebuild starts from them. A change to their fields needs a migration.
"""

import math
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from henka.detection.pipeline import Pipeline
from henka.detection.reporting.gate import Gate
from henka.detection.reporting.log import FindingLog
from henka.detection.reporting.report import Report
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
        shape_index, shape_time = season.begins.tolist()
        return cls(
            period=period,
            clock_time=season.clock.when,
            clock_shift=season.clock.shift,
            shape_index=shape_index,
            shape_time=shape_time,
            alarms=season.alarms.tolist(),
        )

    def former_period(self) -> Period | None:
        return Period(_AXES[self.period.axis], self.period.length) if self.period else None

    def season_at(self, index: int, time: int) -> Season:
        """Make a season, as yet without a pattern, from what was known before this observation."""
        new, alarms = Season.new(), np.array(self.alarms).reshape(-1, 3)
        clock = ClockChange(self.clock_time, self.clock_shift)
        begins = np.array([self.shape_index, self.shape_time])
        return Season(
            pattern=None,
            clock=clock if self.clock_time < time else new.clock,
            alarms=alarms[alarms[:, 0] < index],
            begins=begins if self.shape_index < index else new.begins,
        )


class Notes(Record):
    report: Report | None = None
    gate: Gate = Gate()
    log: FindingLog = FindingLog()
    next_refit: int | None = None  # the count at which it is due
    seasons: list[SeasonNotes] = []  # one for each channel, or none if nothing is known

    @classmethod
    def of(cls, pipeline: Pipeline) -> Self:
        seasons = [SeasonNotes.of(season) for season in pipeline.engine.seasons]
        return cls(
            report=pipeline.report,
            gate=pipeline.gate,
            log=pipeline.log,
            next_refit=pipeline.schedule.due,
            seasons=seasons,
        )
