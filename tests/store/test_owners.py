"""Workers that share a store, each with its own share of the streams."""

import asyncio
import pickle
import time
from collections import Counter
from contextlib import suppress

import numpy as np
import pytest

from henka import Detector
from henka.ingest.posts import Amendment, Post
from henka.ingest.sharing import messages, owners, peers
from henka.ingest.sharing.owners import Owners, assign
from henka.schema.batch import Batch
from henka.schema.errors import BusyError, ConflictError, InvalidInputError
from henka.store.location import store_at
from henka.store.protocol import EVERYONE, PARTITIONS, StoreError
from henka.streams.catalogue import Catalogue
from tests.series import findings, minutes, steps
from tests.store.workers import Worker, post_all, published

NAMES = [f"s{i}" for i in range(40)]
VALUES, TIMES = steps(0, 9, length=60), minutes(0, 120)


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.01)


class Member(Owners):
    def __init__(self, store):
        self.local = Worker(store)
        super().__init__(self.local, store.messenger)
        self.task = asyncio.create_task(self._take_part())

    async def _take_part(self):
        while True:
            with suppress(StoreError):
                await self.peers.take_part()

    @property
    def held(self):
        return {name for name in NAMES if name in self.local.cache.pool}

    async def die(self):
        self.task.cancel()
        await asyncio.wait([self.task])


@pytest.fixture
async def join(open_store, location, monkeypatch):
    monkeypatch.setattr(peers, "BEAT_SECONDS", 0.1)
    monkeypatch.setattr(owners, "SETTLING_SECONDS", 0.0)
    members = []

    async def join(count):
        members.extend([Member(await open_store(location)) for _ in range(count)])
        await until(lambda: all(len(each.peers.others) == len(members) - 1 for each in members))
        return members[-count:]

    yield join
    for each in members:
        await each.die()


async def scrape(member, i):
    return await post_all(member, [Post(name, Batch.of(VALUES[i], TIMES[i])) for name in NAMES])


@pytest.mark.parametrize("count", [1, 2, 3, 10, 70])
def test_shares_are_even_and_few_move_for_a_newcomer(count):
    workers = [f"w{i}" for i in range(count)]
    before, after = assign(workers), assign([*workers, "new"])
    assert before == assign(workers[::-1])
    assert max(Counter(before).values()) == -(-PARTITIONS // count)
    moved = sum(old != new for old, new in zip(before, after, strict=True))
    assert moved <= PARTITIONS / (count + 1) + 12


async def test_each_holds_its_own_share_wherever_requests_come(join, store):
    members, random = await join(3), np.random.default_rng(0)
    for i in range(len(VALUES)):
        assert await scrape(random.choice(members), i) == [1] * len(NAMES)
    assert sorted(name for each in members for name in each.held) == sorted(NAMES)
    assert all(len(each.local.cache) == len(each.held) > 3 for each in members)
    events, serial = await published(store), findings(Detector().update(VALUES, TIMES))
    assert all(findings(e for e in events if e["stream"] == name) == serial != [] for name in NAMES)


async def test_receipts_and_refusals_come_back_from_the_owner_as_they_are(join):
    receipts = []
    for member in await join(2):
        await member.apply(Amendment("s", {"min_change": 0.1}, {"é": "1"}))
        receipts.append(await member.apply(Post("s", Batch.of(VALUES, TIMES))))
        with pytest.raises(ConflictError, match="beyond the count") as conflict:
            await member.apply(Post("s", Batch.of(1.0, TIMES[-1]), 999))
        assert (conflict.value.count, conflict.value.newest_time.timestamp()) == (120, TIMES[-1])
        (refusal,) = await member.apply_all([Post("s", Batch.of({"a": 1, "b": 2}))])
        assert (type(refusal), refusal.field) == (InvalidInputError, "values")
    assert receipts[0].alarms == receipts[1].alarms != []
    assert receipts[0].stream == receipts[1].stream


async def test_a_post_too_large_to_pass_on_is_applied_where_it_came(join, monkeypatch):
    monkeypatch.setattr(peers, "MAX_CALL_BYTES", 500)
    members = await join(2)
    for turn, member in enumerate(members * 2, 1):
        assert (await member.apply(Post("s", Batch.of(VALUES)))).progress.count == 120 * turn
    assert sorted(len(each.local.cache) for each in members) == [0, 1]


@pytest.mark.parametrize("politely", [False, True])
async def test_shares_move_to_a_newcomer_and_back_without_a_refusal(join, politely):
    (first,) = await join(1)
    await scrape(first, 0)
    (second,) = await join(1)
    await until(lambda: len(first.held) < len(NAMES))
    assert await scrape(first, 1) == [1] * len(NAMES)
    assert second.held == set(NAMES) - first.held
    if politely:
        await second.peers.leave()
    address = next(iter(first.peers.others), "")
    await second.die()
    async with asyncio.timeout(20):
        while address and await first.peers._messenger.send(address, b""):  # noqa: ASYNC110
            await asyncio.sleep(0.01)
    assert await scrape(first, 2) == [1] * len(NAMES)
    assert first.held == set(NAMES)


async def test_a_call_to_an_owner_that_dies_at_work_fails_and_is_not_repeated(join, store):
    first, second = await join(2)
    await scrape(first, 0)
    name, apply = min(second.held), second.local.apply

    async def die_before_answering(intake):
        await apply(intake)
        await second.die()
        await asyncio.Future()

    second.local.apply = die_before_answering
    with pytest.raises(BusyError, match="has stopped"):
        await first.apply(Post(name, Batch.of(1.0, TIMES[0]), 1))
    assert (await Catalogue(store).get(name)).count == 2


async def test_an_owner_that_freezes_while_leaving_fails_only_its_own_streams(join, monkeypatch):
    monkeypatch.setattr(peers, "LEAVING_SECONDS", 0.2)
    first, second = await join(2)
    await scrape(first, 0)
    frozen = second.held

    async def freeze(_):
        await second.peers.leave()
        await asyncio.Future()

    second.local.append = freeze
    outcomes = dict(zip(NAMES, await scrape(first, 1), strict=True))
    assert {name for name, each in outcomes.items() if isinstance(each, BusyError)} == frozen
    assert {outcomes[name] for name in first.held} == {1}


async def test_a_worker_that_hears_all_but_gets_no_replies_starts_again(join):
    """As when its Redis has become a replica."""
    first, second = await join(2)
    (address,), send = second.peers.others, first.peers._messenger.send

    async def send_unless_to_it(to, message):
        return to != address and await send(to, message)

    first.peers._messenger.send = send_unless_to_it
    await until(lambda: second.peers.others and address not in second.peers.others)


async def test_an_owner_that_was_paused_leaves_the_calls_from_meanwhile(join, monkeypatch):
    first, second = await join(2)
    await scrape(first, 0)
    name, before, applied = min(second.held), set(first.peers.others), []
    second.local.apply, decode = applied.append, peers.decode

    def decode_after_a_pause(message):
        if isinstance(content := decode(message), peers.Call):
            second.peers._heard_self = time.monotonic() - 2 * peers.SILENT_SECONDS
        return content

    monkeypatch.setattr(peers, "decode", decode_after_a_pause)
    with pytest.raises(BusyError):
        await first.apply(Post(name, Batch.of(1.0, TIMES[1])))
    await until(lambda: first.peers.others and set(first.peers.others) != before)
    assert applied == []


async def test_messages_reach_one_or_all_in_order_and_none_is_kept(open_store, location):
    one, other = [(await open_store(location)).messenger for _ in range(2)]
    a, b = one.listen("a"), other.listen("b")
    assert [await anext(a), await anext(b)] == [b"", b""]
    sent = [("b", bytes(range(256)) * 4096), (EVERYONE, b"all"), ("c", b"lost"), ("a", b"own")]
    assert [await one.send(*each) for each in sent] == [True, True, False, True]
    assert [await anext(b), await anext(b)] == [sent[0][1], b"all"]
    assert [await anext(a), await anext(a)] == [b"all", b"own"]
    await a.aclose()
    await b.aclose()


@pytest.mark.parametrize(("path", "waits"), [("/1", True), ("", False)])
async def test_workers_of_another_database_or_durability_are_strangers(
    redis, open_store, path, waits
):
    listening = store_at(redis.url + path, waits).messenger.listen("a")
    await anext(listening)
    assert not await (await open_store(redis.url)).messenger.send(EVERYONE, b"hello")
    await listening.aclose()


async def test_an_acl_without_channels_is_named_as_the_cause(redis, open_store):
    redis.client.execute_command("ACL SETUSER few on >secret ~henka:* +@all -@dangerous")
    store = await open_store(redis.url.replace("//", "//few:secret@"))
    member = Owners(Worker(store), store.messenger)
    with pytest.raises(StoreError, match=r"add &henka:\* to the ACL"):
        await member.peers.take_part()
    assert await scrape(member, 0) == [1] * len(NAMES)


def test_a_message_can_hold_only_data_of_this_release():
    assert messages.decode(b"0.0.1" + messages.encode(1)) is None
    for content in print, Owners, pickle.loads:
        with pytest.raises(pickle.UnpicklingError, match="may not hold"):
            messages.decode(messages.encode(content))
