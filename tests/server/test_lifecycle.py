"""Starting, stopping and losing processes."""

import json
import socket as sockets
import subprocess

import pytest
from websockets.exceptions import ConnectionClosed

from henka import Detector
from tests.processes import HENKA, Server, free_port, henka, receive, wait_until
from tests.series import findings, steps

VALUES = steps(0, 6, 0, 5, 1, length=400)


def test_killing_the_server_in_mid_send_and_resending_gives_the_same_alarms(tmp_path, location):
    path = tmp_path / "series.csv"
    path.write_text("\n".join(map(str, VALUES)))
    with Server(tmp_path, "--store", location) as server:
        start = server.get("/v1/events")["next"]
        send = ["send", str(path), "--stream", "s", "--url", server.url]
        with subprocess.Popen([*HENKA, *send, "--batch", "2"]) as sender:
            wait_until(lambda: server.http.get("/v1/streams/s").json().get("count", 0) > 500)
            server.kill()
            sender.kill()
        server.start()
        result = json.loads(henka(*send, "--json").stdout)
        assert 500 < result["duplicates"] == len(VALUES) - result["accepted"] < len(VALUES)
        assert findings(result["alarms"]) == findings(
            json.loads(henka("detect", path, "--json").stdout)["alarms"]
        )
        assert findings(server.alarm_events(after=start)) == findings(Detector().update(VALUES))


def test_without_redis_it_answers_503_and_then_recovers(tmp_path, own_redis):
    with Server(tmp_path, "--store", own_redis.url) as server, server.socket() as socket:
        receive(socket, "hello")
        server.post("s", values=VALUES[:400].tolist())
        own_redis.kill()
        body = {"values": VALUES[400:].tolist(), "start_index": 400}
        response = server.post("s", **body)
        assert (response.status_code, response.headers["retry-after"]) == (503, "1")
        assert [server.http.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 503]
        own_redis.start()
        reply = wait_until(lambda: (r := server.post("s", **body)).is_success and r.json())
        assert findings(reply["alarms"]) == findings(Detector().update(VALUES))
        assert receive(socket, "alarm")["alarm"] == reply["alarms"][0]


def test_an_emptied_redis_is_a_gap_and_a_conflict_not_a_silent_reset(tmp_path, redis):
    with Server(tmp_path, "--store", redis.url) as server, server.socket() as socket:
        receive(socket, "hello")
        server.post("s", values=[1, 2, 3])
        redis.client.flushall()
        assert server.post("s", values=[4], start_index=3).json()["count"] == 0
        receive(socket, "gap")


def test_workers_stop_with_a_killed_parent(tmp_path):
    with Server(tmp_path, "--store", str(tmp_path / "h.db"), "--workers", "2") as server:
        server.kill()
        server.wait_until_gone()


def test_by_default_it_keeps_a_file_listens_on_loopback_and_stops_cleanly(tmp_path):
    with Server(tmp_path, XDG_DATA_HOME=str(tmp_path), HOME=str(tmp_path)) as server:
        server.post("s", value=1)
    assert server.process.returncode == 0
    assert "running on http://127.0.0.1:" in server.log.read_text()
    assert not list(tmp_path.glob("henka-*/"))
    (file,) = tmp_path.rglob("henka.db")
    with Server(tmp_path, HENKA_STORE=str(file), HENKA_ALLOW_HOST="henka.example") as server:
        assert (
            server.http.get("/v1/streams/s", headers={"Host": "henka.example"}).json()["count"] == 1
        )


@pytest.mark.parametrize(
    ("store", "cause"),
    [
        ("redis://:hunter2@127.0.0.1:{port}", "cannot use Redis"),
        ("redis://:hunter2@127.0.0.1:x", "malformed"),
        ("redis://:hunter2@127.0.0.1:{port}?foo=1", "malformed"),
        ("redis://:123/hunter2@127.0.0.1:{port}", "percent-encode"),
        ("redis:/:hunter2@127.0.0.1", "a file path, or a redis://"),
        ("user:hunter2@127.0.0.1:{port}", "a file path, or a redis://"),
        ("postgres://:hunter2@127.0.0.1", "a file path, or a redis://"),
        ("{folder}", "cannot use the SQLite file"),
    ],
)
def test_an_unusable_store_stops_it_with_one_line_and_no_password(tmp_path, store, cause):
    run = henka("serve", "--store", store.format(port=free_port(), folder=tmp_path))
    assert run.returncode == 1
    assert cause in run.stderr.splitlines()[-1]
    assert "hunter2" not in run.stderr
    assert "Traceback" not in run.stderr


def test_sigterm_lets_a_request_finish_and_tells_subscribers_to_come_back(tmp_path, redis):
    body = json.dumps({"values": VALUES.tolist()}).encode()
    with (
        Server(tmp_path, "--store", redis.url) as server,
        server.socket() as subscriber,
        sockets.create_connection(("127.0.0.1", server.port)) as producer,
    ):
        receive(subscriber, "hello")
        producer.sendall(
            b"POST /v1/streams/s/observations HTTP/1.1\r\nHost: localhost\r\n"
            b"Expect: 100-continue\r\n"
            b"Content-Type: application/json\r\nContent-Length: %d\r\n\r\n" % len(body)
        )
        assert producer.recv(99).startswith(b"HTTP/1.1 100")
        server.process.terminate()
        with pytest.raises(ConnectionClosed) as closed:
            receive(subscriber)
        assert closed.value.rcvd.code == 1012
        producer.sendall(body)
        assert b'{"accepted":2000' in producer.makefile("rb").read()
        assert server.process.wait(30) == 0
    assert "Traceback" not in server.log.read_text()
