"""How large an alarm is said to be, that a large change is never passed over, and its words."""

import numpy as np
import pytest

from henka import Detector, detect

INDEX = np.arange(2000)
TIMES = 1_767_571_200 + 60 * INDEX


def steady(shape=2000, seed=1):
    return np.random.default_rng(seed).normal(100, 1, shape)


def notable(*arguments, **settings):
    return [each for each in detect(*arguments, **settings).alarms if each.severity != "info"]


@pytest.mark.parametrize("width", [(), (3,)])
@pytest.mark.parametrize(("step", "severity"), [(1.5, "info"), (4.5, "warning"), (60, "critical")])
def test_severity_follows_the_size_of_a_step(step, severity, width):
    values = steady((2000, *width))
    values.reshape(2000, -1)[1000:, 0] += step
    (alarm,) = [each for each in detect(values).alarms if abs(each.onset_index - 1000) < 20]
    assert alarm.severity == severity


def test_a_step_is_smaller_in_a_stream_that_wanders():
    step, walk = 30 * (INDEX >= 1000), np.cumsum(steady(seed=2) - 100)
    (calm,), (restless,) = notable(steady() + step), notable(steady() + walk + step)
    assert restless.size < 0.7 * calm.size


@pytest.mark.parametrize("times", [None, TIMES], ids=["untimed", "timed"])
def test_noise_that_grows_tenfold_is_one_notable_rise_in_variance(times):
    right = 0
    for seed in range(10):
        alarms = notable((steady(seed=seed) - 100) * np.where(INDEX < 1000, 1, 10), times)
        right += [(each.kind, each.direction) for each in alarms] == [("variance", "up")]
    assert right >= 8


@pytest.mark.parametrize("seed", range(3))
def test_noise_that_triples_early_is_found(seed):
    alarms = detect((steady(400, seed) - 100) * np.where(INDEX[:400] < 270, 1, 3)).alarms
    assert [each.kind for each in alarms if abs(each.onset_index - 270) <= 20] == ["variance"]


def test_a_plain_step_at_the_ninth_value_is_found():
    assert [each.onset_index for each in detect(steady(15) + 10 * (INDEX[:15] >= 8)).alarms] == [8]


@pytest.mark.parametrize("seed", range(2))
def test_irregular_steps_are_no_season(seed):
    lengths = np.random.default_rng(seed).integers(120, 380, 20)
    values = np.repeat(5 * (np.arange(20) % 2), lengths) + steady(lengths.sum(), seed)
    onsets = np.array([each.onset_index for each in detect(values).alarms])
    assert [step for step in np.cumsum(lengths)[:-1] if np.abs(onsets - step).min() > 3] == []


def test_a_plain_step_in_a_seasonal_stream_is_one_notable_alarm():
    values = steady() + 20 * np.sin(2 * np.pi * INDEX / 48) - 40 * (INDEX >= 1500)
    assert detect(values[:1500]).period == pytest.approx(48, abs=0.1)
    (alarm,) = notable(values)
    assert (alarm.onset_index, alarm.kind, alarm.direction) == (1500, "level", "down")


def test_a_ramp_is_one_notable_alarm():
    (alarm,) = notable(steady() + np.clip(INDEX - 1000, 0, 100), TIMES)
    assert (alarm.kind, alarm.direction) == ("trend", "up")
    assert abs(alarm.onset_index - 1000) <= 5


@pytest.mark.parametrize("gap", ["missing values", "no rows"])
def test_an_outage_that_begins_in_a_gap_is_notable(gap):
    values = steady() * (INDEX < 1000)
    values[970:1000] = np.nan
    kept = INDEX if gap == "missing values" else ~np.isnan(values)
    assert [each.direction for each in notable(values[kept], TIMES[kept])] == ["down"]


@pytest.mark.parametrize("later", [6, 12, 40])
def test_a_small_step_does_not_swallow_the_outage_after_it(later):
    values = (steady() + 10 * (INDEX >= 1000)) * (1000 + later > INDEX)
    last = notable(values, TIMES)[-1]
    assert (last.onset_index, last.severity, last.direction) == (1000 + later, "critical", "down")


def test_slopes_go_by_time():
    times = TIMES[0] + np.cumsum(np.where(INDEX < 1000, 300, 900))
    values = (times - times[0]) / 3600 + 0.2 * steady()
    assert [each for each in detect(values, times).alarms if each.kind != "variance"] == []
    assert notable(values, times) == []


def test_a_slope_is_told_per_hour():
    (alarm,) = notable(steady() + 2 * np.maximum(INDEX - 1000, 0), TIMES)
    assert "from 0 to 120 per hour" in alarm.summary


def test_small_steps_add_up_to_min_change():
    onsets = [200, 330, 560, 800, 950, 1210, 1400, 1520, 1790]
    values = steady() - 100 + 100 * 1.08 ** np.searchsorted(onsets, INDEX, "right")
    alarms = detect(values, min_change="20%").alarms
    assert [each.onset_index for each in alarms] == onsets[::3]
    for alarm in alarms:
        assert alarm.after.level / alarm.before.level == pytest.approx(1.08**3, rel=0.02)
        assert "in 3 steps" in alarm.summary


def test_steps_at_regular_intervals_add_up_to_min_change_too():
    values = steady() - 100 + 100 * 1.08 ** (INDEX // 200)
    alarms = detect(values, min_change="20%").alarms
    assert [(each.kind, each.onset_index) for each in alarms] == [
        ("level", onset) for onset in (200, 800, 1400)
    ]


def test_a_small_step_takes_no_severity_from_a_spike_after_it():
    values = steady(seed=0) - 2 * (INDEX >= 1000)
    values[1012:1015] = 0
    assert [(each.kind, each.onset_index) for each in notable(values, TIMES)] == [("spike", 1012)]
    told = [(each.kind, each.severity) for each in detect(values, TIMES).alarms]
    assert told == [("level", "info"), ("spike", "critical")]


@pytest.mark.parametrize(("step", "size"), [(2.2, 6.8), (8, 20)])
def test_about_half_of_the_documented_steps_reach_each_severity(step, size):
    runs = [detect(steady(seed=seed) + step * (INDEX >= 1000)).alarms for seed in range(40)]
    assert 0.3 < np.mean([any(each.size >= size for each in alarms) for alarms in runs]) < 0.7


def test_a_figure_that_rests_on_five_values_is_revised():
    values = steady() + 6 * (INDEX >= 1000)
    values[1000:1005] += 1.5
    raised, *_, last = Detector().update(values[:1200])
    assert raised.after.level > 107
    assert (last.id, last.after.level) == (raised.id, pytest.approx(106, abs=0.5))
