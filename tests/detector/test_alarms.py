"""What alarms say, and when there are none."""

import numpy as np
import pytest

from benchmarks.scenarios import CHANGE, CHANGE_AT, KIND, QUIET, autoregression
from henka import Detector, detect
from henka.detection.reporting.summary import summarise
from henka.schema.alarms import Regime
from tests.series import steps

NOISE = np.random.default_rng(0).normal(size=2000)
AFTER = np.arange(2000) >= 1000


def test_ordinary_data_is_quiet():
    alarms = sum(
        len(detect(scenario(seed)[0]).alarms) for scenario in QUIET.values() for seed in range(5)
    )
    assert alarms / (5 * len(QUIET)) < 0.6  # per 10,000 points


@pytest.mark.parametrize(
    "values",
    [
        np.arange(3000.0),
        0.1 * np.arange(3000) + 7,
        np.where(np.arange(2000) == 900, 1e6, NOISE),
        np.where(np.arange(2000) % 400 > 300, np.nan, np.cumsum(NOISE)),
        np.full(100, np.nan),
        [1.0, 50.0, -3.0],
        [],
    ],
    ids=["counter", "line", "spike", "gaps", "nothing", "short", "empty"],
)
def test_shapes_that_are_no_change(values):
    assert detect(values).alarms == []


def test_a_constant_stream_shows_no_evidence_of_a_change():
    detector = Detector()
    detector.update(np.full(3000, 42.0))
    assert detector.evidence_bits < 12


def test_false_alarms_come_no_more_often_than_allowed_and_the_setting_matters():
    noise = np.random.default_rng(5).normal(size=300_000)
    assert 10 < len(detect(noise, false_alarm_every=1000).alarms) <= 300
    assert len(detect(noise).alarms) <= 6


@pytest.mark.parametrize("name", sorted(CHANGE.keys() - {"step_on_sine"}))
def test_changes_are_found_and_named(name):
    direction = {"variance_down": "down", "ar_flip": None, "ar_order": None}.get(name, "up")
    right = sum(
        (alarm.kind, alarm.direction) == (KIND[name], direction)
        and abs(alarm.onset_index - CHANGE_AT) < 50
        for seed in range(20)
        for alarm in detect(CHANGE[name](seed)[0]).alarms
    )
    assert right >= 15


@pytest.mark.parametrize(
    ("values", "figure", "before", "after"),
    [
        (100 + 5 * NOISE + 50 * AFTER, "level", 100, 150),
        (np.where(np.arange(2000) % 97 == 0, 1e4, 100 + NOISE - 20 * AFTER), "level", 100, 80),
        (10 + NOISE * np.where(AFTER, 12, 2), "spread", 2, 12),
        (np.where(AFTER, 0.2, NOISE), "spread", 1, 0),
        (NOISE + 0.5 * np.arange(2000) + 40 * AFTER, "level", 500, 540),
        (NOISE + np.cumsum(np.where(AFTER, -0.3, 0.1)), "slope", 0.1, -0.3),
        (np.where(np.arange(2000) % 4, np.nan, 10 + NOISE + 10 * AFTER), "level", 10, 20),
    ],
    ids=["step", "step among spikes", "spread", "frozen", "step on a slope", "turn", "sparse"],
)
def test_before_and_after_are_in_the_users_units(values, figure, before, after):
    (alarm,) = detect(values).alarms
    assert abs(alarm.onset_index - 1000) <= 3
    tolerance = 0.15 * abs(after - before)
    assert getattr(alarm.before, figure) == pytest.approx(before, abs=tolerance)
    assert getattr(alarm.after, figure) == pytest.approx(after, abs=tolerance)
    assert alarm.direction == ("up" if after > before else "down")


def test_a_change_is_described_even_when_almost_nothing_is_present():
    values = np.full(60_000, np.nan)
    values[::1000] = np.repeat([1.0, 9.0], 30)
    (alarm,) = detect(values).alarms
    assert 30_000 <= alarm.onset_index <= alarm.detected_index


def edited(values, *edits):
    values = np.array(values, float)
    for span, value in edits:
        values[span] = value
    return values


STEP = 100 + NOISE + 10 * AFTER
COUNTER = np.cumsum(np.random.default_rng(1).poisson(10, 2000))


@pytest.mark.parametrize(
    ("values", "opening", "onset"),
    [
        (edited(STEP, (np.s_[950:953], 5000)), "level rose from 100 to 110", 1000),
        (np.insert(STEP, 1000, [np.nan] * 5000), "level rose from 100 to 110", 6000),
        (np.repeat([1, np.nan, 2], [500, 3000, 400]), "level rose from 1 to 2", 3500),
        (edited(COUNTER - COUNTER[1000] * AFTER, (np.s_[997:1000], np.nan)), "level fell", 1000),
        (np.minimum(COUNTER, COUNTER[999]), "trend turned down", 1000),
    ],
    ids=["burst before", "long gap", "constant gap", "reset in a gap", "stalled counter"],
)
def test_the_account_survives_what_surrounds_the_change(values, opening, onset):
    events = Detector().update(values)
    assert {(event.id, event.onset_index) for event in events} == {(events[0].id, onset)}
    assert events[-1].summary.startswith(opening)


@pytest.mark.parametrize("length", [50, 500])
@pytest.mark.parametrize("levels", [[3, 5, 3, 8, 2, 6, 3, 10], [3, 5, 50, 3], [1, 0, 1]])
def test_every_step_of_a_gauge_without_noise_is_an_alarm(levels, length):
    alarms = detect(np.repeat(levels, length)).alarms
    assert [alarm.onset_index for alarm in alarms] == list(
        range(length, len(levels) * length, length)
    )
    assert [alarm.after.level for alarm in alarms] == levels[1:]


def test_a_step_that_comes_back_at_once_is_still_reported_as_a_step():
    for seed in range(20):
        values = steps(100, length=800, seed=seed)
        values[500:505] += 10
        alarm = next(alarm for alarm in detect(values).alarms if alarm.detected_index >= 500)
        assert (alarm.kind, alarm.after.level) == ("level", pytest.approx(110, abs=3))


def test_an_outage_is_two_alarms_that_each_describe_their_own_regime():
    values = steps(50, length=900)
    values[700:730] -= 40
    fall, rise = detect(values).alarms
    assert (fall.onset_index, fall.kind, round(fall.after.level)) == (700, "level", 10)
    assert (rise.onset_index, rise.reverses, round(rise.before.level)) == (730, fall.id, 10)
    assert rise.after.level == pytest.approx(50, abs=1)


@pytest.mark.parametrize("coefficients", [[], [0.8], [1.2, -0.5], [0.3, -0.4, 0.5]], ids=len)
def test_the_order_of_an_autoregression_is_reported_by_each_recursion(coefficients):
    detector = Detector()
    detector.update(autoregression(1, (2000, coefficients)))
    model = detector.model()
    assert detector.order == np.argmax(model.order_weights) == len(coefficients)
    assert min(model.frontier, key=lambda slot: slot.code_length).order == len(coefficients)
    assert len(coefficients) <= model.switching_order <= len(coefficients) + 1
    assert sum(model.order_weights) == pytest.approx(1)
    assert sum(slot.weight for slot in model.frontier) == pytest.approx(1)


def test_a_new_order_is_an_alarm_that_names_both():
    (alarm,) = detect(autoregression(1, (800, [0.8]), (800, [0.3, -0.4, 0.5]))).alarms
    assert alarm.summary.startswith("dynamics changed from order 1 to order 3 at index ")


@pytest.mark.parametrize(
    ("old", "new", "text"),
    [
        (102.3, 151.2, "rose from 102 to 151 (+48%)"),
        (1097.75, 849.97, "fell from 1,098 to 850 (-23%)"),
        (1e9, 1e9 + 3.14, "rose from 1,000,000,000 to 1,000,000,003.1"),
        (-0.0001, 3.0, "rose from 0 to 3"),
        (2e-9, 1e-9, "fell from 2e-09 to 1e-09 (-50%)"),
        (-5.0, -8.0, "fell from -5 to -8"),
    ],
)
def test_a_summary_shows_enough_digits_and_no_empty_percentage(old, new, text):
    before, after = (
        Regime(level=level, spread=1, slope=0, autocorrelation=0, order=0) for level in (old, new)
    )
    assert summarise("level", before, after, 7, None) == f"level {text} at index 7"


def test_a_slope_that_ends_at_a_step_is_not_carried_into_the_new_level():
    values = np.random.default_rng(1).normal(np.append(100 + 0.05 * np.arange(400), [20] * 300))
    alarm = detect(values).alarms[-1]
    assert (alarm.onset_index, alarm.before.slope) == (400, pytest.approx(0.05, abs=0.005))
    assert alarm.after.level == pytest.approx(20, abs=1)
