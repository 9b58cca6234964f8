"""Adapters between a stream's rows and the kernels for one channel's season."""

from dataclasses import dataclass, replace

import numpy as np

from henka.detection.engines.engine import Refit
from henka.detection.history import History
from henka.schema.durations import seconds_in
from henka.schema.observations import Rows
from henka.schema.settings import Settings
from henka_kernels.findings import Finding
from henka_kernels.mechanisms import Trigger
from henka_kernels.runtime.records import Floats, Integers
from henka_kernels.season.choice import Axis
from henka_kernels.season.pace import SECOND, Pace
from henka_kernels.season.past import GivenPeriod, Past
from henka_kernels.season.pattern import Pattern
from henka_kernels.season.scan import season_bits
from henka_kernels.season.season import Season


@dataclass(frozen=True)
class Cycle:
    """The length of a season."""

    observations: float
    microseconds: float | None  # None if it runs by index


def cycle_of(pattern: Pattern, pace: Pace) -> Cycle:
    period = pattern.profile.period
    if pattern.axis == Axis.INDEX:
        return Cycle(period, None)
    return Cycle(period / (pace.interval or pace.mean or period), period)


def given_period(settings: Settings) -> GivenPeriod | None:
    """Read the setting `period`. Return None if it is auto or off."""
    if not isinstance(settings.period, str):
        return GivenPeriod(settings.period, is_time=False)
    seconds = seconds_in(settings.period)
    return GivenPeriod(seconds * SECOND, is_time=True) if seconds else None


def past_of(history: History, pace: Pace, channel: int, has_new_means: bool = False) -> Past:
    """Gather all that the history holds of one channel, in the form that a season reads."""
    points = history.points(range(history.start, history.end), channel)
    indices, times, values = (np.array(points[name], float) for name in ("index", "time", "value"))
    return Past(indices, times, values, pace, history.long.means[channel], has_new_means)


def refit_season(
    season: Season, history: History, refit: Refit, channel: int, passed_screening: bool = True
) -> Season:
    past = past_of(history, refit.pace, channel, refit.has_new_means[channel])
    if refit.known:
        known = refit.known[channel]
        return season.restored(past, refit.given, known.season, known.period)
    return season.refitted(past, refit.given, passed_screening)


def positions(pattern: Pattern, rows: Rows, start: int) -> Floats:
    """Place rows from index `start` on the pattern's axis, which is their index or their time."""
    if pattern.axis == Axis.INDEX:
        return np.arange(start, start + len(rows), dtype=float)
    return rows["time"].astype(float)


def positions_of(pattern: Pattern, indices: Integers, times: Integers) -> Floats:
    """Do as `positions`, for any rows."""
    return (indices if pattern.axis == Axis.INDEX else times).astype(float)


def finding_of(pattern: Pattern, history: History, channel: int) -> Finding:
    """Make the finding of a pattern that raised an alarm at the history's last row.

    Its onset is where the window that raised the alarm begins.
    """
    points = history.points(range(history.start, history.end), channel)
    onset = int(points["index"][-pattern.alarm_window_observations(points["time"]) :][0])
    is_return = pattern.trigger == Trigger.SEASON_RETURN
    bits = pattern.return_bits if is_return else season_bits(pattern.strength)
    finding = Finding(pattern.trigger, history.end - 1, onset, bits)
    return replace(finding, concerns="noise") if pattern.saw_noise else finding
