"""Faults among real processes. A seed fixes the data and the order of faults, not their timing."""

import os
import re
import resource
import signal
import time
from contextlib import ExitStack
from pathlib import Path

from henka.store.redis import keys
from tests.chaos.world import REBORN, SHAPES, World
from tests.cluster import Cluster
from tests.processes import RedisServer, wait_until
from tests.proxy import Proxy


def inflict(world, *faults):
    world.begin()
    for fault in world.random.sample(faults, len(faults)):
        fault(world)
        world.go_on()
    world.judge()


def kill_a_replica(world):
    world.replicas[0].kill()
    world.go_on()
    world.replicas[0].start()


def some_worker(world):
    parent = world.replicas[1].process.pid
    children = Path(f"/proc/{parent}/task/{parent}/children").read_text().split()
    workers = [pid for pid in children if "spawn_main" in Path(f"/proc/{pid}/cmdline").read_text()]
    return int(world.random.choice(workers))


def kill_a_worker(world):
    os.kill(some_worker(world), signal.SIGKILL)


def pause_an_owner(world):
    """The others must take over its share, and it must do no harm when it wakes with old state."""
    paused, everyone = world.replicas[0], list(world.replicas)
    world.until(lambda: held(paused) > 0)
    paused.process.send_signal(signal.SIGSTOP)
    try:
        del world.replicas[0]
        assert all(answered_within(world.replicas[0], f"probe{i}", 10) for i in range(12))
    finally:
        world.replicas[:] = everyone
        paused.process.send_signal(signal.SIGCONT)
    world.until(lambda: "was paused" in paused.log.read_text())


def held(server):
    counts = re.findall(r"^henka_cached_streams\S* (\S+)", server.http.get("/metrics").text, re.M)
    return sum(map(float, counts))


def answered_within(server, name, seconds):
    return wait_until(lambda: server.post(name, value=1, start_index=0).is_success, seconds)


def delete_and_recreate(world):
    for _ in range(2):
        world.random.choice(world.replicas).http.delete(f"/v1/streams/{REBORN}")
        world.go_on()
    assert world.conflicts


def test_killed_workers_lost_replies_and_deletions(tmp_path, own_redis, seed):
    def lose_replies(world):
        for _ in range(5):
            proxy.lose_replies(world.random.randint(1, 4))
            world.until(lambda: not proxy.to_lose)
            world.go_on(2)

    with (
        Proxy(own_redis.port) as proxy,
        World(tmp_path, f"redis://127.0.0.1:{proxy.port}", seed, workers=2) as world,
    ):
        inflict(
            world, kill_a_replica, kill_a_worker, pause_an_owner, lose_replies, delete_and_recreate
        )


def test_redis_restarted_paused_and_full(tmp_path, seed):
    def outage(begin, end):
        def fault(world):
            begin()
            try:
                world.expect_outage()
            finally:
                end()
            world.expect_recovery()

        return fault

    # With everysec, a Redis that is killed while its disk lags can lose acknowledged writes.
    with (
        RedisServer(tmp_path, "--appendfsync", "always") as redis,
        World(tmp_path, redis.url, seed) as world,
    ):
        inflict(
            world,
            outage(redis.kill, redis.start),
            outage(
                *(
                    lambda s=s: redis.process.send_signal(s)
                    for s in (signal.SIGSTOP, signal.SIGCONT)
                )
            ),
            outage(*(lambda n=n: redis.client.config_set("maxmemory", n) for n in (1, 0))),
        )


def test_sqlite_on_a_full_disk(tmp_path, seed):
    def fill_the_disk(world):
        """To a process, a limit on file sizes is much the same, and it needs no privilege."""
        for size, expect in (
            (1, world.expect_outage),
            (resource.RLIM_INFINITY, world.expect_recovery),
        ):
            for replica in world.replicas:
                limits = size, resource.RLIM_INFINITY
                resource.prlimit(replica.process.pid, resource.RLIMIT_FSIZE, limits)
            expect()

    with World(tmp_path, str(tmp_path / "henka.db"), seed) as world:
        inflict(world, fill_the_disk, kill_a_replica, delete_and_recreate)


def test_owners_that_die_or_pause_on_sqlite(tmp_path, seed):
    """The paused one may hold the file's lock, and then nobody can write until it wakes."""

    def pause_a_worker(world):
        before = world.unavailable
        os.kill(worker := some_worker(world), signal.SIGSTOP)
        try:
            began = time.monotonic()
            world.until(lambda: world.unavailable > before or time.monotonic() > began + 6)
        finally:
            os.kill(worker, signal.SIGCONT)

    with World(tmp_path, str(tmp_path / "henka.db"), seed, workers=2) as world:
        inflict(world, kill_a_worker, pause_a_worker)


def follow(replica):
    wait_until(lambda: replica.client.info("replication").get("master_link_status") == "up")


def test_failovers_to_stale_replicas(tmp_path, seed):
    """The first replica misses even the streams' creation."""
    with ExitStack() as stack:
        primary = stack.enter_context(RedisServer(tmp_path))
        proxy = stack.enter_context(Proxy(primary.port))
        url = f"redis://127.0.0.1:{proxy.port}"
        world = stack.enter_context(World(tmp_path, url, seed, rollbacks=True))
        for carry_on in world.begin, world.go_on:
            replica = RedisServer(tmp_path, "--replicaof", "127.0.0.1", primary.port)
            follow(stack.enter_context(replica))
            replica.client.replicaof("NO", "ONE")
            carry_on()
            world.go_on()
            conflicts, proxy.target = world.conflicts, replica.port
            primary.kill()
            primary = replica
            world.until(lambda before=conflicts: world.conflicts > before)
        catch_up(world)
        world.judge()
        assert len(world.heard[0]) > len({(e["id"], e["revision"]) for e in world.heard[0]})


def catch_up(world):
    """Producers must resend all that was once acknowledged."""
    reached = dict(world.furthest)
    world.until(lambda: all(world.counts[name] >= reached[name] for name in reached))


def test_cluster_slots_moved(tmp_path, seed):
    def move(key):
        def fault(world):
            before = world.unavailable + sum(world.acknowledged.values())
            cluster.move_slot(
                key,
                world.random,
                lambda: world.until(
                    lambda: world.unavailable + sum(world.acknowledged.values()) > before + 5
                ),
            )

        return fault

    with Cluster(tmp_path) as cluster, World(tmp_path, cluster.url, seed) as world:
        places = [keys.FEED_LOG, *(keys.partition_of(name).names for name in SHAPES)]
        inflict(world, *map(move, places), delete_and_recreate)


def test_cluster_primaries_fail_over_to_stale_replicas(tmp_path, seed):
    def fail_over(primary):
        def fault(world):
            replica = cluster.add_replica(primary)
            follow(replica)
            replica.process.send_signal(signal.SIGSTOP)
            try:
                primary.client.client_kill_filter(_type="replica")
                world.go_on()
                primary.kill()
            finally:
                replica.process.send_signal(signal.SIGCONT)
            cluster.promote(replica, primary)
            world.expect_recovery()
            catch_up(world)

        return fault

    with Cluster(tmp_path) as cluster, World(tmp_path, cluster.url, seed, rollbacks=True) as world:
        inflict(world, *map(fail_over, cluster.nodes))
        assert world.conflicts
