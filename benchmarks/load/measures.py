"""Each measure gives rows of what it is, Henka's figure, the other figure, and their ratio."""

import asyncio
import json
import time
from dataclasses import dataclass
from itertools import chain, count, cycle, islice

import numpy as np

import henka
from benchmarks.latent_scenarios import generate
from benchmarks.load.fleet import TEMPLATES, Nursery, Source, batch, one_each, scrapes, singles
from benchmarks.load.wire import Caller, Subscriber, connected, drive, request
from tests.processes import RedisServer, Server, memory_mib

CONNECTIONS = 32
ROUNDS = 5
SECONDS = 2.0
# As in Compose, but a rewrite of the log would take one of two cores at a random moment.
SHIPPED = ("--appendfsync", "always", "--auto-aof-rewrite-percentage", 0)


@dataclass
class Bench:
    redis: RedisServer
    server: Server
    peers: int  # their port
    nursery: Nursery

    async def mature(self, prefix: str, streams: int) -> list[Source]:
        """Each has had a post, so the worker has met it."""
        sources = await self.nursery.mature(prefix, streams)
        once = [iter([each.single() for each in sources[i::8]]) for i in range(8)]
        await drive(self.server.port, once, 600)
        return sources

    async def rate(self, requests, port=None, each=1) -> float:
        return each * (await drive(port or self.server.port, requests, SECONDS))[0]


async def interleaved(*runs) -> list[float]:
    """Medians over rounds in turn, so that a busy machine slows all alike."""
    return np.median([[await run() for run in runs] for _ in range(ROUNDS)], axis=0).tolist()


def row(what: str, ours: float, other: float, unit: str) -> list[str]:
    digits = 2 if unit == "ms" else 0
    figures = (f"{figure:,.{digits}f} {unit}" for figure in (ours, other))
    return [what, *figures, f"{ours / other:.2f}"]


async def prometheus(bench: Bench, count: int):
    """Four shards that send 500 samples at a time, one from each series. Half are counters."""
    series = await bench.nursery.mature_series(count)
    shards = [scrapes(series[i::4]) for i in range(4)]
    await drive(bench.server.port, [islice(shard, 1) for shard in shards], 600)
    return shards


async def posts(bench: Bench):
    fleet, wide = await bench.mature("single", 200), await bench.mature("many", 2000)
    others = [Source(f"peer{i}") for i in range(200)]
    ours, new = singles(fleet, CONNECTIONS), (f"new{i}" for i in count())
    shards = await prometheus(bench, 2000)
    single, young, parse, home_made, many, written = await interleaved(
        lambda: bench.rate(ours),
        lambda: bench.rate(singles([Source(name) for name in islice(new, 200)], CONNECTIONS)),
        lambda: bench.rate(singles(others, CONNECTIONS, "/parse"), bench.peers),
        lambda: bench.rate(singles(others, CONNECTIONS, "/adwin"), bench.peers),
        lambda: bench.rate([one_each(wide[:1000]), one_each(wide[1000:])], each=1000),
        lambda: bench.rate(shards, each=500),
    )
    yield row("Single posts, against only parsing", single, parse, "/s")
    yield row("Single posts, against ADWIN in Redis", single, home_made, "/s")
    yield row("Single posts to new streams, against only parsing", young, parse, "/s")
    yield row("Single posts to new streams, against ADWIN in Redis", young, home_made, "/s")
    yield row("1,000 streams in a request, against single posts", many, single, "/s")
    yield row("Remote write of 2,000 series, against single posts", written, single, "/s")


async def batches(bench: Bench):
    sources, detectors = await bench.mature("batch", 4), [henka.Detector() for _ in range(4)]
    for detector, source in zip(detectors, sources, strict=True):
        detector.update(*Source("").arrays(source.count))
    rounds: list[list[list]] = []

    async def served(connections):
        rounds.append([[source.arrays(1000) for _ in range(80)] for source in sources])
        pairs = zip(sources, rounds[-1], strict=True)
        requests = [iter([batch(s.name, *arrays) for arrays in each]) for s, each in pairs]
        requests = requests if connections > 1 else [chain(*requests)]
        return 1000 * (await drive(bench.server.port, requests, 60))[0]

    async def bare():
        began = time.perf_counter()
        for detector, each in zip(detectors, rounds[-1], strict=True):
            for arrays in each:
                detector.update(*arrays)
        return 1000 * sum(map(len, rounds[-1])) / (time.perf_counter() - began)

    for connections, who in (1, "one waiting client"), (len(sources), "four"):
        figures = await interleaved(lambda n=connections: served(n), bare)
        yield row(f"Batches of 1,000 from {who}, against the bare detector", *figures, "/s")


async def delivery(bench: Bench):
    sources, port, lone, delays = await bench.mature("alarm", 200), bench.server.port, [], []
    async with connected(Caller, port, 1) as (caller,), connected(Subscriber, port, 100) as readers:
        await asyncio.gather(*(reader.greeted.wait() for reader in readers))
        for source in sources:
            lone += [await caller.once(source.single()) for _ in range(10)]
            for _ in range(100):
                for reader in readers:
                    reader.arrivals.clear()
                await caller.once(source.single(level=10))
                if b'"revision":0' in caller.reply:
                    break
            async with asyncio.timeout(10):
                while not all(reader.arrivals for reader in readers):  # noqa: ASYNC110
                    await asyncio.sleep(0.002)
            delays += [reader.arrivals[-1] - caller.sent for reader in readers]
    trip, (median, worst) = 1e3 * np.median(lone), 1e3 * np.percentile(delays, [50, 99])
    yield row("Alarm to 100 subscribers, median, against a lone post", median, trip, "ms")
    yield row("Alarm to 100 subscribers, 99th percentile, against a lone post", worst, trip, "ms")


async def refits(bench: Bench):
    """New streams, which refit most often, keep the worker fitting all the time."""
    fleet, port = await bench.mature("beside", 200), bench.server.port
    rows = generate("steady_2", 0, 64).values.round(3)
    bodies = [
        json.dumps({"values": rows[i : i + 100].tolist()}).encode() for i in range(0, 600, 100)
    ]
    wide = (request(f"/v1/streams/wide{i}/observations", body) for i in count() for body in bodies)

    async def slowest(connections, beside):
        background = [drive(port, [wide], SECONDS)] if beside else []
        runs = await asyncio.gather(drive(port, singles(fleet, connections), SECONDS), *background)
        return 1e3 * np.percentile(runs[0][1], 99)

    for connections, what in (CONNECTIONS, "single posts"), (1, "lone posts"):
        figures = await interleaved(
            lambda n=connections: slowest(n, True), lambda n=connections: slowest(n, False)
        )
        yield row(f"99th percentile of {what} beside refits, against without", *figures, "ms")


async def scale(bench: Bench):
    fleet, port = await bench.mature("fleet", 1000), bench.server.port
    requests = singles(fleet, CONNECTIONS)
    (few,) = await interleaved(lambda: bench.rate(requests))
    requests = singles(fleet + await bench.mature("more", 9000), CONNECTIONS)
    (many,) = await interleaved(lambda: bench.rate(requests))
    yield row("A post among 10,000 streams, against 1,000", 1e6 / many, 1e6 / few, "µs")

    cold = await bench.nursery.mature("cold", 1000)
    firsts = [islice(each, 1000 // CONNECTIONS) for each in singles(cold, CONNECTIONS)]
    uncached = (await drive(port, firsts, 60))[0]
    yield row(
        "A post to a stream that is not cached, against one that is",
        1e6 / uncached,
        1e6 / few,
        "µs",
    )

    old, young = Source("million"), Source("tenth")
    for source, length in (old, 10**6), (young, 10**5):
        filling = (batch(source.name, *source.arrays(1000)) for _ in range(length // 1000))
        await drive(port, [filling], 600)

    async def each(source):
        return 1e6 / (await drive(port, [(source.single() for _ in range(4096))], 60))[0]

    figures = await interleaved(lambda: each(old), lambda: each(young))
    yield row("A post after 10⁶ observations, against 10⁵", *figures, "µs")


async def sizes(bench: Bench):
    redis, port = bench.redis.client, bench.server.port

    def used():
        return np.array([redis.info()[name] for name in ("used_memory", "aof_current_size")])

    async def growth(requests):
        before = used()
        await drive(port, requests, 600)
        return used() - before

    await bench.mature("first", 1 + TEMPLATES)  # so that the templates are not counted
    before, fleet = used(), await bench.mature("sized", 256)
    single = await growth([(each.single() for each in islice(cycle(fleet), 256 * 256))])
    yield ["Redis memory for a stream with full retention", (used() - before)[0] // 256]
    new = await growth([(Source(f"born{i}").single() for i in range(256))])
    yield ["Redis memory for a new stream", new[0] // 256]
    yield ["AOF for an observation posted singly", single[1] // 256**2]
    batched = await growth([(batch(each.name, *each.arrays(1000)) for each in fleet)])
    yield ["AOF for an observation in a batch of 1,000", batched[1] // 256_000]
    yield ["A worker's peak memory with some 600 streams", _memory(bench.server)]
    await bench.mature("crowd", 10_000)
    yield ["The same with 10,000 more, of full retention", _memory(bench.server)]
    crowd = [Source(f"newborn{i}") for i in range(20_000)]
    await drive(port, [islice(one_each(crowd[i::20]), 1) for i in range(20)], 600)
    yield ["The same with 20,000 new ones besides", _memory(bench.server)]


def _memory(server: Server) -> int:
    return int(memory_mib(server.process.pid) * 2**20)
