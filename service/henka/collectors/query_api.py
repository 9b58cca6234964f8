"""Reads a query's results over any span from Prometheus's API, in pages that the server accepts."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from typing import Any, Literal, NamedTuple

import httpx2
import numpy as np
from pydantic import BaseModel, ValidationError

from henka.collectors.queries import Query
from henka.schema.observations import row_type
from henka.series.decoded import STALE, Decoded

FIRST_STEPS, MAX_STEPS = 64, 10_000  # in one request. Prometheus allows 11,000.
PAGE_SAMPLES = 100_000  # about what a page should hold
MAX_SERIES, MAX_ANSWER_BYTES = 10_000, 32 * 2**20
TIMEOUT_SECONDS = 130.0  # just over Prometheus's own
_REFUSED = 400, 422
_MAY_BE_TOO_LONG = *_REFUSED, 413, 503, 504


class QueryError(Exception):
    """A query failed. The message never has the URL, which may hold a secret."""

    def __init__(self, detail: str, status: int = 0) -> None:
        super().__init__(detail)
        self.status = status


class Page(NamedTuple):
    """The results at the steps of some span."""

    decoded: Decoded
    end: int  # in Unix milliseconds
    warnings: list[str]
    error: str = ""  # why the answer cannot be used


class _Result(BaseModel):
    metric: dict[str, str] = {}
    values: list[tuple[float, float]] = []
    histograms: Any = None


class _Data(BaseModel):
    resultType: Literal["matrix"]  # noqa: N815
    result: list[_Result] | None = None


class _Answer(BaseModel):
    data: _Data
    warnings: list[str] | None = None


class _Failure(BaseModel):
    error: str


def read_page(body: bytes, after: int, end: int, step: int) -> Iterator[Page]:
    """Yield the page in an answer. It is a job, so that a process of its own can run it.

    The answer begins a step before the page, at `after`. That shows which series have just left the
    result, and they get a stale marker. If all have, none does, so that they are missed.
    """
    nothing = Page(Decoded.of([], [], []), end, [])
    try:
        answer = _Answer.model_validate_json(body)
    except ValidationError:
        yield nothing._replace(error="the answer is not that of Prometheus's API; check the URL")
        return
    results = answer.data.result or []
    if any(each.histograms for each in results):
        yield nothing._replace(error="the result has native histograms; take histogram_quantile()")
    elif len(results) > MAX_SERIES:
        yield nothing._replace(error=f"the result has over {MAX_SERIES:,} series; aggregate them")
    else:
        warnings = [each[:300] for each in (answer.warnings or [])[:5]]
        yield Page(
            _decoded([each for each in results if each.values], after, end, step), end, warnings
        )


def _decoded(results: list[_Result], after: int, end: int, step: int) -> Decoded:
    keys, counts, pairs = [], [], []
    goes_on = any(round(1000 * each.values[-1][0]) >= end for each in results)
    for each in results:
        last = round(1000 * each.values[-1][0])
        marker = [((last + step) / 1000, STALE)] if goes_on and last < end else []
        own = [*each.values, *marker][round(1000 * each.values[0][0]) <= after :]
        keys.append(tuple(sorted(each.metric.items())))
        counts.append(len(own))
        pairs += own
    rows, table = np.empty(len(pairs), row_type(1)), np.array(pairs, float).reshape(-1, 2)
    rows["time"], rows["value"] = 1000 * np.rint(1000 * table[:, 0]), table[:, 1]
    return Decoded(keys, np.array(counts, np.int64), rows)


async def _read_here(body: bytes, after: int, end: int, step: int) -> Page:
    return next(read_page(body, after, end, step))


Reader = Callable[[bytes, int, int, int], Awaitable[Page]]


class RangeReader:
    """Asks one query. `read` runs `read_page`, wherever its caller likes."""

    def __init__(self, query: Query, client: httpx2.AsyncClient, read: Reader = _read_here) -> None:
        self._query, self._client, self._read = query, client, read

    async def pages(self, after: int, end: int) -> AsyncIterator[Page]:
        """Yield the results at each step past `after`, up to `end`. Both lie on the query's grid.

        A span that the server refuses is asked for in smaller parts. Steps at which the query
        cannot be evaluated are passed over if the last one can, or they would hold up the rest.
        """
        step, steps, most, looks_back = self._query.step_ms, FIRST_STEPS, MAX_STEPS, True
        while after < end:
            stop = min(after + steps * step, end)
            try:
                page = await self._page(after if looks_back else after + step, after, stop)
            except QueryError as error:
                if error.status in _MAY_BE_TOO_LONG and stop > after + step:
                    steps = most = max((stop - after) // step // 4, 1)
                    continue
                if error.status not in _REFUSED or not looks_back:
                    raise
                stop, looks_back = await self._next_answered(after, end) - step, False
                page = Page(Decoded.of([], [], []), stop, [f"steps were left out: {error}"])
            else:
                most, looks_back = min(most + most // 4 + 1, MAX_STEPS), True
            yield page
            fitting = PAGE_SAMPLES // max(len(page.decoded.keys), 1)
            after, steps = stop, max(min(4 * steps, most, fitting), 1)

    async def _next_answered(self, after: int, end: int) -> int:
        """Find the next step at which the query can be evaluated. Raise if it cannot at `end`."""
        await self._page(end, end, end)
        step, reach = self._query.step_ms, 1
        while end - after > step:
            at = after + min(reach, (end - after) // step // 2) * step
            try:
                await self._page(at, at, at)
                end = at
            except QueryError as error:
                if error.status not in _REFUSED:
                    raise
                after, reach = at, 2 * reach
        return end

    async def _page(self, start: int, after: int, end: int) -> Page:
        query = self._query
        times = {"start": start / 1000, "end": end / 1000, "step": query.step_ms / 1000}
        # Thanos would otherwise answer with what some of its stores have.
        form = {"query": query.query, "partial_response": "false"} | times
        try:
            async with (
                asyncio.timeout(TIMEOUT_SECONDS),
                self._client.stream(
                    "POST",
                    query.address,
                    data=form,
                    headers=query.request_headers,
                    timeout=TIMEOUT_SECONDS,
                ) as response,
            ):
                body = await _bounded_body(response)
        except (httpx2.ReadTimeout, TimeoutError):
            raise QueryError(f"no answer came in {TIMEOUT_SECONDS:.0f} s", 504) from None
        except httpx2.HTTPError as error:
            raise QueryError(
                f"cannot reach the server: {str(error) or type(error).__name__}"
            ) from None
        if response.status_code != 200:
            raise QueryError(
                query.without_secrets(_cause_of(response, body))[:600], response.status_code
            )
        page = await self._read(body, after, end, query.step_ms)
        if page.error:
            raise QueryError(page.error, 413 if "series" in page.error else 0)
        return page


async def _bounded_body(response: httpx2.Response) -> bytes:
    body = bytearray()
    async for part in response.aiter_bytes():
        body += part
        if len(body) > MAX_ANSWER_BYTES:
            raise QueryError(f"the answer is over {MAX_ANSWER_BYTES >> 20} MiB", 413)
    return bytes(body)


def _cause_of(response: httpx2.Response, body: bytes) -> str:
    status = f"the server answered {response.status_code} {response.reason_phrase}".strip()
    try:
        return f"{status}: {_Failure.model_validate_json(body).error}"
    except ValidationError:
        return status
