"""A stream's habits are not news, and they excuse no outage."""

import numpy as np
import pytest

from benchmarks.field.cases import month_end_hourly, obvious
from benchmarks.scenarios import QUIET
from henka import Detector, detect

DAY = 86_400


def clock(count, step=60):
    return 1_767_571_200 + step * np.arange(count)


def spells(random, count, off, on):
    """Return 0s and 1s that alternate in spells, with lengths in the given ranges."""
    lengths = np.column_stack([random.integers(*off, count), random.integers(*on, count)])
    return np.repeat(np.arange(2 * count) % 2, lengths.ravel())[:count].astype(float)


def sawtooth(random):
    heap = [300.0]
    while len(heap) < 5000:
        used = heap[-1] + random.gamma(4, 2.5)
        heap.append(used if used < 900 else random.normal(300, 10))
    return np.array(heap), clock(5000)


def duty_cycle(random):
    return random.normal(10 + 50 * spells(random, 5000, (20, 60), (10, 30))), clock(5000)


def two_modes(random):
    return random.normal(100 + 20 * (random.random(2000) < 0.3)), None


def held_gauge(random):
    return np.repeat(random.normal(100, 5, 1250), 4), clock(5000, 15)


def month_ends(random):
    times = clock(1460, DAY)
    days = times.astype("datetime64[s]").astype("datetime64[D]")
    is_end = (days + np.timedelta64(3, "D")).astype("datetime64[M]") != days.astype("datetime64[M]")
    return np.where(is_end, 3, 1) * random.normal(1000, 40, len(times)), times


def nightly_job(random):
    index = np.arange(5000)
    return random.normal(10 + 60 * (index % 288 // 6 == 12)), clock(5000, 300)


HABITS = [sawtooth, duty_cycle, two_modes, held_gauge, month_ends, nightly_job]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("habit", HABITS)
def test_a_habit_is_quiet_once_it_is_known(habit, seed):
    values, times = habit(np.random.default_rng(seed))
    late = [each for each in detect(values, times).alarms if each.detected_index > len(values) / 2]
    assert [each for each in late if each.severity != "info"] == []
    assert len(late) <= 4


@pytest.mark.parametrize("habit", HABITS)
def test_a_habit_does_not_hide_a_move_far_beyond_it(habit):
    values, times = habit(np.random.default_rng(0))
    onset = len(values) - 200
    values[onset:] += 5 * np.ptp(values)
    alarms = detect(values, times).alarms
    assert any(abs(each.onset_index - onset) <= 3 and each.severity != "info" for each in alarms)


@pytest.mark.parametrize("seed", range(4))
def test_flapping_is_one_alarm_when_it_starts(seed):
    down = np.append(np.zeros(2000), spells(np.random.default_rng(seed), 1000, (5, 40), (1, 10)))
    alarms = detect(1 - down, clock(3000)).alarms
    assert [each.onset_index for each in alarms if each.severity != "info"] == [down.argmax()]


def test_flapping_that_ends_in_an_outage_pages_again():
    values = np.concatenate([np.ones(1000), np.arange(200) % 20 >= 2, np.zeros(300)])
    flapping, outage = detect(values, clock(1500)).alarms
    assert flapping.summary.startswith("started flapping between 1 and 0")
    assert (outage.onset_index, outage.kind, outage.severity) == (1200, "level", "critical")


@pytest.mark.parametrize(("first_length", "respite"), [(1, 20), (30, 20), (30, 40), (30, 100)])
def test_a_lasting_outage_soon_after_another_pages_within_an_hour(first_length, respite):
    levels = np.repeat([100, 0, 100, 0], [1000, first_length, respite, 900])
    onset = 1000 + first_length + respite
    events = Detector().update(np.random.default_rng(0).normal(levels), clock(len(levels)))
    pages = [e.revised_index for e in events if e.onset_index == onset and e.severity != "info"]
    assert pages
    assert pages[0] - onset <= 60


def pages(values, times, since):
    alarms = detect(values, times).alarms
    return [a for a in alarms if a.detected_index >= since and a.severity != "info"]


@pytest.mark.parametrize("seed", range(2))
def test_a_sawtooth_does_not_hide_a_rise_of_its_floor(seed):
    values, times = sawtooth(np.random.default_rng(seed))
    values[3000:] += 200
    (alarm,) = pages(values, times, since=2500)
    assert (alarm.kind, alarm.direction) == ("level", "up")
    assert abs(alarm.onset_index - 3000) <= 60


def test_one_unusual_month_end_does_not_break_the_schedule():
    values, times, *_ = month_end_hourly(seed=4)
    assert pages(values, times, since=5000) == []


def test_a_count_of_errors_pages_for_a_burst_beyond_its_earlier_ones():
    errors = np.zeros(6000)
    errors[[1000, 1700, 2900, 3500, 4400, 5500]] = 9, 3, 4, 3, 2, 40
    assert [a.onset_index for a in pages(errors, clock(6000), since=4000)] == [5500]


def test_failed_scrapes_on_other_days_excuse_no_outage():
    up = np.ones(6000)
    up[[1000, 1700, 2900, 3500, 5500, 5501, 5502]] = 0
    assert [a.onset_index for a in pages(up, clock(6000), since=4000)] == [5500]


@pytest.mark.parametrize("seed", range(4))
def test_a_young_smooth_stream_is_not_taken_for_a_walk_that_jumps(seed):
    values = obvious(QUIET["windowed_rate"](seed)[0], 100, "step")
    assert 100 in [alarm.onset_index for alarm in detect(values).alarms]


@pytest.mark.parametrize(("jump", "is_raised"), [(16, False), (200, True)])
def test_a_heavy_tailed_walk_excuses_only_its_usual_jumps(jump, is_raised):
    values = QUIET["heavy_walk"](1)[0][:3100] + jump * (np.arange(3100) >= 3000)
    assert (3000 in [alarm.onset_index for alarm in detect(values).alarms]) == is_raised
