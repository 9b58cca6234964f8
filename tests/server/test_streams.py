import math

import numpy as np
import pytest

from henka import Settings
from henka.api.bodies import SettingsChange
from tests.series import minutes, steps, with_spike


def put(server, name, **body):
    return server.http.put(f"/v1/streams/{name}", json=body)


def test_put_creates_merges_and_restores_defaults(server, name):
    text = 'a "b"\n{c} <d> 日本'
    put(server, name, settings={"max_order": 3}, labels={"team": "web", text: text})
    stream = put(server, name, settings={"false_alarm_every": 1e6}, labels={"team": None}).json()
    assert stream["settings"] == Settings(false_alarm_every=10**6, max_order=3).model_dump()
    assert (stream["labels"], stream["count"]) == ({text: text}, 0)
    assert stream["threshold_bits"] == math.log2(10**6)
    assert server.get(f"/v1/streams/{name}/observations")["values"] == []
    assert put(server, name, settings={"max_order": None}).json()["settings"]["max_order"] == 8
    assert server.post(name, values=steps(0, 9).tolist()).json()["alarms"][0]["labels"] == {
        text: text
    }


def test_a_threshold_applies_from_the_next_observation(server, name):
    values, delays = steps(0, 9, length=600).tolist(), []
    for stream, every in ((f"{name}.a", None), (f"{name}.b", 10**15)):
        server.post(stream, values=values[:600])
        put(server, stream, settings={"false_alarm_every": every})
        delays.append(
            server.post(stream, values=values[600:]).json()["alarms"][0]["detected_index"]
        )
    assert delays[0] == 604 < delays[1]


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"settings": {"max_order": 99}}, "settings.max_order"),
        ({"settings": {"false_alarm_every": 0}}, "settings.false_alarm_every"),
        ({"settings": {"frontier_size": "16"}}, "settings.frontier_size"),
        ({"settings": {"sensitivity": 1}}, "settings.sensitivity"),
        ({"settings": {"spikes": True}}, "settings.spikes"),
        ({"labels": {"a": 1}}, "labels.a"),
        ({"labels": dict.fromkeys(map(str, range(65)), "")}, "labels"),
    ],
)
def test_a_bad_change_is_named_and_not_applied(server, name, body, field):
    response = put(server, name, **{"labels": {"ok": "1"}, **body})
    assert (response.status_code, response.json()["errors"][0]["field"]) == (422, field)
    assert server.http.get(f"/v1/streams/{name}").status_code == 404


def test_delete_keeps_the_alarms_and_a_new_stream_reuses_no_id(server, name):
    ids = []
    for _ in range(2):
        reply = server.post(name, values=steps(0, 9).tolist(), start_index=0).json()
        assert reply["accepted"] == 600
        ids.append(reply["alarms"][0]["id"])
        assert server.http.delete(f"/v1/streams/{name}").status_code == 204
    assert ids[0] != ids[1]
    assert [alarm["id"] for alarm in server.get("/v1/alarms", stream=name)["alarms"]] == ids[::-1]
    assert server.http.delete(f"/v1/streams/{name}").status_code == 404
    for path in ("", "/model", "/observations"):
        assert name in server.http.get(f"/v1/streams/{name}{path}").json()["detail"]


def test_the_list_is_paged_and_filtered(server, name):
    names = [f"{name}.{i}.{'cpu' if i % 2 else 'disk'}" for i in range(7)]
    for i, each in enumerate(names):
        put(server, each, labels={"rack": str(i % 3)})
    server.post(names[4], values=[1] * 20)

    def listed(**filters):
        found, after = [], ""
        while after is not None:
            page = server.get(
                "/v1/streams", **{"stream": f"{name}*", "limit": 2, "after": after, **filters}
            )
            found, after = found + [stream["name"] for stream in page["streams"]], page["next"]
        return found

    assert listed() == names
    assert listed(stream=f"{name}.*.cpu") == names[1::2]
    assert listed(stream=f"{name}.1") == []
    assert listed(label="rack=0") == names[::3]
    assert listed(status="live") == [names[4]]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
        ({"Host": "[::1]:1"}, 200),
        ({"Host": "rebound.example"}, 403),
        ({"Origin": "https://elsewhere.example"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_other_sites_pages_are_kept_out(server, headers, status):
    assert server.http.get("/v1/streams", headers=headers).status_code == status


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [("GET", "/nope", 404), ("PATCH", "/v1/streams/a", 405), ("GET", "/v1/alarms?limit=0", 422)],
)
def test_every_error_is_a_problem(server, method, path, status):
    response = server.http.request(method, path)
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json()["status"] == status


def test_a_timed_counter_shows_its_period_and_its_threshold_for_a_duration(server, name):
    settings = {
        "counter": True,
        "false_alarm_every": "1y",
        "min_change": "10%",
        "direction": "down",
    }
    stream = server.http.put(f"/v1/streams/{name}", json={"settings": settings}).json()
    assert (stream["settings"] | settings, stream["young"]) == (stream["settings"], True)
    assert "needs timestamps" in server.post(name, value=1).json()["detail"]
    times = 1_700_000_000 + 3600 * np.arange(24 * 21)
    rates = np.where(times % 86_400 > 40_000, 50, 10) * (np.arange(len(times)) < 470)
    totals = np.cumsum(np.random.default_rng(0).poisson(3600 * rates))
    for part in np.array_split(np.arange(len(times)), 12):
        reply = server.post(
            name, values=totals[part].tolist(), timestamps=times[part].tolist()
        ).json()
    assert (reply["stream"]["period"], reply["stream"]["young"]) == (24, False)
    assert 2 ** reply["stream"]["threshold_bits"] == pytest.approx(365 * 24)
    outage = reply["alarms"][-1]
    assert {alarm["id"] for alarm in reply["alarms"]} == {outage["id"]}
    assert (outage["onset_index"], outage["after"]["level"]) == (470, 0)
    assert server.get(f"/v1/streams/{name}/observations")["values"] == totals.tolist()


def test_an_untimed_stream_refuses_a_duration(server, name):
    server.post(name, value=1)
    reply = server.http.put(f"/v1/streams/{name}", json={"settings": {"period": "1d"}})
    assert (reply.status_code, "needs timestamps" in reply.json()["detail"]) == (422, True)


@pytest.mark.parametrize(
    ("body", "query", "status"),
    [(b"1\n" * 200_001, "", 413), (b"\xff", "", 422), (b"1", "encoding=hex", 422), (b"", "", 422)],
    ids=range(4),
)
def test_a_file_that_cannot_be_tried_is_refused(server, body, query, status):
    assert server.http.post(f"/v1/detect?{query}", content=body).status_code == status


def test_spikes_are_switched_from_the_next_observation(server, name):
    values, found = steps(100, length=900), []
    values[[250, 550, 850]] = 0, 400, -900
    for start, spikes in (0, None), (300, "off"), (600, "on"):
        before = server.http.get(f"/v1/streams/{name}/model").json()
        stream = put(server, name, settings={"spikes": spikes}).json()
        assert stream["settings"]["spikes"] == (spikes or "auto")
        assert not start or server.get(f"/v1/streams/{name}/model") == before
        part = values[start : start + 300].tolist()
        found += server.post(name, values=part, timestamps=minutes(start, start + 300)).json()[
            "alarms"
        ]
    assert {(a["kind"], a["onset_index"]) for a in found} == {("spike", 250), ("spike", 850)}


def test_a_file_is_tried_with_spikes_or_without(server):
    def tried(query):
        return server.http.post(f"/v1/detect?{query}", content="\n".join(map(str, with_spike())))

    assert [alarm["kind"] for alarm in tried("spikes=on").json()["alarms"]] == ["spike"]
    assert "spike" not in [alarm["kind"] for alarm in tried("").json()["alarms"]]
    assert tried("spikes=yes").json()["errors"][0]["field"] == "spikes"


def test_put_takes_every_setting():
    assert SettingsChange.model_fields.keys() == Settings.model_fields.keys()
