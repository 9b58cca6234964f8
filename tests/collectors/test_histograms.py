"""Histograms become quantiles and a rate."""

import math
import time
from random import Random

import httpx2
import numpy as np
import pytest

from henka.series.decoded import Layout, Series, exponential_cells
from henka.series.histograms import statistics_of
from henka.series.rules import Rules
from henka.series.targets import targets_of
from tests.collectors.bench import same
from tests.collectors.latencies import (
    BOUNDS,
    STATISTICS,
    assert_one_incident_that_rose,
    classic,
    latencies,
    part_of,
)
from tests.integrations.test_prometheus import Daemon
from tests.remote_write import HEADERS, STALE, body_of, write


def scraped(bench, count=40, **options):
    times = (bench.now - 15.0 * np.arange(count)[::-1]).tolist()
    return classic("wait", latencies(count), times, **options)


async def statistics(bench, name="wait"):
    return [await bench.rows(f"{name}.{each}") for each in STATISTICS]


@pytest.mark.parametrize("bounds", [BOUNDS, [-1, 0.07, math.inf], [0.09, 0.1, math.inf]])
def test_the_figures_are_those_of_prometheus(tmp_path, server, name, bounds):
    times = (int(time.time()) - 15 * np.arange(60)[::-1]).tolist()
    observed = [
        each[: turn % 9 * turn] - 2 * (turn % 5 == 0) for turn, each in enumerate(latencies(60))
    ]
    series = classic(name, observed, times, bounds)
    assert write(server, *series).status_code == 204
    options = "--web.enable-remote-write-receiver", "--storage.tsdb.path=data"
    with Daemon(tmp_path, "prometheus", {}, *options) as prometheus:
        url = f"http://{prometheus.address}/api/v1"
        httpx2.post(f"{url}/write", content=body_of(series), headers=HEADERS).raise_for_status()
        quantiles = [
            f"histogram_quantile({q}, irate({name}_bucket[1m]))" for q in (0.5, 0.95, 0.99)
        ]
        for statistic, query in zip(
            STATISTICS, [*quantiles, f"irate({name}_count[1m])"], strict=True
        ):
            form = {"query": query, "start": times[0], "end": times[-1], "step": 15}
            (result,) = httpx2.post(f"{url}/query_range", data=form).json()["data"]["result"]
            (stream,) = server.get("/v1/streams", stream=f"{name}.{statistic}.*")["streams"]
            assert stream["labels"] == {"__name__": name, "statistic": statistic}
            ours = np.array(
                server.get(f"/v1/streams/{stream['name']}/observations")["values"], float
            )
            theirs = [math.nan, *(float(value) for _, value in result["values"])]
            np.testing.assert_allclose(ours, theirs, rtol=1e-6, atol=1e-12)
    assert (
        len(server.get("/v1/streams", stream=f"{name}*")["streams"]) == 6
    )  # with the sum and count


def test_half_as_much_latency_again_is_one_incident_that_says_it_rose(server, name):
    times = (int(time.time()) - 15 * np.arange(440)[::-1]).tolist()
    series = classic(name, latencies(440, rises_at=400), times, job=name)
    assert write(server, *part_of(series, 0, 380)).status_code == 204
    for turn in range(380, 440):
        for shard in 0, 1:
            assert write(server, *part_of(series[shard::2], turn, turn + 1)).status_code == 204
    assert_one_incident_that_rose(server, name)


@pytest.mark.parametrize("seed", range(3))
async def test_buckets_may_come_in_any_requests_in_any_order_and_twice(bench, seed):
    series, random = scraped(bench), Random(seed)
    await bench.write(*((own | {"__name__": f"x{own['__name__']}"}, each) for own, each in series))
    await bench.write(*part_of(series, 0, 10))
    cells = [(labels, [sample]) for labels, samples in series for sample in samples[10:]]
    cells = random.sample(cells, len(cells)) + random.sample(cells, 40)
    for start in range(0, len(cells), 20):
        assert not (await bench.write(*cells[start : start + 20])).refusals
        if random.random() < 0.2:
            bench.restart()
    assert same(await statistics(bench), await statistics(bench, "xwait"))


@pytest.mark.parametrize("first", [0, 1])
async def test_a_new_histogram_awaits_buckets_that_it_does_not_yet_know(bench, first):
    series = scraped(bench)
    await bench.write(*((own | {"__name__": f"x{own['__name__']}"}, each) for own, each in series))
    for shard in series[first::2], series[1 - first :: 2]:  # the odd ones have +Inf and the count
        await bench.write(*shard)
        await bench.wait(4)
    await bench.wait(4)
    assert same(await statistics(bench), await statistics(bench, "xwait"))


@pytest.mark.parametrize("is_marked", [True, False])
async def test_a_restart_with_other_buckets_leaves_out_only_one_row(bench, is_marked):
    old, new = scraped(bench), scraped(bench, bounds=BOUNDS[1::2])
    await bench.write(*part_of(old, 0, 20))
    gone = [(labels, [(samples[20][0], STALE)]) for labels, samples in old[:12:2] * is_marked]
    await bench.write(*gone, *((own, [(t, v - e[19][1]) for t, v in e[20:]]) for own, e in new))
    await bench.wait(0 if is_marked else 200)
    for rows in await statistics(bench):
        assert (len(rows), [i for i, (_, value) in enumerate(rows) if math.isnan(value)]) == (
            40,
            [0, 20],
        )


async def test_stale_buckets_end_it(bench):
    for _ in range(19):
        await bench.write(*classic("wait", latencies(1), [bench.now])[:12])
        await bench.wait(14)
    await bench.write(*((labels, [(bench.now, STALE)]) for labels, _ in scraped(bench)[:12]))
    await bench.wait(300)
    assert (len(await bench.rows("wait.p50")), await bench.alarms()) == (19, [])


async def test_rules_and_joins_take_its_buckets_or_its_statistics(bench):
    channels = {"slow": 'wait{statistic="p99"}', "quick": 'wait_bucket{le="0.1"}'}
    bench.restart(
        drop=["xwait_bucket", 'wait*{statistic!~"p50|p99|rate|"}', "*_sum", "*_count"],
        settings=[{"match": "wait_bucket", "direction": "up", "counter": True}],
        join=[{"name": "both", "step": "15s", "channels": channels}],
    )
    series = scraped(bench)
    await bench.write(
        *series, *((own | {"__name__": f"x{own['__name__']}"}, e) for own, e in series)
    )
    await bench.wait(10)
    found = {name[:-13]: head[0].parsed() for name, head in (await bench.streams()).items()}
    assert list(found) == ["both", "wait.p50", "wait.rate"]
    assert (found["wait.p50"].direction, found["wait.p50"].counter) == ("up", False)
    quick, slow = np.nanmedian([row for _, row in await bench.rows("both")], axis=0)
    assert (round(15 * quick / 400, 1), round(slow, 1)) == (0.7, 0.3)


@pytest.mark.parametrize("seed", range(20))
def test_exponential_buckets_give_the_quantiles_of_the_increase_though_they_merge(seed):
    def cells(at, values, scale):
        sides = [
            np.unique(np.ceil(np.log2(side[side > 0]) * 2.0**scale).astype(int), return_counts=True)
            for side in (-values, values)
        ]
        buckets = (zip(*(each.tolist() for each in side), strict=True) for side in sides)
        return exponential_cells(at, 0, scale, (0.0, float(np.sum(values == 0))), *buckets)

    random = np.random.default_rng(seed)
    old, new = (
        random.choice([-1, 0, 1, 1, 1], 5000) * random.lognormal(k, 1, 5000) for k in (0, 2)
    )
    new *= random.choice([-1, 1])
    before, after = cells(10**6, old, 5), cells(11 * 10**6, np.concatenate([old, new]), 3)
    (found,) = statistics_of(before, after, Layout(is_exponential=True))["value"]
    np.testing.assert_allclose(found, [*np.quantile(new, [0.5, 0.95, 0.99]), 500], rtol=0.05)


def test_a_histograms_streams_keep_their_names_between_releases():
    series = Series({"__name__": "rpc_seconds", "job": "api"}, layout=Layout())
    assert targets_of(Rules(), series)[0].stream == "rpc_seconds.api.p50.ed8d27cb4504"
