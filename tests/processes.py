"""Real Redis and Henka processes on loopback."""

import errno
import itertools
import json
import os
import re
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx2
import redis
from websockets.sync.client import connect

HENKA = [sys.executable, "-m", "henka"]
_FIRST_PORT = 11_000 + os.getpid() % 20 * 1000  # Chromium refuses port 10080
_PORTS = itertools.cycle(range(_FIRST_PORT, _FIRST_PORT + 1000))


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return result


def free_port():
    """Below the range that the system hands out, so that it stays free across a restart."""
    while True:
        port = next(_PORTS)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def certificate(folder):
    """A self-signed one for 127.0.0.1, and its key."""
    cert, key = folder / "cert.pem", folder / "key.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", cert, "-keyout", key]
    subprocess.run([*command.split(), *names], check=True, capture_output=True)
    return cert, key


def descendants(pid):
    children = [
        int(child)
        for task in Path(f"/proc/{pid}/task").iterdir()
        for child in (task / "children").read_text().split()
    ]
    return [each for child in children for each in (child, *descendants(child))]


def memory_mib(pid, field="VmHWM"):
    """A process's peak resident memory, or another field of its status."""
    return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def henka_after(code):
    """The command, in a process that first runs some code, as to shorten a limit."""
    return [sys.executable, "-c", f"{code}\nfrom henka.cli.main import main\nmain()"]


def henka(*arguments, **options):
    command = [*HENKA, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


class Process:
    def __init__(self, command, log, environment=None):
        self.command, self.log, self.environment = command, log, environment

    def start(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command, stdout=log, stderr=log, env=self.environment, cwd=self.log.parent
            )
        wait_until(lambda: self.process.poll() is not None or self.answers(), 120)
        assert self.process.poll() is None, self.log.read_text()
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.process.terminate()
        try:
            self.process.wait(30)
        finally:
            self.kill()


class RedisServer(Process):
    def __init__(self, folder, *options, **client_options):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        self.client = redis.Redis.from_url(self.url, **client_options)
        folder = folder / f"redis-{self.port}"
        folder.mkdir()
        command = ["redis-server", "--port", self.port, "--bind", "127.0.0.1", "--save", ""]
        command += ["--appendonly", "yes", "--repl-diskless-sync-delay", "0", *options]
        super().__init__(list(map(str, command)), folder / "redis.log")

    def answers(self):
        with suppress(redis.RedisError):
            return self.client.ping()


class Server(Process):
    def __init__(self, folder, *options, program=HENKA, **variables):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        # A connection for each request spreads them over the workers.
        self.http = httpx2.Client(base_url=self.url, headers={"Connection": "close"}, timeout=120)
        command = [*program, "serve", "--port", str(self.port), *options]
        environment = os.environ | {"TMPDIR": str(folder)} | variables
        super().__init__(command, folder / f"henka-{self.port}.log", environment)

    def answers(self):
        with suppress(httpx2.TransportError):
            return self.http.get("/readyz").status_code == 200

    def wait_until_gone(self):
        """Wait until nothing listens. One failed request shows only that one worker has gone."""

        def is_refused():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == errno.ECONNREFUSED

        wait_until(is_refused)

    def post(self, name, **body):
        return self.http.post(f"/v1/streams/{name}/observations", json=body)

    def get(self, path, **parameters):
        response = self.http.get(path, params=parameters)
        assert response.status_code == 200, response.text
        return response.json()

    def alarm_events(self, **parameters):
        """The alarms and revisions on the feed, without the incidents that come a moment later."""
        events = self.get("/v1/events", **parameters)["events"]
        return [event["alarm"] for event in events if event["type"] != "incident"]

    def socket(self, query="", **options):
        return connect(f"ws://127.0.0.1:{self.port}/v1/alarms/ws?{query}", **options)


def receive(socket, *types):
    """The next message of one of these types, passing over heartbeats and incidents only."""
    deadline = time.monotonic() + 30
    while True:
        message = json.loads(socket.recv(deadline - time.monotonic()))
        if message["type"] in types:
            return message
        assert message["type"] in ("heartbeat", "incident"), message
