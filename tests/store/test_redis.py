import asyncio
import gc
import tracemalloc
from contextlib import suppress

import pytest

from henka.store.protocol import ABSENT, StoreError, StoreUnavailableError
from henka.store.redis import connection, keys
from tests.processes import RedisServer, certificate, free_port, wait_until
from tests.proxy import Proxy
from tests.store.commits import append, applies, checkpoint, extensions, feed_bodies, token_of


async def test_events_that_a_dead_worker_left_in_an_outbox_arrive_once(redis, open_store):
    dying, *others = [await open_store(redis.url) for _ in range(4)]

    async def die(*_):
        raise StoreUnavailableError("gone before the relay")

    dying.relay_commit = die
    for i in range(30):
        assert await applies(
            dying, checkpoint(f"s{i}", ABSENT, b"a", events=[(str(i), b"%02d" % i)])
        )
    assert await feed_bodies(others[0]) == []
    await asyncio.gather(*(store.sweep() for store in others * 2))
    assert sorted(await feed_bodies(others[0])) == [b"%02d" % i for i in range(30)]


async def test_an_outbox_keeps_what_is_not_yet_relayed_however_old(redis, open_store):
    store, outbox = await open_store(redis.url), keys.ALL[3].outbox
    for old_id in ("1-0", "2-0"):
        redis.client.xadd(
            outbox, {"stream": "s", "id": old_id, "revision": 0, "body": old_id}, id=old_id
        )
    await store.trim_feed(0)
    await store.sweep()
    await store.trim_feed(0)
    assert await feed_bodies(store) == [b"1-0", b"2-0"]
    assert redis.client.xlen(outbox) == 1


async def test_a_deleted_stream_leaves_no_key(redis, open_store):
    store = await open_store(redis.url)
    before = set(redis.client.keys())
    await applies(store, checkpoint("s", ABSENT, b"a", long_history=b"means"))
    await applies(store, append("s", b"a", b"b"))
    await store.lease("s", b"c", 60)
    await store.delete("s")
    assert set(redis.client.keys()) == before


async def test_a_full_redis_refuses_whole_commits_but_reads_and_deletes(own_redis, open_store):
    store = await open_store(own_redis.url)
    await applies(store, checkpoint("s", ABSENT, b"a"))
    own_redis.client.config_set("maxmemory", 1)
    with pytest.raises(StoreUnavailableError, match="maxmemory"):
        await applies(store, append("s", b"a", b"b"))
    with pytest.raises(StoreUnavailableError, match="maxmemory"):
        await store.ping()
    store = await open_store(own_redis.url)
    assert (await store.load("s", 1)).head.token == token_of(b"a")
    assert await store.delete("s")


async def test_a_newer_format_is_refused(redis, open_store):
    await open_store(redis.url)
    assert redis.client.hincrby(keys.FEED_MARKS, "format") == 3
    with pytest.raises(StoreError, match="format 3, and this release reads up to 2"):
        await open_store(redis.url)


async def test_eviction_is_refused_and_no_persistence_is_reported(own_redis, open_store):
    store = await open_store(own_redis.url)
    assert "set appendfsync always" in (await store.open())[0]
    own_redis.client.config_set("appendfsync", "always")
    assert await store.open() == []
    own_redis.client.config_set("appendonly", "no")
    assert "appendonly yes" in (await store.open())[0]
    own_redis.client.config_set("maxmemory-policy", "allkeys-lru")
    with pytest.raises(StoreError, match="noeviction"):
        await store.open()


async def test_an_outbox_that_a_failover_set_back_is_relayed_whatever_its_clock(redis, open_store):
    store, partition = await open_store(redis.url), keys.partition_of("s")
    await store.commit(checkpoint("s", ABSENT, b"a", events=[("1", b"one")]))
    redis.client.hset(keys.FEED_MARKS, partition.number, f"{10**14}-0")  # by a clock far ahead
    await store.commit(checkpoint("s", b"a", b"b", 2, events=[("2", b"two")]))
    assert await feed_bodies(store) == [b"one", b"two"]


async def test_a_commit_whose_reply_is_lost_succeeds_and_applies_once(redis, open_store):
    with Proxy(redis.port) as proxy:
        store = await open_store(f"redis://127.0.0.1:{proxy.port}")
        await store.commit(checkpoint("s", ABSENT, b"a"))
        await store.commit(append("s", b"a", b"b"))
        for commit in append("s", b"b", b"c"), checkpoint("t", ABSENT, b"a", events=[("1", b"1")]):
            proxy.lose_replies(1)
            assert await applies(store, commit)
            assert not proxy.to_lose
        for token, known, held in (b"d", b"c", 12), (b"e", b"d", 13):
            proxy.lose_replies(token == b"e")
            assert await store.extend(extensions(token, ("s", known, held, token))) == []
        assert not proxy.to_lose
        await store.sweep()
        assert (await store.load("s", 0)).journal == [b"rows-brows-cde"]
        assert await feed_bodies(store) == [b"1"]


async def test_a_demoted_primary_is_left_for_whatever_its_address_now_leads_to(
    redis, own_redis, open_store
):
    with Proxy(own_redis.port) as proxy:
        store = await open_store(f"redis://127.0.0.1:{proxy.port}")
        await store.commit(checkpoint("warm", ABSENT, b"a"))
        own_redis.client.replicaof("127.0.0.1", free_port())
        proxy.target = redis.port
        with pytest.raises(StoreUnavailableError, match="replica"):
            await store.commit(checkpoint("s", ABSENT, b"a"))
        assert await applies(store, checkpoint("s", ABSENT, b"a"))


async def test_one_unanswered_call_fails_no_other_but_a_silent_redis_fails_all_at_once(
    own_redis, monkeypatch
):
    monkeypatch.setattr(connection, "TIMEOUT_SECONDS", 1)
    monkeypatch.setattr(connection, "FAIL_FAST_SECONDS", 60)
    link = connection.Connection(own_redis.url, wait_for_replica=False)
    unanswered = asyncio.create_task(link.call("BLPOP", "nothing", 0))
    while not unanswered.done():
        await link.call("PING")
    with pytest.raises(StoreUnavailableError, match="no answer in time"):
        await unanswered
    assert await link.call("PING") == b"PONG"

    for command in ("BLPOP", "nothing", 0), ("PING",):
        with pytest.raises(StoreUnavailableError, match="no answer in time"):
            await link.call(*command)
    await link.close()


@pytest.mark.parametrize("clustered", [False, True])
async def test_tls_and_a_password_work_and_a_strange_certificate_does_not(
    tmp_path, open_store, clustered
):
    (cert, key), port = certificate(tmp_path), free_port()
    options = ["--tls-port", port, "--tls-cert-file", cert, "--tls-key-file", key]
    options += ["--tls-auth-clients", "no", "--requirepass", "p@ss/word"]
    if clustered:
        options += ["--cluster-enabled", "yes", "--cluster-port", free_port()]
        options += ["--tls-ca-cert-file", cert]
        options += ["--tls-cluster", "yes", "--cluster-announce-ip", "127.0.0.1"]
    with RedisServer(tmp_path, *options, password="p@ss/word") as server:
        if clustered:
            server.client.execute_command("CLUSTER ADDSLOTSRANGE", 0, 16383)
            wait_until(lambda: server.client.cluster("INFO")["cluster_state"] == "ok")
        url = f"rediss://:p%40ss%2Fword@127.0.0.1:{port}"
        store = await open_store(f"{url}?ssl_ca_certs={cert}")
        assert await applies(store, checkpoint("s", ABSENT, b"a"))
        for bad, cause in (
            (url, "certificate"),
            (f"{url}?ssl_ca_certs={cert}".replace("%2Fwo", "x"), "password"),
        ):
            with pytest.raises(StoreError, match=cause) as refusal:
                await open_store(bad)
            assert "p@ss" not in str(refusal.value) + str(store)


async def test_a_cluster_is_found_through_any_listed_node_and_each_is_checked(cluster, open_store):
    url = f"redis://127.0.0.1:{free_port()},127.0.0.1:{cluster.nodes[0].port}"
    await (await open_store(url)).ping()
    cluster.nodes[2].client.config_set("maxmemory-policy", "allkeys-lru")
    try:
        with pytest.raises(StoreError, match="noeviction"):
            await open_store(url)
    finally:
        cluster.nodes[2].client.config_set("maxmemory-policy", "noeviction")


@pytest.mark.parametrize("clustered", [False, True])
async def test_a_user_without_dangerous_commands_can_use_it(request, open_store, clustered):
    server = request.getfixturevalue("cluster" if clustered else "redis")
    for node in server.nodes if clustered else [server]:
        node.client.execute_command("ACL SETUSER henka on >secret ~henka:* +@all -@dangerous")
    store = await open_store(server.url.replace("//", "//henka:secret@"))
    assert [text.split(",")[0] for text in await store.open()] == [
        "Redis denies INFO",
        "Redis denies ROLE",
    ]
    for name in "abcdef":
        assert await applies(store, checkpoint(name, ABSENT, b"a", events=[(name, b"raised")]))
    assert await feed_bodies(store) == [b"raised"] * 6


@pytest.mark.parametrize("outage", ["full", "down"])
async def test_failed_commits_are_freed_without_a_collection(
    own_redis, open_store, outage, request
):
    store = await open_store(own_redis.url)
    own_redis.kill() if outage == "down" else own_redis.client.config_set("maxmemory", 1)
    request.addfinalizer(gc.enable)
    request.addfinalizer(tracemalloc.stop)
    gc.disable()
    tracemalloc.start()
    for _ in range(20):
        with suppress(StoreUnavailableError):
            await store.commit(append("s", b"a", b"b")._replace(change=bytes(10**6)))
    assert tracemalloc.get_traced_memory()[0] < 3 * 10**6
