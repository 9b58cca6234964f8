"""Counters, durations, and changes that are not worth an alarm."""

import numpy as np
import pytest

from benchmarks.scenarios import autoregression
from henka import Detector, detect
from tests.series import steps

TIMES = 15.0 * np.arange(1200)


def requests_so_far(rates):
    return (
        np.cumsum(np.random.default_rng(0).poisson(15 * np.repeat(rates, 1200 // len(rates)))) * 1.0
    )


@pytest.mark.parametrize("times", [TIMES, None])
def test_a_counter_is_read_as_a_rate_that_survives_resets_and_holes(times):
    totals = requests_so_far([20, 30])
    for reset in (200, 201, 450, 900):
        totals[reset:] -= totals[reset] - 7
    totals[300:340] = np.nan
    (alarm,) = detect(totals, times, counter=True, spikes="off").alarms
    per = 15 if times is None else 1
    assert alarm.onset_index == 600
    assert (alarm.before.level, alarm.after.level) == pytest.approx((20 * per, 30 * per), rel=0.02)


def test_a_steady_counter_has_no_noise_of_rounding():
    assert detect(np.cumsum(np.full(20_000, 0.1)), counter=True).alarms == []


def test_each_channel_of_counters_has_its_own_rate():
    totals = np.column_stack([requests_so_far([5]), requests_so_far([20, 40]) + 1e9])
    totals[300:, 0] -= totals[300, 0]
    (alarm,) = detect(totals, TIMES, counter=True).alarms
    assert (alarm.channels[0].name, alarm.after.level) == ("1", pytest.approx(40, rel=0.03))


def test_a_duration_is_counted_in_the_streams_own_observations():
    values, by_time = steps(0, 1, length=600), Detector(false_alarm_every="90d")
    assert by_time.update(values, TIMES) == Detector(false_alarm_every=518_400).update(
        values, TIMES
    )
    assert 2**by_time.threshold_bits == pytest.approx(518_400)


@pytest.mark.parametrize("setting", [{"false_alarm_every": "90d"}, {"period": "1d"}])
def test_a_duration_needs_timestamps(setting):
    detector = Detector(**setting)
    with pytest.raises(ValueError, match="a duration needs timestamps"):
        detector.update([1, 2, 3])
    assert detector.count == 0


@pytest.mark.parametrize(
    "setting",
    [
        {"false_alarm_every": "0d"},
        {"false_alarm_every": "soon"},
        {"false_alarm_every": True},
        {"period": 1},
        {"period": "1y"},
        {"period": float("nan")},
        {"min_change": -1},
        {"min_change": "ten"},
        {"direction": "sideways"},
        {"counter": "yes"},
    ],
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        Detector(**setting)


@pytest.mark.parametrize(
    ("setting", "onsets"),
    [
        ({}, [300, 600, 900]),
        ({"min_change": 10}, [600, 900]),
        ({"min_change": "25%"}, [600]),
        ({"direction": "up"}, [300, 600]),
        ({"direction": "down", "min_change": "10%"}, [900]),
    ],
)
def test_small_changes_and_those_the_other_way_are_left_out(setting, onsets):
    alarms = detect(steps(100, 105, 150, 125, length=300)[:1050], **setting).alarms
    assert [alarm.onset_index for alarm in alarms] == onsets


def test_a_ramp_is_raised_once_it_has_grown_enough():
    values = steps(100, length=2500) + 0.02 * (np.arange(2500) - 1000).clip(0)
    first, *revisions = Detector(min_change=8).update(values)
    assert (first.revision, first.kind, first.id) == (0, "trend", str(first.detected_index))
    assert first.detected_index == first.revised_index > 1400
    assert first.onset_index == pytest.approx(1000, abs=25)
    assert [(e.id, e.revision) for e in revisions] == [
        (first.id, n + 1) for n in range(len(revisions))
    ]


@pytest.mark.parametrize(("transitions", "orders"), [("any", {1}), ("adjacent", {0, 2})])
def test_adjacent_transitions_open_every_candidate_next_to_the_order_in_use(transitions, orders):
    detector = Detector(order_transitions=transitions)
    detector.update(autoregression(1, (800, [0.8])))
    restored = Detector.from_bytes(detector.to_bytes())
    restored.update(0.1)
    assert restored.order == 1
    assert restored.model().frontier[-1].order in orders


@pytest.mark.parametrize("setting", [{"direction": "down"}, {"min_change": 50}])
@pytest.mark.parametrize("seed", range(4))
def test_a_change_is_raised_if_any_channels_part_in_it_is_worth_it(setting, seed):
    errors, throughput = steps(10, 500, seed=seed) / 1000, 50 * steps(20, 10, seed=seed + 9)
    (alarm,) = detect(np.column_stack([errors, throughput]), **setting).alarms
    assert (alarm.channels[0].name, alarm.direction, alarm.onset_index) == ("1", "down", 300)
