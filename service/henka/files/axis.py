"""Telling a file's axis from its data."""

import re
from dataclasses import dataclass, replace
from itertools import takewhile

import numpy as np

from henka.files.dates import (
    COMPACT,
    TIME_OF_DAY,
    Micros,
    in_zone,
    is_date,
    read_dates,
    serial_dates,
)
from henka.files.numbers import is_number, read_numbers
from henka.files.reading import Column, FileError, Hints, Table

_COUNTING = r"|#|n|no\.?|id|idx|index|row|row[ _(].*|step|sample|unnamed: 0"
_TIMING = (
    r"t|ts|epoch|unix|day|week|month|quarter|years?|date|datetime|[@_]?time|@?timestamp"
    r"|(date|time|timestamp|unix|epoch)[ _(].*|unix.*|.*_at|(?-i:.*[a-z]At)"
)
_CLOCK_NAME = re.compile(r"\d+|.*(time|hour|clock|zeit|heure|hora|ora|tid).*", re.IGNORECASE)
AXIS_NAME = re.compile(f"{_COUNTING}|{_TIMING}|hour", re.IGNORECASE)
_PARTS = ("year", "month", "day", "hour", "minute", "second")
_UNIX_UNITS = {1e8: 1e6, 1e11: 1e3, 1e14: 1.0, 1e17: 1e-3}  # from this size on: µs per unit
_OUR_DAYS = (1e9, 2.2e9)  # Unix seconds from 2001 to 2039
_SERIAL = (20_000, 80_000)  # a spreadsheet's days from 1954 to 2119


@dataclass(frozen=True)
class Axis:
    column: Column
    micros: Micros | None  # None for row numbers


def split_off_axis(table: Table, hints: Hints) -> tuple[Axis | None, list[Column]]:
    """The first column may be any axis. Times may also stand later, as after pandas's index."""
    axis, columns = None, _with_parts_joined(table.columns, hints)
    for column in (every := columns):
        if len(columns) == 1 or (axis and axis.micros is not None):
            break
        if column.name in hints.columns:
            continue
        if _holds_dates(column, hints):
            clocks = (c for c in columns if TIME_OF_DAY.fullmatch(c.cells[0]))
            clock = next((c for c in clocks if _CLOCK_NAME.fullmatch(c.name)), None)
            clock = None if ":" in column.cells[0] else clock
            axis = Axis(column, None if hints.untimed else read_dates(_with(column, clock), hints))
            return axis, [each for each in columns if each is not column and each is not clock]
        if found := _numeric(column, column is every[0], table, hints):
            axis, columns = found, [each for each in columns if each is not column]
    return axis, columns


def _with_parts_joined(columns: list[Column], hints: Hints) -> list[Column]:
    """Year, month and as many finer parts as there are, in one column of dates."""
    named = {each.name.lower(): each for each in columns if each.name not in hints.columns}
    parts = [named[name] for name in takewhile(named.__contains__, _PARTS)]
    if len(parts) < 2 or not all(part.cells[0].isdecimal() for part in parts):
        return columns
    rows = zip(*(part.cells for part in parts), strict=True)
    usual = "", "", "1", "0", "0", "0"
    cells = ["{}-{}-{} {:0>2}:{:0>2}:{:0>2}".format(*row, *usual[len(row) :]) for row in rows]
    joined = Column(", ".join(part.name for part in parts), cells, parts[0].lines)
    others = [each for each in columns if not any(each is part for part in parts)]
    return [*others[: columns.index(parts[0])], joined, *others[columns.index(parts[0]) :]]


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
    timing = re.fullmatch(_TIMING, column.name, re.IGNORECASE) is not None
    if not (is_first or timing):
        return None
    if not is_number(column.cells[0]):
        others_are_dates = any(is_date(each.cells[0]) for each in table.columns)
        if not (is_first and timing) or others_are_dates or TIME_OF_DAY.fullmatch(column.cells[0]):
            return None
        return Axis(column, None if hints.untimed else read_dates(column, hints))
    try:
        numbers = read_numbers([column], hints.decimal, table.delimiter)[:, 0]
    except FileError:
        if timing and is_first:
            raise
        return None
    if timing and is_first and not np.isfinite(numbers).all():
        raise column.error(int(np.argmin(np.isfinite(numbers))), "is no place on an axis")
    if not (_runs_like_an_axis(column.name, numbers) or (timing and is_first)):
        return None
    if hints.untimed:
        return Axis(column, None) if is_first or numbers.min() >= _SERIAL[0] else None
    micros = _times(column, numbers, _are_years(numbers) and is_first, table, hints)
    if is_first and column.name and (micros is None or not timing):
        how = "so rows go by index" if micros is None else "and read as times"
        table.notes.append(
            f"Column {column.name!r} is taken for the axis, {how}. "
            "Name it with --column to read it as data."
        )
    return Axis(column, micros) if is_first or micros is not None else None


def _are_years(numbers: np.ndarray) -> bool:
    return bool(np.all((numbers == np.floor(numbers)) & (numbers >= 1500) & (numbers <= 2100)))


def _runs_like_an_axis(name: str, numbers: np.ndarray) -> bool:
    """Without a telling name, only years and Unix times may skip, or a counter would pass."""
    steps = np.diff(numbers)
    if not name or AXIS_NAME.fullmatch(name):
        return not name or bool(np.all(steps >= 0) or np.all(steps <= 0))
    seconds = numbers / 1000 ** max(np.log10(abs(numbers[0]) + 1) // 3 - 3, 0)
    may_skip = _are_years(numbers) or np.all((seconds > _OUR_DAYS[0]) & (seconds < _OUR_DAYS[1]))
    is_regular = np.all(numbers == np.floor(numbers)) and np.all(steps == steps[:1])
    return bool(np.all(steps > 0) and (may_skip or is_regular))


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
    if all(map(COMPACT.fullmatch, column.cells)):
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
