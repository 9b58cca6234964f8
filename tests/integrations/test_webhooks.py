import base64
import json
import re
import threading

import numpy as np
import pytest
from standardwebhooks import Webhook

from henka import Detector, detect
from henka.delivery.endpoints import Endpoint
from henka.delivery.payloads import slack_alarm
from tests.alarms import life, publish
from tests.processes import Server, wait_until
from tests.receiver import Receiver
from tests.series import minutes, steps, with_spike

OLD, NEW = ("whsec_" + base64.b64encode(bytes([i]) * 32).decode() for i in (1, 2))
VALUES = steps(0, 30, length=100).tolist()


def configure(folder, url, *names, streams="db.*"):
    (folder / "secret").write_text(f"{OLD} {NEW}\n")
    hook = "[[webhooks]]\nname = '{0}'\nurl = '{1}/{0}'\nsecret = '@secret'\nstreams = '{2}'\n"
    (folder / "henka.toml").write_text("".join(hook.format(name, url, streams) for name in names))


def streams(receiver, path):
    return [
        Webhook(NEW).verify(body, headers)["data"]["stream"]
        for headers, body in receiver.taken(path)
    ]


def test_one_replica_sends_each_alarm_signed_and_in_order_and_no_endpoint_delays_another(
    tmp_path, redis
):
    answers, released = iter([500, 302, 401]), threading.Event()

    def status(path):
        if path == "/hangs":
            released.wait()
        return {"/flaky": next(answers, 200) if path == "/flaky" else 0, "/gone": 410}.get(
            path, 204
        )

    with Receiver(status) as receiver:
        configure(tmp_path, receiver.url, "hangs", "gone", "flaky", "well")
        try:
            with Server(tmp_path, "--store", redis.url, "--workers", "2") as server:
                server.post("db.history", values=VALUES, backfill=True)
                alarms = [
                    server.post(name, values=VALUES).json()["alarms"][0]
                    for name in ("db.a", "web", "db.b")
                ]
                wait_until(
                    lambda: len(receiver.taken("/flaky")) == len(receiver.taken("/well")) == 2
                )
                lags = server.http.get("/metrics/streams").text
        finally:
            released.set()
    assert streams(receiver, "/well") == streams(receiver, "/flaky") == ["db.a", "db.b"]
    headers, body = receiver.taken("/well")[0]
    link = f"{server.url}/#/alarms/{alarms[0]['id']}"
    assert Webhook(OLD).verify(body, headers)["data"] == alarms[0] | {"link": link}
    tries = [post[2]["webhook-id"] for post in receiver.posts if post[0] == "/flaky"]
    assert tries[:4] == [headers["webhook-id"]] * 4 != tries[1:]
    paths = [post[0] for post in receiver.posts]
    assert (paths.count("/gone"), paths.count("/elsewhere")) == (1, 0)
    assert 'lag_seconds{webhook="well"} 0.0' in lags
    assert 'lag_seconds{webhook="hangs"} 0.0\n' not in lags
    assert receiver.url not in server.log.read_text()


def test_in_slack_users_text_stays_text():
    text = "<!channel> `*a*` @here & <https://example.com|b>\n> c"
    alarm = detect(VALUES).alarms[0].model_copy(update={"stream": "a_b_", "labels": {"k": text}})
    assert slack_alarm(alarm, True, "http://henka/#/alarms/1")["text"].splitlines() == [
        f"Change in `a_b_`: *{alarm.severity}*",
        f"`{alarm.summary}`",
        "`k=&lt;!channel&gt; '*a*' @\u200bhere &amp; &lt;https://example.com|b&gt; &gt; c`",
        "<http://henka/#/alarms/1|Open in Henka>",
    ]


def configure_each(folder, url, **hooks):
    """Write a webhook for each keyword, whose value holds further keys."""
    hook = "[[webhooks]]\nname = '{0}'\nurl = '{1}/{0}'\nsecret = '{2}'\n{3}\n"
    text = "".join(hook.format(name, url, NEW, keys) for name, keys in hooks.items())
    (folder / "henka.toml").write_text(text)


def bodies(receiver, name):
    return [json.loads(body) for _, body in receiver.taken(f"/{name}")]


def wait_until_all_is_sent(server):
    def lags():
        return re.findall(r"lag_seconds\{.*\} (.*)", server.http.get("/metrics/streams").text)

    wait_until(lambda: set(lags()) == {"0.0"})


async def test_a_webhook_hears_once_of_an_alarm_that_grows_whichever_server_sends(
    tmp_path, location, store
):
    grows = life("grows", "info", "info", "warning", "warning", "critical", "critical")
    history = life("history", "info", "critical", backfill=True)
    with Receiver() as receiver:
        configure_each(
            tmp_path,
            receiver.url,
            default="",
            all="min_severity = 'info'",
            critical="min_severity = 'critical'",
            revisions="revisions = true",
            chat="format = 'slack'\nevents = 'alarms'",
        )
        for events in grows[:2] + history, grows[2:3], grows[3:]:
            with Server(tmp_path, "--store", location) as server:
                await publish(store, *events)
                wait_until_all_is_sent(server)

    def heard(name):
        return [(body["type"], body["data"]["revision"]) for body in bodies(receiver, name)]

    assert [heard(name) for name in ("all", "default", "critical")] == [
        [("alarm.raised", revision)] for revision in (0, 2, 4)
    ]
    assert heard("revisions") == [("alarm.raised", 2), *(("alarm.revised", i) for i in (3, 4, 5))]
    (message,) = bodies(receiver, "chat")
    assert message["text"].startswith("Change in `db.a`: *warning*\n")


def test_an_event_pages_once_and_its_end_and_small_changes_page_nobody(tmp_path):
    posts = {
        "small": steps(100, 101, length=1000),
        "outage": steps(100, 130, 100),
        "spike": with_spike(),
    }
    with Receiver() as receiver:
        configure_each(
            tmp_path,
            receiver.url,
            pager="",
            chosen="match = '{team=\"spike\"}'",
            chat="format = 'slack'\nevents = 'alarms'\nmin_severity = 'info'\nrevisions = true",
        )
        with Server(tmp_path, "--store", str(tmp_path / "h.db")) as server:
            for name, values in posts.items():
                server.http.put(f"/v1/streams/{name}", json={"labels": {"team": name}})
                server.post(name, values=values.tolist(), timestamps=minutes(0, len(values)))
            wait_until_all_is_sent(server)
    assert streams(receiver, "/pager") == ["outage", "spike"]
    assert streams(receiver, "/chosen") == ["spike"]
    chat = "\n".join(body["text"] for body in bodies(receiver, "chat"))
    assert "Change in `small`: *info*\n" in chat
    assert "Change in `outage`: *info*, back to normal\n" in chat
    assert re.search(r"Revised in `spike`: \*(warning|critical)\*, back to normal\n", chat)


@pytest.mark.parametrize("slope", [0, 0.05, 0.3])
def test_each_revision_from_the_detector_tells_the_severity_before_it(slope):
    values = steps(100, 130, length=600) + slope * np.arange(-900, 300).clip(0)
    values[400:403] = 0
    severities = {}
    for event in Detector().update(values, minutes(0, 1200)):
        assert event.previous_severity == severities.get(event.id)
        severities[event.id] = event.severity


@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        ("*", ["shop-eu.latency", "up.db.80"]),
        ('shop-eu.*{team="web"}', ["shop-eu.latency"]),
        ('shop-eu.*{team!="web"}', []),
        ("up", ["up.db.80"]),
        ('up.db.*{job=~"n.*"}', ["up.db.80"]),
        ('{__name__!="up"}', ["shop-eu.latency"]),
        ('{__name__=~"shop.*"}', ["shop-eu.latency"]),
    ],
)
def test_a_selector_sees_a_streams_name_its_metric_and_its_labels(selector, expected):
    labels = {"shop-eu.latency": {"team": "web"}, "up.db.80": {"__name__": "up", "job": "node"}}
    endpoint = Endpoint(name="a", url="http://127.0.0.1", format="slack", match=selector)
    alarms = [life("1", "warning", stream=name, labels=own)[0] for name, own in labels.items()]
    assert [alarm.stream for alarm in alarms if endpoint.wants(alarm)] == expected
