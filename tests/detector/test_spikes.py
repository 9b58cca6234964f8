"""A spike is raised at its first values, and then ends or becomes a change, under one id."""

import numpy as np
import pytest

from henka import Detector, detect

INDEX = np.arange(1400)
TIMES = 1_767_571_200 + 60 * INDEX


def steady(*width, seed=1):
    return np.random.default_rng(seed).normal(100, 1, (len(INDEX), *width))


def outage(length):
    return steady() * ((INDEX < 1000) | (1000 + length <= INDEX))


def notable(*arguments, **settings):
    return [each for each in detect(*arguments, **settings).alarms if each.severity != "info"]


def test_three_minutes_at_zero_are_one_alarm():
    raised, ended = Detector().update(outage(3), TIMES)
    assert (raised.id, raised.kind, raised.direction) == ("1000", "spike", "down")
    assert (raised.severity, raised.end_index) == ("critical", None)
    assert (ended.id, ended.revision, ended.end_index) == ("1000", 1, 1003)
    assert ended.end_time.timestamp() == TIMES[1003]
    assert "to 0 (-100%)" in ended.summary
    assert "and was back at 2026-01-05 16:43" in ended.summary


@pytest.mark.parametrize("length", [1, 4, 5, 8, 12])
def test_a_short_outage_is_a_spike_of_its_length(length):
    (alarm,) = notable(outage(length), TIMES)
    assert (alarm.kind, alarm.onset_index, alarm.end_index) == ("spike", 1000, 1000 + length)


def test_a_spike_that_lasts_becomes_a_level_under_its_id():
    events = Detector().update(outage(400), TIMES)
    assert {event.id for event in events} == {"1000"}
    assert [(e.kind, e.revised_index) for e in events[:2]] == [("spike", 1000), ("level", 1004)]
    assert events[-1].end_index is None


@pytest.mark.parametrize(
    ("spikes", "times", "count"),
    [("auto", TIMES, 1), ("auto", None, 0), ("on", None, 1), ("off", TIMES, 0)],
)
def test_spikes_are_raised_as_the_setting_says(spikes, times, count):
    assert len(notable(outage(3), times, spikes=spikes)) == count


@pytest.mark.parametrize(
    ("settings", "count"),
    [
        ({"direction": "up"}, 0),
        ({"direction": "down"}, 1),
        ({"min_change": 150}, 0),
        ({"min_change": "50%"}, 1),
    ],
)
def test_direction_and_min_change_apply_to_spikes(settings, count):
    assert len(notable(outage(3), TIMES, **settings)) == count


def test_a_counter_that_stalls_dips_and_one_that_restarts_does_not():
    totals = np.cumsum(60 * outage(3))
    totals[600:] -= totals[599]
    (alarm,) = notable(totals, TIMES, counter=True)
    assert (alarm.kind, alarm.onset_index, alarm.end_index) == ("spike", 1000, 1003)


@pytest.mark.parametrize("earlier", [30, 300])
def test_a_huge_spike_does_not_hide_the_next_outage(earlier):
    values = outage(3)
    values[1000 - earlier] = 1e9
    assert [each.onset_index for each in notable(values, TIMES)] == [1000 - earlier, 1000]


def test_spikes_close_together_are_one_alarm():
    values = outage(2)
    values[1008] = 0
    (alarm,) = notable(values, TIMES)
    assert (alarm.onset_index, alarm.end_index) == (1000, 1002)


def test_a_spike_before_missing_values_does_not_count_them_as_its_own():
    values = outage(1)
    values[1001:1300] = np.nan
    (alarm,) = notable(values, TIMES)
    assert "for 300 observations" not in alarm.summary


def test_spikes_in_two_channels_stay_spikes():
    values = steady(3, seed=0)
    values[1000:1002, 0] += 200
    values[1008:1011, 1] += 50
    assert {each.kind for each in notable(values, TIMES)} == {"spike"}


def test_a_spike_names_its_channel():
    values = steady(3)
    values[1000:1002, 1] = 0
    (alarm,) = notable(values, TIMES, ["a", "b", "c"])
    assert (alarm.channels[0].name, alarm.end_index) == ("b", 1002)
    assert alarm.summary.startswith("b: dipped")


@pytest.mark.parametrize("seed", range(2))
def test_a_spike_in_one_channel_does_not_swallow_an_outage_in_another(seed):
    values = steady(3, seed=seed)
    values[1000:1003, 0] += 200
    values[1001:, 1] = 0
    alarms = notable(values, TIMES, ["a", "b", "c"])
    assert any(each.summary.startswith("b: level fell") for each in alarms)


@pytest.mark.parametrize("seed", range(2))
def test_an_outage_in_a_channel_that_is_read_every_other_row_is_one_level_change(seed):
    values = steady(3, seed=seed)
    values[1000:1100, 0] -= 100
    values[1::2, 0] = np.nan
    assert [each.kind for each in notable(values, TIMES)] == ["level"]


def test_three_minutes_at_zero_after_a_rise_are_not_taken_for_its_return():
    values = steady() + 200 * (INDEX >= 800)
    values[1000:1003] = 0
    assert [each.onset_index for each in notable(values, TIMES)] == [800, 1000]


def test_a_short_outage_of_two_channels_has_the_figures_of_the_one_that_it_names():
    rows = steady(3, seed=0) + np.array([0, 200, 0])
    rows[1000:1008, :2] -= 30, 5
    (spike,) = notable(rows, TIMES)
    during = rows[spike.onset_index : spike.end_index, int(spike.channels[0].name)]
    assert (spike.kind, spike.direction, spike.end_index) == ("spike", "down", 1008)
    assert spike.after.level == pytest.approx(during.mean())


def test_a_seasonal_spike_is_compared_with_what_was_expected_of_the_same_rows():
    season = 40 * np.sin(2 * np.pi * INDEX / 50)
    values = steady() + season
    values[1000:1010] -= 30
    spike = notable(values, TIMES)[-1]
    assert (spike.kind, spike.before.span, spike.after.span) == ("spike", *[(1000, 1009)] * 2)
    assert spike.before.level == pytest.approx(100 + season[1000:1010].mean(), abs=1)
    assert spike.after.level == pytest.approx(values[1000:1010].mean())
