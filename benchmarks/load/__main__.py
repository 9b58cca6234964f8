import argparse
import random
import sys
import tempfile
from pathlib import Path

import uvloop

from benchmarks.load import durability, isolation, measures
from benchmarks.load.fleet import Nursery
from benchmarks.report import print_table
from henka.store.location import opened, store_at
from tests.processes import RedisServer, Server

RATIOS = ("posts", "batches", "delivery", "refits", "scale")
TABLES = ("sizes", "durability", "isolation")


def peers(folder: Path, redis: RedisServer) -> Server:
    server = Server(folder, PEER_REDIS=redis.url, PYTHONPATH=str(Path(__file__).parents[2]))
    server.command = [sys.executable, "-m", "uvicorn", "benchmarks.load.peers:app"]
    server.command += ["--port", str(server.port), "--no-access-log", "--no-proxy-headers"]
    return server


async def rows_of(part: str, redis: RedisServer, server: Server, others: Server) -> list:
    async with opened(store := store_at(redis.url)):
        bench = measures.Bench(redis, server, others.port, Nursery(store))
        return [row async for row in getattr(measures, part)(bench)]


def measure(part: str) -> list:
    with (
        tempfile.TemporaryDirectory() as name,
        RedisServer(folder := Path(name), *measures.SHIPPED) as redis,
        Server(folder, "--store", redis.url) as server,
        peers(folder, redis) as others,
    ):
        return uvloop.run(rows_of(part, redis, server, others))


parser = argparse.ArgumentParser("python -m benchmarks.load", description="Henka under load.")
parser.add_argument(
    "--only", nargs="+", choices=(*RATIOS, *TABLES), default=(*RATIOS, "sizes", "durability")
)
parser.add_argument("--requests", nargs="+", choices=isolation.CASES, default=isolation.CASES)
arguments = parser.parse_args()
parts = arguments.only
random.seed(0)
ratios = [row for part in parts if part in RATIOS for row in measure(part)]
if ratios:
    print_table("One worker", ["Measure", "Henka", "Against", "Ratio"], ratios)
if "sizes" in parts:
    print_table("Sizes", ["What", "Bytes"], [[what, f"{n:,}"] for what, n in measure("sizes")])
if "durability" in parts:
    print_table("Durability", durability.HEADINGS, durability.measure())
if "isolation" in parts:
    rows = [isolation.measure(name) for name in arguments.requests]
    print_table("Isolation", isolation.HEADINGS, rows)
