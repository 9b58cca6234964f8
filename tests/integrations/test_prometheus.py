"""With a real Prometheus and Alertmanager, and the configuration that is shipped."""

import json
import random
import re
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx2
import yaml
from standardwebhooks import Webhook

from tests.integrations.test_webhooks import NEW, configure
from tests.processes import Process, Server, free_port, wait_until
from tests.receiver import Receiver
from tests.series import steps

DOCKER = Path(__file__).parents[2] / "docker"
TOKEN = "0123456789abcdef"


class Daemon(Process):
    def __init__(self, folder, program, config, *options):
        self.address, name = f"127.0.0.1:{free_port()}", Path(program).name
        (folder / f"{name}.yml").write_text(yaml.safe_dump(config))
        command = [program, f"--config.file={name}.yml", f"--web.listen-address={self.address}"]
        super().__init__([*command, *options], folder / f"{name}.log")

    def answers(self):
        with suppress(httpx2.TransportError):
            return httpx2.get(f"http://{self.address}/-/ready").is_success


def alertmanager(folder, receiver, pages_alarms=False):
    config = yaml.safe_load((DOCKER / "alertmanager.yml").read_text())
    config["route"]["group_wait"], config["route"]["group_interval"] = "0s", "1s"
    config["route"]["routes"] *= not pages_alarms
    config["receivers"][0]["webhook_configs"] = [{"url": f"{receiver.url}/alerts"}]
    program = shutil.which("prometheus-alertmanager") or "alertmanager"
    return Daemon(folder, program, config, "--storage.path=alerts", "--cluster.listen-address=")


def prometheus(folder, henka, manager, exporter):
    """The shipped configuration, on loopback and in a hurry."""
    text = (DOCKER / "prometheus.yml").read_text().replace("henka:8000", f"127.0.0.1:{henka.port}")
    text = re.sub(r"/tokens/\w+", "token", text).replace("alertmanager:9093", manager.address)
    config = yaml.safe_load(
        text.replace("rules.yml", str(DOCKER / "rules.yml")).replace("15s", "1s")
    )
    config["remote_write"][0]["queue_config"] = {"batch_send_deadline": "200ms"}
    target = [{"targets": [exporter.url.removeprefix("http://")]}]
    config["scrape_configs"].append(
        {"job_name": "db", "scrape_interval": "100ms", "static_configs": target}
    )
    (folder / "token").write_text(TOKEN)
    return Daemon(
        folder,
        "prometheus",
        config,
        "--storage.tsdb.path=tsdb",
        "--storage.remote.flush-deadline=1s",
    )


def test_a_step_in_a_scraped_metric_pages_both_ways_though_henka_is_killed(tmp_path, redis):
    noise, scraped, level, accepting = random.Random(0), [], [100], []

    def page():
        scraped.append(round(noise.gauss(level[0]), 3))
        return f"db_latency {scraped[-1]}\n"

    def stream():
        return (henka.get("/v1/streams", stream="db_latency.*")["streams"] or [{"count": 0}])[0]

    def alerts():
        found = (
            each for _, body in receiver.taken("/alerts") for each in json.loads(body)["alerts"]
        )
        return [each for each in found if each["labels"].get("label_name") == "db_latency"]

    with Receiver(lambda path: 204 if accepting or path == "/alerts" else 503, page) as receiver:
        configure(tmp_path, receiver.url, "pager", streams="db_latency.*")
        henka = Server(tmp_path, "--store", redis.url, HENKA_WRITE_TOKEN=TOKEN)
        henka.http.headers["Authorization"] = f"Bearer {TOKEN}"
        with (
            henka,
            alertmanager(tmp_path, receiver, pages_alarms=True) as manager,
            prometheus(tmp_path, henka, manager, receiver),
        ):
            wait_until(lambda: stream()["count"] >= 40, 60)
            henka.kill()  # Prometheus must hold the step until it is back
            level[0], before = 150, len(scraped)
            wait_until(lambda: len(scraped) > before + 10)
            henka.start()
            wait_until(lambda: any(post[0] == "/pager" for post in receiver.posts), 60)
            henka.kill()  # and the webhook, which has only failed so far, must outlive this
            accepting.append(True)
            henka.start()
            wait_until(lambda: receiver.taken("/pager") and alerts(), 60)
            (lasting,) = henka.get("/v1/alarms", stream="db_latency.*", severity="warning")[
                "alarms"
            ]
            held = henka.get(f"/v1/streams/{stream()['name']}/observations")["values"]

    first = scraped.index(held[0])
    assert held == scraped[first : first + len(held)]
    ((headers, body),) = receiver.taken("/pager")
    alarm = Webhook(NEW).verify(body, headers)["data"]
    assert (lasting["id"], lasting["kind"]) == (alarm["id"], "level")  # it may begin as a spike
    assert held[alarm["onset_index"] - 1] < 125 < held[alarm["onset_index"]]
    alert = alerts()[0]
    assert all(each["labels"] == alert["labels"] for each in alerts())
    assert alert["labels"]["severity"] == alarm["severity"]
    assert (alert["labels"]["alertname"], alert["labels"]["label_job"]) == ("HenkaChange", "db")
    assert alert["annotations"] == {
        "summary": f"{alarm['stream']}: {alarm['summary']}",
        "link": alarm["link"],
    }


def test_the_rules_pass_their_own_tests():
    subprocess.run(["promtool", "test", "rules", Path(__file__).with_name("rules.yml")], check=True)


def test_the_dashboard_and_rules_ask_valid_questions_of_metrics_that_exist(tmp_path, server, name):
    panels = json.loads((DOCKER / "grafana" / "henka.json").read_text())["panels"]
    queries = [target["expr"].replace("$__range", "1h") for p in panels for target in p["targets"]]
    rules = [{"record": f"q{i}", "expr": query} for i, query in enumerate(queries)]
    (tmp_path / "q.yml").write_text(yaml.safe_dump({"groups": [{"name": "q", "rules": rules}]}))
    subprocess.run(["promtool", "check", "rules", tmp_path / "q.yml"], check=True)
    server.post(name, values=steps(0, 9).tolist())
    exposed = "".join(server.http.get(path).text for path in ("/metrics", "/metrics/streams"))
    asked = re.findall(r"henka_\w+", " ".join(queries) + (DOCKER / "rules.yml").read_text())
    assert set(asked) <= set(re.findall(r"henka_\w+", exposed))
