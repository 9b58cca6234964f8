"""An alarm of several channels names those that moved, and is over only when all are back."""

import numpy as np
import pytest

from henka import Detector, detect
from henka.schema.alarms import reversed_ids
from tests.series import TIMES, moved

pytestmark = pytest.mark.parametrize("width", [3, 20], ids=["tracked", "wide"])


def names(alarm):
    return [int(each.name) for each in alarm.channels]


@pytest.mark.parametrize("times", [None, TIMES], ids=["untimed", "timed"])
@pytest.mark.parametrize(("larger", "smaller"), [(0, 1), (1, 0)])
def test_of_two_channels_that_step_together_the_larger_leads(width, times, larger, smaller):
    rows = moved(width, (larger, 1000, None, -30), (smaller, 1000, None, 6))
    (alarm,) = detect(rows, times).alarms
    assert (names(alarm), alarm.after.level) == ([larger, smaller], pytest.approx(70, abs=1))


def test_channels_that_are_only_correlated_with_one_that_steps_are_not_named(width):
    (alarm,) = detect(moved(width, (2, 1000, None, 12), shared=2)).alarms
    assert names(alarm) == [2]


def test_a_small_spike_names_no_channel_for_its_noise(width):
    (alarm,) = detect(moved(width, (2, 1000, 1001, 11)), TIMES).alarms
    assert (alarm.kind, names(alarm)) == ("spike", [2])


def test_a_revision_names_a_channel_that_follows_too_soon_for_an_alarm_of_its_own(width):
    events = Detector().update(moved(width, (0, 1000, None, -8), (1, 1008, None, 30)))
    assert {each.id for each in events} == {"1004"}
    assert (names(events[0]), names(events[-1])) == ([0], [0, 1])


def test_a_lone_outlier_does_not_take_the_lead_from_a_step(width):
    (alarm,) = detect(moved(width, (0, 1000, None, -8), (1, 1002, 1003, 50))).alarms
    assert names(alarm)[0] == 0


@pytest.mark.parametrize(("lasting", "short"), [(-30, -10), (-10, -30)])
def test_a_change_is_no_spike_while_one_of_its_channels_stays_away(width, lasting, short):
    rows = moved(width, (0, 1000, None, lasting), (1, 1000, 1008, short))
    change, *others = detect(rows, TIMES).alarms
    assert (change.kind, change.end_index) == ("level", None)
    assert all((each.severity, each.reverses) == ("info", None) for each in others)


def test_a_change_is_reversed_by_the_last_of_its_channels_to_return(width):
    change, first, last = detect(moved(width, (0, 1000, 1200, -10), (1, 1000, 1100, -30))).alarms
    assert (names(first), first.severity, first.reverses) == ([1], "info", None)
    assert (names(last), last.severity, last.reverses) == ([0], "info", change.id)


def test_a_channel_with_missing_values_still_leads(width):
    rows = moved(width, (0, 1000, None, -30), (1, 1000, None, 8))
    rows[1001::3, 0] = np.nan
    (alarm,) = detect(rows).alarms
    assert names(alarm) == [0, 1]


def test_when_very_many_channels_step_as_many_as_fit_are_named(width):
    (alarm,) = detect(moved(60 + width, (slice(None), 1000, None, 20))).alarms
    assert len(alarm.channels) == 16


def test_staggered_steps_are_not_taken_for_a_factor(width):
    rows = moved(width, (0, 1000, None, 15), (1, 1020, None, 30), (2, 1020, None, -30))
    result = detect(rows)
    assert ([each.kind for each in result.alarms], result.latent_dimension) == (["level"], 0)


def test_a_channel_that_followed_must_be_back_too(width):
    change, first, last = detect(moved(width, (0, 1000, 1100, 30), (1, 1020, 1200, 30))).alarms
    assert (first.severity, first.reverses) == ("info", None)
    assert (last.severity, last.reverses) == ("info", change.id)


@pytest.mark.parametrize("seed", range(4))
def test_a_channel_that_took_a_small_step_must_be_back_too(width, seed):
    rows = moved(width, (0, 1000, 1150, 15), (1, 1000, None, 5), seed=seed)
    change, back = detect(rows).alarms
    assert (names(change), back.reverses) == ([0, 1], None)


def test_a_channel_that_is_half_way_back_is_still_away(width):
    rows = moved(width, (0, 1000, 1100, 30), (1, 1000, None, 15), (1, 1000, 1100, 15))
    _, back = detect(rows).alarms
    assert (back.severity, back.reverses) == ("info", None)


@pytest.mark.parametrize(("min_change", "is_over"), [(5, False), (15, True), ("15%", True)])
def test_a_channel_within_min_change_keeps_no_change_open(width, min_change, is_over):
    rows = moved(width, (0, 1000, 1100, 30), (1, 1000, None, 8))
    change, back = detect(rows, min_change=min_change).alarms
    assert back.reverses == (change.id if is_over else None)


@pytest.mark.parametrize("lag", [3, 4, 10])
def test_channels_that_return_a_few_rows_apart_make_one_return(width, lag):
    change, back = detect(moved(width, (0, 1000, 1100 + lag, 30), (1, 1000, 1100, 10))).alarms
    assert (back.kind, back.severity, back.reverses) == ("level", "info", change.id)


def test_changes_that_overlap_in_other_channels_each_have_their_return(width):
    first, second, *returns = detect(moved(width, (0, 800, 1100, 30), (1, 900, 1200, 30))).alarms
    assert [(e.severity, e.reverses) for e in returns] == [("info", first.id), ("info", second.id)]


def test_one_return_undoes_the_alarms_of_all_its_channels(width):
    first, second, back = detect(moved(width, (0, 900, 1100, 30), (1, 960, 1100, -30))).alarms
    assert (back.severity, back.reverses, back.also_reverses) == ("info", first.id, [second.id])


@pytest.mark.parametrize("lag", [3, 12, 25])
def test_returns_a_few_rows_apart_undo_each_alarm_once_and_page_nobody(width, lag):
    rows = moved(width, (0, 900, 1100, 30), (1, 960, 1100 + lag, -30))
    first, second, *returns = detect(rows).alarms
    assert {each.severity for each in returns} == {"info"}
    assert [id_ for each in returns for id_ in reversed_ids(each)] == [first.id, second.id]


@pytest.mark.parametrize("then", [0, 15, 60], ids=["stays", "half way", "too far"])
def test_a_return_does_not_undo_the_alarm_of_a_channel_that_is_not_back(width, then):
    moves = (0, 900, 1100, 30), (1, 960, None, -30), (1, 1100, None, then)
    _, second, *later = detect(moved(width, *moves)).alarms
    assert later
    assert all(second.id not in reversed_ids(each) for each in later)


def test_a_new_failure_is_not_called_a_return_because_another_channel_is_back(width):
    moves = (0, 900, 1100, 8), (1, 1100, None, 60)
    failure = next(e for e in detect(moved(width, *moves)).alarms if names(e)[0] == 1)
    assert (failure.severity, reversed_ids(failure)) == ("critical", [])
