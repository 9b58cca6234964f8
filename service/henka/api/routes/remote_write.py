"""The route for Prometheus remote write 1.0.

Prometheus resends a request indefinitely after a 5xx, and never after a 4xx. So an outage gets a
503, and bad data gets a 400 only after all the good data in the request has been stored.
"""

from email.message import Message
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request, Response

from henka.api import metrics
from henka.api.admission import BODY_KEY
from henka.api.problems import error_responses
from henka.api.services import services
from henka.ingest.bulk import apply_all
from henka.ingest.writer import Receipt
from henka.schema.errors import BusyError
from henka.series.intakes import intakes_of
from henka.series.samples import StaleMarker
from henka.store.protocol import StoreError

MEDIA_TYPE, MESSAGE = "application/x-protobuf", "prometheus.WriteRequest"
LATE_REASON = (
    "samples came after later ones or at another's time, or after their row had closed, "
    "or from a second series for one channel"
)
_OPENAPI_BODY = {
    "required": True,
    "content": {MEDIA_TYPE: {"schema": {"type": "string", "format": "binary"}}},
}

router = APIRouter(tags=["Observations"], responses=error_responses(400, 408, 413, 415, 422))


@router.post(
    "/api/v1/write",
    status_code=204,
    response_class=Response,
    openapi_extra={"requestBody": _OPENAPI_BODY},
)
async def remote_write(
    request: Request,
    backfill: Annotated[bool, Query(description="Record alarms, but page nobody.")] = False,
) -> None:
    """Prometheus remote write 1.0. Each series becomes a stream, unless a rule says otherwise."""
    _check_headers(request)
    here = services(request)
    parsed = here.write_reader.read(request.scope[BODY_KEY])
    intakes = intakes_of(parsed.series, backfill)
    receipts, outage = [], None
    for intake, outcome in zip(intakes, await apply_all(here.writer, intakes), strict=True):
        if isinstance(outcome, Receipt):
            receipts.append(outcome)
            if outcome.late:
                parsed.refuse(outcome.late, f"{intake.name}: {LATE_REASON}", "late")
        elif isinstance(outcome, StoreError | BusyError):
            outage = outcome
        else:
            parsed.refuse(intake.size, f"{intake.name}: {outcome}")
    markers = [StaleMarker(name, time) for name, time in parsed.ended.items()]
    for outcome in await apply_all(here.writer, markers) if markers else ():
        outage = outcome if isinstance(outcome, StoreError | BusyError) else outage
    metrics.count_receipts(receipts)
    if outage:
        raise outage
    for reason, count in parsed.skipped.items():
        metrics.SKIPPED_SAMPLES.labels(reason).inc(count)
    if reasons := list(dict.fromkeys(parsed.reasons)):
        more = f"; and {len(reasons) - 3:,} more" if len(reasons) > 3 else ""
        raise HTTPException(400, f"{'; '.join(reasons[:3])}{more}. The rest is stored.")


def _check_headers(request: Request) -> None:
    """Refuse anything but Snappy-compressed remote write 1.0.

    A 2.0 body could be parsed as an empty 1.0 one. The 415 makes its sender fall back to 1.0.
    """
    header = Message()
    header["Content-Type"] = request.headers.get("content-type", MEDIA_TYPE)
    if (header.get_content_type(), header.get_param("proto", MESSAGE)) != (MEDIA_TYPE, MESSAGE):
        raise HTTPException(415, f"send remote write 1.0: {MEDIA_TYPE};proto={MESSAGE}")
    if request.headers.get("content-encoding", "snappy").lower() != "snappy":
        raise HTTPException(415, "send the body with Content-Encoding: snappy")
