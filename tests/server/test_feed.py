import json
import socket as sockets
from contextlib import closing

import numpy as np
import pytest
from websockets.exceptions import InvalidStatus

from henka.schema.alarms import Alarm, last_revisions
from tests.processes import Server, receive, wait_until
from tests.series import steps

RAMP = 0.02 * np.arange(-1200, 300).clip(0)  # first taken for a step, then revised
VALUES = (steps(0, 9, 0, 9, 9) + RAMP).tolist()
EVENT = ("alarm", "revision")


def test_the_socket_the_poll_and_the_list_agree(server, name):
    with server.socket(f"stream={name}.*") as socket:
        start = receive(socket, "hello")["cursor"]
        server.post(f"{name}-other", values=VALUES)
        events = server.post(f"{name}.a", values=VALUES).json()["alarms"]
        messages = [receive(socket, *EVENT) for _ in events]
    assert [message["alarm"] for message in messages] == events
    assert [message["type"] for message in messages] == [EVENT[e["revision"] > 0] for e in events]
    assert "revision" in {message["type"] for message in messages}

    polled, after = [], start
    while (page := server.get("/v1/events", stream=f"{name}.*", after=after, limit=2))["events"]:
        polled, after = polled + page["events"], page["next"]
    assert [each for each in polled if each["type"] in EVENT] == messages
    assert server.alarm_events(stream=f"{name}.a") == events
    assert page["next"] >= after

    listed, after = [], ""
    while after is not None:
        page = server.get("/v1/alarms", stream=f"{name}.*", limit=3, after=after)
        listed, after = listed + page["alarms"], page["next"]
    assert [Alarm(**a) for a in listed[::-1]] == last_revisions([Alarm(**e) for e in events])
    assert server.get(f"/v1/alarms/{listed[0]['id']}") == listed[0]
    assert server.http.get("/v1/alarms/unknown").status_code == 404


def test_a_client_resumes_from_any_cursor_it_was_given(server, name):
    server.post(name, values=VALUES[:600])
    with server.socket(f"stream={name}") as socket:
        cursors = [receive(socket, kind)["cursor"] for kind in ("hello", "heartbeat")]
    missed = server.post(name, values=VALUES[600:]).json()["alarms"]
    for cursor in cursors:
        with server.socket(f"stream={name}&after={cursor}") as socket:
            assert receive(socket, "hello")["cursor"] == cursor
            messages = [receive(socket, *EVENT) for _ in missed]
            assert [message["alarm"] for message in messages] == missed
            receive(socket, "heartbeat")
    with server.socket(f"stream={name}&after={messages[0]['cursor']}") as socket:
        receive(socket, "hello")
        assert receive(socket, *EVENT) == messages[1]


def test_a_cursor_of_another_store_is_a_gap_followed_by_all_that_is_kept(server, name):
    first = server.post(name, values=VALUES).json()["alarms"][0]
    assert server.http.get("/v1/events?after=00000000-5").status_code == 410
    with server.socket(f"stream={name}&after=00000000-5") as socket:
        assert [receive(socket, kind) for kind in ("hello", "gap", "alarm")][2]["alarm"] == first


@pytest.mark.parametrize(
    ("query", "origin", "status"),
    [
        ("after=junk", None, 422),
        ("stream=a%20b", None, 422),
        ("", "https://elsewhere.example", 403),
    ],
)
def test_a_bad_subscription_is_refused_with_its_cause(server, query, origin, status):
    with pytest.raises(InvalidStatus) as refusal:
        server.socket(query, origin=origin).__enter__()
    assert json.loads(refusal.value.response.body)["status"] == status


def test_alarms_expire_and_so_do_cursors_before_them(tmp_path, location):
    with Server(tmp_path, "--store", location, "--retain-alarms", "0.3s") as server:
        start = server.get("/v1/events")["next"]
        server.post("s", values=VALUES)
        wait_until(lambda: server.get("/v1/events")["events"] == [])
        assert server.get("/v1/alarms")["alarms"] == []
        problem = server.http.get("/v1/events", params={"after": start}).json()
        assert problem["status"] == 410
        assert server.alarm_events(after=problem["oldest"]) == []


def test_a_client_that_never_reads_is_dropped_and_harms_nobody(tmp_path):
    with Server(tmp_path, "--store", str(tmp_path / "h.db")) as server:
        # Large labels fill the stalled client's buffers with fewer alarms.
        labels = {str(i): "x" * 2000 for i in range(2)}
        server.http.put("/v1/streams/s", json={"labels": labels, "settings": {"period": "off"}})
        stalled = sockets.socket()
        stalled.setsockopt(sockets.SOL_SOCKET, sockets.SO_RCVBUF, 4096)
        stalled.connect(("127.0.0.1", server.port))
        stalled.sendall(
            b"GET /v1/alarms/ws HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\n"
            b"Connection: Upgrade\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n"
            b"Sec-WebSocket-Version: 13\r\n\r\n"
        )
        assert stalled.recv(12) == b"HTTP/1.1 101"
        with closing(stalled), server.socket() as healthy:
            receive(healthy, "hello")
            for seed in range(2):
                levels = 50 * 1.06 ** (100 * seed + np.arange(100))  # so that none is a habit
                values = steps(*levels, length=100, seed=seed).tolist()
                events = server.post("s", values=values).json()["alarms"]
                assert [receive(healthy, *EVENT)["alarm"] for _ in events] == events != []
            wait_until(lambda: "slow_drops_total 1.0" in server.http.get("/metrics").text)
