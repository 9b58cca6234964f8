"""Generated streams for `henka serve --demo`. Each begins with some history, and then runs live."""

import itertools
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from henka.delivery.incidents import Incidents
from henka.ingest.bulk import Writes
from henka.ingest.posts import Amendment, Post
from henka.schema.batch import Batch
from henka.schema.incidents import Marker

SENSORS = ("inlet", "outlet", "flow", "pressure", "torque", "current", "bearing", "casing")

# A fleet gets a bad deploy in one zone after another. Its times are counted in observations.
ZONES, HOSTS_PER_ZONE = "abc", 4
FLEET_SECONDS = 5
DEPLOY_EVERY, ROLLED_BACK_AFTER, TAKES_EFFECT_AFTER = 360, 60, 4
FLEET_HISTORY = 2 * DEPLOY_EVERY + 24  # so startup comes during the second deploy


def _latency(random: Generator) -> Iterator[float]:
    """Generate a latency that rises a few seconds after startup, then shifts every 3 minutes."""
    for i in itertools.count():
        slow = 500 <= i < 800 or (i >= 1206 and (i - 1206) // 360 % 2 == 0)
        yield random.normal(151 if slow else 102, 5)


def _vibration(random: Generator) -> Iterator[float]:
    """Alternate between white noise and an AR(2) resonance of the same standard deviation.

    A knock, 50 seconds before startup, makes a spike.
    """
    last, before = 0.0, 0.0
    for i in itertools.count():
        resonates = i // 700 % 2
        value = 1.3 * last - 0.8 * before + random.normal(0, 0.42) if resonates else random.normal()
        last, before = value, last
        yield 4 + 0.5 * value + 8 * (i == 1150)


def _traffic(random: Generator) -> Iterator[float]:
    """Generate 15-minute counts with a daily cycle and a 4-hour outage the day before startup."""
    for i in itertools.count():
        rate = 1500 - 1000 * np.cos(2 * np.pi * i / 96)
        yield float(
            random.poisson(rate * random.normal(1, 0.03) * (0.02 if 1676 <= i < 1692 else 1))
        )


def _sensors(random: Generator) -> Iterator[Any]:
    """Generate channels that alternate between one latent factor and two.

    Some channels also depend on the previous value of another.
    """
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


def _host_latency(zone: str, lag: int, random: Generator) -> Iterator[float]:
    """Generate a host's latency, which rises by half while its zone has a bad deploy."""
    level = random.uniform(80, 110)
    for i in itertools.count():
        deploy, age = divmod(i - TAKES_EFFECT_AFTER - lag, DEPLOY_EVERY)
        is_slow = deploy > 0 and _zone_of(deploy) == zone and age < ROLLED_BACK_AFTER
        yield level * random.normal(1.5 if is_slow else 1, 0.025)


def _zone_of(deploy: int) -> str:
    return ZONES[(deploy - 1) % len(ZONES)]


def _markers(first_time: float) -> Iterator[Marker]:
    """Generate the fleet's deploys and rollbacks, in order."""
    for deploy in itertools.count(1):
        for age, verb in (0, "deploy"), (ROLLED_BACK_AFTER, "roll back"):
            at = first_time + FLEET_SECONDS * (deploy * DEPLOY_EVERY + age)
            yield Marker(
                id=f"m{at:.0f}",
                text=f"{verb} 1.4.{deploy}",
                time=datetime.fromtimestamp(at, UTC),
                labels={"job": "api", "zone": _zone_of(deploy)},
            )


@dataclass(frozen=True)
class _Source:
    name: str
    labels: dict[str, str]
    values: Callable[[Generator], Iterator[Any]]
    seconds: float  # between observations
    history: int  # observations from before startup
    channels: tuple[str, ...] | None = None
    seed: int = 1


def _host(number: int) -> _Source:
    zone, host = ZONES[number // HOSTS_PER_ZONE], f"srv-{number + 1:02}"
    labels = {"job": "api", "zone": zone, "host": host, "metric": "latency"}
    values = partial(_host_latency, zone, number % HOSTS_PER_ZONE)
    return _Source(f"{host}.latency", labels, values, FLEET_SECONDS, FLEET_HISTORY, seed=number)


SOURCES = (
    _Source("web.requests", {"team": "web"}, _traffic, 900, 1770),
    _Source("plant.sensors", {"team": "plant", "line": "2"}, _sensors, 1, 2000, SENSORS),
    _Source("pump.vibration", {"team": "plant"}, _vibration, 0.5, 1250),
    _Source("checkout.latency", {"team": "web"}, _latency, 0.5, 1200),
    *map(_host, range(len(ZONES) * HOSTS_PER_ZONE)),
)


class Demo:
    def __init__(self, writer: Writes, incidents: Incidents) -> None:
        self._writer, self._incidents, self._began = writer, incidents, time.time()
        self._values = {e.name: e.values(np.random.default_rng(e.seed)) for e in SOURCES}
        self._markers = _markers(self._first_time(FLEET_SECONDS, FLEET_HISTORY))
        self._next_marker = next(self._markers)
        self._counts = dict.fromkeys(self._values, 0)

    async def feed(self) -> None:
        """Post the markers and observations that have become due. Call it in a loop."""
        while self._next_marker.time <= datetime.now(UTC):
            await self._incidents.mark(self._next_marker)
            self._next_marker = next(self._markers)
        for source in SOURCES:
            name, count = source.name, self._counts[source.name]
            first_time = self._first_time(source.seconds, source.history)
            due = min(int((time.time() - first_time) / source.seconds) + 1, count + 5000)
            if not count:  # create the stream
                # With seasons on, the fast streams would be too young to know their daily cycle.
                settings = {"period": "off"} if source.seconds < 60 else {}
                await self._writer.apply(Amendment(name, settings, source.labels))
            if due > count:
                self._counts[name] = due
                values = np.round(list(itertools.islice(self._values[name], due - count)), 3)
                times = first_time + source.seconds * np.arange(count, due)
                await self._writer.apply(Post(name, Batch.of(values, times, source.channels)))

    def _first_time(self, seconds: float, history: int) -> float:
        return (self._began // seconds - history) * seconds
