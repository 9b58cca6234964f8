"""One request's samples of one series: which of them are of use, and how they join its queue."""

from dataclasses import dataclass, field

import numpy as np

from henka.schema.observations import Rows
from henka.series.cells import are_markers, is_classic, merged_cells, packed, samples_in, unpacked
from henka.series.decoded import Layout
from henka.series.ordering import Advance, Kept, Position, Queue, rows_of
from henka_kernels.rhythm import failover_seconds, usual_step

RUN_SAMPLES = 16  # a request with more of one series has left out none between them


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
        return not are_markers(self.cells).all()

    def advance(self, position: Position, now: float) -> Advance:
        """Add the samples to those that a series holds, and take out what is ready."""
        if self.last is None or self.last[0] != position:
            self.last = position, self._advance(position, now)
        return self.last[1]

    def _advance(self, position: Position, now: float) -> Advance:
        kept = position.kept if position.kept.layout == self.layout else Kept(self.layout)
        held = unpacked(kept.held, self.layout)
        cells, replica = self._chosen(position, held)
        skipped = {"replica": self.size - samples_in(cells, self.layout)} if self.replica else {}
        if not len(cells):
            return Advance(position, rows_of(cells, kept), cells, skipped=skipped)
        times = cells["time"]
        is_old = times <= position.newest_time
        old, new = (cells[is_old], cells[~is_old]) if is_old.any() else (held[:0], cells)
        if len(old) and kept.previous and is_classic(kept.layout):
            kept = kept._replace(previous=packed(_with_late_buckets(kept, old)))
        if self.backfill:  # but no live sample that is held becomes history
            live = held["time"][held["time"] > kept.backfill_until]
            until = min(int(times.max()), int(live[0]) - 1) if len(live) else int(times.max())
            kept = kept._replace(backfill_until=max(until, kept.backfill_until))
        merged, duplicates, conflicts = merged_cells(held, new, self.layout)
        queue = Queue(position._replace(kept=kept, replica=replica), merged, now)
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


def _with_late_buckets(kept: Kept, old: Rows) -> Rows:
    """Add to a classic histogram's last sample the buckets that came after it was taken."""
    previous = unpacked(kept.previous, kept.layout)
    late = old[(old["time"] == previous["time"][0]) & ~are_markers(old)]
    return merged_cells(previous, late, kept.layout)[0]
