"""Counters, gauges and clocks are told apart by metadata, or else by names and values."""

import numpy as np
import pytest

from henka.series.kinds import is_counter_throughout
from tests.processes import Server, wait_until
from tests.remote_write import COUNTER, GAUGE, write
from tests.series import steps

RANDOM = np.random.default_rng(0)
TOTALS = 1e7 + np.cumsum(RANDOM.poisson(500, 600)).astype(float)


async def scrape(bench, metric, values, **options):
    for value in values:
        bench.now += 15
        assert not (
            await bench.write(({"__name__": metric}, [(bench.now, value)]), **options)
        ).refusals


@pytest.mark.parametrize("metadata", [[], [("queue_count", GAUGE)]])
async def test_a_gauge_with_a_counters_name_that_triples_has_risen(bench, metadata):
    await scrape(bench, "queue_count", steps(100, 300), metadata=metadata)
    (alarm,) = await bench.alarms()
    assert (alarm["kind"], alarm["direction"], round(alarm["after"]["level"], -1)) == (
        "level",
        "up",
        300,
    )


async def test_an_untyped_counter_is_quiet_across_a_reset_until_its_rate_changes(bench):
    values = np.concatenate([TOTALS[:200], TOTALS[200:] - TOTALS[199]])
    values[400:] += 500 * np.arange(200)
    await scrape(bench, "node_vmstat_pgfault", values)
    (alarm,) = await bench.alarms()
    assert (alarm["onset_index"], round(15 * alarm["after"]["level"], -2)) == (401, 1000)


async def test_a_gauge_that_had_only_grown_alarms_at_its_first_drop(bench):
    await scrape(bench, "disk_used", 1e9 + TOTALS[:300])
    assert await bench.is_counter("disk_used")
    await scrape(bench, "disk_used", 5e8 + TOTALS[300:330])
    assert not await bench.is_counter("disk_used")
    assert [(e["onset_index"], e["direction"]) for e in await bench.alarms()] == [(300, "down")]


async def test_a_correction_relearns_in_silence_and_outlives_a_restart(bench):
    await scrape(bench, "size", TOTALS[:200])
    await bench.write(metadata=[("size", GAUGE)])
    await scrape(bench, "size", TOTALS[200:210])
    bench.restart()
    await bench.receiver.refresh()
    await scrape(bench, "size", TOTALS[210:230])
    assert (await bench.is_counter("size"), await bench.alarms()) == (False, [])
    await bench.write(metadata=[("size", COUNTER)])  # from another job: now the values decide
    await scrape(bench, "size", TOTALS[230:])
    assert (await bench.is_counter("size"), await bench.alarms()) == (True, [])


def test_metadata_reaches_every_worker_and_a_rule_prevails(tmp_path):
    def counters():
        series = [
            ({"__name__": m, "i": str(i)}, [(1e9, 1)])
            for m in ("a_total", "b", "c")
            for i in range(9)
        ]
        write(server, *series)
        return {
            (e["name"][0], e["settings"]["counter"]) for e in server.get("/v1/streams")["streams"]
        }

    (tmp_path / "henka.toml").write_text("[[prometheus.settings]]\nmatch = 'c'\ncounter = false")
    with Server(tmp_path, "--store", str(tmp_path / "h.db"), "--workers", "2") as server:
        assert counters() == {("a", True), ("b", False), ("c", False)}
        write(server, metadata=[("a_total", GAUGE), ("b", COUNTER), ("c", COUNTER)])
        wanted = {("a", False), ("b", True), ("c", False)}
        wait_until(lambda: all(counters() == wanted for _ in range(20)))


@pytest.mark.parametrize(
    ("values", "unnamed", "named"),
    [
        (TOTALS, True, True),
        (np.tile(TOTALS[:50] - 1e7, 6), True, True),  # a process that keeps crashing
        (TOTALS - 1000 * (np.arange(600) % 100 == 99), True, True),  # as iowait dips
        (TOTALS - 1000 * (np.arange(600) % 20 == 19), False, True),
        (np.full(99, 5.0), False, True),
        (np.repeat([3.0, 4, 5, 6], 30), False, True),
        (np.concatenate([np.zeros(300), np.arange(20)]), False, True),  # a backlog that builds up
        (np.repeat([16.0, 12], 30), False, False),
        (RANDOM.poisson(0.5, 300).astype(float), False, False),
        (RANDOM.normal(100, 1, 30), False, False),
        (np.arange(-9.0, 50), False, True),
    ],
    ids=range(11),
)
def test_values_tell_a_counter(values, unnamed, named):
    assert [is_counter_throughout(values, suffix) for suffix in ("", "_total")] == [
        unnamed,
        named,
    ]


async def test_clocks_and_start_times_make_no_streams(bench):
    bench.restart(settings=[{"match": "chosen_timestamp", "counter": False}])
    for turn in range(30):
        await bench.wait(14)
        values = {
            "node_time_seconds": bench.now,
            "process_start_time_seconds": 1.7e9,
            "jobs_created": 1.7e9,
            "broker_start_time_ms": 1.7e12,
            "kernel_boot_time": 1.7e9,
            "reload_timestamp_seconds": 0,
            "system_uptime": 15 * turn,
            "last_gc_time_seconds": bench.now * (turn > 15),
            "cold_start_time_seconds": 0.4,
            "memory_bytes": bench.now,
            "io_time_ms": 1.7e9,
            "bad_timestamp_total": 1,
            "chosen_timestamp": bench.now,
        }
        await bench.write(*(({"__name__": k}, [(bench.now, v)]) for k, v in values.items()))
    counts = {name.split(".")[0]: head[1].count for name, head in (await bench.streams()).items()}
    assert counts == {"last_gc_time_seconds": 16} | dict.fromkeys(list(values)[-5:], 30)
    assert await bench.alarms() == []


async def test_a_still_count_that_falls_to_0_is_a_gauge_unless_it_has_a_sum(bench):
    for value in [10] * 100 + [0] * 30:
        bench.now += 15
        metrics = "healthy_count", "wait_count", "wait_sum", "errors_total"
        await bench.write(*(({"__name__": each}, [(bench.now, value)]) for each in metrics))
    found = [(each["labels"]["__name__"], each["direction"]) for each in await bench.alarms()]
    assert found == [("healthy_count", "down")]


async def test_a_joins_channels_are_judged_too_and_a_correction_raises_nothing(bench):
    channels = {"depth": "jobs_count", "faults": "pgfault", "load": "load"}
    bench.restart(join=[{"name": "host", "step": "15s", "channels": channels}])
    for turn, load in enumerate(steps(5, 50)[:340].tolist()):
        bench.now += 15
        values = {"jobs_count": 100 + turn // 90, "pgfault": TOTALS[turn], "load": load}
        samples = [({"__name__": metric}, [(bench.now, value)]) for metric, value in values.items()]
        await bench.write(*samples, metadata=[("jobs_count", GAUGE)] * (turn == 80))
        if turn % 20 == 1:
            bench.restart(join=[{"name": "host", "step": "15s", "channels": channels}])
            await bench.receiver.refresh()
    depth, faults, _ = (await bench.rows("host"))[-1][1]
    assert (depth, 25 < faults < 42) == (103, True)
    notable = [each for each in await bench.alarms() if each["severity"] != "info"]
    assert 300 in (onsets := {each["onset_index"] for each in notable})
    assert onsets <= {90, 180, 270, 300}
