"""Streams with several channels."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.latent_scenarios import SCENARIOS, generate
from henka import Detector, Settings, detect
from henka.detection.pipeline import Pipeline
from henka.detection.rebuild import restructure
from henka.schema.batch import Batch

STEADY = generate("steady_1", 1, 8, 1200).values
NAMES = list("abcdefgh")


@pytest.mark.parametrize("name", ["dim_0_to_1", "dim_1_to_0", "dim_1_to_2", "missing_2_to_1"])
@pytest.mark.parametrize("width", [10, 20])
def test_a_change_of_dimension_is_one_alarm_of_that_kind(name, width):
    stream = generate(name, 2, width)
    detector = Detector()
    events = detector.update(stream.values[:680])
    assert detector.latent_provisional
    events += detector.update(stream.values[680:])
    last = events[-1]
    assert {event.id for event in events} == {last.id}
    assert (last.kind, last.before.latent_dimension, last.after.latent_dimension) == (
        "latent_dimension",
        *stream.dims,
    )
    assert last.direction == ("up" if stream.dims[1] > stream.dims[0] else "down")
    assert abs(last.onset_index - 600) < 30
    assert (detector.latent_dimension, detector.latent_provisional) == (stream.dims[1], False)
    assert (detector.channel_orders is None) == (width > 16)


def test_a_factor_that_fades_in_too_slowly_to_notice_still_reaches_the_feed():
    random = np.random.default_rng(0)
    factor = np.outer(
        random.normal(size=12_000) * np.linspace(-0.2, 0.7, 12_000).clip(0), np.ones(20)
    )
    alarms = detect(random.normal(size=(12_000, 20)) + factor).alarms
    moves = [
        (a.before.latent_dimension, a.after.latent_dimension)
        for a in alarms
        if a.kind == "latent_dimension"
    ]
    assert moves == [(0, 1)]


def test_steady_streams_are_quiet():
    names = [name for name in SCENARIOS if name.startswith("steady")]
    assert sum(len(detect(generate(name, 3, 10, 3000).values).alarms) for name in names) <= 2
    walks = np.cumsum(np.random.default_rng(0).normal(size=(5000, 23)), axis=0)
    assert len(detect(walks).alarms) <= 2


@pytest.mark.parametrize("width", [2, 6, 20])
@pytest.mark.parametrize(
    ("cells", "value"),
    [
        (np.s_[800:1400], np.nan),
        (np.s_[800:1400, 1], np.nan),
        (np.s_[:300, 1], np.nan),
        (np.s_[::2, 1], np.nan),
        (np.s_[:, 0], np.arange(2500)),
        (np.s_[:, 0], np.sin(np.arange(2500) / 20)),
        (np.s_[1000, 1], 3.4e38),
    ],
    ids=["outage", "channel out", "late channel", "half missing", "counter", "wave", "sentinel"],
)
def test_shapes_that_are_no_change(width, cells, value):
    alarms = 0
    for seed in range(5):
        rows = np.random.default_rng(seed).normal(size=(2500, width))
        rows[cells] = value
        alarms += len(detect(rows).alarms)
    assert alarms <= 1


@pytest.mark.parametrize("width", [6, 20])
def test_a_step_across_an_outage_and_its_return_are_two_alarms(width):
    rows = np.random.default_rng(0).normal(size=(2000, width))
    rows[800:1400] = np.nan
    rows[1400:1500, 1] += 10
    rise, fall = detect(rows).alarms
    assert (rise.onset_index, rise.after.level) == (1400, pytest.approx(10, abs=1.5))
    assert (fall.onset_index, fall.direction) == (1500, "down")


@pytest.mark.parametrize("tracked", [True, False])
def test_an_alarm_names_its_channel_in_that_channels_units(tracked):
    frame = pd.DataFrame(STEADY, columns=NAMES)
    frame["c"] = 500 + 10 * frame["c"] + 200 * (frame.index >= 700)
    (alarm,) = detect(frame, channel_orders=tracked).alarms
    assert (alarm.channels[0].name, alarm.kind, alarm.onset_index) == ("c", "level", 700)
    assert alarm.summary.startswith("c: level rose from ")
    assert (alarm.before.level, alarm.after.level) == pytest.approx((500, 700), abs=20)


@pytest.mark.parametrize("broken", ["constant", "copy", "sum"])
def test_channels_without_noise_of_their_own_are_set_aside_until_they_move(broken):
    frame = pd.DataFrame(STEADY, columns=NAMES)
    frame = frame.assign(
        constant=7.5, copy=1e6 * frame["a"], sum=frame["b"] + frame["c"], empty=np.nan
    )
    frame.loc[900:, broken] += 3 * (frame[broken].std() or 1)
    detector = Detector(channel_orders=False)
    assert detector.update(frame[:900]) == []
    assert detector.latent_dimension == 1
    assert detector.model().latent.set_aside == ["constant", "copy", "sum", "empty"]
    alarm = detector.update(frame[900:])[0]
    assert ([channel.name for channel in alarm.channels], alarm.onset_index) == ([broken], 900)
    assert alarm.kind == ("level" if broken == "constant" else "correlation")


@pytest.mark.parametrize("broken", [4, 5], ids=["sum", "constant"])
@pytest.mark.parametrize("rows_before_refit", [1, 4, 7])
def test_a_relation_that_breaks_just_before_a_refit_is_found(broken, rows_before_refit):
    noise, onset = np.random.default_rng(0).normal(size=(600, 4)), 512 - rows_before_refit
    rows = np.column_stack([noise, noise[:, 0] + noise[:, 1], np.ones(600)])
    rows[onset:, broken] += 0.5
    (alarm,) = detect(rows, channel_orders=False).alarms
    assert (alarm.channels[0].name, alarm.onset_index) == (str(broken), onset)
    assert alarm.detected_index <= onset + 7


def test_the_model_has_the_true_graph_and_loadings_whatever_the_signs():
    random, x = np.random.default_rng(5), np.zeros((1100, 6))
    loadings, factor = np.array([2.0, 2, -2, 0, 0, 2]), random.normal(size=1100)
    for t in range(1, 1100):
        x[t] = loadings * factor[t] + random.normal(size=6)
        x[t, 4] -= 0.9 * x[t - 1, 3]
    detector = Detector()
    detector.update(x)
    latent = detector.model().latent
    assert np.argwhere(np.abs(latent.B) > 0.2).tolist() == [[4, 3]]
    assert latent.B[4][3] < 0
    np.testing.assert_allclose(np.ravel(latent.C), loadings / x.std(axis=0), atol=0.1)
    assert np.argmin(latent.code_lengths) == len(latent.mean) == len(latent.covariance) == 1


def test_rows_may_be_mappings_in_any_order_with_channels_left_out():
    holed = np.where(np.random.default_rng(0).random(STEADY.shape) < 0.05, np.nan, STEADY)[:200]
    holed[0] = STEADY[0]
    by_matrix, by_name = Detector(), Detector()
    by_matrix.update(holed, channels=NAMES)
    for row in holed:
        by_name.update({k: v for k, v in zip(NAMES[::-1], row[::-1], strict=True) if v == v})  # noqa: PLR0124
    assert by_name.to_bytes() == by_matrix.to_bytes()
    for bad, message in (
        ({"z": 1}, "'z' is unknown; .* 'a', 'b'"),
        ([[1, 2]], "rows of 8"),
        (1.0, "rows of 8"),
    ):
        with pytest.raises(ValueError, match=message):
            by_name.update(bad)
    assert by_name.to_bytes() == by_matrix.to_bytes()


@pytest.mark.parametrize("length", [25, 45, 90])
def test_a_wide_stream_sees_a_large_step_return_while_its_regime_is_young(length):
    rows = np.random.default_rng(0).normal(size=(900, 24))
    rows[600 : 600 + length, 7] += 30
    rise, fall = detect(rows).alarms
    assert (rise.onset_index, fall.onset_index) == (600, 600 + length)
    assert (rise.after.level, fall.after.level) == pytest.approx((30, 0), abs=1)


def test_noise_that_triples_everywhere_is_seen_soon_after_a_first_fit():
    rows = np.random.default_rng(0).normal(size=(120, 24))
    rows[64:] *= 3
    (alarm,) = detect(rows).alarms
    assert (alarm.kind, alarm.direction) == ("variance", "up")
    assert alarm.detected_index < 85


@pytest.mark.parametrize("gain", [0.5, 1.5, 3])
def test_a_wide_stream_soon_sees_new_noise_in_all_channels(gain):
    rows = np.random.default_rng(0).normal(size=(700, 64))
    rows[600:] *= gain
    (alarm,) = detect(rows).alarms
    assert 600 <= alarm.detected_index < 616


def test_a_factor_that_weakens_is_a_change_of_correlation():
    random = np.random.default_rng(0)
    factor = random.normal(size=(800, 1)) * np.where(np.arange(800) < 600, 2, 0.8)[:, None]
    (alarm,) = detect(random.normal(size=(800, 18)) + factor).alarms
    assert (alarm.kind, alarm.onset_index) == ("correlation", pytest.approx(600, abs=20))


@pytest.mark.parametrize("seed", range(5))
def test_walks_may_resume_anywhere_after_an_outage(seed):
    rows = np.random.default_rng(seed).normal(size=(2000, 20)).cumsum(axis=0)
    rows[800:1400] = np.nan
    assert [alarm for alarm in detect(rows).alarms if alarm.detected_index >= 1400] == []


def test_sensors_whose_levels_keep_shifting_a_little_get_used_to_it():
    random = np.random.default_rng(0)
    levels = np.repeat(random.normal(0, 0.6, (60, 6)), 100, axis=0)
    rows = levels + random.normal(size=(6000, 6))
    rows[5500:, 2] += 8
    found = [(alarm.onset_index, alarm.channels[0].name) for alarm in detect(rows).alarms]
    assert (5500, "2") in found
    assert len(found) <= 8


def test_a_rebuild_leaves_an_unreported_change_to_the_next_rows():
    rows = np.random.default_rng(0).normal(size=(800, 20))
    rows[700:, 3] += 3
    batch = Batch.of(rows)
    old = Pipeline.new(Settings(false_alarm_every=10**15), batch.channels())
    assert old.apply(batch.rows[:708]) == []
    new = restructure(old, Settings(max_latent_dimension=2), 0, batch.rows[:708])
    assert abs(new.apply(batch.rows[708:])[-1].onset_index - 700) <= 1


def test_too_large_a_value_is_refused_with_its_channel():
    with pytest.raises(ValueError, match="1e50 in channel 'b'"):
        Detector().update({"b": 1e51, "a": 1})
