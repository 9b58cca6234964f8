"""Finds the columns that hold times: as dates, as numbers, or in parts."""

import re
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import islice, takewhile

import numpy as np

from henka.files.dates import TIME_OF_DAY, is_date, parse, read_dates, to_utc
from henka.files.reading import Cells, Hints
from henka.tables import names
from henka.tables.table import Floats, Integers, is_sorted

_DATE_PARTS = ("year", "month", "day", "hour", "minute", "second")
# The size of a Unix time shows its unit: s, ms, µs or ns. Each key is a unit's smallest value.
_MICROS_PER_UNIX_UNIT = {1e8: 1e6, 1e11: 1e3, 1e14: 1.0, 1e17: 1e-3}
_RECENT_MICROS = 1e15, 2.2e15  # 2001 to 2039
_SERIAL_DAYS = 20_000, 80_000  # a spreadsheet's day numbers from 1954 to 2119
_DAYS = re.compile("date|time|day")
_SERIAL_EPOCH = datetime(1899, 12, 30)  # noqa: DTZ001


def with_parts_joined(columns: list[Cells], hints: Hints) -> list[Cells]:
    """Merge columns named year, month and any finer parts, or a date and its time of day."""
    named = {each.name.lower(): each for each in columns if each.name not in hints.columns}
    parts = [named[name] for name in takewhile(named.__contains__, _DATE_PARTS)]
    if len(parts) > 1 and all(part.cells[0].isdecimal() for part in parts):
        form = "{}-{}-{} {:0>2}:{:0>2}:{:0>2}"
    else:
        days = (c for c in columns if ":" not in "".join(c.cells[:9]) and is_date(c.cells[0]))
        clocks = (c for c in columns if TIME_OF_DAY.fullmatch(c.cells[0]))
        clocks = (c for c in clocks if names.CLOCK.fullmatch(c.name))
        parts, form = [*islice(days, 1), *islice(clocks, 1)], "{} {}"
    if len(parts) < 2:
        return columns
    rows, rest = zip(*(each.cells for each in parts), strict=True), "1000"[len(parts) - 2 :]
    joined = replace(parts[0], cells=[form.format(*row, *rest) for row in rows])
    return [joined if each is parts[0] else each for each in columns if each not in parts[1:]]


def holds_dates(column: Cells, leads_with_words: bool, hints: Hints) -> bool:
    """Tell whether a column has dates, or should have, as a first one that is called so."""
    name, first, form = column.name, column.cells[0], hints.dates or ""
    if names.ROW_NAMES.fullmatch(name) and first.count(".") == 2:  # such as version 1.2.10
        return False
    if any(map(is_date, column.cells[:3])) or ("%" in form and parse(first, form)):
        return True
    is_called_so = leads_with_words and names.TIME.fullmatch(name) and name != hints.axis
    return bool(is_called_so and not TIME_OF_DAY.fullmatch(first))


def as_times(column: Cells, numbers: Floats, is_first: bool, hints: Hints) -> Integers | None:
    """Read years, compact dates, a spreadsheet's days or Unix times, or else return None.

    So that a counter or a duration stays data, a column must be named as times, or come first and
    rise. Unless it is named and also first or in order, its values must be recent too.
    """
    name, is_chosen = column.name.lower(), column.name == hints.axis
    least, most = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
    is_named = is_chosen or not name or names.TIME.fullmatch(column.name)
    rises = is_first and np.all(np.diff(numbers) > 0) and not names.INDEX.fullmatch(name)
    if not (is_named or rises):
        return None
    is_sure, gaps = is_named and (is_first or is_chosen or is_sorted(numbers)), np.isnan(numbers)
    if is_sure and gaps.any():
        raise column.error(int(gaps.argmax()), "is no place on an axis")
    are_years = 1500 <= least <= most <= 2100 and not np.any(numbers % 1)
    are_years &= is_first or name.startswith("year")
    if are_years or (is_sure and name.startswith("year") and 1 <= least <= most <= 9999):
        years = (np.floor(numbers) - 1970).astype("datetime64[Y]")
        start, end = (each.astype("datetime64[D]").astype(int) for each in (years, years + 1))
        return np.asarray(start + np.floor(numbers % 1 * (end - start)), np.int64) * 86_400_000_000
    if is_named and all(parse(cell, "") for cell in column.cells):
        return read_dates(column, hints)
    if is_sure and _SERIAL_DAYS[0] <= least <= most <= _SERIAL_DAYS[1] and _DAYS.search(name):
        if hints.dates != "serial" and "date" not in name:
            raise column.error(0, "may be a day number. Pass --dates serial, or else --untimed")
        seconds = np.rint(numbers * 86_400).tolist()  # since day numbers are inexact
        return to_utc([_SERIAL_EPOCH + timedelta(0, each) for each in seconds], hints)
    for size, unit in _MICROS_PER_UNIX_UNIT.items():
        is_recent = _RECENT_MICROS[0] < least * unit <= most * unit < _RECENT_MICROS[1]
        if (is_recent and not gaps.any()) or (is_sure and size <= least <= most < 100 * size):
            return np.rint(numbers * unit).astype(np.int64)
    return None
