"""Parses numbers with either decimal mark, separators of thousands, and units."""

import re
import unicodedata
from contextlib import suppress

import numpy as np

from henka.files.reading import Cells, Hints, format_lines
from henka.schema.observations import LARGEST_VALUE
from henka.tables.table import Floats

MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "null", "none", "undefined"})
MAX_CHARS = 80  # no longer cell is tried as a formatted number or a date
MAX_WORD_SHARE = 0.2  # of a column's cells, that are read as missing without being asked
_PREFIXES = {"": 1.0, "n": 1e-9, "μ": 1e-6, "u": 1e-6, "m": 1e-3, "k": 1e3, "K": 1e3, "M": 1e6}
_PREFIXES |= {"G": 1e9, "T": 1e12, "Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40}
_PREFIXES |= {"Mil": 1e6, "Bil": 1e9, "Tri": 1e12, "B": 1e9}
_SECONDS = {"sec": 1, "m": 60, "min": 60, "h": 3600, "hour": 3600, "d": 86_400, "day": 86_400}
_MARK, _ADDRESS = re.compile("[.,]"), re.compile(r"[12]?\d?\d(\.[12]\d\d){3}")
# Digits with an optional unit and sign. Brackets or a trailing minus also make a number negative.
_FORMATTED_NUMBER = re.compile(
    r"(?P<open>\()?(?:(?P<minus>-)|\+)?(?P<symbol>[$€£¥%])? ?(?P<inner>-)?"
    r"(?P<digits>[\d.,][\d.,' ]*?(?:[eE][-+]?\d+)?)"
    r"(?: ?(?:(?P<after>[$€£¥%])|"
    r"(?P<unit>(?:[kKMG] |(?<= ))[a-zA-Zμ°][a-zA-Z/]{0,7}|[nμum]?s|[kKMGTB]i?B?)))?"
    r"(?P<last>-)?(?(open)\))"
)
_WITH_POINT = r"((\d+|[1-9]\d?\d?([,' ]\d{3})+)([.]\d*)?|[.]\d+)([eE][-+]?\d+)?"
_WITH_COMMA = _WITH_POINT.translate(str.maketrans(".,", ",."))
_DIGITS_BY_MARK = {".": re.compile(_WITH_POINT), ",": re.compile(_WITH_COMMA)}


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING


def is_number(cell: str) -> bool:
    return cell.replace(".", "", 1).isdecimal() or bool(_fitting_marks(cell))


def holds_numbers(column: Cells) -> bool:
    """Tell whether at least half of a column's cells that are not missing are numbers."""
    cells = [cell for cell in column.cells[:: 1 + len(column.cells) // 31] if not is_missing(cell)]
    cells = cells or [cell for cell in column.cells if not is_missing(cell)]
    return 2 * sum(is_number(e) and not _ADDRESS.fullmatch(e) for e in cells) >= len(cells) > 0


def decimal_marks(columns: list[Cells], delimiter: str, hints: Hints) -> dict[Cells, str]:
    """Find each column's decimal mark: as its own cells show it, or else as the others' do.

    It is empty if it is unknown, and a point may separate thousands.
    """
    has_commas = delimiter == ";" or any("," in "".join(each.cells) for each in columns)
    if hints.decimal or not has_commas:
        return dict.fromkeys(columns, hints.decimal or ".")
    shown = {column: _shown_mark(column.cells) for column in columns}
    shared = marks if len(marks := "".join(set(shown.values()))) == 1 else ""
    is_plain = {each: delimiter != ";" and "," not in "".join(each.cells) for each in columns}
    return {each: shown[each] or shared or "." * is_plain[each] for each in columns}


def _shown_mark(cells: list[str]) -> str:
    return next((e for e in map(_fitting_marks, filter(_MARK.search, cells)) if len(e) == 1), "")


def _fitting_marks(cell: str) -> str:
    """List the decimal marks with which a cell is a number."""
    digits = _parts(cell)[0].removeprefix("-")
    return "".join(mark for mark, pattern in _DIGITS_BY_MARK.items() if pattern.fullmatch(digits))


def read_numbers(column: Cells, mark: str, hints: Hints) -> tuple[Floats, list[str]]:
    """Parse a column in the unit of its first number, with NaN for missing values and for words.

    Also return notes on those words, and on a conversion.
    """
    for row, cell in enumerate(() if mark else column.cells):
        if _MARK.search(cell) and is_number(cell):
            reason = "may have three decimals or be in the thousands"
            raise column.error(row, f"{reason}. Pass --decimal . or --decimal ,")
    mark, notes = mark or ".", list[str]()
    with suppress(ValueError):
        if not re.search("[_.]" if mark == "," else "_", "".join(column.cells)):
            numbers = np.array([float(cell.replace(mark, ".") or "nan") for cell in column.cells])
            if not (np.abs(numbers) > LARGEST_VALUE).any():
                return numbers, notes
    numbers, words = np.full(len(column.cells), np.nan), []
    units: dict[str, list[int]] = {}  # each unit's rows
    symbols, plain = {""}, str.maketrans(mark, ".", ".,' ".replace(mark, ""))
    for row, cell in enumerate(column.cells):
        digits, symbol, unit = _parts(cell)
        if _DIGITS_BY_MARK[mark].fullmatch(digits.removeprefix("-")):
            numbers[row] = number = float(digits.translate(plain))
            if abs(number) > LARGEST_VALUE:
                raise column.error(row, "is beyond ±1e50")
            if len(symbols := symbols | {symbol}) > 2:
                raise column.error(row, "is in another unit than the rows before it")
            if number:
                units.setdefault(unit, []).append(row)
        elif re.match(r"\W*\d", cell):
            raise column.error(row, f"is not a number such as 1234{mark}5, nor empty")
        elif not is_missing(cell):
            words.append(row)
    if len(words) > MAX_WORD_SHARE * len(numbers) and column.name not in hints.columns:
        advice = "To read its words as missing values, name the column with --column"
        raise column.error(words[0], f"is not a number. {advice}")
    if words:
        lines = format_lines([column.lines[row] for row in words], column.unit)
        example = column.cells[words[0]][:40]
        notes.append(f"In {column.name!r}, words such as {example!r} are missing values: {lines}.")
    if len(units) > 1:
        _convert(column, numbers, units)
        notes.append(f"Column {column.name!r} is converted to {next(iter(units)) or 'ones'}.")
    return numbers, notes


def _convert(column: Cells, numbers: Floats, units: dict[str, list[int]]) -> None:
    """Scale numbers in place to the first of their units, which must all be of one quantity."""
    first = _meanings(next(iter(units)))
    for unit, rows in units.items():
        own = _meanings(unit)
        if not (first := {base: size for base, size in first.items() if base in own}):
            raise column.error(rows[0], "is in another unit than the rows before it")
        base = min(first, key=len)
        numbers[rows] = np.clip(numbers[rows] * own[base] / first[base], -1e50, 1e50)


def _meanings(unit: str) -> dict[str, float]:
    """Map each base unit of which this may be a multiple to its size. A bare m is no multiple."""
    found = {unit[len(p) :].strip(): size for p, size in _PREFIXES.items() if unit.startswith(p)}
    if seconds := _SECONDS.get(unit.removesuffix("s") if len(unit) > 2 else unit):
        found["s"] = seconds
    return {base: size for base, size in found.items() if base or size >= 1}


def _parts(cell: str) -> tuple[str, str, str]:
    """Return a number's digits with their sign, its symbol and its unit; or else empty texts."""
    if len(cell) <= MAX_CHARS and not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).translate({0x2212: "-", 0x2019: "'"})
    if len(cell) > MAX_CHARS or not (parts := _FORMATTED_NUMBER.fullmatch(cell)):
        return "", "", ""
    signs = "".join("-" for name in ("open", "minus", "inner", "last") if parts[name])
    return signs + parts["digits"], parts["symbol"] or parts["after"] or "", parts["unit"] or ""
