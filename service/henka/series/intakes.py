"""Turns series and their samples into changes of streams. Every protocol's adapter calls this."""

from collections.abc import Sequence
from itertools import compress
from operator import attrgetter
from typing import Self

import numpy as np
from numpy.typing import NDArray

from henka.ingest.appends import ANY_INDEX, TERMS, Appends
from henka.schema.observations import Rows, row_type, unpack_rows
from henka.series.joining import Joined
from henka.series.routes import Route, Routes
from henka.series.rules import Target
from henka.series.samples import Samples
from henka.turns import PART_ITEMS, in_parts, in_turns

Integers = NDArray[np.int64]
_STREAM = attrgetter("stream")


class Gathered:
    """A request's samples by stream: first those of single series, and then the joined ones."""

    def __init__(
        self,
        table: Routes,
        routes: list[Route],
        counts: Integers,
        rows: Rows,
        joined: list[Joined],
        backfill: bool,
    ) -> None:
        self._table, self._routes, self._joined, self._backfill = table, routes, joined, backfill
        self._rows, self._counts, self._ends = rows, counts, counts.cumsum()
        terms = np.zeros(len(routes) + len(joined), TERMS)
        terms["rows"][: len(routes)] = counts
        terms["defaults"][: len(routes)] = [each.defaults for each in routes]
        terms["start_index"], terms["backfill"] = ANY_INDEX, backfill
        names = [*map(_STREAM, routes), *(each.name for each in joined)]
        self.appends = Appends(names, terms.tobytes(), rows.tobytes())

    @classmethod
    async def of(
        cls, table: Routes, routes: list[Route], counts: Integers, rows: Rows, backfill: bool
    ) -> Self:
        """Gather the valid rows of series, each with its route and count. One may come twice."""
        is_small = len(routes) <= PART_ITEMS
        if is_small and counts.all() and len({"", *map(_STREAM, routes)}) > len(routes):
            return cls(table, routes, counts, rows, [], backfill)  # each has a stream of its own
        numbers: dict[str, int] = {"": -1}
        streams: list[int] = []
        async for part in in_parts(routes):
            streams += [numbers.setdefault(each.stream, len(numbers) - 1) for each in part]
        joined = await _joined(routes, counts, rows, backfill)
        stream_of_row = np.repeat(np.array(streams, np.int64), counts)
        order = np.argsort(stream_of_row, kind="stable")[np.count_nonzero(stream_of_row < 0) :]
        _, firsts, totals = np.unique(stream_of_row[order], return_index=True, return_counts=True)
        series = counts.cumsum().searchsorted(order[firsts], "right").tolist()
        ordered = rows.view("V16")[order].view(row_type(1))
        return cls(table, [routes[i] for i in series], totals, ordered, joined, backfill)

    def intake_at(self, place: int) -> Samples | Joined:
        if place >= len(self._routes):
            return self._joined[place - len(self._routes)]
        rows = self._rows[self._ends[place] - self._counts[place] : self._ends[place]]
        return Samples.of(self._table.target_of(self._routes[place]), rows, self._backfill)


async def _joined(
    routes: Sequence[Route], counts: Integers, rows: Rows, backfill: bool
) -> list[Joined]:
    """Make an intake for each joined stream that gets samples."""
    gathered: dict[tuple[str, str, str], tuple[Target, bytearray]] = {}
    ends = counts.cumsum()
    async for i in in_turns(compress(range(len(routes)), [each.joins for each in routes])):
        for target in routes[i].joins if counts[i] else ():
            key, samples = (
                (target.stream, target.channel, target.series),
                rows[: ends[i]][-counts[i] :],
            )
            gathered.setdefault(key, (target, bytearray()))[1].extend(samples.tobytes())
    joined: dict[str, Joined] = {}
    async for target, packed in in_turns(gathered.values()):
        assert target.join is not None
        intake = joined.setdefault(target.stream, Joined(target.stream, target.join, backfill))
        intake.parts.append((target, unpack_rows(1, packed)))
    return list(joined.values())
