"""Routes that take observations. They write their replies' JSON themselves, to save time."""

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
    parsed,
    read_body,
)
from henka.api.parameters import NAME_PARAMETER, name_in
from henka.api.problems import Problem, answer, documented, problem_of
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
    responses=documented(400, 408, 413, 415, 422),
)


_ONE_STREAM = "/v1/streams/{name}/observations"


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
    _ONE_STREAM,
    response_model=StreamReceipt,
    responses=documented(409),
    openapi_extra=documented_body(Observations) | {"parameters": [NAME_PARAMETER]},
)
async def post_observations(request: Request) -> Response:
    """Apply observations, all or none, creating the stream if it is new.

    The answer comes after the commit. A retry is harmless if it has `start_index` or timestamps.
    """
    request.scope["route"] = SHORTCUT  # for its metrics; only FastAPI's own routes set this
    name = name_in(request)
    receipt = await services(request).writer.apply(read_body(request, Observations).post(name))
    metrics.count_receipts([receipt])
    return _json(
        {
            "accepted": receipt.accepted,
            "duplicates": receipt.duplicates,
            "alarms": receipt.alarms,
            "stream": receipt.stream,
        }
    )


# The route above documents it, and this one serves it, without what FastAPI adds to each request.
SHORTCUT = Route(_ONE_STREAM, post_observations, methods=["POST"])


@router.post(
    "/v1/observations",
    response_model=Results,
    responses={207: {"model": Results, "description": "Some entries failed."}},
    openapi_extra=documented_body(ManyObservations),
)
async def post_to_many(request: Request) -> Response:
    """Post to many streams. Each entry is applied whole or not at all, whatever the others do."""
    names, posts = _posts(json_bytes(request))
    valid = [post for post in posts if isinstance(post, Post)]
    applied = iter(await apply_all(services(request).writer, valid))
    outcomes = [next(applied) if isinstance(post, Post) else post for post in posts]
    receipts = [each for each in outcomes if isinstance(each, Receipt)]
    metrics.count_receipts(receipts)
    results = list(map(_result, names, outcomes))
    if not receipts and all(result["status"] == 503 for result in results):
        return answer(Problem(**results[0]))
    failed = len(results) - len(receipts)
    return _json({"failed": failed, "results": results}, 207 if failed else 200)


def _posts(text: bytes) -> tuple[list[str | None], list[Post | Exception]]:
    entries: list[Any]
    try:
        entries = parsed(ManyObservations, text).streams
    except RequestValidationError:
        entries = parsed(UncheckedObservations, text).streams
    names = list(map(_name_of, entries))
    if len(set(names)) < len(names):
        for name, times in Counter(filter(None, names)).most_common(1):
            if times > 1:
                raise InvalidInputError("streams", f"has {name} twice; give it one entry")
    entries = [_checked(entry) for entry in entries]
    if sum(each.cells() for each in entries if type(each) is StreamObservations) > MAX_CELLS:
        reason = f"has over {MAX_CELLS:,} values, with absent channels counted; split the request"
        raise InvalidInputError("streams", reason)
    return names, list(map(_post, entries))


def _name_of(entry: Any) -> str | None:
    if type(entry) is StreamObservations:
        return entry.name
    name = entry.get("name") if isinstance(entry, dict) else None
    return name[:201] if isinstance(name, str) else None


def _checked(entry: Any) -> StreamObservations | Exception:
    try:
        return (
            entry
            if type(entry) is StreamObservations
            else parsed(StreamObservations, to_json(entry))
        )
    except RequestValidationError as error:
        return error


def _post(entry: StreamObservations | Exception) -> Post | Exception:
    try:
        return entry if isinstance(entry, Exception) else entry.post(entry.name)
    except InvalidInputError as error:
        return error


def _result(name: str | None, outcome: Receipt | Exception) -> dict[str, Any]:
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
