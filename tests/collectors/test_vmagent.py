"""With a real vmagent, whose queues drain in any order after an outage."""

import shutil
import time
from contextlib import suppress

import httpx2
import pytest
import yaml

from tests.processes import Process, Server, free_port, wait_until
from tests.receiver import Receiver

OUTAGE_SECONDS = 120


class Agent(Process):
    def __init__(self, folder, henka, exporter):
        target = [{"targets": [exporter.url.removeprefix("http://")]}]
        job = {"job_name": "db", "scrape_interval": "1s", "static_configs": target}
        (folder / "agent.yml").write_text(yaml.safe_dump({"scrape_configs": [job]}))
        self.address = f"127.0.0.1:{free_port()}"
        options = "-promscrape.config=agent.yml", f"-httpListenAddr={self.address}"
        command = ["vmagent", *options, f"-remoteWrite.url={henka.url}/api/v1/write"]
        super().__init__(command, folder / "vmagent.log")

    def answers(self):
        with suppress(httpx2.TransportError):
            return httpx2.get(f"http://{self.address}/health").is_success


@pytest.mark.skipif(not shutil.which("vmagent"), reason="vmagent is not installed")
def test_nothing_is_lost_across_an_outage_of_two_minutes(tmp_path):
    scrapes = []

    def page():
        scrapes.append(turn := len(scrapes))
        buckets = "".join(
            f'wait_bucket{{le="{e}"}} {turn * n}\n' for e, n in (("1", 3), ("+Inf", 4))
        )
        return f"turn {turn}\n{buckets}"

    def values(glob):
        streams = henka.get("/v1/streams", stream=glob)["streams"]
        return (
            henka.get(f"/v1/streams/{streams[0]['name']}/observations")["values"] if streams else []
        )

    henka = Server(tmp_path, "--store", str(tmp_path / "h.db"))
    with Receiver(page=page) as exporter, henka, Agent(tmp_path, henka, exporter):
        wait_until(lambda: len(values("wait.*.p50.*")) >= 10, 60)
        henka.kill()
        back_at = time.monotonic() + OUTAGE_SECONDS
        wait_until(lambda: time.monotonic() > back_at, OUTAGE_SECONDS + 10)
        henka.start()
        sent = len(scrapes)
        wait_until(
            lambda: time.sleep(0.5) or len(values("wait.*.p50.*")) >= sent <= len(values("turn.*")),
            100,
        )
        turns, medians = values("turn.*"), values("wait.*.p50.*")
        counters = henka.http.get("/metrics").text
    assert turns == list(range(len(turns)))
    assert medians[1:] == [pytest.approx(2 / 3)] * (len(medians) - 1)
    assert 'skipped_samples_total{reason="late"} 0.0' in counters
