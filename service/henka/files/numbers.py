"""Numbers, with either decimal mark and the usual grouping of thousands."""

import math
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from henka.files.reading import Column
from henka.schema.observations import LARGEST_VALUE

MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "null", "none", "undefined"})
_UNITS = "$€£¥%"
_WORD = r" [a-zA-Zμ°][a-zA-Z/]{0,4}"  # a unit, as in 100 ms
_DRESSED = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+])?[{_UNITS}]? ?(?P<inner>-)?"
    r"(?P<digits>[\d.,][\d.,' ]*?(?:[eE][-+]?\d+)?)"
    rf"(?: ?[{_UNITS}]|{_WORD})?(?P<last>-)?(?(open)\))"
)
_OTHER = {".": ",", ",": "."}
_WITH_MARK = {
    mark: re.compile(
        rf"(?:(?:\d+|[1-9]\d{{0,2}}(?:[{other}' ]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][-+]?\d+)?"
    )
    for mark, other in _OTHER.items()
}


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING


def is_number(cell: str) -> bool:
    """With one decimal mark or the other."""
    digits = _undressed(cell)[1]
    return any(pattern.fullmatch(digits) for pattern in _WITH_MARK.values())


def read_numbers(columns: list[Column], decimal: str | None, delimiter: str) -> np.ndarray:
    """(rows, columns), with NaN where missing. What a column leaves open, the others may settle."""
    has_commas = any("," in "".join(column.cells) for column in columns)
    if decimal or not (has_commas or delimiter == ";"):
        return np.array([_parse(column, decimal or ".") for column in columns]).T
    marks = [_mark_of(column.cells) for column in columns]
    proven = set(filter(None, marks))
    shared = proven.pop() if len(proven) == 1 else None
    parsed = [
        _parse(column, mark or shared or _either(column, delimiter))
        for column, mark in zip(columns, marks, strict=True)
    ]
    return np.array(parsed).T


def _mark_of(cells: Iterable[str]) -> str | None:
    """By the first cell that can be read with only one."""
    for cell in cells:
        if "," in cell or "." in cell:
            digits = _undressed(cell)[1]
            fitting = [mark for mark, pattern in _WITH_MARK.items() if pattern.fullmatch(digits)]
            if len(fitting) == 1:
                return fitting[0]
    return None


def _either(column: Column, delimiter: str) -> str:
    """Nothing settles the mark, so it had better not matter."""
    for row, cell in enumerate(column.cells):
        if ("," in cell or ("." in cell and delimiter == ";")) and is_number(cell):
            reason = (
                "may have three decimals or be in the thousands. Pass --decimal . or --decimal ,"
            )
            raise column.error(row, reason)
    return "."


def _parse(column: Column, mark: str) -> list[float]:
    numbers: list[float] = []
    units: set[str] = set()
    for row, cell in enumerate(column.cells):
        number = _plain(cell) if mark == "." else None
        if number is None and is_missing(cell):
            number = math.nan
        elif number is None:
            negative, digits = _undressed(cell)
            units |= set(re.findall(f"[{_UNITS}]|{_WORD}$", cell.replace("µ", "μ")))
            if len(units) > 1:
                raise column.error(row, "is in another unit than the rows before it")
            if not _WITH_MARK[mark].fullmatch(digits):
                raise column.error(row, f"is not a number such as 1234{mark}5, nor empty")
            number = float(re.sub(f"[{_OTHER[mark]}' ]", "", digits).replace(",", "."))
            number = -number if negative else number
        if abs(number) > LARGEST_VALUE:
            raise column.error(row, "is beyond ±1e50")
        numbers.append(number)
    if any(unit.startswith(" ") for unit in units):  # or 2 k among plain numbers would be 2
        for row, cell in enumerate(column.cells):
            if numbers[row] and _plain(cell) == numbers[row]:
                raise column.error(row, f"lacks the unit{units.pop()} of other rows")
    return numbers


def _plain(cell: str) -> float | None:
    with suppress(ValueError):
        return None if "_" in cell else float(cell)
    return None


def _undressed(cell: str) -> tuple[bool, str]:
    """Whether it is negative, and its digits without a sign, brackets or a unit."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).translate({0x2212: "-", 0x2019: "'"})
    if len(cell) > 80 or not (parts := _DRESSED.fullmatch(cell)):
        return False, ""
    signs = [parts["open"], parts["sign"] == "-", parts["inner"], parts["last"]]
    return any(signs), parts["digits"] if sum(map(bool, signs)) < 2 else ""
