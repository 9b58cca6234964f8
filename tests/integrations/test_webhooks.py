import base64
import json
import threading

from standardwebhooks import Webhook

from henka import detect
from henka.delivery.endpoints import Endpoint
from tests.processes import Server, wait_until
from tests.receiver import Receiver
from tests.series import steps

OLD, NEW = ("whsec_" + base64.b64encode(bytes([i]) * 32).decode() for i in (1, 2))
VALUES = steps(0, 9, length=100).tolist()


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
    answers, released = iter([500, 302, 400]), threading.Event()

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
    endpoint = Endpoint(name="chat", url="http://127.0.0.1", format="slack")
    assert json.loads(endpoint.body(alarm, "http://henka/#/alarms/1", 0))["text"].splitlines() == [
        "Change in `a_b_`",
        f"`{alarm.summary}`",
        "`k=&lt;!channel&gt; '*a*' @\u200bhere &amp; &lt;https://example.com|b&gt; &gt; c`",
        "<http://henka/#/alarms/1|Open in Henka>",
    ]
