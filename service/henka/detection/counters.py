"""Running totals as rates: per second, or per observation in an untimed stream."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from henka.schema.observations import LARGEST_VALUE, Rows, is_timed
from henka_kernels.rates import to_rates
from henka_kernels.runtime.records import Floats, Integers


@dataclass(frozen=True)
class Counters:
    """Each channel's last total, and its time or index."""

    totals: Floats
    at: Integers
    first: Floats  # in a snapshot: the row and value of each channel's first recent rate (2, width)

    @classmethod
    def new(cls, width: int) -> Self:
        return cls(np.full(width, np.nan), np.zeros(width, np.int64), np.full((2, width), np.nan))

    def rates(self, rows: Rows, start: int) -> tuple[Rows, Self]:
        """For rows from index `start`. A first total has no rate, nor has one after a reset."""
        memory, totals, at = bytearray(rows.tobytes()), self.totals.copy(), self.at.copy()
        to_rates(np.frombuffer(memory), totals, at, -1 if is_timed(rows) else start, LARGEST_VALUE)
        return np.frombuffer(memory, rows.dtype), type(self)(totals, at, self.first)

    def beside(self, rates: Rows) -> Self:
        """For a snapshot: a store keeps totals, and the oldest cannot give its own rate."""
        values = rates["value"].reshape(len(rates), len(self.totals))
        return replace(self, first=_first(values)) if len(values) else self

    def recovered(self, totals: Rows, start: int) -> Rows:
        """The rates that were `beside` it, from their totals."""
        if not len(totals):
            return totals
        rates = self.new(len(self.totals)).rates(totals, start)[0]
        values, (rows, firsts) = rates["value"].reshape(len(rates), -1), self.first
        known = np.flatnonzero(~np.isnan(firsts))
        values[rows[known].astype(int), known] = firsts[known]
        return rates


def _first(values: Floats) -> Floats:
    rows = np.isnan(values).argmin(axis=0)
    return np.array([rows, values[rows, np.arange(len(rows))]])
