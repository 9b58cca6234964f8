import os
import re
import select
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from websockets.exceptions import InvalidStatus

from henka.api.admission import MAX_HELD_BYTES, MAX_REQUESTS
from tests.processes import Server, wait_until


def posting(stack, server, name, body, length=None):
    connection = stack.enter_context(socket.create_connection(("127.0.0.1", server.port)))
    connection.sendall(
        b"POST /v1/streams/%b/observations HTTP/1.1\r\nHost: localhost\r\n"
        b"Content-Type: application/json\r\nContent-Length: %d\r\n\r\n%b"
        % (name, length or len(body), body)
    )
    return connection


def test_overload_gets_503_at_once_and_probes_still_answer(tmp_path, own_redis):
    with Server(tmp_path, "--store", own_redis.url) as server:
        with ExitStack() as stack:
            own_redis.process.send_signal(signal.SIGSTOP)
            stack.callback(own_redis.process.send_signal, signal.SIGCONT)
            sent = [posting(stack, server, b"s", b'{"value": 1}') for _ in range(MAX_REQUESTS + 9)]
            reply = select.select(sent, [], [], 30)[0][0].makefile("rb")
            assert b"503" in reply.readline()
            assert b"retry-after: 1\r\n" in list(iter(reply.readline, b"\r\n"))
            assert b"too many requests" in reply.read1()
            assert server.http.get("/healthz").is_success
        wait_until(lambda: server.post("t", value=1).is_success)

        with ExitStack() as stack:
            count, half = 1 + (MAX_HELD_BYTES >> 22), b" " * 2**22
            sent = [posting(stack, server, b"s", half, length=2**23) for _ in range(count)]
            assert b"503" in select.select(sent, [], [], 20)[0][0].recv(20)
            assert server.post("t", value=1).is_success


def test_streams_subscribers_and_memory_stop_at_their_limits(tmp_path, redis):
    def create(start):
        entries = [{"name": f"s{i}", "value": 1} for i in range(start, start + 1000)]
        assert server.http.post("/v1/observations", json={"streams": entries}).status_code == 200
        status = Path(f"/proc/{server.process.pid}/status").read_text()
        return int(re.search(r"VmRSS:\s+(\d+)", status)[1]) / 1024

    options = "--max-streams", "4000", "--max-subscribers", "1", "--cache-mib", "8"
    with Server(tmp_path, "--store", redis.url, *options) as server:
        first, *_, last = map(create, range(0, 4000, 1000))
        assert last - first < 25  # MiB. The 3,000 streams' states alone are 70.

        def is_refused():
            """The count is renewed each second, and may have missed some that were under way."""
            refusal = server.post("more", value=1).json().get("detail", "")
            return "limit of 4,000" in refusal or not server.http.delete("/v1/streams/more")

        wait_until(is_refused)
        assert server.http.put("/v1/streams/more").status_code == 422
        assert server.post("s1", value=1).is_success
        server.http.delete("/v1/streams/s1")
        assert server.post("more", value=1).is_success
        with server.socket(), pytest.raises(InvalidStatus, match="503"):
            server.socket().__enter__()


def test_no_request_that_schemathesis_makes_gets_a_5xx(tmp_path):
    root = Path(__file__).parents[2]
    with Server(tmp_path, "--store", str(tmp_path / "h.db")) as server:
        server.post("checkout.latency", values=[1, 2, 3])
        command = [Path(sys.executable).with_name("st"), "run", root / "openapi" / "openapi.json"]
        command += ["--url", server.url, "--seed", "1", "--max-examples", "20"]
        command += ["--checks", "not_a_server_error", "--phases", "examples,coverage,fuzzing"]
        hooks = {"SCHEMATHESIS_HOOKS": "tests.server.fuzzing", "PYTHONPATH": str(root)}
        run = subprocess.run(
            command, cwd=tmp_path, env=os.environ | hooks, capture_output=True, text=True
        )
    assert run.returncode == 0, run.stdout + run.stderr
    assert int(re.search(r"(\d+) generated", run.stdout)[1]) > 500
