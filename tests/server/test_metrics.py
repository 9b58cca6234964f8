import subprocess

from prometheus_client.parser import text_string_to_metric_families

from tests.alarms import life, publish
from tests.processes import Server, wait_until
from tests.series import steps

# The name is part of the public contract, and these bits measure information, not storage.
BITS_REMARK = 'henka_stream_evidence_bits use base unit "bytes" instead of "bits"'


def scrape(server, path):
    text = server.http.get(path).text
    check = subprocess.run(
        ["promtool", "check", "metrics"], input=text, text=True, capture_output=True
    )
    assert check.stderr.splitlines() == ([] if path == "/metrics" else [BITS_REMARK])
    return {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


def test_metrics_are_right_whichever_worker_answers(tmp_path, location):
    options = ("--store", location, "--workers", "3", "--metrics-streams", "2")
    with Server(tmp_path, *options) as server:
        values = steps(0, 9).tolist()
        for start in [*range(0, 600, 10), 300]:
            stream = server.post("a", values=values[start : start + 10], start_index=start).json()[
                "stream"
            ]
        for name in "bcd":
            server.post(name, value=1)
        server.http.delete("/v1/streams/b")
        server.http.get("/unknown/path")
        # A request is counted just after it is answered.
        wait_until(lambda: 'status="404"' in server.http.get("/metrics").text)
        for _ in range(6):
            own, streams = scrape(server, "/metrics"), scrape(server, "/metrics/streams")
            assert own["henka_observations_total",] == 603
            assert own["henka_duplicate_observations_total",] == 10
            assert own["henka_alarms_total",] == 1
            assert (
                own["henka_http_requests_total", "POST", "/v1/streams/{name}/observations", "200"]
                == 64
            )
            assert own["henka_http_requests_total", "GET", "other", "404"] == 1
            assert {key: value for key, value in streams.items() if "stream_alarms" in key[0]} == {
                ("henka_stream_alarms_total", "a"): 1,
                ("henka_stream_alarms_total", "c"): 0,
            }
            assert streams["henka_stream_order", "a"] == stream["order"]
            assert streams["henka_stream_evidence_bits", "a"] == stream["evidence_bits"]
            assert streams["henka_streams_omitted",] == 1


def alarm_series(server):
    families = text_string_to_metric_families(server.http.get("/metrics/streams").text)
    samples = {family.name: family.samples for family in families}
    omitted = [samples[f"henka_{each}_omitted"][0].value for each in ("alarms", "notable_alarms")]
    return {s.labels["id"]: s for s in samples["henka_alarm_raised_timestamp_seconds"]}, omitted


async def test_an_alarms_series_changes_only_when_it_becomes_notable(tmp_path, location, store):
    raised, notable, later = life("grows", "info", "warning", "critical")
    with Server(tmp_path, "--store", location) as server:
        seen = []
        await publish(store, *life("history", "info", "critical", backfill=True))
        for event in raised, notable, later.model_copy(update={"kind": "trend", "summary": "x"}):
            await publish(store, event)
            (series,) = alarm_series(server)[0].values()
            seen.append(series)
        assert [each.labels["severity"] for each in seen] == ["info", "warning", "warning"]
        assert (seen[0].value < seen[1].value, seen[1]) == (True, seen[2])

        await publish(store, *(life(f"info{i}", "info")[0] for i in range(1005)))
        listed, omitted = alarm_series(server)
        assert (len(listed), listed["grows"], omitted) == (1000, seen[1], [6, 0])
        await publish(store, *(life(f"notable{i}", "warning")[0] for i in range(1001)))
        assert alarm_series(server)[1] == [1007, 2]
