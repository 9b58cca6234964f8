"""A plain failure of a seasonal stream is one step at its own onset, which its recovery ends."""

import numpy as np
import pytest

from henka import Detector

DAY = 86_400


def daily(step, days, seed=0):
    """Make a sine from midnight on, whose noise is small beside it."""
    times = 20_000 * DAY + step * np.arange(int(days * DAY / step), dtype=float)
    level = 200 + 80 * np.sin(2 * np.pi * times / DAY)
    return level + np.random.default_rng(seed).normal(0, 4, len(times)), times


def assert_is_one_step_and_its_return(values, times, onset, end):
    events = [each for each in Detector().update(values, times) if each.detected_index >= onset]
    away, back = {each.id: each for each in events}.values()
    assert {each.onset_index for each in events if each.id == away.id} == {onset}
    assert (away.kind, away.severity != "info") == ("level", True)
    assert (back.kind, back.onset_index, back.severity) == ("level", end, "info")
    assert back.reverses == away.id


@pytest.mark.parametrize("factor", [0, 0.5, 2])
@pytest.mark.parametrize("hour", [15, 18, 21])
def test_a_failure_that_deepens_as_the_pattern_rises_stays_a_step(hour, factor):
    (values, times), onset = daily(300, 7), 5 * 288 + 12 * hour
    values[onset : onset + 140] *= factor
    assert_is_one_step_and_its_return(values, times, onset, onset + 140)


@pytest.mark.parametrize("hour", range(0, 24, 4))
def test_the_recovery_from_days_of_outage_is_a_change_of_level(hour):
    (values, times), onset = daily(3600, 24), 16 * 24 + hour
    values[onset : onset + 67] = 0
    assert_is_one_step_and_its_return(values, times, onset, onset + 67)


@pytest.mark.parametrize("minute", range(5))
def test_an_outage_within_one_five_minute_mean_is_reported_once(minute):
    (values, times), onset = daily(60, 5.3), 5 * 1440 + 130 + minute
    values[onset : onset + 100] = 0
    assert_is_one_step_and_its_return(values, times, onset, onset + 100)


@pytest.mark.parametrize("row", [40, 80, 160, 240])
def test_a_long_outage_ends_although_the_usual_noise_is_another_by_then(row):
    (values, times), onset = daily(300, 12), 10 * 288 + row
    level = 200 + 80 * np.sin(2 * np.pi * times / DAY)
    values = level + (values - level) * np.where(times % DAY < DAY / 2, 0.3, 1.5)
    values[onset : onset + 170] = 0
    assert_is_one_step_and_its_return(values, times, onset, onset + 170)


@pytest.mark.parametrize("seed", range(3))
def test_a_rise_that_first_passes_for_a_clock_change_is_described_as_a_rise(seed):
    (noise, times), onset = daily(300, 8.9, seed), 8 * 288 + 98
    hump = 150 * np.exp(-(((times % DAY / DAY - 0.45) / 0.1) ** 2))
    values = noise - 80 * np.sin(2 * np.pi * times / DAY) + hump
    values[onset:] += 40
    detector = Detector()
    *_, alarm = detector.update(values, times)
    assert "timing" in detector.model().vetoes
    assert (alarm.direction, alarm.onset_index, alarm.severity) == ("up", onset, "critical")
    assert alarm.after.level - alarm.before.level == pytest.approx(40, abs=5)


@pytest.mark.parametrize("start", [40, 46, 48])
def test_a_step_keeps_its_onset_when_the_week_is_learnt_just_after_it(start):
    (values, times), onset = daily(300, 14 + 37 / 288), 14 * 288 + 18
    values *= np.where((times / DAY - 19_998) % 7 >= 5, 0.6, 1)
    values[onset:] /= 2
    detector = Detector()
    *_, alarm = detector.update(values[start:], times[start:])
    assert (detector.period, alarm.onset_index) == (7 * 288, onset - start)


def test_a_halving_that_begins_under_min_change_pages_once_the_pattern_has_risen():
    (values, times), onset = daily(300, 7), 5 * 288 + 200
    values[onset : onset + 300] /= 2
    first, *_ = (e for e in Detector(min_change=90).update(values, times) if e.onset_index == onset)
    assert (first.kind, first.severity) == ("level", "critical")
    assert first.after.level == pytest.approx(first.before.level / 2, rel=0.03)


def test_a_jump_that_grows_whatever_the_pattern_does_is_a_trend_from_the_jump():
    (values, times), onset = daily(300, 7), 5 * 288 + 80
    values[onset : onset + 120] += 60 + 2 * np.arange(120)
    *_, up, back = {each.id: each for each in Detector().update(values, times)}.values()
    assert (up.kind, up.onset_index, back.severity) == ("trend", onset, "info")


@pytest.mark.parametrize("row", range(0, 288, 48))
def test_an_offset_does_not_decide_between_a_step_and_a_trend(row):
    (values, times), onset = daily(300, 7), 5 * 288 + row
    values[onset : onset + 100] *= np.linspace(1.3, 1.6, 100)
    plain, shifted = (
        [(each.kind, each.onset_index) for each in Detector().update(values + offset, times)]
        for offset in (0, 1e5)
    )
    assert plain == shifted
