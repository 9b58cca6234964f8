"""Gathers a request's samples by stream, as appends for a pool and as intakes."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import compress
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from henka.ingest.appends import NO_DEFAULTS, NO_TERMS, TERMS, Appends
from henka.schema.observations import Rows, row_type
from henka.series.arrivals import Arrival
from henka.series.decoded import Integers, are_stale
from henka.series.histograms import BUCKET_SUFFIX
from henka.series.joining import Joined
from henka.series.routes import Feed, Route
from henka.series.samples import Samples
from henka.series.targets import Target
from henka.turns import PART_ITEMS, in_parts, in_turns

_STREAM, _TERMS, _FEEDS, _METRIC = map(attrgetter, ("stream", "terms", "feeds", "metric"))


class Routed(NamedTuple):
    """A request's valid samples, and where each series goes."""

    routes: list[Route]
    counts: Integers  # of each series' rows
    rows: Rows
    reset_times: Integers | None
    histograms: Sequence[tuple[Route, Rows]]
    target_at: Callable[[int], Target]  # of the series at a place, if it has its own stream
    backfill: bool
    in_order: bool


class Gathered:
    """The changes of streams: first those of plain series, and then of histograms and joins."""

    def __init__(
        self,
        routed: Routed,
        places: Sequence[int],
        counts: Integers,
        rows: Rows,
        others: list[Samples | Joined],
    ) -> None:
        """`places` has one series for each plain stream, and `counts` the number of its `rows`."""
        self._routed, self._places, self._others = routed, places, others
        self._rows, self._counts, self._ends = rows, counts, counts.cumsum()
        routes = routed.routes if isinstance(places, range) else [routed.routes[i] for i in places]
        packed = bytearray().join([*map(_TERMS, routes), NO_TERMS * len(others)])
        terms = self._terms = np.frombuffer(packed, TERMS)[: len(routes)]
        terms["rows"], terms["backfill"] = counts, routed.backfill
        if routed.reset_times is not None:
            terms["reset_time"] = routed.reset_times[np.asarray(places, np.int64)]
        if (is_stale := are_stale(rows["value"])).any():  # which only an intake can take
            terms["defaults"][self._ends.searchsorted(is_stale.nonzero()[0], "right")] = NO_DEFAULTS
        names = [*map(_STREAM, routes), *(each.name for each in others)]
        self.appends = Appends(names, bytes(packed), rows.tobytes())

    def intake_at(self, place: int) -> Samples | Joined:
        if place >= len(self._places):
            return self._others[place - len(self._places)]
        routed, end = self._routed, self._ends[place]
        target, rows = (
            routed.target_at(self._places[place]),
            self._rows[end - self._counts[place] : end],
        )
        arrival = Arrival(rows, None, target.replica, routed.backfill, routed.in_order)
        return Samples(target.stream, target, arrival, self._terms["reset_time"].item(place))

    def size_at(self, place: int) -> int:
        """Count the samples that one stream's change answers for."""
        return self._counts.item(place) if place < len(self._places) else self.intake_at(place).size

    def is_whole_at(self, place: int) -> bool:
        """Tell whether those are histograms that came whole."""
        intake = self._others[place - len(self._places)] if place >= len(self._places) else None
        layout = intake.arrival.layout if isinstance(intake, Samples) else None
        return layout is not None and layout.is_whole


async def gather(routed: Routed) -> Gathered:
    routes, counts, rows = routed.routes, routed.counts, routed.rows
    is_plain = len(routes) <= PART_ITEMS and counts.all() and not routed.histograms
    if is_plain and len({"", *map(_STREAM, routes)}) > len(routes):  # each has a stream of its own
        return Gathered(routed, range(len(routes)), counts, rows, [])
    numbers: dict[tuple[str, bytes], int] = {("", b""): -1}  # the terms tell replicas apart
    streams: list[int] = []
    async for part in in_parts(routes):
        streams += [numbers.setdefault((e.stream, e.terms), len(numbers) - 1) for e in part]
    stream_of_row = np.repeat(np.array(streams, np.int64), counts)
    order = np.argsort(stream_of_row, kind="stable")[np.count_nonzero(stream_of_row < 0) :]
    _, firsts, totals = np.unique(stream_of_row[order], return_index=True, return_counts=True)
    places = counts.cumsum().searchsorted(order[firsts], "right").tolist()
    ordered = rows.view("V16")[order].view(row_type(1))
    return Gathered(routed, places, totals, ordered, await _other_intakes(routed))


async def _other_intakes(routed: Routed) -> list[Samples | Joined]:
    """Make an intake for each stream of a histogram, and for each joined one."""
    intakes: list[Samples | Joined] = []
    joined: dict[str, Joined] = {}
    is_undivided = _is_undivided(routed)
    async for feed, packed in in_turns(await _cells_by_feed(routed)):
        layout, replica = feed[0].layout, feed[0].replica
        cells = np.frombuffer(packed, row_type(2 if layout else 1))
        arrival = Arrival(cells, layout, replica, routed.backfill, routed.in_order, is_undivided)
        for target in feed:
            if target.join is None:
                intakes.append(Samples(target.stream, target, arrival))
            else:
                new = Joined(target.stream, target.join, routed.backfill)
                joined.setdefault(target.stream, new).parts.append((target, arrival))
    return [*intakes, *joined.values()]


def _is_undivided(routed: Routed) -> bool:
    """Tell whether all classic histograms come with as many sums and counts as last buckets.

    A sender that divides its series among several queues hardly ever sends such a request.
    """
    metrics = Counter(map(_METRIC, routed.routes))
    lasts = Counter(each.metric for each in routed.routes if each.bound == math.inf)
    return all(
        lasts[name] == metrics[f"{base}_sum"] == metrics[f"{base}_count"] > 0
        for name in metrics
        if (base := name.removesuffix(BUCKET_SUFFIX)) != name
    )


async def _cells_by_feed(routed: Routed) -> list[tuple[Feed, bytes]]:
    """List each feed that gets samples, with its cells."""
    routes, rows = routed.routes, routed.rows
    feeds: dict[int, Feed] = {}
    parts: dict[int, list[bytes]] = defaultdict(list)

    def add(route: Route, plain: bytes, cells: bytes) -> None:
        for feed in route.feeds:
            feeds[id(feed)] = feed
            parts[id(feed)].append(cells if feed[0].layout else plain)

    if places := list(compress(range(len(routes)), map(_FEEDS, routes))):
        buckets = np.empty(len(rows), row_type(2))
        buckets["time"], buckets["value"][:, 1] = rows["time"], rows["value"]
        buckets["value"][:, 0] = np.repeat([each.bound for each in routes], routed.counts)
        edges, plain, cells = (
            [0, *routed.counts.cumsum().tolist()],
            rows.tobytes(),
            buckets.tobytes(),
        )
        async for part in in_parts(places):
            for i in part:
                if (start := edges[i]) < (end := edges[i + 1]):
                    add(routes[i], plain[16 * start : 16 * end], cells[24 * start : 24 * end])
    async for route, whole in in_turns(routed.histograms):
        add(route, b"", whole.tobytes())
    return [(feeds[key], b"".join(each)) for key, each in parts.items()]
