"""A table with typed columns, and the series that are made from it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from henka.schema.batch import Batch
from henka.schema.observations import Rows
from henka.tables.choices import TableError

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Column:
    """A column of times, of numbers, or else of words.

    One that is of the first two kinds but cannot be read has an `error`, to raise if it is needed.
    """

    name: str
    cells: Any  # a sequence, as the user gave it
    kind: str = "words"
    values: Any = None  # Unix microseconds, or floats with NaN for missing values
    error: TableError | None = None
    notes: Sequence[str] = ()  # to give if it is used
    may_be_data: bool = True  # unlike a DataFrame's index

    @cached_property
    def codes(self) -> Integers:
        """Each row's value as a number from 0. Words are numbered as they first appear."""
        if self.values is not None:
            return np.unique(self.values, return_inverse=True)[1]
        numbers = {cell: number for number, cell in enumerate(dict.fromkeys(self.cells))}
        return np.fromiter(map(numbers.__getitem__, self.cells), np.int64, len(self.cells))

    @cached_property
    def variety(self) -> int:
        """How many different values it has."""
        return int(self.codes.max(initial=-1)) + 1

    @cached_property
    def is_discrete(self) -> bool:
        """Whether it holds words or whole numbers, as a key does."""
        is_whole = self.kind == "numbers" and (self.error or not np.any(self.values % 1 > 0))
        return bool(self.kind == "words" or is_whole)


@dataclass(frozen=True)
class Table:
    """Columns with their parts assigned."""

    data: list[Column]
    others: list[Column]  # keys that the user chose, and whatever is neither data nor the axis
    times: Column | None
    row_names: Column | None
    are_runs: bool  # whether those name commits, builds or the like
    axis: Column | None  # one of those two, or a column of row numbers
    places: Floats | None  # the rows' places along the axis, equal for simultaneous ones
    notes: list[str]  # whatever was left out, or read in a way that may surprise

    def __len__(self) -> int:
        return len(self.data[0].cells)


@dataclass(frozen=True)
class Series:
    """One stream's observations."""

    name: str
    columns: list[str]
    rows: Rows
    labels: dict[str, str] = field(default_factory=dict)
    row_names: Sequence[str] | None = None
    are_runs: bool = False  # whether the rows' names are those of commits, builds or the like
    positions: Integers | None = None  # of its rows in the table

    @property
    def batch(self) -> Batch:
        return Batch(self.rows, tuple(self.columns) if len(self.columns) > 1 else None)


@dataclass(frozen=True)
class Dataset:
    """All the series of one table."""

    series: list[Series]
    axis: str | None
    keys: list[str]  # the columns whose values tell the series apart
    is_fleet: bool  # false if the whole table is one stream
    notes: list[str]


def is_sorted(numbers: NDArray[Any], share: float = 1.0) -> bool:
    """Tell whether at least this share of the steps goes one way."""
    steps = np.diff(numbers)
    return bool(max(np.sum(steps >= 0), np.sum(steps <= 0)) >= share * len(steps))


def count_distinct(codes: NDArray[Any]) -> int:
    return count_runs(np.sort(codes))  # which is several times as fast as `np.unique`


def count_runs(codes: NDArray[Any]) -> int:
    return int(np.count_nonzero(np.diff(codes))) + 1
