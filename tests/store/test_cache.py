from dataclasses import replace

import numpy as np
import pytest

from henka import Detector
from henka.ingest.cache import ADMIT_EVERY, StreamCache
from henka.ingest.posts import Post
from henka.schema.batch import Batch
from henka.streams.catalogue import Catalogue
from tests.series import findings, minutes, steps
from tests.store.workers import Worker, published


@pytest.fixture
def location(redis):
    return redis.url


async def test_a_full_cache_sheds_histories_and_then_lets_few_newcomers_in(store):
    await Worker(store).observe("s", Batch.of(steps(0, length=2000)))
    shed = (await Worker(store).cache.fresh("s")).shed()
    cache = StreamCache(store, limit_bytes=3 * shed.size_bytes)
    stream = await cache.fresh("s")

    def held():
        return {
            name: cache.get(name).detector.history.is_shed for name in "sabc" if cache.get(name)
        }

    assert held() == {"s": False}
    for name in "ab" + "c" * (ADMIT_EVERY - 1):
        cache.put(replace(stream, name=name))
    assert held() == dict.fromkeys("sab", True)
    cache.put(replace(stream, name="c"))
    assert held() == dict.fromkeys("abc", True)


async def test_a_full_pool_keeps_its_streams_in_use_and_gives_up_the_idle(store):
    worker, values = Worker(store, cache_bytes=2**20), iter(steps(0, length=200))

    async def scrape(prefix, count):
        value = Batch.of(next(values))
        assert set(await worker.post_all([Post(f"{prefix}{i}", value) for i in range(count)])) == {
            1
        }
        assert worker.cache.pool.size_bytes <= 2**20
        return set(worker.cache.pool)

    before = await scrape("old", 60)
    assert 15 < len(before) < 30
    assert len(before & await scrape("old", 60)) > len(before) / 2
    for _ in range(60):
        after = await scrape("new", 12)
    assert {f"new{i}" for i in range(12)} <= after
    for name in after:
        await worker.model(name)  # which takes it out of the pool, and commits nothing
        assert worker.cache.pool.size_bytes + worker.cache._object_bytes <= 2**20


@pytest.mark.parametrize("counter", [False, True])
@pytest.mark.parametrize("age", [0, 8400])
async def test_a_pooled_stream_gives_the_same_alarms_and_state_at_few_reloads(store, counter, age):
    values = steps(50, 56, 50, 55, length=500) + 4 * np.sin(np.arange(2000) * np.pi / 6)
    values = np.concatenate([steps(50, length=age), values])
    values[::17], times = np.nan, 60.0 * np.arange(len(values))
    values = np.nancumsum(values) if counter else values
    worker, loads, load = Worker(store), [], store.load
    await worker.configure("s", {"counter": counter}, {})
    await worker.observe("s", Batch.of(values[: age + 1], times[: age + 1]))
    store.load = lambda *arguments: loads.append(arguments) or load(*arguments)
    for i in range(age + 1, len(values)):
        post = Post("s", Batch.of(values[i].item(), times[i].item()))
        await (worker.apply(post) if i % 2 else worker.post_all([post]))
    serial = Detector(counter=counter)
    assert findings(await published(store)) == findings(serial.update(values, times)) != []
    assert 5 <= len(loads) < 100
    for each in worker, Worker(store):
        detector = (await each.cache.fresh("s", with_history=True)).detector
        assert Detector._around(detector).to_bytes() == serial.to_bytes()


@pytest.mark.parametrize("timed", [False, True])
async def test_appends_are_judged_and_recorded_as_they_would_be_without_a_pool(store, timed):
    """Also across the ends of warming and of youth, and into a season."""
    pooled, plain, random = Worker(store), Worker(store), np.random.default_rng(0)
    plain.cache.pool.has_room_for = lambda _: False
    values = steps(0, length=3600) + 9 * np.sin(np.arange(3600) * np.pi / 8) * (
        np.arange(3600) > 3300
    )
    times, count, producer, extended = minutes(0, 3600) if timed else None, 0, "", []
    extend = store.extend
    store.extend = lambda given: extended.append(1) or extend(given)

    async def outcome(worker, name, *post):
        try:
            receipt = await worker.observe(name, *post)
        except Exception as error:
            return str(error)
        view = (await Catalogue(store).get(name)).model_dump()
        assert {**receipt.stream, "settings": None} == view | {"settings": None}
        progress = replace(receipt.progress, arrived=None, rhythm=None)
        return receipt.accepted, receipt.duplicates, progress

    while count < 3580:
        start = max(count + random.choice([0] * 20 + [-2, 1]), 0)
        part = slice(start, start + random.choice([1, 1, 2, 20]))
        has_times = timed != (count > 0 and random.random() < 0.02)
        batch = Batch.of(values[part], (times if timed else values)[part] if has_times else None)
        producer = random.choice(["", "a", "b"]).item() if random.random() < 0.1 else producer
        index = int(start) if start != count or random.random() < 0.5 else None
        post = batch, index, bool(random.random() < 0.1), producer
        found = await outcome(pooled, "pooled", *post)
        assert found == await outcome(plain, "plain", *post)
        count = count if isinstance(found, str) else found[2].count
    assert len(extended) > 300
