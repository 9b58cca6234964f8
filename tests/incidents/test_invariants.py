"""What holds for any sequence of alarms and verdicts, on seeded mixtures."""

from collections import defaultdict
from datetime import UTC, datetime

import numpy as np
import pytest

from benchmarks.incidents import stream_events
from henka.formats import incidents as formats
from henka.formats.alarms import Context
from henka.incidents.grouper import Grouper
from henka.incidents.groups import GROUP_BY
from henka.incidents.records import changed_records, restored
from henka.schema.incidents import Marker, Silence
from tests.alarms import life
from tests.detector.test_event_invariants import ROWS, mixture


def events_of(seed):
    """Return twelve eventful streams' events, in an order that is only roughly that of time."""
    random, events = np.random.default_rng(seed), []
    for i in range(12):
        values, *_ = mixture(12 * seed + i)
        labels, settings = {"job": f"j{i % 2}", "host": f"h{i % 5}"}, {"pages_alone": i % 3 == 0}
        column, times = values.reshape(ROWS, -1)[:, 0], 1.7e9 + 60 * np.arange(ROWS)
        lag = random.choice([0, 0, 200, 5000])
        run = stream_events(f"s{i}", column, times, labels, settings)
        events += [(each.heard + lag, each) for each in run]
    return sorted(events, key=lambda each: each[0])


def run(seed, restarts):
    random, grouper = np.random.default_rng(seed), Grouper(GROUP_BY)
    records, revisions, joined = {}, [], []
    for now, event in [*events_of(seed), (2e9, None)]:
        if event:
            grouper.hear(event.alarm, event.context, now)
        choice, case = random.integers(30), min(grouper.cases, default="")
        if choice < 2:
            (grouper.acknowledge, grouper.resolve)[choice](case, now)
        elif choice == 2 and event:
            grouper.expect(event.alarm.id, now)
        elif choice == 3:
            grouper.mark(Marker(id=str(now), text="a", time=datetime.fromtimestamp(now, UTC)), now)
        grouper.tick(now, flush=not event)
        grouper.prune(now)
        changes = grouper.take_changes()
        revisions += changes.incidents
        joined += [each for alarms in changes.joined.values() for each in alarms]
        records = {k: v for k, v in (records | changed_records(changes, grouper)).items() if v}
        if restarts and choice % 4 == 0:
            grouper = restored(records, GROUP_BY)
    assert records.keys() <= {"markers"}
    return revisions, joined


@pytest.mark.parametrize("seed", range(6))
def test_every_page_is_in_an_incident_that_ends_once_whatever_the_restarts(seed):
    revisions, joined = run(seed, restarts=False)
    assert {each.alarm.id for _, each in events_of(seed) if each.pages} <= set(joined)
    lives = defaultdict(list)
    for each in revisions:
        lives[each.id].append((each.revision, each.status))
        assert len({alarm.labels["job"] for alarm in each.alarms}) == 1
        assert (
            formats.decode_incident(formats.encode(formats.IncidentRecord.model_validate(each)))
            == each
        )
    for each in lives.values():
        assert each == list(enumerate(["open"] * (len(each) - 1) + ["resolved"]))
    assert run(seed, restarts=True)[0] == revisions


def test_a_brief_alarm_that_is_not_silenced_pages_beside_one_that_is():
    grouper, context = Grouper(GROUP_BY), Context(pages_alone=True, interval=60)
    span = {"starts": datetime.fromtimestamp(0, UTC), "ends": datetime.fromtimestamp(2000, UTC)}
    grouper.silences = [Silence(id="s", match="quiet", **span)]
    for now, stream in (1000, "quiet"), (1010, "loud"):
        grouper.hear(life(stream, "warning", stream=stream, end_index=305)[0], context, now)
        grouper.tick(now + 5)
    assert [each.silenced for each in grouper.take_changes().incidents] == [True, False]
