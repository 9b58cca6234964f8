"""The six promises of every detector, on streams of every shape."""

import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.latent_scenarios import generate
from benchmarks.scenarios import CHANGE, CHANGE_AT
from henka import Detector, detect
from henka.detection import snapshot
from henka.formats import snapshots
from henka.formats.compression import decompressed
from henka.schema.alarms import last_revisions
from tests.series import steps

SETTINGS = {
    "default": {},
    "small": {"max_order": 0, "frontier_size": 8, "channel_orders": False},
    "adjacent": {"order_transitions": "adjacent", "max_order": 3},
    "large": {"max_order": 12, "frontier_size": 24},
}
every_detector = pytest.mark.parametrize("settings", SETTINGS.values(), ids=SETTINGS)


def with_holes(values):
    holes = np.random.default_rng(0).random(len(values)) < 0.2
    holes[700:760] = True
    return np.where(holes, np.nan, values)


STREAMS = {name: scenario(3)[0] for name, scenario in CHANGE.items()} | {
    "many_steps": steps(0, 6, 0, 3, -8, 0, length=90),
    "long_gap": np.insert(steps(0, 4), 300, [np.nan] * 2100),
    "channels_gain_a_factor": generate("dim_1_to_2", 0, 6, 400).values,
    "channels_with_holes": generate("missing_2_to_1", 0, 18, 400).values,
    "channels_step": np.column_stack(
        [steps(0, 9, 0, length=200), np.cumsum(steps(0, 0, 0, length=200, seed=1)), np.ones(600)]
    ),
    "channels_with_a_season": np.column_stack(
        [
            steps(0, 8, length=600) + 9 * np.sin(np.arange(1200) / 40 * 2 * np.pi),
            steps(0, 0, length=600, seed=1),
        ]
    ),
    "a_shape_changes": steps(0, 0, length=700)
    + 20 * (np.arange(1400) % 50 < np.repeat([10, 35], 700)),
    "holes": with_holes(steps(0, 4, length=1000)),
    "counts_from_silence": np.random.default_rng(1).poisson(np.repeat([0, 0.1, 2], 700)) * 1.0,
}
every_stream = pytest.mark.parametrize("values", STREAMS.values(), ids=STREAMS)


def cuts(values, seed=0):
    return np.split(values, np.sort(np.random.default_rng(seed).integers(len(values), size=60)))


@every_detector
@every_stream
def test_it_never_looks_ahead_and_batches_change_nothing(settings, values):
    whole, singly, in_parts = (Detector(**settings) for _ in range(3))
    events = whole.update(values)
    assert [event for part in cuts(values) for event in in_parts.update(part)] == events
    one_by_one = [
        (t, event) for t in range(len(values)) for event in singly.update(values[t : t + 1])
    ]
    assert one_by_one == [(event.revised_index, event) for event in events]
    assert whole.to_bytes() == singly.to_bytes() == in_parts.to_bytes()


@every_detector
@every_stream
def test_saving_and_restoring_changes_nothing(settings, values):
    unbroken, restored, events = Detector(**settings), Detector(**settings), []
    for part in [values[:0], values[:1], values[1:2], *cuts(values[2:], seed=1)]:
        restored = Detector.from_bytes(restored.to_bytes())
        events += restored.update(part)
    assert events == unbroken.update(values)
    assert restored.to_bytes() == unbroken.to_bytes()


@every_stream
@pytest.mark.parametrize(
    ("unit", "offset"), [(1e-9, 0), (3.7e12, 0), (1, 1e6), (-1, 0), (-0.3, 77)]
)
def test_unit_offset_and_sign_move_no_alarm(values, unit, offset):
    def positions(series):
        return [(a.onset_index, a.detected_index, a.kind) for a in detect(series).alarms]

    assert positions(unit * values + offset) == positions(values) != []


@pytest.mark.parametrize("seed", range(6, 12))
def test_rounding_moves_no_alarm_in_seasonal_counts(seed):
    hours = np.arange(1500)
    shape = (1 + 0.9 * np.sin(2 * np.pi * hours / 24)) * (hours % 24 > 5 * (seed % 2))
    rates = [1.5, 6, 40][seed % 3] * shape * np.where(hours > 1000, 1.8, 1)
    counts = np.random.default_rng(seed).poisson(rates)
    found = [
        [(a.onset_index, a.detected_index, a.kind) for a in detect(values, 3600 * hours).alarms]
        for values in (counts, 0.1 * counts, 77 - 0.3 * counts, counts + 1e6)
    ]
    assert found == [found[0]] * 4 != [[]] * 4


@every_detector
@pytest.mark.parametrize("width", [1, 3])
def test_the_state_stops_growing(settings, width):
    """Time follows: every loop runs over this state."""
    detector, sizes = Detector(period="off", **settings), []
    for seed in range(8):
        detector.update(
            np.column_stack([steps(0, 5, length=2500, seed=3 * seed + j) for j in range(width)])
        )
        saved = snapshots.unpack(detector.to_bytes())
        sizes.append(sum(len(decompressed(section)) for section in vars(saved).values()))
    # One channel varies by the last alarms, and several by the rows since the last refit.
    assert max(sizes[5:]) < max(sizes[:5]) + (400 if width == 1 else 40_000)
    stored = snapshot.snapshot_of(snapshot.load(detector.to_bytes()))
    assert settings or width > 1 or len(stored) <= 28 * 1024


def assert_finite(detector, events):
    def walk(node):
        if isinstance(node, dict | list):
            return all(map(walk, node.values() if isinstance(node, dict) else node))
        return not isinstance(node, float) or math.isfinite(node)

    report = [detector.evidence_bits, *(m.model_dump() for m in (detector.model(), *events))]
    assert walk(report), json.dumps(report, default=str)


extremes = st.sampled_from([0.0, math.nan, 1e50, -1e50, 5e-324, 1e-160, 1e-50, 1.0])
runs = st.tuples(
    extremes | st.floats(-1e50, 1e50), extremes, st.sampled_from([1, 2, 3, 5, 9, 40, 600])
)


@every_detector
@given(st.lists(runs, max_size=25))
def test_every_number_is_finite(settings, runs):
    detector, random = Detector(**settings), np.random.default_rng(0)
    assert_finite(detector, [])
    for level, spread, length in runs:
        values = (level + spread * random.normal(size=length)).clip(-1e50, 1e50)
        assert_finite(detector, detector.update(values))
    # And it still works afterwards.
    detector.update(steps(0, length=3000))
    assert any(
        event.onset_index == detector.count - 50 for event in detector.update(steps(50, length=50))
    )


@every_detector
@pytest.mark.parametrize(
    "name", ["mean_1sd", "mean_3sd", "variance_up", "constant_step", "latency_up"]
)
def test_one_change_raises_one_alarm_and_revisions_follow_it(settings, name):
    counts = []
    for seed in range(30):
        events = Detector(**settings).update(CHANGE[name](seed)[0][: CHANGE_AT + 400])
        alarms = last_revisions(events)
        counts.append(sum(alarm.detected_index >= CHANGE_AT for alarm in alarms))
        for alarm in alarms:
            versions = [event for event in events if event.id == alarm.id]
            assert [event.revision for event in versions] == list(range(len(versions)))
            assert {event.detected_index for event in versions} == {alarm.detected_index}
            assert all(event.onset_index <= alarm.detected_index for event in versions)
    assert counts.count(1) >= 28


@given(st.lists(st.tuples(runs, runs, runs), max_size=8), st.booleans())
def test_every_number_is_finite_for_several_channels(stretches, tracked):
    detector, random = Detector(channel_orders=tracked), np.random.default_rng(0)
    for channels in stretches:
        levels, spreads, lengths = np.array(channels).T
        rows = levels + spreads * random.normal(size=(int(lengths.max()) + 20, 3))
        assert_finite(detector, detector.update(rows.clip(-1e50, 1e50)))


def test_a_leap_of_a_hundred_powers_of_ten_may_restart_the_models_but_stays_finite():
    restarts = 0
    for seed in range(300):
        random, detector = np.random.default_rng(seed), Detector()
        detector.update(1e-50 * random.normal(size=300))
        for values in np.where(random.random((30, 10)) < 0.7, np.nan, 1e50):
            assert_finite(detector, detector.update(values))
            restarts += detector.warming
    assert restarts
