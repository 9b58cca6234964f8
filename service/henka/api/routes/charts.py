"""Routes for what charts draw beside a stream's retained observations."""

from datetime import datetime
from functools import reduce
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Path, Query, Request, Response
from pydantic import BaseModel, Field

from henka.api.parameters import LISTING, Name
from henka.api.problems import error_responses
from henka.api.replies import Converted, json_reply
from henka.api.services import services
from henka.detection.trace import Trace
from henka.formats.excerpts import Excerpt
from henka.schema.times import from_micros
from henka.turns import in_turns

MAX_TRACE_ROWS = 10_000
MAX_MEANS = 500_000  # of all channels together

router = APIRouter(dependencies=LISTING, responses=error_responses(404, 422, 503))


class Means(BaseModel):
    """Five-minute means, oldest first. A counter's are of its rates."""

    channels: list[str] | None = Field(description="Null for one channel.")
    timestamps: list[datetime] = Field(description="The middle of each five minutes.")
    values: list[list[float | None]] = Field(description="A row for each time.")


@router.get("/v1/streams/{name}/trace", tags=["Streams"], response_model=Trace)
async def get_trace(
    request: Request, name: Name, start_index: Annotated[int | None, Query(ge=0, le=10**15)] = None
) -> Response:
    """What the detector had at the newest 10,000 retained observations, or from `start_index`."""
    here = services(request)
    stream = await here.local_writer.current(name)
    start = max(stream.detector.count - MAX_TRACE_ROWS, 0) if start_index is None else start_index
    return await json_reply(
        await here.catalogue.trace(stream, range(start, start + MAX_TRACE_ROWS))
    )


@router.get("/v1/streams/{name}/means", tags=["Streams"], response_model=Means)
async def get_means(request: Request, name: Name) -> Response:
    """Up to four weeks of five-minute means, if the stream has two or more observations in that."""
    stream = await services(request).local_writer.current(name, with_history=True)
    means = stream.detector.history.long.means
    at = reduce(np.union1d, [each.at for each in means])[-(MAX_MEANS // len(means)) :]
    table = np.full((len(at), len(means)), np.nan)
    async for j, points in in_turns(enumerate(means)):
        kept = points.since(at[0]) if len(at) else points
        table[at.searchsorted(kept.at), j] = kept.values
    return await json_reply(
        {
            "channels": list(stream.config.channels) or None,
            "timestamps": Converted(at, lambda part: list(map(from_micros, part))),
            "values": Converted(table, np.ndarray.tolist),
        }
    )


@router.get("/v1/alarms/{id}/excerpt", tags=["Alarms"])
async def get_excerpt(request: Request, alarm_id: Annotated[str, Path(alias="id")]) -> Excerpt:
    """The observations that are kept with an alarm, and what a season expected of them."""
    return await services(request).feed.excerpt(alarm_id)
