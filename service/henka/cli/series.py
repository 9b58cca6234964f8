"""A file as one channel of observations."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from henka.cli.axis import Axis, as_axis
from henka.cli.cells import parse_number
from henka.cli.errors import CommandError
from henka.cli.table import Column, read_table
from henka.streams.errors import InvalidInputError
from henka.streams.observations import Rows, first_step_back, make_rows

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Series:
    source: str
    column: str
    axis: str | None
    rows: Rows


def read_series(file: str, wanted: list[str], untimed: bool) -> Series:
    columns, axis = read_table(file), None
    # Row numbers, as pandas writes them, may stand before the times.
    while len(columns) > 1 and columns[0].name not in wanted and (not axis or axis.micros is None):
        found = as_axis(columns[0], untimed)
        if found is None or (axis and found.micros is None and not untimed):
            break
        axis, columns = found, columns[1:]
    column = _choose(columns, wanted)
    values = np.array(column.parse(parse_number))
    rows = make_rows(values) if axis is None or axis.micros is None else _timed(values, axis)
    source = "standard input" if file == "-" else Path(file).name
    return Series(source, column.name, axis.column.name if axis else None, rows)


def _choose(columns: list[Column], wanted: list[str]) -> Column:
    names = ", ".join(repr(column.name) for column in columns)
    for name in set(wanted) - {column.name for column in columns}:
        raise CommandError(f"there is no column {name!r}; the file has {names}")
    chosen = [column for column in columns if not wanted or column.name in wanted]
    if len(chosen) > 1:
        raise CommandError(f"Henka reads one channel: choose one of {names} with --column")
    return chosen[0]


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
