"""Puts one series' samples in order, and holds those that must wait.

A sample waits if it leaves a gap, or if it is a histogram that still lacks buckets. It is held in
its stream's head, so it is stored when its request is answered. The wait ends when the samples
before it come. Otherwise the roll call ends it, or the limit on held samples does.
"""

import math
from base64 import b64decode, b64encode
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from henka.ingest.appends import AHEAD_SECONDS
from henka.schema.errors import InvalidInputError
from henka.schema.observations import Rows, column_of, row_type, width_of
from henka.schema.times import UNTIMED
from henka.series.decoded import MAX_BUCKETS, Integers, Layout, are_stale
from henka.series.histograms import statistics_of
from henka.streams.head import Hold
from henka.streams.rhythm import steps_after
from henka_kernels.rhythm import Steps, failover_seconds, gap_seconds, usual_step

Mask = NDArray[np.bool_]

# Senders double their pause after each failure, up to a minute. So a sample that has been missing
# for some time comes within about as long again, and it is awaited for twice that.
MIN_WAIT_SECONDS, MAX_WAIT_SECONDS = 10.0, 90.0
FIRST_WAIT_SECONDS = 6.0  # for a new histogram's other buckets; Prometheus sends every five
RUN_SAMPLES = 16  # a request with more of one series has left out none between them
JUMPED_SAMPLES = 3  # so many ahead of the clock, with no other, show that the sender's has jumped
UNPACED_WAIT_SECONDS = 360.0  # of such a sample, in a series whose pace is not known
MAX_HELD_SAMPLES, MAX_HELD_CELLS = 4096, 20_000


class Kept(NamedTuple):
    """What a series keeps between requests, in a form that JSON can hold."""

    layout: Layout | None = None  # None for plain numbers
    held: str = ""  # cells, in base64
    previous: str = ""  # likewise, a histogram's last sample
    backfill_until: int = -1  # the time up to which the held ones are backfill
    is_overtaken: bool = False  # whether the series has gone on, far behind the held ones


class Position(NamedTuple):
    """How far a series has come."""

    newest_time: int = UNTIMED
    taken: int = 0  # samples
    steps: Steps = (0.0, 0.0)
    lead_minutes: int = 0  # by which its newest sample was ahead of the server's clock
    has_ended: bool = False
    replica: str = ""
    hold: Hold | None = None
    kept: Kept = Kept()


class Advance(NamedTuple):
    """What came of some samples, or of the end of a wait."""

    position: Position
    rows: Rows  # now ready: values, or a histogram's statistics
    old: Rows  # the cells that are not after the series' newest time
    duplicates: int = 0  # of held samples
    skipped: dict[str, int] = {}  # noqa: RUF012
    ends: bool = False  # whether a stale marker follows the rows
    backfill: bool = False  # whether the rows are


@dataclass(slots=True)
class Arrival:
    """One request's samples of one series. A histogram's streams share it, and the work on it."""

    cells: Rows  # a plain number's cell is its row
    layout: Layout | None = None
    replica: str = ""
    backfill: bool = False
    in_order: bool = False  # whether nothing earlier can come
    is_undivided: bool = False  # whether its request seems to hold whole classic histograms
    last: tuple[Position, Advance] | None = field(default=None, repr=False)

    @property
    def size(self) -> int:
        return samples_in(self.cells, self.layout)

    @property
    def has_values(self) -> bool:
        return not _are_stale(self.cells).all()

    def advance(self, position: Position, now: float) -> Advance:
        """Add the samples to those that a series holds, and take out what is ready."""
        if self.last is None or self.last[0] != position:
            self.last = position, self._advance(position, now)
        return self.last[1]

    def _advance(self, position: Position, now: float) -> Advance:
        kept = position.kept if position.kept.layout == self.layout else Kept(self.layout)
        held = _unpacked(kept.held, self.layout)
        cells, replica = self._chosen(position, held)
        skipped = {"replica": self.size - samples_in(cells, self.layout)} if self.replica else {}
        if not len(cells):
            return Advance(position, _rows_of(cells, kept), cells, skipped=skipped)
        times = cells["time"]
        is_old = times <= position.newest_time
        old, new = (cells[is_old], cells[~is_old]) if is_old.any() else (held[:0], cells)
        if len(old) and kept.previous and _is_classic(kept.layout):
            kept = kept._replace(previous=_packed(_with_late_buckets(kept, old)))
        if self.backfill:  # but no live sample that is held becomes history
            live = held["time"][held["time"] > kept.backfill_until]
            until = min(int(times.max()), int(live[0]) - 1) if len(live) else int(times.max())
            kept = kept._replace(backfill_until=max(until, kept.backfill_until))
        merged, duplicates, conflicts = _merged(held, new, self.layout)
        queue = _Queue(position._replace(kept=kept, replica=replica), merged, now)
        if self.in_order:
            queue.excuse_gaps()
        elif len(times) > RUN_SAMPLES and len(np.unique(times)) > RUN_SAMPLES:
            queue.excuse_gaps(after=times.min(), until=times.max())
        if self.is_undivided and len(queue.times) > 1:
            queue.is_new_histogram = False
        found = queue.advance()
        if queue.is_too_long(found):
            found = queue.advance_at_last()
        skipped |= found.skipped | {"late": conflicts}
        return found._replace(old=old, duplicates=duplicates, skipped=skipped)

    def _chosen(self, position: Position, held: Rows) -> tuple[Rows, str]:
        """Select the cells that are of use, and name the replica that the series then follows.

        Another replica takes over once it is well ahead. Until then it may only fill a gap.
        """
        if not (self.replica and position.replica) or self.replica == position.replica:
            return self.cells, self.replica
        times, half_step = self.cells["time"], 1e6 * usual_step(position.steps) / 2
        newest = held["time"].item(-1) if len(held) else position.newest_time
        lead = 0 if position.has_ended else 1e6 * failover_seconds(position.steps)
        is_chosen = times > newest + half_step
        takes_over = self.has_values and times.max() > newest + lead and is_chosen.any()
        is_chosen &= takes_over
        if len(held):
            is_early = times < held["time"][0] - half_step
            is_chosen |= is_early & (times > position.newest_time + half_step)
        return self.cells[is_chosen], self.replica if takes_over else position.replica


def released(position: Position, now: float) -> Advance:
    """End the wait of the samples that a series holds."""
    kept = position.kept
    return _Queue(position, _unpacked(kept.held, kept.layout), now).advance_at_last()


def samples_in(cells: Rows, layout: Layout | None) -> int:
    """Count cells as their sender would: a whole histogram is one sample."""
    return len(np.unique(cells["time"])) if layout and layout.is_whole else len(cells)


class _Queue:
    """A series' cells after its newest time, in order, and the reasons for each time to wait."""

    def __init__(self, position: Position, cells: Rows, now: float) -> None:
        self._position, self._cells, self._now = position, cells, now
        kept, times, is_stale = position.kept, cells["time"], _are_stale(cells)
        self._edges = _edges(times)
        self.times = times[self._edges[:-1]]
        self._is_marker = np.logical_and.reduceat(is_stale, self._edges[:-1])
        self._is_partial = self._lack_buckets() if _is_classic(kept.layout) else None
        self.is_new_histogram = _is_classic(kept.layout) and not kept.previous
        self._gap = gap_seconds(position.steps, position.taken)
        steps = self.times - np.concatenate([[max(position.newest_time, 0)], self.times[:-1]])
        is_far = steps > 1e6 * self._gap
        lead = self.times / 1e6 - now - 60 * position.lead_minutes
        self._jumps = is_far & (lead > 60)
        if math.isinf(self._gap):
            self._jumps = (lead > AHEAD_SECONDS) & (steps > 1e6 * AHEAD_SECONDS)
        self._gaps = is_far & ~np.concatenate([[position.has_ended], self._is_marker[:-1]])
        self._history = int(self.times.searchsorted(kept.backfill_until, "right"))
        self._gaps[: self._history + bool(self._history)] = False

    def excuse_gaps(self, after: float = -1, until: float = math.inf) -> None:
        self._gaps &= (self.times <= after) | (self.times > until)

    def advance(self) -> Advance:
        """Take the samples up to the first that must wait."""
        waits = self._gaps | self._jumps | self.is_new_histogram
        waits = waits if self._is_partial is None else waits | self._is_partial
        return self._split(int(waits.argmax()) if waits.any() else len(waits))

    def is_too_long(self, found: Advance) -> bool:
        held = len(found.position.kept.held) * 3 // 4 // self._cells.itemsize
        return held > (MAX_HELD_CELLS if self._position.kept.layout else MAX_HELD_SAMPLES)

    def advance_at_last(self) -> Advance:
        """Take the samples that have waited in vain, or discard them if their times are wrong.

        A last one that lacks buckets, and any that jump ahead of the clock, wait anew.
        """
        position, count = self._position, len(self.times)
        is_vast = len(self._cells) > MAX_HELD_SAMPLES
        if self._jumps[0] and not is_vast:
            is_lone = count < JUMPED_SAMPLES and position.taken > 0
            if is_lone or position.kept.is_overtaken:
                return self._discarded()
        elif self._jumps.any() and not is_vast:
            return self._split(int(self._jumps.argmax()), is_forced=True)
        lacks = count > 1 and self._is_partial is not None and self._is_partial[-1]
        return self._split(count - int(lacks), is_forced=True)

    def _discarded(self) -> Advance:
        kept, nothing = self._position.kept, self._cells[:0]
        position = self._position._replace(hold=None, kept=Kept(kept.layout, "", kept.previous))
        skipped = {"mistimed": samples_in(self._cells, kept.layout)}
        return Advance(position, _rows_of(nothing, kept), nothing, skipped=skipped)

    def _lack_buckets(self) -> Mask:
        """Tell which samples lack a bucket that the last one had, or that another here has.

        A bucket that has ended, while others went on, is not awaited after that.
        """
        kept, own = self._position.kept, column_of(self._cells, 0)
        bounds = {math.inf, *own.tolist()}
        if len(bounds) > MAX_BUCKETS:
            raise InvalidInputError("le", f"a histogram has at most {MAX_BUCKETS:,} buckets")
        bounds.update(column_of(_unpacked(kept.previous, kept.layout), 0).tolist())
        sizes, awaited = self._edges[1:] - self._edges[:-1], np.full(len(self.times), len(bounds))
        if (ends := _are_stale(self._cells) & ~self._is_marker.repeat(sizes)).any():
            firsts = np.unique(own[ends], return_index=True)[1]
            awaited -= np.sort(self._cells["time"][ends][firsts]).searchsorted(self.times)
        lack: Mask = sizes < np.maximum(awaited, 2)
        return lack

    def _split(self, ready: int, is_forced: bool = False) -> Advance:
        """Take so many samples, and hold the rest. Backfill and live ones need a commit each."""
        ready, could_take = min(ready, self._history or ready), ready
        position, kept = self._position, self._position.kept
        taken, held = self._cells[: self._edges[ready]], self._cells[self._edges[ready] :]
        taken = taken[~is_stale] if (is_stale := _are_stale(taken)).any() else taken
        rows, ends = _rows_of(taken, kept), bool(ready and self._is_marker[ready - 1])
        previous = kept.previous
        if len(rows):
            newest = rows["time"].item(-1)
            position = position._replace(
                newest_time=newest,
                taken=position.taken + len(rows),
                steps=steps_after(position.steps, position.newest_time, rows),
                lead_minutes=lead_minutes(newest, self._now),
                has_ended=self._history > 0,
            )
            if kept.layout and not kept.layout.is_delta:
                previous = _packed(taken[taken["time"].searchsorted(newest) :])
        hold, is_overtaken = None, False
        if ready < could_take:
            hold = Hold(self._now, 0.0)
        elif len(held):
            hold, is_overtaken = self._hold(ready, position, is_forced)
        until = kept.backfill_until if ready < self._history else -1
        kept = Kept(kept.layout, _packed(held), previous, until, is_overtaken)
        position = position._replace(has_ended=position.has_ended or ends, hold=hold, kept=kept)
        return Advance(position, rows, taken[:0], ends=ends, backfill=self._history > 0)

    def _hold(self, ready: int, after: Position, is_forced: bool) -> tuple[Hold, bool]:
        """Time the wait of the first sample that is held. Say too whether it `is_overtaken`.

        A wait begins anew whenever the series moves on, unless the sample is ahead of the clock.
        """
        before = self._position
        first = _unpacked(before.kept.held[:32], before.kept.layout)["time"][:1].tolist()
        goes_on = not is_forced and first == [self.times[ready]]
        if before.hold and goes_on and (self._jumps[ready] or not ready):
            return before.hold, before.kept.is_overtaken or ready > 0
        if self._jumps[ready] and math.isinf(self._gap):
            seconds = UNPACED_WAIT_SECONDS
        elif self._jumps[ready]:
            seconds = max(JUMPED_SAMPLES * usual_step(after.steps), MAX_WAIT_SECONDS)
        elif self._gaps[ready]:
            missing_for = self._now - after.newest_time / 1e6 - usual_step(after.steps)
            seconds = min(max(2 * missing_for, MIN_WAIT_SECONDS), MAX_WAIT_SECONDS)
            seconds += min(max(self.times.item(ready) / 1e6 - self._now, 0), 60)  # if it is early
        elif self._is_partial is not None and self._is_partial[ready]:
            seconds = MAX_WAIT_SECONDS
        else:
            seconds = FIRST_WAIT_SECONDS
        return Hold(self._now, seconds), False


def lead_minutes(newest_time: int, arrived: float) -> int:
    return max(int((newest_time / 1e6 - arrived) // 60), 0)


def _merged(held: Rows, new: Rows, layout: Layout | None) -> tuple[Rows, int, int]:
    """Sort cells, and keep the first of those that share a time and a bound.

    Count the samples that repeat a kept one, and those that differ from it.
    """
    cells = np.frombuffer(held.tobytes() + new.tobytes(), new.dtype) if len(held) else new
    times = cells["time"]
    bounds = column_of(cells, 0) if layout else np.zeros(len(cells))
    is_later = times[1:] > times[:-1]
    if (is_later | ((times[1:] == times[:-1]) & (bounds[1:] > bounds[:-1]))).all():
        return cells, 0, 0
    order = np.lexsort((bounds, times))
    cells, times, bounds = cells[order], times[order], bounds[order]
    is_first = np.concatenate([[True], (times[1:] != times[:-1]) | (bounds[1:] != bounds[:-1])])
    bits = _values_of(cells).view(np.int64)
    differs = bits != bits[is_first][is_first.cumsum() - 1]
    repeats, conflicts = cells[~is_first & ~differs], cells[differs]
    return cells[is_first], samples_in(repeats, layout), samples_in(conflicts, layout)


def _with_late_buckets(kept: Kept, old: Rows) -> Rows:
    """Add to a classic histogram's last sample the buckets that came after it was taken."""
    previous = _unpacked(kept.previous, kept.layout)
    late = old[(old["time"] == previous["time"][0]) & ~_are_stale(old)]
    return _merged(previous, late, kept.layout)[0]


def _rows_of(cells: Rows, kept: Kept) -> Rows:
    if kept.layout is None:
        return cells
    return statistics_of(_unpacked(kept.previous, kept.layout), cells, kept.layout)


def _edges(times: Integers) -> Integers:
    """List where each time's cells begin, and then where the last one's stop."""
    is_edge = np.ones(len(times) + 1, bool)
    is_edge[1:-1] = times[1:] != times[:-1]
    return is_edge.nonzero()[0]


def _is_classic(layout: Layout | None) -> bool:
    return layout is not None and not layout.is_whole


def _values_of(cells: Rows) -> NDArray[np.float64]:
    return column_of(cells, width_of(cells) - 1)


def _are_stale(cells: Rows) -> Mask:
    return are_stale(_values_of(cells))


def _packed(cells: Rows) -> str:
    return b64encode(cells.tobytes()).decode()


def _unpacked(text: str, layout: Layout | None) -> Rows:
    """Decode cells, or as many as are whole in the beginning of such a text."""
    data, kind = b64decode(text), row_type(2 if layout else 1)
    return np.frombuffer(data, kind, len(data) // kind.itemsize)
