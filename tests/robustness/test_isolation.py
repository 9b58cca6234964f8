"""No one request, and no one stream, harms the others."""

import json
import os
import select
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import cramjam
import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from henka import Detector
from henka.schema.names import MAX_EVENT_LABEL_BYTES
from tests.processes import Server, descendants, henka_after, memory_mib, wait_until
from tests.remote_write import write
from tests.robustness.caps import cap_memory
from tests.robustness.test_connections import sending
from tests.series import findings, steps

FAULTY = """
from henka.detection.pipeline import Pipeline
apply = Pipeline.apply
def faulty(self, rows):
    events = apply(self, rows)
    if (rows["value"] == 666).any():
        raise MemoryError("a secret")
    return events
Pipeline.apply = faulty
import henka.ingest.cache
henka.ingest.cache.fits_pool = lambda stream: stream.name[1] != "1"
"""
# Values that alarm about as often as any can, and so take long.
RESTLESS = steps(*np.random.default_rng(0).integers(0, 90, 1600), length=60).round().tolist()


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    folder = tmp_path_factory.mktemp("capped")
    with Server(folder, "--store", str(folder / "h.db"), program=henka_after(FAULTY)) as server:
        cap_memory(server.process.pid, more_mib=300)
        yield server


def count(server, name):
    return server.http.get(f"/v1/streams/{name}").json().get("count")


def jobs_processes(server):
    pids = descendants(server.process.pid)
    return [pid for pid in pids if "offload" in Path(f"/proc/{pid}/cmdline").read_text()]


def has_exited(pid):
    """A killed process loses its command line at once, but is over only with its last thread."""
    status = Path(f"/proc/{pid}/status").read_text()
    return "State:\tZ" in status and "Threads:\t1\n" in status


def test_a_fault_in_one_stream_fails_only_that_stream(capped):
    for turn, values in enumerate([(1, 666, 1), (1, 1, 1), (1, 666, 1), (1, 1, 1)], 1):
        entries = [{"name": f"f{i}", "value": value} for i, value in enumerate(values)]
        posted = capped.http.post("/v1/observations", json={"streams": entries})
        statuses = [result["status"] for result in posted.json()["results"]]
        assert statuses == [500 if value == 666 else 200 for value in values]
        series = [({"__name__": f"g{i}"}, [(turn, value)]) for i, value in enumerate(values)]
        written = write(capped, *series)
        assert written.status_code == (400 if 666 in values else 204)
        assert "secret" not in posted.text + written.text
    for glob in "f*", "g*":
        assert [s["count"] for s in capped.get("/v1/streams", stream=glob)["streams"]] == [4, 2, 4]
    assert 'reason="fault"} 2.0' in capped.http.get("/metrics").text
    assert "MemoryError: a secret" in capped.log.read_text()


def test_labels_at_their_limits_are_kept_but_not_copied_into_every_event(capped):
    labels = {f"{i:02}".ljust(200, "n"): "é" * 2000 for i in range(62)}
    short = {"team": "web", "query": "q" * 2000}
    capped.http.put("/v1/streams/labelled", json={"labels": labels | short})
    reply = capped.post("labelled", values=RESTLESS[:30_000])
    alarms = reply.json()["alarms"]
    assert reply.json()["stream"]["labels"] == labels | short
    assert len(alarms) > 400
    assert all(alarm["labels"] == short for alarm in alarms)
    assert len(reply.content) < len(alarms) * (MAX_EVENT_LABEL_BYTES + 1000)
    assert findings(alarms) == findings(Detector().update(RESTLESS[:30_000]))
    assert (
        capped.post("labelled", values=RESTLESS[:30_000], start_index=0).json()["alarms"] == alarms
    )
    marker = capped.http.post("/v1/markers", json={"text": "x", "labels": labels})
    assert marker.json()["detail"] == "labels: take over 4,096 bytes in all"


def test_a_list_of_large_items_comes_in_short_pages(capped):
    labels = {f"{i:02}".ljust(200, "n"): "v" * 2000 for i in range(64)}
    for i in range(70):
        capped.http.put(f"/v1/streams/large{i}", json={"labels": labels})
    first = capped.get("/v1/streams", stream="large*")
    second = capped.get("/v1/streams", stream="large*", after=first["next"])
    assert (len(first["streams"]), len(second["streams"]), second["next"]) == (60, 10, None)
    assert capped.http.get("/metrics/streams?stream=large*").text.count("order{") == 70


def test_labels_whose_names_would_collide_all_reach_the_metrics(capped):
    labels = {"a.b": "1", "a-b": "2", "a_b": "3", "地域": "4", "担当": "5", "c.d": "6"}
    capped.http.put("/v1/streams/colliding", json={"labels": labels})
    capped.post("colliding", values=steps(0, 9).tolist())
    families = text_string_to_metric_families(capped.http.get("/metrics/streams?stream=coll*").text)
    (sample,) = next(each for each in families if "raised" in each.name).samples
    found = {name: text for name, text in sample.labels.items() if name.startswith("label_")}
    assert sorted(found.values()) == list("123456")
    assert (found["label_a_b"], found["label_c_d"]) == ("3", "6")


@pytest.mark.parametrize(
    "option", ["timezone=Europe", "timezone=%00", "encoding=%00", "encoding=hex"]
)
def test_a_bad_option_for_a_file_is_named(capped, option):
    problem = capped.http.post(f"/v1/detect?{option}", content="2026-01-01,1\n2026-01-02,2").json()
    assert (problem["status"], problem["detail"].split()[0]) == (422, f"--{option[:8]}")


def test_large_bodies_give_what_small_ones_do(capped):
    def post(prefix, padding):
        entries = [{"name": f"{prefix}{i}", "values": steps(0, 9).tolist()} for i in range(2)]
        text = json.dumps({"streams": [*entries, {"name": "bad", "value": "x"}]}) + padding
        headers = {"Content-Type": "application/json"}
        *good, bad = capped.http.post("/v1/observations", content=text, headers=headers).json()[
            "results"
        ]
        broken = capped.http.post("/v1/observations", content="{]" + padding, headers=headers)
        return [findings(each["alarms"]) for each in good], bad, broken.json()

    small = post("inline", "")
    assert small == post("offloaded", " " * 2**18)
    assert (small[1]["status"], small[2]["status"], all(small[0])) == (422, 400, True)
    for pid in jobs_processes(capped):
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda pid=pid: has_exited(pid))
    assert small == post("again", " " * 2**18)


def test_a_body_that_expands_takes_none_of_the_workers_memory(tmp_path):
    with Server(tmp_path, "--store", str(tmp_path / "h.db")) as server:
        before, headers = memory_mib(server.process.pid), {"Content-Type": "application/json"}
        rows = b'{"values":[%b[]]}' % (b"[]," * 2_700_000)
        for method, path in ("POST", "/v1/streams/s/observations"), ("PUT", "/v1/streams/s"):
            assert (
                server.http.request(method, path, content=rows, headers=headers).status_code == 422
            )
        empty_series = bytes(cramjam.snappy.compress_raw(b"\x0a\x00" * 4_000_000))
        assert server.http.post("/api/v1/write", content=empty_series).status_code == 413
        assert memory_mib(server.process.pid) - before < 50
        (pid,) = jobs_processes(server)
        os.kill(pid, signal.SIGSTOP)
        with ExitStack() as stack:  # beside bodies that wait, it counts at its full size
            stack.callback(os.kill, pid, signal.SIGCONT)
            head = b"POST /v1/observations HTTP/1.1\r\nContent-Type: application/json\r\n"
            post = head + b"Content-Length: %d\r\n\r\n" % len(rows) + rows

            def is_refused_after_one_more():
                stack.enter_context(sending(server, post))
                return server.http.post("/api/v1/write", content=empty_series).status_code == 503

            assert any(is_refused_after_one_more() for _ in range(12))
    assert not Path(f"/proc/{pid}").exists()


def test_abandoned_replays_give_up_their_places_and_their_process(capped):
    body = "\n".join(map(str, RESTLESS * 2)).encode()
    request = b"POST /v1/detect HTTP/1.1\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body)

    def status():
        return capped.http.post("/v1/detect", content="1\n2\n3").status_code

    assert status() == 200
    before = set(jobs_processes(capped))
    with ExitStack() as stack:
        connections = [stack.enter_context(sending(capped, request)) for _ in range(5)]
        assert b"503" in select.select(connections, [], [], 30)[0][0].recv(20)
    wait_until(lambda: status() == 200)
    assert len(before - set(jobs_processes(capped))) == 1
    assert 'route="/v1/detect",status="499"} 4.0' in capped.http.get("/metrics").text


def test_a_batch_does_not_wait_for_longer_ones(capped):
    entries = [{"name": f"slow{i}", "values": RESTLESS[:30_000]} for i in range(3)]
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(capped.http.post, "/v1/observations", json={"streams": entries})
        served = 0
        while not count(capped, "slow0"):
            served += capped.post("quick", values=[0] * 1000).is_success
        assert slow.result().status_code == 200
    assert served >= 8


def test_settings_that_need_a_compile_hold_up_only_their_streams(tmp_path):
    """The compile is paused, so nothing that waited for it could ever finish."""
    with (
        Server(tmp_path, "--store", str(tmp_path / "h.db")) as server,
        ThreadPoolExecutor(8) as pool,
    ):
        body = {"settings": {"max_order": 16}}
        puts = [pool.submit(server.http.put, f"/v1/streams/big{i}", json=body) for i in range(8)]
        (compiler,) = wait_until(lambda: descendants(server.process.pid))
        os.kill(compiler, signal.SIGSTOP)
        try:
            assert server.http.put(
                "/v1/streams/small", json={"settings": {"max_order": 2}}
            ).is_success
            assert server.post("small", values=steps(0, 9).tolist()).json()["alarms"]
            assert server.post("rows", values=[[1, 2], [3, 4]]).is_success
            assert not any(each.done() for each in puts)
        finally:
            os.kill(compiler, signal.SIGCONT)
        assert all(each.result().is_success for each in puts)
        assert server.post("big0", values=steps(0, 9).tolist()).json()["alarms"]


def test_a_server_stops_without_waiting_for_its_compiles(tmp_path):
    program = henka_after("from henka.api import server\nserver.DRAIN_SECONDS = 0")
    with (
        Server(tmp_path, "--store", str(tmp_path / "h.db"), program=program) as server,
        ThreadPoolExecutor() as pool,
    ):
        for order in 16, 32:
            pool.submit(
                server.http.put, f"/v1/streams/s{order}", json={"settings": {"max_order": order}}
            )
        (compiler,) = wait_until(lambda: descendants(server.process.pid))
        os.kill(compiler, signal.SIGSTOP)
        server.process.terminate()
        assert server.process.wait(20) == 0
    assert not Path(f"/proc/{compiler}").exists()
