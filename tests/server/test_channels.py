import json

import matplotlib.image
import numpy as np

from benchmarks.latent_scenarios import generate
from henka import Detector
from tests.processes import Server, henka
from tests.series import findings

VALUES = generate("dim_1_to_2", 2, 8).values.round(4)
NAMES = list("abcdefgh")


def test_rows_through_two_workers_and_a_kill_give_the_librarys_events(tmp_path, location):
    serial = Detector()
    events = serial.update(VALUES, channels=NAMES)
    with Server(tmp_path, "--store", location, "--workers", "2") as server:
        for start in range(0, 1200, 30):
            rows = VALUES[start : start + 30].tolist()
            named = [dict(zip(NAMES[::-1], row[::-1], strict=True)) for row in rows]
            body = {"values": named} if start % 60 else {"values": rows, "channels": NAMES}
            assert server.post("s", start_index=start, **body).json()["accepted"] == 30
            if start == 630:
                server.kill()
                server.wait_until_gone()
                server.start()
                assert server.post("s", start_index=start, **body).json()["duplicates"] == 30
        assert findings(server.alarm_events()) == findings(events)
        assert events[-1].kind == "latent_dimension"
        stream = server.get("/v1/streams/s")
        assert (stream["channels"], stream["latent_dimension"]) == (NAMES, 2)
        assert stream["channel_orders"] == serial.channel_orders
        assert server.get("/v1/streams/s/model") == serial.model().model_dump()
        assert (
            'henka_stream_latent_dimension{stream="s"} 2.0'
            in server.http.get("/metrics/streams").text
        )

        changed = server.http.put("/v1/streams/s", json={"settings": {"max_latent_dimension": 1}})
        assert (changed.json()["latent_dimension"], changed.json()["count"]) == (1, 1200)
        assert len(server.alarm_events()) == len(events)


def test_absent_channels_are_missing_and_unknown_ones_are_refused(server, name):
    for value in ({"memory": 2, "cpu": 1}, {"memory": 3}, None, [4, None]):
        assert server.post(name, value=value).is_success
    for value in ({"disk": 1}, 5, [1, 2, 3]):
        assert "channels are 'cpu', 'memory'" in server.post(name, value=value).json()["detail"]
    assert "10,000 rows" in server.post(name, values=[None] * 10_001).json()["detail"]
    assert server.post(name, values=[None], channels=["memory", "cpu"]).is_success
    history = server.get(f"/v1/streams/{name}/observations")
    assert history["channels"] == ["cpu", "memory"]
    assert history["values"] == [[1, 2], [None, 3], [None, None], [4, None], [None, None]]


def test_a_table_is_detected_drawn_and_sent_alike(tmp_path, server, name):
    path, timed = tmp_path / "f.csv", np.column_stack([1_700_000_000 + np.arange(1200), VALUES])
    np.savetxt(path, timed, "%.4f", ",", header=",".join(["time", *NAMES]), comments="")
    result = json.loads(henka("detect", path, "--json", "--plot", tmp_path / "out.png").stdout)
    assert result["latent_dimension"] == 2
    assert matplotlib.image.imread(tmp_path / "out.png").std() > 0.01
    for accepted in (1200, 0):
        sent = json.loads(
            henka("send", path, "--stream", name, "--url", server.url, "--json").stdout
        )
        assert (sent["accepted"], findings(sent["alarms"])) == (
            accepted,
            findings(result["alarms"]),
        )
