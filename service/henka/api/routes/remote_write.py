"""The route for Prometheus remote write 1.0.

Prometheus resends a request indefinitely after a 5xx, and never after a 4xx. So an outage gets a
503, and bad data gets a 400 only after all the good data in the request has been stored. So does a
stream on which Henka has a fault, or it would hold up all the others for ever.
"""

from collections.abc import Iterable
from email.message import Message
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request, Response

from henka.api import metrics
from henka.api.admission import BODY_KEY, count_as
from henka.api.problems import ProblemError, error_responses, problem_of
from henka.api.protocols.write_bodies import decode_series, decompressed_size
from henka.api.protocols.write_requests import Tally
from henka.api.services import services
from henka.ingest.bulk import REFUSALS, Outcome, write_all
from henka.ingest.receipts import Receipt
from henka.ingest.threads import SHORT, in_thread
from henka.schema.errors import BusyError
from henka.series.intakes import Gathered
from henka.series.samples import StaleMarker
from henka.store.protocol import StoreError
from henka.turns import in_turns

MEDIA_TYPE, MESSAGE = "application/x-protobuf", "prometheus.WriteRequest"
INLINE_BYTES = 2**19  # a longer message takes over a millisecond, and is decoded in a thread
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
    decoded = (
        await in_thread(SHORT, decode_series, body) if size > INLINE_BYTES else decode_series(body)
    )
    tally = Tally()
    gathered = await here.write_reader.read(decoded, backfill, tally)
    written = await write_all(here.writer, gathered.appends, gathered.intake_at)
    metrics.count_written(written)
    _raise_any_outage(written.outcomes.values())
    async for place, outcome in in_turns(written.outcomes.items()):
        _tally_outcome(gathered, place, outcome, tally)
    if markers := [StaleMarker(name, time) for name, time in tally.ended.items()]:
        _raise_any_outage(await here.writer.apply_all(markers))
    for reason, count in tally.skipped.items():
        metrics.SKIPPED_SAMPLES.labels(reason).inc(count)
    if reasons := list(dict.fromkeys(tally.reasons)):
        more = f"; and {len(reasons) - 3:,} more" if len(reasons) > 3 else ""
        raise HTTPException(400, f"{'; '.join(reasons[:3])}{more}. The rest is stored.")


def _raise_any_outage(outcomes: Iterable[Outcome]) -> None:
    if outage := next((e for e in outcomes if isinstance(e, StoreError | BusyError)), None):
        raise ProblemError(problem_of(outage))


def _tally_outcome(gathered: Gathered, place: int, outcome: Outcome, tally: Tally) -> None:
    """Count the samples of one stream that were not stored."""
    name = gathered.appends.names[place]
    if not isinstance(outcome, Receipt):
        reason = "invalid" if isinstance(outcome, REFUSALS) else "fault"
        tally.refuse(
            gathered.intake_at(place).size, f"{name}: {problem_of(outcome).detail}", reason
        )
    elif outcome.late:
        tally.refuse(outcome.late, f"{name}: {LATE_REASON}", "late")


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
