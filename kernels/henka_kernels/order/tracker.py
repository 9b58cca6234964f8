"""The Python interface to one channel's detector, and the compiled loop that advances it."""

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import IO, Any, Self, cast

import numpy as np

from henka_kernels.findings import CONFIRMING_POINTS, Finding
from henka_kernels.mechanisms import Trigger, Veto, switches
from henka_kernels.order.alarms import Thresholds
from henka_kernels.order.dms.frontier import EMPTY
from henka_kernels.order.null.walk import is_walking
from henka_kernels.order.shapes import Size, capacity
from henka_kernels.order.state import Scratch, State, new_state
from henka_kernels.order.step import WARM_UP_POINTS, Outcome, skip_gap, step
from henka_kernels.readings import RowReadings
from henka_kernels.runtime import records
from henka_kernels.runtime.compiled import entry_point, kernel
from henka_kernels.runtime.records import Floats, Integers, Switches

UNTIMED: Integers = np.empty(0, np.int64)  # the `times` of a stream without timestamps


@entry_point
def advance(
    states: Sequence[State],
    scratches: Sequence[Scratch],
    max_order: int,
    slots: int,
    values: Floats,
    times: Integers,
    interval: float,
    odds: float,
    test_weight: float,
    min_jump_sigmas: float,
    on: Switches,
    bits: Floats,
    orders: Floats,
) -> tuple[int, int]:
    """Run `step` on values (n,) until an outcome is other than NOTHING.

    Return the number of values read, and the last outcome. `states` and `scratches` each hold one
    record: see `records.boxed`. `bits` and `orders` (n,) get the readings after each value.
    """
    state, scratch = states[0], scratches[0]
    size = Size(max_order + 1, 2 * max_order + 2, slots)
    # Built here from numbers, because passing a tuple from Python to numba is slow.
    thresholds = Thresholds(odds, test_weight, min_jump_sigmas)
    for i in range(len(on)):  # in a record, they are read without reference counting
        scratch.on[i] = on[i]
    for i in range(len(values)):
        if interval and state.observed and times[i] - state.time > 1.5 * interval:
            skipped = np.rint((times[i] - state.time) / interval) - 1
            skip_gap(state, size, scratch, values[i], skipped)
        state.time = times[i] if len(times) else 0
        outcome = step(state, size, scratch, values[i], thresholds)
        bits[i], orders[i] = odds_bits(state.evidence), state.order
        if outcome != Outcome.NOTHING:
            return i + 1, outcome.value
    return len(values), Outcome.NOTHING.value


@kernel
def can_alarm(observed: int) -> bool:
    """Tell whether so many values are enough to end the warm-up and to confirm a change."""
    return observed > WARM_UP_POINTS + CONFIRMING_POINTS


@kernel
def odds_bits(odds: float) -> float:
    return math.log2(odds) if odds > 1.0 else 0.0


@lru_cache(256)
def _scratch(
    max_order: int, slots: int, thread: int
) -> tuple[Sequence[Scratch], memoryview, bytes]:
    """Return a thread's scratch record, a view of its memory, and the zero bytes that clear it.

    `thread` is only part of the cache key, so that no two threads share a record.
    """
    scratch = records.zeroed(Scratch, **capacity(max_order, slots))
    return records.boxed(scratch), records.memory(scratch), records.to_bytes(scratch)


@dataclass(frozen=True)
class Candidate:
    """A read-only summary of one slot of the frontier. Code lengths are in bits."""

    t_c: int  # the index at which the candidate's regime begins
    order: int  # of its best model
    trend: bool  # whether that model has a trend
    code_length: float  # of the whole stream, on the best resetting path that ends in that model
    evidence_bits: float  # log2 of its odds against the incumbent
    weight: float  # its posterior probability under fixed share
    incumbent: bool


class Tracker:
    """Detects changes in one channel, and estimates the order of its current autoregression."""

    def __init__(self, max_order: int, slots: int, state: State) -> None:
        self.max_order, self.slots, self.state = max_order, slots, state

    @classmethod
    def new(cls, max_order: int, slots: int, first_index: int = 0, adjacent: bool = False) -> Self:
        """Create a tracker whose first observation will have index `first_index`.

        With `adjacent`, a change must move the order by exactly one, as in the thesis.
        """
        state = new_state(max_order, slots, first_index)
        state.models.adjacent = adjacent and max_order > 0
        return cls(max_order, slots, state)

    @classmethod
    def read(cls, source: IO[bytes], max_order: int, slots: int) -> Self:
        """Read what `to_bytes` wrote for a tracker of this size."""
        return cls(max_order, slots, records.read(source, State, **capacity(max_order, slots)))

    def to_bytes(self) -> bytes:
        return records.to_bytes(self.state)

    def __copy__(self) -> Self:
        return type(self)(self.max_order, self.slots, records.copy(self.state))

    @property
    def size_bytes(self) -> int:
        return records.size_bytes(self.state)

    def advance(
        self,
        values: Floats,
        thresholds: Thresholds,
        times: Integers = UNTIMED,
        interval: float = 0.0,
        readings: RowReadings | None = None,
    ) -> tuple[int, Finding | None]:
        """Read values (n,) up to the first finding. Return how many were read, and the finding.

        If times (n,) come at a regular `interval`, a wait of over 1.5 intervals is a gap. If the
        state overflows, the tracker starts afresh and returns early with no finding. `readings`,
        of at least n rows, get those of the values that were read.
        """
        scratch, memory, zeros = _scratch(self.max_order, self.slots, threading.get_ident())
        memory[:] = zeros
        # numba compiles a version for each array layout, so always pass the same one.
        values = np.array(values, np.float64, order="C")
        taken, outcome = advance(
            records.boxed(self.state),
            scratch,
            self.max_order,
            self.slots,
            values,
            times.copy(),
            interval,
            thresholds.odds,
            thresholds.test_weight,
            thresholds.min_jump_sigmas,
            switches(),
            *(readings or RowReadings.blank(len(values))),
        )
        if not outcome:
            return taken, None
        if outcome == Outcome.OVERFLOW:
            self.state = self.restarted_at(self.index).state
            return taken, None
        return taken, self._finding(Outcome(outcome))

    def _finding(self, outcome: Outcome) -> Finding:
        """Build the finding for an alarm, or for a spell of vetoes that has just ended."""
        trigger, index = Trigger.REGIME_ODDS, self.index - 1
        if outcome == Outcome.ALARM:
            onset, order = self._incumbent_field("start"), self._incumbent_field("order_before")
            return Finding(trigger, index, onset, self.evidence_bits, order_before=order)
        veto_spell = self.state.veto_spell
        bits = odds_bits(veto_spell.odds)
        return Finding(trigger, index, int(veto_spell.onset), bits, vetoed_by=Veto(veto_spell.veto))

    def compile(self) -> None:
        """Compile or load the machine code for this tracker's size, by reading no values."""
        self.advance(np.empty(0), Thresholds(math.inf, 0.0, 0.0))

    def replay(
        self,
        values: Floats,
        thresholds: Thresholds,
        times: Integers = UNTIMED,
        interval: float = 0.0,
    ) -> None:
        """Read all the values (n,), and discard any findings."""
        while len(values):
            taken, _ = self.advance(values, thresholds, times, interval)
            values, times = values[taken:], times[taken:]

    def restarted_at(self, first_index: int) -> Self:
        """Return a new tracker with the same settings, which starts at `first_index`."""
        return self.new(self.max_order, self.slots, first_index, self.state.models.adjacent)

    def mark_reported(self, index: int) -> None:
        """Raise no alarm for a change that began at or before `index`."""
        self.state.alarms.last = max(self.state.alarms.last, index)

    @property
    def index(self) -> int:
        """The index of the next observation."""
        return int(records.scalar(self.state, "index"))

    @property
    def can_alarm(self) -> bool:
        return can_alarm(records.scalar(self.state, "observed"))

    @property
    def order(self) -> int:
        """The reported order, as chosen by the vote in `dms/vote.py`."""
        return int(records.scalar(self.state, "order"))

    @property
    def is_walk(self) -> bool:
        """Whether the stream is best explained as a random walk with heavy-tailed steps."""
        return is_walking(self.state.walk)

    @property
    def evidence_bits(self) -> float:
        """log2(F + w G) at the last observation, and at least 0. See `alarms.py`."""
        return odds_bits(records.scalar(self.state, "evidence"))

    def _incumbent_field(self, field: str) -> int:
        """Return the incumbent's entry in one of `Frontier`'s integer arrays."""
        frontier = cast(Any, records.boxed(self.state))["frontier"]
        return int(frontier[field][0, frontier["incumbent"].item()])

    @property
    def switching_order(self) -> int:
        """The order in which the best path of switching DMS ends."""
        return int(np.argmax(self.state.switching.weight))

    def order_weights(self) -> Floats:
        """Return each order's posterior probability under fixed share, (max_order + 1,)."""
        orders = self.max_order + 1
        by_model = self.state.models.weight[: 2 * orders] @ self.state.fixed_share.overall
        weights: Floats = by_model.reshape(orders, 2).sum(axis=1)
        return weights / weights.sum() if weights.any() else np.full(orders, 1 / orders)

    def candidates(self) -> list[Candidate]:
        """List the slots of the frontier, oldest first."""
        frontier, paths, shares = (
            self.state.frontier,
            self.state.resetting,
            self.state.fixed_share.overall,
        )
        found = []
        for slot in np.flatnonzero(frontier.start != EMPTY).tolist():
            weights = self.state.models.weight[: 2 * self.max_order + 2, slot]
            model = int(np.argmax(weights))
            nats = paths.nats - np.log(paths.weight[slot]) - np.log(weights[model])
            found.append(
                Candidate(
                    t_c=int(frontier.start[slot]),
                    order=model // 2,
                    trend=bool(model % 2),
                    code_length=float(nats / np.log(2)),
                    evidence_bits=float(
                        np.log2(max(frontier.odds_vs_incumbent[slot], np.finfo(float).tiny))
                    ),
                    weight=float(shares[slot] / shares.sum()),
                    incumbent=bool(slot == frontier.incumbent),
                )
            )
        return sorted(found, key=lambda candidate: candidate.t_c)
