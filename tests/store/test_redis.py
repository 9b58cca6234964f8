import asyncio

import pytest

from henka.store.protocol import ABSENT, StoreError, StoreUnavailableError
from henka.store.redis import keys
from tests.store.commits import append, checkpoint, feed_bodies


async def test_events_that_a_dead_worker_left_in_an_outbox_arrive_once(redis, open_store):
    dying, *others = [await open_store(redis.url) for _ in range(4)]

    async def die(_):
        raise StoreUnavailableError("gone before the relay")

    dying.relay = die
    for i in range(30):
        assert await dying.commit(checkpoint(f"s{i}", ABSENT, b"a", events=[(str(i), b"%02d" % i)]))
    assert await feed_bodies(others[0]) == []
    await asyncio.gather(*(store.sweep() for store in others * 2))
    assert sorted(await feed_bodies(others[0])) == [b"%02d" % i for i in range(30)]


async def test_an_outbox_keeps_what_is_not_yet_relayed_however_old(redis, open_store):
    store, outbox = await open_store(redis.url), keys.outbox_key(3)
    for old_id in ("1-0", "2-0"):
        redis.client.xadd(outbox, {"stream": "s", "id": old_id, "body": old_id}, id=old_id)
    await store.trim_feed(0)
    await store.sweep()
    await store.trim_feed(0)
    assert await feed_bodies(store) == [b"1-0", b"2-0"]
    assert redis.client.xlen(outbox) == 1


async def test_a_deleted_stream_leaves_no_key(redis, open_store):
    store = await open_store(redis.url)
    before = set(redis.client.keys())
    await store.commit(checkpoint("s", ABSENT, b"a"))
    await store.commit(append("s", b"a", b"b"))
    await store.lease("s", b"c", 60)
    await store.delete("s")
    assert set(redis.client.keys()) == before


async def test_a_full_redis_refuses_whole_commits_but_reads_and_deletes(own_redis, open_store):
    store = await open_store(own_redis.url)
    await store.commit(checkpoint("s", ABSENT, b"a"))
    own_redis.client.config_set("maxmemory", 1)
    with pytest.raises(StoreUnavailableError, match="maxmemory"):
        await store.commit(append("s", b"a", b"b"))
    assert (await store.load("s", ABSENT, 1)).head.token == b"a"
    assert await store.delete("s")


async def test_a_newer_format_is_refused(redis, open_store):
    await open_store(redis.url)
    assert redis.client.hincrby(keys.FEED_MARKS, "format") == 2
    with pytest.raises(StoreError, match="format 2, and this release reads format 1"):
        await open_store(redis.url)


async def test_eviction_is_refused_and_no_persistence_is_reported(own_redis, open_store):
    store = await open_store(own_redis.url)
    assert await store.open() == []
    own_redis.client.config_set("appendonly", "no")
    assert "appendonly yes" in (await store.open())[0]
    own_redis.client.config_set("maxmemory", "1gb", "maxmemory-policy", "allkeys-lru")
    with pytest.raises(StoreError, match="noeviction"):
        await store.open()
