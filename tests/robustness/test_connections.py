"""Clients that send or read too little, too much or in unusual ways."""

import json
import socket
import time
from contextlib import ExitStack, suppress
from http.client import HTTPResponse
from pathlib import Path

import pytest

from henka.api.connections import MAX_PIPELINED, MAX_UNREAD_BYTES
from tests.processes import Server, henka_after, memory_mib, wait_until

POST = b"POST /v1/streams/s/observations HTTP/1.1\r\nContent-Type: application/json\r\n"
LONG_GET = b"GET /v1/streams/long/observations?limit=100000 HTTP/1.1\r\n%b\r\n"
H2C = b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAEAAEAA\r\n"


def started(folder, patience):
    code = f"from henka.api import connections\nconnections.PATIENCE_SECONDS = {patience}"
    return Server(folder, "--store", str(folder / "h.db"), program=henka_after(code))


def add_long_stream(server):
    """Its observations take 5 MB, which is more than a socket's buffers hold."""
    values = [1e-7 / 3] * 100_000
    assert server.post(
        "long", values=values, timestamps=[i + 0.1 for i in range(100_000)]
    ).is_success


@pytest.fixture(scope="module")
def hasty(tmp_path_factory):
    with started(tmp_path_factory.mktemp("hasty"), patience=1) as server:
        add_long_stream(server)
        yield server
    assert "Traceback" not in server.log.read_text()


def sending(server, data):
    connection = socket.socket()
    connection.settimeout(20)
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    connection.connect(("127.0.0.1", server.port))
    connection.sendall(data)
    return connection


def reply_on(connection):
    (response := HTTPResponse(connection)).begin()
    return response.status, json.loads(response.read())


def is_held(server, connection):
    """Tell whether the server's process still has its end of a connection."""
    ends = f":{server.port:04X} 0100007F:{connection.getsockname()[1]:04X} "
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines() if ends in line]
    return any(row[9] != "0" for row in rows)


@pytest.mark.parametrize(
    ("sent", "what"),
    [
        (POST[:20], "headers"),
        (POST + b"Content-Len", "headers"),
        (POST + b"Content-Length: 9\r\n\r\n", "body"),
        (POST + b"Content-Length: 9\r\n\r\n{", "body"),
        (POST + b"Transfer-Encoding: chunked\r\n\r\n", "body"),
        (POST + H2C + b"Content-Length: 9\r\n\r\n", "body"),
    ],
)
def test_a_request_that_stops_gets_408_on_a_new_or_a_used_connection(hasty, sent, what):
    with sending(hasty, sent) as new, sending(hasty, b"GET /healthz HTTP/1.1\r\n\r\n") as used:
        assert reply_on(used)[0] == 200
        used.sendall(sent)
        for connection in new, used:
            status, problem = reply_on(connection)
            assert (status, f"the {what} took" in problem["detail"]) == (408, True)
            assert connection.recv(1) == b""


def test_a_trickle_does_not_keep_a_connection_even_after_its_answer(hasty):
    for sent in POST + b"X: ", POST + b"Content-Length: 99999999\r\n\r\n":
        with sending(hasty, sent) as connection:

            def is_closed():
                with suppress(OSError):
                    return not connection.send(b"x")
                return True

            wait_until(is_closed, 10)


@pytest.mark.parametrize("end", [b"", b"\r\n\r\n"])
def test_long_headers_are_refused(hasty, end):
    with sending(hasty, POST + b"X: " + b"x" * 66_000 + end) as connection:
        assert reply_on(connection)[0] == 431


@pytest.mark.parametrize(
    "framed",
    [b"Content-Length: 11\r\n\r\n%b", b"Transfer-Encoding: chunked\r\n\r\nb\r\n%b\r\n0\r\n\r\n"],
)
def test_an_offer_of_http_2_is_declined_and_the_body_is_kept(hasty, framed):
    request = POST + H2C + framed % b'{"value":1}'
    with sending(hasty, b"") as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for cut in 0, request.index(b"\r\n\r\n") + 4, len(request) - 3:
            connection.sendall(request[:cut])
            assert hasty.http.get("/healthz").is_success  # by now it has read the first part
            connection.sendall(request[cut:])
            status, receipt = reply_on(connection)
            assert (status, receipt["accepted"]) == (200, 1)


def test_only_so_many_pipelined_requests_are_taken(hasty):
    with sending(hasty, b"GET /healthz HTTP/1.1\r\n\r\n" * 1000) as connection:
        replies = connection.makefile("rb").read()
    assert replies.count(b"200 OK") == MAX_PIPELINED + 1


@pytest.mark.parametrize(
    "sent",
    [
        LONG_GET % b"",
        LONG_GET % b"Connection: close\r\n",
        LONG_GET % b"" * 3,
        b"GET /openapi.json HTTP/1.1\r\n\r\n" * 90,
    ],
    ids=["one", "closing", "pipelined", "many"],
)
def test_a_reply_that_is_never_read_is_dropped(hasty, sent):
    with sending(hasty, sent) as connection:
        assert connection.recv(12) == b"HTTP/1.1 200"
        assert is_held(hasty, connection)
        wait_until(lambda: not is_held(hasty, connection), 10)


def test_a_connection_that_closes_with_a_little_unread_is_dropped_too(hasty):
    """Some of these leave less than the amount at which a server stops writing."""
    with ExitStack() as stack:
        requests = (
            (LONG_GET % b"Connection: close\r\n").replace(b"100000", b"%d" % rows)
            for rows in range(1000, 7000, 300)
        )
        connections = [stack.enter_context(sending(hasty, each)) for each in requests]
        assert {each.recv(12) for each in connections} == {b"HTTP/1.1 200"}
        wait_until(lambda: not any(is_held(hasty, each) for each in connections), 15)


def test_a_slow_reader_gets_all_of_its_replies(hasty):
    with sending(hasty, LONG_GET % b"" + LONG_GET % b"Connection: close\r\n") as connection:
        text = bytearray()
        while part := connection.recv(2**16):
            text += part
            if len(text) < 10**6:
                time.sleep(len(part) / 250_000)  # as over a slow link, for four times the patience
    assert text.count(b'"next":null}') == 2


def test_unread_replies_take_bounded_memory_and_keep_nobody_out(tmp_path):
    with started(tmp_path, patience=600) as server, ExitStack() as stack:
        add_long_stream(server)
        before = memory_mib(server.process.pid)
        stalled = [stack.enter_context(sending(server, LONG_GET % b"" * 2)) for _ in range(80)]
        assert len(server.get("/v1/streams/long/observations", limit=100_000)["values"]) == 100_000
        wait_until(lambda: not is_held(server, stalled[0]))
        assert memory_mib(server.process.pid) - before < 2 * MAX_UNREAD_BYTES / 2**20
