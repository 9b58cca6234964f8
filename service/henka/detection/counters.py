"""Turns running totals into rates: per second, or per observation in an untimed stream."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from henka.schema.observations import LARGEST_VALUE, Rows, is_timed
from henka_kernels.rates import MICROSECONDS_PER_SECOND, rate_of, to_rates
from henka_kernels.runtime.records import Floats, Integers


def rate_per_second(rise: float, wait_micros: int) -> float:
    """Work out one rate, exactly as `Counters.rates` would. A reset gives NaN."""
    return rate_of(rise, wait_micros / MICROSECONDS_PER_SECOND, LARGEST_VALUE)


@dataclass(frozen=True)
class Counters:
    """What is needed of earlier totals to turn the next into rates. Each array is (channels,)."""

    totals: Floats  # the last that was not missing
    at: Integers  # its time, or its index in an untimed stream
    # Only in a snapshot: the position and value of the oldest rate among the recent rows.
    first_rows: Floats
    first_rates: Floats

    @classmethod
    def new(cls, width: int) -> Self:
        unknown = np.full(width, np.nan)
        return cls(unknown, np.zeros(width, np.int64), unknown, unknown)

    def rates(self, rows: Rows, start: int) -> tuple[Rows, Self]:
        """Convert rows of totals from index `start`. Return the rates, and the counters after them.

        A channel's first total has no rate, and nor has one after a reset.
        """
        memory, totals, at = bytearray(rows.tobytes()), self.totals.copy(), self.at.copy()
        to_rates(np.frombuffer(memory), totals, at, -1 if is_timed(rows) else start, LARGEST_VALUE)
        after = type(self)(totals, at, self.first_rows, self.first_rates)
        return np.frombuffer(memory, rows.dtype), after

    def with_first_rates(self, rates: Rows) -> Self:
        """Save each channel's oldest rate among the recent rows.

        A restore recomputes rates from stored totals, and the oldest total has no predecessor.
        """
        if not len(rates):
            return self
        values = rates["value"].reshape(len(rates), len(self.totals))
        rows = np.isnan(values).argmin(axis=0)
        first_rates = values[rows, np.arange(len(rows))]
        return replace(self, first_rows=rows.astype(float), first_rates=first_rates)

    def recovered(self, totals: Rows, start: int) -> Rows:
        """Recompute, from their totals, the rates that `with_first_rates` was given."""
        if not len(totals):
            return totals
        rates, _ = self.new(len(self.totals)).rates(totals, start)
        values = rates["value"].reshape(len(rates), -1)
        known = np.flatnonzero(~np.isnan(self.first_rates))
        values[self.first_rows[known].astype(int), known] = self.first_rates[known]
        return rates
