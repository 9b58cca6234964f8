"""A change to the detector's state is noticed, and leads to a rebuild that loses nothing."""

import json
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from benchmarks.traffic import A_MONDAY, DAY, traffic
from henka import Detector
from henka.detection import snapshot
from henka.detection.long_history import LongHistory
from henka.formats import snapshots
from henka.schema.batch import Batch
from henka.store.protocol import Block, Checkpoint, Commit
from henka_kernels.latent.tracker import LatentTracker
from henka_kernels.order.dms.frontier import Frontier
from henka_kernels.order.state import State
from henka_kernels.runtime.records import Floats
from henka_kernels.season.scan import Scan
from tests.detector.test_contract import STREAMS
from tests.series import steps
from tests.store.workers import Worker
from tests.upgrades import state_profile

WEEKLY = traffic(2, 35, step=60, clocks_change=20.1).scaled(30.5, 1, 0.0)
DAY_25, OUTAGE = WEEKLY.times.searchsorted(A_MONDAY + DAY * np.array([25, 30.5]))
BEFORE, AFTER = ((WEEKLY.values[part], WEEKLY.times[part]) for part in np.s_[:DAY_25, DAY_25:])


def test_the_state_means_what_it_did_when_its_format_was_recorded():
    advice = "raise FORMAT in henka/formats/snapshots.py, and see tests/upgrades/state_profile.py"
    recorded, found = json.loads(state_profile.RECORDED.read_text()), state_profile.profile()
    assert found["fingerprint"] == recorded["fingerprint"], f"a layout changed: {advice}"
    # Processors differ in rounding, which the recursions carry along.
    wanted = pytest.approx(recorded["sizes"], rel=1e-3, abs=1e-6)
    assert found["sizes"] == wanted, f"the state changed its meaning: {advice}"


def swapped(hints):
    (*others, before_last, last) = hints.items()
    return dict([*others, last, before_last])


@pytest.mark.parametrize("kind", [State, Frontier, Scan, LatentTracker])
@pytest.mark.parametrize(
    "change",
    [
        swapped,
        lambda hints: hints | {"added": float},
        lambda hints: {f"{name}_": hint for name, hint in hints.items()},
        lambda hints: hints | {next(reversed(hints)): Floats},
    ],
    ids=["swapped", "added", "renamed", "retyped"],
)
def test_any_change_of_layout_changes_the_fingerprint(request, kind, change):
    before = snapshot.fingerprint()
    # From Python 3.14, monkeypatch would undo this by deleting the annotations.
    request.addfinalizer(partial(setattr, kind, "__annotations__", kind.__annotations__))
    kind.__annotations__ = change(kind.__annotations__)
    assert snapshot.fingerprint.__wrapped__() != before


def of_another_layout(saved):
    """The state is noise, so reading any of it would show."""
    sections = snapshots.unpack(saved)
    noise = np.random.default_rng(0).bytes(len(sections.state))
    return snapshots.pack(replace(sections, fingerprint=b"another", state=noise))


@pytest.mark.parametrize("values", STREAMS.values(), ids=STREAMS)
def test_a_stream_that_is_retained_whole_is_rebuilt_exactly(values):
    unbroken = Detector(min_change=0.5)
    for part in np.array_split(values, 7):
        rebuilt = Detector.from_bytes(of_another_layout(unbroken.to_bytes()))
        assert rebuilt.to_bytes() == unbroken.to_bytes()
        assert rebuilt.update(part) == unbroken.update(part)


@pytest.mark.parametrize("width", [1, 3])
@pytest.mark.parametrize("cut", [9002, 9006, 9050])
def test_an_old_stream_is_rebuilt_without_losing_or_repeating_an_alarm(width, cut):
    """The cuts fall before the alarm, before its revision, and between its two revisits."""
    values = np.column_stack([steps(0, 0, length=9000, seed=j) for j in range(width)])[:9400]
    values[9000:, 0] += 6 + 0.05 * np.arange(400)
    old = Detector()
    events = old.update(values[:cut])
    events += Detector.from_bytes(of_another_layout(old.to_bytes())).update(values[cut:])
    first = next(event for event in events if event.detected_index >= 9000)
    assert first.onset_index == 9000
    versions = [event.revision for event in events if event.id == first.id]
    assert versions == list(range(len(versions))) != [0]
    assert not [e for e in events if e.id != first.id and abs(e.onset_index - 9000) < 6]


def test_a_change_that_min_change_holds_back_is_still_raised_after_a_rebuild():
    values = steps(100, length=11_000) + 0.02 * (np.arange(11_000) - 9000).clip(0)
    old = Detector(min_change=8)
    assert old.update(values[:9200]) == []
    rebuilt = Detector.from_bytes(of_another_layout(old.to_bytes()))
    assert rebuilt.update(values[9200:])[0] == old.update(values[9200:])[0]


async def replace_snapshot(store, change):
    """Rewrite the stream's snapshot. A commit with no rows has just emptied its journal."""
    await Worker(store).configure("s", {}, {})
    stored = await store.load("s", 1)
    head, nothing = stored.head, Block(stored.blocks[-1].end, b"", b"")
    checkpoint = Checkpoint(head.config, change(stored.snapshot), nothing, 0)
    assert all(await store.commit(Commit("s", head.token, bytes(16), head.status, checkpoint)))


@pytest.mark.parametrize(
    "upset",
    [
        lambda store: replace_snapshot(store, of_another_layout),
        lambda store: replace_snapshot(store, lambda _: b"damaged"),
        lambda store: Worker(store).configure("s", {"max_order": 4}, {}),
    ],
    ids=["another layout", "a damaged snapshot", "a structural setting"],
)
async def test_a_rebuild_keeps_the_week_of_a_fast_stream(store, upset):
    values, times = WEEKLY.values, WEEKLY.times
    for start in range(0, DAY_25, 1000):
        part = slice(start, min(start + 1000, DAY_25))
        await Worker(store).observe("s", Batch.of(values[part], times[part]))
    stored = await store.load("s", 1)
    assert len(LongHistory.from_bytes(stored.long_history, 1).means[0]) > 5000
    assert stored.long_history[-800:] not in stored.snapshot
    await upset(store)
    worker, unbroken = Worker(store), Detector()
    view = await worker.configure("s", {}, {})
    assert (view.period, view.young) == (10_080, False)
    unbroken.update(*BEFORE)
    raised, expected = (
        [event.detected_index for event in events if not event.revision]
        for events in (
            (await worker.observe("s", Batch.of(*AFTER))).alarms,
            unbroken.update(*AFTER),
        )
    )
    assert len(raised) <= len(expected)
    assert OUTAGE <= raised[0] < OUTAGE + 15


async def test_the_long_history_is_written_only_when_it_has_grown(store):
    worker, commit, written = Worker(store), store.commit, []

    def noting(each):
        if isinstance(each.change, Checkpoint):
            written.append(each.change.long_history is not None)
        return commit(each)

    await worker.observe("s", Batch.of(WEEKLY.values[:20_000], WEEKLY.times[:20_000]))
    store.commit, unbroken = noting, Detector()
    for part in np.split(np.arange(20_000, 30_240), 40):
        await worker.observe("s", Batch.of(WEEKLY.values[part], WEEKLY.times[part]))
    assert 2 <= sum(written) <= 10
    assert not all(written)
    unbroken.update(WEEKLY.values[:30_240], WEEKLY.times[:30_240])
    stored = await store.load("s", 1)
    assert stored.long_history == snapshots.unpack(unbroken.to_bytes()).long_history


async def test_means_of_totals_do_not_pass_for_means_of_rates(store):
    worker, totals = Worker(store), np.nancumsum(BEFORE[0])
    await worker.observe("s", Batch.of(totals, BEFORE[1]))
    assert (await worker.configure("s", {"counter": True}, {})).period == 10_080
    later = totals[-1] + np.nancumsum(AFTER[0][:3000]) + 0 * AFTER[0][:3000]
    assert (await worker.observe("s", Batch.of(later, AFTER[1][:3000]))).alarms == []
