"""Levels that climb for a while, and the lines that describe them."""

import numpy as np
import pytest

import henka
from benchmarks.ramps import ONSET, ramp
from henka_kernels.describe.change import describe
from henka_kernels.describe.seasonal import fit_pattern


def alarms_since_onset(values):
    return [each for each in henka.detect(values).alarms if each.detected_index >= ONSET]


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
    later = [each for each in alarms_since_onset(values) if each.detected_index >= ONSET + 200]
    assert later[0].severity != "info"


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
