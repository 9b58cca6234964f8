"""Decodes OTLP's metrics, as protobuf or JSON."""

import json
import math
from base64 import b64encode
from collections.abc import Hashable, Iterator
from functools import lru_cache
from hashlib import blake2b
from itertools import accumulate
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.metrics.v1 import metrics_pb2
from opentelemetry.proto.resource.v1.resource_pb2 import Resource

from henka.collectors.protobuf_json import json_reader
from henka.schema.observations import Rows
from henka.schema.selectors import METRIC_LABEL
from henka.series.decoded import (
    MAX_BUCKETS,
    MAX_READ_LABELS,
    STALE,
    BodyError,
    Decoded,
    Kind,
    Layout,
    Series,
    cells_of,
    check_size,
    exponential_cells,
    stale_cells,
)

ADVICE = "lower the batch's size"
SCOPE_LABEL, REST_LABEL = "otel_scope_name", "resource"
# The resource's attributes that become the labels by which incidents are grouped and described.
RENAMED = {
    "service.instance.id": "instance",
    "deployment.environment": "environment",
    "deployment.environment.name": "environment",
    "host.name": "host",
    "k8s.cluster.name": "cluster",
    "k8s.namespace.name": "namespace",
    "k8s.node.name": "node",
    "k8s.pod.name": "pod",
}
# These only describe a resource, or change when it restarts or is upgraded.
INCIDENTAL = (
    *("telemetry.", "os.", "process.", "container.image.", "container.command", "host.cpu."),
    *("container.id", "host.ip", "host.mac", "host.arch", "service.version", "k8s.pod.ip"),
    *("k8s.pod.start_time", "k8s.container.restart_count"),
)
# Without a service, only these tell one process or container from another.
LAST_RESORTS = "process.pid", "process.executable.name", "container.id"
MAX_RESOURCE_LABELS, MAX_RESOURCE_CHARS, MAX_CACHED_BYTES = 16, 200, 8192

_from_json = json_reader(ExportMetricsServiceRequest)
_DELTA = metrics_pb2.AGGREGATION_TEMPORALITY_DELTA
_TEMPORALITIES = _DELTA, metrics_pb2.AGGREGATION_TEMPORALITY_CUMULATIVE
_NO_VALUE = metrics_pb2.DATA_POINT_FLAGS_NO_RECORDED_VALUE_MASK

# A key is this, followed by each attribute encoded: the resource's labels as JSON, the scope's
# name, the metric's name, and its kind or layout.
Family = tuple[str, str, str, Kind | Layout]


def decode_metrics(body: bytes, is_json: bool) -> Iterator[Decoded]:
    """Yield a request's samples. It is a job, so that a process of its own can run it."""
    try:
        request = (
            _from_json(body or b"{}") if is_json else ExportMetricsServiceRequest.FromString(body)
        )
    except (DecodeError, ValueError) as error:
        cause = str(error)[:300]
        raise BodyError(400, f"the body is not an ExportMetricsServiceRequest: {cause}") from None
    points = _Points()
    for entry in request.resource_metrics:
        encoded = entry.resource.SerializeToString()
        resource = (_cached_labels if len(encoded) <= MAX_CACHED_BYTES else _labels)(encoded)
        for scoped in entry.scope_metrics:
            scope = scoped.scope.name
            for metric in scoped.metrics:
                points.add(resource, scope, metric)
    yield points.decoded()


def describe(key: tuple[Any, ...]) -> Series | None:
    resource, scope, name, kind, *attributes = key
    if not name or len(attributes) > MAX_READ_LABELS:
        return None
    pairs = [(each.key, _text_of(each.value)) for each in map(KeyValue.FromString, attributes)]
    fixed = json.loads(resource) | {METRIC_LABEL: name, SCOPE_LABEL: scope}
    if isinstance(kind, Layout):
        return Series.of(pairs, layout=kind, fixed=fixed)
    return Series.of(pairs, kind, fixed=fixed)


class _Points:
    """Collects a request's data points."""

    def __init__(self) -> None:
        self._keys: list[Hashable] = []
        self._samples: list[tuple[int, int]] = []  # the time, and a counter's start
        self._values: list[float] = []
        self._histograms: list[tuple[Hashable, Rows]] = []
        self._faults: list[str] = []
        self._count = self._key_bytes = self._cells = 0

    def decoded(self) -> Decoded:
        times, starts = np.array(self._samples, np.int64).reshape(-1, 2).T
        rest = {"reset_times": starts, "histograms": self._histograms, "faults": self._faults}
        return Decoded.of(self._keys, times, self._values, **rest)

    def add(self, resource: str, scope: str, metric: Any) -> None:
        if not (form := metric.WhichOneof("data")):
            return
        data, name = getattr(metric, form), metric.name
        points, place = data.data_points, (resource, scope, name)
        self._count_in(len(points), place)
        if form == "gauge":
            self._add_numbers((*place, "gauge"), points)
        elif form == "summary":
            self._add_summaries(place, points)
        elif (temporality := data.aggregation_temporality) not in _TEMPORALITIES:
            self._faults += [f"{name[:200]}: the temporality is unspecified"] * len(points)
        elif form == "sum":
            total: Kind = "counter" if data.is_monotonic else "gauge"
            self._add_numbers((*place, "delta" if temporality == _DELTA else total), points)
        else:
            layout = Layout(is_delta=temporality == _DELTA, is_exponential=form != "histogram")
            self._add_histograms(place, layout, points)

    def _count_in(self, samples: int, place: tuple[str, str, str]) -> None:
        self._count += samples
        self._key_bytes += samples * sum(map(len, place))
        check_size(ADVICE, self._count, self._key_bytes)

    def _add_numbers(self, family: Family, points: Any) -> None:
        kind = family[-1]
        for point in points:
            time, value = point.time_unix_nano, point.as_double or float(point.as_int)
            start = 0 if kind == "gauge" else point.start_time_unix_nano
            if point.flags & _NO_VALUE:
                value = STALE
            elif not (value or point.WhichOneof("value")):
                value = math.nan
            elif kind == "delta" and 0 < start < time:
                value /= (time - start) / 1e9
            self._add(_key_of(family, point), time, start if kind == "counter" else 0, value)

    def _add_summaries(self, place: tuple[str, str, str], points: Any) -> None:
        """Add each as Prometheus has it: a gauge for each quantile, and two counters."""
        resource, scope, name = place
        for point in points:
            self._count_in(len(point.quantile_values) + 1, (resource, scope, name))
            key, ends = _key_of((*place, "gauge"), point), point.flags & _NO_VALUE
            self._key_bytes += sum(map(len, key[4:])) * len(point.quantile_values)
            found = [
                ((resource, scope, f"{name}_{part}", "counter", *key[4:]), getattr(point, part))
                for part in ("count", "sum")
            ]
            for each in point.quantile_values[:MAX_READ_LABELS]:
                label = KeyValue(key="quantile", value=AnyValue(string_value=f"{each.quantile:g}"))
                found.append(((*key[: MAX_READ_LABELS + 5], label.SerializeToString()), each.value))
            for own, value in found:
                self._add(own, point.time_unix_nano, 0, STALE if ends else value)

    def _add(self, key: Hashable, nanoseconds: int, start: int, value: float) -> None:
        self._keys.append(key)
        self._samples.append((nanoseconds // 1000 or -1, start // 1000))  # 0 means none
        self._values.append(value)

    def _add_histograms(self, place: tuple[str, str, str], layout: Layout, points: Any) -> None:
        for point in points:
            try:
                self._histograms.append((_key_of((*place, layout), point), _cells(point, layout)))
            except ValueError as error:
                self._faults.append(f"{place[2][:200]}: {error}")
            else:
                self._cells += len(self._histograms[-1][1])
                check_size(ADVICE, cells=self._cells)


def _key_of(family: Family, point: Any) -> tuple[Any, ...]:
    return (*family, *[each.SerializeToString() for each in point.attributes])


def _cells(point: Any, layout: Layout) -> Rows:
    time, start = point.time_unix_nano // 1000 or -1, point.start_time_unix_nano // 1000
    if point.flags & _NO_VALUE:
        return stale_cells(time)
    if layout.is_exponential:  # its indices are one below those of Prometheus
        sides = [
            enumerate(side.bucket_counts[: MAX_BUCKETS + 1], side.offset + 1)
            for side in (point.negative, point.positive)
        ]
        zero = point.zero_threshold, point.zero_count
        return exponential_cells(time, start, point.scale, zero, *sides)
    bounds, counts = point.explicit_bounds[:MAX_BUCKETS], point.bucket_counts[: MAX_BUCKETS + 1]
    if len(counts or [point.count]) != len(bounds) + 1:
        raise ValueError("a histogram needs one count more than it has bounds")
    return cells_of(time, start, [*bounds, math.inf], list(accumulate(counts)) or [point.count])


def _labels(encoded: bytes) -> str:
    """Choose a resource's labels, as JSON. Those that do not fit still tell it apart, by a hash."""
    given = {each.key: _text_of(each.value) for each in Resource.FromString(encoded).attributes}
    service = [given.pop(f"service.{part}", "") for part in ("namespace", "name")]
    is_named = bool(service[1]) and not service[1].startswith("unknown_service")
    labels = {"job": "/".join(filter(None, service))}
    labels |= {new: given.pop(old) for old, new in RENAMED.items() if old in given}
    rest = []
    for name, text in sorted(given.items()):
        if not name.startswith(INCIDENTAL) or (name in LAST_RESORTS and not is_named):
            is_short = 0 < len(name) <= MAX_RESOURCE_CHARS >= len(text)
            if is_short and len(labels) < MAX_RESOURCE_LABELS and not labels.get(name):
                labels[name] = text
            else:
                rest.append((name, text))
    if rest:
        labels[REST_LABEL] = blake2b(repr([labels, rest]).encode(), digest_size=6).hexdigest()
    return json.dumps(labels)


_cached_labels = lru_cache(4096)(_labels)


def _text_of(value: Any) -> str:
    content = _content_of(value)
    return content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)


def _content_of(value: Any) -> Any:
    match value.WhichOneof("value"):
        case None:
            return ""
        case "array_value":
            return list(map(_content_of, value.array_value.values))
        case "kvlist_value":
            return {each.key: _content_of(each.value) for each in value.kvlist_value.values}
        case "bytes_value":
            return b64encode(value.bytes_value).decode()
        case field:
            return getattr(value, field)
