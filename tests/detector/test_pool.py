"""A pooled detector must end in the same state, to the bit, as one that runs as a pipeline."""

import numpy as np
import pytest

from benchmarks.traffic import traffic
from henka import Detector
from henka.detection import snapshot
from henka.detection.pipeline import Pipeline
from henka.detection.pool import FIRST_SLOT, Pool, can_pool
from henka.detection.singles import Singles
from henka.schema.observations import make_rows
from henka.schema.settings import Settings
from henka_kernels.pool import DECLINED
from tests.series import minutes, steps


def _streams():
    fast, slow = traffic(0, 5, step=60).scaled(4.5, 1, 0.5), traffic(1, 24).scaled(22, 1, 0.5)
    plain = steps(50, 56, 50, 55, length=600)
    plain[::37], plain[900:902] = np.nan, 90
    gappy = np.cumsum(np.random.default_rng(0).choice([60, 600], len(plain), p=[0.99, 0.01]))
    wave = plain + 9 * np.sin(np.arange(len(plain)) * np.pi / 12)
    return {
        "untimed": (plain, None, {}),
        "gaps": (plain, gappy, {"false_alarm_every": "30d"}),
        "small": (plain, gappy, {"max_order": 2, "frontier_size": 9}),
        "counter": (np.nancumsum(plain), minutes(0, len(plain)), {"counter": True}),
        "untimed counter": (np.nancumsum(plain), None, {"counter": True}),
        "by index": (wave, None, {}),
        "by cell": (fast.values, fast.times, {}),
        "by week": (slow.values, slow.times, {}),
    }


STREAMS = _streams()


@pytest.mark.parametrize("name", STREAMS)
def test_single_values_give_the_state_and_alarms_of_a_batch(name):
    values, times, settings = STREAMS[name]
    whole, single, alarms, pooled = Detector(**settings), Detector(**settings), [], 0
    for i, value in enumerate(values):
        alarms += single.update(value, None if times is None else times[i])
        pooled += isinstance(single._state, Singles)
        if i % 501 == 0:
            assert single.count == i + 1
    assert alarms == whole.update(values, times) != []
    assert single.to_bytes() == whole.to_bytes()
    assert pooled > 0.8 * len(values)


def test_one_call_advances_many_and_leaves_those_that_it_declines_as_they_were():
    random, pool, declined = np.random.default_rng(0), Pool(len(STREAMS), 10_000), []
    rows = [make_rows(values, times) for values, times, _ in STREAMS.values()]
    twins = [Pipeline.new(Settings(**settings)) for *_, settings in STREAMS.values()]
    for twin, each in zip(twins, rows, strict=True):
        twin.apply(each[:-2000])
    for _ in range(150):
        sizes = random.integers(1, 14, len(twins))
        parts = [r[t.count :][:size] for r, t, size in zip(rows, twins, sizes, strict=True)]
        slots = np.array([i if can_pool(t) else DECLINED for i, t in enumerate(twins, FIRST_SLOT)])
        rests = {i: pool.put(i, twins[i - FIRST_SLOT]) for i in slots if i != DECLINED}
        pool.advance(slots, np.cumsum(sizes), np.concatenate(parts).view(float))
        for i, (twin, part) in enumerate(zip(twins, parts, strict=True), FIRST_SLOT):
            if i in slots:
                assert twin.apply(part) == []
            if i in rests:
                taken = pool.take(i, rests[i])
                assert (taken.count, taken.history.held) == (twin.count, twin.history.held)
                pool.release(i)
                taken.history = twin.history
                assert snapshot.save(taken) == snapshot.save(twin)
            if i not in slots:
                declined.append(twin.apply(part))
    assert any(declined)
    assert len(declined) < 150


@pytest.mark.parametrize(("first", "wrong"), [(None, 5.0), (100.0, None), (100.0, 99.0)])
def test_a_pooled_detector_refuses_a_wrong_time_and_changes_nothing(first, wrong):
    detector = Detector()
    for value in steps(0, length=50):
        detector.update(value, first)
    assert isinstance(detector._state, Singles)
    with pytest.raises(ValueError, match="timestamps"):
        detector.update(0.0, wrong)
    assert detector.count == 50


@pytest.mark.parametrize(
    "wrap", [int, lambda x: [x], lambda x: np.array([x]), lambda x: np.array([int(x)])]
)
def test_one_number_in_any_usual_form_is_pooled_and_gives_the_same(wrap):
    values, times, single, whole = (
        steps(0, length=90).round(),
        minutes(0, 90),
        Detector(),
        Detector(),
    )
    for value, time in zip(values.tolist(), np.array(times, float).tolist(), strict=True):
        single.update(wrap(value), wrap(time))
    assert isinstance(single._state, Singles)
    whole.update(values, times)
    assert single.to_bytes() == whole.to_bytes()
