"""Two replicas, racing producers that retry, subscribers that resume, and the verdict."""

import json
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from random import Random

import httpx2
import numpy as np
from websockets.exceptions import WebSocketException

from henka import Client, Detector
from tests.chaos.fleet import Fleet
from tests.processes import Server, wait_until
from tests.series import findings

LENGTH = 200_000  # more than any run sends
REBORN = "reborn"  # the stream that may be deleted
SHAPES = {"plain": (), "timed": (), "bulk": (), REBORN: (), "rows": (3,)}


def series(seed, shape):
    """A change every hundred or so."""
    random = np.random.default_rng(seed)
    levels = np.repeat(random.normal(0, 8, LENGTH // 50), random.integers(50, 200, LENGTH // 50))
    return (levels[:LENGTH] + random.normal(size=(LENGTH, *shape)).T).T.round(3)


class World(ExitStack):
    """With `rollbacks`, the store may lose what it acknowledged, as in a failover."""

    def __init__(self, folder, store, seed, rollbacks=False, workers=1):
        super().__init__()
        self.seed, self.random, self.rollbacks = seed, Random(seed), rollbacks
        self.replicas = [
            Server(folder, "--store", store, "--workers", str(n)) for n in (1, workers)
        ]
        # Prometheus does not send again what a rollback has lost.
        self.fleet = None if rollbacks else Fleet(self.replicas, seed)
        self.values = {name: series([seed, i], SHAPES[name]) for i, name in enumerate(SHAPES)}
        self.acknowledged = dict.fromkeys(SHAPES, 0)  # requests
        self.counts, self.furthest = dict(self.acknowledged), dict(self.acknowledged)
        self.unavailable = self.conflicts = 0
        self.heard, self._jobs = [[], []], []
        self._enough, self._over = threading.Event(), threading.Event()

    def __enter__(self):
        pool = self.enter_context(ThreadPoolExecutor(2 * len(SHAPES) + 3))
        self._pool = pool
        for started in [pool.submit(replica.start) for replica in self.replicas]:
            self.push(started.result())
        self.callback(self._over.set)
        return self

    def begin(self):
        start = self.replicas[0].get("/v1/events")["next"]
        self._jobs = [self._pool.submit(self._produce, n, twin) for n in SHAPES for twin in (0, 1)]
        self._jobs += (
            [self._pool.submit(self.fleet.scrape, self._over, self._enough)] if self.fleet else []
        )
        self._readers = [self._pool.submit(read, start) for read in (self._listen, self._poll)]
        self.go_on()

    def go_on(self, requests=5):
        """Wait until every stream has taken some more."""
        goal = {name: count + requests for name, count in self.acknowledged.items()}
        self.until(lambda: all(self.acknowledged[name] >= goal[name] for name in goal))
        if self.fleet:
            count = self.fleet.count
            self.until(lambda: self.fleet.count >= count + requests)

    def until(self, condition):
        def holds():
            for job in self._jobs:
                assert not job.done(), job.result()
            return condition()

        wait_until(holds, 60)

    def expect_outage(self):
        before = self.unavailable
        self.until(lambda: self.unavailable > before + 10 and self.readiness() == {503})
        assert {r.http.get("/healthz").status_code for r in self.replicas} == {200}

    def expect_recovery(self):
        self.until(lambda: self.readiness() == {200})
        self.go_on()

    def readiness(self):
        return {replica.http.get("/readyz").status_code for replica in self.replicas}

    def judge(self):
        """The outcome must be that of an unbroken serial run."""
        self.expect_recovery()
        self._enough.set()
        for job in self._jobs:
            job.result()
        server, serial = self.replicas[0], {}
        for name, values in self.values.items():
            held = server.get(f"/v1/streams/{name}/observations", limit=100_000)
            count = held["start_index"] + len(held["values"])
            assert held["values"] == values[held["start_index"] : count].tolist()
            detector = Detector()
            serial[name] = findings(detector.update(values[:count], self._times(name, 0, count)))
            assert server.get(f"/v1/streams/{name}/model") == detector.model().model_dump()
        assert all(serial.values())

        with suppress(AssertionError):  # the last check shows the difference
            wait_until(
                lambda: all(self._latest(each) == serial for each in map(self._once, self.heard)),
                10,
            )
        self._over.set()
        for reader in self._readers:
            reader.result()
        for events in server.alarm_events(limit=10_000), *map(self._once, self.heard):
            assert len({(e["id"], e["revision"]) for e in events}) == len(events)
            for name, found in self._latest(events).items():
                places = [
                    [(e["revised_index"], e["revision"]) for e in each]
                    for each in (found, serial[name])
                ]
                assert found == serial[name], (name, *map(str, places))
        if self.fleet:
            self.fleet.judge(server)
        self._judge_incidents(server)
        for replica in self.replicas:
            assert "Traceback" not in replica.log.read_text(errors="replace")

    def _judge_incidents(self, server):
        """Each notable alarm is in an incident, whose revisions are in the feed once each."""
        with Client(server.url) as client:
            alarms = client.list_alarms(severity="warning")
            notable = {each.id for each in alarms if each.stream in SHAPES}  # which page alone

            def grouped():
                ids = [a.id for e in client.list_incidents() for a in client.incident_alarms(e.id)]
                return notable <= set(ids)

            wait_until(grouped)
            known = {each.id for each in client.list_incidents()}  # the fleet's may open later
            for incident in client.list_incidents("open"):
                assert client.resolve(incident.id).status == "resolved"
        revisions = defaultdict(list)
        for event in server.get("/v1/events", limit=10_000)["events"]:
            if (incident := event.get("incident")) and incident["id"] in known:
                revisions[incident["id"]].append((incident["revision"], incident["status"]))
        assert revisions
        for each in revisions.values():
            assert each == list(enumerate(["open"] * (len(each) - 1) + ["resolved"]))

    def _once(self, events):
        """After a failover, and only then, an event may come again."""
        return list({json.dumps(e): e for e in events}.values()) if self.rollbacks else list(events)

    def _latest(self, events):
        """Each stream's findings in its last life. Earlier lives must have begun alike."""
        lives = {name: defaultdict(list) for name in SHAPES}
        for event in filter(lambda event: event["stream"] in SHAPES, events):
            lives[event["stream"]][event["id"].partition("-")[0]].append(event)
        latest = {}
        for name, each in lives.items():
            *earlier, latest[name] = [findings(life) for life in each.values()] or [[]]
            assert name == REBORN or not earlier
            for life in earlier:
                assert all(a == b for a, b in zip(life, latest[name], strict=False))
        return latest

    def _times(self, name, start, stop):
        return list(range(60 * start, 60 * stop, 60)) if name == "timed" else None

    def _produce(self, name, twin):
        random, start = Random(f"{self.seed} {name} {twin}"), 0
        with httpx2.Client(timeout=60) as http:
            while not self._over.wait(random.random() / 50):
                if self._enough.is_set() and start > 400:
                    return
                stop = start + random.choice([1, 1, 3, 10, 40, 300 * (random.random() < 0.2) + 1])
                reply = self._post(http, random.choice(self.replicas).url, name, start, stop)
                if reply is None or random.random() < 0.05:  # as if the reply had been lost
                    continue
                if reply.get("status") == 409:
                    assert self.rollbacks or name == REBORN, reply
                    self.conflicts += 1
                else:
                    self.acknowledged[name] += 1
                start = self.counts[name] = reply.get("stream", reply)["count"]
                self.furthest[name] = max(self.furthest[name], start)

    def _post(self, http, url, name, start, stop):
        body = {"values": self.values[name][start:stop].tolist(), "start_index": start}
        body["timestamps"] = self._times(name, start, stop)
        try:
            if name == "bulk":
                response = http.post(
                    f"{url}/v1/observations", json={"streams": [body | {"name": name}]}
                )
            else:
                response = http.post(f"{url}/v1/streams/{name}/observations", json=body)
        except httpx2.TransportError:
            return None
        if response.status_code == 503:
            assert response.headers["retry-after"]
            self.unavailable += 1
            time.sleep(0.05)
            return None
        reply = response.json().get("results", [response.json()])[0]
        assert reply.get("status", 200) in (200, 409), reply
        return reply

    def _listen(self, cursor):
        random = Random(self.seed)
        while not self._over.wait(0.02):
            replica = random.choice(self.replicas)
            with (
                suppress(OSError, WebSocketException),
                replica.socket(f"after={cursor}", max_queue=None) as socket,
            ):
                for _ in range(random.randint(2, 60)):
                    message = json.loads(socket.recv(1))
                    assert message["type"] != "gap"
                    cursor = message["cursor"]
                    self.heard[0] += [message["alarm"]] if "alarm" in message else []

    def _poll(self, cursor):
        random = Random(self.seed)
        while not self._over.wait(0.05):
            with suppress(httpx2.TransportError):
                response = random.choice(self.replicas).http.get(f"/v1/events?after={cursor}")
                assert response.status_code in (200, 503), response.text
                page = response.json()
                cursor = page.get("next", cursor)
                self.heard[1] += [e["alarm"] for e in page.get("events", []) if "alarm" in e]
