"""Remembers where each series' samples go, so that its labels are decoded only once."""

import math
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

from pydantic import TypeAdapter, ValidationError

from henka.ingest.appends import key_of_defaults, terms_of_series
from henka.schema.names import MAX_LABELS, LabelName, LabelValue
from henka.schema.selectors import METRIC_LABEL
from henka.series.decoded import Describe, Kind, Series
from henka.series.kinds import SUM_SUFFIX, WEAK_SUFFIX, date_unit
from henka.series.rules import Rules
from henka.series.targets import Target, bound_of, targets_of
from henka.turns import in_parts, in_turns

ROUTE_BYTES, TARGET_BYTES = 300, 1000  # about what each takes beside its texts
_LABELS = TypeAdapter(dict[LabelName, LabelValue])

Feed = tuple[Target, ...]  # the targets that take the same cells: a series' own, or a histogram's


@dataclass(frozen=True, slots=True)
class Route:
    """Where one series goes: to a stream of its own, to feeds, or nowhere."""

    metric: str = ""
    # For a stream of its own, which is the common case, only what a pool needs.
    stream: str = ""
    terms: bytes = b""
    feeds: tuple[Feed, ...] = ()
    bound: float = math.nan  # of a classic histogram's bucket
    date_unit: float = 0.0  # in microseconds, if its values may prove to be dates

    @property
    def series(self) -> str:
        """The name of a series that goes somewhere."""
        return self.stream or self.feeds[0][0].series


INVALID, DROPPED = Route(), Route()  # the first is that of any series with invalid labels


class Routes:
    """A cache of routes by protocol and key, which is emptied when it outgrows `limit_bytes`."""

    def __init__(self, rules: Rules, kind_of: Callable[[str], Kind], limit_bytes: int) -> None:
        self._rules, self._kind_of, self._limit, self._bytes = rules, kind_of, limit_bytes, 0
        self._routes: dict[Describe, dict[Hashable, Route]] = defaultdict(dict)
        self._feeds: dict[Hashable, Feed] = {}  # so that a histogram's buckets share one
        self._summed: set[str] = set()  # histograms and summaries, whose `_count` is no gauge

    async def find(self, describe: Describe, keys: Sequence[Hashable]) -> list[Route]:
        known, routes = self._routes[describe].get, []
        async for part in in_parts(keys):
            if len(found := list(filter(None, map(known, part)))) < len(part):
                found = [known(key) or self._add(describe, key) async for key in in_turns(part)]
            routes += found
        return routes

    def target_of(self, describe: Describe, key: Hashable) -> Target:
        """Work out the whole target of a series that has its own stream, which is seldom needed."""
        series = describe(key)
        assert series is not None
        target = self._targets(series)[0]
        base = target.labels.get(METRIC_LABEL, "").removesuffix(WEAK_SUFFIX)
        is_of_sum = target.suffix == WEAK_SUFFIX and base in self._summed
        return replace(target, suffix=SUM_SUFFIX) if is_of_sum else target

    def drop(self, describe: Describe, key: Hashable) -> None:
        self._routes[describe][key] = DROPPED

    async def forget(self, metrics: Collection[str]) -> None:
        """Have the routes of some metrics worked out again."""
        for routes in list(self._routes.values()) if metrics else ():
            async for part in in_parts(list(routes)):
                for key in [each for each in part if routes.get(each, DROPPED).metric in metrics]:
                    del routes[key]

    def _targets(self, series: Series) -> list[Target]:
        if not (series.kind or series.source):
            series = series._replace(kind=self._kind_of(series.labels.get(METRIC_LABEL, "")))
        return targets_of(self._rules, series)

    def _add(self, describe: Describe, key: Hashable) -> Route:
        if self._bytes > self._limit:
            for each in self._routes.values():
                each.clear()
            self._feeds, self._summed, self._bytes = {}, set(), 0
        series = describe(key)
        route = self._route_of(series) if series and any(series.labels.values()) else INVALID
        self._routes[describe][key] = route
        self._bytes += ROUTE_BYTES + _size_of(key) + len(route.stream)
        return route

    def _route_of(self, series: Series) -> Route:
        if (name := series.labels.get(METRIC_LABEL, "")).endswith(SUM_SUFFIX):
            self._summed.add(name.removesuffix(SUM_SUFFIX))
        if not (targets := self._targets(series)):
            return DROPPED
        if not all(_are_valid(each.labels) and len(each.replica) <= 2000 for each in targets):
            return INVALID
        first, metric = targets[0], sys.intern(name)
        if first.join or first.layout:
            feeds = (self._shared(tuple(each)) for _, each in groupby(targets, lambda t: t.layout))
            return Route(metric, feeds=tuple(feeds), bound=bound_of(series.labels))
        terms = terms_of_series(key_of_defaults(first.defaults), first.replica)
        may_be_date = not (first.is_chosen or first.defaults.get("counter"))
        return Route(metric, first.stream, terms, date_unit=date_unit(metric) * may_be_date)

    def _shared(self, feed: Feed) -> Feed:
        key = tuple((each.stream, each.series, each.channel, each.replica) for each in feed)
        if self._feeds.get(key) != feed:
            self._feeds[key] = feed
            texts = (text for each in feed for pair in each.labels.items() for text in pair)
            self._bytes += TARGET_BYTES * len(feed) + sum(map(len, texts))
        return self._feeds[key]


def _are_valid(labels: dict[str, str]) -> bool:
    try:
        _LABELS.validate_python(labels)
    except ValidationError:
        return False
    return len(labels) <= MAX_LABELS


def _size_of(key: Any) -> int:
    return sum(map(sys.getsizeof, key)) if isinstance(key, tuple) else sys.getsizeof(key)
