import math
import time

import cramjam
import numpy as np
import pytest

from henka import Detector
from henka.schema.selectors import matches
from tests.processes import Server, henka, wait_until
from tests.remote_write import HEADERS, STALE, targets, write
from tests.series import findings, minutes, steps, with_spike

START = 1_699_999_980  # on a whole minute
TIMES = (START + 15 * np.arange(600)).tolist()
VALUES = steps(100, 110).tolist()
CONFIG = """
[prometheus]
drop = ['go_*', '{job=~"test|dev"}']

[[prometheus.settings]]
match = 'queue_count'
counter = false
min_change = "5%"

[[prometheus.join]]
name = "host"
by = ["instance"]
step = "30s"
wait = "1h"
channels = { load = "load1", requests = "served_total" }

[[prometheus.join]]
name = "hasty"
step = "0.2s"
wait = "0.1s"
channels = { a = "hasty_a", b = "hasty_b" }
"""


@pytest.fixture(scope="module")
def ruled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ruled")
    (folder / "henka.toml").write_text(CONFIG)
    with Server(folder, "--store", str(folder / "h.db"), "--workers", "2") as server:
        yield server


def only(server, glob):
    (stream,) = server.get("/v1/streams", stream=glob)["streams"]
    return stream | server.get(f"/v1/streams/{stream['name']}/observations")


def test_a_series_becomes_a_labelled_stream_and_resends_are_harmless(server, name):
    labels, samples = {"__name__": name, "job": "a b/é"}, list(zip(TIMES, VALUES, strict=True))
    ended = TIMES[-1] + 15, STALE
    for part in samples[:200], samples[100:301], samples[301:302], [*samples, ended], samples[7:9]:
        assert write(server, (labels | {"empty": ""}, part)).status_code == 204
    stream = only(server, f"{name}.a_b_.*")
    assert (stream["labels"], stream["values"]) == (labels, VALUES)
    assert stream["settings"]["false_alarm_every"] == "1y"
    expected = Detector(false_alarm_every="1y").update(VALUES, TIMES)
    assert findings(server.alarm_events(stream=stream["name"])) == findings(expected) != []


def test_a_counter_is_judged_by_its_rate_across_a_reset(server, name):
    totals = 15 * np.concatenate([np.cumsum(VALUES[:150]), np.cumsum(VALUES[150:])])
    write(server, ({"__name__": f"{name}_total"}, zip(TIMES, totals, strict=True)), backfill=True)
    (alarm,) = server.get("/v1/alarms", stream=f"{name}_total.*")["alarms"]
    assert (alarm["onset_index"], round(alarm["after"]["level"]), alarm["backfill"]) == (
        300,
        110,
        True,
    )
    assert (
        "henka_alarm_raised_timestamp_seconds{"
        not in server.http.get(f"/metrics/streams?stream={name}*").text
    )


def test_bad_data_gets_400_and_the_good_beside_it_is_kept(server, name):
    good = {"__name__": name}
    write(server, (good, [(START, 1), (START + 20, math.inf), (START + 30, math.nan)]))
    for bad, cause in [
        ((good, [(START + 10, 5)]), "came after later ones"),
        ((good, [(START, 2)]), "came after later ones"),
        (({"__name__": f"{name}x"}, [(START, 1), (START, 2)]), "another's time"),
        ((good, [(time.time() + 10**6, 1)]), "over a day ahead"),
        ((good, [(-(2**52), 1)]), "before 1970"),
        (({}, [(START, 1)]), "1 to 64 labels"),
        ((good | {"long": "x" * 2001}, [(START, 1)]), "up to 2,000"),
    ]:
        newest = only(server, f"{name}.*")["count"]
        response = write(server, bad, (good, [(START + 100 + newest, 7)]))
        assert (response.status_code, cause in response.text) == (400, True), response.text
    assert only(server, f"{name}.*")["values"] == [1, None, None, *[7] * 7]


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        (b"\0", {}, 204),
        (b"\0", {"Content-Type": 'Application/X-Protobuf; proto="prometheus.WriteRequest"'}, 204),
        (
            b"\0",
            {"Content-Type": "application/x-protobuf;proto=io.prometheus.write.v3.Request"},
            415,
        ),
        (b"\0", {"Content-Encoding": "zstd"}, 415),
        (bytes(cramjam.snappy.compress(b"framed")), {}, 400),
        (bytes(cramjam.snappy.compress_raw(b"\xff" * 9)), {}, 400),
        (bytes(cramjam.snappy.compress_raw(bytes(9 << 20))), {}, 413),
        (bytes(cramjam.snappy.compress_raw(b"\n\0" * 100_001)), {}, 413),
    ],
    ids=range(8),
)
def test_status_codes_tell_a_sender_what_to_do(server, body, headers, status):
    response = server.http.post("/api/v1/write", content=body, headers=HEADERS | headers)
    assert response.status_code == status


def test_rules_choose_series_and_give_settings_that_a_user_may_override(ruled):
    metrics = ["go_threads", "henka_stream_order", "ALERTS", "queue_count"]
    series = [({"__name__": m, "job": job}, [(START, 1)]) for m in metrics for job in ("x", "dev")]
    assert write(ruled, *series).status_code == 204
    (stream,) = ruled.get("/v1/streams", label="job=x")["streams"]
    assert ruled.get("/v1/streams", label="job=dev")["streams"] == []
    assert (stream["settings"]["counter"], stream["settings"]["min_change"]) == (False, "5%")
    for given, kept in (7, 7), (None, "5%"):
        ruled.http.put(f"/v1/streams/{stream['name']}", json={"settings": {"min_change": given}})
        write(ruled, *series)
        assert only(ruled, "queue_count.*")["settings"]["min_change"] == kept


def test_joined_series_align_in_time_whatever_order_and_worker_they_come_by(ruled):
    random, instance = np.random.default_rng(0), {"instance": "web-1"}
    load = (
        {"__name__": "load1"} | instance,
        [(t + 2, v) for t, v in zip(TIMES, VALUES, strict=True)],
    )
    served = (
        {"__name__": "served_total"} | instance,
        [(t + 9, 30.0 * i) for i, t in enumerate(TIMES)],
    )
    sent = [0, 0]
    while min(sent) < 600:
        which = random.integers(2)
        (labels, samples), start = (load, served)[which], max(sent[which] - random.integers(3), 0)
        sent[which] += random.integers(1, 60)
        assert write(ruled, (labels, samples[start : sent[which]])).status_code == 204
    stream = only(ruled, "host.web-1.*")
    assert (stream["channels"], stream["labels"]) == (["load", "requests"], instance)
    means = np.reshape(VALUES, (-1, 2)).mean(axis=1)[:-1]  # the last row is still open
    np.testing.assert_allclose(stream["values"], np.column_stack([means, [2] * 299]))
    assert stream["timestamps"][:2] == ["2023-11-14T22:13:00Z", "2023-11-14T22:13:30Z"]
    assert ruled.get("/v1/streams", stream="load1*")["streams"] == []
    assert "second series" in write(ruled, (load[0] | {"cpu": "2"}, [(TIMES[-1] + 20, 1)])).text


def test_a_joined_sample_that_only_seems_a_resend_is_refused_and_history_stays_history(ruled):
    def channel(metric, places, **params):
        labels = {"__name__": metric, "instance": "web-2"}
        return write(ruled, (labels, [(START + 30 * i, VALUES[i]) for i in places]), **params)

    channel("load1", [*range(5), *range(6, 400)], backfill=True)
    channel("served_total", range(200), backfill=True)
    assert [channel("load1", [i]).status_code for i in (4, 5, 300)] == [204, 400, 204]
    channel("served_total", [400])
    alarms = ruled.get("/v1/alarms", stream="host.web-2.*")["alarms"]
    assert {alarm["backfill"] for alarm in alarms} == {True}


def test_a_row_waits_only_so_long_and_what_comes_later_is_refused(ruled):
    ticks = iter(range(10_000))

    def row_has_closed():
        write(ruled, ({"__name__": "hasty_a"}, [(START + next(ticks), 5)]))
        return only(ruled, "hasty.*")["count"]

    wait_until(row_has_closed)
    assert "row had closed" in write(ruled, ({"__name__": "hasty_b"}, [(START, 1)])).text
    assert only(ruled, "hasty.*")["values"][0] == [5, None]


def test_an_outage_gets_503_and_only_vanished_series_expire(tmp_path, own_redis):
    def names():
        return [each["name"].split(".")[0] for each in server.get("/v1/streams")["streams"]]

    (tmp_path / "henka.toml").write_text("[prometheus]\nexpire_after = '1.5s'")
    with Server(tmp_path, "--store", own_redis.url) as server:
        server.post("posted", value=1)
        write(server, *(({"__name__": name}, [(START, 1)]) for name in ("adopted", "vanished")))
        server.post(only(server, "adopted.*")["name"], value=2, timestamp=START + 1)

        def has_expired():
            write(server, ({"__name__": "alive"}, [(time.time(), 1)]))
            return "vanished" not in names()

        wait_until(has_expired)
        assert names() == ["adopted", "alive", "posted"]
        own_redis.kill()
        assert write(server, ({"__name__": "alive"}, [(time.time(), 1)])).status_code == 503
        assert "henka_store_up 0" in server.http.get("/metrics").text


def test_names_are_stable_valid_and_distinct():
    def name(**labels):
        return targets(labels)[0].stream

    assert name(__name__="up", instance="db:9100", job="node") == "up.db:9100.node.809bff8db53f"
    assert name(__name__="up", a="x") != name(__name__="up", b="x")
    assert [len(name(a=text)) for text in ("日本", "x" * 2000)] == [19, 200]


@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        ("http_*", True),
        ("http", False),
        ('{code=~"5..", path="/a,\\"b}"}', True),
        ("*_total{code!='500'}", False),
        ('{code!~"5", absent=""}', True),
        ('{"http_total", "a.é"="\\x41\\n"}', True),
        ('{"http"}', False),
        ('"a.é"=~`\\w\\s`, code=~"\\\\d+",', True),
        ('http_total{absent=~".*"} ', True),
        ("{}", True),
        ('a.é=~"\\w\\s", code=~"\\Q500\\E|[\\w-.]", path!="~"', True),
        ('code!="500"', False),
    ],
)
def test_selectors_match_as_in_prometheus(selector, expected):
    labels = {"__name__": "http_total", "code": "500", "path": '/a,"b}', "a.é": "A\n"}
    assert matches(selector, labels) == expected


@pytest.mark.parametrize(
    "selector",
    ['a{b="c" or d="e"}', '{a="b"} + {c="d"}', '{a="b"}[5m]', 'a{b="c}', "a=~b", " "],
)
def test_what_prometheus_would_not_take_for_a_selector_is_refused(selector):
    with pytest.raises(ValueError, match="must be a selector"):
        matches(selector, {})


def test_a_dropped_series_need_not_keep_to_the_limits_on_labels(ruled):
    labels = {"__name__": "go_info", "long": "x" * 3000} | {f"l{i}": "x" for i in range(99)}
    response = write(ruled, (labels, [(START, 1), (-1, 1)]))
    assert (
        response.status_code,
        response.headers["x-prometheus-remote-write-samples-written"],
    ) == (204, "2")


def test_a_rule_switches_spikes_off(tmp_path):
    (tmp_path / "henka.toml").write_text("[[prometheus.settings]]\nmatch = 'a'\nspikes = 'off'")
    samples = list(zip(minutes(0, 600), with_spike().tolist(), strict=True))
    with Server(tmp_path, "--store", str(tmp_path / "h.db")) as server:
        write(server, *(({"__name__": metric}, samples) for metric in "ab"))
        spikes = server.get("/v1/alarms", kind="spike")["alarms"]
    assert [spike["labels"]["__name__"] for spike in spikes] == ["b"]


SLACK = "[[webhooks]]\nname = 'a'\nurl = 'http://127.0.0.1/hunter2'\nformat = 'slack'\n"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[prometheus\n", "line 1"),
        ("[prometheus]\nkep = []", "prometheus.kep: no such key"),
        ("[prometheus]\nkeep = ['up{job}']", "prometheus.keep.1: must be a selector"),
        ("[[prometheus.settings]]\nmatch = 'a'\nmax_order = 99", "settings.1: max_order"),
        (
            "[[webhooks]]\nname = 'a'\nurl = 'http://127.0.0.1/hunter2'\nsecret = 'hunter2'",
            "whsec_",
        ),
        ("[[prometheus.settings]]\nmatch = 'a'\nspikes = true", "settings.1: spikes"),
        (f"{SLACK}match = 'team=web'", "webhooks.1.match: must be a selector"),
        (f"{SLACK}min_severity = 'high'", "webhooks.1.min_severity: Input should be 'info'"),
        (
            "[[queries]]\nname = 'a'\nquery = 'up'\nurl = 'hunter2'",
            "queries.1.url: must begin with",
        ),
        ("[[webhooks]]\nname = 'a'\nurl = '$UNSET'", "webhooks.1.url: cannot read $UNSET"),
    ],
)
def test_a_faulty_configuration_stops_the_server_and_shows_no_secret(tmp_path, text, cause):
    (tmp_path / "henka.toml").write_text(text)
    run = henka("serve", "--store", "h.db", "--port", 0, cwd=tmp_path)
    assert (run.returncode, cause in run.stderr, "hunter2" in run.stderr) == (1, True, False)
