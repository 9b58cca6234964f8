"""The ingest path on each real store, with several workers."""

import asyncio
import struct
import threading
import zlib
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from henka import Detector
from henka.ingest.bulk import LANES
from henka.ingest.posts import Post
from henka.ingest.receipts import Receipt
from henka.ingest.threads import BATCHES
from henka.schema.batch import Batch
from henka.schema.errors import BusyError, ConflictError, DamagedStreamError
from henka.schema.matching import find_match
from henka.schema.names import Glob
from henka.schema.observations import make_rows
from henka.store.protocol import Block, Checkpoint, Commit, StoreError
from henka.streams.catalogue import Catalogue, Filter
from henka.streams.codec import read_head
from henka.streams.head import Progress
from tests.series import findings, minutes, steps
from tests.store.commits import applies, token_of
from tests.store.workers import Worker, published

RETAIN = 8192
VALUES = steps(0, 6, 0, 5, length=700, seed=1)


@pytest.fixture
async def workers(open_store, location):
    return [Worker(await open_store(location)) for _ in range(3)]


async def test_any_routing_and_any_retries_give_the_serial_result(workers, store):
    random, rows = np.random.default_rng(0), make_rows(VALUES, np.arange(len(VALUES)) // 3)
    serial = Detector()
    events, count = serial.update(VALUES, np.arange(len(VALUES)) // 3), 0
    while count < len(rows):
        start = max(count - int(random.choice([0, 0, 0, 1, 40, 500])), 0)
        batch = rows[start : start + random.choice([1, 1, 7, 60, 400])]
        receipt = await random.choice(workers).observe(
            "s", Batch(batch), random.choice([start, None])
        )
        stop = start + len(batch)
        assert (receipt.accepted, receipt.duplicates) == (
            max(stop - count, 0),
            min(stop, count) - start,
        )
        assert findings(receipt.alarms) == findings(
            e for e in events if start <= e.revised_index < stop
        )
        count = receipt.progress.count
    assert findings(await published(store)) == findings(events)
    assert await Worker(store).model("s") == serial.model()
    assert receipt.progress.alarm_count == 3


async def test_racing_workers_lose_nothing_and_starve_nobody(workers, store):
    async def post_singly(worker, tag):
        for i in range(100):
            await worker.observe("s", Batch.of([tag + i / 1000]))

    await asyncio.gather(
        post_singly(workers[0], 1),
        post_singly(workers[1], 2),
        workers[2].observe("s", Batch.of(steps(-9, length=1500))),
    )
    values = (await Catalogue(store).window("s", 0, 10_000, 10_000)).rows["value"].tolist()
    assert len(values) == 1700
    for tag in (1, 2):
        assert [v for v in values if int(v) == tag] == [tag + i / 1000 for i in range(100)]
    assert findings(await published(store)) == findings(Detector().update(values))


async def test_a_stale_cache_decides_nothing(workers):
    first, second, _ = workers
    await first.observe("s", Batch.of([1, 2, 3], [10, 20, 30]))
    await second.delete("s")
    await second.observe("s", Batch.of([7, 8, 9]))
    assert (await first.observe("s", Batch.of([9, 4]), 2)).progress.count == 4


async def test_retention_is_bounded_but_the_last_request_can_always_be_retried(workers, store):
    worker, rows = workers[0], make_rows(steps(0, length=19_000))
    await worker.observe("s", Batch(rows[:9000]), 0)
    assert (await worker.observe("s", Batch(rows[:9000]), 0)).duplicates == 9000
    for start in range(9000, 19_000, 100):
        await worker.observe("s", Batch(rows[start : start + 100]), start)
    history = await Catalogue(store).window("s", 0, 100_000, 100_000)
    assert RETAIN <= len(history.rows) <= RETAIN + 2 * 100 + 2304
    assert history.rows.tolist() == rows[history.start :].tolist()
    with pytest.raises(ConflictError, match="too old to compare"):
        await worker.observe("s", Batch(rows[:10]), 0)


@pytest.mark.parametrize("at", [703, 706, 900])
async def test_a_new_structure_is_learnt_in_silence_and_repeats_no_alarm(workers, store, at):
    await workers[0].observe("s", Batch.of(VALUES[:at]))
    before = await published(store)
    view = await workers[1].configure("s", {"max_order": 2, "false_alarm_every": 10**9}, {})
    assert (view.count, await published(store)) == (at, before)
    await workers[0].observe("s", Batch.of(VALUES[at:]))
    onsets = [alarm["onset_index"] for alarm in await published(store) if not alarm["revision"]]
    assert onsets == [700, 1400, 2100]
    assert len((await workers[2].model("s")).order_weights) == 3


async def replace_snapshot(store, change):
    stored = await store.load("s", 1)
    head, block = stored.head, Block(read_head(stored.head)[1].count, b"", b"")
    checkpoint = Checkpoint(head.config, change(stored.snapshot), block, 0)
    assert await applies(
        store, Commit("s", head.token, token_of(b"tampered"), head.status, checkpoint)
    )


def of_format(version):
    def change(snapshot):
        body = snapshot[:4] + struct.pack("<I", version) + snapshot[8:-4]
        return body + struct.pack("<I", zlib.crc32(body))

    return change


@pytest.mark.parametrize("damage", [lambda _: b"", lambda data: data[:-1], of_format(0)])
async def test_an_unreadable_snapshot_is_rebuilt_from_the_observations(workers, store, damage):
    await workers[0].observe("s", Batch.of(VALUES[:1000]))
    await replace_snapshot(store, damage)
    await workers[1].observe("s", Batch.of(VALUES[1000:]))
    assert findings(await published(store)) == findings(Detector().update(VALUES))


async def test_a_snapshot_from_a_later_release_is_left_alone(workers, store):
    await workers[0].observe("s", Batch.of(VALUES[:10]))
    await replace_snapshot(store, of_format(99))
    with pytest.raises(StoreError, match="needs a later Henka"):
        await workers[1].observe("s", Batch.of([1.0]))
    assert (await store.head("s")).token == token_of(b"tampered")


async def test_a_damaged_stream_harms_no_other(workers, store):
    for name in "rst":
        await workers[0].observe(name, Batch.of(VALUES[:10]))
    await store.commit(Commit("s", (await store.head("s")).token, token_of(b"x"), b"{junk", b""))
    outcomes = await workers[1].apply_all([Post(name, Batch.of(1.0)) for name in "rst"])
    assert [type(each) for each in outcomes] == [Receipt, DamagedStreamError, Receipt]
    listed = await Catalogue(store).page(Filter(Glob("*")), "", 10)
    assert [stream.name for stream in listed.streams] == ["r", "t"]
    await workers[1].delete("s")
    assert (await workers[1].observe("s", Batch.of(1.0))).progress.count == 1


async def test_requests_to_many_streams_give_each_the_serial_result(workers, store):
    random, names = np.random.default_rng(0), [f"s{i}" for i in range(20)]
    for start in range(600, 900, 3):
        posts = [Post(name, Batch.of(VALUES[start : start + 3]), start - 600) for name in names]
        racers = (
            random.permutation(workers)[: 1 + (start % 30 == 0)] if start > 750 else workers[:1]
        )
        outcomes = await asyncio.gather(*(worker.post_all(posts) for worker in racers))
        assert sum(map(sum, outcomes)) == 3 * len(names)
    events, serial = await published(store), findings(Detector().update(VALUES[600:900]))
    assert [findings(e for e in events if e["stream"] == name) for name in names] == [serial] * 20
    assert serial


async def test_a_failed_request_leaves_no_trace_and_an_outage_empties_no_pool(store, monkeypatch):
    async def refuse(*_):
        raise StoreError("away")

    worker = Worker(store)
    for name in "st":
        await worker.observe(name, Batch.of(VALUES[:599]))
        await worker.observe(name, Batch.of(VALUES[599:600]))
    with monkeypatch.context() as patch:
        patch.setattr(store, "extend", refuse)
        patch.setattr(store, "ping", refuse)
        for name in "st":
            assert str(*await worker.post_all([Post(name, Batch.of(0.5))])) == "away"
    assert list(worker.cache.pool) == ["t"]
    assert await worker.post_all([Post(n, Batch.of(VALUES[600:800])) for n in "st"]) == [200, 200]
    for name in "st":
        events = [each for each in await published(store) if each["stream"] == name]
        assert findings(events) == findings(Detector().update(VALUES[:800]))


async def test_long_batches_beyond_some_seconds_of_work_are_refused_at_once(store, monkeypatch):
    monkeypatch.setattr("henka.ingest.writer.QUEUED_VALUES", 1000)
    monkeypatch.setattr("henka.ingest.writer.UNDISTURBED_SECONDS", 3600)
    worker, sizes = Worker(store), [700, 700, 700, 1]
    for i in range(4):
        await worker.observe(f"s{i}", Batch.of(1.0))
    BATCHES.submit((may_go_on := threading.Event()).wait, 30)  # so that no long batch ends early
    posts = [worker.observe(f"s{i}", Batch.of(VALUES[:size])) for i, size in enumerate(sizes)]
    posts = list(map(asyncio.create_task, posts))
    await asyncio.wait(posts[:3], return_when=asyncio.FIRST_COMPLETED)
    may_go_on.set()
    outcomes = await asyncio.gather(*posts, return_exceptions=True)
    kinds = [type(each) for each in outcomes]
    assert (kinds.count(BusyError), kinds.count(Receipt), kinds[3]) == (1, 3, Receipt)
    retried = await worker.observe(f"s{kinds.index(BusyError)}", Batch.of(VALUES[:700]))
    assert retried.accepted == 700


async def test_once_the_store_has_stalled_the_rest_of_a_request_does_not_wait(store, monkeypatch):
    async def stall(*_):
        tries.append(await asyncio.sleep(0.01))
        raise StoreError("no answer")

    monkeypatch.setattr("henka.ingest.bulk.STALLED_SECONDS", 0.0)
    store.load, tries = stall, []
    outcomes = await Worker(store).apply_all([Post(f"s{i}", Batch.of(1.0)) for i in range(99)])
    assert ({str(each) for each in outcomes}, len(tries)) == ({"no answer"}, LANES)


async def test_backfill_marks_its_alarms_and_their_later_revisions_alone(workers, store):
    values = steps(0, 0, 0, 0, 0, 9) + 0.02 * np.arange(-1200, 600).clip(0, 300)
    first, *later = Detector().update(values)
    assert later[0].revision
    await workers[0].observe("s", Batch.of(values[: first.detected_index + 1]), None, True)
    await workers[1].observe("s", Batch.of(values[first.detected_index + 1 :]))
    marks = {
        (e["detected_index"] == first.detected_index, e["backfill"]) for e in await published(store)
    }
    assert marks == {(True, True), (False, False)}


@pytest.mark.parametrize(
    "history",
    [(0, 0), (0, 601), (0, 650), (0, 701), (0, 720), (650, 720), (680, 701)],
    ids=str,
)
async def test_backfill_marks_hold_when_spikes_come_between_a_change_and_its_revision(
    workers, store, history
):
    values = steps(100, 130, length=600)[:800] + 0.03 * np.arange(-600, 200).clip(0)
    values[660:663], values[700:702] = 0, 400
    for i, (start, stop) in enumerate(pairwise([0, *history, len(values)])):
        if stop > start:
            batch = Batch.of(values[start:stop], minutes(start, stop))
            await workers[i].observe("s", batch, None, i == 1)
    events = await published(store)
    assert [e["onset_index"] for e in events if e["revised_index"] > 720][:1] == [600]
    assert {e["onset_index"] for e in events if e["end_index"]} == {660, 700}
    for event in events:
        assert event["backfill"] == (event["detected_index"] in range(*history))


async def test_a_stream_is_silent_after_many_of_its_usual_intervals(workers, store):
    await workers[0].observe("s", Batch.of(VALUES[:50], 300 * np.arange(50)))
    progress = read_head(await store.head("s"))[1]
    statuses = [progress.status(progress.arrived + wait) for wait in (0, 2900, 3100)]
    assert statuses == ["live", "live", "silent"]
    assert Progress(arrived=0).status(1e9) == "warming"


@given(st.text("ab", min_size=1, max_size=8), st.text("ab", max_size=20))
def test_the_search_for_a_repeat_equals_a_plain_one(pattern, text):
    at_end = max(n for n in range(len(pattern) + 1) if text.endswith(pattern[:n]))
    whole = (text.rfind(pattern), len(pattern))
    assert find_match(pattern, text) == (whole if pattern in text else (len(text) - at_end, at_end))


async def test_a_new_structure_leaves_an_unreported_change_to_be_raised(workers, store):
    await workers[0].configure("s", {"false_alarm_every": 10**15}, {})
    assert (await workers[0].observe("s", Batch.of(VALUES[:707]))).alarms == []
    await workers[0].configure("s", {"false_alarm_every": None, "max_order": 4}, {})
    assert await published(store) == []
    assert (await workers[0].observe("s", Batch.of(VALUES[707:720]))).alarms[0].onset_index == 700
