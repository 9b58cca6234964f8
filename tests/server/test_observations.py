import json
import time

import pytest

from henka import Detector
from tests.series import findings, steps

JSON = {"Content-Type": "application/json"}
VALUES = steps(100, 108).tolist()


def test_a_posted_series_gives_its_order_its_alarms_and_its_history(server, name):
    reply = server.post(name, values=[*VALUES, None]).json()
    assert (reply["accepted"], reply["duplicates"]) == (601, 0)
    assert findings(reply["alarms"]) == findings(Detector().update([*VALUES, None])) != []
    stream = server.get(f"/v1/streams/{name}")
    assert stream == reply["stream"]
    assert {key: stream[key] for key in ("count", "status", "order", "segment_start_index")} == {
        "count": 601,
        "status": "live",
        "order": 0,
        "segment_start_index": 300,
    }
    history = server.get(f"/v1/streams/{name}/observations")
    assert history == {
        "start_index": 0,
        "channels": None,
        "values": [*VALUES, None],
        "timestamps": None,
        "next": None,
    }
    page = server.get(f"/v1/streams/{name}/observations", start_index=10, limit=5)
    assert (page["values"], page["next"]) == (VALUES[10:15], 15)
    assert server.get(f"/v1/streams/{name}/observations", limit=2)["values"] == [VALUES[-1], None]
    frontier = server.get(f"/v1/streams/{name}/model")["frontier"]
    assert (len(frontier), [slot["t_c"] for slot in frontier if slot["incumbent"]]) == (16, [300])


def test_times_in_any_offset_come_back_in_utc(server, name):
    assert server.post(name, value=1, timestamp="2026-03-01T21:00:00+09:00").is_success
    assert server.post(
        name, values=[None, 3], timestamps=[1772366400.5, "2026-03-01T12:01:00Z"]
    ).is_success
    assert server.get(f"/v1/streams/{name}/observations")["timestamps"] == [
        "2026-03-01T12:00:00Z",
        "2026-03-01T12:00:00.500000Z",
        "2026-03-01T12:01:00Z",
    ]


@pytest.mark.parametrize(
    ("extra", "appended"),
    [({"start_index": 0}, 0), ({"timestamps": list(range(600))}, 0), ({}, 600)],
)
def test_a_retry_is_harmless_with_an_index_or_times(server, name, extra, appended):
    first, again = (server.post(name, values=VALUES, **extra).json() for _ in range(2))
    assert (again["accepted"], again["duplicates"]) == (appended, 600 - appended)
    assert appended or again["alarms"] == first["alarms"]


@pytest.mark.parametrize(
    ("values", "timestamps", "counts"),
    [
        ([3, None, 5], [30, 30, 40], (1, 2)),
        ([2, 3], [20, 30], (0, 2)),
        ([None], [30], (0, 1)),
        ([9], [30], (1, 0)),
        ([3, 9], [30, 50], (2, 0)),
    ],
)
def test_a_leading_run_that_repeats_time_and_value_is_the_overlap(
    server, name, values, timestamps, counts
):
    server.post(name, values=[1, 2, 3, None], timestamps=[10, 20, 30, 30])
    reply = server.post(name, values=values, timestamps=timestamps).json()
    assert (reply["accepted"], reply["duplicates"]) == counts
    assert server.post(name, values=values, timestamps=timestamps).json()["accepted"] == 0


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"values": [4], "timestamps": [40], "start_index": 4}, "start_index 4 is beyond"),
        ({"values": [2, 9, 4], "timestamps": [20, 30, 40], "start_index": 1}, "values.1 differs"),
        ({"values": [3, 4], "timestamps": [31, 40], "start_index": 2}, "values.0 differs"),
        ({"values": [4], "timestamps": [29], "start_index": 3}, "timestamps.0 goes back"),
        ({"values": [1, 9, 3, 4], "timestamps": [10, 20, 30, 40]}, "goes back"),
        ({"values": [1, 2, 9], "timestamps": [10, 20, 30]}, "differs from the retained"),
        ({"values": [4, 5], "timestamps": [50, 40]}, "timestamps.1 is earlier"),
        ({"value": 0, "timestamp": 5}, "goes back"),
    ],
)
def test_a_contradiction_gets_409_with_the_count_and_newest_time(server, name, body, cause):
    stream = server.post(name, values=[1, 2, 3], timestamps=[10, 20, 30]).json()["stream"]
    response = server.post(name, **body)
    problem = response.json()
    assert response.status_code == 409
    assert cause in problem["detail"]
    assert (problem["count"], problem["newest_time"]) == (3, "1970-01-01T00:00:30Z")
    assert server.get(f"/v1/streams/{name}") == stream


BAD_BODIES = {
    '{"value": NaN}': (422, "value: must be a finite"),
    '{"values": [1, -Infinity]}': (422, "values.1: must be a finite"),
    '{"values": [1, 1e999]}': (422, "values.1: must be a finite"),
    '{"values": [1, 2e50]}': (422, "values.1: must lie within"),
    '{"value": -2e50}': (422, "value: must lie within"),
    '{"value": 1' + "0" * 400 + "}": (422, "value: "),
    '{"value": true}': (422, "value: "),
    '{"value": "1"}': (422, "value: "),
    '{"value": [[1]]}': (422, "value: "),
    '{"value": {"a": 1}}': (422, "2 or more channels"),
    '{"value": {"a": 1, "b": "2"}}': (422, "value: "),
    '{"value": {"a": 1, "b": 1e60}}': (422, "must lie within"),
    '{"values": [{"a": 1, "b": 2}, [1, 2]]}': (422, "all be named"),
    '{"values": [[1, 2]], "channels": ["a", "a"]}': (422, "same name twice"),
    '{"values": [[1, 2]], "channels": ["a", "b", "c"]}': (422, "needs rows of 3"),
    json.dumps({"value": [0] * 257}): (422, "up to 256"),
    '{"values": 1}': (422, "values: "),
    '{"values": []}': (422, "values: "),
    '{"values": [[1, 2], [3]]}': (422, "rows of one length"),
    json.dumps({"values": ["x"] * 10_000}): (422, "values.0: "),
    json.dumps({"values": [0] * 100_001}): (422, "at most 100000"),
    json.dumps(dict.fromkeys(map(str, range(5000)))): (422, "no such field"),
    "{}": (422, "either value or values"),
    '{"value": 1, "values": [1]}': (422, "either value or values"),
    '{"value": 1, "timestmp": 1}': (422, "timestmp: no such field"),
    '{"value": 1, "timestamps": [1]}': (422, "timestamps: goes with values"),
    '{"values": [1], "timestamp": 1}': (422, "timestamp: goes with value"),
    '{"values": [1, 2], "timestamps": [1]}': (422, "timestamps: has 1 entries for 2"),
    '{"values": [1], "timestamps": [null]}': (422, "timestamps.0: must be"),
    '{"value": 1, "timestamp": "2026-03-01T12:00:00"}': (
        422,
        "timestamp: must be Unix seconds, or",
    ),
    '{"value": 1, "timestamp": "0001-01-01T00:00:00+01:00"}': (422, "timestamp: must be a time"),
    '{"value": 1, "timestamp": 1772366400000}': (422, "not milliseconds"),
    json.dumps({"value": 1, "timestamp": int(time.time()) // 10**6 * 10**6 + 10**7}): (
        422,
        "a day ahead",
    ),
    '{"value": 1, "timestamp": "20260301"}': (422, "timestamp: must be Unix seconds, or"),
    '{"value": 1, "timestamp": true}': (422, "timestamp: must be Unix seconds, or"),
    '{"value": 1, "start_index": -1}': (422, "start_index: "),
    "[1, 2]": (422, "body: must be a JSON object"),
    '{"value": 1': (400, "Invalid JSON"),
    '{"value": "\\ud800"}': (400, "Invalid JSON"),
    "[" * 5000: (400, "Invalid JSON"),
    " " * (9 * 2**20): (413, "8 MiB"),
}


@pytest.mark.parametrize("body", BAD_BODIES, ids=lambda body: body[:40])
def test_bad_input_gets_a_short_4xx_that_names_the_cause_and_creates_nothing(server, name, body):
    response = server.http.post(f"/v1/streams/{name}/observations", content=body, headers=JSON)
    status, cause = BAD_BODIES[body]
    assert response.headers["content-type"] == "application/problem+json"
    assert response.status_code == response.json()["status"] == status
    assert cause in response.json()["detail"]
    assert len(response.content) < 2000
    assert server.http.get(f"/v1/streams/{name}").status_code == 404


def test_an_endless_chunked_body_and_a_wrong_media_type_are_refused(server, name):
    path = f"/v1/streams/{name}/observations"
    chunks = (b" " * 2**20 for _ in range(9))
    assert server.http.post(path, content=chunks, headers=JSON).status_code == 413
    assert server.http.post(path, data={"value": 1}).status_code == 415


@pytest.mark.parametrize(("first", "second"), [({}, {"timestamp": 5}), ({"timestamp": 5}, {})])
def test_a_stream_stays_timed_or_untimed(server, name, first, second):
    assert server.post(name, value=1, **first).json()["stream"]["status"] == "warming"
    assert server.post(name, value=2, **second).json()["errors"][0]["field"] == "timestamps"


@pytest.mark.parametrize("bad", ["-a", "a b", "a{b}", "a%0A", "é", "a" * 201])
def test_a_bad_name_is_refused(server, bad):
    assert server.post(bad, value=1).json()["detail"].startswith("name: must be 1 to 200")


def test_one_request_posts_to_many_streams_each_whole_or_not_at_all(server, name):
    def post(*entries):
        return server.http.post("/v1/observations", json={"streams": entries})

    a, b, c, d = (f"{name}.{letter}" for letter in "abcd")
    first = post({"name": a, "values": VALUES[:300]}, {"name": b, "value": {"x": 1, "y": 2}})
    assert (first.status_code, first.json()["failed"]) == (200, 0)
    response = post(
        {"name": a, "values": VALUES[300:], "start_index": 300},
        {"name": b, "value": [1, 2], "start_index": 5},
        {"name": c, "values": [1, "2"]},
        {"name": "a b", "value": 1},
        7,
        {"name": d, "value": 1e60},
    )
    results = response.json()["results"]
    assert (response.status_code, response.json()["failed"]) == (207, 5)
    assert [(r["name"], r["status"]) for r in results] == list(
        zip([a, b, c, "a b", None, d], [200, 409, 422, 422, 422, 422], strict=True)
    )
    assert findings(results[0]["alarms"]) == findings(Detector().update(VALUES))
    assert [results[0]["count"], results[1]["count"]] == [600, 1]
    assert results[2]["detail"].startswith("values.1: must be a finite")

    assert "twice" in post({"name": c, "value": 1}, {"name": c, "value": 2}).json()["detail"]
    wide = [dict.fromkeys(map(str, range(256)), 1), *[{}] * 9999]
    assert "2,560,000" in post({"name": c, "values": wide}, {"name": d, "value": 1}).text
    assert "at most 10000" in post(*[{}] * 10_001).json()["detail"]
    assert [s["name"] for s in server.get("/v1/streams", stream=f"{name}.*")["streams"]] == [a, b]
