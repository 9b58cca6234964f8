"""Short streams that show cheaply in which widths of stream a mechanism acts."""

from enum import StrEnum

import numpy as np

import henka
from benchmarks.scenarios import Values
from benchmarks.traffic import A_MONDAY, HOUR, traffic


class Width(StrEnum):
    """The streams on which a part of Henka is idle. On those between them, all of it runs."""

    ONE = "one channel"  # no joint model
    MANY = "over 16 channels"  # no tracker for each channel


CHANNELS = {Width.ONE: 1, Width.MANY: 17}
ROWS = 1000


def width_of(values: Values) -> Width | None:
    channels = values.shape[1]
    if channels == 1:
        return Width.ONE
    return Width.MANY if channels >= CHANNELS[Width.MANY] else None


def probe() -> dict[Width, list[str]]:
    """Return every event of the probes, whole, so that even a change of evidence shows."""
    return {
        width: [
            event.model_dump_json(exclude={"id", "reverses"})
            for values, times in _streams(channels)
            for event in henka.Detector().update(values, times)
        ]
        for width, channels in CHANNELS.items()
    }


def _streams(channels: int) -> list[tuple[Values, Values | None]]:
    streams = [(_incidents(channels, walks), None) for walks in (False, True)]
    streams.append(_seasonal(channels))
    if channels == 1:
        requests = traffic(1, 30, clocks_change=22.1).scaled(28.5, 1, 0)
        streams.append((requests.values, requests.times))
    return streams


def _incidents(channels: int, walks: bool) -> Values:
    """Give the first channel outliers, pulses, a step and more noise, and then all a factor."""
    random, rows = np.random.default_rng(0), np.arange(ROWS)
    values = random.normal(size=(ROWS, channels))
    first = values[:, 0]
    first[700:] *= 3
    values[850:] += 1.5 * random.normal(size=(ROWS - 850, 1))
    first += 2.5 * (rows >= 550) + walks * random.normal(size=ROWS).cumsum()
    first[[100, 400]] += 1e4, 50
    for start, length in ((30, 25), (300, 3), (340, 20), (620, 20), (780, 20)):
        first[start : start + length] += 25
    return values


def _seasonal(channels: int) -> tuple[Values, Values]:
    """Give three channels office hours, and then a dip, a gap, a clock change and more noise."""
    rows = np.arange(ROWS + 400)
    hours = rows + 50 * (rows >= 1000)
    local = hours + (rows >= 1100)
    office = (local % 24 > 12) * np.where(local // 24 % 7 < 5, 1, 0.6)
    values = np.random.default_rng(0).normal(size=(len(rows), channels))
    values[:, :3] *= (1 + office[:, None]) * np.where(rows >= 1300, 3, 1)[:, None]
    values[:, :3] += 40 * office[:, None]
    values[800:840, 0] -= 5
    values[900:920, 0] -= 25
    return values, A_MONDAY + float(HOUR) * hours
