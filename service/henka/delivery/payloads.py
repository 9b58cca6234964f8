"""The bodies that each kind of receiver is sent."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from hashlib import blake2b
from html import escape
from typing import Any, Literal

from henka.schema.alarms import Alarm
from henka.schema.durations import counted
from henka.schema.incidents import Incident

Json = dict[str, Any]
News = Literal["opened", "worse", "acknowledged", "revised", "resolved"]

MAX_SLACK_PART_CHARS = 400  # before escaping, which can turn one character into five
MAX_PAGERDUTY_CHARS = 1024
QUOTED_ALARMS, QUOTED_SUSPECTS = 3, 3
_SLACK_HEADLINES: dict[News, str] = {
    "opened": "Incident",
    "worse": "Incident got worse",
    "acknowledged": "Incident acknowledged",
    "revised": "Incident revised",
    "resolved": "Incident resolved",
}


def standard(kind: str, subject: Alarm | Incident, link: str, position: int) -> Json:
    """Build a Standard Webhooks body. The event's `position` in the feed gives its timestamp."""
    time = datetime.fromtimestamp(position / 1e6, UTC)
    return {"type": kind, "timestamp": time, "data": subject.model_dump() | {"link": link}}


def slack_alarm(alarm: Alarm, is_new: bool, link: str) -> Json:
    headline = f"{'Change' if is_new else 'Revised'} in {_slack_code(alarm.stream or '')}"
    is_over = alarm.reverses is not None or alarm.end_index is not None
    headline += f": *{alarm.severity}*{', back to normal' * is_over}"
    return _slack(headline, [alarm.summary, _pairs(alarm.labels)], link)


def slack_incident(incident: Incident, news: News, link: str) -> Json:
    headline = f"{_SLACK_HEADLINES[news]}: *{incident.resolution or incident.severity}*"
    details = _details(incident) if news in ("opened", "worse") else []
    return _slack(headline, [incident.title, *details], link)


def _slack(headline: str, lines: Iterable[str], link: str) -> Json:
    quoted = map(_slack_code, filter(None, lines))
    return {"text": "\n".join([headline, *quoted, f"<{escape(link, quote=False)}|Open in Henka>"])}


def _slack_code(text: str) -> str:
    """Format text as inline code that it cannot break out of, to disable markup and mentions."""
    inert = (
        re.sub(r"\s+", " ", text[:MAX_SLACK_PART_CHARS]).replace("`", "'").replace("@", "@\u200b")
    )
    return f"`{escape(inert, quote=False)}`"


def pagerduty(incident: Incident, news: News, link: str, routing_key: str) -> Json:
    """Build an event of PagerDuty's Events API, version 2. A repeated trigger updates the alert."""
    action = {"resolved": "resolve", "acknowledged": "acknowledge"}.get(news, "trigger")
    event = {"routing_key": routing_key, "event_action": action, "dedup_key": incident.id}
    payload = {
        "summary": incident.title[:MAX_PAGERDUTY_CHARS],
        "source": _pairs(incident.labels)[:MAX_PAGERDUTY_CHARS] or incident.alarms[0].stream,
        "severity": incident.severity,
        "timestamp": incident.onset_time,
        "custom_details": {"details": _details(incident)},
    }
    trigger = {"payload": payload, "client": "Henka", "links": [{"href": link, "text": "Henka"}]}
    return event | trigger if action == "trigger" else event


def alert_labels(incident: Incident, group_by: Iterable[str]) -> dict[str, str]:
    """Build an alert's identity. Of its streams' labels, only its group's are sure to last."""
    shared = {name: incident.labels[name] for name in group_by if name in incident.labels}
    own = {"alertname": "HenkaIncident", "incident": incident.id, "severity": incident.severity}
    escalation = {"escalation": str(incident.escalations)} if incident.escalations else {}
    return prefixed_labels(shared) | own | escalation


def alert_annotations(incident: Incident, link: str) -> dict[str, str]:
    return {"summary": incident.title, "description": "\n".join(_details(incident)), "link": link}


def prefixed_labels(labels: Mapping[str, str]) -> dict[str, str]:
    """Make a stream's labels valid for Prometheus, and unable to override one such as severity.

    If several names become the same, each that had to change ends in a hash of its own text.
    """
    plain = {name: re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_") for name in labels}
    uses = Counter(plain.values())
    for name, valid in plain.items():
        if uses[valid] > 1 and valid != name:
            plain[name] = f"{valid}_{blake2b(name.encode(), digest_size=4).hexdigest()}".lstrip("_")
    return {f"label_{plain[name]}": text for name, text in labels.items()}


def _details(incident: Incident) -> list[str]:
    """List what a woken person wants beside the title."""
    suspects = ", ".join(f"{e.label}={e.value}" for e in incident.suspects[:QUOTED_SUSPECTS])
    shared = f", all with {_pairs(incident.labels)}" if incident.labels else ""
    lines = [counted(incident.stream_count, "stream") + shared] * (incident.stream_count > 1)
    lines += [f"Suspects: {suspects}"] * bool(suspects and incident.stream_count > 1)
    lines += [f"Marker: {each.text}" for each in incident.markers[:1]]
    lines += [f"{each.stream}: {each.summary}" for each in incident.alarms[:QUOTED_ALARMS]]
    return [line[:MAX_PAGERDUTY_CHARS] for line in lines]


def _pairs(labels: Mapping[str, str]) -> str:
    return ", ".join(f"{name}={text}" for name, text in labels.items())
