"""Routes that accept observations. They serialise their own replies, which is faster."""

import re
from collections.abc import Sequence
from functools import partial
from itertools import islice
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field
from pydantic_core import to_json
from starlette.routing import Route

from henka.api import metrics
from henka.api.bodies import ManyObservations, Observations, documented_body
from henka.api.decoding import decoded_json
from henka.api.offload.json_jobs import Entry, Posted, decode_post, decode_posts
from henka.api.parameters import NAME_PARAMETER, name_in
from henka.api.problems import Problem, error_responses, problem_of, problem_response
from henka.api.replies import MEDIA_TYPE, json_reply
from henka.api.services import services
from henka.ingest.appends import Appends, read_terms
from henka.ingest.bulk import Written, write_all
from henka.ingest.posts import Post
from henka.ingest.receipts import Receipt
from henka.schema.alarms import Alarm
from henka.schema.batch import Batch
from henka.schema.errors import InvalidInputError
from henka.schema.names import PRODUCER, PRODUCER_HEADER
from henka.schema.observations import unpack_rows
from henka.schema.streams import StreamView
from henka.turns import in_parts, in_turns, take_turn

router = APIRouter(
    tags=["Observations"],
    responses=error_responses(400, 408, 413, 415, 422),
)


PART_ENTRIES = 128  # decoded in one turn
_ONE_STREAM_PATH = "/v1/streams/{name}/observations"
_PRODUCER_KEY = PRODUCER_HEADER.lower().encode()
_PRODUCER_PARAMETER = {
    "name": PRODUCER_HEADER,
    "in": "header",
    "description": "Names the sender, so that no other's untimed values pass for its retry.",
    "schema": {"type": "string", "pattern": PRODUCER},
}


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
    openapi_extra=documented_body(Observations)
    | {"parameters": [NAME_PARAMETER, _PRODUCER_PARAMETER]},
)
async def post_observations(request: Request) -> Response:
    """Apply observations, all or none, creating the stream if it is new.

    The answer comes after the commit. A retry is harmless if it has `start_index` or timestamps.
    """
    request.scope["route"] = FAST_ROUTE  # metrics need this, and only FastAPI's routes set it
    name, producer = name_in(request), _producer_of(request)
    (posted,) = await decoded_json(request, decode_post)
    receipt = await services(request).writer.apply(Post(name, *posted, producer))
    metrics.count_receipts([receipt])
    reply = {
        "accepted": receipt.accepted,
        "duplicates": receipt.duplicates,
        "alarms": receipt.alarms,
        "stream": receipt.stream,
    }
    return (
        await json_reply(reply)
        if receipt.alarms
        else Response(to_json(reply), 200, None, MEDIA_TYPE)
    )


# The FastAPI route above only documents the endpoint. This plain Starlette route serves it, without
# FastAPI's overhead on each request.
FAST_ROUTE = Route(_ONE_STREAM_PATH, post_observations, methods=["POST"])


@router.post(
    "/v1/observations",
    response_model=Results,
    responses={207: {"model": Results, "description": "Some entries failed."}},
    openapi_extra=documented_body(ManyObservations) | {"parameters": [_PRODUCER_PARAMETER]},
)
async def post_to_many(request: Request) -> Response:
    """Post to many streams. Each entry is applied whole or not at all, whatever the others do."""
    producer = _producer_of(request)
    entries: list[Entry] = []
    decoded = await decoded_json(request, partial(decode_posts, producer))
    while part := list(islice(decoded, PART_ENTRIES)):
        entries += part
        await take_turn()
    valid = [each for each in entries if type(each[-1]) is not Problem]
    appends, intake_at = _appends_of(valid), lambda place: _post_of(valid[place], producer)
    await take_turn()
    written = await write_all(services(request).writer, appends, intake_at)
    metrics.count_written(written)
    refused = sum(isinstance(each, Exception) for each in written.outcomes.values())
    results = await _results(appends, written)
    if len(valid) < len(entries):
        others = iter(results)
        results = [
            _entry_result(name, found) if isinstance(found, Problem) else next(others)
            async for name, _, _, found in in_turns(entries)
        ]
    if all(result["status"] == 503 for result in results):
        return problem_response(Problem(**results[0]))
    failed = len(entries) - len(valid) + refused
    return await json_reply({"failed": failed, "results": results}, 207 if failed else 200)


def _appends_of(entries: list[Entry]) -> Appends:
    names, terms, rows, _ = zip(*entries, strict=True) if entries else ((),) * 4
    return Appends(list(names), b"".join(terms), b"".join(rows))


def _post_of(entry: Entry, producer: str) -> Post:
    name, terms, rows, posted = entry
    if not isinstance(posted, Posted):
        posted = Posted(Batch(unpack_rows(1, rows)), *read_terms(terms))
    return Post(name or "", *posted, producer)


async def _results(appends: Appends, written: Written) -> list[dict[str, Any]]:
    figures = zip(appends.terms["rows"].tolist(), written.counts.tolist(), strict=True)
    results: list[dict[str, Any]] = []
    async for names in in_parts(appends.names):
        results += [_success(name, *each) for name, each in zip(names, figures, strict=False)]
    async for place in in_turns(list(written.outcomes)):  # so that they are freed in turns too
        results[place] = _entry_result(appends.names[place], written.outcomes.pop(place))
    return results


def _producer_of(request: Request) -> str:
    producer: str = dict(request.scope["headers"]).get(_PRODUCER_KEY, b"").decode("latin-1")
    if producer and not re.fullmatch(PRODUCER, producer):
        raise InvalidInputError(PRODUCER_HEADER, "must be up to 32 letters, digits and _ . : -")
    return producer


def _entry_result(name: str | None, outcome: Receipt | Problem | Exception) -> dict[str, Any]:
    if not isinstance(outcome, Receipt):
        problem = outcome if isinstance(outcome, Problem) else problem_of(outcome)
        return {"name": name, **problem.model_dump(exclude_unset=True)}
    count, duplicates = outcome.progress.count, outcome.duplicates
    return _success(name, outcome.accepted, count, duplicates, outcome.alarms or ())


def _success(
    name: str | None, accepted: int, count: int, duplicates: int = 0, alarms: Sequence[Alarm] = ()
) -> dict[str, Any]:
    return {
        "name": name,
        "status": 200,
        "accepted": accepted,
        "duplicates": duplicates,
        "count": count,
        "alarms": alarms,
    }
