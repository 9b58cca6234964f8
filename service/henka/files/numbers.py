"""Parses numbers with either decimal mark, and with the usual separators of thousands."""

import math
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from henka.files.reading import Column
from henka.schema.observations import LARGEST_VALUE

MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "null", "none", "undefined"})
MAX_CHARS = 80  # no longer cell is tried as a formatted number or a date
_UNIT_SYMBOLS = "$€£¥%"
_UNIT_WORD = r" [a-zA-Zμ°][a-zA-Z/]{0,4}"  # as in 100 ms
# Digits with an optional unit and sign. Brackets or a trailing minus also make a number negative.
_FORMATTED_NUMBER = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+])?[{_UNIT_SYMBOLS}]? ?(?P<inner>-)?"
    r"(?P<digits>[\d.,][\d.,' ]*?(?:[eE][-+]?\d+)?)"
    rf"(?: ?[{_UNIT_SYMBOLS}]|{_UNIT_WORD})?(?P<last>-)?(?(open)\))"
)
_OTHER_MARK = {".": ",", ",": "."}
_DIGITS_BY_MARK = {
    mark: re.compile(
        rf"(?:(?:\d+|[1-9]\d{{0,2}}(?:[{other}' ]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][-+]?\d+)?"
    )
    for mark, other in _OTHER_MARK.items()
}


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING


def is_number(cell: str) -> bool:
    """Tell whether a cell can be read as a number, with either decimal mark."""
    digits = _sign_and_digits(cell)[1]
    return any(pattern.fullmatch(digits) for pattern in _DIGITS_BY_MARK.values())


def read_numbers(columns: list[Column], decimal: str | None, delimiter: str) -> np.ndarray:
    """Parse columns into an array of shape (rows, columns), with NaN for missing values.

    If a column does not show which decimal mark it uses, it takes that of the other columns.
    """
    has_commas = any("," in "".join(column.cells) for column in columns)
    if decimal or not (has_commas or delimiter == ";"):
        return np.array([_parse(column, decimal or ".") for column in columns]).T
    marks = [_infer_mark(column.cells) for column in columns]
    proven = set(filter(None, marks))
    shared = proven.pop() if len(proven) == 1 else None
    parsed = [
        _parse(column, mark or shared or _default_mark(column, delimiter))
        for column, mark in zip(columns, marks, strict=True)
    ]
    return np.array(parsed).T


def _infer_mark(cells: Iterable[str]) -> str | None:
    """Return the decimal mark of the first cell that can be read with only one, or None."""
    for cell in cells:
        if "," in cell or "." in cell:
            digits = _sign_and_digits(cell)[1]
            fitting = [
                mark for mark, pattern in _DIGITS_BY_MARK.items() if pattern.fullmatch(digits)
            ]
            if len(fitting) == 1:
                return fitting[0]
    return None


def _default_mark(column: Column, delimiter: str) -> str:
    """Return "." for a column whose decimal mark is unknown. Raise if a cell is ambiguous."""
    for row, cell in enumerate(column.cells):
        if ("," in cell or ("." in cell and delimiter == ";")) and is_number(cell):
            reason = (
                "may have three decimals or be in the thousands. Pass --decimal . or --decimal ,"
            )
            raise column.error(row, reason)
    return "."


def _parse(column: Column, mark: str) -> list[float]:
    """Parse a column with this decimal mark. Refuse a column that mixes units."""
    numbers: list[float] = []
    units: set[str] = set()
    for row, cell in enumerate(column.cells):
        number = _plain_float(cell) if mark == "." else None
        if number is None and is_missing(cell):
            number = math.nan
        elif number is None:
            negative, digits = _sign_and_digits(cell)
            units |= set(re.findall(f"[{_UNIT_SYMBOLS}]|{_UNIT_WORD}$", cell.replace("µ", "μ")))
            if len(units) > 1:
                raise column.error(row, "is in another unit than the rows before it")
            if not _DIGITS_BY_MARK[mark].fullmatch(digits):
                raise column.error(row, f"is not a number such as 1234{mark}5, nor empty")
            number = float(re.sub(f"[{_OTHER_MARK[mark]}' ]", "", digits).replace(",", "."))
            number = -number if negative else number
        if abs(number) > LARGEST_VALUE:
            raise column.error(row, "is beyond ±1e50")
        numbers.append(number)
    # If any cell has a unit word, all must. Otherwise "2 k" among plain numbers would be read as 2.
    if any(unit.startswith(" ") for unit in units):
        for row, cell in enumerate(column.cells):
            if numbers[row] and _plain_float(cell) == numbers[row]:
                raise column.error(row, f"lacks the unit{units.pop()} of other rows")
    return numbers


def _plain_float(cell: str) -> float | None:
    with suppress(ValueError):
        return None if "_" in cell else float(cell)
    return None


def _sign_and_digits(cell: str) -> tuple[bool, str]:
    """Return whether a number is negative, and its digits without sign, brackets or unit.

    The digits are empty if the cell does not have the form of a number.
    """
    if len(cell) <= MAX_CHARS and not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).translate({0x2212: "-", 0x2019: "'"})
    if len(cell) > MAX_CHARS or not (parts := _FORMATTED_NUMBER.fullmatch(cell)):
        return False, ""
    signs = [parts["open"], parts["sign"] == "-", parts["inner"], parts["last"]]
    return any(signs), parts["digits"] if sum(map(bool, signs)) < 2 else ""
