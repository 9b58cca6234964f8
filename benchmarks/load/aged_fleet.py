"""A fleet that began together a month ago, and the requests that carry it on.

Each stream repeats whole weeks of a real series from a place of its own, at a sample a minute.
"""

import asyncio
import json
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import uvloop

from benchmarks.load.wire import request
from benchmarks.parallel import in_parallel
from henka.collectors.messages import WriteRequest
from henka.formats.snapshots import FORMAT
from henka.ingest.limits import Limits
from henka.ingest.posts import Amendment, Post
from henka.ingest.writer import Writer
from henka.schema.batch import Batch
from henka.series.targets import Target
from henka.store.backup import CONCURRENT_STREAMS, restore_stream
from henka.store.location import opened, store_at
from henka.store.protocol import ALL_ROWS, Stored
from henka.streams.head import Config
from tests.remote_write import compressed, packed, targets

PER_REQUEST = 500  # samples, as Prometheus 2 sends them
STEP_SECONDS, WEEK, AGE = 60, 7 * 1440, 30 * 1440  # the last two in samples
LATER_SAMPLES = 4096
_WRITE_HEADERS = b"Content-Type: application/x-protobuf\r\nContent-Encoding: snappy"

Builder = Callable[[list[float], int], bytes]  # makes a request of values at a time


@dataclass(frozen=True)
class Template:
    stored: Stored
    values: np.ndarray  # those that follow
    next_time: int


def target_of(number: int) -> Target:
    labels = {
        "__name__": "http_latency",
        "instance": f"host-{number}:9100",
        "job": "web",
        "zone": "a",
    }
    return targets(labels)[0]


def grow(series: list[np.ndarray], count: int, next_time: int) -> list[Template]:
    weeks = [each[: len(each) // WEEK * WEEK or None] for each in series]
    shifts = np.random.default_rng(0).integers(AGE, size=count)
    sources = (np.roll(weeks[i % len(weeks)], shift) for i, shift in enumerate(shifts))
    return in_parallel(partial(_template, next_time), sources)


def _template(next_time: int, source: np.ndarray) -> Template:
    """Raise one stream. Its last rows come a few at a time, for blocks of the usual size."""
    values, times = np.resize(source, AGE + LATER_SAMPLES), STEP_SECONDS * np.arange(-AGE, 0)

    async def stored_in(location: str) -> Stored:
        async with opened(store := store_at(location)):
            writer = Writer(store, Limits())
            await writer.apply(Amendment("s", target_of(0).defaults, {}))
            for part in np.split(np.arange(AGE), range(AGE - 11_000, AGE, 110)):
                await writer.apply(Post("s", Batch.of(values[part], next_time + times[part])))
            return await store.load("s", ALL_ROWS)

    with tempfile.TemporaryDirectory() as folder:
        stored = uvloop.run(stored_in(str(Path(folder, "henka.db"))))
    return Template(stored, values[AGE:], next_time)


async def fill(location: str, templates: list[Template], streams: int) -> None:
    async def copy(number: int) -> None:
        stored, target = templates[number % len(templates)].stored, target_of(number)
        config = Config(
            snapshot_format=FORMAT,
            incarnation=f"{number:016x}",
            defaults=target.defaults,
            labels=target.labels,
        )
        head = replace(stored.head, name=target.stream, config=config.model_dump_json().encode())
        await restore_stream(store, replace(stored, head=head))

    async with opened(store := store_at(location)):
        for start in range(0, streams, CONCURRENT_STREAMS):
            await asyncio.gather(*map(copy, range(streams)[start : start + CONCURRENT_STREAMS]))


def scrapes(
    templates: list[Template], streams: int, count: int, form: Callable[[list[Target]], Builder]
) -> Iterator[list[bytes]]:
    """Yield the requests of each scrape."""
    parts = [
        range(streams)[start : start + PER_REQUEST] for start in range(0, streams, PER_REQUEST)
    ]
    builders = [form(list(map(target_of, part))) for part in parts]
    for turn in range(count):
        at = templates[0].next_time + STEP_SECONDS * turn
        values = [each.values.item(turn) for each in templates]
        yield [
            build([values[i % len(values)] for i in part], at)
            for part, build in zip(parts, builders, strict=True)
        ]


def writes(targets: list[Target]) -> Builder:
    message = WriteRequest()
    samples = [message.timeseries.add(labels=packed(each.labels)).samples.add() for each in targets]

    def build(values: list[float], at: int) -> bytes:
        for sample, value in zip(samples, values, strict=True):
            sample.value, sample.timestamp = value, 1000 * at
        return request("/api/v1/write", compressed(message), _WRITE_HEADERS)

    return build


def posts(targets: list[Target]) -> Builder:
    def build(values: list[float], at: int) -> bytes:
        entries = [
            {"name": target.stream, "value": None if np.isnan(value) else value, "timestamp": at}
            for target, value in zip(targets, values, strict=True)
        ]
        return request("/v1/observations", json.dumps({"streams": entries}).encode())

    return build
