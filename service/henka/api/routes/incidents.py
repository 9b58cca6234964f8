"""Routes for incidents, and for what people say about them: verdicts, markers and silences."""

import secrets
from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response

from henka.api.bodies import documented_body
from henka.api.decoding import read_body
from henka.api.incident_bodies import NewMarker, NewSilence
from henka.api.parameters import (
    KNOWN_PARAMETERS,
    LISTING,
    Labels,
    LeastSeverity,
    Limit,
    Moment,
    PageStart,
    Pattern,
    checked_labels,
    span_in,
)
from henka.api.problems import error_responses
from henka.api.replies import json_reply
from henka.api.services import services
from henka.delivery.filters import IncidentFilter
from henka.delivery.incidents import IncidentPage, MarkerPage, MemberPage
from henka.delivery.silences import SilencePage
from henka.formats.incidents import VerdictRecord
from henka.ingest.without_rows import Expectation
from henka.schema.incidents import Incident, Marker, Silence, Status
from henka.schema.names import Glob

Id = Annotated[str, Path(alias="id", max_length=200)]

router = APIRouter(
    tags=["Incidents"], dependencies=KNOWN_PARAMETERS, responses=error_responses(422, 503)
)
_NOT_FOUND, _BAD_BODY = error_responses(404), error_responses(400, 413, 415)


@router.get("/v1/incidents", response_model=IncidentPage, dependencies=LISTING)
async def list_incidents(
    request: Request,
    *,
    status: Status | None = None,
    stream: Pattern = "*",
    since: Moment = "",
    until: Moment = "",
    label: Labels = None,
    severity: LeastSeverity = "info",
    after: PageStart = "",
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> Response:
    """Each incident once, as last revised, newest first.

    `opened_time` must be from `since` to just before `until`, and one of its listed alarms must
    have the `stream` and every `label`.
    """
    labels = checked_labels(label)
    query = IncidentFilter(Glob(stream), *span_in(since, until), labels, severity, status)
    return await json_reply(await services(request).incidents.page(query, after, limit))


@router.get("/v1/incidents/{id}", responses=_NOT_FOUND)
async def get_incident(request: Request, incident_id: Id) -> Incident:
    return await services(request).incidents.get(incident_id)


@router.get(
    "/v1/incidents/{id}/alarms",
    response_model=MemberPage,
    dependencies=LISTING,
    responses=_NOT_FOUND,
)
async def list_incident_alarms(
    request: Request,
    incident_id: Id,
    after: PageStart = "",
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> Response:
    """All its alarms, in the order in which they joined."""
    return await json_reply(await services(request).incidents.alarms(incident_id, after, limit))


@router.post("/v1/incidents/{id}/acknowledge", responses=_NOT_FOUND)
async def acknowledge_incident(request: Request, incident_id: Id) -> Incident:
    """A person has it. An incident that is resolved stays as it is."""
    return await services(request).incidents.rule("acknowledge", incident_id)


@router.post("/v1/incidents/{id}/resolve", responses=_NOT_FOUND)
async def resolve_incident(request: Request, incident_id: Id) -> Incident:
    """A person ends it. An incident that is resolved stays as it is."""
    return await services(request).incidents.rule("resolve", incident_id)


@router.post(
    "/v1/alarms/{id}/expected", status_code=204, response_class=Response, responses=_NOT_FOUND
)
async def expect_alarm(request: Request, alarm_id: Id) -> None:
    """This is normal here: its like on this stream is `info` from now on."""
    await _set_expected(request, alarm_id, is_expected=True)
    await services(request).incidents.tell(VerdictRecord(verdict="expect", subject=alarm_id))


@router.delete(
    "/v1/alarms/{id}/expected", status_code=204, response_class=Response, responses=_NOT_FOUND
)
async def unexpect_alarm(request: Request, alarm_id: Id) -> None:
    await _set_expected(request, alarm_id, is_expected=False)


async def _set_expected(request: Request, alarm_id: str, is_expected: bool) -> None:
    here = services(request)
    alarm = await here.feed.alarm(alarm_id)
    await here.writer.apply(Expectation(alarm.stream or "", alarm, is_expected))


@router.post(
    "/v1/markers", status_code=201, responses=_BAD_BODY, openapi_extra=documented_body(NewMarker)
)
async def add_marker(request: Request) -> Marker:
    """Record a deploy or another event. Incidents that begin soon after it will name it."""
    body = await read_body(request, NewMarker)
    marker = body.to_marker(f"m{body.key or secrets.token_hex(8)}", datetime.now(UTC))
    return await services(request).incidents.mark(marker)


@router.get("/v1/markers", response_model=MarkerPage, dependencies=LISTING)
async def list_markers(
    request: Request,
    *,
    since: Moment = "",
    until: Moment = "",
    label: Labels = None,
    after: PageStart = "",
    limit: Limit = 100,
) -> Response:
    """Markers, the last recorded first."""
    query = IncidentFilter(Glob("*"), *span_in(since, until), checked_labels(label))
    return await json_reply(await services(request).incidents.markers(query, after, limit))


@router.post(
    "/v1/silences", status_code=201, responses=_BAD_BODY, openapi_extra=documented_body(NewSilence)
)
async def add_silence(request: Request) -> Silence:
    """Page nobody for the matching streams. Their alarms and incidents are recorded as ever."""
    body = await read_body(request, NewSilence)
    silence = body.to_silence(f"s{body.key or secrets.token_hex(8)}", datetime.now(UTC))
    await services(request).silences.add(silence)
    return silence


@router.get("/v1/silences")
async def list_silences(request: Request) -> SilencePage:
    """Silences in order of their start: planned, in force, or ended within about a week."""
    return SilencePage(silences=await services(request).silences.all(), next=None)


@router.delete("/v1/silences/{id}", status_code=204, response_class=Response, responses=_NOT_FOUND)
async def delete_silence(request: Request, silence_id: Id) -> None:
    await services(request).silences.delete(silence_id)
