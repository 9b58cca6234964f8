"""Polled queries and `henka detect --prometheus`, with a real Prometheus."""

import json
import subprocess
import time
from datetime import datetime
from urllib.parse import parse_qsl

import httpx2
import numpy as np
import pytest

from henka.collectors.queries import Query
from henka.collectors.query_api import QueryError, RangeReader
from tests.collectors.test_remote_write import only
from tests.integrations.test_prometheus import Daemon
from tests.processes import Server, henka, wait_until
from tests.receiver import Receiver
from tests.remote_write import HEADERS, STALE, body_of

DAY, HOUR, STEP = 86_400, 3600, 300
NOW = int(time.time()) // STEP * STEP
TIMES = np.arange(NOW - 14 * DAY - 3 * HOUR, NOW + HOUR, STEP)
ONSET = NOW - 2 * HOUR + 6 * STEP
OPTIONS = (
    "--storage.tsdb.path=data",
    "--web.enable-remote-write-receiver",
    "--storage.tsdb.retention.time=60d",
)


def orders(seed):
    """A daily cycle that is lower at weekends."""
    days = (TIMES - TIMES[0]) / DAY + 2
    level = (200 + 80 * np.sin(2 * np.pi * days)) * np.where(days % 7 >= 5, 0.6, 1)
    return level + np.random.default_rng(seed).normal(0, 4, len(TIMES))


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    """It has imported two weeks of three shops' orders, of which one shop's have lately halved."""
    folder, lines = tmp_path_factory.mktemp("prometheus"), ["# TYPE orders gauge"]
    for shop in range(3):
        values = orders(shop) * np.where((shop == 0) & (TIMES >= ONSET), 0.5, 1)
        lines += [
            f'orders{{shop="{shop}"}} {v:.3f} {t}'
            for t, v in zip(TIMES, values, strict=True)
            if t <= NOW
        ]
    (folder / "history").write_text("\n".join([*lines, "# EOF\n"]))
    command = "promtool tsdb create-blocks-from --max-block-duration=400h openmetrics history data"
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    with Daemon(folder, "prometheus", {}, *OPTIONS, "--query.max-samples=5000") as daemon:
        daemon.url = f"http://{daemon.address}"
        yield daemon


def configure(folder, url, **entry):
    entry = {"name": "sales", "url": url, "query": "orders"} | entry
    lines = [f"{key} = {json.dumps(value)}" for key, value in entry.items()]
    (folder / "henka.toml").write_text("\n".join(["[[queries]]", *lines]))


def query_of(server):
    (query,) = server.get("/v1/queries")["queries"]
    return query


def seconds_of(stream):
    return [datetime.fromisoformat(each).timestamp() for each in stream["timestamps"]]


def test_with_two_weeks_of_history_a_step_in_the_first_live_hour_is_one_incident(
    tmp_path, location, prometheus
):
    """The first server stays two hours behind. For the second, those hours are live."""
    configure(tmp_path, prometheus.url, step="5m", delay="2h")
    with Server(tmp_path, "--store", location, "--workers", "2") as server:
        wait_until(lambda: query_of(server)["status"] == "live")
        streams = server.get("/v1/streams")["streams"]
        assert [(each["period"], each["young"]) for each in streams] == [
            (7 * DAY / STEP, False)
        ] * 3
        assert {each["backfill"] for each in server.get("/v1/alarms")["alarms"]} <= {True}
    configure(tmp_path, prometheus.url, step="5m", delay="0s")
    with Server(tmp_path, "--store", location, "--workers", "2") as server:
        (incident,) = wait_until(lambda: server.get("/v1/incidents")["incidents"])
        (alarm,) = (each for each in server.get("/v1/alarms")["alarms"] if not each["backfill"])
        stream = only(server, "sales.orders.0.*")
    assert (incident["title"][:11], incident["labels"]["shop"]) == ("sales fell ", "0")
    assert (datetime.fromisoformat(alarm["onset_time"]).timestamp(), alarm["young"]) == (
        ONSET,
        False,
    )
    assert stream["labels"] == {"__name__": "sales", "metric": "orders", "shop": "0"}
    assert seconds_of(stream)[: len(wanted := TIMES[TIMES <= NOW].tolist())] == wanted


def test_one_worker_polls_and_a_kill_leaves_no_gap_or_repeat(tmp_path, location, prometheus):
    def count():
        return sum(each["count"] for each in server.get("/v1/streams")["streams"])

    configure(
        tmp_path,
        prometheus.url + "/api/v1/",
        query="time()",
        step="0.25s",
        history="1h",
        counter=False,
    )
    one, server = (Server(tmp_path, "--store", location) for _ in range(2))
    with one:
        wait_until(lambda: query_of(one)["status"] == "live")
        with server:
            before = count()
            wait_until(lambda: count() > before + 4)
            assert "henka_duplicate_observations_total 0.0" in server.http.get("/metrics").text
            one.kill()
            before = count()
            wait_until(lambda: count() > before + 8)
            (stream,) = server.get("/v1/streams")["streams"]
            path = f"/v1/streams/{stream['name']}/observations"
            stream = server.get(path, start_index=stream["count"] - 500)
    assert (before > 14_400, set(np.diff(stream["values"]))) == (True, {0.25})
    assert stream["values"] == seconds_of(stream)


def test_a_failing_query_shows_without_its_secrets_and_recovers(tmp_path, prometheus):
    def answer(_):
        if not is_mended:
            return 401, {}, b'{"error": "not hunter2"}'
        form = dict(parse_qsl(proxy.body.decode()))
        return 200, {}, httpx2.post(f"{prometheus.url}/api/v1/query_range", data=form).content

    is_mended = False
    with Receiver(answer) as proxy:
        configure(tmp_path, f"{proxy.url}/hunter2", token="$SECRET", step="5m", history="1d")
        with Server(tmp_path, "--store", str(tmp_path / "h.db"), SECRET="hunter2") as server:
            failing = wait_until(lambda: (query := query_of(server))["error"] and query)
            shown = server.http.get("/metrics/streams").text + server.http.get("/metrics").text
            is_mended = True
            wait_until(lambda: query_of(server)["status"] == "live")
            assert (
                'henka_query_failing{query="sales"} 0.0' in server.http.get("/metrics/streams").text
            )
            assert (query_of(server)["series"], server.get("/v1/incidents")["incidents"]) == (3, [])
    assert (failing["status"], failing["error"]) == (
        "failing",
        "the server answered 401 Unauthorized: not ***",
    )
    assert 'henka_query_failing{query="sales"} 1.0' in shown
    assert 'henka_query_failures_total{query="sales"} 0.0' not in shown
    assert proxy.posts[0][2]["Authorization"] == "Bearer hunter2"
    assert "hunter2" not in shown + json.dumps(failing) + server.log.read_text()


async def pages_of(prometheus, expression, after, end, step="1s"):
    query = Query(name="q", url=prometheus.url, query=expression, step=step)
    async with httpx2.AsyncClient() as client:
        return [page async for page in RangeReader(query, client).pages(1000 * after, 1000 * end)]


async def test_a_series_that_leaves_the_result_ends_unless_all_do(prometheus):
    leaving = f'orders{{shop="1"}} and on() vector(time()) > {NOW - 40}'
    expression = f"(orders unless ({leaving})) and on() vector(time()) < {NOW - 20}"
    pages = [
        *await pages_of(prometheus, expression, NOW - 50, NOW - 40),
        *await pages_of(prometheus, expression, NOW - 40, NOW - 30),
    ]
    pages += await pages_of(prometheus, expression, NOW - 30, NOW)
    assert [each.decoded.counts.tolist() for each in pages] == [[10] * 3, [10, 1, 10], [9, 9]]
    assert (
        pages[1].decoded.rows[10].tobytes()
        == np.int64((NOW - 39) * 10**6).tobytes() + np.float64(STALE).tobytes()
    )


async def test_a_past_step_that_cannot_be_evaluated_is_left_out(prometheus, name):
    twins = [
        ({"__name__": name, "i": "a"}, [(NOW + 1, 1)]),
        ({"__name__": name, "i": "b"}, [(NOW + 50, 1), (NOW + 51, STALE)]),
    ]
    httpx2.post(
        f"{prometheus.url}/api/v1/write", content=body_of(twins), headers=HEADERS
    ).raise_for_status()
    pages = await pages_of(prometheus, f"vector(2) * on() {name}", NOW + 1, NOW + 100)
    seconds = {t // 10**6 - NOW for each in pages for t in each.decoded.rows["time"].tolist()}
    assert set(range(2, 101)) - seconds == {50}
    assert any("left out" in warning for each in pages for warning in each.warnings)
    with pytest.raises(QueryError, match=r"422.*duplicate"):
        await pages_of(prometheus, "vector(2) * on() orders", NOW - 900, NOW)


def test_detect_shows_what_would_have_paged(prometheus):
    command = "detect", "--prometheus", prometheus.url, "--query", "orders", "--step", "5m"
    shown, fleet = henka(*command, "--since", "14d"), json.loads(henka(*command, "--json").stdout)
    incident = fleet["incidents"][-1]
    assert datetime.fromisoformat(incident["onset_time"]).timestamp() == ONSET
    assert (shown.returncode, incident["title"] in shown.stdout) == (0, True), shown.stderr
    assert (shown.stdout[:16], incident["title"][:12]) == ("orders: 3 series", "orders fell ")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--query", "orders{"], "400 Bad Request: "),
        (["--query", "nothing"], "no result in the last 14d"),
        (["--query", "up", "--since", "yesterday"], "--since: must be a duration"),
        (["--query", "up", "--min-change", "much"], "--min-change: "),
        (["--query", "up", "--prometheus", "localhost:9090"], "--prometheus: must begin with"),
        (["--query", "up", "--untimed"], "need a FILE"),
        (["file.csv"], "without a FILE"),
        ([], "--query"),
    ],
    ids=range(8),
)
def test_detect_names_what_is_wrong(prometheus, options, cause):
    run = henka("detect", "--prometheus", prometheus.url, *options)
    assert (run.returncode > 0, cause in run.stderr, "Traceback" in run.stderr) == (
        True,
        True,
        False,
    ), run.stderr
