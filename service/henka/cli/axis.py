"""Telling a file's axis from its data."""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from henka.cli.cells import parse_time
from henka.cli.errors import CommandError
from henka.cli.table import Column

_AXIS_NAME = re.compile(
    r"|#|t|ts|n|no\.?|id|idx|index|row|step|sample|unnamed: 0|epoch|unix|day|week|month|quarter"
    r"|years?|date|datetime|time|timestamp|(date|time|timestamp|unix|epoch|row)[ _(].*",
    re.IGNORECASE,
)
_DATE_LIKE = re.compile(r"\d+([-/.])\w+\1\d+([ T,].*)?|\d{4}-\d\d")
_UNIX_UNITS = {1e8: 1_000_000, 1e11: 1_000, 1e14: 1}  # from this size on: microseconds per unit


@dataclass(frozen=True)
class Axis:
    column: Column
    micros: NDArray[np.int64] | None  # None for row numbers


def holds_dates(column: Column) -> bool:
    return _DATE_LIKE.fullmatch(column.cells[0]) is not None


def as_axis(column: Column, untimed: bool) -> Axis | None:
    """The column as dates, Unix times, years or row numbers, or None if it is none of them."""
    named = _AXIS_NAME.fullmatch(column.name) is not None
    if holds_dates(column):
        return Axis(column, None if untimed else _dates(column))
    try:
        numbers = np.array(column.parse(float))
    except CommandError:
        return Axis(column, None if untimed else _dates(column)) if named else None
    steps = np.diff(numbers)
    whole = bool(np.all(numbers == np.floor(numbers)))
    years = whole and numbers.min() >= 1500 and numbers.max() <= 2100
    if not (named or (whole and (np.all(steps == 1) or _runs_like_time(numbers, years)))):
        return None
    return Axis(column, None if untimed else _times_of_numbers(column, numbers, years))


def _dates(column: Column) -> NDArray[np.int64]:
    try:
        return np.array(column.parse(parse_time), np.int64)
    except CommandError as error:
        raise CommandError(
            f"{error}. Write times that way, or ignore them with --untimed"
        ) from None


def _runs_like_time(numbers: NDArray[np.float64], years: bool) -> bool:
    """Years may skip. Larger numbers must keep one step, or a rising counter would pass."""
    steps = np.diff(numbers)
    return bool(np.all(steps > 0) and (years or np.all(steps == steps[0])))


def _times_of_numbers(
    column: Column, numbers: NDArray[np.float64], years: bool
) -> NDArray[np.int64] | None:
    if not np.isfinite(numbers).all():
        raise column.error(int(np.argmin(np.isfinite(numbers))), "is no place on an axis")
    name, least = column.name.lower(), numbers.min()
    if re.fullmatch(r"id|idx|index|row.*|step|sample|n|no\.?|#", name):
        return None
    if years or (name.startswith("year") and least >= 1 and numbers.max() <= 9999):
        whole = np.floor(numbers)
        start, end = (_new_year(year) for year in (whole, whole + 1))
        return start + ((numbers - whole) * (end - start) // 864e8 * 864e8).astype(np.int64)
    if all(re.fullmatch(r"(19|20)\d\d[01]\d[0-3]\d", cell) for cell in column.cells):
        return _dates(column)
    for size, unit in _UNIX_UNITS.items():
        if size <= least and numbers.max() < 100 * size:
            return np.rint(numbers * unit).astype(np.int64)
    return None


def _new_year(years: NDArray[np.float64]) -> NDArray[np.int64]:
    since_1970 = (years - 1970).astype(np.int64).astype("datetime64[Y]")
    return since_1970.astype("datetime64[us]").astype(np.int64)
