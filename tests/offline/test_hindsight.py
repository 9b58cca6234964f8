"""What a whole series shows that a live detector cannot know: its last rows, and its runs."""

import numpy as np
import pandas as pd
import pytest

import henka
from benchmarks.regressions import PLANTED, Scenario, henka_changes, score
from henka.offline.steps import _scores

COMMITS = Scenario(metrics=10).make(0)[0].index


def runs(*changes, seed=0, count=200):
    """Make noise of 2% about 100, with changes given as a slice and how far it moves."""
    values = np.random.default_rng(seed).normal(100, 2, count)
    for rows, move in changes:
        values[rows] += move
    return pd.Series(values, COMMITS[:count])


def found(series, **settings):
    alarms = henka.detect(series, **settings).alarms
    return [(each.onset_index, each.direction, each.unconfirmed) for each in alarms]


def test_contrasts_equal_their_definition():
    x, at = np.random.default_rng(0).normal(size=60), np.arange(1, 60)
    sides = [(x[:i][-32:], x[i:][:16]) for i in at]
    plain = [abs(b.mean() - a.mean()) / np.sqrt(1 / len(a) + 1 / len(b)) for a, b in sides]
    assert _scores(x, at, 16, 32) == pytest.approx(plain)


@pytest.mark.parametrize("seed", range(3))
def test_planted_regressions_are_found_at_their_commits(seed):
    frame, planted = Scenario(sizes=(0.3, 1.0)).make(seed)
    exact, _, others = score(henka_changes(frame), planted)
    assert (exact, others <= 2) == (PLANTED, True)


@pytest.mark.parametrize("count", [20, 200])
@pytest.mark.parametrize("age", [1, 2, 3, 4])
def test_a_departure_in_the_last_rows_is_unconfirmed_and_an_old_outlier_is_nothing(count, age):
    series = runs((8, 40), (slice(-age, None), 40), count=count)
    (alarm,) = henka.detect(series).alarms
    assert (alarm.onset_label, alarm.detected_label) == (series.index[-age], series.index[-1])
    assert (alarm.unconfirmed, alarm.severity != "info") == (True, True)
    assert alarm.summary.endswith(f"at {series.index[-age]}; unconfirmed")
    assert found(series, spikes="off") == found(series, direction="down") == []
    assert found(series, min_change="60%") == []


@pytest.mark.parametrize("rows", [-2, slice(-3, -1), slice(-4, -1), slice(-9, -6), slice(50, 53)])
def test_a_burst_that_is_over_is_no_alarm(rows):
    assert found(runs((rows, 30))) == []


@pytest.mark.parametrize("last", [(30, 70), (30, 30, 70), (30, 0, 30), (30, 0, 0, 30)])
def test_the_newest_regression_is_dated_by_itself_though_another_came_just_before(last):
    for seed in range(10):
        alarms = found(runs((slice(-len(last), None), last), seed=seed, count=40))
        assert alarms[-1] == (39, "up", True)


def test_an_improvement_in_one_channel_hides_no_regression_in_another():
    frame = pd.DataFrame({"a": runs((-1, -60), seed=1), "b": runs((-1, 30), seed=2)})
    assert [each.channels[0].name for each in henka.detect(frame, direction="up").alarms] == ["b"]


def test_a_coarse_timers_flicker_is_no_step():
    flickers = np.round(np.random.default_rng(0).normal(5, 0.3, (200, 300)))
    alarms = henka.detect_each(pd.DataFrame(flickers, COMMITS)).alarms
    assert sum(each.id.split("-")[1].startswith("step") for each in alarms) == 0


def test_a_last_outlier_like_many_before_is_no_alarm():
    assert found(runs(([10, 47, 90, 101, 160, 199], 25))) == []


def test_a_fix_is_info_but_an_improvement_that_is_lost_is_a_regression():
    regression, fix = henka.detect(runs((slice(150, -1), 30))).alarms
    assert (fix.reverses, fix.severity, fix.unconfirmed) == (regression.id, "info", True)
    for end in 190, 199:
        (lost,) = henka.detect(runs((slice(100, end), -30)), direction="up").alarms
        assert (lost.onset_index, lost.severity != "info") == (end, True)


def test_a_constant_benchmark_alarms_at_its_first_move():
    series = pd.Series(5120.0, COMMITS)
    assert found(series) == []
    series.iloc[-1] += 8
    assert found(series) == [(199, "up", True)]


def test_a_young_history_has_its_step_found():
    hits = [found(runs((slice(17, None), 7), seed=seed, count=40)) for seed in range(40)]
    assert sum(len(each) == 1 and abs(each[0][0] - 17) <= 1 for each in hits) >= 38


@pytest.mark.parametrize("shape", ["walk", "drift", "two modes", "autoregressive"])
def test_hindsight_adds_next_to_nothing_on_runs_that_wander(shape):
    random, added = np.random.default_rng(0), 0
    for _ in range(100):
        noise = random.normal(size=200)
        values = {
            "walk": noise.cumsum(),
            "drift": noise + 0.05 * np.arange(200),
            "two modes": noise + 12 * (random.random(200) < 0.3),
            "autoregressive": np.convolve(noise, 0.8 ** np.arange(30))[:200],
        }[shape]
        added += len(found(pd.Series(values, COMMITS))) - len(henka.detect(values).alarms)
    assert added <= 3


def test_any_table_has_its_last_rows_judged_but_one_series_stays_as_live():
    values = runs((50, 40), (slice(-2, None), 40)).to_numpy()
    assert henka.detect(values).alarms == []
    (alarm,) = henka.detect_each({"v": values}).alarms
    assert (alarm.onset_index, alarm.kind, alarm.end_index, alarm.unconfirmed) == (
        198,
        "spike",
        None,
        True,
    )
    timed = henka.detect_each({"v": values}, 1.7e9 + 60 * np.arange(200)).alarms
    assert [(each.onset_index, each.unconfirmed) for each in timed] == [(50, False), (198, True)]
    assert {"unconfirmed", "onset_label"}.isdisjoint(timed[0].model_dump())


def test_channels_along_commits_have_their_last_rows_judged():
    frame = pd.DataFrame({"a": runs(seed=1), "b": runs((-1, 40), seed=2)})
    (alarm,) = henka.detect(frame).alarms
    assert (alarm.channels[0].name, alarm.onset_label) == ("b", COMMITS[-1])


def test_different_commits_make_different_incidents():
    onsets = {"a": 100, "b": 100, "c": 102}
    frame = pd.DataFrame(
        {k: runs((slice(i, None), 30), seed=i + ord(k)) for k, i in onsets.items()}
    )
    assert [each.stream_count for each in henka.detect_each(frame).incidents] == [2, 1]
