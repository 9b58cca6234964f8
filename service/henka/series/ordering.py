"""Puts one series' samples in order, and holds those that must wait.

A sample waits if it leaves a gap, or if it is a histogram that still lacks buckets. It is held in
its stream's head, so it is stored when its request is answered. The wait ends when the samples
before it come. Otherwise the roll call ends it, or the limit on held samples does.
"""

import math
from typing import NamedTuple

import numpy as np

from henka.ingest.appends import AHEAD_SECONDS
from henka.schema.errors import InvalidInputError
from henka.schema.observations import Rows, column_of
from henka.schema.times import UNTIMED
from henka.series.cells import (
    Mask,
    are_markers,
    is_classic,
    packed,
    samples_in,
    time_edges,
    unpacked,
)
from henka.series.decoded import MAX_BUCKETS, Layout
from henka.series.histograms import statistics_of
from henka.streams.head import Hold
from henka.streams.rhythm import steps_after
from henka_kernels.rhythm import Steps, gap_seconds, usual_step

# Senders double their pause after each failure, up to a minute. So a sample that has been missing
# for some time comes within about as long again, and it is awaited for twice that.
MIN_WAIT_SECONDS, MAX_WAIT_SECONDS = 10.0, 90.0
FIRST_WAIT_SECONDS = 6.0  # for a new histogram's other buckets; Prometheus sends every five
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


def released(position: Position, now: float) -> Advance:
    """End the wait of the samples that a series holds."""
    kept = position.kept
    return Queue(position, unpacked(kept.held, kept.layout), now).advance_at_last()


class Queue:
    """A series' cells after its newest time, in order, and the reasons for each time to wait."""

    def __init__(self, position: Position, cells: Rows, now: float) -> None:
        self._position, self._cells, self._now = position, cells, now
        kept, times, is_stale = position.kept, cells["time"], are_markers(cells)
        self._edges = time_edges(times)
        self.times = times[self._edges[:-1]]
        self._is_marker = np.logical_and.reduceat(is_stale, self._edges[:-1])
        self._is_partial = self._lack_buckets() if is_classic(kept.layout) else None
        self.is_new_histogram = is_classic(kept.layout) and not kept.previous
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
        return Advance(position, rows_of(nothing, kept), nothing, skipped=skipped)

    def _lack_buckets(self) -> Mask:
        """Tell which samples lack a bucket that the last one had, or that another here has.

        A bucket that has ended, while others went on, is not awaited after that.
        """
        kept, own = self._position.kept, column_of(self._cells, 0)
        bounds = {math.inf, *own.tolist()}
        if len(bounds) > MAX_BUCKETS:
            raise InvalidInputError("le", f"a histogram has at most {MAX_BUCKETS:,} buckets")
        bounds.update(column_of(unpacked(kept.previous, kept.layout), 0).tolist())
        sizes, awaited = self._edges[1:] - self._edges[:-1], np.full(len(self.times), len(bounds))
        if (ends := are_markers(self._cells) & ~self._is_marker.repeat(sizes)).any():
            firsts = np.unique(own[ends], return_index=True)[1]
            awaited -= np.sort(self._cells["time"][ends][firsts]).searchsorted(self.times)
        lack: Mask = sizes < np.maximum(awaited, 2)
        return lack

    def _split(self, ready: int, is_forced: bool = False) -> Advance:
        """Take so many samples, and hold the rest. Backfill and live ones need a commit each."""
        ready, could_take = min(ready, self._history or ready), ready
        position, kept = self._position, self._position.kept
        taken, held = self._cells[: self._edges[ready]], self._cells[self._edges[ready] :]
        taken = taken[~is_stale] if (is_stale := are_markers(taken)).any() else taken
        rows, ends = rows_of(taken, kept), bool(ready and self._is_marker[ready - 1])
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
                previous = packed(taken[taken["time"].searchsorted(newest) :])
        hold, is_overtaken = None, False
        if ready < could_take:
            hold = Hold(self._now, 0.0)
        elif len(held):
            hold, is_overtaken = self._hold(ready, position, is_forced)
        until = kept.backfill_until if ready < self._history else -1
        kept = Kept(kept.layout, packed(held), previous, until, is_overtaken)
        position = position._replace(has_ended=position.has_ended or ends, hold=hold, kept=kept)
        return Advance(position, rows, taken[:0], ends=ends, backfill=self._history > 0)

    def _hold(self, ready: int, after: Position, is_forced: bool) -> tuple[Hold, bool]:
        """Time the wait of the first sample that is held. Say too whether it `is_overtaken`.

        A wait begins anew whenever the series moves on, unless the sample is ahead of the clock.
        """
        before = self._position
        first = unpacked(before.kept.held[:32], before.kept.layout)["time"][:1].tolist()
        goes_on = not is_forced and first == [self.times[ready]]
        lacks_buckets = self._is_partial is not None and self._is_partial[ready]
        if before.hold and goes_on and (self._jumps[ready] or not ready):
            is_only_new = not (self._jumps[ready] or self._gaps[ready] or lacks_buckets)
            hold = Hold(before.hold.since, FIRST_WAIT_SECONDS) if is_only_new else before.hold
            return hold, before.kept.is_overtaken or ready > 0
        if self._jumps[ready] and math.isinf(self._gap):
            seconds = UNPACED_WAIT_SECONDS
        elif self._jumps[ready]:
            seconds = max(JUMPED_SAMPLES * usual_step(after.steps), MAX_WAIT_SECONDS)
        elif self._gaps[ready]:
            missing_for = self._now - after.newest_time / 1e6 - usual_step(after.steps)
            seconds = min(max(2 * missing_for, MIN_WAIT_SECONDS), MAX_WAIT_SECONDS)
            seconds += min(max(self.times.item(ready) / 1e6 - self._now, 0), 60)  # if it is early
        elif lacks_buckets:
            seconds = MAX_WAIT_SECONDS
        else:
            seconds = FIRST_WAIT_SECONDS
        return Hold(self._now, seconds), False


def lead_minutes(newest_time: int, arrived: float) -> int:
    return max(int((newest_time / 1e6 - arrived) // 60), 0)


def rows_of(cells: Rows, kept: Kept) -> Rows:
    """Give the rows that ready cells make: themselves, or a histogram's statistics."""
    if kept.layout is None:
        return cells
    return statistics_of(unpacked(kept.previous, kept.layout), cells, kept.layout)
