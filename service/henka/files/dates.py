"""Parses common date formats into microseconds. The order of day and month is never guessed."""

import re
import warnings
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from henka.files.numbers import MAX_CHARS
from henka.files.reading import Column, FileError, Hints

Micros = NDArray[np.int64]

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME_SUFFIX = r"(?:(?:[T_:]|,? +(?:at |@ )?)\d{1,2}[:h]?.*)?"
_NUMERIC_DATE = re.compile(rf"(\d{{1,2}})([-/.]) ?(\d{{1,2}})\2 ?(\d{{4}}|\d\d)({_TIME_SUFFIX})")
_YEAR_FIRST = re.compile(rf"(\d{{4}})[-/.年](\d{{1,2}})(?:[-/.月](\d{{1,2}})日?({_TIME_SUFFIX}))?")
_NAMED_MONTH_DATE = re.compile(
    rf"(?:[a-z]{{3,9}},? )?(?:\d{{1,2}}[-/. ]*{_MONTH}[-/, ]*(?:\d{{4}}|\d\d)"
    rf"|{_MONTH}[- ](?:\d{{1,2}}(?:st|nd|rd|th)?,? )?\d{{4}}|\d{{4}}[- ]{_MONTH}[- ]\d{{1,2}}"
    rf"|{_MONTH} +\d{{1,2}} [\d:]+ (?:UTC )?\d{{4}}){_TIME_SUFFIX}",
    re.IGNORECASE,
)
COMPACT_DATE = re.compile(
    r"((?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01]))"
    r"(?:[T_ ]?((?:[01]\d|2[0-3])(?:[0-5]\d){0,2})(Z|[-+][\d:]+)?)?"
)
_QUARTER = re.compile(r"\d{4}-?Q[1-4]")
# Offsets such as GMT+2 are rewritten, since pandas would give them POSIX's opposite sign.
_NAMED_OFFSET = re.compile(r" ?(?:GMT|UTC|(?<= ))([-+])(\d{1,2}):?(\d\d)?(?: \(.*\)| [A-Z]+)?$")
_OFFSET = re.compile(r":\d\d(?:[.,]\d+)? ?(?:Z|UTC|GMT|[-+]\d\d)")
TIME_OF_DAY = re.compile(r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AP]M)?", re.IGNORECASE)
# For each order, the positions of the year, the month and the day among a date's three numbers.
_ORDERS = {"day-first": (2, 1, 0), "month-first": (2, 0, 1), "year-first": (0, 1, 2)}
_ADVICE = "Give its form with --dates, such as '%d.%m.%Y %H:%M', or pass --untimed"
SERIAL_EPOCH_DAYS = 25_569  # from a spreadsheet's day 0 to 1970


def is_date(cell: str) -> bool:
    """Tell whether a cell is written as a date. One that could also be a number does not count."""
    if len(cell) > MAX_CHARS or re.fullmatch(r"\d+(\.\d+)?", cell):
        return False
    return any(
        pattern.fullmatch(cell)
        for pattern in (_YEAR_FIRST, _NUMERIC_DATE, _NAMED_MONTH_DATE, COMPACT_DATE, _QUARTER)
    )


def read_dates(column: Column, hints: Hints) -> Micros:
    """Parse a column of dates into Unix microseconds. Raise `FileError` at the first bad cell."""
    if hints.dates and "%" in hints.dates:
        try:
            times = pd.to_datetime(column.cells, format=hints.dates, errors="coerce", utc=True)
        except (ValueError, re.error) as error:
            raise FileError(f"--dates: {error}") from None
    elif _numeric_date(column.cells[0]):
        times = _parse_numeric_dates(column, hints.dates)
    else:
        times = _parsed([_normalised(cell) for cell in column.cells])
    if times.hasnans:
        raise column.error(int(times.isna().argmax()), f"is not a time. {_ADVICE}")
    return to_utc_micros(times, column, hints)


def serial_dates(days: np.ndarray) -> Any:
    """Convert a spreadsheet's day numbers to times. They are inexact, so round to the second."""
    return pd.to_datetime(np.rint((days - SERIAL_EPOCH_DAYS) * 86_400), unit="s", utc=True)


def to_utc_micros(times: Any, column: Column, hints: Hints) -> Micros:
    """Convert parsed times to Unix microseconds.

    Times without an offset are in UTC, unless the hints name a time zone.
    """
    if hints.timezone and not _OFFSET.search(column.cells[0]):
        forward = 1 if times[0] <= times[-1] else -1
        zone = _zone(hints.timezone)
        try:
            times = times.tz_localize(None)[::forward].tz_localize(zone, ambiguous="infer")[
                ::forward
            ]
        except ValueError as error:
            raise FileError(f"column {column.name!r} does not fit --timezone: {error}") from None
    return np.asarray(times.as_unit("us").asi8)


def _zone(name: str) -> Any:
    """Look up a zone's name, or read a fixed offset such as +02:00."""
    # pandas would read any file that follows the prefix dateutil/.
    if not name.startswith("dateutil/"):
        with suppress(LookupError, OSError, TypeError, ValueError):
            return pd.Timestamp(0, tz=name).tz
    raise FileError("--timezone must be a zone such as Europe/Berlin")


def _parse_numeric_dates(column: Column, given: str | None) -> Any:
    """Parse dates such as 01/02/2026, in which the order of day, month and year is uncertain.

    Try each possible order, unless one is `given`. Keep the orders in which every cell is a date
    and, among those, prefer the ones that leave the rows sorted. Raise `FileError` if the remaining
    orders disagree. If no order fits, return the reading whose first NaT comes latest.
    """
    parts = list(map(_numeric_date, column.cells))
    assert parts[0] is not None
    orders = ["day-first"] if parts[0][2] == "." else ["day-first", "month-first"]
    orders += ["year-first"] * (len(parts[0][4]) == 2 and parts[0][2] != ".")
    readings = {
        order: _parsed([_reordered(each, _ORDERS[order]) for each in parts])
        for order in ([given] if given in _ORDERS else orders)
        if order
    }
    valid = {order: times for order, times in readings.items() if not times.hasnans}
    if not valid:
        return max(readings.values(), key=lambda times: times.isna().argmax())
    valid = {
        o: t for o, t in valid.items() if t.is_monotonic_increasing or t.is_monotonic_decreasing
    } or valid
    first, *others = valid.values()
    for other in others:
        if (differs := first != other).any():
            choices = " or ".join(f"--dates {order}" for order in valid)
            reason = f"can be read with its day and month in several orders. Pass {choices}"
            raise column.error(int(differs.argmax()), reason)
    return first


def _numeric_date(cell: str) -> re.Match[str] | None:
    return _NUMERIC_DATE.fullmatch(cell) if len(cell) <= MAX_CHARS else None


def _reordered(parts: re.Match[str] | None, order: tuple[int, int, int]) -> str:
    """Rewrite a numeric date in ISO order. A two-digit year lies between 1969 and 2068."""
    if not parts:
        return ""
    year, month, day = (int(parts.group(1, 3, 4)[place]) for place in order)
    year += (year < 69) * 2000 + (69 <= year < 100) * 1900
    return _iso(year, month, day, parts[5])


def _normalised(cell: str) -> str:
    """Rewrite a date in a form that pandas reads correctly.

    Return an empty string if the cell is not written as a date, since pandas would make a date of
    almost anything.
    """
    if len(cell) > MAX_CHARS:
        return ""
    if parts := _YEAR_FIRST.fullmatch(cell):
        return _iso(int(parts[1]), int(parts[2]), int(parts[3] or 1), parts[4] or "")
    if _NAMED_MONTH_DATE.fullmatch(cell):
        return _with_iso_offset(re.sub(r"(?<=/\d{4}):| @ ", " ", cell))
    if parts := COMPACT_DATE.fullmatch(cell):
        return f"{parts[1]}T{parts[2] or '':0<6}{parts[3] or ''}"
    return cell if _QUARTER.fullmatch(cell) else ""


def _with_iso_offset(text: str) -> str:
    return _NAMED_OFFSET.sub(lambda found: f"{found[1]}{found[2]:0>2}:{found[3] or '00'}", text)


def _iso(year: int, month: int, day: int, clock: str) -> str:
    clock = _with_iso_offset(clock).lstrip("T_:, ").removesuffix(" UTC").replace(",", ".")
    return f"{year:04}-{month:02}-{day:02} {clock}".rstrip() if 1 <= month <= 12 else ""


def _parsed(texts: list[str]) -> Any:
    """Parse ISO 8601 texts all at once, and any others one by one. A failure gives NaT."""
    times = pd.to_datetime(texts, format="ISO8601", errors="coerce", utc=True).as_unit("us")
    if not (rest := np.flatnonzero(times.isna())).size:
        return times
    with warnings.catch_warnings(action="ignore"):
        others = pd.to_datetime([texts[i] for i in rest], format="mixed", errors="coerce", utc=True)
    micros = times.asi8.copy()
    micros[rest] = others.as_unit("us").asi8
    return pd.to_datetime(micros.view("datetime64[us]"), utc=True)
