import subprocess

from prometheus_client.parser import text_string_to_metric_families

from tests.processes import Server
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
