"""Routes that accept observations. They serialise their own replies, which is faster."""

from collections import Counter
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from pydantic_core import to_json
from starlette.routing import Route

from henka.api import metrics
from henka.api.bodies import (
    ManyObservations,
    Observations,
    StreamObservations,
    UncheckedObservations,
    documented_body,
    json_bytes,
    parse_body,
    read_body,
)
from henka.api.parameters import NAME_PARAMETER, name_in
from henka.api.problems import Problem, error_responses, problem_of, problem_response
from henka.api.services import services
from henka.ingest.bulk import apply_all
from henka.ingest.posts import Post
from henka.ingest.writer import Receipt
from henka.schema.alarms import Alarm
from henka.schema.batch import MAX_CELLS
from henka.schema.errors import InvalidInputError
from henka.schema.streams import StreamView

router = APIRouter(
    tags=["Observations"],
    responses=error_responses(400, 408, 413, 415, 422),
)


_ONE_STREAM_PATH = "/v1/streams/{name}/observations"


class Applied(BaseModel):
    accepted: int = Field(description="Observations applied.")
    duplicates: int = Field(description="Leading observations that the stream already held.")
    alarms: list[Alarm] = Field(
        description="The alarms and revisions that these observations led to, duplicates included."
    )


class StreamReceipt(Applied, title="Receipt"):
    stream: StreamView


class Success(Applied):
    name: str
    status: int = Field(description="200.")
    count: int = Field(description="The stream's observations so far.")


class Failure(Problem):
    name: str | None = Field(description="Null if the entry has none.")


class Results(BaseModel):
    failed: int
    results: list[Success | Failure] = Field(description="In the order of the request.")


@router.post(
    _ONE_STREAM_PATH,
    response_model=StreamReceipt,
    responses=error_responses(409),
    openapi_extra=documented_body(Observations) | {"parameters": [NAME_PARAMETER]},
)
async def post_observations(request: Request) -> Response:
    """Apply observations, all or none, creating the stream if it is new.

    The answer comes after the commit. A retry is harmless if it has `start_index` or timestamps.
    """
    request.scope["route"] = FAST_ROUTE  # metrics need this, and only FastAPI's routes set it
    name = name_in(request)
    receipt = await services(request).writer.apply(read_body(request, Observations).to_post(name))
    metrics.count_receipts([receipt])
    return _json(
        {
            "accepted": receipt.accepted,
            "duplicates": receipt.duplicates,
            "alarms": receipt.alarms,
            "stream": receipt.stream,
        }
    )


# The FastAPI route above only documents the endpoint. This plain Starlette route serves it, without
# FastAPI's overhead on each request.
FAST_ROUTE = Route(_ONE_STREAM_PATH, post_observations, methods=["POST"])


@router.post(
    "/v1/observations",
    response_model=Results,
    responses={207: {"model": Results, "description": "Some entries failed."}},
    openapi_extra=documented_body(ManyObservations),
)
async def post_to_many(request: Request) -> Response:
    """Post to many streams. Each entry is applied whole or not at all, whatever the others do."""
    names, posts = _parse_posts(json_bytes(request))
    valid = [post for post in posts if isinstance(post, Post)]
    applied = iter(await apply_all(services(request).writer, valid))
    outcomes = [next(applied) if isinstance(post, Post) else post for post in posts]
    receipts = [each for each in outcomes if isinstance(each, Receipt)]
    metrics.count_receipts(receipts)
    results = list(map(_entry_result, names, outcomes))
    if not receipts and all(result["status"] == 503 for result in results):
        return problem_response(Problem(**results[0]))
    failed = len(results) - len(receipts)
    return _json({"failed": failed, "results": results}, 207 if failed else 200)


def _parse_posts(text: bytes) -> tuple[list[str | None], list[Post | Exception]]:
    """Parse a request to many streams. Return each entry's name, and its post or its error."""
    entries: list[Any]
    try:
        entries = parse_body(ManyObservations, text).streams
    except RequestValidationError:
        entries = parse_body(UncheckedObservations, text).streams
    names = list(map(_name_of, entries))
    if len(set(names)) < len(names):
        for name, times in Counter(filter(None, names)).most_common(1):
            if times > 1:
                raise InvalidInputError("streams", f"has {name} twice; give it one entry")
    entries = [_validated_entry(entry) for entry in entries]
    if sum(each.max_cells() for each in entries if type(each) is StreamObservations) > MAX_CELLS:
        reason = f"has over {MAX_CELLS:,} values, with absent channels counted; split the request"
        raise InvalidInputError("streams", reason)
    return names, list(map(_post_or_error, entries))


def _name_of(entry: Any) -> str | None:
    """Return an entry's stream name, if it has one, even if the entry is invalid."""
    if type(entry) is StreamObservations:
        return entry.name
    name = entry.get("name") if isinstance(entry, dict) else None
    return name[:201] if isinstance(name, str) else None


def _validated_entry(entry: Any) -> StreamObservations | Exception:
    try:
        return (
            entry
            if type(entry) is StreamObservations
            else parse_body(StreamObservations, to_json(entry))
        )
    except RequestValidationError as error:
        return error


def _post_or_error(entry: StreamObservations | Exception) -> Post | Exception:
    try:
        return entry if isinstance(entry, Exception) else entry.to_post(entry.name)
    except InvalidInputError as error:
        return error


def _entry_result(name: str | None, outcome: Receipt | Exception) -> dict[str, Any]:
    if isinstance(outcome, Exception):
        return {"name": name, **problem_of(outcome).model_dump(exclude_unset=True)}
    return {
        "name": name,
        "status": 200,
        "accepted": outcome.accepted,
        "duplicates": outcome.duplicates,
        "count": outcome.progress.count,
        "alarms": outcome.alarms,
    }


def _json(content: object, status: int = 200) -> Response:
    return Response(to_json(content), status, media_type="application/json")
