"""Samples that come out of order, ahead of the clock, or from two servers."""

import math
from itertools import pairwise
from random import Random

import numpy as np
import pytest

from henka import Detector
from henka.series.ordering import MAX_HELD_SAMPLES
from tests.collectors.bench import same
from tests.collectors.latencies import classic, latencies, part_of
from tests.remote_write import STALE
from tests.series import findings, steps

LOAD = {"__name__": "load"}
JOIN = {"name": "host", "step": "15s", "channels": {"a": "load", "b": "heat"}}


def scrapes(bench, count, ago=0):
    """Samples 15 s apart, of which the last was taken so many seconds ago."""
    times = bench.now - ago - 15.0 * np.arange(count)[::-1]
    return list(zip(times.tolist(), np.resize(steps(100, 110), count).tolist(), strict=True))


async def live(bench, count, labels=LOAD):
    for _ in range(count):
        bench.now += 15
        await bench.write((labels, [(bench.now, 1.0)]))


@pytest.mark.parametrize("seed", range(3))
async def test_any_order_of_requests_with_retries_and_restarts_gives_the_same_stream(bench, seed):
    random, samples = Random(seed), scrapes(bench, 600)
    await bench.write((LOAD, samples[:10]))
    edges = [10, *sorted(random.sample(range(11, 600), 200)), 600]
    requests = [samples[a:b] for a, b in pairwise(edges) for _ in range(1 + (a % 7 == 0))]
    for _, request in sorted(enumerate(requests), key=lambda each: each[0] + 30 * random.random()):
        assert not (await bench.write((LOAD, random.sample(request, len(request))))).refusals
        if random.random() < 0.05:
            bench.restart()
    assert await bench.rows("load") == samples
    times, values = zip(*samples, strict=True)
    wanted = Detector(false_alarm_every="1y").update(values, times)
    assert (
        findings(await bench.alarms()) == findings(list({e.id: e for e in wanted}.values())) != []
    )


async def test_a_join_takes_its_series_in_any_order_and_after_a_gap(bench):
    bench.restart(join=[JOIN])
    samples, heat = scrapes(bench, 60), {"__name__": "heat"}
    await bench.write((LOAD, samples[:10]), (heat, samples[:10]))
    for i in [*Random(0).sample(range(10, 50), 40), *range(55, 60)]:
        assert not (await bench.write((LOAD, [samples[i]]), (heat, [samples[i]]))).refusals
    assert [row[0] for _, row in await bench.rows("host")] == [value for _, value in samples[:49]]
    await bench.wait(100)
    assert len(await bench.rows("host")) == 54


async def test_a_gap_that_nothing_fills_delays_its_samples_by_twice_its_age(bench):
    await live(bench, 20)
    await bench.roll_call.take()
    await bench.wait(30)
    await bench.write((LOAD, [(bench.now, 2.0)]))
    await bench.wait(28)
    assert len(await bench.rows("load")) == 20
    await bench.wait(4)
    assert (await bench.rows("load"))[20:] == [(bench.now - 32, 2.0)]
    assert await bench.alarms() == []  # and it was not called absent


async def test_the_wait_does_not_run_while_no_server_listens(bench):
    samples = scrapes(bench, 22)
    await bench.write((LOAD, samples[:20]))
    await bench.write((LOAD, samples[21:]))
    bench.now += 3600
    bench.restart()
    await bench.wait(20)
    assert not (await bench.write((LOAD, samples[20:21]))).refusals
    assert await bench.rows("load") == samples


async def test_samples_in_order_are_not_delayed(bench):
    """Not by jitter, a stale marker, backfill or a gap in a long run; seldom at a random pace."""
    samples = scrapes(bench, 200)
    await bench.write((LOAD, samples[:10] + samples[15:20]), backfill=True)
    await bench.write((LOAD, samples[30:50] + samples[60:80]))
    await bench.write((LOAD, [(samples[80][0], STALE)]))
    for at, value in samples[150:]:
        await bench.write((LOAD, [(at + 2 * math.sin(at), value)]))
    assert len(await bench.rows("load")) == 15 + 40 + 50
    times = bench.now - 10**5 + np.cumsum(np.random.default_rng(0).exponential(60, 300))
    delayed = 0
    for count, at in enumerate(times.tolist(), 1):
        await bench.write(({"__name__": "door"}, [(at, 1.0)]))
        if len(await bench.rows("door")) < count:
            delayed, bench.now = delayed + 1, bench.now + 100
            await bench.receiver.release(list(await bench.streams("door")), 0.0)
    assert (len(await bench.rows("door")), delayed < 20) == (300, True), delayed


@pytest.mark.parametrize(("wrong", "minutes"), [(1, 23 * 60), (5, 23 * 60), (1, 9)])
async def test_samples_dated_ahead_blind_nothing_and_are_discarded(bench, wrong, minutes):
    await live(bench, 20)
    ahead = [(bench.now + 60 * minutes + 15 * i, 9.0) for i in range(wrong)]
    assert not (await bench.write((LOAD, ahead))).refusals
    for count in range(21, 31):
        await bench.wait(14)
        await bench.write((LOAD, [(bench.now, 1.0)]))
        assert len(await bench.rows("load")) == count
    assert (bench.skipped("mistimed"), len(bench.worker.cache.pool)) == (wrong, 1)


async def test_nor_does_one_that_comes_first_or_last(bench):
    await bench.write((LOAD, [(bench.now + 23 * 3600, 9.0)]))
    await live(bench, 10)
    await bench.wait(400)
    await bench.write((LOAD, [(bench.now + 23 * 3600, 9.0)]))
    await bench.wait(100)
    assert ({value for _, value in await bench.rows("load")}, bench.skipped("mistimed")) == ({1}, 2)


@pytest.mark.parametrize("before", [0, 20])
async def test_a_sender_whose_clock_stays_ahead_loses_nothing(bench, before):
    await live(bench, before)
    for turn in range(30):
        await bench.wait(14 if turn != 20 else 400)
        await bench.write((LOAD, [(bench.now + 7200, 1.0)]))
    assert len(await bench.rows("load")) == before + 30


async def test_no_more_than_the_limit_is_held(bench):
    samples = scrapes(bench, MAX_HELD_SAMPLES + 12)
    for part, count in (samples[:10], 10), (samples[11:-1], 10), (samples[-1:], len(samples) - 1):
        await bench.write((LOAD, part))
        assert len(await bench.rows("load")) == count


@pytest.mark.parametrize("together", [False, True])
async def test_a_pair_of_servers_makes_one_stream_that_fails_over(bench, together):
    bench.restart(join=[JOIN | {"channels": {"a": "cold", "b": "heat"}}])
    metrics, start = ["load", "cold", "heat"], bench.now // 15 * 15

    def sent(replica, turn, value):
        at = start + 15 * turn + 7 * (replica == "b")
        return [({"__name__": e, "prometheus_replica": replica}, [(at, value)]) for e in metrics]

    for turn in range(60):
        bench.now += 15
        first, second = sent("a", turn, 1.0) * (not 20 <= turn < 40), sent("b", turn, 2.0)
        for request in [first + second] if together else [first, second]:
            assert not (await bench.write(*request)).refusals
    await bench.wait(100)
    assert [value for _, value in await bench.rows("load")] == [1] * 20 + [2] * 38
    assert same([row for _, row in await bench.rows("host")], [[1.0] * 2] * 20 + [[2.0] * 2] * 37)
    assert [config.labels for config, _ in (await bench.streams("load")).values()] == [LOAD]
    assert bench.skipped("replica") == 3 * (22 + 20)


async def test_a_stream_that_new_rules_no_longer_feed_is_not_missed(bench):
    for _ in range(20):
        await bench.wait(14)
        await bench.write(*(({"__name__": each}, [(bench.now, 1.0)]) for each in ("heat", "load")))
    bench.restart(drop=["heat"])
    await bench.wait(200)
    assert [(e["kind"], e["labels"]) for e in await bench.alarms()] == [("absent", LOAD)]


async def test_either_server_of_a_pair_fills_the_gap_of_an_outage(bench):
    first, second = ({"prometheus_replica": each} | LOAD for each in "ab")
    ours = scrapes(bench, 60, ago=7)
    theirs = [(at + 7, value) for at, value in ours]
    for labels, part in (
        (first, ours[:20]),
        (second, theirs[50:]),
        (first, ours[20:]),
        (second, theirs[20:50]),
    ):
        assert not (await bench.write((labels, part))).refusals
    assert await bench.rows("load") == ours[:50] + theirs[50:]


@pytest.mark.parametrize("is_history", [True, False])
async def test_held_samples_stay_what_they_were_sent_as(bench, is_history):
    """A step waits behind a gap or for buckets, and a request of the other sort ends that."""
    samples = scrapes(bench, 400)
    if is_history:
        times = [at for at, _ in samples]
        series = classic("wait", latencies(400, rises_at=300), times)[:-2]
        await bench.write(*part_of(series, 0, 399), backfill=True)
        await bench.write(*part_of(series, 399, 400))
    else:
        await bench.write((LOAD, samples[:280]))
        await bench.write((LOAD, samples[290:]))
        await bench.write((LOAD, samples[280:290]), backfill=True)
    await bench.wait(12)
    assert {each["backfill"] for each in await bench.alarms()} == {is_history}
    assert {progress.count for _, progress in (await bench.streams()).values()} == {400}
