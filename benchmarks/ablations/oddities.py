"""Rare shapes for which only some mechanisms matter, each with the alarms that it deserves."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

import henka
from benchmarks.scenarios import Values
from benchmarks.traffic import A_MONDAY, DAY


class Oddity(NamedTuple):
    values: Values
    times: Values | None
    first: int  # alarms are judged from this row on
    is_change: bool = False  # if so it deserves one alarm, and otherwise none


def _gap_in_walk(width: int, random: Generator) -> Oddity:
    ticks = _ticks_with_gap()
    steps = random.normal(size=(len(ticks), width)) * np.sqrt(np.diff(ticks, prepend=-1))[:, None]
    return Oddity(steps.cumsum(axis=0), 60.0 * ticks, 600)


def _gap_in_trend(width: int, random: Generator) -> Oddity:
    ticks = _ticks_with_gap()
    return Oddity(random.normal(size=(len(ticks), width)) + 0.2 * ticks[:, None], 60.0 * ticks, 600)


def _ticks_with_gap() -> Values:
    return np.arange(800) + 100_000 * (np.arange(800) >= 600)


def _gap_in_cycle(random: Generator) -> Oddity:
    """Pause a cycle that keeps no calendar, so that it resumes at another phase."""
    rows = np.arange(1300)
    values = 30 * np.sin(2 * np.pi * rows / 37.3) + random.normal(0, 3, len(rows))
    return Oddity(values, A_MONDAY + 400.0 * (rows + 500 * (rows >= 1000)), 1000)


def _sentinel(random: Generator) -> Oddity:
    values = random.normal(size=(1100, 6))
    values[450, 1] = 1e9
    return Oddity(values, None, 450)


def _lone_outlier(random: Generator) -> Oddity:
    values = random.normal(size=1500)
    values[1000] = 1e6
    return Oddity(values, None, 1000)


def _bursts_of_four(random: Generator) -> Oddity:
    values = random.normal(size=2000)
    for start in np.arange(500, 1900, 300) + random.integers(0, 150, 5):
        values[start : start + 4] += 30
    return Oddity(values, None, 500)


def _broken_sum(random: Generator) -> Oddity:
    parts = random.normal(size=(700, 4))
    total = parts[:, 0] + parts[:, 1] + 0.5 * (np.arange(700) >= 600)
    return Oddity(np.column_stack([parts, total]), None, 600, is_change=True)


def _slow_factor(random: Generator) -> Oddity:
    factor = random.normal(size=6000) * np.linspace(-0.1, 0.6, 6000).clip(0)
    return Oddity(random.normal(size=(6000, 20)) + factor[:, None], None, 850, is_change=True)


def _daylight_saving(random: Generator) -> Oddity:
    """Move a one-minute stream's sharp daily edges by an hour, on its tenth day."""
    days = np.arange(12 * 1440) / 1440
    local = days + random.choice([-1, 1]) * (days > 9.08) / 24
    values = 100 + 60 * (local % 1 > 0.4) + random.normal(0, 3, len(days))
    return Oddity(values, A_MONDAY + 60.0 * np.arange(len(days)), 9 * DAY // 60)


ODDITIES: dict[str, Callable[[Generator], Oddity]] = {
    "gap in a walk": partial(_gap_in_walk, 1),
    "gap in five walks": partial(_gap_in_walk, 5),
    "gap in a trend": partial(_gap_in_trend, 1),
    "gap in five trends": partial(_gap_in_trend, 5),
    "gap in a cycle": _gap_in_cycle,
    "sentinel of 1e9": _sentinel,
    "lone outlier": _lone_outlier,
    "bursts of four": _bursts_of_four,
    "broken sum": _broken_sum,
    "slow factor": _slow_factor,
    "daylight saving": _daylight_saving,
}


def mistakes(name: str, seed: int) -> int:
    """Count the changes reported too many or too few. A spike is a fair account of an outlier."""
    values, times, first, is_change = ODDITIES[name](np.random.default_rng(seed))
    alarms = henka.detect(values, times).alarms
    return abs(sum(a.detected_index >= first and a.kind != "spike" for a in alarms) - is_change)
