"""Reads a whole file into observations."""

import re
from dataclasses import dataclass

import numpy as np

from henka.files.axis import Axis, split_off_axis
from henka.files.numbers import is_missing, is_number, read_numbers
from henka.files.reading import Column, FileError, Hints
from henka.files.table import read_table
from henka.schema.batch import MAX_CHANNELS, MAX_NAME_CHARS, Batch
from henka.schema.errors import InvalidInputError
from henka.schema.observations import Rows, first_step_back, make_rows

_SERIES_NAME = re.compile(
    r"(host|instance|server|node|pod|device|sensor|series|metric|symbol|ticker)[ _]?(name|id)?|id",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Series:
    """A file's observations, with the names of the columns that they came from."""

    source: str  # the file's name, for display
    columns: list[str]
    axis: str | None  # the name of the column of times or row numbers
    rows: Rows
    notes: list[str]  # whatever was left out, or read in a way that may surprise

    @property
    def batch(self) -> Batch:
        return Batch(self.rows, tuple(self.columns) if len(self.columns) > 1 else None)


def read_series(data: bytes, source: str, hints: Hints) -> Series:
    """Read a file's bytes. Raise `FileError` if they are unreadable or ambiguous."""
    table = read_table(data, hints)
    axis, columns = split_off_axis(table, hints)
    columns = (
        _named_columns(columns, hints.columns)
        if hints.columns
        else _numeric_columns(columns, axis, table.notes)
    )
    names = [column.name for column in columns]
    if len(names) > MAX_CHANNELS:
        raise FileError(f"a stream has at most {MAX_CHANNELS} channels: choose with --column")
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise FileError(f"two columns have the same name, {twice!r}; give each its own")
    if len(names) > 1 and max(map(len, names)) > MAX_NAME_CHARS:
        raise FileError(f"a column's name has over {MAX_NAME_CHARS} characters")
    hints.check_size(0, values=sum(len(column.cells) for column in columns))
    values = read_numbers(columns, hints.decimal, table.delimiter)
    if np.isnan(values).all():
        raise FileError(f"there are no values in {', '.join(map(repr, names)) or 'the file'}")
    timed = axis and axis.micros is not None
    rows = _timed_rows(values, axis, table.notes) if axis and timed else make_rows(values)
    return Series(source, names, axis.column.name if axis else None, rows, table.notes)


def _named_columns(columns: list[Column], wanted: list[str]) -> list[Column]:
    names = [column.name for column in columns]
    if absent := [name for name in wanted if name not in names]:
        raise FileError(
            f"there is no column {absent[0]!r}; the file has {', '.join(map(repr, names))}"
        )
    return [column for column in columns if column.name in wanted]


def _numeric_columns(columns: list[Column], axis: Axis | None, notes: list[str]) -> list[Column]:
    """Keep the columns that have any number.

    If none has, keep the first, so that parsing it reports an error.
    """
    numeric = [any(map(is_number, column.cells)) for column in columns]
    if not any(numeric):
        return columns[:1]
    for column, kept in zip(columns, numeric, strict=True):
        if not kept or _SERIES_NAME.fullmatch(column.name):
            _refuse_if_it_names_series(column, axis, kept)
        if not kept:
            notes.append(f"Left out column {column.name!r}: it has no numbers.")
    return [column for column, kept in zip(columns, numeric, strict=True) if kept]


def _refuse_if_it_names_series(column: Column, axis: Axis | None, is_numeric: bool) -> None:
    """Refuse a column that seems to say which of several series each row belongs to.

    For example, rows for host a and host b at the same times are two series, not one stream.
    """
    kinds = {cell for cell in column.cells if not is_missing(cell)}
    if axis and 1 < len(kinds) <= len(column.cells) // 2:
        times = axis.column.cells
        share_times = len(set(zip(times, column.cells, strict=True))) > 1.5 * len(set(times))
        if share_times or (_SERIES_NAME.fullmatch(column.name) and not is_numeric):
            raise FileError(
                f"column {column.name!r} seems to tell {len(kinds)} series apart. Give each its "
                "own file or column, or name the values with --column to read them as one"
            )


def _timed_rows(values: np.ndarray, axis: Axis, notes: list[str]) -> Rows:
    """Pair the values with their times. Reverse a newest-first file, and refuse an unsorted one."""
    assert axis.micros is not None
    try:
        rows = make_rows(values, axis.micros.astype("datetime64[us]"))
    except InvalidInputError as error:
        raise axis.column.error(int(error.field.rpartition(".")[2]), error.reason) from None
    if (back := first_step_back(rows)) is None:
        return rows
    if first_step_back(rows[::-1]) is None:
        notes.append("The newest row is first, so rows are read and counted from the bottom.")
        return rows[::-1].copy()
    raise axis.column.error(
        back,
        "is earlier than the time before it. Sort the rows, pass --timezone if clocks went back, "
        "or ignore times with --untimed",
    )
