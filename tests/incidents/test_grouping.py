"""Which alarms make an incident, what it says, and when it ends."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

import henka
from benchmarks.incidents import stream_events
from henka.formats.alarms import Context
from henka.incidents.grouper import Grouper
from henka.incidents.groups import GROUP_BY
from henka.incidents.replay import incidents_of, replay
from henka.schema.incidents import Silence
from tests.alarms import life
from tests.incidents.fleets import START, Hosts, row_of
from tests.series import TIMES, moved

RACK = slice(10, 20)


@pytest.mark.parametrize("pages_alone", [True, False])
def test_a_rack_that_rises_and_recovers_is_one_incident(pages_alone):
    (incident,) = Hosts().rise(RACK, 700, 760).incidents(pages_alone=pages_alone)
    assert incident.title == "latency rose 48% on 10 hosts of rack=r1, job=web"
    assert (incident.status, incident.resolution) == ("resolved", "recovered")
    assert [row_of(incident.onset_time), row_of(incident.resolved_time)] == [700, 770]
    assert (incident.stream_count, incident.escalations) == (10, 0)
    assert incident.labels == {"job": "web", "rack": "r1"}
    assert incident.suspects[0].model_dump() == {"label": "rack", "value": "r1", "score": 1.0}


def test_one_stream_opens_an_incident_only_if_it_pages_alone():
    hosts = Hosts().rise(3, 700)
    assert hosts.incidents(pages_alone=False) == []
    (incident,) = hosts.incidents()
    assert incident.title == "web.h3.latency rose 48% at host=h3, job=web"
    assert (incident.status, incident.resolution) == ("open", None)


def test_a_state_that_lasts_settles():
    (incident,) = Hosts(rows=1200).rise(RACK, 700).incidents()
    assert (incident.resolution, row_of(incident.resolved_time)) == ("settled", 940)


def test_it_stays_open_while_one_stream_that_pages_alone_is_unwell():
    (incident,) = Hosts().rise(slice(10, 19), 700, 730).rise(19, 700).incidents()
    assert incident.status == "open"


def test_unrelated_alarms_are_not_chained():
    hosts = Hosts(rows=1500)
    for i in range(40):
        hosts.rise(i, 500 + 3 * i + 20 * (i // 2), by=48 * (-1) ** i)
    incidents = hosts.incidents()
    assert [each.stream_count for each in incidents] == [2] * 20


def test_a_rollout_is_one_incident_that_says_when_it_is_much_wider():
    hosts = Hosts()
    for i in range(12):
        hosts.rise(i, 700 + 4 * i)
    (incident,) = hosts.incidents()
    assert (incident.stream_count, incident.escalations) == (12, 1)


def test_a_far_larger_step_of_the_same_stream_escalates():
    (incident,) = Hosts().rise(3, 700, by=20).rise(3, 800, by=300).incidents()
    assert (incident.severity, incident.escalations, incident.alarm_count) == ("critical", 1, 2)


def test_the_labels_of_group_by_keep_incidents_apart():
    hosts = Hosts().rise(slice(0, 20), 700)
    assert [each.stream_count for each in hosts.incidents()] == [20]
    assert [each.labels["rack"] for each in hosts.incidents(group_by=["rack"])] == ["r0", "r1"]


@pytest.mark.parametrize(("period", "most"), [(10, 1), (20, 2), (60, 2), (110, 2)])
def test_flapping_does_not_open_one_each_time(period, most):
    hosts = Hosts(count=1, rows=2000)
    for start in range(700, 1500, period):
        hosts.rise(0, start, start + 6)
    assert 1 <= len(hosts.incidents()) <= most


def test_what_a_group_does_all_day_stops_paging_and_more_than_that_pages():
    hosts, random = Hosts(count=200, rows=4000), np.random.default_rng(0)
    for start in range(700, 3800, 40):
        hosts.rise(random.choice(200, 4, replace=False), start, start + 1, by=30)
    incidents = hosts.rise(slice(0, 30), 3900, by=30).incidents(pages_alone=False)
    assert len(incidents) <= 7
    assert (row_of(incidents[-1].onset_time), incidents[-1].stream_count) == (3900, 30)


def test_each_of_several_events_in_a_quiet_group_pages():
    hosts = Hosts(rows=1500)
    for i in range(4):
        hosts.rise(slice(10 * i, 10 * i + 10), 700 + 150 * i, 730 + 150 * i)
    suspects = [each.suspects[0].value for each in hosts.incidents(pages_alone=False)]
    assert suspects == ["r0", "r1", "r2", "r3"]


def test_the_stream_that_moved_by_a_multiple_ranks_first():
    (incident,) = Hosts().rise(slice(0, 30), 700, by=25).rise(35, 700, by=9000).incidents()
    assert incident.alarms[0].stream == "web.h35.latency"
    assert incident.suspects[0].value == "h35"


def test_a_table_may_be_a_frame_with_an_index_of_times_or_have_none():
    hosts = Hosts(count=3).rise(slice(0, 2), 700)
    frame = pd.DataFrame(hosts.columns, pd.to_datetime(hosts.times, unit="s"))
    fleet = henka.detect_each(frame)
    assert row_of(fleet.incidents[0].onset_time) == 700
    assert fleet.results["web.h0.latency"].alarms == fleet.alarms[:1]
    assert fleet.to_frame()[["stream", "onset_index"]].to_numpy().tolist() == [
        ["web.h0.latency", 700],
        ["web.h1.latency", 700],
    ]
    (untimed,) = henka.detect_each(hosts.values).incidents
    assert (untimed.stream_count, untimed.onset_time) == (2, None)
    assert henka.detect_each({}).to_frame().empty


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"frame": [1, 2, 3]}, "frame: must be a table"),
        ({"frame": pd.DataFrame([[1, 2]], columns=["a", "a"])}, "same name, 'a'"),
        ({"frame": {"a": [1], "b": ["x"]}}, "^b: values"),
        ({"frame": {"a": [1]}, "labels": {"b": {}}}, "no column 'b'"),
        ({"frame": {"a": [1]}, "pages_alone": "no"}, "pages_alone"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(arguments, message):
    with pytest.raises(ValueError, match=message):
        henka.detect_each(**arguments)


def test_a_storm_makes_few_revisions_and_leaves_nothing_behind():
    grouper, context = Grouper(GROUP_BY), Context(pages_alone=True, interval=60, alarm_count=1)
    for i in range(10_000):
        grouper.hear(life(f"a{i}", "critical", stream=f"s{i}")[0], context, 1000 + i / 200)
        if i % 100 == 0:
            grouper.tick(1000 + i / 200)
    grouper.tick(10**6)
    *revisions, last = grouper.take_changes().incidents
    assert len(revisions) <= 6
    assert (last.stream_count, len(last.alarms), last.status) == (10_000, 100, "resolved")
    assert (grouper.members, grouper.cases) == ({}, {})


def grouped(hosts, lone, silences=(), verdicts=lambda grouper, now: None):
    """Group the alarms of hosts of which only those in `lone` page alone."""
    runs = [
        stream_events(name, values, hosts.times, hosts.labels[name], {"pages_alone": i in lone})
        for i, (name, values) in enumerate(hosts.columns.items())
    ]
    grouper, revisions = Grouper(GROUP_BY), []
    grouper.silences = silences
    for now in hosts.times.tolist():
        events = [each for run in runs for each in run if each.heard == now]
        revisions += replay(grouper, events, now + 30)
        verdicts(grouper, now + 30)
    return list({each.id: each for each in revisions}.values())


def test_a_title_leads_with_the_move_that_pages():
    hosts = Hosts().rise(0, 700, by=-48).rise(slice(1, 4), 700)
    (incident,) = grouped(hosts, [0])
    assert incident.stream_count == 4
    assert incident.title.startswith("web.h0.latency fell")


def test_a_title_does_not_call_the_last_value_a_spike():
    (incident,) = Hosts(count=1).rise(0, 899).incidents()
    assert " rose " in incident.title


def test_a_stream_that_pages_alone_neither_ends_nor_silences_a_burst():
    hosts = Hosts().rise(0, 700, 701).rise(slice(10, 30), 701)
    span = {"starts": datetime.fromtimestamp(0, UTC), "ends": datetime.fromtimestamp(2e9, UTC)}
    (incident,) = grouped(hosts, [0], [Silence(id="s", match='host="h0"', **span)])
    assert (incident.status, incident.silenced) == ("open", False)
    assert incident.title.startswith("latency rose 48% on 2")


def test_revisions_do_not_bring_back_what_a_person_resolved():
    def resolve(grouper, now):
        for incident in list(grouper.cases) if now > START + 1203 * 60 else ():
            grouper.resolve(incident, now)

    hosts = Hosts(count=10, rows=1500).rise(slice(None), 700, 760).rise(slice(None), 1200)
    incidents = grouped(hosts, range(10), verdicts=resolve)
    assert [each.resolution for each in incidents] == ["recovered", "manual"]


def test_a_failure_the_other_way_is_an_incident_of_its_own():
    incidents = Hosts(count=1).rise(0, 700, by=200).rise(0, 760, by=-300).incidents()
    assert [row_of(each.onset_time) for each in incidents] == [700, 760]


def test_a_return_that_stops_well_short_is_no_recovery():
    (incident,) = Hosts(count=1).rise(0, 700, by=100).rise(0, 760, by=-80).incidents()
    assert incident.status == "open"


def test_an_escalation_takes_back_an_acknowledgement():
    def acknowledge(grouper, now):
        if now == START + 710 * 60 + 30:
            grouper.acknowledge(min(grouper.cases), now)

    hosts = Hosts(count=1).rise(0, 700, by=14).rise(0, 800, by=250)
    (incident,) = grouped(hosts, [0], verdicts=acknowledge)
    assert (incident.escalations, incident.acknowledged) == (1, False)


def test_an_alarm_whose_stream_is_relabelled_is_in_one_incident():
    grouper, (first, revision) = Grouper(GROUP_BY), life("x", "info", "warning", size=3.0)
    grouper.hear(first, Context(), 1000)
    grouper.hear(
        revision.model_copy(update={"labels": {"team": "web"}}), Context(pages_alone=True), 1001
    )
    grouper.hear(life("y", "warning", stream="y")[0], Context(pages_alone=True), 1002)
    grouper.prune(10**5)
    grouper.tick(10**6)
    assert [each.alarm_count for each in grouper.take_changes().incidents] == [1] * 4


def incidents_of_channels(*moves):
    events = stream_events("s", moved(3, *moves), TIMES, {}, {})
    return incidents_of(events, [{}], GROUP_BY, TIMES[-1])


def test_an_incident_recovers_with_the_last_of_its_alarms_channels():
    (incident,) = incidents_of_channels((0, 900, 1000, 30), (1, 940, 1100, 30))
    assert (incident.resolution, row_of(incident.resolved_time)) == ("recovered", 1110)


def test_a_return_is_not_compared_with_the_levels_of_another_channel():
    higher = (1, 0, None, 20)  # so that it leaves about the level at which the first had stood
    (incident,) = incidents_of_channels(higher, (0, 900, 1000, 30), (1, 900, 1100, 10))
    assert (incident.resolution, row_of(incident.resolved_time)) == ("recovered", 1110)


@pytest.mark.parametrize("step", [30, -30])
def test_a_failure_that_spreads_to_another_channel_is_one_incident_that_recovers(step):
    (incident,) = incidents_of_channels((0, 900, 1100, 30), (1, 940, 1100, step))
    assert (incident.alarm_count, incident.escalations) == (2, 0)
    assert (incident.resolution, row_of(incident.resolved_time)) == ("recovered", 1110)


@pytest.mark.parametrize("step", [30, -30])
def test_a_much_later_failure_of_another_channel_pages_though_the_first_is_open(step):
    incidents = incidents_of_channels((0, 900, None, 30), (1, 1050, None, step))
    assert [row_of(each.onset_time) for each in incidents] == [900, 1050]


def test_one_return_ends_the_incidents_of_all_its_channels():
    incidents = incidents_of_channels((0, 900, 1100, 30), (1, 1000, 1100, -30))
    assert [each.resolution for each in incidents] == ["recovered"] * 2


def test_a_recovery_is_not_dated_before_its_last_channel_is_back():
    (incident,) = incidents_of_channels((0, 900, 1100, 30), (1, 900, 1114, 30))
    assert incident.resolution == "recovered"
    assert 1124 <= row_of(incident.resolved_time) <= 1150
