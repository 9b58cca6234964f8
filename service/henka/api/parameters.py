"""Parameters that several routes share."""

import re
from collections.abc import AsyncIterator
from contextlib import suppress
from datetime import datetime
from typing import Annotated

from fastapi import Depends, Path, Query, Request
from fastapi.openapi.models import Example

from henka.api.services import services
from henka.schema.alarms import Severity
from henka.schema.errors import InvalidInputError
from henka.schema.names import GLOB, MAX_LABELS, NAME, NAME_RULE
from henka.schema.times import EARLIEST, LATEST, to_micros

_NAME_EXAMPLES: dict[str, Example] = {"A stream": {"value": "my.latency"}}

Name = Annotated[str, Path(pattern=NAME, openapi_examples=_NAME_EXAMPLES)]
Pattern = Annotated[
    str, Query(pattern=GLOB, description="A stream's name, in which * matches any run.")
]
Limit = Annotated[int, Query(ge=1, le=10_000)]
FeedStart = Annotated[str, Query(max_length=64, description="A cursor, `now` or `oldest`.")]
PageStart = Annotated[str, Query(max_length=200, description="The `next` of the page before.")]
Labels = Annotated[
    list[str] | None, Query(max_length=MAX_LABELS, description="NAME=VALUE; all must hold.")
]
Moment = Annotated[
    str, Query(max_length=64, description="Unix seconds, or an RFC 3339 time with an offset.")
]

LeastSeverity = Annotated[Severity, Query(description="The least.")]

NAME_PARAMETER = {
    "name": "name",
    "in": "path",
    "required": True,
    "schema": {"type": "string", "pattern": NAME},
    "examples": _NAME_EXAMPLES,
}
_is_name = re.compile(NAME).fullmatch


def name_in(request: Request) -> str:
    """Read and validate the stream's name in the path, as `Name` does but at less cost.

    A route that uses this must add `NAME_PARAMETER` to its OpenAPI entry.
    """
    name: str = request.scope["path_params"]["name"]
    if not _is_name(name):
        raise InvalidInputError("name", NAME_RULE)
    return name


def checked_labels(pairs: list[str] | None) -> frozenset[str]:
    """Validate the values of a `Labels` parameter."""
    if not all("=" in pair for pair in pairs or ()):
        raise InvalidInputError("label", "must be NAME=VALUE")
    return frozenset(pairs or ())


async def refuse_unknown_parameters(request: Request) -> None:
    """Refuse a parameter that the route does not have, or a mistyped filter would list all."""
    known = [each.alias for each in request.scope["route"].dependant.query_params]
    for name in request.query_params.keys() - known:
        choices = f"use {', '.join(known)}" if known else "this route has none"
        raise InvalidInputError(name[:80], f"no such parameter; {choices}")


KNOWN_PARAMETERS = [Depends(refuse_unknown_parameters)]


async def _wait_for_listing(request: Request) -> AsyncIterator[None]:
    async with services(request).listings:
        yield


# For a route whose reply may be large. Its place is free again before the reply is sent.
LISTING = [Depends(_wait_for_listing, scope="function")]


def span_in(since: str, until: str) -> tuple[int, int]:
    """Convert a list's two `Moment` parameters, which may be empty, to Unix microseconds."""
    start = _micros_in("since", since) if since else EARLIEST
    stop = _micros_in("until", until) if until else LATEST
    if stop < start:
        raise InvalidInputError("until", "is earlier than since")
    return start, stop


def _micros_in(parameter: str, text: str) -> int:
    """Convert the text of a `Moment` parameter to Unix microseconds."""
    with suppress(ValueError):
        if EARLIEST <= (micros := float(text) * 1e6) <= LATEST:
            return round(micros)
    with suppress(ValueError):
        if (moment := datetime.fromisoformat(text.upper())).tzinfo:
            return to_micros(moment)
    raise InvalidInputError(
        parameter,
        "must be Unix seconds, or an RFC 3339 time with an offset, such as 2026-03-01T12:00:00Z; "
        "in a URL, write + as %2B",
    )
