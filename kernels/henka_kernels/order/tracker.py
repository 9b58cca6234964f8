"""One channel's state behind a Python face, and the compiled loop that advances it."""

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import IO, Any, Self, cast

import numpy as np

from henka_kernels.findings import Finding
from henka_kernels.mechanisms import Trigger, Veto, switches
from henka_kernels.order.alarms import Thresholds
from henka_kernels.order.dms.frontier import CONFIRMING_POINTS, EMPTY
from henka_kernels.order.shapes import Size, capacity
from henka_kernels.order.state import Scratch, State, new_state
from henka_kernels.order.step import WARM_UP, Outcome, skip, step
from henka_kernels.runtime import records
from henka_kernels.runtime.compiled import entry_point
from henka_kernels.runtime.records import Flags, Floats, Integers

UNTIMED: Integers = np.empty(0, np.int64)


@entry_point
def _advance(
    states: Sequence[State],
    scratches: Sequence[Scratch],
    max_order: int,
    slots: int,
    values: Floats,
    times: Integers,
    interval: float,
    odds: float,
    test_weight: float,
    least_jump: float,
    on: Flags,
) -> tuple[int, int]:
    state, scratch = states[0], scratches[0]
    size = Size(max_order + 1, 2 * max_order + 2, slots)
    thresholds = Thresholds(odds, test_weight, least_jump)  # numba takes tuples in slowly
    for i in range(len(values)):
        if interval and state.observed and times[i] - state.time > 1.5 * interval:
            skipped = np.rint((times[i] - state.time) / interval) - 1
            skip(state, size, scratch, values[i], skipped, on)
        state.time = times[i] if len(times) else 0
        outcome = step(state, size, scratch, values[i], thresholds, on)
        if outcome != Outcome.NOTHING:
            return i + 1, outcome.value
    return len(values), Outcome.NOTHING.value


@lru_cache(256)
def _scratch(
    max_order: int, slots: int, thread: int
) -> tuple[Sequence[Scratch], memoryview, bytes]:
    """One thread's scratch space, its memory, and the zeros that clear it."""
    scratch = records.zeroed(Scratch, **capacity(max_order, slots))
    return records.boxed(scratch), records.memory(scratch), records.to_bytes(scratch)


@dataclass(frozen=True)
class Candidate:
    """A slot of the frontier. Lengths are in bits."""

    t_c: int
    order: int
    trend: bool
    code_length: float  # of the whole stream, on the best resetting path through this state
    evidence_bits: float
    weight: float  # its fixed-share posterior
    incumbent: bool


class Tracker:
    def __init__(self, max_order: int, slots: int, state: State) -> None:
        self.max_order, self._slots, self._state = max_order, slots, state

    @classmethod
    def new(cls, max_order: int, slots: int, first_index: int = 0, adjacent: bool = False) -> Self:
        state = new_state(max_order, slots, first_index)
        state.models.adjacent = adjacent and max_order > 0
        return cls(max_order, slots, state)

    @classmethod
    def read(cls, source: IO[bytes], max_order: int, slots: int) -> Self:
        """Read what `to_bytes` wrote for a tracker of this size."""
        return cls(max_order, slots, records.read(source, State, **capacity(max_order, slots)))

    def to_bytes(self) -> bytes:
        return records.to_bytes(self._state)

    def __copy__(self) -> Self:
        return type(self)(self.max_order, self._slots, records.copy(self._state))

    @property
    def size_bytes(self) -> int:
        return records.size_bytes(self._state)

    def advance(
        self,
        values: Floats,
        thresholds: Thresholds,
        times: Integers = UNTIMED,
        interval: float = 0.0,
    ) -> tuple[int, Finding | None]:
        """Read values (n,), stopping at the first finding. Return how many were read, and it.

        With times (n,) that come at a regular `interval`, a longer wait is a gap.
        """
        scratch, memory, zeros = _scratch(self.max_order, self._slots, threading.get_ident())
        memory[:] = zeros
        # One memory layout, so that there is one compiled version.
        values = np.array(values, np.float64, order="C")
        taken, outcome = _advance(
            records.boxed(self._state),
            scratch,
            self.max_order,
            self._slots,
            values,
            times.copy(),
            interval,
            thresholds.odds,
            thresholds.test_weight,
            thresholds.least_jump,
            switches(),
        )
        if not outcome:
            return taken, None
        if outcome == Outcome.OVERFLOW:
            self._state = self.anew(self.index)._state
            return taken, None
        return taken, self._finding(Outcome(outcome))

    def _finding(self, outcome: Outcome) -> Finding:
        trigger, index = Trigger.REGIME_ODDS, self.index - 1
        if outcome == Outcome.ALARM:
            onset, order = self._of_incumbent("start"), self._of_incumbent("order_before")
            return Finding(trigger, index, onset, self.evidence_bits, order_before=order)
        stopped = self._state.stopped
        bits = math.log2(max(stopped.odds, 1.0))
        return Finding(trigger, index, int(stopped.onset), bits, vetoed_by=Veto(stopped.veto))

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

    def anew(self, first_index: int) -> Self:
        return self.new(self.max_order, self._slots, first_index, self._state.models.adjacent)

    def mark_reported(self, index: int) -> None:
        """Raise no alarm for a change that began at or before `index`."""
        self._state.alarms.last = max(self._state.alarms.last, index)

    @property
    def index(self) -> int:
        """The index of the next observation."""
        return int(records.scalar(self._state, "index"))

    @property
    def can_alarm(self) -> bool:
        return bool(records.scalar(self._state, "observed") > WARM_UP + CONFIRMING_POINTS)

    @property
    def order(self) -> int:
        return int(records.scalar(self._state, "order"))

    @property
    def evidence_bits(self) -> float:
        return math.log2(max(records.scalar(self._state, "evidence"), 1.0))

    def _of_incumbent(self, field: str) -> int:
        frontier = cast(Any, records.boxed(self._state))["frontier"]
        return int(frontier[field][0, frontier["incumbent"].item()])

    @property
    def switching_order(self) -> int:
        return int(np.argmax(self._state.switching.weight))

    def order_weights(self) -> Floats:
        """The fixed-share posterior of each order, (max_order + 1,)."""
        orders = self.max_order + 1
        by_model = self._state.models.weight[: 2 * orders] @ self._state.fixed_share.overall
        weights: Floats = by_model.reshape(orders, 2).sum(axis=1)
        return weights / weights.sum() if weights.any() else np.full(orders, 1 / orders)

    def candidates(self) -> list[Candidate]:
        """The frontier, oldest first."""
        frontier, paths, shares = (
            self._state.frontier,
            self._state.resetting,
            self._state.fixed_share.overall,
        )
        found = []
        for slot in np.flatnonzero(frontier.start != EMPTY).tolist():
            weights = self._state.models.weight[: 2 * self.max_order + 2, slot]
            model = int(np.argmax(weights))
            nats = paths.nats - np.log(paths.weight[slot]) - np.log(weights[model])
            found.append(
                Candidate(
                    t_c=int(frontier.start[slot]),
                    order=model // 2,
                    trend=bool(model % 2),
                    code_length=float(nats / np.log(2)),
                    evidence_bits=float(
                        np.log2(max(frontier.evidence[slot], np.finfo(float).tiny))
                    ),
                    weight=float(shares[slot] / shares.sum()),
                    incumbent=bool(slot == frontier.incumbent),
                )
            )
        return sorted(found, key=lambda candidate: candidate.t_c)
