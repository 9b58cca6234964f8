"""Parameters that several routes share."""

from typing import Annotated

from fastapi import Path, Query

from henka.streams.names import GLOB, NAME

Name = Annotated[str, Path(pattern=NAME, examples=["checkout.latency"])]
Pattern = Annotated[
    str, Query(pattern=GLOB, description="A stream's name, in which * matches any run.")
]
Limit = Annotated[int, Query(ge=1, le=10_000)]
FeedStart = Annotated[str, Query(max_length=64, description="A cursor, `now` or `oldest`.")]
PageStart = Annotated[str, Query(max_length=200, description="The `next` of the page before.")]
