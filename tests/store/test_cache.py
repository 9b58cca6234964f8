from dataclasses import replace

import numpy as np
import pytest

from henka import Detector
from henka.ingest.cache import ADMIT_EVERY, StreamCache
from henka.ingest.posts import Post
from henka.schema.batch import Batch
from tests.series import findings, steps
from tests.store.workers import Worker, published

SHED_BYTES = 36_000  # room for one stream without its history


@pytest.fixture
def location(redis):
    return redis.url


async def test_a_full_cache_sheds_histories_and_then_lets_few_newcomers_in(store):
    await Worker(store).observe("s", Batch.of(steps(0, length=2000)))
    cache = StreamCache(store, limit_bytes=3 * SHED_BYTES)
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


@pytest.mark.parametrize("counter", [False, True])
async def test_a_stream_without_its_history_gives_the_same_alarms_at_few_reloads(store, counter):
    values = steps(50, 56, 50, 55, length=300) + 4 * np.sin(np.arange(1200) * np.pi / 6)
    values = np.concatenate([steps(50, length=8500), values])
    values[::17], times = np.nan, 60.0 * np.arange(len(values))
    values = np.nancumsum(values) if counter else values
    worker, loads, load = Worker(store, cache_bytes=2 * SHED_BYTES), [], store.load
    await worker.configure("s", {"counter": counter}, {})
    await worker.observe("s", Batch.of(values[:8400], times[:8400]))
    store.load = lambda *arguments: loads.append(arguments) or load(*arguments)
    for i in range(8400, len(values)):
        post = Post("s", Batch.of(values[i].item(), times[i].item()))
        await (worker.apply(post) if i % 2 else worker.apply_all([post]))
    serial = findings(Detector(counter=counter).update(values, times))
    assert findings(await published(store)) == serial != []
    assert 5 <= len(loads) < 100
