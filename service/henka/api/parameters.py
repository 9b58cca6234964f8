"""Parameters that several routes share."""

import re
from typing import Annotated

from fastapi import Path, Query, Request

from henka.schema.errors import InvalidInputError
from henka.schema.names import GLOB, NAME, NAME_RULE

Name = Annotated[str, Path(pattern=NAME, examples=["checkout.latency"])]
Pattern = Annotated[
    str, Query(pattern=GLOB, description="A stream's name, in which * matches any run.")
]
Limit = Annotated[int, Query(ge=1, le=10_000)]
FeedStart = Annotated[str, Query(max_length=64, description="A cursor, `now` or `oldest`.")]
PageStart = Annotated[str, Query(max_length=200, description="The `next` of the page before.")]

NAME_PARAMETER = {
    "name": "name",
    "in": "path",
    "required": True,
    "schema": {"type": "string", "pattern": NAME, "examples": ["checkout.latency"]},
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
