"""InfluxDB's line protocol, from InfluxData's own clients."""

import time
from random import Random

import influxdb
import pytest
from influxdb_client import InfluxDBClient, Point
from influxdb_client.client.write_api import SYNCHRONOUS
from influxdb_client.rest import ApiException

from henka.collectors.lines import decode_lines, describe
from tests.collectors.test_remote_write import only
from tests.processes import Server

START, WRITE, READ = 1_700_000_000, "w" * 16, "r" * 16


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    folder, tokens = (
        tmp_path_factory.mktemp("lines"),
        {"HENKA_WRITE_TOKEN": WRITE, "HENKA_READ_TOKEN": READ},
    )
    with Server(folder, "--store", str(folder / "h.db"), **tokens) as server:
        server.http.headers["Authorization"] = f"Bearer {READ}"
        yield server


def read(text, precision="ns"):
    decoded = next(decode_lines(text.encode(), "", precision))
    rows = zip(decoded.keys, decoded.rows.tolist(), strict=True)
    return [(describe(key).labels, *row) for key, row in rows], len(decoded.faults)


def test_version_2_with_a_token(guarded, name):
    points = [
        Point(name)
        .tag("host", "a b")
        .field("bytes_recv", 1000 * i + i % 3)
        .field("ok", i > 0)
        .field("state", "up")
        .time(START + 10 * i, "s")
        for i in range(20)
    ]
    with InfluxDBClient(guarded.url, WRITE, org="any", enable_gzip=True) as client:
        assert client.ping()
        for _ in range(2):
            client.write_api(SYNCHRONOUS).write("telegraf", record=points, write_precision="s")
        with pytest.raises(ApiException, match="partial write: unable to parse 'oops'") as refusal:
            client.write_api(SYNCHRONOUS).write("telegraf", record=["oops", f"{name}x n=1"])
    assert refusal.value.status == 400
    received, is_ok = only(guarded, f"{name}_bytes_recv.*"), only(guarded, f"{name}_ok.*")
    assert received["labels"] == {
        "__name__": f"{name}_bytes_recv",
        "bucket": "telegraf",
        "host": "a b",
    }
    assert (received["settings"]["counter"], is_ok["values"]) == (True, [0] + [1] * 19)
    assert received["timestamps"][1] == "2023-11-14T22:13:30Z"
    assert len(guarded.get("/v1/streams", stream=f"{name}*")["streams"]) == 3
    for token, status in (READ, 403), ("none", 401):
        with (
            InfluxDBClient(guarded.url, token, org="any") as client,
            pytest.raises(ApiException) as e,
        ):
            client.write_api(SYNCHRONOUS).write("telegraf", record="m n=1")
        assert (e.value.status, "token" in e.value.message) == (status, True)


def test_version_1_with_a_password(guarded, name):
    def client(password):
        return influxdb.InfluxDBClient(
            "127.0.0.1", guarded.port, "any", password, "metrics", gzip=True
        )

    assert client(WRITE).ping()
    client(WRITE).create_database("metrics")
    points = [{"measurement": name, "fields": {"value": 1.5}, "time": START * 1000}]
    assert client(WRITE).write_points(points, time_precision="ms")
    with pytest.raises(influxdb.exceptions.InfluxDBClientError, match="401"):
        client("none").write_points(points)
    with pytest.raises(influxdb.exceptions.InfluxDBClientError, match="not its queries"):
        client(WRITE).query("DROP DATABASE metrics")
    given, line = (
        {"db": "metrics", "u": "", "p": WRITE, "precision": "s"},
        f"{name} value=2 {START + 1}",
    )
    for path, status in ("/write", 204), ("/v1/observations", 401):
        response = guarded.http.post(
            path, params=given, content=line, headers={"Authorization": ""}
        )
        assert response.status_code == status
    stream = only(guarded, f"{name}_value.*")
    assert (stream["values"], stream["labels"]["bucket"]) == ([1.5, 2], "metrics")


def test_whatever_the_client_escapes_is_read_back():
    for seed in range(1000):
        random = Random(seed)
        measurement, tag, value, field, text = (
            "a" + "".join(random.choices([*'b ,="#é', "\\b"], k=random.randrange(6)))
            for _ in range(5)
        )
        point = Point(measurement).tag(tag, value).field(field, seed / 8).field("z", f"{text}\n\\")
        labels = {"__name__": f"{measurement}_{field}", tag: value}
        assert read(point.time(5000).to_line_protocol()) == ([(labels, 5, seed / 8)], 0)


@pytest.mark.parametrize(
    ("text", "values", "faults"),
    [
        (
            "\ufeff# note\r\n\r\n  m a=1i,b=2u,c=-.5e1,d=1.,e=TRUE,f=f 1 \r\n\n",
            [1, 2, -5, 1, 1, 0],
            0,
        ),
        ('m s="x\nm a=1",b=2\nm c=3', [2, 3], 0),
        ("m\nm a\nm a=\nm a=1,\nm,t a=1\nm,t= a=1\nm a=1 x\nm a=1 1 1\nm b=2", [2], 8),
        ('m a=nan\nm a=inf\nm a=1_0\nm a=tru\nm a=1,b=x\nm a="x\nm b=2', [2], 6),
    ],
    ids=range(4),
)
def test_a_faulty_line_is_left_out_whole(text, values, faults):
    samples, found = read(text)
    assert ([value for _, _, value in samples], found) == (values, faults)


def test_times():
    assert [read("m a=1 7", unit)[0][0][1] for unit in ("u", "ms", "h")] == [
        7,
        7000,
        7 * 3600 * 10**6,
    ]
    assert read("m a=1")[0][0][1] / 1e6 == pytest.approx(time.time(), abs=30)


def test_a_large_batch_and_the_limits(server, name):
    lines = "".join(f"{name},host={'x' * 40} a={i % 7} {START + i}\n" for i in range(5000))
    assert server.http.post("/write?precision=s", content=lines).status_code == 204
    assert only(server, f"{name}_a.*")["count"] == 5000
    for path, body, status in [
        ("/write", "m a=1\n" * 100_001, 413),
        ("/write", f"m,t={'x' * 10**6} {','.join(['a=1'] * 99)}", 413),
        ("/write", f"m a=1 {'9' * 19}", 400),
        ("/write", b"m,t=\xff a=1", 400),
        ("/api/v2/write?precision=weeks", "m a=1", 422),
    ]:
        response = server.http.post(path, content=body)
        assert (response.status_code, bool(response.json()["error"])) == (status, True)
