"""Telling a file's axis from its data."""

import re
from dataclasses import dataclass, replace

import numpy as np

from henka.files.dates import TIME_OF_DAY, Micros, in_zone, is_date, read_dates, serial_dates
from henka.files.numbers import is_number, read_numbers
from henka.files.reading import Column, FileError, Hints, Table

_COUNTING = r"|#|n|no\.?|id|idx|index|row|row[ _(].*|step|sample|unnamed: 0"
_TIMING = (
    r"t|ts|epoch|unix|day|week|month|quarter|years?|date|datetime|[@_]?time|@?timestamp"
    r"|(date|time|timestamp|unix|epoch)[ _(].*|.*_at"
)
AXIS_NAME = re.compile(f"{_COUNTING}|{_TIMING}", re.IGNORECASE)
_UNIX_UNITS = {1e8: 1e6, 1e11: 1e3, 1e14: 1.0, 1e17: 1e-3}  # from this size on: µs per unit
_SERIAL = (20_000, 80_000)  # a spreadsheet's days from 1954 to 2119


@dataclass(frozen=True)
class Axis:
    column: Column
    micros: Micros | None  # None for row numbers


def split_off_axis(table: Table, hints: Hints) -> tuple[Axis | None, list[Column]]:
    """The first column may be any axis. Times may also stand later, as after pandas's index."""
    axis, columns = None, table.columns
    for column in table.columns:
        if len(columns) == 1 or (axis and axis.micros is not None):
            break
        if column.name in hints.columns:
            continue
        if _holds_dates(column, hints):
            clock = next((c for c in columns if TIME_OF_DAY.fullmatch(c.cells[0])), None)
            clock = None if ":" in column.cells[0] else clock
            axis = Axis(column, None if hints.untimed else read_dates(_with(column, clock), hints))
            return axis, [each for each in columns if each is not column and each is not clock]
        if found := _numeric(column, column is table.columns[0], table, hints):
            axis, columns = found, [each for each in columns if each is not column]
    return axis, columns


def _holds_dates(column: Column, hints: Hints) -> bool:
    if hints.dates and "%" in hints.dates and re.fullmatch(_TIMING, column.name, re.IGNORECASE):
        return True
    return any(map(is_date, column.cells[:3]))


def _with(dates: Column, clock: Column | None) -> Column:
    if not clock:
        return dates
    return replace(dates, cells=list(map(" ".join, zip(dates.cells, clock.cells, strict=True))))


def _numeric(column: Column, is_first: bool, table: Table, hints: Hints) -> Axis | None:
    """The column as Unix times, years, a spreadsheet's dates or row numbers, if it is any."""
    named = AXIS_NAME.fullmatch(column.name) is not None
    timing = re.fullmatch(_TIMING, column.name, re.IGNORECASE) is not None
    if not (is_first or timing):
        return None
    if not is_number(column.cells[0]):
        is_clock = TIME_OF_DAY.fullmatch(column.cells[0])
        if (
            not (is_first and timing)
            or is_clock
            or any(map(is_date, (c.cells[0] for c in table.columns)))
        ):
            return None
        return Axis(column, None if hints.untimed else read_dates(column, hints))
    try:
        numbers = read_numbers([column], hints.decimal, table.delimiter)[:, 0]
    except FileError:
        if named and is_first:
            raise
        return None
    steps = np.diff(numbers)
    whole = bool(np.all(numbers == np.floor(numbers)))
    years = whole and numbers.min() >= 1500 and numbers.max() <= 2100
    # Years may skip. Larger numbers must keep one step, or a rising counter would pass.
    regular = np.all(steps > 0) and (years or np.all(steps == steps[:1]))
    if not (named or (whole and regular)):
        return None
    if is_first and not np.isfinite(numbers).all():
        raise column.error(int(np.argmin(np.isfinite(numbers))), "is no place on an axis")
    if not (is_first or np.all(steps >= 0) or np.all(steps <= 0)):
        return None
    if hints.untimed:
        return Axis(column, None) if is_first or numbers.min() >= _SERIAL[0] else None
    micros = _times(column, numbers, years and is_first, table, hints)
    if micros is None and is_first and not re.fullmatch(_COUNTING, column.name, re.IGNORECASE):
        table.notes.append(
            f"Column {column.name!r} is taken for the axis, and has no dates, so rows go by index. "
            "Name it with --column to read it as data."
        )
    return Axis(column, micros) if is_first or micros is not None else None


def _times(
    column: Column, numbers: np.ndarray, years: bool, table: Table, hints: Hints
) -> Micros | None:
    name, least, most = column.name.lower(), numbers.min(), numbers.max()
    if name and re.fullmatch(_COUNTING, name):
        return None
    if years or (name.startswith("year") and least >= 1 and most <= 9999):
        whole = np.floor(numbers)
        start, end = (_new_year(year) for year in (whole, whole + 1))
        days = (numbers - whole) * (end - start) // 864e8
        return np.asarray(start + (days * 864e8).astype(np.int64))
    if all(re.fullmatch(r"(19|20)\d\d[01]\d[0-3]\d", cell) for cell in column.cells):
        return read_dates(column, hints)
    if _SERIAL[0] <= least and most <= _SERIAL[1] and re.search("date|time|day", name):
        if not (hints.dates == "serial" or "date" in name):
            reason = "may be a spreadsheet's date. Pass --dates serial if so, or else --untimed"
            raise column.error(0, reason)
        table.notes.append(f"Column {column.name!r} is read as a spreadsheet's day numbers.")
        return in_zone(serial_dates(numbers), column, hints)
    for size, unit in _UNIX_UNITS.items():
        if size <= least and most < 100 * size:
            return np.asarray(np.rint(numbers * unit), np.int64)
    return None


def _new_year(years: np.ndarray) -> Micros:
    since_1970 = (years - 1970).astype(np.int64).astype("datetime64[Y]")
    return np.asarray(since_1970.astype("datetime64[us]").astype(np.int64))
