"""What a sample and a stream cost in a fleet that is a month old, beside Prometheus.

python -m benchmarks.load.aged FOLDER
"""

import argparse
import asyncio
import os
import re
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

import uvloop

from benchmarks import datasets
from benchmarks.load.aged_fleet import (
    PER_REQUEST,
    STEP_SECONDS,
    Template,
    fill,
    grow,
    posts,
    scrapes,
    writes,
)
from benchmarks.load.measures import SHIPPED
from benchmarks.load.wire import Caller, connected
from benchmarks.report import print_table
from henka.store.redis import keys
from tests.integrations.test_prometheus import Daemon
from tests.processes import Process, RedisServer, Server, descendants, memory_mib

STREAMS, SCRAPES = 1000, 2048  # which include two or three snapshots of each stream
WARM_SCRAPES = 2  # in which the workers load the streams
FLEET_STREAMS, FLEET_SCRAPES, FLEET_SECONDS = 100_000, 40, 15
CONNECTIONS = 4  # at most
FEED_KEYS = keys.FEED_LOG, keys.FEED_ALARMS, keys.FEED_INDEX
PROMETHEUS_OPTIONS = "--web.enable-remote-write-receiver", "--storage.tsdb.path=data"


@dataclass
class Costs:
    microseconds: float  # of CPU for a sample
    seconds: list[float]  # that each scrape took
    worker_bytes: float  # this and the next for a stream
    redis_bytes: float = 0.0
    event_bytes: float = 0.0  # of the feed in Redis, for an alarm or a revision
    held: list[int] = field(default_factory=list)  # streams, by each worker


def cpu_seconds(processes: list[Process]) -> float:
    ticks = 0
    for each in processes:
        for pid in each.process.pid, *descendants(each.process.pid):
            with suppress(OSError):
                fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
                ticks += sum(map(int, fields[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


async def costs(
    port: int, processes: list[Process], requests: list[list[bytes]], every: float = 0.0
) -> Costs:
    """Send a scrape `every` so often or at once, over new connections that any worker may take."""

    async def scrape(parts: list[bytes]) -> float:
        began, waiting = time.perf_counter(), iter(parts)
        async with connected(Caller, port, min(len(parts), CONNECTIONS)) as callers:
            await asyncio.gather(*(each.run(waiting, float("inf")) for each in callers))
        return time.perf_counter() - began

    streams, seconds = len(requests[0]) * PER_REQUEST, []
    before = memory_mib(pid := processes[0].process.pid, "VmRSS")
    for parts in requests[:WARM_SCRAPES]:
        await scrape(parts)
    began = cpu_seconds(processes)
    for parts in requests[WARM_SCRAPES:]:
        seconds.append(await scrape(parts))
        await asyncio.sleep(max(every - seconds[-1], 0))
    microseconds = 1e6 * (cpu_seconds(processes) - began) / (len(seconds) * streams)
    return Costs(microseconds, seconds, (memory_mib(pid, "VmRSS") - before) * 2**20 / streams)


def on_prometheus(requests: list[list[bytes]]) -> Costs:
    with (
        tempfile.TemporaryDirectory() as name,
        Daemon(Path(name), "prometheus", {}, *PROMETHEUS_OPTIONS) as daemon,
    ):
        return uvloop.run(costs(int(daemon.address.rpartition(":")[2]), [daemon], requests))


def on_henka(
    templates: list[Template],
    requests: list[list[bytes]],
    *options: str,
    is_sqlite: bool = False,
    every: float = 0.0,
) -> Costs:
    streams = len(requests[0]) * PER_REQUEST
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        redis = stack.enter_context(RedisServer(folder, *SHIPPED))
        store, empty = str(folder / "henka.db") if is_sqlite else redis.url, _used(redis)
        uvloop.run(fill(store, templates, streams))
        server = stack.enter_context(Server(folder, "--store", store, *options))
        found = uvloop.run(costs(server.port, [server, redis], requests, every))
        found.redis_bytes = (_used(redis) - empty) / streams
        feed = sum(redis.client.memory_usage(key, samples=0) or 0 for key in FEED_KEYS)
        found.event_bytes = feed / _alarm_events(server)
        held = re.findall(r"henka_cached_streams\S* (\S+)\n", server.http.get("/metrics").text)
        found.held = [round(float(each)) for each in held if re.match(r"\d", each)]
        return found


def _alarm_events(server: Server) -> int:
    """Count the alarms and revisions on the feed."""
    count, cursor = 0, "oldest"
    while events := server.get("/v1/events", after=cursor, limit=10_000)["events"]:
        count += sum(each["type"] != "incident" for each in events)
        cursor = events[-1]["cursor"]
    return count


def _used(redis: RedisServer) -> int:
    return redis.client.info("memory")["used_memory"]


def rows_of(templates: list[Template], with_fleet: bool) -> Iterator[list[str]]:
    def row(what: str, ours: float, against: float, unit: str = "µs") -> list[str]:
        return [what, f"{ours:,.1f} {unit}", f"{against:,.1f} {unit}", f"{ours / against:.2f}"]

    def sizes(found: Costs, fleet: str) -> Iterator[list[str]]:
        yield [f"Redis's memory for one of {fleet}", f"{found.redis_bytes / 1000:.0f} kB", "", ""]
        yield [f"The worker's for one of {fleet}", f"{found.worker_bytes / 1000:.0f} kB", "", ""]

    sent = list(scrapes(templates, STREAMS, WARM_SCRAPES + SCRAPES, writes))
    theirs, ours = on_prometheus(sent), on_henka(templates, sent)
    yield row("Remote write, against Prometheus", ours.microseconds, theirs.microseconds)
    posted = list(scrapes(templates, STREAMS, WARM_SCRAPES + SCRAPES, posts))
    others = {
        "`POST /v1/observations`": on_henka(templates, posted),
        "SQLite": on_henka(templates, sent, is_sqlite=True),
        "Two workers": (two := on_henka(templates, sent, "--workers", "2")),
    }
    for what, found in others.items():
        yield row(f"{what}, against remote write", found.microseconds, ours.microseconds)
    yield ["Streams held by each of the two", " and ".join(map(str, two.held)), "", ""]
    worst, median = 1000 * max(ours.seconds), 1000 * statistics.median(ours.seconds)
    yield row("The worst scrape, against the median", worst, median, "ms")
    yield from sizes(ours, f"{STREAMS:,} streams")
    yield ["Redis's memory for an alarm or revision", f"{ours.event_bytes / 1000:.1f} kB", "", ""]
    if with_fleet:
        sent = list(scrapes(templates, FLEET_STREAMS, WARM_SCRAPES + FLEET_SCRAPES, writes))
        fleet = on_henka(templates, sent, "--cache-mib", "6500", every=FLEET_SECONDS)
        what = f"{FLEET_STREAMS:,} streams"
        yield row(f"{what}, against {STREAMS:,}", fleet.microseconds, ours.microseconds)
        yield row(
            "Their worst scrape, against its interval", max(fleet.seconds), FLEET_SECONDS, "s"
        )
        yield row(
            "The same, against the median",
            max(fleet.seconds),
            statistics.median(fleet.seconds),
            "s",
        )
        yield from sizes(fleet, what)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.load.aged", description=__doc__)
    parser.add_argument("folder", type=Path, help="labelled series of one channel, such as WSD's")
    parser.add_argument(
        "--fleet", action="store_true", help="also run 100,000 streams, which needs 20 GB of memory"
    )
    arguments = parser.parse_args()
    series = [each.values[:, 0] for each in datasets.load(arguments.folder)]
    templates = grow(series, STREAMS, int(time.time()) - STEP_SECONDS * (WARM_SCRAPES + SCRAPES))
    rows = list(rows_of(templates, arguments.fleet))
    print_table("An aged fleet", ["Measure", "Henka", "Against", "Ratio"], rows)


if __name__ == "__main__":
    main()
