"""Levels that climb for a while, and the lines that describe them."""

import numpy as np
import pytest

import henka
from benchmarks.ramps import ONSET, ROWS, ramp
from henka_kernels.describe.change import describe
from henka_kernels.describe.seasonal import describe_seasonal, fit_pattern

SINCE_ONSET = np.arange(ROWS) - ONSET


def alarms_since_onset(values, **settings):
    alarms = henka.detect(values, **settings).alarms
    return [each for each in alarms if each.detected_index >= ONSET]


def pages_from(index, values, **settings):
    alarms = alarms_since_onset(values, **settings)
    return any(each.severity != "info" and each.detected_index >= index for each in alarms)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("length", [5, 10, 20])
def test_a_gradual_step_is_dated_by_its_start_and_measured_where_it_stays(length, seed):
    values = ramp(length, 10, 0.9, seed)
    [alarm] = alarms_since_onset(values)
    first, last = alarm.after.span
    assert (alarm.kind, alarm.direction) == ("level", "up")
    assert alarm.severity != "info"
    assert alarm.onset_index == pytest.approx(ONSET, abs=5)
    assert first == pytest.approx(ONSET + length, abs=6)
    assert alarm.after.level == pytest.approx(values[first : last + 1].mean())


@pytest.mark.parametrize("seed", range(3))
def test_a_step_that_takes_long_is_sized_by_all_of_it(seed):
    [alarm] = alarms_since_onset(ramp(50, 10, 0.9, seed))
    assert alarm.kind == "level"
    assert alarm.size > 10


@pytest.mark.parametrize("autocorrelation", [0, 0.99])
@pytest.mark.parametrize("length", [10, 20])
def test_a_steep_ramp_pages_as_it_begins_and_not_as_it_levels_off(length, autocorrelation):
    start, end = alarms_since_onset(ramp(length, 50, autocorrelation, 0))
    assert (start.kind, start.direction, start.severity) == ("trend", "up", "critical")
    assert start.after.slope == pytest.approx(50 / length, rel=0.1)
    assert (end.kind, end.direction, end.severity, end.reverses) == ("trend", "down", "info", None)


@pytest.mark.parametrize("sequel", ["steepens", "jumps"])
def test_a_ramp_that_gets_worse_pages_again(sequel):
    values = ramp(200, 100, 0, 0)
    values[ONSET + 200 :] += {"steepens": 4 * np.arange(300), "jumps": 100}[sequel]
    assert pages_from(ONSET + 200, values)


@pytest.mark.parametrize("direction", ["both", "down"])
def test_a_drain_that_is_slower_than_the_ramp_before_it_pages(direction):
    values = np.maximum(ramp(8, 60, 0, 0) - 2 * np.clip(SINCE_ONSET - 8, 0, None), 0)
    assert pages_from(ONSET + 8, values, direction=direction)


def test_a_channel_that_fails_as_anothers_ramp_ends_pages():
    rows = np.transpose([ramp(20, height, 0, seed) for seed, height in enumerate([60, 0, 0])])
    assert not pages_from(ONSET + 20, rows)
    rows[ONSET + 23 :, 1] -= 20
    assert pages_from(ONSET + 20, rows)


@pytest.mark.parametrize("length", [20, 60, 100])
@pytest.mark.parametrize("autocorrelation", [0, 0.9])
def test_the_return_from_a_ramp_reverses_it(length, autocorrelation):
    values = ramp(length, 12, autocorrelation, 0) - 12 * (SINCE_ONSET >= 310)
    first, *_, back = alarms_since_onset(values)
    assert (back.detected_index, back.severity) == (ONSET + 314, "info")
    assert first.id in (back.reverses, *back.also_reverses)  # a second page would come first


def test_the_end_of_a_curved_ramp_is_no_return():
    for seed in range(10):
        values = ramp(1, 0, 0, seed) + 30 * np.tanh((SINCE_ONSET - 30) / 15)
        assert not any(each.reverses for each in alarms_since_onset(values))


def test_a_seasonal_ramp_is_measured_where_it_stays():
    shape, onsets = 20 * np.sin(SINCE_ONSET * np.pi / 24), range(ONSET - 20, ONSET + 20)
    values, pattern = ramp(60, 12, 0, 0) + shape, (shape, np.ones(ROWS))
    change = describe_seasonal(values, np.arange(ROWS), pattern, ONSET, onsets, is_level=True)
    assert change.after.level - change.before.level == pytest.approx(12, abs=1)
    assert change.after.spread == pytest.approx(1, abs=0.2)


def test_a_line_does_not_take_a_count_below_zero():
    fading = np.random.default_rng(0).poisson(20 * np.exp(-np.arange(200) / 30))
    values = np.append(fading, np.tile([90.0, 110.0], 15))
    before = describe(values, np.arange(230), 200, range(200, 201), 0).before
    assert before.level == pytest.approx(0, abs=1e-9)
    assert before.level >= 0
    assert before.level - 100.5 * before.slope == pytest.approx(fading.mean(), rel=0.05)


def test_a_line_is_not_carried_across_a_gap_to_a_level_that_never_came():
    t = np.append(np.arange(200), np.arange(1200, 1250))
    values = np.where(t < 200, 10 + t / 50, 10) + np.random.default_rng(0).normal(0, 0.1, 250)
    change = describe(values, t, 1200, range(1200, 1201), 2)
    assert (change.kind, change.direction) == ("level", "down")
    assert 13.5 < change.before.level < 15


def test_a_season_expects_no_negative_count():
    shape = np.repeat([100.0, 10.0], 20)
    values = np.repeat([60.0, 0.0], 20) + np.arange(40) % 2
    assert set(fit_pattern(values, shape, np.full(40, 0.5), slice(20))[20:]) == {0}
