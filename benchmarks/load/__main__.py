import argparse
import random
import sys
import tempfile
from pathlib import Path

import uvloop

from benchmarks.load import measures
from benchmarks.load.fleet import Nursery
from benchmarks.report import print_table
from henka.store.location import opened, store_at
from tests.processes import RedisServer, Server

RATIOS = ("posts", "batches", "delivery", "refits", "scale")


def peers(folder: Path, redis: RedisServer) -> Server:
    server = Server(folder, PEER_REDIS=redis.url, PYTHONPATH=str(Path(__file__).parents[2]))
    server.command = [sys.executable, "-m", "uvicorn", "benchmarks.load.peers:app"]
    server.command += ["--port", str(server.port), "--no-access-log", "--no-proxy-headers"]
    return server


async def measure(parts: list[str], redis: RedisServer, server: Server, others: Server) -> None:
    async with opened(store := store_at(redis.url)):
        bench = measures.Bench(redis, server, others.port, Nursery(store))
        rows = [row for p in RATIOS if p in parts async for row in getattr(measures, p)(bench)]
        print_table("One worker", ["Measure", "Henka", "Against", "Ratio"], rows)
        if "sizes" in parts:
            sizes = [[what, f"{size:,}"] async for what, size in measures.sizes(bench)]
            print_table("Sizes", ["What", "Bytes"], sizes)


parser = argparse.ArgumentParser("python -m benchmarks.load", description="Henka under load.")
parser.add_argument("--only", nargs="+", choices=(*RATIOS, "sizes"), default=(*RATIOS, "sizes"))
arguments = parser.parse_args()
random.seed(0)
with (
    tempfile.TemporaryDirectory() as name,
    RedisServer(folder := Path(name)) as redis,
    Server(folder, "--store", redis.url) as server,
    peers(folder, redis) as others,
):
    uvloop.run(measure(arguments.only, redis, server, others))
