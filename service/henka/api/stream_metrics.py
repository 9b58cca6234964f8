"""Metrics about streams and alarms. Each scrape reads the store, so all replicas agree."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from henka.collectors.polling import QueryView
from henka.delivery.messages import link_to
from henka.delivery.payloads import prefixed_labels
from henka.delivery.roll_call import Record
from henka.delivery.webhooks import WebhookView
from henka.schema.alarms import NOTABLE, SEVERITIES, Alarm, is_at_least
from henka.schema.streams import StreamView

MAX_EXPORTED_ALARMS = 1000
# Each metric's type, name, attribute of `StreamView` and help text.
_STREAM_SERIES = (
    (GaugeMetricFamily, "order", "order", "The autoregressive order of the current regime."),
    (GaugeMetricFamily, "latent_dimension", "latent_dimension", "Latent factors, if it has any."),
    (GaugeMetricFamily, "evidence_bits", "evidence_bits", "The evidence for a change."),
    (CounterMetricFamily, "alarms", "alarm_count", "Alarms raised, without revisions."),
    (CounterMetricFamily, "observations", "count", "Observations applied."),
)
# Each gauge's name, value and help text.
_Gauges = Sequence[tuple[str, Callable[[Any], float], str]]
_WEBHOOK_SERIES: _Gauges = (
    ("lag_seconds", lambda e: e.lag_seconds, "The age of the oldest event that waits."),
    (
        "set_aside",
        lambda e: len(e.set_aside),
        "Events that the receiver refused, of the last 1,000.",
    ),
)
_QUERY_SERIES: _Gauges = (
    ("failing", lambda e: e.status == "failing", "Whether its last poll failed."),
    ("lag_seconds", lambda e: e.lag_seconds, "How far it is behind."),
)


@dataclass(frozen=True)
class StreamMetrics:
    """A Prometheus collector of the data that was read for one scrape."""

    streams: Sequence[StreamView]
    omitted: int  # matching streams that are not in `streams`
    alarms: Sequence[tuple[float, Alarm]]  # as `RecentAlarms.live` lists them
    public_url: str
    webhooks: Sequence[WebhookView]
    queries: Sequence[QueryView]
    roll_call: Record

    def collect(self) -> Iterator[Metric]:
        for kind, name, attribute, meaning in _STREAM_SERIES:
            family = kind(f"henka_stream_{name}", meaning, labels=["stream"])
            for stream in self.streams:
                if (value := getattr(stream, attribute)) is not None:
                    family.add_metric([stream.name], value)
            yield family
        yield GaugeMetricFamily("henka_streams_omitted", "Streams not listed here.", self.omitted)
        yield from self._alarm_metrics()
        silent = self.roll_call.silent
        yield GaugeMetricFamily("henka_streams_silent", "Streams that stopped sending.", silent)
        incidents = GaugeMetricFamily(
            "henka_incidents_open", "Open incidents.", labels=["severity"]
        )
        for severity in SEVERITIES[1:]:
            incidents.add_metric([severity], self.roll_call.open_incidents.get(severity, 0))
        yield incidents
        yield from _gauges("webhook", self.webhooks, _WEBHOOK_SERIES)
        yield from _gauges("query", self.queries, _QUERY_SERIES)

    def _alarm_metrics(self) -> Iterator[Metric]:
        """List the newest alarms and count the rest. No info alarm takes a notable one's place."""
        ranked = sorted(self.alarms, key=_is_notable)
        listed, omitted = ranked[-MAX_EXPORTED_ALARMS:], ranked[:-MAX_EXPORTED_ALARMS]
        raised = GaugeMetricFamily("henka_alarm_raised_timestamp_seconds", "Each recent alarm.")
        for when, alarm in listed:
            raised.add_sample(raised.name, self._labels(alarm), when)
        yield raised
        meaning, notable = "Recent alarms not listed here.", sum(map(_is_notable, omitted))
        yield GaugeMetricFamily("henka_alarms_omitted", meaning, len(omitted))
        yield GaugeMetricFamily("henka_notable_alarms_omitted", "The notable among them.", notable)

    def _labels(self, alarm: Alarm) -> dict[str, str]:
        return prefixed_labels(alarm.labels) | {
            "stream": alarm.stream or "",
            "id": alarm.id,
            "kind": alarm.kind,
            "direction": alarm.direction or "",
            "severity": alarm.severity,
            "summary": alarm.summary,
            "link": link_to(self.public_url, alarm.id),
        }


def _gauges(
    label: str, views: Sequence[WebhookView | QueryView], gauges: _Gauges
) -> Iterator[Metric]:
    for name, value_of, meaning in gauges:
        family = GaugeMetricFamily(f"henka_{label}_{name}", meaning, labels=[label])
        for view in views:
            family.add_metric([view.name], value_of(view))
        yield family


def _is_notable(recent: tuple[float, Alarm]) -> bool:
    return is_at_least(recent[1].severity, NOTABLE)
