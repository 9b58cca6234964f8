"""Incidents and people's verdicts on a real server."""

import json
import time
from contextlib import contextmanager
from itertools import pairwise

import pytest

from henka import Client, ServerError
from tests.incidents.fleets import START, Hosts, row_of
from tests.processes import Server, henka, receive, wait_until
from tests.receiver import Receiver

SECRET, KEY = "whsec_" + "A" * 32, "k" * 32
CONFIG = f"""
webhooks = [
  {{name = "alarms", url = "URL/alarms", secret = "{SECRET}"}},
  {{name = "standard", url = "URL/standard", secret = "{SECRET}", events = "incidents"}},
  {{name = "other", url = "URL/other", format = "slack", match = 'job="db"'}},
  {{name = "slack", url = "URL/slack", format = "slack"}},
  {{name = "duty", url = "URL/duty", format = "pagerduty", routing_key = "{KEY}"}},
]
"""


@contextmanager
def serving(folder, location, *options):
    with Receiver() as receiver:
        (folder / "henka.toml").write_text(CONFIG.replace("URL", receiver.url))
        with Server(folder, "--store", location, *options) as server, Client(server.url) as client:
            yield server, client, receiver


def one(client, condition=bool):
    """Wait until the newest incident meets a condition."""
    return wait_until(lambda: next(filter(condition, client.list_incidents(limit=1)), None))


def drain(server):
    wait_until(lambda: not any(e["lag_seconds"] for e in server.get("/v1/webhooks")["webhooks"]))


def types(receiver):
    return [body["type"] for body in receiver.bodies("/standard")]


def test_an_event_is_told_once_with_its_marker_and_resolved_as_in_the_library(tmp_path, location):
    hosts = Hosts().rise(slice(10, 20), 700, 760)
    with serving(tmp_path, location, "--workers", "2") as (server, client, receiver):
        hosts.create(client, pages_alone=False)
        hosts.post(server, 0, 700)
        client.mark("deploy 1.4.2", time=START + 698 * 60, labels={"job": "web", "version": "2"})
        client.mark("another job's", time=START + 699 * 60, labels={"job": "db"})
        client.mark("long ago", time=START + 600 * 60)
        with server.socket("stream=web.h1*") as socket:
            hosts.post(server, 700, 740)
            while (message := receive(socket, "hello", "alarm", "revision", "incident"))[
                "type"
            ] != "incident":
                pass
        opened = one(client)
        assert message["incident"] == opened.model_dump(mode="json")
        wait_until(
            lambda: 'open{severity="critical"} 1.0' in server.http.get("/metrics/streams").text
        )
        hosts.post(server, 740)
        resolved = one(client, lambda each: each.status == "resolved")
        drain(server)
        assert len(client.incident_alarms(opened.id)) == 10
        page = server.get(f"/v1/incidents/{opened.id}/alarms", limit=7)
        assert (
            len(server.get(f"/v1/incidents/{opened.id}/alarms", after=page["next"])["alarms"]) == 3
        )
        for passing, failing in [
            ({"status": "resolved"}, {"status": "open"}),
            ({"labels": {"host": "h12"}}, {"labels": {"host": "h2"}}),
            ({"since": START + 700 * 60}, {"until": START + 700 * 60}),
            ({"stream": "web.h1*"}, {"stream": "db*"}),
        ]:
            assert (client.list_incidents(**passing), client.list_incidents(**failing)) == (
                [resolved],
                [],
            )
        assert [each.text for each in client.markers(labels={"job": "db"})] == ["another job's"]

    (offline,) = hosts.incidents(pages_alone=False)
    assert resolved.title == f"{offline.title}, 2 minutes after 'deploy 1.4.2'"
    assert [each.text for each in resolved.markers] == ["deploy 1.4.2"]
    own = {"id", "revision", "title", "markers", "alarms"}
    assert resolved.model_dump(exclude=own) == offline.model_dump(exclude=own)
    assert types(receiver) == ["incident.opened", "incident.resolved"]
    assert receiver.bodies("/standard")[0]["data"]["link"].endswith(f"/#/incidents/{opened.id}")
    first, last = (body["text"].splitlines() for body in receiver.bodies("/slack"))
    assert (first[:2], last[0]) == (
        ["Incident: *critical*", f"`{opened.title}`"],
        "Incident resolved: *recovered*",
    )
    trigger, resolve = receiver.bodies("/duty")
    assert trigger["payload"]["summary"] == opened.title
    assert resolve == {
        "routing_key": KEY,
        "event_action": "resolve",
        "dedup_key": trigger["dedup_key"],
    }
    assert receiver.bodies("/other") == []


def test_backfill_opens_nothing_and_a_worse_incident_says_so_again(tmp_path):
    hosts = Hosts(count=2).rise(0, 500, 520).rise(1, 700, by=12).rise(1, 800, by=300)
    with serving(tmp_path, str(tmp_path / "h.db")) as (server, client, receiver):
        hosts.post(server, 0, 600, backfill=True)
        hosts.post(server, 600, 790)
        assert (one(client).severity, row_of(one(client).onset_time)) == ("warning", 700)
        hosts.post(server, 790)
        one(client, lambda each: each.severity == "critical")
        drain(server)
        assert len(client.list_incidents()) == 1
    assert types(receiver) == ["incident.opened", "incident.updated"]
    assert [e["payload"]["severity"] for e in receiver.bodies("/duty")] == ["warning", "critical"]


def test_verdicts_by_command_need_a_write_token_and_are_in_backups(tmp_path, location, monkeypatch):
    read, write = "r" * 16, "w" * 16
    monkeypatch.setenv("HENKA_TOKEN", write)
    hosts, tokens = (
        Hosts(count=2).rise(0, 700).rise(1, 800),
        ("--read-token", read, "--write-token", write),
    )
    with serving(tmp_path, location, *tokens) as (server, client, receiver):
        server.http.headers["Authorization"] = f"Bearer {write}"
        hosts.post(server)
        wait_until(lambda: len(client.list_incidents()) == 2)
        older, newer = sorted(client.list_incidents(), key=lambda each: each.onset_time)

        def run(*arguments):
            return henka(*arguments, "--url", server.url, check=True).stdout

        with Client(server.url, read) as reader, pytest.raises(ServerError, match="only read"):
            reader.acknowledge(older.id)
        assert run("acknowledge", older.id).endswith("(acknowledged)\n")
        assert " manual " in run("resolve", newer.id)
        assert client.resolve(newer.id) == client.acknowledge(newer.id)
        assert run("incidents").split()[:2] == [older.id, "open"]
        run("mark", "deploy \x1b[2J", "--label", "job=web")
        run("silence", 'job="db"', "--for", "2h", "--comment", "moving")
        assert "moving" in run("silence")
        run("expect", newer.alarms[0].id)
        drain(server)
        before = client.list_incidents(), client.markers(), client.silences()
    actions = [each["event_action"] for each in receiver.bodies("/duty")]
    assert actions == ["trigger", "trigger", "acknowledge", "resolve"]

    henka("export", tmp_path / "backup", "--store", location, check=True)
    henka("import", tmp_path / "backup", "--store", tmp_path / "new.db", check=True)
    with serving(tmp_path, str(tmp_path / "new.db")) as (server, client, receiver):
        assert (client.list_incidents(), client.markers(), client.silences()) == before
        assert client.stream(hosts.names[1]).expected == [newer.alarms[0].id]
        assert client.resolve(older.id).acknowledged
        drain(server)
    assert types(receiver) == ["incident.resolved"]


def test_a_silence_pages_nobody_until_it_ends_with_the_incident_still_open(tmp_path):
    hosts = Hosts(count=1, rows=1400).rise(0, 500, 520).rise(0, 1300)
    with serving(tmp_path, str(tmp_path / "h.db")) as (server, client, receiver):
        hosts.create(client)
        client.silence('host="h0"', starts=START + 490 * 60, ends=START + 600 * 60)
        hosts.post(server, 0, 1000)
        assert one(client, lambda each: each.status == "resolved").silenced
        present = client.silence("web.*", "1h")
        hosts.post(server, 1000)
        assert one(client, lambda each: each.status == "open").silenced
        drain(server)
        assert receiver.posts == []
        assert '-1300"' not in server.http.get("/metrics/streams").text
        client.unsilence(present.id)
        wait_until(lambda: types(receiver) == ["incident.opened"])


def test_an_expected_alarms_like_is_info_and_a_larger_one_is_not(tmp_path):
    hosts = Hosts(count=1, rows=4000)
    for start, by in (500, 48), (1100, 50), (1900, 200), (3500, 48):
        hosts.rise(0, start, start + 40, by)
    with serving(tmp_path, str(tmp_path / "h.db")) as (server, client, _):
        hosts.post(server, 0, 520)
        alarm = one(client).alarms[0]
        client.expect(alarm.id)
        assert one(client, lambda each: each.status == "resolved").resolution == "manual"
        hosts.post(server, 520, 3000)
        client.expect(alarm.id, False)
        hosts.post(server, 3000)
        notable = client.list_alarms(severity="warning")
        assert [each.onset_index for each in notable] == [3500, 1900, 500]
        assert 1100 in [each.onset_index for each in client.list_alarms()]
        events = [e["alarm"] for e in server.get("/v1/events")["events"] if "alarm" in e]
    for earlier, later in pairwise(events):
        assert (
            not later["revision"]
            or later["id"] != earlier["id"]
            or later["previous_severity"] == earlier["severity"]
        )


def test_an_incident_outlives_its_server(tmp_path, location):
    hosts = Hosts(count=3).rise(slice(None), 700, 760)
    with serving(tmp_path, location) as (server, client, receiver):
        hosts.post(server, 0, 740)
        server.kill()
        server.start()
        opened = one(client)
        server.kill()
        server.start()
        hosts.post(server, 740)
        assert one(client, lambda each: each.resolution == "recovered").id == opened.id
        feed = [e["incident"] for e in server.get("/v1/events")["events"] if "incident" in e]
        drain(server)
    assert [each["revision"] for each in feed] == list(range(len(feed)))
    assert list(dict.fromkeys(types(receiver))) == ["incident.opened", "incident.resolved"]


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("markers", {}, "text"),
        ("markers", {"text": "a", "time": 1.7e12}, "time: must be from 1970"),
        ("silences", {"match": "{job=web}", "ends": 2e9}, "must be a selector"),
        ("silences", {"match": "*", "ends": 1e9}, "ends: must be later"),
        ("silences", {"match": "*", "ends": "2030-01-01T00:00:00"}, "with an offset"),
    ],
)
def test_a_bad_marker_or_silence_is_refused_with_its_cause(server, path, body, cause):
    response = server.http.post(f"/v1/{path}", json=body)
    assert (response.status_code, cause in response.json()["detail"]) == (422, True)


def test_a_retried_marker_is_recorded_once(server, name):
    body = {"text": "a", "labels": {"test": name}, "key": name}
    first, again = (server.http.post("/v1/markers", json=body).json() for _ in range(2))
    assert [first] == [again] == server.get("/v1/markers", label=f"test={name}")["markers"]
    assert time.time() - 60 < Client(server.url).markers(labels={"test": name})[0].time.timestamp()


@pytest.mark.parametrize(
    "path", ["alarms", "incidents", "streams", "events", "markers", "silences"]
)
def test_a_list_refuses_an_unknown_parameter(server, path):
    response = server.http.get(f"/v1/{path}?sevrity=warning")
    assert response.status_code == 422
    assert response.json()["detail"].startswith("sevrity: no such parameter")


@pytest.mark.parametrize("path", ["incidents/x/resolve", "alarms/x/expected"])
def test_a_verdict_on_nothing_is_404(server, path):
    assert json.loads(server.http.post(f"/v1/{path}").text)["status"] == 404
