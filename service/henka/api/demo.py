"""Generated streams for `henka serve --demo`. Each begins with some history, and then runs live."""

import itertools
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from henka.ingest.posts import Amendment, Post
from henka.ingest.writer import Writer
from henka.schema.batch import Batch

SENSORS = ("inlet", "outlet", "flow", "pressure", "torque", "current", "bearing", "casing")


def _latency(random: Generator) -> Iterator[float]:
    """It steps up a few seconds after the start, and then every three minutes."""
    for i in itertools.count():
        slow = 500 <= i < 800 or (i >= 1206 and (i - 1206) // 360 % 2 == 0)
        yield random.normal(151 if slow else 102, 5)


def _vibration(random: Generator) -> Iterator[float]:
    """Plain noise and a resonance of order 2 in turn, with the same spread."""
    last, before = 0.0, 0.0
    for i in itertools.count():
        rings = i // 700 % 2
        value = 1.3 * last - 0.8 * before + random.normal(0, 0.42) if rings else random.normal()
        last, before = value, last
        yield 4 + 0.5 * value


def _traffic(random: Generator) -> Iterator[float]:
    """Every 15 minutes, with an outage of two and a half hours on the day before the start."""
    for i in itertools.count():
        rate = 1500 - 1000 * np.cos(2 * np.pi * i / 96)
        yield float(
            random.poisson(rate * random.normal(1, 0.03) * (0.02 if 1676 <= i < 1686 else 1))
        )


def _sensors(random: Generator) -> Iterator[Any]:
    """Some follow others. One hidden factor moves them all, then two, then one again."""
    loadings = np.array(
        [[1.2, 1.0, 1.4, 0.9, 1.1, 1.3, 0.8, 1.0], [1.5, -1.4, 0, 0, 1.3, -1.2, 1.4, 0]]
    )
    factors, row = np.zeros(2), np.zeros(len(SENSORS))
    for i in itertools.count():
        factors = 0.5 * factors + random.normal(0, 0.85, 2)
        driven = 0.3 * row
        driven[[1, 3, 5, 7]] += row[[0, 2, 4, 6]] * np.array([0.4, -0.4, 0.4, 0.35])
        row = driven + (factors * [1, i // 700 % 2]) @ loadings + random.normal(0, 0.9, len(row))
        yield 20 + row


@dataclass(frozen=True)
class _Source:
    name: str
    labels: dict[str, str]
    values: Callable[[Generator], Iterator[Any]]
    seconds: float  # between observations
    history: int
    channels: tuple[str, ...] | None = None


SOURCES = (
    _Source("web.requests", {"team": "web", "unit": "per 15 min"}, _traffic, 900, 1770),
    _Source("plant.sensors", {"team": "plant", "line": "2"}, _sensors, 1, 2000, SENSORS),
    _Source("pump.vibration", {"team": "plant", "unit": "mm/s"}, _vibration, 0.5, 1250),
    _Source("checkout.latency", {"team": "web", "unit": "ms"}, _latency, 0.5, 1200),
)


class Demo:
    def __init__(self, writer: Writer) -> None:
        self._writer, self._began = writer, time.time()
        self._values = {each.name: each.values(np.random.default_rng(1)) for each in SOURCES}
        self._counts = dict.fromkeys(self._values, 0)

    async def feed(self) -> None:
        """Post what has come due. Call it in a loop."""
        for source in SOURCES:
            name, count = source.name, self._counts[source.name]
            zero = (self._began // source.seconds - source.history) * source.seconds
            due = min(int((time.time() - zero) / source.seconds) + 1, count + 5000)
            if not count:  # or the fast ones would be too young to know their daily cycle
                settings = {"period": "off"} if source.seconds < 60 else {}
                await self._writer.apply(Amendment(name, settings, source.labels))
            if due > count:
                self._counts[name] = due
                values = np.round(list(itertools.islice(self._values[name], due - count)), 3)
                times = zero + source.seconds * np.arange(count, due)
                await self._writer.apply(Post(name, Batch.of(values, times, source.channels)))
