"""Prometheus remote write 1.0.

Prometheus resends a request for ever after a 5xx, and never after a 4xx. So an outage gets 503,
and bad data gets 400 once all the good data beside it is stored.
"""

from email.message import Message
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request, Response

from henka.api import metrics
from henka.api.admission import BODY
from henka.api.problems import documented
from henka.api.services import services
from henka.ingest.bulk import apply_all
from henka.ingest.writer import Receipt
from henka.schema.errors import BusyError
from henka.series.intakes import intakes_of
from henka.store.protocol import StoreError

MEDIA_TYPE, MESSAGE = "application/x-protobuf", "prometheus.WriteRequest"
LATE = (
    "samples came after later ones or at another's time, or after their row had closed, "
    "or from a second series for one channel"
)
_BODY = {
    "required": True,
    "content": {MEDIA_TYPE: {"schema": {"type": "string", "format": "binary"}}},
}

router = APIRouter(tags=["Observations"], responses=documented(400, 408, 413, 415, 422))


@router.post(
    "/api/v1/write", status_code=204, response_class=Response, openapi_extra={"requestBody": _BODY}
)
async def remote_write(
    request: Request,
    backfill: Annotated[bool, Query(description="Record alarms, but page nobody.")] = False,
) -> None:
    """Prometheus remote write 1.0. Each series becomes a stream, unless a rule says otherwise."""
    _check_headers(request)
    here = services(request)
    reading = here.write_reader.read(request.scope[BODY])
    intakes = intakes_of(reading.series, backfill)
    receipts, outage = [], None
    for intake, outcome in zip(intakes, await apply_all(here.writer, intakes), strict=True):
        if isinstance(outcome, Receipt):
            receipts.append(outcome)
            if outcome.late:
                reading.refuse(outcome.late, f"{intake.name}: {LATE}", "late")
        elif isinstance(outcome, StoreError | BusyError):
            outage = outcome
        else:
            reading.refuse(intake.size, f"{intake.name}: {outcome}")
    metrics.count_receipts(receipts)
    if outage:
        raise outage
    for reason, count in reading.skipped.items():
        metrics.SKIPPED_SAMPLES.labels(reason).inc(count)
    if complaints := list(dict.fromkeys(reading.complaints)):
        more = f"; and {len(complaints) - 3:,} more" if len(complaints) > 3 else ""
        raise HTTPException(400, f"{'; '.join(complaints[:3])}{more}. The rest is stored.")


def _check_headers(request: Request) -> None:
    """A 2.0 body can pass for an empty 1.0 one. This 415 makes its sender fall back."""
    header = Message()
    header["Content-Type"] = request.headers.get("content-type", MEDIA_TYPE)
    if (header.get_content_type(), header.get_param("proto", MESSAGE)) != (MEDIA_TYPE, MESSAGE):
        raise HTTPException(415, f"send remote write 1.0: {MEDIA_TYPE};proto={MESSAGE}")
    if request.headers.get("content-encoding", "snappy").lower() != "snappy":
        raise HTTPException(415, "send the body with Content-Encoding: snappy")
