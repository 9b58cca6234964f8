"""What it costs that Redis syncs its log, and that a replica confirms, before each answer."""

import tempfile
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import uvloop

from benchmarks.load.fleet import Nursery, one_each, singles
from benchmarks.load.measures import CONNECTIONS, SECONDS, SHIPPED, interleaved
from benchmarks.load.wire import drive
from henka.store.location import opened, store_at
from tests.processes import RedisServer, Server, wait_until

HEADINGS = ["Observations a second", "Neither", "Synced", "Synced and confirmed"]


def measure() -> list[list[str]]:
    """The replica runs all along, so that only the waiting for it differs."""
    with (
        tempfile.TemporaryDirectory() as name,
        RedisServer(folder := Path(name), *SHIPPED) as primary,
        RedisServer(folder, *SHIPPED, "--replicaof", "127.0.0.1", primary.port),
        Server(folder, "--store", primary.url, "--no-wait-for-replica") as hasty,
        Server(folder, "--store", primary.url) as safe,
    ):
        wait_until(lambda: primary.client.wait(1, 100))
        return uvloop.run(
            _rows(primary, [(hasty, "everysec"), (hasty, "always"), (safe, "always")])
        )


async def _rows(primary: RedisServer, setups: list[tuple[Server, str]]) -> list[list[str]]:
    async with opened(store := store_at(primary.url)):
        return await _rows_with(Nursery(store), primary, setups)


async def _rows_with(
    nursery: Nursery, primary: RedisServer, setups: list[tuple[Server, str]]
) -> list[list[str]]:
    async def rate(server: Server, sync: str, requests, each: int) -> float:
        primary.client.config_set("appendfsync", sync)
        return each * (await drive(server.port, requests, SECONDS))[0]

    loads = {
        "Lone posts": (200, lambda fleet: singles(fleet, 1), 1),
        "Single posts": (200, lambda fleet: singles(fleet, CONNECTIONS), 1),
        "1,000 streams in a request": (1000, lambda fleet: [one_each(fleet)], 1000),
    }
    rows = []
    for number, (what, (streams, requests_of, each)) in enumerate(loads.items()):
        fleets = [await nursery.mature(f"s{number}.{j}.", streams) for j in range(len(setups))]
        for (server, _), fleet in zip(setups, fleets, strict=True):  # so that it has met them
            await drive(server.port, [islice(one_each(fleet), 1)], 600)
        pairs = zip(setups, fleets, strict=True)
        rates = np.array(
            await interleaved(*(partial(rate, *s, requests_of(fleet), each) for s, fleet in pairs))
        )
        rows.append(
            [what, f"{rates[0]:,.0f}", *(f"{ratio:.2f} of that" for ratio in rates[1:] / rates[0])]
        )
    return rows
