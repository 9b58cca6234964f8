"""The filters of GET /v1/alarms, and of the clients' `list_alarms`."""

import time
from datetime import UTC, datetime, timedelta

import pytest

import henka
from henka.delivery import feed
from henka.delivery.filters import AlarmFilter
from henka.schema.names import Glob
from tests.alarms import life, publish
from tests.processes import Server
from tests.series import minutes, with_spike

NOON = datetime(2024, 3, 1, 12, tzinfo=UTC)
HOUR = timedelta(hours=1)
WEB, DB = {"team": "web", "query": "a=b"}, {"team": "db"}


def ids(alarms):
    return "".join(alarm["id"] if isinstance(alarm, dict) else alarm.id for alarm in alarms)


async def test_each_filter_holds_on_every_page(tmp_path, location, store, monkeypatch):
    await publish(
        store,
        *life("a", "info", "warning", detected_time=NOON, labels=WEB),
        *life("b", "critical", detected_time=NOON + 2 * HOUR, kind="spike", labels=DB),
        *life("c", "info", detected_time=NOON + HOUR, kind="trend", labels=WEB),
    )
    await publish(store, *life("d", "warning", stream="untimed"))
    cases = [
        ({}, "dcba"),
        ({"severity": "warning"}, "dba"),
        ({"severity": "critical"}, "b"),
        ({"kind": ["spike", "trend"]}, "cb"),
        ({"label": "team=web"}, "ca"),
        ({"label": ["team=web", "query=a=b"], "severity": "warning"}, "a"),
        ({"label": ["team=web", "team=db"]}, ""),
        ({"since": "2024-03-01T14:00:00+01:00"}, "dcb"),
        ({"until": "2024-03-01T13:00:00Z"}, "a"),
        ({"since": NOON.timestamp() + 1, "until": time.time() - 600}, "cb"),
        ({"since": time.time() - 600}, "d"),
        ({"stream": "db.a", "kind": "level"}, "a"),
    ]
    with Server(tmp_path, "--store", location) as server:
        for filters, expected in cases:
            pages, after = [], ""
            while after is not None:
                page = server.get("/v1/alarms", **filters, limit=1, after=after)
                pages, after = [*pages, ids(page["alarms"])], page["next"]
            assert pages == (list(expected) or [""]), filters

        monkeypatch.setattr("henka.client.operations.PAGE_ITEMS", 2)
        with henka.Client(server.url) as client:
            assert [ids(client.list_alarms(limit=n)) for n in (None, 3, 0)] == ["dcba", "dcb", ""]
            assert ids(client.list_alarms(labels=WEB, severity="warning")) == "a"
            assert ids(client.list_alarms(since=(NOON + HOUR).replace(tzinfo=None))) == "dcb"
            assert ids(client.list_alarms(until=NOON.timestamp() + 1, kind="level")) == "a"
            with pytest.raises(henka.ServerError, match=r"kind\.0: .*'spike'"):
                client.list_alarms(kind="spikes")
        async with henka.AsyncClient(server.url) as client:
            assert ids(await client.list_alarms("db.*", kind=["spike", "level"])) == "ba"


async def test_a_request_scans_only_so_far_and_the_next_goes_on(store, monkeypatch):
    monkeypatch.setattr(feed, "SCAN_STEP", 10)
    monkeypatch.setattr(feed, "MAX_REJECTED", 20)
    await publish(store, *life("x", "critical"), *(life(str(i), "info")[0] for i in range(45)))
    reader, pages, after = feed.Feed(store), [], ""
    while after is not None:
        page = await reader.alarms(AlarmFilter(Glob("*"), severity="critical"), after, 100)
        pages, after = [*pages, ids(page.alarms)], page.next
    assert pages == ["", "", "x"]
    next_week = AlarmFilter(Glob("*"), since=int((time.time() + 7 * 86_400) * 1e6))
    assert (await reader.alarms(next_week, "", 100)).next is None


def test_a_spike_is_listed_with_its_end(server, name):
    server.post(name, values=with_spike().tolist(), timestamps=minutes(0, 600))
    filters = {"kind": "spike", "severity": "warning", "since": minutes(400, 401)[0]}
    (spike,) = server.get("/v1/alarms", stream=name, **filters)["alarms"]
    assert (spike["onset_index"], spike["end_index"]) == (400, 403)


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("since=yesterday", "since: must be Unix seconds, or an RFC 3339 time"),
        ("since=2026-03-01T12:00:00", "with an offset"),
        ("since=2026-03-01T12:00:00+01:00", "write + as %2B"),
        ("until=1772366400000", "until: must be Unix seconds"),
        ("until=nan", "until: must be Unix seconds"),
        ("since=20&until=10", "until: is earlier than since"),
        ("label=team", "label: must be NAME=VALUE"),
        ("severity=high", "severity: Input should be 'info', 'warning' or 'critical'"),
        ("kind=spikes", "kind.0: Input should be 'spike', 'level'"),
    ],
)
def test_a_bad_filter_is_refused_with_its_cause(server, query, cause):
    problem = server.http.get(f"/v1/alarms?{query}").json()
    assert (problem["status"], cause in problem["detail"]) == (422, True), problem
