"""A write is acknowledged only once it would outlive a failover."""

import signal
from contextlib import contextmanager
from unittest.mock import patch

import pytest

from henka.store.protocol import ABSENT, StoreUnavailableError
from henka.store.redis import keys, links
from tests.cluster import Cluster
from tests.processes import RedisServer, Server, wait_until
from tests.proxy import Proxy
from tests.store.commits import append, applies, checkpoint, token_of


@pytest.fixture
def replica(tmp_path, own_redis):
    with RedisServer(tmp_path, "--replicaof", "127.0.0.1", own_redis.port) as server:
        for key in "copied", "streamed":  # writes flow only up to a second after the first copy
            own_redis.client.set(key, 1)
            wait_until(lambda key=key: own_redis.client.wait(1, 100) and server.client.get(key))
        yield server
        server.kill()  # while it writes its first log, it ignores SIGTERM


@contextmanager
def paused(server):
    server.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        server.process.send_signal(signal.SIGCONT)


@contextmanager
def unconfirmed():
    with (
        patch.object(links, "REPLICA_TIMEOUT_MS", 700),
        pytest.raises(StoreUnavailableError, match="no Redis replica confirmed"),
    ):
        yield


async def test_every_kind_of_write_waits_until_the_last_replica_has_gone(
    own_redis, replica, open_store
):
    store = await open_store(own_redis.url)
    assert await applies(store, checkpoint("s", ABSENT, b"a"))
    assert replica.client.hget(keys.partition_of("s").head("s"), "token") == token_of(b"a")
    with paused(replica):
        for write in (
            store.commit(append("s", b"a", b"b")),
            store.append((), "silences", {"one": b"1"}),
            store.delete("s"),
            store.ping(),
        ):
            with unconfirmed():
                await write
    replica.kill()
    assert await applies(store, checkpoint("t", ABSENT, b"a"))


async def test_a_resent_commit_waits_too(own_redis, replica, open_store):
    with Proxy(own_redis.port) as proxy:
        store = await open_store(f"redis://127.0.0.1:{proxy.port}")
        await store.commit(checkpoint("s", ABSENT, b"a"))
        await store.commit(append("s", b"a", b"b"))
        proxy.lose_replies(1)
        with paused(replica), unconfirmed():
            await store.commit(append("s", b"b", b"c"))


async def test_it_waits_even_if_it_may_not_ask_for_the_replicas(
    own_redis, replica, open_store, monkeypatch
):
    own_redis.client.execute_command("ACL SETUSER henka on >secret ~henka:* +@all -@dangerous")
    store = await open_store(own_redis.url.replace("//", "//henka:secret@"))
    assert await applies(store, checkpoint("s", ABSENT, b"a"))
    with paused(replica), unconfirmed():
        await store.commit(append("s", b"a", b"b"))
    replica.kill()
    with unconfirmed():
        await store.commit(append("s", b"b", b"c"))
    monkeypatch.setattr(links, "REPLICA_MEMORY_SECONDS", 0.5)  # which that attempt has outlasted
    assert await applies(store, checkpoint("t", ABSENT, b"a"))


async def test_in_a_cluster_it_waits_for_the_replica_of_the_slot(tmp_path, open_store):
    with Cluster(tmp_path) as cluster:
        store = await open_store(cluster.url)
        owners = {cluster.owner(keys.partition_of(name).names): name for name in "abcdefghijkl"}
        (primary, name), (_, other), _ = owners.items()
        replica = cluster.add_replica(primary)
        wait_until(lambda: primary.client.wait(1, 100))
        with paused(replica):
            assert await applies(store, checkpoint(other, ABSENT, b"a"))
            with unconfirmed():
                await store.commit(checkpoint(name, ABSENT, b"a"))
        replica.kill()


def test_a_retry_is_not_acknowledged_either_unless_the_operator_chooses_speed(
    tmp_path, own_redis, replica
):
    body = {"value": 1, "timestamp": 1000}
    with (
        Server(tmp_path, "--store", own_redis.url) as safe,
        Server(tmp_path, "--store", own_redis.url, HENKA_WAIT_FOR_REPLICA="0") as fast,
    ):
        assert all(safe.post("first", value=1).is_success for _ in range(2))
        with paused(replica):
            assert [safe.post("s", **body).status_code for _ in range(2)] == [503, 503]
            assert fast.post("t", **body).status_code == 200
        assert safe.post("s", **body).json()["duplicates"] == 1
