"""Decides what a receiver is told of an incident's revision, given what it has been told before."""

from datetime import UTC, datetime
from typing import Self

from pydantic import BaseModel

from henka.delivery.endpoints import Endpoint
from henka.delivery.payloads import Json, News
from henka.schema.incidents import Incident

# Alertmanager forgets its alerts in a restart, and ends those that are not sent again.
RESEND_SECONDS, ALERT_SECONDS, RESEND_ENDED_SECONDS = 60.0, 600.0, 300.0


class Alert(BaseModel, frozen=True):
    """An alert as Alertmanager has it. Its times are the server's, since the data's may be old."""

    labels: dict[str, str]
    annotations: dict[str, str]
    started: float
    ended: float | None = None

    def ended_at(self, now: float) -> Self:
        return self.model_copy(update={"ended": self.ended or now})

    def to_json(self, now: float) -> Json:
        return {
            "labels": self.labels,
            "annotations": self.annotations,
            "startsAt": datetime.fromtimestamp(self.started, UTC),
            "endsAt": datetime.fromtimestamp(self.ended or now + ALERT_SECONDS, UTC),
            "generatorURL": self.annotations["link"],
        }


class Announcement(BaseModel, frozen=True):
    """What a receiver knows of an incident."""

    revision: int
    escalations: int
    acknowledged: bool
    is_resolved: bool
    alerts: tuple[Alert, ...] = ()  # for Alertmanager: any that has just ended, then the latest


def news_for(endpoint: Endpoint, incident: Incident, known: Announcement | None) -> News | None:
    """Name what a revision tells a receiver, if anything.

    A receiver hears of a resolution exactly if it has heard of the opening.
    """
    if known is None:
        is_due = incident.status == "open" and not (incident.silenced or incident.acknowledged)
        return "opened" if is_due and endpoint.wants_incident(incident) else None
    if known.is_resolved or incident.revision <= known.revision:
        return None
    if incident.status == "resolved":
        return "resolved"
    if incident.escalations > known.escalations and not incident.silenced:
        return "worse"
    if incident.acknowledged and not known.acknowledged:
        return "acknowledged"
    # Alertmanager takes a new title without paging again.
    is_wanted = endpoint.format == "alertmanager" or (endpoint.revisions and not incident.silenced)
    return "revised" if is_wanted else None


def alerts_after(known: Announcement | None, news: News, latest: Alert) -> tuple[Alert, ...]:
    """Give an incident's alerts after some news. Only a new identity makes Alertmanager page."""
    if known is None or not known.alerts:
        return (latest.ended_at(latest.started) if news == "resolved" else latest,)
    last = known.alerts[-1]
    if news == "worse":
        return last.ended_at(latest.started), latest
    last = last.model_copy(update={"annotations": latest.annotations})
    return (last.ended_at(latest.started) if news == "resolved" else last,)
