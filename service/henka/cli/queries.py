"""The command `henka detect --prometheus`, which shows what a query would have paged for."""

import asyncio
import logging
import os
import time
from collections import defaultdict
from collections.abc import Hashable
from typing import Any

import httpx2
import numpy as np
from pydantic import ValidationError

from henka.cli.detect import Output, run_fleet
from henka.cli.errors import CommandError, settings_as_options
from henka.cli.output import progress_bar
from henka.cli.terminal import printable
from henka.collectors.queries import Query
from henka.collectors.query_api import QueryError, RangeReader
from henka.offline.parallel import Job
from henka.schema.durations import seconds_in
from henka.schema.observations import LARGEST_VALUE, Rows, make_rows, unpack_rows
from henka.schema.selectors import METRIC_LABEL
from henka.schema.settings import parse_settings
from henka.series.decoded import are_stale
from henka.series.kinds import is_counter_throughout
from henka.series.rules import Rules
from henka.series.targets import RESULT_LABEL, targets_of
from henka.tables.table import Series

log = logging.getLogger(__name__)

NAME = "query"  # of its streams
MAX_SAMPLES = 100_000_000  # which take 1.6 GB
_OPTIONS = {"url": "--prometheus", "history": "--since", "token": "HENKA_PROMETHEUS_TOKEN"}


def run(
    url: str, expression: str, since: str, step: str, settings: dict[str, Any], output: Output
) -> None:
    """Read a query's past as a server would, and print its incidents and alarms."""
    given = {name: value for name, value in settings.items() if value is not None}
    with settings_as_options():
        parse_settings(given)
    try:
        token = os.environ.get("HENKA_PROMETHEUS_TOKEN", "").strip()
        fields = {"url": url, "query": expression, "history": since, "step": step, "token": token}
        query = Query.model_validate({"name": NAME} | fields | given)
        series = asyncio.run(_read(query))
    except ValidationError as error:
        first = error.errors()[0]
        option = _OPTIONS.get(field := str(first["loc"][0]), f"--{field}")
        raise CommandError(f"{option}: {first['msg'].removeprefix('Value error, ')}") from None
    except QueryError as error:
        raise CommandError(printable(f"the query failed: {error}")) from None
    if not series:
        raise CommandError(f"the query has no result in the last {since}")
    jobs = [_job(query, key, rows) for key, rows in series.items()]
    run_fleet(expression, f", {query.step} apart", jobs, output)


async def _read(query: Query) -> dict[Hashable, Rows]:
    end = query.on_grid(time.time() - query.delay_seconds)
    start = after = max(query.on_grid(end / 1000 - seconds_in(query.history)) - query.step_ms, 0)
    parts: dict[Hashable, list[bytes]] = defaultdict(list)
    samples, warnings = 0, set[str]()
    with progress_bar("Reading", end - start, shown=True) as advance:
        async with httpx2.AsyncClient() as client:
            async for page in RangeReader(query, client).pages(start, end):
                keys, counts, rows, *_ = page.decoded
                for key, own in zip(keys, np.split(rows, counts.cumsum()), strict=False):
                    parts[key].append(own[~are_stale(own["value"])].tobytes())
                if (samples := samples + len(rows)) > MAX_SAMPLES:
                    advice = "shorten --since, lengthen --step, or aggregate"
                    raise CommandError(f"the result has over {MAX_SAMPLES:,} values; {advice}")
                advance(page.end - after)
                after, warnings = page.end, warnings | set(page.warnings)
    for warning in sorted(warnings):
        log.warning("%s", printable(warning))
    return {key: unpack_rows(1, *parts.pop(key)) for key in list(parts) if any(parts[key])}


def _job(query: Query, key: Hashable, rows: Rows) -> Job:
    """Give a result's series the labels and settings that a server would."""
    if (found := query.describe(key)) is None:
        raise CommandError("a series of the result has too many labels")
    (target,) = targets_of(Rules(), found)
    values = np.where(np.abs(rows["value"]) <= LARGEST_VALUE, rows["value"], np.nan)
    settings = {"counter": is_counter_throughout(values, target.suffix)} | target.defaults
    labels = target.labels | {METRIC_LABEL: target.labels.get(RESULT_LABEL, NAME)}
    labels.pop(RESULT_LABEL, None)
    rows = make_rows(values, rows["time"].astype("datetime64[us]"))
    return Series(target.stream, [target.stream], rows, labels), parse_settings(settings)
