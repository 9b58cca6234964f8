"""Finds a file's axis, the column of times or row numbers, and separates it from the data."""

import re
from dataclasses import dataclass, replace
from itertools import takewhile

import numpy as np

from henka.files.dates import (
    COMPACT_DATE,
    TIME_OF_DAY,
    Micros,
    is_date,
    read_dates,
    serial_dates,
    to_utc_micros,
)
from henka.files.numbers import is_number, read_numbers
from henka.files.reading import Column, FileError, Hints, Table

# Patterns of the column names that suggest row numbers, and of those that suggest times.
_INDEX_NAMES = r"|#|n|no\.?|id|idx|index|row|row[ _(].*|step|sample|unnamed: 0"
_TIME_NAMES = (
    r"t|ts|epoch|unix|day|week|month|quarter|years?|date|datetime|[@_]?time|@?timestamp"
    r"|(date|time|timestamp|unix|epoch)[ _(].*|unix.*|.*_at|(?-i:.*[a-z]At)"
)
_TIME_OF_DAY_NAME = re.compile(
    r"\d+|.*(time|hour|clock|zeit|heure|hora|ora|tid).*", re.I | re.DOTALL
)
AXIS_NAME = re.compile(f"{_INDEX_NAMES}|{_TIME_NAMES}|hour", re.IGNORECASE)
_DATE_PARTS = ("year", "month", "day", "hour", "minute", "second")
# The size of a Unix time shows its unit: s, ms, µs or ns. Each key is a unit's smallest value.
_MICROS_PER_UNIX_UNIT = {1e8: 1e6, 1e11: 1e3, 1e14: 1.0, 1e17: 1e-3}
_PLAUSIBLE_UNIX_SECONDS = (1e9, 2.2e9)  # 2001 to 2039
_PLAUSIBLE_SERIAL_DAYS = (20_000, 80_000)  # a spreadsheet's day numbers from 1954 to 2119


@dataclass(frozen=True)
class Axis:
    """The column that orders the rows, and its times."""

    column: Column
    micros: Micros | None  # None for row numbers, or if times are ignored


def split_off_axis(table: Table, hints: Hints) -> tuple[Axis | None, list[Column]]:
    """Return the axis, if there is one, and the remaining columns.

    The first column may hold row numbers or times. A later one can be the axis only if it holds
    times, as when pandas has written its index first.
    """
    axis, columns = None, _join_date_parts(table.columns, hints)
    for column in (every := columns):
        if len(columns) == 1 or (axis and axis.micros is not None):
            break
        if column.name in hints.columns:
            continue
        if _holds_dates(column, hints):
            clocks = (c for c in columns if TIME_OF_DAY.fullmatch(c.cells[0]))
            clock = next((c for c in clocks if _TIME_OF_DAY_NAME.fullmatch(c.name)), None)
            clock = None if ":" in column.cells[0] else clock
            axis = Axis(
                column,
                None if hints.untimed else read_dates(_append_time_of_day(column, clock), hints),
            )
            return axis, [each for each in columns if each is not column and each is not clock]
        if found := _numeric_axis(column, column is every[0], table, hints):
            axis, columns = found, [each for each in columns if each is not column]
    return axis, columns


def _join_date_parts(columns: list[Column], hints: Hints) -> list[Column]:
    """Merge columns named year, month and any finer parts into one column of dates."""
    named = {each.name.lower(): each for each in columns if each.name not in hints.columns}
    parts = [named[name] for name in takewhile(named.__contains__, _DATE_PARTS)]
    if len(parts) < 2 or not all(part.cells[0].isdecimal() for part in parts):
        return columns
    rows = zip(*(part.cells for part in parts), strict=True)
    defaults = "", "", "1", "0", "0", "0"
    cells = ["{}-{}-{} {:0>2}:{:0>2}:{:0>2}".format(*row, *defaults[len(row) :]) for row in rows]
    joined = Column(", ".join(part.name for part in parts), cells, parts[0].lines)
    others = [each for each in columns if not any(each is part for part in parts)]
    return [*others[: columns.index(parts[0])], joined, *others[columns.index(parts[0]) :]]


def _holds_dates(column: Column, hints: Hints) -> bool:
    if hints.dates and "%" in hints.dates and re.fullmatch(_TIME_NAMES, column.name, re.IGNORECASE):
        return True
    return any(map(is_date, column.cells[:3]))


def _append_time_of_day(dates: Column, clock: Column | None) -> Column:
    if not clock:
        return dates
    return replace(dates, cells=list(map(" ".join, zip(dates.cells, clock.cells, strict=True))))


def _numeric_axis(column: Column, is_first: bool, table: Table, hints: Hints) -> Axis | None:
    """Read a column as Unix times, years, spreadsheet dates or row numbers, or return None."""
    has_time_name = re.fullmatch(_TIME_NAMES, column.name, re.IGNORECASE) is not None
    if not (is_first or has_time_name):
        return None
    if not is_number(column.cells[0]):
        if (
            not (is_first and has_time_name)
            or any(is_date(each.cells[0]) for each in table.columns)
            or TIME_OF_DAY.fullmatch(column.cells[0])
        ):
            return None
        return Axis(column, None if hints.untimed else read_dates(column, hints))
    try:
        numbers = read_numbers([column], hints.decimal, table.delimiter)[:, 0]
    except FileError:
        if has_time_name and is_first:
            raise
        return None
    if has_time_name and is_first and not np.isfinite(numbers).all():
        raise column.error(int(np.argmin(np.isfinite(numbers))), "is no place on an axis")
    if not (_looks_like_an_axis(column.name, numbers) or (has_time_name and is_first)):
        return None
    if hints.untimed:
        return (
            Axis(column, None) if is_first or numbers.min() >= _PLAUSIBLE_SERIAL_DAYS[0] else None
        )
    micros = _numbers_as_times(column, numbers, _are_years(numbers) and is_first, table, hints)
    if is_first and column.name and (micros is None or not has_time_name):
        how = "so rows go by index" if micros is None else "and read as times"
        table.notes.append(
            f"Column {column.name!r} is taken for the axis, {how}. "
            "Name it with --column to read it as data."
        )
    return Axis(column, micros) if is_first or micros is not None else None


def _are_years(numbers: np.ndarray) -> bool:
    return bool(np.all((numbers == np.floor(numbers)) & (numbers >= 1500) & (numbers <= 2100)))


def _looks_like_an_axis(name: str, numbers: np.ndarray) -> bool:
    """Tell whether a column's numbers progress as an axis would.

    An unnamed column always passes, and one named like an axis need only be sorted. Any other must
    rise in equal whole steps, or else a counter would pass. Only years and Unix times may rise
    unevenly.
    """
    steps = np.diff(numbers)
    if not name or AXIS_NAME.fullmatch(name):
        return not name or bool(np.all(steps >= 0) or np.all(steps <= 0))
    seconds = numbers / 1000 ** max(np.log10(abs(numbers[0]) + 1) // 3 - 3, 0)
    may_skip = _are_years(numbers) or np.all(
        (seconds > _PLAUSIBLE_UNIX_SECONDS[0]) & (seconds < _PLAUSIBLE_UNIX_SECONDS[1])
    )
    is_regular = np.all(numbers == np.floor(numbers)) and np.all(steps == steps[:1])
    return bool(np.all(steps > 0) and (may_skip or is_regular))


def _numbers_as_times(
    column: Column, numbers: np.ndarray, years: bool, table: Table, hints: Hints
) -> Micros | None:
    """Convert years, compact dates, spreadsheet dates or Unix times to microseconds.

    Return None if the numbers are none of these.
    """
    name, least, most = column.name.lower(), numbers.min(), numbers.max()
    if name and re.fullmatch(_INDEX_NAMES, name):
        return None
    if years or (name.startswith("year") and least >= 1 and most <= 9999):
        whole = np.floor(numbers)
        start, end = (_start_of_year(year) for year in (whole, whole + 1))
        days = (numbers - whole) * (end - start) // 864e8
        return np.asarray(start + (days * 864e8).astype(np.int64))
    if all(map(COMPACT_DATE.fullmatch, column.cells)):
        return read_dates(column, hints)
    if (
        _PLAUSIBLE_SERIAL_DAYS[0] <= least
        and most <= _PLAUSIBLE_SERIAL_DAYS[1]
        and re.search("date|time|day", name)
    ):
        if not (hints.dates == "serial" or "date" in name):
            reason = "may be a spreadsheet's date. Pass --dates serial if so, or else --untimed"
            raise column.error(0, reason)
        table.notes.append(f"Column {column.name!r} is read as a spreadsheet's day numbers.")
        return to_utc_micros(serial_dates(numbers), column, hints)
    for size, unit in _MICROS_PER_UNIX_UNIT.items():
        if size <= least and most < 100 * size:
            return np.asarray(np.rint(numbers * unit), np.int64)
    return None


def _start_of_year(years: np.ndarray) -> Micros:
    since_1970 = (years - 1970).astype(np.int64).astype("datetime64[Y]")
    return np.asarray(since_1970.astype("datetime64[us]").astype(np.int64))
