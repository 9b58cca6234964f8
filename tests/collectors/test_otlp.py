"""OTLP over HTTP, from OpenTelemetry's own SDK and exporter."""

import gzip
import json
import time

import numpy as np
import pytest
from google.protobuf import json_format
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import (
    ExportMetricsServiceRequest,
    ExportMetricsServiceResponse,
)
from opentelemetry.sdk.metrics import Counter, Histogram, MeterProvider
from opentelemetry.sdk.metrics.export import (
    AggregationTemporality,
    InMemoryMetricReader,
    MetricExportResult,
)
from opentelemetry.sdk.metrics.view import (
    ExplicitBucketHistogramAggregation,
    ExponentialBucketHistogramAggregation,
)
from opentelemetry.sdk.resources import Resource

from tests.collectors.latencies import BOUNDS, assert_one_incident_that_rose, latencies
from tests.collectors.test_remote_write import only
from tests.processes import Server

START = 1_700_000_000
PROTOBUF = {"Content-Type": "application/x-protobuf"}
CUMULATIVE, DELTA = AggregationTemporality.CUMULATIVE, AggregationTemporality.DELTA


class Service:
    """An instrumented program, whose clock moves 15 s with each export."""

    def __init__(self, server, monkeypatch, job, temporality, aggregation=None, **options):
        self.now = 10**9 * (int(time.time()) - 15 * 500)
        for module in (
            "measurement_consumer",
            "metric_reader_storage",
            "_view_instrument_match",
            "instrument",
        ):
            path = f"opentelemetry.sdk.metrics._internal.{module}.time_ns"
            monkeypatch.setattr(path, lambda: self.now)
        self._reader = InMemoryMetricReader(
            dict.fromkeys([Counter, Histogram], temporality),
            aggregation and {Histogram: aggregation},
        )
        resource = Resource.create({"service.name": job, "service.instance.id": "web-1"})
        self.meter = MeterProvider([self._reader], resource, shutdown_on_exit=False).get_meter(
            "shop"
        )
        self._exporter = OTLPMetricExporter(f"{server.url}/v1/metrics", **options)

    def export(self):
        self.now += 15 * 10**9
        assert self._exporter.export(self._reader.get_metrics_data()) == MetricExportResult.SUCCESS


@pytest.mark.parametrize(
    ("temporality", "compression"), [(CUMULATIVE, Compression.Gzip), (DELTA, Compression.Deflate)]
)
def test_gauges_and_sums_are_read_as_what_they_are(
    server, name, monkeypatch, temporality, compression
):
    service = Service(server, monkeypatch, name, temporality, compression=compression)
    orders, queue = (
        service.meter.create_counter(f"{name}.orders"),
        service.meter.create_up_down_counter(f"{name}.queue_count"),
    )
    heat = service.meter.create_gauge(f"{name}.heat")
    for turn in range(1, 9):
        orders.add(30, {"http.route": "/é", "paid": True, "tries": [1, 2]})
        queue.add(2)
        heat.set(turn / 2)
        service.export()
    orders, queue, heat = (
        only(server, f"{name}.{each}.*") for each in ("orders", "queue_count", "heat")
    )
    assert orders["labels"] == {
        **{
            "__name__": f"{name}.orders",
            "job": name,
            "instance": "web-1",
            "otel_scope_name": "shop",
        },
        **{"http.route": "/é", "paid": "true", "tries": "[1, 2]"},
    }
    wanted = (False, [2] * 8) if temporality == DELTA else (True, list(range(30, 241, 30)))
    assert (orders["settings"]["counter"], orders["values"]) == wanted
    assert (queue["settings"]["counter"], queue["values"]) == (False, list(range(2, 17, 2)))
    assert (heat["settings"]["counter"], heat["values"][-1]) == (False, 4)


@pytest.mark.parametrize(
    ("temporality", "aggregation"),
    [
        (CUMULATIVE, ExplicitBucketHistogramAggregation(BOUNDS[:-1])),
        (DELTA, ExplicitBucketHistogramAggregation(BOUNDS[:-1])),
        (CUMULATIVE, ExponentialBucketHistogramAggregation()),
    ],
    ids=["cumulative", "delta", "exponential"],
)
def test_half_as_much_latency_again_is_one_incident_that_says_it_rose(
    server, name, monkeypatch, temporality, aggregation
):
    service = Service(server, monkeypatch, name, temporality, aggregation)
    histogram = service.meter.create_histogram(name)
    for scrape in (observed := latencies(340, rises_at=300, per_scrape=150)):
        for seconds in scrape.tolist():
            histogram.record(seconds)
        service.export()
    assert_one_incident_that_rose(server, name)
    rates = only(server, f"{name}.*.rate.*")["values"][1:]
    np.testing.assert_allclose(rates, [len(each) / 15 for each in observed[1:]], rtol=1e-6)


def point(turn, **fields):
    return {"timeUnixNano": str((START + 15 * turn) * 10**9), **fields}


def request_of(*metrics, **resource):
    attributes = [
        {"key": k.replace("_", "."), "value": {"stringValue": v}} for k, v in resource.items()
    ]
    entry = {"resource": {"attributes": attributes}, "scopeMetrics": [{"metrics": list(metrics)}]}
    return {"resourceMetrics": [entry]}


def gauge(name, *points):
    return {"name": name, "gauge": {"dataPoints": list(points)}}


def export(server, request, is_json=True):
    """Return the answer, as JSON would have it."""
    if is_json:
        return server.http.post("/v1/metrics", json=request).raise_for_status().json()
    body = json_format.ParseDict(request, ExportMetricsServiceRequest(), True).SerializeToString()
    response = server.http.post("/v1/metrics", content=body, headers=PROTOBUF).raise_for_status()
    assert response.headers["content-type"] == PROTOBUF["Content-Type"]
    return json_format.MessageToDict(ExportMetricsServiceResponse.FromString(response.content))


@pytest.mark.parametrize("is_json", [True, False])
def test_a_partial_success_counts_what_was_refused_and_keeps_the_rest(server, name, is_json):
    exemplars = [{"traceId": "5b8efff798038103d269b633813fc60c", "spanId": "eee19b7ec3c1b174"}]
    good = [
        point(0, asInt="7", exemplars=exemplars, new=1),
        point(1, asInt=0),
        point(2, asDouble="NaN"),
    ]
    good += [{"timeUnixNano": (START + 45) * 10**9, "asDouble": 1.5}, point(4, flags=1)]
    assert (
        export(server, request_of(gauge(name, *good)), is_json) == export(server, {}, is_json) == {}
    )
    lopsided = point(0, explicitBounds=[1, 2], bucketCounts=["1"])
    bad = request_of(
        gauge(
            name, point(1, asDouble=9), {"asDouble": 1}, point(10**7, asDouble=1), point(5, asInt=2)
        ),
        gauge("", point(0, asDouble=1)),
        {"name": name, "sum": {"dataPoints": [point(0, asDouble=1)]}},
        {"name": name, "histogram": {"aggregationTemporality": 2, "dataPoints": [lopsided]}},
    )
    partial = export(server, bad, is_json)["partialSuccess"]
    assert (partial["rejectedDataPoints"], "temporality" in partial["errorMessage"]) == ("6", True)
    assert only(server, f"{name}.*")["values"] == [7, 0, None, 1.5, 2]


def test_a_new_start_time_is_a_reset_though_the_total_has_not_fallen(server, name):
    for turn, start, total in (1, 0, 10), (2, 0, 20), (3, 0, 30), (4, 55, 40), (5, 55, 50):
        points = [point(turn, startTimeUnixNano=(START + start) * 10**9, asInt=total)]
        total = {"isMonotonic": True, "aggregationTemporality": 2, "dataPoints": points}
        assert export(server, request_of({"name": name, "sum": total})) == {}
    assert only(server, f"{name}.*")["values"] == [10, 20, 30, 0, 40, 50]


def test_a_summary_becomes_the_series_that_prometheus_would_have(server, name):
    points = [point(0, count=3, sum=1.5, quantileValues=[{"quantile": 0.99, "value": 0.7}])]
    assert export(server, request_of({"name": name, "summary": {"dataPoints": points}})) == {}
    found = [only(server, f"{name}{each}.*") for each in ("", "_count", "_sum")]
    assert [(e["values"], e["settings"]["counter"]) for e in found] == [
        ([0.7], False),
        ([3], True),
        ([1.5], True),
    ]
    assert found[0]["labels"]["quantile"] == "0.99"


def test_a_restart_keeps_its_stream_and_other_resources_get_their_own(server, name):
    many = {f"extra_{i:03}": "x" for i in range(100)} | {"process_command_line": "x" * 9000}
    for turn, differences in enumerate(
        [
            {"process_pid": "1", "service_version": "1.0"},
            {"process_pid": "2", "service_version": "1.1", "container_id": "f00"},
            {"host_name": "b"},
            {"extra_099": "y"},
        ]
    ):
        resource = {"service_name": name, "service_namespace": "shop", "host_name": "a"} | many
        own = [{"key": "host", "value": {"stringValue": "db"}}]
        metric = gauge(name, point(turn, asInt=turn, attributes=own))
        assert export(server, request_of(metric, **resource | differences)) == {}
    streams = server.get("/v1/streams", label=[f"job=shop/{name}", "exported_host=db"])["streams"]
    assert sorted((e["labels"]["host"], e["count"]) for e in streams) == [
        ("a", 1),
        ("a", 2),
        ("b", 1),
    ]


def test_errors_are_statuses_in_the_type_of_the_request(tmp_path, own_redis):
    def post(body, token="w" * 16, **headers):
        headers = PROTOBUF | {k.replace("_", "-").title(): v for k, v in headers.items()}
        headers["Authorization"] = f"Bearer {token}"
        response = server.http.post("/v1/metrics", content=body, headers=headers)
        is_json = response.headers["content-type"] == "application/json"
        assert is_json == ("json" in headers["Content-Type"])
        message = (
            response.json()["message"] if is_json else Status.FromString(response.content).message
        )
        return response.status_code, message

    tokens = {"HENKA_WRITE_TOKEN": "w" * 16, "HENKA_READ_TOKEN": "r" * 16}
    valid = json.dumps(request_of(gauge("m", point(0, asInt=1))))
    many = ExportMetricsServiceRequest(
        resource_metrics=[
            {"scope_metrics": [{"metrics": [{"gauge": {"data_points": [{}] * 100_001}}]}]}
        ]
    )
    with Server(tmp_path, "--store", own_redis.url, **tokens) as server:
        for found, status, cause in [
            (post(b"", token="none"), 401, "token"),
            (post(b"", token="r" * 16), 403, "only read"),
            (post(b"\xff"), 400, "not an ExportMetricsServiceRequest"),
            (post(b"[1", content_type="application/json"), 400, "not an Export"),
            (post(b"[]", content_type="application/json"), 400, "not an Export"),
            (post(valid.replace("1}", '"x"}'), content_type="application/json"), 400, "0.asInt: "),
            (post(valid.replace("1}", "1e30}"), content_type="application/json"), 400, "not an"),
            (post(b"", content_type="text/plain"), 415, "application/x-protobuf"),
            (post(b"", content_encoding="zstd"), 415, "gzip"),
            (post(gzip.compress(b"\0" * 99)[:-9], content_encoding="gzip"), 400, "not whole"),
            (post(gzip.compress(bytes(9 << 20)), content_encoding="gzip"), 413, "decompressed"),
            (post(many.SerializeToString()), 413, "100,000"),
        ]:
            assert (found[0], cause in found[1]) == (status, True), found
        own_redis.kill()
        assert post(valid, content_type="application/json")[0] == 503
