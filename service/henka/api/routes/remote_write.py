"""The route for Prometheus remote write 1.0.

Prometheus resends a request indefinitely after a 5xx, and never after a 4xx. So an outage gets a
503, and bad data gets a 400 only after all the good data in the request has been stored. So does a
stream on which Henka has a fault, or it would hold up all the others for ever.
"""

from email.message import Message
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request, Response

from henka.api import metrics
from henka.api.admission import BODY_KEY, count_as
from henka.api.decoding import INLINE_PROTOBUF_BYTES, decoded
from henka.api.offload.write_jobs import decode_series, decompressed_size
from henka.api.problems import ProblemError, error_responses, problem_of
from henka.api.protocols.write_requests import Tally
from henka.api.services import services
from henka.ingest.bulk import REFUSALS, apply_all
from henka.ingest.writer import Receipt, Writer
from henka.schema.errors import BusyError
from henka.series.intakes import intakes_of
from henka.series.joining import Joined
from henka.series.samples import Samples, StaleMarker
from henka.store.protocol import StoreError, StoreUnavailableError
from henka.turns import in_turns

MEDIA_TYPE, MESSAGE = "application/x-protobuf", "prometheus.WriteRequest"
PART_STREAMS = 2500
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
    body = request.scope[BODY_KEY]
    count_as(request.scope, size := decompressed_size(body))
    series = await decoded(request, decode_series, body, size > INLINE_PROTOBUF_BYTES)
    tally = Tally()
    intakes = await intakes_of(here.write_reader.read(series, tally), backfill)
    markers = [StaleMarker(name, time) for name, time in tally.ended.items()]
    while intakes:  # a part at a time, so that their data and receipts are not all held at once
        part, intakes[:PART_STREAMS] = intakes[:PART_STREAMS], []
        await _store(here.writer, part, tally)
    for outcome in await apply_all(here.writer, markers) if markers else ():
        if isinstance(outcome, StoreError | BusyError):
            tally.outage = problem_of(outcome)
    if tally.outage:
        raise ProblemError(tally.outage)
    for reason, count in tally.skipped.items():
        metrics.SKIPPED_SAMPLES.labels(reason).inc(count)
    if reasons := list(dict.fromkeys(tally.reasons)):
        more = f"; and {len(reasons) - 3:,} more" if len(reasons) > 3 else ""
        raise HTTPException(400, f"{'; '.join(reasons[:3])}{more}. The rest is stored.")


async def _store(writer: Writer, intakes: list[Samples | Joined], tally: Tally) -> None:
    """Apply intakes, and tally what was not stored. Raise if the store is unavailable."""
    outcomes = await apply_all(writer, intakes)
    metrics.count_receipts(each for each in outcomes if isinstance(each, Receipt))
    async for intake, outcome in in_turns(zip(intakes, outcomes, strict=True)):
        if isinstance(outcome, Receipt):
            if outcome.late:
                tally.refuse(outcome.late, f"{intake.name}: {LATE_REASON}", "late")
        elif isinstance(outcome, StoreError | BusyError):
            tally.outage = problem_of(outcome)
        else:
            reason = "invalid" if isinstance(outcome, REFUSALS) else "fault"
            tally.refuse(intake.size, f"{intake.name}: {problem_of(outcome).detail}", reason)
    if tally.outage and any(isinstance(each, StoreUnavailableError) for each in outcomes):
        raise ProblemError(tally.outage)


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
