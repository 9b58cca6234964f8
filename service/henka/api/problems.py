"""Reports every error as RFC 9457 problem details, or in the form that a collector reads."""

import logging
import time
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Response
from fastapi.exceptions import RequestValidationError, WebSocketRequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.types import Receive, Scope, Send

from henka.collectors.messages import message_classes
from henka.delivery.messages import ExpiredCursorError
from henka.schema.errors import (
    BusyError,
    ConflictError,
    DamagedStreamError,
    InvalidInputError,
    NotFoundError,
)
from henka.schema.names import GLOB, NAME, NAME_RULE
from henka.series.decoded import BodyError
from henka.store.protocol import StoreError

log = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"
PROTOBUF = "application/x-protobuf"
OTLP_PATH, INFLUX_PATHS = "/v1/metrics", ("/api/v2/write", "/write", "/query")
MAX_FIELD_ERRORS = 10
WARNING_INTERVAL_SECONDS = 10
# Python 3.13 renamed these, and the API must not depend on its version.
_TITLES = {413: "Request Entity Too Large", 422: "Unprocessable Entity"}
# Replacements for pydantic's messages, by the type of error or by the pattern that did not match.
_PLAIN_MESSAGES = {
    "extra_forbidden": "no such field",
    "model_type": "must be a JSON object",
    NAME: NAME_RULE,
    GLOB: "must be a stream's name, in which * matches any run of characters",
}
_INVALID_ARGUMENT, _RPC_CODES = 3, {401: 16, 403: 7, 413: 8, 500: 13, 503: 14}
_INFLUX_CODES = {
    401: "unauthorized",
    403: "forbidden",
    413: "request too large",
    503: "unavailable",
}
(_Status,) = message_classes(
    "henka.rpc", {"Status": [("code", 1, "int32"), ("message", 2, "string")]}
).values()


class FieldError(BaseModel):
    field: str = Field(description="A parameter, or a dotted path into the body such as values.3.")
    detail: str


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str = Field(description="What to mend.")
    errors: list[FieldError] | None = Field(default=None, description="With 422.")
    count: int | None = Field(default=None, description="With 409: the stream's count.")
    newest_time: datetime | None = Field(default=None, description="With 409.")
    oldest: str | None = Field(default=None, description="With 410: the cursor to resume after.")


class ProblemError(Exception):
    """An error that carries its finished problem, such as one made in a job's process."""

    def __init__(self, found: Problem) -> None:
        super().__init__(found.detail)
        self.problem = found


def problem(status: int, detail: str, **extensions: Any) -> Problem:
    title = _title(status)
    return Problem(type="about:blank", title=title, status=status, detail=detail, **extensions)


def problem_response(found: Problem, headers: Mapping[str, str] | None = None) -> Response:
    if found.status == 503:
        headers = {"Retry-After": "1"}
    return _ProblemResponse(found, headers)


class _ProblemResponse(Response):
    """It chooses its form only when it is sent, by the route that was asked for."""

    def __init__(self, found: Problem, headers: Mapping[str, str] | None) -> None:
        body = found.model_dump_json(exclude_unset=True)
        super().__init__(body, found.status, headers, MEDIA_TYPE)
        self._problem, self._headers_given = found, headers

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        found, headers = self._problem, self._headers_given
        if scope["path"] == OTLP_PATH:
            status = {
                "code": _RPC_CODES.get(found.status, _INVALID_ARGUMENT),
                "message": found.detail,
            }
            if b"json" in dict(scope["headers"]).get(b"content-type", b"").lower():
                answer: Response = JSONResponse(status, found.status, headers)
            else:
                answer = Response(
                    _Status(**status).SerializeToString(), found.status, headers, PROTOBUF
                )
        elif scope["path"] in INFLUX_PATHS:  # version 1 reads the last member, and 2 the others
            code = _INFLUX_CODES.get(found.status, "invalid")
            members = {"code": code, "message": found.detail, "error": found.detail}
            body = found.model_dump(exclude_unset=True) | members
            answer = JSONResponse(body, found.status, headers, MEDIA_TYPE)
        else:
            await super().__call__(scope, receive, send)
            return
        await answer(scope, receive, send)


def error_responses(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """Return the OpenAPI response entries for these error statuses."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {s: {"description": _title(s), "content": content} for s in statuses}


def _title(status: int) -> str:
    return _TITLES.get(status) or HTTPStatus(status).phrase


def answer_errors_as_problems(app: FastAPI) -> None:
    for kind in (
        HTTPException,
        RequestValidationError,
        WebSocketRequestValidationError,
        InvalidInputError,
        ConflictError,
        NotFoundError,
        ExpiredCursorError,
        StoreError,
        BusyError,
        DamagedStreamError,
        BodyError,
        ProblemError,
        Exception,
    ):
        app.add_exception_handler(kind, _handle_error)


async def _handle_error(connection: HTTPConnection, error: Exception) -> Response:
    return problem_response(
        problem_of(error), error.headers if isinstance(error, HTTPException) else None
    )


def problem_of(error: Exception) -> Problem:
    match error:
        case RequestValidationError() | WebSocketRequestValidationError():
            return _invalid([_field_error(each) for each in error.errors()[:MAX_FIELD_ERRORS]])
        case InvalidInputError():
            return _invalid([FieldError(field=error.field, detail=error.reason)])
        case ConflictError():
            return problem(409, str(error), count=error.count, newest_time=error.newest_time)
        case ExpiredCursorError():
            return problem(410, str(error), oldest=str(error.oldest))
        case StoreError() | BusyError():
            warn_of_outage(error)
            return problem(503, str(error))
        case DamagedStreamError():
            return problem(500, str(error))
        case NotFoundError():
            return problem(404, str(error))
        case BodyError():
            return problem(error.status, str(error))
        case ProblemError():
            return error.problem
        case HTTPException():
            return problem(error.status_code, error.detail)
    return problem(500, "Henka has a fault; its log has the details")


def warn_of_outage(error: Exception) -> None:
    _warn_once(str(error), int(time.monotonic() // WARNING_INTERVAL_SECONDS))


@lru_cache(64)
def _warn_once(text: str, period: int) -> None:
    """Log a warning. The cache limits each text to once per period, however many requests fail."""
    log.warning("%s", text)


def _invalid(errors: Sequence[FieldError]) -> Problem:
    return problem(422, "; ".join(f"{e.field}: {e.detail}" for e in errors), errors=errors)


def _field_error(error: Mapping[str, Any]) -> FieldError:
    """Convert one of pydantic's errors. The input is never echoed, since it may be huge or NaN."""
    place, *path = error["loc"]
    cause = error.get("ctx", {}).get("pattern", error["type"])
    field = ".".join(str(part)[:80] for part in path) or place
    message = error["msg"].removeprefix("Value error, ")
    return FieldError(field=field, detail=_PLAIN_MESSAGES.get(cause, message))
