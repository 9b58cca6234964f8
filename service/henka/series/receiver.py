"""The one path from every protocol's decoder to streams.

decoded series -> routes -> checks -> samples by stream -> the writer -> a report
"""

import math
import time
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from henka.ingest.appends import PASSED_OVER
from henka.ingest.bulk import REFUSALS, Outcome, Writes, write_all
from henka.ingest.intake import Intake, Plan, Read
from henka.ingest.receipts import Receipt
from henka.schema.errors import BusyError, NoSuchStreamError
from henka.schema.names import MAX_LABELS
from henka.schema.observations import LARGEST_VALUE, MAX_SECONDS_AHEAD, Rows
from henka.schema.selectors import STATISTIC_LABEL
from henka.series import joining, samples
from henka.series.declarations import Declarations
from henka.series.decoded import STALE, Decoded, Describe, Integers, Series, are_stale
from henka.series.gathering import Gathered, Routed, gather
from henka.series.kinds import DATE_MICROS, DATE_UNITS
from henka.series.routes import DROPPED, INVALID, Route, Routes
from henka.series.rules import Rules
from henka.series.targets import targets_of
from henka.store.protocol import Store, StoreError
from henka.streams.head import Config
from henka.streams.stream import Stream
from henka.turns import in_turns

# Why samples are skipped. The sender is told of the last three.
REASONS = "stale", "dropped", "replica", "mistimed", "late", "invalid", "fault"
_BAD_LABELS = (
    f"a series needs 1 to {MAX_LABELS} labels in UTF-8, with distinct names of up to "
    "200 characters and values of up to 2,000"
)
_BAD_TIME = "a time is before 1970, or over a day ahead"
_LATE = (
    "samples came after later ones or at another's time, or after their row had closed, "
    "or from a second series for one channel"
)


@dataclass
class Report:
    """What became of a request's samples."""

    appended: int = 0  # by a pool
    receipts: list[Receipt] = field(default_factory=list)  # of the other streams
    skipped: Counter[str] = field(default_factory=Counter)  # by reason
    refusals: list[str] = field(default_factory=list)  # in words
    refused_histograms: int = 0
    outage: Exception | None = None  # after which the request must be sent again

    @property
    def refused(self) -> int:
        return sum(self.skipped[each] for each in REASONS[-3:])

    @property
    def detail(self) -> str:
        """Say why samples were refused. It is empty if none was."""
        causes = list(dict.fromkeys(self.refusals))
        more = f"; and {len(causes) - 3:,} more" if len(causes) > 3 else ""
        return f"{'; '.join(causes[:3])}{more}. The rest is stored." if causes else ""

    def refuse(
        self, samples: int, cause: str, reason: str = "invalid", whole: bool = False
    ) -> None:
        self.skipped[reason] += samples
        self.refused_histograms += samples * whole
        self.refusals.append(cause)


@dataclass(slots=True)
class Release(Intake):
    """Ends the wait of a stream's held samples, unless that has meanwhile begun anew."""

    name: str
    watched_since: float

    async def plan(self, stream: Stream, read: Read) -> Plan:
        if stream.is_new:
            raise NoSuchStreamError(self.name)
        hold, now = stream.progress.hold, time.time()
        if not (hold and hold.is_over(self.watched_since, now)):
            return Plan.without_rows(stream, alters=False)
        if stream.config.channels:
            return await joining.plan_release(stream, self.watched_since, now)
        return samples.plan_release(stream, now)


class Receiver:
    """`sources` identify the queries that are polled. `on_report` is told of everything written."""

    def __init__(
        self,
        rules: Rules,
        store: Store,
        writer: Writes,
        cache_bytes: int,
        sources: Collection[str] = (),
        on_report: Callable[[Report], None] = lambda _: None,
    ) -> None:
        self._rules, self._writer, self._sources = rules, writer, sources
        self._declarations, self._on_report = Declarations(store), on_report
        self._routes = Routes(rules, self._declarations.kind_of, cache_bytes)

    async def receive(
        self, decoded: Decoded, describe: Describe, backfill: bool = False, in_order: bool = False
    ) -> Report:
        """Store all of a request that is valid. Raise `StoreError` or `BusyError` in an outage.

        With `in_order`, no earlier samples can come, and so none waits for them.
        """
        report = Report()
        if decoded.declared:
            await self._routes.forget(await self._declarations.add(decoded.declared))
        for fault in decoded.faults:
            report.refuse(1, fault)
        routes = await self._routes.find(describe, decoded.keys)
        counts, rows = await _valid_rows(decoded, routes, report)
        clocks = _end_clocks(routes, counts, rows)
        routed = Routed(
            routes,
            counts,
            rows,
            decoded.reset_times,
            await self._valid_histograms(decoded, describe, report),
            lambda place: self._routes.target_of(describe, decoded.keys[place]),
            backfill,
            in_order,
        )
        await self._write(await gather(routed), report)
        for place in clocks:
            self._routes.drop(describe, decoded.keys[place])
        return report

    async def refresh(self) -> None:
        """Learn the kinds of metrics that were declared to other workers."""
        await self._routes.forget(await self._declarations.refresh())

    async def release(self, names: Sequence[str], watched_since: float) -> None:
        """Take the samples that these streams hold, and whose wait is over."""
        outcomes = await self._writer.apply_all([Release(each, watched_since) for each in names])
        receipts = [each for each in outcomes if isinstance(each, Receipt)]
        skipped = sum((Counter(each.skipped) for each in receipts), Counter[str]())
        self._on_report(Report(receipts=receipts, skipped=skipped))

    def is_retired(self, config: Config) -> bool:
        """Tell whether the present rules and queries no longer feed a stream that they once fed."""
        if config.source:
            return config.source not in self._sources
        if not config.expires or config.channels or STATISTIC_LABEL in config.labels:
            return False
        rules = self._rules
        if any(label in each for each in rules.keep for label in rules.replica_labels):
            rules = rules.model_copy(update={"keep": ["*"]})  # since streams lack that label
        targets = targets_of(rules, Series(config.labels))
        return not any(each.labels == config.labels for each in targets)

    async def _valid_histograms(
        self, decoded: Decoded, describe: Describe, report: Report
    ) -> list[tuple[Route, Rows]]:
        if not decoded.histograms:
            return []
        keys, samples = zip(*decoded.histograms, strict=True)
        valid, latest = [], _latest_time()
        for route, cells in zip(await self._routes.find(describe, keys), samples, strict=True):
            if route is DROPPED:
                report.skipped["dropped"] += 1
            elif route is INVALID:
                report.refuse(1, _BAD_LABELS, whole=True)
            elif not 0 <= cells["time"].item(0) <= latest:
                report.refuse(1, f"{route.series}: {_BAD_TIME}", whole=True)
            else:
                valid.append((route, cells))
        return valid

    async def _write(self, gathered: Gathered, report: Report) -> None:
        written = await write_all(self._writer, gathered.appends, gathered.intake_at)
        report.appended = written.appended
        if (is_passed_over := written.counts == PASSED_OVER).any():
            report.skipped["replica"] += int(gathered.appends.terms["rows"] @ is_passed_over)
        async for place, outcome in in_turns(written.outcomes.items()):
            _note_outcome(gathered, place, outcome, report)
        if report.outage:  # the skipped ones come again, and are counted then
            self._on_report(Report(report.appended, report.receipts))
            raise report.outage
        self._on_report(report)


async def _valid_rows(
    decoded: Decoded, routes: list[Route], report: Report
) -> tuple[Integers, Rows]:
    """Leave out the rows that go nowhere or have a wrong time. Return each series' count, and them.

    A NaN, an infinity or a value that is too large becomes a missing value. A stale marker stays.
    """
    counts, rows = decoded.counts, decoded.rows.copy()
    times, values = rows["time"], rows["value"]
    is_valid = (times >= 0) & (times <= _latest_time())
    goes = np.array([bool(each.stream or each.feeds) for each in routes], bool)
    values[values == 0] = 0.0  # not -0.0, so that equal rows have equal bytes
    if (is_odd := ~(np.abs(values) <= LARGEST_VALUE)).any():
        is_stale = are_stale(values)
        values[is_odd & ~is_stale] = math.nan
        report.skipped["stale"] += int(np.count_nonzero(is_stale & goes.repeat(counts)))
    if is_valid.all() and goes.all():
        return counts, rows
    is_invalid = np.array([each is INVALID for each in routes], bool)
    report.skipped["dropped"] += int(counts @ ~(goes | is_invalid))
    if is_invalid.any():
        report.refuse(int(counts @ is_invalid), _BAD_LABELS)
    series, row_goes = np.arange(len(routes)).repeat(counts), goes.repeat(counts)
    mistimed = np.unique(series[row_goes & ~is_valid], return_counts=True)
    async for place, count in in_turns(zip(*(each.tolist() for each in mistimed), strict=True)):
        report.refuse(count, f"{routes[place].series}: {_BAD_TIME}")
    is_valid &= row_goes
    return np.bincount(series[is_valid], minlength=len(routes)), rows.compress(is_valid)


def _end_clocks(routes: list[Route], counts: Integers, rows: Rows) -> set[int]:
    """Replace each value that is a date by a stale marker. Return the places of those series."""
    values, clocks = rows["value"], set()
    with np.errstate(invalid="ignore"):  # a stale marker is a signalling NaN
        dates = [np.abs(unit * values - rows["time"]) < DATE_MICROS for unit in DATE_UNITS]
    for unit, is_date in zip(DATE_UNITS, dates, strict=True):
        if is_date.any():
            series = np.arange(len(routes)).repeat(counts)
            is_date &= np.array([each.date_unit == unit for each in routes])[series]
            values[is_date] = STALE
            clocks.update(series[is_date].tolist())
    return clocks


def _note_outcome(gathered: Gathered, place: int, outcome: Outcome, report: Report) -> None:
    name = gathered.appends.names[place]
    if isinstance(outcome, Receipt):
        report.receipts.append(outcome)
        for reason, count in (outcome.skipped or {}).items():
            if reason != "late":
                report.skipped[reason] += count
            elif count:
                report.refuse(count, f"{name}: {_LATE}", reason, gathered.is_whole_at(place))
    elif isinstance(outcome, StoreError | BusyError):
        report.outage = report.outage or outcome
    elif not isinstance(outcome, NoSuchStreamError):  # which only a stale marker meets
        is_fault = not isinstance(outcome, REFUSALS)
        cause = f"{name}: {'Henka has a fault; its log has the details' if is_fault else outcome}"
        size, is_whole = gathered.size_at(place), gathered.is_whole_at(place)
        report.refuse(size, cause, "fault" if is_fault else "invalid", is_whole)


def _latest_time() -> int:
    return int((time.time() + MAX_SECONDS_AHEAD) * 1e6)
