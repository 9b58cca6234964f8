"""The operations on incidents, markers and silences, as generators that do no I/O."""

import secrets
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any, Literal
from urllib.parse import quote

from henka.client.operations import Moment, Operations, time_text
from henka.client.steps import Steps
from henka.formats.alarms import read_alarm
from henka.schema.alarms import Alarm, Severity
from henka.schema.durations import EXAMPLES, seconds_in
from henka.schema.incidents import Incident, Marker, Silence, Status
from henka.schema.names import label_pairs


class Verdicts:
    def __init__(self, operations: Operations) -> None:
        self._server, self._list = operations.server, operations.list_pages

    def incidents(
        self,
        status: Status | None,
        stream: str,
        span: tuple[Moment, Moment],
        labels: Mapping[str, str] | None,
        severity: Severity,
        limit: int | None,
    ) -> Steps[list[Incident]]:
        filters = _filters(span, labels) | {"stream": stream, "severity": severity}
        filters |= {"status": status} if status else {}
        return list(
            map(Incident.model_validate, (yield from self._list("incidents", filters, limit)))
        )

    def incident(self, incident_id: str) -> Steps[Incident]:
        reply = yield from self._server.call("GET", f"/v1/incidents/{_escaped(incident_id)}")
        return Incident.model_validate(reply.body)

    def alarms_of(self, incident_id: str) -> Steps[list[Alarm]]:
        pages = self._list(f"incidents/{_escaped(incident_id)}/alarms", {})
        return list(map(read_alarm, (yield from pages)))

    def rule(self, verdict: Literal["acknowledge", "resolve"], incident_id: str) -> Steps[Incident]:
        path = f"/v1/incidents/{_escaped(incident_id)}/{verdict}"
        return Incident.model_validate((yield from self._server.call("POST", path)).body)

    def expect(self, alarm_id: str, expected: bool) -> Steps[None]:
        path = f"/v1/alarms/{_escaped(alarm_id)}/expected"
        yield from self._server.call("POST" if expected else "DELETE", path)

    def mark(self, text: str, time: Moment, labels: Mapping[str, str] | None) -> Steps[Marker]:
        body = {"text": text, "time": _time(time), "labels": dict(labels or {})}
        return Marker.model_validate((yield from self._add("markers", body)))

    def markers(
        self, span: tuple[Moment, Moment], labels: Mapping[str, str] | None
    ) -> Steps[list[Marker]]:
        pages = self._list("markers", _filters(span, labels))
        return list(map(Marker.model_validate, (yield from pages)))

    def silence(
        self, match: str, duration: str | None, starts: Moment, ends: Moment, comment: str
    ) -> Steps[Silence]:
        if (duration is None) == (ends is None):
            raise ValueError("a silence needs either a duration or an end")
        if duration is not None:
            if not seconds_in(duration):
                raise ValueError(f"the duration must be one {EXAMPLES}")
            ends = _datetime(starts) + timedelta(seconds=seconds_in(duration))
        body = {"match": match, "starts": _time(starts), "ends": _time(ends), "comment": comment}
        return Silence.model_validate((yield from self._add("silences", body)))

    def silences(self) -> Steps[list[Silence]]:
        reply = yield from self._server.call("GET", "/v1/silences")
        return list(map(Silence.model_validate, reply.body["silences"]))

    def unsilence(self, silence_id: str) -> Steps[None]:
        yield from self._server.call("DELETE", f"/v1/silences/{_escaped(silence_id)}")

    def _add(self, what: str, body: dict[str, Any]) -> Steps[Any]:
        """Post something new, with a key that makes a retry harmless."""
        keyed = body | {"key": secrets.token_hex(8)}
        return (yield from self._server.call("POST", f"/v1/{what}", json=keyed)).body


def _filters(span: tuple[Moment, Moment], labels: Mapping[str, str] | None) -> dict[str, Any]:
    since, until = map(time_text, span)
    return {"since": since, "until": until, "label": sorted(label_pairs(labels or {}))}


def _time(moment: Moment) -> str | float | None:
    return time_text(moment) if isinstance(moment, datetime) else moment


def _datetime(moment: Moment) -> datetime:
    if moment is None:
        return datetime.now(UTC)
    if isinstance(moment, str):
        return datetime.fromisoformat(moment.upper())
    return moment if isinstance(moment, datetime) else datetime.fromtimestamp(moment, UTC)


def _escaped(identifier: str) -> str:
    return quote(identifier, safe="")
