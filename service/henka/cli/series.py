"""A file as observations."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from henka.cli.axis import Axis, as_axis, holds_dates
from henka.cli.cells import parse_number
from henka.cli.errors import CommandError
from henka.cli.table import Column, read_table
from henka.streams.batch import MAX_CHANNELS, Batch
from henka.streams.errors import InvalidInputError
from henka.streams.observations import Rows, first_step_back, make_rows

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Series:
    source: str
    columns: list[str]
    axis: str | None
    rows: Rows

    @property
    def batch(self) -> Batch:
        return Batch(self.rows, tuple(self.columns) if len(self.columns) > 1 else None)


def read_series(file: str, wanted: list[str], untimed: bool) -> Series:
    axis, columns = _split_off_axis(read_table(file), wanted, untimed)
    columns = _choose(columns, wanted)
    names = [column.name for column in columns]
    if names == ["1", "2"] and not wanted and all(cell.isdigit() for cell in columns[1].cells):
        _refuse_if_one_number(columns[0])
    try:
        values = np.array([column.parse(parse_number) for column in columns]).T
    except CommandError as error:
        advice = ". Name the columns to read with --column" if len(columns) > 1 else ""
        raise CommandError(f"{error}{advice}") from None
    if np.isnan(values).all():
        raise CommandError(f"there are no values in {', '.join(map(repr, names))}")
    if not axis and len(columns) == 1 and (blank := columns[0].cells.count("")):
        log.warning("Blank lines or cells are read as missing values: %d of them.", blank)
    rows = make_rows(values) if axis is None or axis.micros is None else _timed(values, axis)
    source = "standard input" if file == "-" else Path(file).name
    return Series(source, names, axis.column.name if axis else None, rows)


def _split_off_axis(
    columns: list[Column], wanted: list[str], untimed: bool
) -> tuple[Axis | None, list[Column]]:
    """The first column may be any axis. Dates may also stand later, as after pandas's index."""
    axis = None
    if (
        len(columns) > 1
        and columns[0].name not in wanted
        and (axis := as_axis(columns[0], untimed))
    ):
        columns = columns[1:]
    dates = next((column for column in columns if holds_dates(column)), None)
    if dates and len(columns) > 1 and (axis is None or axis.micros is None):
        return as_axis(dates, untimed), [column for column in columns if column is not dates]
    if (
        axis
        and axis.micros is None
        and not untimed
        and re.search("date|time", axis.column.name, re.I)
    ):
        log.warning("Column %r has no dates or Unix times, so rows go by index.", axis.column.name)
    return axis, columns


def _choose(columns: list[Column], wanted: list[str]) -> list[Column]:
    names = ", ".join(repr(column.name) for column in columns)
    for name in set(wanted) - {column.name for column in columns}:
        raise CommandError(f"there is no column {name!r}; the file has {names}")
    chosen = [column for column in columns if not wanted or column.name in wanted]
    if len(chosen) > MAX_CHANNELS:
        raise CommandError(f"a stream has at most {MAX_CHANNELS} channels: choose with --column")
    if len({column.name for column in chosen}) < len(chosen):
        raise CommandError("two columns have the same name")
    return chosen


def _refuse_if_one_number(whole_part: Column) -> None:
    """Without a header, 12,5 is one value with a decimal comma or a row of two."""
    if all(cell.removeprefix("-").isdigit() for cell in whole_part.cells):
        raise CommandError(
            "the rows may be single numbers with a decimal comma. "
            "Write those with a point, or give two channels a header"
        )


def _timed(values: np.ndarray, axis: Axis) -> Rows:
    assert axis.micros is not None
    try:
        rows = make_rows(values, axis.micros.astype("datetime64[us]"))
    except InvalidInputError as error:
        raise axis.column.error(int(error.field.rpartition(".")[2]), error.reason) from None
    if (back := first_step_back(rows)) is None:
        return rows
    if first_step_back(rows[::-1]) is None:
        log.warning("The newest row is first, so rows are read and counted from the bottom.")
        return rows[::-1].copy()
    reason = "is earlier than the time before it. Sort the rows, or ignore times with --untimed"
    raise axis.column.error(back, reason)
