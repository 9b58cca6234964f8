"""Streams of white noise every 15 seconds, and endless requests that carry them on."""

import asyncio
import json
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle

import numpy as np

from benchmarks.load.wire import request
from henka.store.backup import restore_stream
from henka.store.protocol import ABSENT, EVERYTHING, Store
from henka.streams.batch import Batch
from henka.streams.ingest import Ingest
from henka.streams.limits import Limits
from henka.streams.posts import Post

START, STEP = 1_600_000_000, 15
TEMPLATES = 64


@dataclass
class Source:
    name: str
    count: int = 0

    def take(self, level: float = 0.0) -> tuple[float, int]:
        self.count += 1
        return round(random.gauss(100 + level), 4), START + STEP * self.count

    def single(self, route: str = "/v1/streams", level: float = 0.0) -> bytes:
        body = b'{"value": %r, "timestamp": %d}' % self.take(level)
        return request(f"{route}/{self.name}/observations", body)

    def arrays(self, length: int) -> tuple[np.ndarray, np.ndarray]:
        times = START + STEP * (self.count + 1 + np.arange(length))
        self.count += length
        return np.random.default_rng(random.getrandbits(32)).normal(100, 1, length).round(4), times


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


class Nursery:
    """Makes mature streams by copying a few in the store, which takes seconds and not an hour.

    Their ages differ, so that their reviews and snapshots are spread as in a real fleet.
    """

    def __init__(self, store: Store) -> None:
        self._store, self._templates = store, []

    async def raise_templates(self) -> None:
        ingest = Ingest(self._store, Limits())
        for i in range(TEMPLATES):
            source = Source(f"template{i}")
            while source.count < 12_800 + 64 * i:
                await ingest.apply(Post(source.name, Batch.of(*source.arrays(256 if i else 255))))
            await ingest.apply(Post(source.name, Batch.of(*source.arrays(1 + 4 * i % 250))))
            stored = await self._store.load(source.name, ABSENT, EVERYTHING)
            self._templates.append((stored, source.count))

    async def mature(self, prefix: str, count: int) -> list[Source]:
        sources = []
        for start in range(0, count, TEMPLATES):
            names = [f"{prefix}{i}" for i in range(start, min(start + TEMPLATES, count))]
            pairs = zip(names, self._templates, strict=False)
            sources += await asyncio.gather(*(self._copy(name, *each) for name, each in pairs))
        return sources

    async def _copy(self, name: str, stored, count: int) -> Source:
        config = json.loads(stored.head.config) | {"incarnation": name}
        head = replace(stored.head, name=name, config=json.dumps(config).encode())
        await restore_stream(self._store, replace(stored, head=head))
        return Source(name, count)
