"""What a sample and a stream cost in a fleet that is a month old, beside Prometheus.

    python -m benchmarks.load.aged FOLDER

Each stream repeats one of the folder's series, at a sample a minute.
"""

import argparse
import asyncio
import json
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import uvloop

from benchmarks import datasets
from benchmarks.load.measures import SHIPPED
from benchmarks.load.wire import Caller, connected, request
from benchmarks.report import print_table
from henka.formats.snapshots import FORMAT
from henka.ingest.limits import Limits
from henka.ingest.posts import Amendment, Post
from henka.ingest.writer import Writer
from henka.schema.batch import Batch
from henka.series.rules import Rules, Target
from henka.store.backup import restore_stream
from henka.store.location import opened, store_at
from henka.store.protocol import ABSENT, ALL_ROWS, Stored
from henka.streams.head import Config
from tests.integrations.test_prometheus import Daemon
from tests.processes import Process, RedisServer, Server, descendants, memory_mib
from tests.remote_write import body_of

STREAMS, PER_REQUEST = 1000, 500
AGE, STEP_SECONDS = 30 * 1440, 60  # in samples, and between them
# The ages differ by up to the longest wait between refits, so that those come at the usual rate.
AGES, AGE_SPREAD = 108, 7168
WARM_SCRAPES, SCRAPES = 8, 512  # which include two snapshots of each stream
FIRST_TIME = int(time.time()) - STEP_SECONDS * (WARM_SCRAPES + SCRAPES)
_WRITE_HEADERS = b"Content-Type: application/x-protobuf\r\nContent-Encoding: snappy"


@dataclass(frozen=True)
class Template:
    stored: Stored
    values: list[float]  # those that follow


@dataclass(frozen=True)
class Costs:
    microseconds: float  # of CPU for a sample
    worker_bytes: float  # for a stream


def target_of(number: int) -> Target:
    labels = {"__name__": "latency", "instance": f"host-{number}:9100", "job": "web", "zone": "a"}
    return Rules().targets(labels)[0]


async def grown(series: list[datasets.Series], ages: list[int], folder: Path) -> list[Template]:
    """Raise a stream to each age, its last 9,000 samples in blocks of the usual size."""
    templates = []
    async with opened(store := store_at(str(folder / "templates.db"))):
        writer = Writer(store, Limits())
        for number, age in enumerate(ages):
            name, source = f"t{number}", series[number % len(series)].values[:, 0]
            values = np.resize(source, age + WARM_SCRAPES + SCRAPES)
            times = FIRST_TIME + STEP_SECONDS * np.arange(-age, 0)
            await writer.apply(Amendment(name, target_of(0).defaults, {}))
            for part in np.split(np.arange(age), range(age - 9000, age, 256)):
                await writer.apply(Post(name, Batch.of(values[part], times[part])))
            stored = await store.load(name, ABSENT, ALL_ROWS)
            await store.delete(name)
            templates.append(Template(stored, values[age:].tolist()))
    return templates


async def fill(location: str, templates: list[Template]) -> None:
    async with opened(store := store_at(location)):
        for number in range(STREAMS):
            stored, target = templates[number % len(templates)].stored, target_of(number)
            config = Config(
                snapshot_format=FORMAT,
                incarnation=f"{number:016x}",
                defaults=target.defaults,
                labels=target.labels,
            )
            head = replace(
                stored.head, name=target.stream, config=config.model_dump_json().encode()
            )
            await restore_stream(store, replace(stored, head=head))


def scrapes(templates: list[Template], as_json: bool = False) -> Iterator[list[bytes]]:
    """Yield the requests of each scrape."""
    targets = [target_of(number) for number in range(STREAMS)]
    for turn in range(WARM_SCRAPES + SCRAPES):
        at = FIRST_TIME + STEP_SECONDS * turn
        samples = [(t, templates[i % len(templates)].values[turn]) for i, t in enumerate(targets)]
        parts = (samples[start : start + PER_REQUEST] for start in range(0, STREAMS, PER_REQUEST))
        yield [(_post if as_json else _write)(part, at) for part in parts]


def _write(samples: list[tuple[Target, float]], at: int) -> bytes:
    body = body_of((target.labels, [(at, value)]) for target, value in samples)
    return request("/api/v1/write", body, _WRITE_HEADERS)


def _post(samples: list[tuple[Target, float]], at: int) -> bytes:
    entries = [
        {"name": target.stream, "value": None if np.isnan(value) else value, "timestamp": at}
        for target, value in samples
    ]
    return request("/v1/observations", json.dumps({"streams": entries}).encode())


def cpu_seconds(processes: list[Process]) -> float:
    ticks = 0
    for each in processes:
        for pid in each.process.pid, *descendants(each.process.pid):
            with suppress(OSError):
                fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
                ticks += sum(map(int, fields[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


async def costs(port: int, processes: list[Process], requests: list[list[bytes]]) -> Costs:
    """Send each scrape's requests at once, over new connections, which any worker may take."""

    async def scrape(parts: list[bytes]) -> None:
        async with connected(Caller, port, len(parts)) as callers:
            await asyncio.gather(*map(Caller.once, callers, parts))

    before = memory_mib(pid := processes[0].process.pid, "VmRSS")
    for parts in requests[:WARM_SCRAPES]:
        await scrape(parts)
    began = cpu_seconds(processes)
    for parts in requests[WARM_SCRAPES:]:
        await scrape(parts)
    return Costs(
        1e6 * (cpu_seconds(processes) - began) / (SCRAPES * STREAMS),
        (memory_mib(pid, "VmRSS") - before) * 2**20 / STREAMS,
    )


def on_prometheus(requests: list[list[bytes]]) -> Costs:
    with (
        tempfile.TemporaryDirectory() as name,
        Daemon(Path(name), "prometheus", {}, "--web.enable-remote-write-receiver") as daemon,
    ):
        return uvloop.run(costs(int(daemon.address.rpartition(":")[2]), [daemon], requests))


def on_henka(
    templates: list[Template],
    requests: list[list[bytes]],
    is_sqlite: bool = False,
    workers: int = 1,
) -> tuple[Costs, float]:
    """Return the costs, and the memory that Redis takes for a stream before the first scrape."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        redis = stack.enter_context(RedisServer(folder, *SHIPPED))
        store, empty = str(folder / "henka.db") if is_sqlite else redis.url, _used(redis)
        uvloop.run(fill(store, templates))
        stream_bytes = (_used(redis) - empty) / STREAMS
        server = stack.enter_context(Server(folder, "--store", store, "--workers", str(workers)))
        return uvloop.run(costs(server.port, [server, redis], requests)), stream_bytes


def _used(redis: RedisServer) -> int:
    return redis.client.info("memory")["used_memory"]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.load.aged", description=__doc__)
    parser.add_argument("folder", type=Path, help="labelled series of one channel, such as WSD's")
    series = datasets.load(parser.parse_args().folder)
    with tempfile.TemporaryDirectory() as name:
        ages = [AGE + AGE_SPREAD * i // AGES for i in range(AGES)]
        mixed = uvloop.run(grown(series, ages, Path(name)))
    writes = list(scrapes(mixed))
    theirs, (ours, stream_bytes) = on_prometheus(writes), on_henka(mixed, writes)
    others = {
        "`POST /v1/observations`": on_henka(mixed, list(scrapes(mixed, as_json=True))),
        "SQLite": on_henka(mixed, writes, is_sqlite=True),
        "Two workers": on_henka(mixed, writes, workers=2),
    }
    pairs = [("Remote write, against Prometheus", ours, theirs)]
    pairs += [(f"{what}, against that", found, ours) for what, (found, _) in others.items()]
    rows = [
        [
            what,
            f"{a.microseconds:.1f}",
            f"{b.microseconds:.1f}",
            f"{a.microseconds / b.microseconds:.2f}",
        ]
        for what, a, b in pairs
    ]
    print_table("CPU", ["For a sample", "Henka, µs", "Against, µs", "Ratio"], rows)
    sizes = [
        ["Redis", f"{stream_bytes / 1000:.0f}"],
        ["The worker", f"{ours.worker_bytes / 1000:.0f}"],
    ]
    print_table("Memory", ["For a stream", "kB"], sizes)


if __name__ == "__main__":
    main()
