"""Repeating patterns, and real clocks."""

import numpy as np
import pytest

from benchmarks.scenarios import CHANGE, QUIET
from benchmarks.traffic import A_MONDAY, DAY, HOUR, traffic
from henka import Detector, Settings, detect
from henka.detection import snapshot
from henka.detection.pipeline import Pipeline
from henka.detection.rebuild import restructure
from henka.schema.alarms import last_revisions
from henka.schema.observations import make_rows
from tests.series import steps

NOISE = np.random.default_rng(0).normal(size=6000)
TIMES = A_MONDAY + 300.0 * np.arange(6000)
OFFICE_HOURS = 100 + 400 * (np.abs(np.arange(6000) % 288 - 156) < 54) + 5 * NOISE
YEAR = 365 * DAY


def after_day(day, alarms):
    return [a for a in alarms if a.detected_time.timestamp() > A_MONDAY + day * DAY]


@pytest.mark.parametrize("timed", [True, False])
def test_a_sharp_daily_pattern_is_quiet_from_its_fourth_day(timed):
    result = detect(OFFICE_HOURS, TIMES if timed else None)
    assert result.period == 288
    assert all(alarm.young and alarm.detected_index < 3 * 288 for alarm in result.alarms)
    assert ("too young to know a daily cycle" in result.alarms[0].summary) == timed
    assert len(detect(OFFICE_HOURS, TIMES, period="off").alarms) > len(result.alarms)


@pytest.mark.parametrize("period", [7, 24, 100.37, 1000])
def test_a_period_is_found_without_a_clock(period):
    values = NOISE + 10 * np.sin(2 * np.pi * np.arange(6000) / period) ** 3
    assert detect(values).period == pytest.approx(period, rel=2e-3)


@pytest.mark.parametrize("name", [name for name in QUIET if name != "daily_sine"])
def test_no_period_is_found_where_there_is_none(name):
    detector = Detector()
    for values, times in zip(
        np.split(QUIET[name](0)[0][:6000], 60), np.split(TIMES, 60), strict=True
    ):
        detector.update(values, times)
        assert detector.period is None


def test_two_like_incidents_make_no_season():
    values = NOISE[:3000] + 20 * np.isin(np.arange(3000) // 50, [20, 40])
    result = detect(values)
    assert [alarm.onset_index for alarm in result.alarms] == [1000, 1050, 2000, 2050]
    assert result.period is None


def test_an_outage_is_told_in_the_streams_units_against_what_was_expected():
    values = OFFICE_HOURS.copy()
    values[3020:3040] = 0
    fall, rise = after_day(3, detect(values, TIMES).alarms)
    assert (fall.onset_index, fall.kind, fall.direction, fall.after.level) == (
        3020,
        "level",
        "down",
        0,
    )
    assert fall.before.level == pytest.approx(500, abs=5)
    assert (rise.onset_index, rise.before.level) == (3040, 0)
    assert rise.after.level == pytest.approx(500, abs=5)


def test_a_sensor_that_freezes_in_its_cycle_alarms_then_and_when_it_recovers():
    values = NOISE[:5000] + 3 * np.sin(np.arange(5000) / 288 * 2 * np.pi)
    values[3000:3100] = values[3000]
    frozen, thawed = [alarm for alarm in detect(values).alarms if alarm.detected_index > 900]
    assert (frozen.onset_index, thawed.onset_index) == pytest.approx((3000, 3100), abs=8)
    assert frozen.after.spread == 0


def test_a_stream_is_young_until_it_could_know_its_day_and_then_its_week():
    stream, detector, seen = traffic(0, 18), Detector(), []
    cuts = stream.times.searchsorted(A_MONDAY + DAY * np.array([1, 4]))
    for values, times in zip(
        np.split(stream.values, cuts), np.split(stream.times, cuts), strict=True
    ):
        detector.update(values, times)
        seen.append((detector.period, detector.young))
    assert seen == [(None, True), (288, True), (2016, False)]


@pytest.mark.parametrize("step", [300, 60])
def test_learnt_traffic_is_quiet_through_daylight_saving_and_shows_an_outage(step):
    others = 0
    for seed in range(3):
        stream = traffic(seed, 36, step, clocks_change=27.1).scaled(33.5, 1, 0)
        alarms = after_day(21, detect(stream.values, stream.times).alarms)
        outage = after_day(33.5, alarms)[0]
        assert outage.onset_time.timestamp() == pytest.approx(A_MONDAY + 33.5 * DAY, abs=2 * step)
        assert outage.detected_index - outage.onset_index < 15
        others += len(alarms) - len(after_day(33.5, alarms))
    assert others <= 2


@pytest.mark.parametrize("shift", [-HOUR, HOUR])
def test_sharp_edges_may_move_by_an_hour(shift):
    local = (TIMES + shift * (np.arange(6000) > 2900)) % DAY
    values = 100 + 400 * (np.abs(local - 13 * HOUR) < 4.5 * HOUR) + 5 * NOISE
    assert after_day(3, detect(values, TIMES).alarms) == []


@pytest.mark.parametrize("gap", [5 * HOUR, 3.4 * DAY, 30 * YEAR + 7 * HOUR])
def test_jitter_and_gaps_keep_the_phase(gap):
    times = TIMES - 40 * YEAR + (np.arange(6000) >= 2000) * gap
    values = 100 + 400 * (np.abs(times % DAY - 13 * HOUR) < 4.51 * HOUR) + 5 * NOISE
    result = detect(values, times + np.random.default_rng(1).uniform(-30, 30, 6000))
    assert [alarm for alarm in result.alarms if alarm.detected_index > 3 * 288] == []
    assert result.period == pytest.approx(288, abs=0.01)


@pytest.mark.parametrize("width", [1, 5])
@pytest.mark.parametrize("shape", ["walk", "trend", "paused trend"])
@pytest.mark.parametrize("gap", [300, 10**6])
def test_a_gap_in_time_is_no_change(width, shape, gap):
    alarms = 0
    for seed in range(1, 6):
        noise = np.random.default_rng(seed).normal(size=(1600, width))
        ticks = np.arange(1600) + gap * (np.arange(1600) >= 1000)
        values = {
            "walk": np.cumsum(noise * np.sqrt(np.diff(ticks, prepend=-1))[:, None], axis=0),
            "trend": noise + 0.2 * ticks[:, None],
            "paused trend": noise + 0.2 * np.arange(1600)[:, None],
        }[shape]
        alarms += sum(a.detected_index >= 1000 for a in detect(values, 60.0 * ticks).alarms)
    assert alarms <= 1


def test_a_step_across_a_gap_is_still_a_change():
    (alarm,) = detect(
        steps(0, 5, length=600, seed=1), 60.0 * np.r_[:600, 10**6 : 10**6 + 600]
    ).alarms
    assert alarm.onset_index == 600


def test_irregular_events_go_by_index():
    values, times = (
        steps(0, 2, length=700),
        np.cumsum(np.random.default_rng(0).exponential(900, 1400)),
    )
    timed, untimed = detect(values, times).alarms, detect(values).alarms
    assert [(a.onset_index, a.detected_index) for a in timed] == [
        (a.onset_index, a.detected_index) for a in untimed
    ]
    assert timed


@pytest.mark.parametrize(("period", "timed"), [(288, False), (288, True), ("1d", True)])
def test_a_given_period_is_used_from_its_second_cycle_on(period, timed):
    detector = Detector(period=period)
    detector.update(NOISE[:500], TIMES[:500] if timed else None)
    assert (detector.period, detector.young) == (None, True)
    detector.update(NOISE[500:700], TIMES[500:700] if timed else None)
    assert (detector.period, detector.young) == (288, False)


def seasonal_channels(shift=0):
    random = np.random.default_rng(3)
    local = (TIMES + shift * (np.arange(6000) > 2900)) % DAY
    day = np.abs(local - 13 * HOUR) < 4.5 * HOUR
    return random.normal(size=(6000, 5)) + np.outer(day, [30, 10, 0, 0, -20])


@pytest.mark.parametrize("shift", [0, HOUR])
def test_seasonal_channels_are_quiet_and_pose_as_no_factor(shift):
    detector = Detector()
    assert after_day(3, detector.update(seasonal_channels(shift), TIMES)) == []
    assert detector.channel_periods == {"0": 288, "1": 288, "4": 288}
    assert (detector.period, detector.latent_dimension) == (288, 0)


@pytest.mark.parametrize(("channel", "before"), [(0, 30), (2, 0)])
def test_a_step_among_seasonal_channels_names_its_channel(channel, before):
    rows = seasonal_channels()
    rows[3020:, channel] += 6
    (alarm,) = after_day(3, detect(rows, TIMES).alarms)
    assert (alarm.channels[0].name, alarm.onset_index, alarm.kind) == (str(channel), 3020, "level")
    assert (alarm.before.level, alarm.after.level) == pytest.approx((before, before + 6), abs=1)


def test_a_factor_that_appears_among_seasonal_channels_is_found():
    rows = seasonal_channels()
    rows[4000:] += 1.5 * np.random.default_rng(4).normal(size=(2000, 1))
    (alarm,) = (a for a in after_day(3, detect(rows, TIMES).alarms) if a.severity != "info")
    assert (alarm.kind, alarm.after.latent_dimension) == ("latent_dimension", 1)


@pytest.mark.parametrize("step", [300, 20])
@pytest.mark.parametrize("settings", [{}, {"counter": True, "false_alarm_every": "1y"}])
def test_batches_and_restores_change_nothing_on_a_clock(step, settings):
    stream = traffic(1, 40 * step / 300 + 1, step, clocks_change=3.1).scaled(3.5, 1, 0)
    values = np.nancumsum(stream.values) + 0 * stream.values if settings else stream.values
    whole, restored, events = Detector(**settings), Pipeline.new(Settings(**settings)), []
    for part in np.array_split(rows := make_rows(values, stream.times), 70):
        stored = (
            snapshot.snapshot_of(restored),
            rows[: restored.count],
            restored.history.long.to_bytes(),
        )
        restored, was_rebuilt = snapshot.restore(*stored)
        events += restored.apply(part)
        assert not was_rebuilt
    assert events == whole.update(values, stream.times) != []
    assert snapshot.save(restored) == whole.to_bytes()
    assert whole.period


def test_a_rebuild_keeps_the_season_and_repeats_no_alarm():
    rows, old = (
        make_rows(OFFICE_HOURS - 60 * (np.arange(6000) >= 4000), TIMES),
        Pipeline.new(Settings()),
    )
    assert after_day(3, last_revisions(old.apply(rows[:4010])))
    new = restructure(old, Settings(max_order=2), 0, rows[:4010])
    assert (new.readings().period, new.apply(rows[4010:])) == (288, [])


def test_a_seasonal_state_stops_growing():
    stream, detector, sizes = traffic(0, 60, 120), Detector(), []
    for part in np.array_split(np.arange(len(stream.values)), 12):
        detector.update(stream.values[part], stream.times[part])
        sizes.append(len(detector.to_bytes()))
    assert max(sizes[7:]) < 1.01 * sizes[6]


HOURS = np.arange(3000)
HOURLY = A_MONDAY + 3600.0 * HOURS
DAILY = 100 + 30 * np.sin(2 * np.pi * HOURS / 24)


def later_alarms(make, times=HOURLY, first=500, **settings):
    """For each of eight seeds, those of `make(noise)`."""
    noises = (np.random.default_rng(seed).normal(size=len(times)) for seed in range(8))
    runs = (detect(make(noise), times, **settings).alarms for noise in noises)
    return [[alarm for alarm in run if alarm.detected_index >= first] for run in runs]


@pytest.mark.parametrize("spike", [300, 1e4, 1e50])
def test_a_spike_in_a_season_is_one_alarm_and_spoils_nothing(spike):
    runs = later_alarms(
        lambda noise: np.where(HOURS == 1500, spike, DAILY + 3 * noise) - 20 * (HOURS >= 2800)
    )
    found = [[(alarm.onset_index, alarm.end_index) for alarm in run] for run in runs]
    assert found == [[(1500, 1501), (2800, None)]] * 8


@pytest.mark.parametrize("gain", [0, 2])
def test_a_pattern_that_grows_or_stops_is_told_by_its_size(gain):
    swing = (DAILY - 100) * np.where(HOURS >= 2000, gain, 1)
    for first, *_ in later_alarms(lambda noise: 100 + swing + 3 * noise, min_change=10):
        assert (first.kind, first.direction) == ("variance", "up" if gain else "down")
        assert (first.before.spread, first.after.spread) == pytest.approx((21, 21 * gain), abs=4)


def test_a_ramp_in_a_season_is_raised_once_it_is_large():
    ramp = 0.05 * (HOURS - 1000).clip(0)
    runs = later_alarms(lambda noise: DAILY + noise + ramp, min_change=20, direction="up")
    assert sum(len(run) == 1 for run in runs) >= 7


@pytest.mark.parametrize("shift", [-1, 1])
def test_daylight_saving_is_seen_in_a_fast_streams_first_minutes(shift):
    times = A_MONDAY + np.arange(0, 13 * DAY, 60.0)
    days = (times - A_MONDAY) / DAY
    shape = 100 + 60 * ((days + shift * (days > 9.08) / 24) % 1 > 0.4)
    assert sum(map(len, later_alarms(lambda noise: shape + 3 * noise, times, 4 * 1440))) <= 1


def test_a_season_that_begins_later_is_soon_learnt():
    runs = later_alarms(lambda noise: 100 + 60 * (HOURS > 2000) * (HOURS % 24 > 12) + 3 * noise)
    assert max(alarm.detected_index for run in runs for alarm in run) < 2000 + 10 * 24


@pytest.mark.parametrize(("gap", "paused"), [(100_011, False), (500, True)])
def test_a_cycle_off_the_calendar_finds_its_phase_after_a_gap(gap, paused):
    ticks = HOURS + gap * (HOURS >= 2000)
    shape = 30 * np.sin(2 * np.pi * (HOURS if paused else ticks) / 37.3)
    assert (
        sum(map(len, later_alarms(lambda noise: shape + 3 * noise, A_MONDAY + 400.0 * ticks))) <= 2
    )


def test_a_long_outage_is_two_alarms():
    runs = later_alarms(
        lambda noise: np.where((HOURS >= 2000) & (HOURS < 2200), 0, DAILY + 3 * noise)
    )
    assert [[alarm.onset_index for alarm in run] for run in runs] == [[2000, 2200]] * 8


def test_a_seasonal_channel_that_dies_is_a_fall_and_no_factor():
    def rows(noise):
        return np.column_stack([(DAILY + 3 * noise) * (HOURS < 2000), 2 * DAILY + 3 * noise[::-1]])

    assert [[(a.kind, a.after.level) for a in run] for run in later_alarms(rows)] == [
        [("level", 0)]
    ] * 8


def test_a_short_dip_keeps_its_size_when_it_is_reviewed():
    fading = 12 * np.exp(-(((HOURS - 2000).clip(0) / 8) ** 4)) * (HOURS >= 2000)
    for first, *_ in later_alarms(
        lambda noise: DAILY + noise - fading, direction="down", spikes="off"
    ):
        assert (first.kind, first.direction, first.onset_index) == ("level", "down", 2000)
        assert first.before.level - first.after.level > 6  # of 12 at its deepest


@pytest.mark.parametrize("seed", range(5))
def test_the_end_of_a_short_outage_is_a_rise_from_its_level_through_every_revision(seed):
    random, index = np.random.default_rng(seed), np.arange(1900)
    rates = (1500 - 1000 * np.cos(2 * np.pi * index / 96)) * random.normal(1, 0.03, 1900)
    rates[1676:1686] *= 0.02
    events = Detector(spikes="off").update(random.poisson(rates), 900 * index)
    ends = [event for event in events if event.detected_index >= 1686]
    assert {(e.onset_index, e.kind, e.direction) for e in ends} == {(1686, "level", "up")}
    assert all(0 < event.before.level < 150 for event in ends)


@pytest.mark.parametrize("seed", [4, 14, 15, 24])
def test_a_period_from_three_cycles_is_refined_and_hides_no_step(seed):
    values, detector = CHANGE["step_on_sine"](seed)[0], Detector()
    detector.update(values[:1000])
    assert detector.period == pytest.approx(288, abs=1)
    assert detector.update(values[1000:1030])


def test_a_new_shape_at_the_same_level_is_most_often_a_change_of_variance():
    """Its first values lie to one side, so some runs take it for a level."""
    phase, kinds = 2 * np.pi * np.arange(2400) / 48, []
    shape = 20 * np.sin(phase) + 5 * np.sin(3 * phase) * (np.arange(2400) >= 2016)
    for seed in range(40):
        alarms = detect(shape + np.random.default_rng(seed).normal(size=2400)).alarms
        kinds.append(next((e.kind, e.direction) for e in alarms if e.detected_index >= 2016))
    assert kinds.count(("variance", "up")) > 20


@pytest.mark.parametrize("step", [15, 60, 300, 3600])
@pytest.mark.parametrize("seed", range(3))
def test_two_weeks_of_history_are_enough_to_know_the_week(step, seed):
    random = np.random.default_rng(seed)
    times = 1_700_000_000 + random.integers(7 * 86_400) + np.arange(0, 21 * 86_400, step)
    days, detector, known = times / 86_400, Detector(), 14 * 86_400 // step + 1
    values = (200 + 80 * np.sin(2 * np.pi * days)) * np.where(days % 7 >= 5, 0.6, 1)
    values += random.normal(0, 4, len(times))
    detector.update(values[:known], times[:known])
    assert (detector.period, detector.young) == (7 * 86_400 / step, False)
    assert {each.severity for each in detector.update(values[known:], times[known:])} <= {"info"}
