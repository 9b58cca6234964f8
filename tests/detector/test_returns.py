"""A return to normal is reported promptly, names what it reverses, and pages nobody."""

import numpy as np
import pytest

from henka import Detector, detect

INDEX = np.arange(1500)
OUT = (INDEX >= 1000) & (INDEX < 1100)


def clock(count=1500, step=60):
    return 1_767_571_200 + step * np.arange(count)


def steady(*width, seed=1):
    return np.random.default_rng(seed).normal(100, 1, (len(INDEX), *width))


def notable(*arguments, **settings):
    return [each for each in detect(*arguments, **settings).alarms if each.severity != "info"]


@pytest.mark.parametrize("times", [None, clock()], ids=["untimed", "timed"])
@pytest.mark.parametrize("width", [(), (3,)])
def test_a_recovery_reverses_its_outage(times, width):
    values = steady(*width)
    values[OUT] = 0
    down, up = detect(values, times).alarms
    assert (down.onset_index, down.severity, down.reverses) == (1000, "critical", None)
    assert (up.onset_index, up.severity, up.reverses) == (1100, "info", down.id)
    assert up.detected_index <= 1105


def test_a_counters_recovery_reverses_its_stall():
    down, up = detect(np.cumsum(60 * steady() * ~OUT), clock(), counter=True).alarms
    assert (up.onset_index, up.severity, up.reverses) == (1100, "info", down.id)


def test_noise_that_calms_down_again_is_a_return():
    louder, calmer = detect((steady(seed=0) - 100) * np.where(OUT, 10, 1)).alarms
    assert (calmer.kind, calmer.severity, calmer.reverses) == ("variance", "info", louder.id)


def test_an_up_gauge_reports_each_outage_and_recovery_after_a_failed_scrape():
    lengths = [1150, 1, 120, 29, 300, 60, 3000]
    values = np.repeat([1.0, 0, 1, 0, 1, 0, 1], lengths)
    _, *alarms = detect(values, clock(len(values), 15)).alarms
    assert [each.onset_index for each in alarms] == np.cumsum(lengths)[2:-1].tolist()
    assert all(each.detected_index - each.onset_index <= 5 for each in alarms)
    assert [each.severity != "info" for each in alarms] == [True, False, True, False]
    assert [each.reverses for each in alarms] == [None, alarms[0].id, None, alarms[2].id]


@pytest.mark.parametrize("length", [1, 6, 29, 400])
def test_a_constant_never_moves_from_0_to_0(length):
    values = np.repeat([1.0, 0, 1], [1000, length, 3000])
    events = Detector().update(values, clock(len(values)))
    assert {event.kind for event in events} <= {"spike", "level"}
    assert {abs(round(e.after.level - e.before.level, 6)) for e in events} == {1}


def test_a_fall_far_past_the_old_level_is_no_return():
    values = (steady() + 100 * OUT) * (INDEX < 1100)
    assert [(each.onset_index, each.reverses) for each in notable(values, clock())] == [
        (1000, None),
        (1100, None),
    ]


def test_a_fall_to_zero_after_a_large_rise_is_no_return():
    values = (steady() + 400 * OUT) * (INDEX < 1100)
    assert [each.onset_index for each in notable(values, clock())] == [1000, 1100]


@pytest.mark.parametrize("length", [5, 8, 14, 30])
def test_a_drop_is_never_revised_into_its_recovery(length):
    values = steady() - 100 * ((INDEX >= 1000) & (1000 + length > INDEX))
    events = [event for event in Detector().update(values) if event.id == "1004"]
    assert {(event.kind, event.direction) for event in events} == {("level", "down")}


@pytest.mark.parametrize("length", [5, 8, 14])
def test_the_return_from_a_short_pulse_gives_the_true_level(length):
    values = steady(seed=0) - 100 * ((INDEX >= 1000) & (1000 + length > INDEX))
    _, up, *_ = detect(values).alarms
    assert up.after.level == pytest.approx(100, abs=2)


@pytest.mark.parametrize(
    "shares",
    [[1.05] * 3, [0.5] * 60, np.arange(30) / 30],
    ids=["overshoot", "two stages", "ramp"],
)
def test_a_recovery_that_is_no_clean_step_does_not_page(shares):
    values = steady() - 100 * OUT
    values[1100 : 1100 + len(shares)] += 100 * (np.array(shares) - 1)
    assert [each.onset_index for each in notable(values, clock())] == [1000]


def test_the_recovery_from_a_long_outage_of_a_young_stream_does_not_page():
    values = np.repeat([1.0, 0, 1], [100, 300, 300])
    down, up = detect(values, clock(700)).alarms
    assert (up.severity, up.reverses) == ("info", down.id)


@pytest.mark.parametrize("onset", [6100, 6175, 6250, 6325])
def test_an_outage_of_a_seasonal_stream_pages_once(onset):
    index = np.arange(7000)
    values = np.random.default_rng(0).normal(500 + 400 * np.sin(2 * np.pi * index / 288), 5)
    values[onset : onset + 40] = 0
    alarms = notable(values, clock(7000, 300))
    assert [each.onset_index for each in alarms if each.detected_index > 5000] == [onset]


@pytest.mark.parametrize("noise", [0, 0.02])
@pytest.mark.parametrize(("outage", "respite"), [(60, 5), (60, 7), (200, 7)])
def test_a_relapse_just_after_a_return_pages_at_once_and_is_undone(outage, respite, noise):
    levels, relapse = (
        np.repeat([1, 0, 1, 0, 1], [700, outage, respite, 100, 50]),
        700 + outage + respite,
    )
    values = np.random.default_rng(0).normal(levels, noise)
    *_, down, up = detect(values, 1.7e9 + 60 * np.arange(len(values))).alarms
    assert (down.onset_index, down.detected_index, down.severity) == (
        relapse,
        relapse + 4,
        "critical",
    )
    assert (up.reverses, up.severity) == (down.id, "info")


def test_a_return_names_its_own_departure_and_not_one_that_faded_long_before():
    index = np.arange(6000)
    values = np.random.default_rng(0).normal(100, 1, len(index))
    values[3000:] -= 12 * np.exp(-index[:3000] / 150)
    values[5700:5800] -= 14
    *_, down, up = detect(values, clock(len(index))).alarms
    assert (down.onset_index, up.reverses, up.also_reverses) == (5700, down.id, [])


def test_a_return_ends_each_stage_of_a_failure():
    values = steady() + 50 * ((INDEX >= 900) & (INDEX < 1100)) + 60 * OUT
    first, second, back = detect(values, clock()).alarms
    assert (back.reverses, back.also_reverses) == (first.id, [second.id])


def test_a_fall_that_stops_clearly_short_of_the_old_level_reverses_nothing():
    values = steady() + 45 * OUT + 10 * ((INDEX >= 1100) & (INDEX < 1300))
    up, part, back = detect(values, clock()).alarms
    assert [(each.severity, each.reverses) for each in (part, back)] == [
        ("info", None),
        ("info", up.id),
    ]


@pytest.mark.parametrize("seed", range(3))
def test_calmer_noise_does_not_reverse_a_level_that_is_still_away(seed):
    values = steady(seed=seed) + 40 * (INDEX >= 1000) + 5 * (steady(seed=9) - 100) * OUT
    up, *later = detect(values, clock()).alarms
    assert (up.kind, later[-1].kind) == ("level", "variance")
    assert {(each.severity, each.reverses) for each in later} == {("info", None)}


@pytest.mark.parametrize("seed", range(3))
def test_a_jump_that_climbs_on_is_dated_by_the_jump(seed):
    values = steady(seed=seed) + (15 + 0.5 * (INDEX - 1000)) * ((INDEX >= 1000) & (INDEX < 1150))
    up, back = detect(values, clock()).alarms
    assert (up.onset_index, back.reverses) == (1000, up.id)


def test_an_outage_is_not_taken_for_the_return_of_a_dip_that_growth_has_left_behind():
    since = INDEX - 1000
    values = steady(seed=0) + 0.1 * INDEX - 15 * np.exp(-np.abs(since) / 30) * (since >= 0)
    values[1400:] -= 30
    assert notable(values, clock())[-1].onset_index == 1400


@pytest.mark.parametrize("seed", range(3))
def test_a_gradual_return_is_complete_before_its_third_revisit(seed):
    factor = 1 + 2 * OUT + 2 * np.exp(-np.abs(INDEX - 1100) / 15) * (INDEX >= 1100)
    up, *later = Detector().update(np.random.default_rng(seed).poisson(400 * factor), clock())
    assert next(each for each in later if each.reverses == up.id).revised_index < 1200


@pytest.mark.parametrize("unit", [1e-6, 1, 3])
def test_a_constant_that_returns_to_nine_tenths_is_back_in_any_unit(unit):
    down, up = detect(unit * np.repeat([10.0, 0, 9], [1000, 100, 400]), clock()).alarms
    assert up.reverses == down.id


def test_a_return_may_stop_short_by_less_than_min_change():
    values = steady() + 50 * OUT + 12 * (INDEX >= 1100)
    (_, short), (up, back) = (detect(values, min_change=least).alarms for least in (0, "20%"))
    assert (short.reverses, back.reverses) == (None, up.id)


def test_a_return_names_the_newer_of_two_recent_departures_first():
    since = INDEX - 520
    values = steady(seed=0) - 12 * np.exp(-np.abs(since) / 150) * (since >= 0) - 14 * OUT
    dip, *_, down, up = detect(values, clock()).alarms
    assert (up.reverses, up.also_reverses) == (down.id, [dip.id])
