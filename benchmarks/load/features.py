"""What every feature but writing takes, on a usual input and on ten times that.

python -m benchmarks.load.features FOLDER
"""

import argparse
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import uvloop

from benchmarks import datasets
from benchmarks.load.aged_fleet import Template, fill, grow, target_of
from benchmarks.report import print_table
from henka import Client, detect
from tests.processes import RedisServer, Server, henka, wait_until

SIZES = 1000, 10_000  # streams
TEMPLATES = 54

Features = Iterator[tuple[str, Callable[[], object]]]


def _command(*arguments: object) -> Callable[[], None]:
    return lambda: henka(*arguments).check_returncode()


def _reads(server: Server, client: Client) -> Features:
    def get(path: str, **parameters: str) -> Callable[[], object]:
        return lambda: server.http.get(path, params=parameters).raise_for_status()

    stream = f"/v1/streams/{target_of(5).stream}"
    get(f"{stream}/preview")()  # which starts the process for previews
    yield "A page of streams", get("/v1/streams")
    yield "All n streams, by the client", client.streams
    yield "A search that finds none", get("/v1/streams", search="nothing")
    yield "A status that none has", get("/v1/streams", status="silent")
    yield "A glob that none matches", get("/v1/streams", stream="*nothing*")
    yield "`/metrics/streams`", get("/metrics/streams")
    yield "A stream's observations", get(f"{stream}/observations")
    yield "Its trace", get(f"{stream}/trace")
    yield "Its five-minute means", get(f"{stream}/means")
    yield "A preview of its alarms", get(f"{stream}/preview")
    yield "Its model", get(f"{stream}/model")


def _backups(folder: Path, store: str) -> Features:
    yield "`henka export`", _command("export", backup := folder / "backup", "--store", store)
    yield "`henka import` to Redis", _command("import", backup, "--store", f"{store}/1")
    yield "`henka import` to SQLite", _command("import", backup, "--store", folder / "henka.db")


def _files(folder: Path, server: Server, client: Client, values: np.ndarray) -> Features:
    times, file = pd.date_range("2025-01-01", periods=len(values), freq="min"), folder / "data.csv"
    pd.DataFrame({"time": times, "value": values}).to_csv(file, index=False)
    detect(values[:9000], times[:9000])  # which loads the kernels
    yield "`henka.detect`, 20 n values", lambda: detect(values, times)
    yield "`henka detect`, the same", _command("detect", file)
    yield "`henka send`, the same", _command("send", file, "--stream", "sent", "--url", server.url)
    yield "`Client.post`, the same", lambda: client.post("posted", values, times)
    singles = values[: len(values) // 200].tolist()
    yield "`Client.post`, n / 10 times", lambda: [client.post("single", each) for each in singles]

    def batched() -> None:
        with client.batch() as batch:
            for i, value in enumerate(values[: len(values) // 2].tolist()):
                batch.add(f"batched{i % 100}", value)

    yield "`Client.batch`, 10 n values to 100 new streams", batched


def _incidents(client: Client, count: int) -> Features:
    before, random = len(client.list_incidents()), np.random.default_rng(0)
    for i in range(count):
        client.configure(f"alone{i}", labels={"job": str(i)})
        client.post(f"alone{i}", random.normal(np.repeat([0, 30], 100)))
    wait_until(lambda: len(client.list_incidents()) >= before + 0.9 * count)
    yield "All incidents, about n / 10", client.list_incidents
    yield "All alarms", client.list_alarms


def seconds_of(templates: list[Template], series: np.ndarray, size: int) -> dict[str, float]:
    seconds = {}
    with tempfile.TemporaryDirectory() as name, RedisServer(folder := Path(name)) as redis:
        uvloop.run(fill(redis.url, templates, size))
        with Server(folder, "--store", redis.url) as server, Client(server.url) as client:
            for features in (
                _reads(server, client),
                _backups(folder, redis.url),
                _files(folder, server, client, np.resize(series, 20 * size)),
                _incidents(client, size // 10),
            ):
                for what, run in features:
                    began = time.perf_counter()
                    run()
                    seconds[what] = time.perf_counter() - began
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.load.features", description=__doc__)
    parser.add_argument("folder", type=Path, help="labelled series of one channel, such as WSD's")
    series = [each.values[:, 0] for each in datasets.load(parser.parse_args().folder)]
    templates = grow(series, TEMPLATES, int(time.time()))
    small, large = (seconds_of(templates, series[0], size) for size in SIZES)
    rows = [
        [what, f"{1000 * took:,.0f}", f"{1000 * large[what]:,.0f}", f"{large[what] / took:.1f}"]
        for what, took in small.items()
    ]
    print_table("Other features", ["Feature", *(f"n = {n:,}, ms" for n in SIZES), "Ratio"], rows)


if __name__ == "__main__":
    main()
