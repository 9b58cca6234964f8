"""A server's own metrics. Counters live in files that all its workers share."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from http import HTTPMethod
from pathlib import Path

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector, mark_process_dead
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from henka.api.admission import ABANDONED_KEY
from henka.ingest.bulk import Written
from henka.ingest.receipts import Receipt
from henka.series.receiver import REASONS, Report

REQUESTS = Counter("henka_http_requests", "HTTP requests answered.", ["method", "route", "status"])
DURATION = Histogram(
    "henka_http_request_duration_seconds",
    "Time to answer an HTTP request.",
    ["route"],
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10),
)
OBSERVATIONS = Counter("henka_observations", "Observations applied.")
DUPLICATES = Counter("henka_duplicate_observations", "Observations skipped as already held.")
ALARMS = Counter("henka_alarms", "Alarms raised, without revisions.")
SKIPPED_SAMPLES = Counter(
    "henka_remote_write_skipped_samples", "Collectors' samples not stored.", ["reason"]
)
for _reason in REASONS:
    SKIPPED_SAMPLES.labels(_reason)  # export a 0, so that the first skip shows as an increase
QUERY_FAILURES = Counter("henka_query_failures", "Polls of a query that failed.", ["query"])
CACHED_STREAMS = Gauge(
    "henka_cached_streams", "Streams that each worker holds.", multiprocess_mode="liveall"
)
SUBSCRIPTIONS = Counter("henka_websocket_connections", "WebSocket connections accepted.")
SLOW_SUBSCRIBERS = Counter("henka_websocket_slow_drops", "Subscribers dropped for not reading.")

CLIENT_WENT = 499  # nginx's status for a request that was abandoned
_METHODS = frozenset(HTTPMethod.__members__)


def count_receipts(receipts: Iterable[Receipt]) -> None:
    """Add writes to the counters. Revisions, and alarms that a retry repeats, are not counted."""
    accepted = duplicates = alarms = 0
    for receipt in receipts:
        accepted, duplicates = accepted + receipt.accepted, duplicates + receipt.duplicates
        for alarm in receipt.alarms:
            is_new = alarm.detected_index >= receipt.progress.count - receipt.accepted
            alarms += is_new and not alarm.revision
    for counter, amount in (OBSERVATIONS, accepted), (DUPLICATES, duplicates), (ALARMS, alarms):
        if amount:
            counter.inc(amount)


def count_written(written: Written) -> None:
    OBSERVATIONS.inc(written.appended)
    count_receipts(each for each in written.outcomes.values() if isinstance(each, Receipt))


def count_report(report: Report) -> None:
    OBSERVATIONS.inc(report.appended)
    count_receipts(report.receipts)
    for reason, count in report.skipped.items():
        SKIPPED_SAMPLES.labels(reason).inc(count)


def process_metrics(store_is_up: bool) -> bytes:
    """Render the metrics of all this server's workers in Prometheus's text format."""
    _forget_dead_workers()
    registry = CollectorRegistry()
    MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    registry.register(_StoreUp(store_is_up))
    return generate_latest(registry)


def _forget_dead_workers() -> None:
    """Remove their gauges, whose files are named after their process IDs."""
    files = Path(os.environ["PROMETHEUS_MULTIPROC_DIR"]).glob("gauge_live*.db")
    for file in files if os.name == "posix" else ():
        try:
            os.kill(pid := int(file.stem.rpartition("_")[2]), 0)  # which only looks for it
        except OSError:
            with suppress(FileNotFoundError):  # another worker was quicker
                mark_process_dead(pid)  # type: ignore[no-untyped-call]


@dataclass(eq=False)
class _StoreUp:
    is_up: bool

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily("henka_store_up", "Whether the store takes writes.", self.is_up)


class CountRequests:
    """Middleware that counts and times HTTP requests.

    It is plain ASGI, since Starlette's middleware base class would triple the cost of a request.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        status, began = 0, time.perf_counter()

        async def note_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, note_status)
        finally:
            # Label only by route templates and known methods, so that clients cannot create any
            # number of series.
            route = getattr(scope.get("route"), "path", "other")
            method = scope["method"] if scope["method"] in _METHODS else "other"
            status = status or (CLIENT_WENT if ABANDONED_KEY in scope else 500)
            requests, duration = _request_metrics(method, route, status)
            requests.inc()
            duration.observe(time.perf_counter() - began)


@cache
def _request_metrics(method: str, route: str, status: int) -> tuple[Counter, Histogram]:
    return REQUESTS.labels(method, route, status), DURATION.labels(route)
