"""Streams of white noise every 15 seconds, and endless requests that carry them on."""

import asyncio
import json
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle

import numpy as np

from benchmarks.load.wire import request
from henka.collectors.messages import WriteRequest
from henka.formats.snapshots import FORMAT
from henka.ingest.limits import Limits
from henka.ingest.posts import Amendment, Post
from henka.ingest.writer import Writer
from henka.schema.batch import Batch
from henka.store.backup import restore_stream
from henka.store.protocol import ALL_ROWS, Store, Stored
from henka.streams.head import Config
from tests.remote_write import compressed, packed, targets

START, STEP = 1_600_000_000, 15
TEMPLATES = 64


@dataclass
class Source:
    name: str
    count: int = 0
    total: float | None = None  # of a counter
    labels: dict[str, str] | None = None

    def take(self, level: float = 0.0) -> tuple[float, int]:
        self.count += 1
        value = round(random.gauss(100 + level), 4)
        if self.total is not None:
            value = self.total = self.total + value
        return value, START + STEP * self.count

    def single(self, route: str = "/v1/streams", level: float = 0.0) -> bytes:
        body = b'{"value": %r, "timestamp": %d}' % self.take(level)
        return request(f"{route}/{self.name}/observations", body)

    def arrays(self, length: int) -> tuple[np.ndarray, np.ndarray]:
        times = START + STEP * (self.count + 1 + np.arange(length))
        self.count += length
        values = np.random.default_rng(random.getrandbits(32)).normal(100, 1, length).round(4)
        if self.total is not None:
            values = self.total + values.cumsum()
            self.total = values[-1].item()
        return values, times


def batch(name: str, values: np.ndarray, times: np.ndarray) -> bytes:
    body = json.dumps({"values": values.tolist(), "timestamps": times.tolist()})
    return request(f"/v1/streams/{name}/observations", body.encode())


def singles(sources: Sequence[Source], connections: int, route="/v1/streams") -> list[Iterator]:
    """Each connection has its own streams, so that none is posted out of order."""
    return [
        (source.single(route) for source in cycle(sources[i::connections]))
        for i in range(connections)
    ]


def one_each(sources: Sequence[Source]) -> Iterator[bytes]:
    while True:
        entries = (
            b'{"name": "%b", "value": %r, "timestamp": %d}' % (each.name.encode(), *each.take())
            for each in sources
        )
        yield request("/v1/observations", b'{"streams": [%b]}' % b",".join(entries))


def scrapes(sources: Sequence[Source]) -> Iterator[bytes]:
    message = WriteRequest()
    for source in sources:
        message.timeseries.add(labels=packed(source.labels)).samples.add()
    samples = [entry.samples[0] for entry in message.timeseries]
    while True:
        for source, sample in zip(sources, samples, strict=True):
            sample.value, seconds = source.take()
            sample.timestamp = 1000 * seconds
        headers = b"Content-Type: application/x-protobuf\r\nContent-Encoding: snappy"
        yield request("/api/v1/write", compressed(message), headers)


class Nursery:
    """Makes mature streams by copying a few in the store, which takes seconds and not an hour.

    Their ages differ, so that their refits and snapshots are spread as in a real fleet.
    """

    def __init__(self, store: Store) -> None:
        self._store, self._templates = store, {}

    async def mature(self, prefix: str, count: int) -> list[Source]:
        return await self._copies([(f"{prefix}{i}", {}, None) for i in range(count)])

    async def mature_series(self, count: int) -> list[Source]:
        wanted = []
        for i in range(count):
            metric = "node_load1" if i < count // 2 else "http_requests_total"
            labels = {"__name__": metric, "instance": f"host-{i}:9100", "job": "node", "zone": "a"}
            (target,) = targets(labels)
            wanted.append((target.stream, target.defaults, labels))
        return await self._copies(wanted)

    async def _copies(self, wanted: list) -> list[Source]:
        sources = []
        for start in range(0, len(wanted), TEMPLATES):
            some = enumerate(wanted[start : start + TEMPLATES])
            copies = [self._copy(*each, *await self._template(i, each[1])) for i, each in some]
            sources += await asyncio.gather(*copies)
        return sources

    async def _template(self, age: int, settings: dict) -> tuple[Stored, Source]:
        key = age, str(settings)
        if key not in self._templates:
            writer, source = (
                Writer(self._store, Limits()),
                Source(f"template{len(self._templates)}"),
            )
            source.total = 0.0 if settings.get("counter") else None
            await writer.apply(Amendment(source.name, settings, {}))
            for length in [4096 + 64 * age, *[256] * 34, 1 + 4 * age]:
                await writer.apply(Post(source.name, Batch.of(*source.arrays(length))))
            self._templates[key] = await self._store.load(source.name, ALL_ROWS), source
        return self._templates[key]

    async def _copy(self, name, defaults, labels, stored: Stored, source: Source) -> Source:
        config = Config(
            snapshot_format=FORMAT, incarnation=name[-16:], defaults=defaults, labels=labels or {}
        )
        head = replace(stored.head, name=name, config=config.model_dump_json().encode())
        await restore_stream(self._store, replace(stored, head=head))
        return replace(source, name=name, labels=labels)
