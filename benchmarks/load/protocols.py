"""What a sample costs through each collector's protocol, against remote write 1.0.

python -m benchmarks.load.protocols FOLDER
"""

import argparse
import gzip
import json
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import parse_qsl

import numpy as np
import uvloop
from google.protobuf import json_format
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from benchmarks import datasets
from benchmarks.load.aged import WARM_SCRAPES, costs, cpu_seconds, on_henka
from benchmarks.load.aged_fleet import PER_REQUEST, STEP_SECONDS, Builder, grow, scrapes, writes
from benchmarks.load.measures import SHIPPED
from benchmarks.load.wire import request
from benchmarks.report import print_table
from henka.series.targets import Target
from tests.collectors.latencies import BOUNDS, classic, latencies, part_of
from tests.processes import RedisServer, Server, wait_until
from tests.receiver import Receiver
from tests.remote_write import HEADERS, V2_HEADERS, body_of, compressed, request_v2

STREAMS, SCRAPES = 1000, 1024
HISTOGRAMS, HISTOGRAM_SCRAPES = 36, 400  # whose series fill a request
EARLIER_SCRAPES = 3000  # of histograms and of a query's series
QUERY_STEP_SECONDS, QUERY_SECONDS = 0.25, 40
_PROTOBUF = {"Content-Type": "application/x-protobuf"}


def _request(path: str, body: bytes, headers: dict[str, str]) -> bytes:
    if "Content-Encoding" not in headers:
        body, headers = gzip.compress(body, 1), headers | {"Content-Encoding": "gzip"}
    return request(path, body, "\r\n".join(map(": ".join, headers.items())).encode())


def writes_v2(targets: list[Target]) -> Builder:
    message = request_v2((each.labels, [(0, 0)]) for each in targets)

    def build(values: list[float], at: int) -> bytes:
        for entry, value in zip(message.timeseries, values, strict=True):
            entry.samples[0].value, entry.samples[0].timestamp = value, 1000 * at
        return _request("/api/v1/write", compressed(message), V2_HEADERS)

    return build


def lines(targets: list[Target]) -> Builder:
    """One field to a line, which costs most. It has no missing values, so the last is repeated."""
    heads = ["http,instance={instance},job={job},zone={zone}".format(**e.labels) for e in targets]
    last = np.zeros(len(targets))

    def build(values: list[float], at: int) -> bytes:
        np.copyto(last, values, where=~np.isnan(values))
        pairs = zip(heads, last.tolist(), strict=True)
        text = "".join(f"{head} latency={value} {at}000000000\n" for head, value in pairs)
        return _request("/api/v2/write", text.encode(), {"Content-Type": "text/plain"})

    return build


def _attributes(labels: dict[str, str]) -> list[dict]:
    return [{"key": name, "value": {"string_value": text}} for name, text in labels.items()]


def _export(name: str, **data: object) -> ExportMetricsServiceRequest:
    resource = {"attributes": _attributes({"service.name": "web"})}
    entry = {"resource": resource, "scope_metrics": [{"metrics": [{"name": name, **data}]}]}
    return ExportMetricsServiceRequest(resource_metrics=[entry])


def exports(targets: list[Target], as_json: bool = False) -> Builder:
    own = ({name: each.labels[name] for name in ("instance", "zone")} for each in targets)
    points = [{"attributes": _attributes(each)} for each in own]
    message = _export(targets[0].labels["__name__"], gauge={"data_points": points})
    document = json_format.MessageToDict(message)
    (metric,) = document["resourceMetrics"][0]["scopeMetrics"][0]["metrics"]

    def build(values: list[float], at: int) -> bytes:
        points = message.resource_metrics[0].scope_metrics[0].metrics[0].gauge.data_points
        for point, value in zip(points, values, strict=True):
            point.as_double, point.time_unix_nano = value, at * 10**9
        return _request("/v1/metrics", message.SerializeToString(), _PROTOBUF)

    def build_json(values: list[float], at: int) -> bytes:
        for point, value in zip(metric["gauge"]["dataPoints"], values, strict=True):
            point |= {
                "asDouble": "NaN" if np.isnan(value) else value,
                "timeUnixNano": f"{at}{0:09}",
            }
        body = json.dumps(document, separators=(",", ":")).encode()
        return _request("/v1/metrics", body, {"Content-Type": "application/json"})

    return build_json if as_json else build


@contextmanager
def _served(config: str = "") -> Iterator[tuple[Server, RedisServer]]:
    with tempfile.TemporaryDirectory() as name, RedisServer(Path(name), *SHIPPED) as redis:
        Path(name, "henka.toml").write_text(config)
        with Server(Path(name), "--store", redis.url) as server:
            yield server, redis


def _classic_request(histograms: list, start: int, stop: int) -> bytes:
    series = [each for own in histograms for each in part_of(own, start, stop)]
    return _request("/api/v1/write", body_of(series), HEADERS)


def _otlp_request(histograms: list, start: int, stop: int) -> bytes:
    points = [
        {
            "attributes": _attributes({"instance": own[0][0]["instance"]}),
            "time_unix_nano": own[0][1][turn][0] * 10**9,
            "explicit_bounds": BOUNDS[:-1],
            "bucket_counts": np.diff([0, *(e[turn][1] for _, e in own[: len(BOUNDS)])]).tolist(),
        }
        for own in histograms
        for turn in range(start, stop)
    ]
    message = _export("wait", histogram={"aggregation_temporality": 2, "data_points": points})
    return _request("/v1/metrics", message.SerializeToString(), _PROTOBUF)


def histogram_cost(request_of: Callable[[list, int, int], bytes]) -> float:
    """Give the microseconds for one scrape of a histogram, over the series of its classic form."""
    total = EARLIER_SCRAPES + WARM_SCRAPES + HISTOGRAM_SCRAPES
    times = (int(time.time()) - 15 * np.arange(total)[::-1]).tolist()
    histograms = [
        classic("wait", latencies(total, seed), times, instance=f"host-{seed}")
        for seed in range(HISTOGRAMS)
    ]
    earlier = [[request_of(histograms, i, i + 100)] for i in range(0, EARLIER_SCRAPES, 100)]
    later = [[request_of(histograms, i, i + 1)] for i in range(EARLIER_SCRAPES, total)]
    with _served() as (server, redis):
        uvloop.run(costs(server.port, [server], earlier))
        found = uvloop.run(costs(server.port, [server, redis], later))
    return found.microseconds * PER_REQUEST / sum(map(len, histograms))


def query_cost(series: list[np.ndarray]) -> float:
    """Poll a stand-in for Prometheus at every step, once the history is loaded."""

    def answer(_: str) -> tuple[int, dict, bytes]:
        form = dict(parse_qsl(source.body.decode()))
        first, last = (round(float(form[each]) / QUERY_STEP_SECONDS) for each in ("start", "end"))
        steps, result = np.arange(first, last + 1), []
        for i in range(PER_REQUEST):
            values = series[i % len(series)].take(steps + 977 * i, mode="wrap").tolist()
            pairs = zip((steps * QUERY_STEP_SECONDS).tolist(), map(str, values), strict=True)
            result.append({"metric": {"instance": f"host-{i}", "job": "web"}, "values": [*pairs]})
        return 200, {}, json.dumps({"data": {"resultType": "matrix", "result": result}}).encode()

    def applied() -> float:
        return float(
            re.search(r"\nhenka_observations_total (.*)", server.http.get("/metrics").text)[1]
        )

    with Receiver(answer) as source:
        entry = f'name = "q"\nurl = "{source.url}"\nquery = "q"\nstep = "{QUERY_STEP_SECONDS}s"'
        history = f'history = "{EARLIER_SCRAPES * QUERY_STEP_SECONDS}s"'
        with _served(f"[[queries]]\n{entry}\n{history}") as (server, redis):
            wait_until(lambda: server.get("/v1/queries")["queries"][0]["lag_seconds"] < 0.5, 300)
            before, began = applied(), cpu_seconds([server, redis])
            time.sleep(QUERY_SECONDS)
            return 1e6 * (cpu_seconds([server, redis]) - began) / (applied() - before)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.load.protocols", description=__doc__)
    parser.add_argument("folder", type=Path, help="labelled series of one channel, such as WSD's")
    series = [each.values[:, 0] for each in datasets.load(parser.parse_args().folder)]
    templates = grow(series, STREAMS, int(time.time()) - STEP_SECONDS * (WARM_SCRAPES + SCRAPES))
    forms = {
        "Remote write 1.0": writes,
        "Remote write 2.0": writes_v2,
        "OTLP as protobuf": exports,
        "OTLP as JSON": lambda targets: exports(targets, as_json=True),
        "Line protocol": lines,
    }
    found = {}
    for name, form in forms.items():
        requests = list(scrapes(templates, STREAMS, WARM_SCRAPES + SCRAPES, form))
        found[name] = on_henka(templates, requests).microseconds
    found["A query, step by step"] = query_cost(series)
    found["A classic histogram"] = histogram_cost(_classic_request)
    found["The same by OTLP"] = histogram_cost(_otlp_request)
    base = found["Remote write 1.0"]
    rows = [[name, f"{cost:.1f} µs", f"{cost / base:.2f}"] for name, cost in found.items()]
    print_table("Collectors", ["Way in", "CPU for a sample", "Ratio"], rows)


if __name__ == "__main__":
    main()
