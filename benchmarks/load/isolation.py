"""How single posts fare, and what memory a worker takes, while it serves a request at a limit."""

import asyncio
import http.client
import json
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from itertools import count, cycle
from pathlib import Path
from typing import NamedTuple

import numpy as np
import uvloop

from benchmarks.load.fleet import START, Source, batch
from benchmarks.load.measures import SHIPPED
from benchmarks.load.wire import Caller, connected, drive
from tests.processes import RedisServer, Server, descendants, memory_mib
from tests.remote_write import body_of

POSTS_PER_SECOND, PROBE_STREAMS, CONNECTIONS = 200, 50, 64
LEAST_SECONDS = 10  # a shorter request is repeated
USUAL_SECONDS = 10
# The two shortest fill all the room that an alarm has for labels.
LABELS = {f"{i:02}".ljust(200, "n"): "v" * (2000 if i else 1650) for i in range(64)}
RANDOM = np.random.default_rng(0)


class Request(NamedTuple):
    method: str
    path: str
    body: bytes = b""
    status: int = 200


class Case(NamedTuple):
    what: str
    request: Callable[[int], Request]  # given how many have been made
    before: Callable[[], list[Request]] = list
    is_repeated: bool = True


def as_json(content) -> bytes:
    return json.dumps(content, separators=(",", ":")).encode()


def post(name: str, body: bytes, status: int = 200) -> Request:
    return Request("POST", f"/v1/streams/{name}/observations", body, status)


def many(entries) -> Request:
    return Request("POST", "/v1/observations", as_json({"streams": list(entries)}))


def put(name: str, **body) -> Request:
    return Request("PUT", f"/v1/streams/{name}", as_json(body))


def written(series) -> Request:
    return Request("POST", "/api/v1/write", body_of(series), 204)


def read(path: str) -> Callable[[int], Request]:
    return lambda _: Request("GET", path)


@cache
def long_batch() -> bytes:
    times = [datetime.fromtimestamp(START + 15 * i, UTC).isoformat() for i in range(100_000)]
    return as_json({"values": RANDOM.normal(size=100_000).tolist(), "timestamps": times})


@cache
def wide_batch() -> bytes:
    return as_json({"values": RANDOM.integers(10, 99, (10_000, 256)).tolist()})


@cache
def restless() -> list[int]:
    """Values that change every 60 or so, which is about as often as a stream can alarm."""
    levels = np.repeat(RANDOM.integers(10, 90, 2500), RANDOM.integers(30, 90, 2500))[:100_000]
    return (levels + RANDOM.integers(0, 3, 100_000)).tolist()


@cache
def table(rows: int, columns: int) -> bytes:
    times = (np.datetime64("2020-01-01T00:00") + np.arange(rows)).astype(str)
    values = RANDOM.integers(0, 999, (rows, columns)).astype(str).tolist()
    lines = (",".join([at, *row]) for at, row in zip(times, values, strict=True))
    return "\n".join([",".join(["time", *(f"c{i}" for i in range(columns))]), *lines]).encode()


def fleet(turn: int) -> Request:
    values = RANDOM.normal(size=10_000).round(4).tolist()
    return many(
        {"name": f"fleet{i}", "value": value, "timestamp": START + 86_400 * turn}
        for i, value in enumerate(values)
    )


def labelled(name: str) -> list[Request]:
    return [put(name, labels=LABELS), post(name, as_json({"values": restless()}))]


def with_alarms() -> list[Request]:
    return [post(f"alarming{i}", as_json({"values": restless()})) for i in range(7)]


CASES = {
    "batch": Case("100,000 values with times", lambda i: post(f"long{i}", long_batch())),
    "labels": Case(
        "100,000 values that keep changing, with labels at their limits",
        lambda i: labelled(f"labelled{i}")[1],
        lambda: [labelled(f"labelled{i}")[0] for i in range(40)],
    ),
    "wide": Case("10,000 rows of 256 channels", lambda i: post(f"wide{i}", wide_batch())),
    "values": Case(
        "2.5 million values that keep changing, in 25 streams",
        lambda _: many({"name": f"part{i}", "values": restless()} for i in range(25)),
        is_repeated=False,
    ),
    "new": Case("10,000 new streams", fleet, is_repeated=False),
    "many": Case("10,000 streams", lambda i: fleet(i + 1), lambda: [fleet(0)]),
    "samples": Case(
        "Remote write of 100,000 samples",
        lambda i: written([({"__name__": f"m{i}"}, enumerate(RANDOM.normal(size=100_000)))]),
    ),
    "series": Case(
        "Remote write of 100,000 new series",
        lambda _: written(({"__name__": "m", "i": str(i)}, [(1, 1.0)]) for i in range(100_000)),
        is_repeated=False,
    ),
    "refused": Case(
        "8 MiB of empty rows, refused",
        lambda _: post("empty", b'{"values":[%b[]]}' % (b"[]," * 2_796_000), 422),
    ),
    "file": Case(
        "A file of 200,000 lines and a million values",
        lambda _: Request("POST", "/v1/detect", table(199_999, 5)),
    ),
    "trace": Case(
        "A trace of 10,000 rows",
        read("/v1/streams/long/trace"),
        lambda: [post("long", long_batch())],
    ),
    "preview": Case(
        "A preview of 10,000 rows",
        read("/v1/streams/long/preview"),
        lambda: [post("long", long_batch())],
    ),
    "history": Case(
        "Reading 100,000 observations",
        read("/v1/streams/long/observations?limit=100000"),
        lambda: [post("long", long_batch())],
    ),
    "streams": Case("Listing 10,000 streams", read("/v1/streams?limit=10000"), lambda: [fleet(0)]),
    "alarms": Case("Listing 10,000 alarms", read("/v1/alarms?limit=10000"), with_alarms),
    "events": Case("Polling 10,000 events", read("/v1/events?limit=10000"), with_alarms),
    "metrics": Case(
        "Metrics of 1,000 streams and 1,000 alarms",
        read("/metrics/streams"),
        lambda: [fleet(0), *with_alarms()],
    ),
    "compile": Case(
        "Settings that need a compile, and relearn 100,000 values",
        lambda _: put("long", settings={"max_order": 32, "frontier_size": 64}),
        lambda: [post("long", long_batch())],
        is_repeated=False,
    ),
}


def send(port: int, request: Request) -> None:
    """Without Python's lock for long, since the posts are timed in this process too."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=900)
    kind = "x-protobuf" if request.status == 204 else "json"
    connection.request(*request[:3], {"Content-Type": f"application/{kind}"})
    response = connection.getresponse()
    start = response.read(300)
    assert response.status == request.status, start
    while response.read(2**18):
        pass
    connection.close()


async def latencies(port: int, posts: Iterator[bytes], until: asyncio.Future) -> list[float]:
    """Post at a fixed rate, and time each from when it was due, so that a stall counts in full."""
    found, tasks = [], []
    async with connected(Caller, port, CONNECTIONS) as callers:
        idle = asyncio.Queue()
        for caller in callers:
            idle.put_nowait(caller)

        async def one(due: float, data: bytes) -> None:
            caller = await idle.get()
            await caller.once(data)
            found.append(time.perf_counter() - due)
            idle.put_nowait(caller)

        while not until.done():
            tasks.append(asyncio.create_task(one(time.perf_counter(), next(posts))))
            await asyncio.sleep(1 / POSTS_PER_SECOND)
        await asyncio.gather(until, *tasks)
    return found


class Peak(threading.Thread):
    """Follows the memory of the processes that a worker starts, which may end at any time."""

    def __init__(self, worker: int) -> None:
        super().__init__(daemon=True)
        self.worker, self.mib, self.over = worker, 0.0, threading.Event()

    def run(self) -> None:
        while not self.over.wait(0.5):
            with suppress(OSError, TypeError):
                self.mib = max(self.mib, sum(memory_mib(pid) for pid in descendants(self.worker)))


class Figures(NamedTuple):
    seconds: float  # that the request takes
    usual_ms: float
    beside_ms: float
    worker_mib: float
    others_mib: float

    def __str__(self) -> str:
        return f"{self.beside_ms:.1f} / {self.usual_ms:.1f} = {self.beside_ms / self.usual_ms:.1f}"


async def figures_of(case: Case, server: Server) -> Figures:
    port, sources = server.port, [Source(f"probe{i}") for i in range(PROBE_STREAMS)]
    await drive(port, [(batch(each.name, *each.arrays(9000)) for each in sources)], 600)
    for request in case.before():
        send(port, request)
    posts = (each.single() for each in cycle(sources))
    requests = [case.request(0)]
    if case.is_repeated and case.request(1) != requests[0]:
        requests += map(case.request, range(1, 40))
    took = []

    def serve() -> None:
        for turn in count():
            began = time.perf_counter()
            send(port, requests[turn % len(requests)])
            took.append(time.perf_counter() - began)
            if sum(took) > LEAST_SECONDS or not case.is_repeated or turn + 1 == len(requests) > 1:
                return

    usual = await latencies(port, posts, asyncio.ensure_future(asyncio.sleep(USUAL_SECONDS)))
    (peak := Peak(server.process.pid)).start()
    beside = await latencies(port, posts, asyncio.ensure_future(asyncio.to_thread(serve)))
    peak.over.set()
    percentiles = (1e3 * np.percentile(each, 99) for each in (usual, beside))
    return Figures(np.median(took), *percentiles, memory_mib(server.process.pid), peak.mib)


def on_store(name: str, is_sqlite: bool) -> Figures:
    with (
        tempfile.TemporaryDirectory() as place,
        RedisServer(folder := Path(place), *SHIPPED) as redis,
    ):
        store = str(folder / "henka.db") if is_sqlite else redis.url
        empty_cache = {"NUMBA_CACHE_DIR": str(folder / "kernels")} if name == "compile" else {}
        with Server(folder, "--store", store, **empty_cache) as server:
            return uvloop.run(figures_of(CASES[name], server))


HEADINGS = ["Request", "Takes, s", "Redis, ms", "SQLite, ms", "Worker, MiB", "Its processes, MiB"]


def measure(name: str) -> list[str]:
    """On a new server for each store. The time is that on Redis, and the memory the larger."""
    both = on_store(name, False), on_store(name, True)
    memory = max(each.worker_mib for each in both), max(each.others_mib for each in both)
    return [
        CASES[name].what,
        f"{both[0].seconds:.2f}",
        *map(str, both),
        *(f"{m:,.0f}" for m in memory),
    ]
