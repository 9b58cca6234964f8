"""Release 7927504 gave alarms no size or severity. They get both wherever they are read."""

import json
import sys
from threading import Thread

import httpx2
import pytest
from websockets.sync.server import serve

from henka import Client, Detector
from henka.formats.alarms import AlarmRecord, read_alarm
from tests.integrations.test_webhooks import bodies, wait_until_all_is_sent
from tests.processes import Server, free_port, receive
from tests.receiver import Receiver
from tests.upgrades.streams import CONFIG, DELIVERED, SERVE_OPTIONS, posted
from tests.upgrades.test_releases import fixture, old_store  # noqa: F401
from tests.upgrades.write_fixtures import post

pytestmark = pytest.mark.parametrize("release", ["7927504"])
# A server whose metrics list alarms as old as the fixtures'.
LONG_MEMORY = (
    "from henka.api import stream_metrics; stream_metrics.ALARM_EXPORT_SECONDS = 10**9;"
    "from henka.cli.main import main; main()"
)


def test_every_route_gives_them_the_same_new_fields(old_store, tmp_path):  # noqa: F811
    location, released = old_store
    with Receiver() as receiver:
        (tmp_path / "henka.toml").write_text(CONFIG.format(url=receiver.url))
        program = [sys.executable, "-c", LONG_MEMORY]
        with Server(tmp_path, "--store", location, *SERVE_OPTIONS, program=program) as server:
            messages = server.get("/v1/events")["events"]
            events = [message["alarm"] for message in messages]
            assert len(events) == len(released["events"])
            assert all(
                event.keys() == AlarmRecord.model_fields.keys() - {"type", "format"}
                for event in events
            )
            assert all(event["size"] > 0 for event in events)
            assert {e["severity"] for e in events if e["stream"] == "filtered"} == {"critical"}

            with server.socket("after=oldest") as socket:
                receive(socket, "hello")
                assert [receive(socket, "alarm", "revision") for _ in events] == messages
            latest = list({event["id"]: event for event in events}.values())[::-1]
            assert server.get("/v1/alarms")["alarms"] == latest
            assert [server.get(f"/v1/alarms/{alarm['id']}") for alarm in latest] == latest
            notable = [alarm for alarm in latest if alarm["severity"] != "info"]
            assert server.get("/v1/alarms", severity="warning")["alarms"] == notable != latest

            series = posted()["counter"]
            repeated = post(server, "counter", *series.part(0, series.stored))
            assert repeated == [event for event in events if event["stream"] == "counter"] != []
            wait_until_all_is_sent(server)
    sent = [body["data"] for body in bodies(receiver, "pager")]
    assert [{key: alarm[key] for key in events[0]} for alarm in sent] == [
        event for event in events[DELIVERED:] if event["severity"] != "info"
    ]


def test_a_revision_after_the_upgrade_starts_from_the_estimated_severity(release):
    series, released = posted()["plain"], json.loads(fixture(release, "sqlite.json"))
    last = read_alarm(next(alarm for alarm in released["alarms"] if alarm["stream"] == "plain"))
    detector = Detector.from_bytes(fixture(release, "plain.detector"))
    revision = detector.update(*series.part(series.stored, None))[0]
    assert (revision.detected_index, revision.previous_severity) == (
        last.detected_index,
        last.severity,
    )
    for name in "filtered", "counter", "seasonal":
        last = read_alarm(next(alarm for alarm in released["alarms"] if alarm["stream"] == name))
        gate = Detector.from_bytes(fixture(release, f"{name}.detector"))._pipeline.published.gate
        assert gate.held or gate.severity == last.severity != "info"


def test_the_client_reads_them_from_a_server_of_that_release(release):
    released = json.loads(fixture(release, "sqlite.json"))
    message = released["events"][0]
    result = {"status": 200, "accepted": 1, "duplicates": 0, "count": 1}
    answers = {
        "/v1/alarms": {"alarms": released["alarms"], "next": None},
        "/v1/observations": {"results": [result | {"alarms": [message["alarm"]]}]},
    }
    expected = read_alarm(message["alarm"])
    assert "size" not in message["alarm"]
    assert expected.size > 0

    def answer(request):
        return httpx2.Response(200, json=answers[request.url.path])

    port = free_port()
    with (
        serve(lambda socket: socket.send(json.dumps(message)), "127.0.0.1", port) as feed,
        Client(f"http://127.0.0.1:{port}") as client,
    ):
        Thread(target=feed.serve_forever, daemon=True).start()
        client._http = httpx2.Client(transport=httpx2.MockTransport(answer))
        assert next(client.alarms(after="oldest")) == expected
        assert client.post("s", 1.0, start_index=0).alarms == [expected]
        assert client.list_alarms() == list(map(read_alarm, released["alarms"]))
