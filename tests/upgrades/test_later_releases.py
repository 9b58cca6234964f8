"""During an upgrade, a server meets records that a later release wrote. It must carry on."""

import json
from dataclasses import replace

import pytest

from henka import Client, Detector
from henka.formats.alarms import AlarmRecord, decode_alarm, decode_alarms, encode_alarm
from henka.formats.compression import decompressed
from henka.formats.settings import decode_settings
from henka.schema.alarms import Alarm
from henka.schema.settings import Settings
from henka.store.backup import restore_stream
from henka.store.protocol import ABSENT, ALL_ROWS
from tests.integrations.test_webhooks import configure
from tests.processes import Server, receive, wait_until
from tests.receiver import Receiver
from tests.remote_write import write
from tests.series import steps
from tests.store.commits import checkpoint

ALARM = Detector().update(steps(0, 30))[0]
RECORD = json.loads(encode_alarm(ALARM)) | {"stream": "db.later"}
LATER_EVENTS = {
    "new-kind": RECORD | {"kind": "spike", "severity": "critical"},
    "new-type": {"type": "incident", "title": "latency rose"},
    "new-format": RECORD | {"format": 2},
    "new-shape": RECORD | {"kind": "absent", "before": None},
}


def test_a_stored_alarm_keeps_every_field():
    unstored = Alarm.model_fields.keys() - AlarmRecord.model_fields.keys()
    assert unstored == {"onset_label", "detected_label", "unconfirmed"}  # which no server sets
    assert decode_alarm(encode_alarm(ALARM)) == ALARM


def test_a_list_of_events_yields_the_alarms_that_can_be_read():
    alarms = decode_alarms(json.dumps([*LATER_EVENTS.values(), 7, RECORD]).encode())
    assert [alarm.kind for alarm in alarms] == ["spike", "level"]


def test_an_unknown_setting_or_value_leaves_the_others_in_force():
    stored = {"later": "off", "direction": "away", "min_change": "5%"}
    assert decode_settings(stored) == Settings(min_change="5%")


async def test_unknown_events_stall_no_reader_and_an_unknown_kind_is_delivered(
    tmp_path, location, store
):
    events = [(id, json.dumps(body | {"id": id}).encode()) for id, body in LATER_EVENTS.items()]
    with Receiver() as receiver:
        configure(tmp_path, receiver.url, "pager")
        with Server(tmp_path, "--store", location) as server, server.socket() as socket:
            await store.commit(
                checkpoint("db.later", ABSENT, b"a", events=[*events, ("x", b"{junk")])
            )
            await store.delete("db.later")
            (known,) = server.post("db.now", values=steps(0, 30)[:308].tolist()).json()["alarms"]
            wanted = ["new-kind", known["id"]]
            receive(socket, "hello")
            assert [receive(socket, "alarm")["alarm"]["id"] for _ in wanted] == wanted
            assert [alarm["id"] for alarm in server.alarm_events()] == wanted
            assert [alarm["id"] for alarm in server.get("/v1/alarms")["alarms"]] == wanted[::-1]
            statuses = [server.http.get(f"/v1/alarms/{id}").status_code for id in LATER_EVENTS]
            assert statuses == [200, 404, 404, 404]
            assert 'kind="spike"' in server.http.get("/metrics/streams").text
            with Client(server.url) as client:
                assert next(client.alarms(after="oldest")).kind == "spike"
            wait_until(lambda: len(receiver.posts) == 2)
    assert [json.loads(body)["data"]["id"] for _, body in receiver.taken("/pager")] == wanted


async def as_later_release(store, name, config, damage_snapshot=False):
    """Add unknown fields, settings and events to all parts of a stored stream."""
    stored = await store.load(name, ALL_ROWS)
    fields, status = json.loads(stored.head.config), json.loads(stored.head.status) | {"size": 3}
    fields |= config | {"settings": fields["settings"] | {"later": "off"}}
    head = replace(
        stored.head, config=json.dumps(fields).encode(), status=json.dumps(status).encode()
    )
    blocks = [
        replace(
            b,
            events=json.dumps(
                [*LATER_EVENTS.values(), *json.loads(decompressed(b.events))]
            ).encode(),
        )
        for b in stored.blocks
    ]
    snapshot = b"" if damage_snapshot else stored.snapshot
    await restore_stream(store, replace(stored, head=head, blocks=blocks, snapshot=snapshot))


@pytest.mark.parametrize("damage_snapshot", [False, True])
async def test_unknown_fields_and_settings_are_passed_over_and_kept(
    tmp_path, location, store, damage_snapshot
):
    samples = list(enumerate(steps(0, 9, 0).tolist()))
    with Server(tmp_path, "--store", location) as server:
        write(server, ({"__name__": "load"}, samples[:500]))
        (head,) = await store.heads("", "", 9)
        await as_later_release(store, head.name, {"silences": [1]}, damage_snapshot)
        assert write(server, ({"__name__": "load"}, samples[490:])).status_code == 204
        changed = server.http.put(f"/v1/streams/{head.name}", json={"settings": {"max_order": 2}})
        assert (changed.json()["count"], changed.json()["alarm_count"]) == (900, 2)
    config = json.loads((await store.head(head.name)).config)
    assert (config["silences"], config["settings"]) == ([1], {"later": "off", "max_order": 2})


async def test_a_head_of_a_later_format_is_left_to_a_later_server(tmp_path, location, store):
    with Server(tmp_path, "--store", location) as server:
        write(server, ({"__name__": "load"}, [(0, 1.0)]))
        (head,) = await store.heads("", "", 9)
        await as_later_release(store, head.name, {"format": 2})
        refused = write(server, ({"__name__": "load"}, [(1, 1.0)]))
        assert (refused.status_code, "needs a later Henka" in refused.text) == (503, True)
        assert server.get("/v1/streams")["streams"] == []
