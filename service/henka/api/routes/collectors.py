"""The routes for collectors: Prometheus remote write, OTLP and InfluxDB's line protocol.

A sender resends a request after a 503, and never after a 400. So an outage gets a 503, and bad data
is reported only after all the good data in the request has been stored. So is a stream on which
Henka has a fault, or it would hold up all the others for ever.
"""

from email.message import Message
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Request, Response
from google.protobuf import json_format
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import (
    ExportMetricsServiceResponse,
)

from henka import __version__
from henka.api.admission import BODY_KEY, count_decompressed
from henka.api.decoding import decompressed_body, run_job
from henka.api.problems import OTLP_PATH, PROTOBUF, error_responses, problem, problem_response
from henka.api.services import services
from henka.collectors import lines, otlp, remote_write
from henka.ingest.threads import SHORT, in_thread
from henka.schema.errors import InvalidInputError

INLINE_BYTES = 2**19  # a longer remote write takes over a millisecond, and is scanned in a thread
JSON = "application/json"
Backfill = Annotated[bool, Query(description="Record alarms, but page nobody.")]
Bucket = Annotated[str, Query(max_length=200, description="It becomes the label `bucket`.")]
Precision = Annotated[str, Query(description="The unit of times: ns, us, ms, s, m or h.")]

router = APIRouter(tags=["Collectors"], responses=error_responses(400, 408, 413, 415, 422))


def _bodies(*media_types: str) -> dict[str, Any]:
    content = {each: {"schema": {"type": "string", "format": "binary"}} for each in media_types}
    return {"requestBody": {"required": True, "content": content}}


_NO_CONTENT: dict[str, Any] = {"status_code": 204, "response_class": Response}


@router.post("/api/v1/write", name="remote_write", openapi_extra=_bodies(PROTOBUF), **_NO_CONTENT)
async def write_remotely(request: Request, backfill: Backfill = False) -> Response:
    """Prometheus remote write 1.0 and 2.0. Each series becomes a stream, as the rules say."""
    is_v2, body = _is_version_2(request), request.scope[BODY_KEY]
    count_decompressed(request.scope, size := remote_write.decompressed_size(body))
    if size > INLINE_BYTES:
        scanned = await in_thread(SHORT, remote_write.scanned, body, is_v2)
    else:
        scanned = remote_write.scanned(body, is_v2)
    decoded = scanned.decoded() if scanned.is_quick else await in_thread(SHORT, scanned.decoded)
    describe = remote_write.describe_v2 if is_v2 else remote_write.describe_v1
    report = await services(request).receiver.receive(decoded, describe, backfill)
    refused_samples = report.refused - report.refused_histograms - len(decoded.faults)
    written = {
        "Samples": len(decoded.rows) - refused_samples,
        "Histograms": len(decoded.histograms) - report.refused_histograms,
        "Exemplars": 0,
    }
    headers = {f"X-Prometheus-Remote-Write-{k}-Written": str(max(n, 0)) for k, n in written.items()}
    if report.refusals:
        return problem_response(problem(400, report.detail), headers)
    return Response(status_code=204, headers=headers)


@router.post(OTLP_PATH, response_class=Response, openapi_extra=_bodies(PROTOBUF, JSON))
async def export_metrics(request: Request, backfill: Backfill = False) -> Response:
    """OTLP over HTTP. The answer has the request's type, and counts the refused points."""
    media_type = _content_type(request, "").get_content_type()
    if media_type not in (PROTOBUF, JSON):
        raise HTTPException(415, f"send {PROTOBUF} or {JSON}")
    body, is_json = decompressed_body(request), media_type == JSON
    decoded = next(await run_job(request, len(body), otlp.decode_metrics, body, is_json))
    report = await services(request).receiver.receive(decoded, otlp.describe, backfill)
    answer = ExportMetricsServiceResponse()
    if report.refusals:
        answer.partial_success.rejected_data_points = report.refused
        answer.partial_success.error_message = report.detail
    content = (
        json_format.MessageToJson(answer, indent=None) if is_json else answer.SerializeToString()
    )
    return Response(content, media_type=media_type)


@router.post("/api/v2/write", openapi_extra=_bodies("text/plain"), **_NO_CONTENT)
async def write_lines(
    request: Request, bucket: Bucket = "", precision: Precision = "ns", backfill: Backfill = False
) -> None:
    """InfluxDB's line protocol, as its version 2 takes it. Each numeric field becomes a stream."""
    if (precision := precision or "ns") not in lines.NANOSECONDS:
        raise InvalidInputError("precision", "must be ns, us, ms, s, m or h")
    body = decompressed_body(request)
    decoded = next(await run_job(request, len(body), lines.decode_lines, body, bucket, precision))
    report = await services(request).receiver.receive(decoded, lines.describe, backfill)
    if report.refusals:
        raise HTTPException(400, f"partial write: {report.detail}")


@router.post("/write", openapi_extra=_bodies("text/plain"), **_NO_CONTENT)
async def write_lines_v1(
    request: Request, db: Bucket = "", precision: Precision = "ns", backfill: Backfill = False
) -> None:
    """InfluxDB's line protocol, as its version 1 takes it."""
    await write_lines(request, db, precision, backfill)


@router.api_route("/query", methods=["GET", "POST"], include_in_schema=False)
async def create_database(request: Request) -> dict[str, Any]:
    """Agree to CREATE DATABASE, which clients of InfluxDB 1 send before they write."""
    asked = request.scope["query_string"] + b"&" + request.scope[BODY_KEY][:1000]
    if b"q=create+database" not in asked.lower().replace(b"%20", b"+").replace(b" ", b"+"):
        raise HTTPException(400, "Henka takes InfluxDB's writes, but not its queries")
    return {"results": [{"statement_id": 0}]}


@router.api_route("/ping", methods=["GET", "HEAD"], include_in_schema=False)
async def ping() -> Response:
    """Answer the check that InfluxDB's clients make of a server."""
    return Response(status_code=204, headers={"X-Influxdb-Version": f"henka-{__version__}"})


def _content_type(request: Request, default: str) -> Message:
    header = Message()
    header["Content-Type"] = request.headers.get("content-type", default)
    return header


def _is_version_2(request: Request) -> bool:
    """Tell remote write's versions apart, and refuse any other message or compression."""
    header, (first, second) = _content_type(request, PROTOBUF), remote_write.MESSAGES
    message = header.get_param("proto", first)
    if header.get_content_type() != PROTOBUF or message not in (first, second):
        raise HTTPException(415, f"send {PROTOBUF};proto={first} or {second}")
    if request.headers.get("content-encoding", "snappy").lower() != "snappy":
        raise HTTPException(415, "send the body with Content-Encoding: snappy")
    return message == second
