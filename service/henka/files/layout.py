"""Sorts a file's rows into the header, the data, and rows to leave out.

The lower rows show which columns hold data: numbers, dates or times. Rows above the first that has
such data are headings, and last rows with a word in place of their date are footers.
"""

import re
from collections import Counter
from typing import NamedTuple

from henka.files.dates import TIME_OF_DAY, is_date
from henka.files.numbers import is_missing, is_number
from henka.files.reading import Cells, Hints, Sheet, format_lines
from henka.tables.choices import TableError
from henka.tables.names import AXIS

MAX_HEADING_ROWS, SAMPLED_ROWS, MAX_FOOTER_ROWS = 100, 31, 4
_TOTAL = re.compile(r"(?i)((grand )?totals?|sum(me)?|gesamt|average|mean):?")
_UNIT = re.compile(r"[(\[].*[)\]]|[-%$€]|[mµn]?s|°[CF]|[kMG]i?[BW]|UTC")


class Row(NamedTuple):
    line: int
    cells: list[str]
    quoted: bool = False  # whether it is one empty cell in quotes, which is a missing value


def lay_out(rows: list[Row], delimiter: str, characters: int, hints: Hints) -> Sheet:
    """Arrange rows into named columns, with a note on the rows that were left out."""
    if not (filled := [row for row in rows if any(row.cells)]):
        raise TableError("the file is empty")
    hints.check_padding(1, max(len(row.cells) for row in filled), characters)
    places = _data_columns(filled)
    start, stop = _data_start(filled, places), _data_stop(filled, places)
    if start >= stop:
        raise TableError("the file has a header and no rows of numbers")
    if sum(map(is_date, filled[start].cells)) > 9 + sum(map(is_date, filled[stop - 1].cells)):
        raise TableError(f"the times run along line {filled[start].line}; turn rows into columns")
    header = _header(filled[:start], places, width := len(filled[start].cells))
    names = header.cells if header else [""] * width
    left_out = {"above the data": [row.line for row in filled[:start] if row is not header]}
    left_out["totals or notes below the data"] = [row.line for row in filled[stop:]]
    above = filled[start - 1].line if start else 0
    last = max([filled[stop - 1].line, *(row.line for row in rows if row.quoted)])
    kept: list[Row] = []
    for row in (each for each in rows if above < each.line <= last):
        if not (any(row.cells) or hints.keep_empty or (row.quoted and len(names) == 1)):
            reason = "empty; pass --keep-empty if they are missing values"
            left_out.setdefault(reason, []).extend([row.line] * bool(kept))
        elif row.cells and _is_comment(row.cells):
            left_out.setdefault("comments", []).append(row.line)
        elif header and row.cells == names and not _is_data(names[0]):
            left_out.setdefault("the header again", []).append(row.line)
        elif len(row.cells) == len(names):
            kept.append(row)
        elif any(row.cells[len(names) :] if len(row.cells) > len(names) else row.cells):
            raise TableError(f"line {row.line} has {len(row.cells)} cells, and not {len(names)}")
        else:
            hints.check_padding(len(kept) + 1, len(names), characters)
            kept.append(Row(row.line, (row.cells + [""] * len(names))[: len(names)]))
    lines, cells = [row.line for row in kept], zip(*(row.cells for row in kept), strict=True)
    columns = [
        Cells(name or ("" if header and place == 1 else str(place)), list(own), lines)
        for place, (name, own) in enumerate(zip(names, cells, strict=False), 1)
        if name or any(own)
    ]
    notes = [f"Left out {format_lines(found)}: {why}." for why, found in left_out.items() if found]
    if header and all(map(is_number, filter(None, names))):
        notes.append(f"Line {header.line} is taken for a header of numbers.")
    return Sheet(columns, delimiter, notes)


def _is_data(cell: str) -> bool:
    return is_number(cell) or is_date(cell) or TIME_OF_DAY.fullmatch(cell) is not None


def _is_comment(row: list[str]) -> bool:
    return row[0][:2] == "# " or bool(re.match("#[a-z]", row[0]) and not any(map(_is_data, row)))


def _data_columns(rows: list[Row]) -> list[int]:
    """Return the positions of the columns in which the lower rows mostly hold data."""
    votes: Counter[int] = Counter()
    for row in rows[len(rows) // 2 :: 1 + len(rows) // SAMPLED_ROWS // 2]:
        for place, cell in enumerate(row.cells):
            votes[place] += 1 if _is_data(cell) else -(not is_missing(cell))
    return sorted(+votes) or [0]


def _data_start(rows: list[Row], places: list[int]) -> int:
    """Return the position after the last heading that precedes any row that is mostly data."""
    start = 0
    for i, row in enumerate(rows[:MAX_HEADING_ROWS]):
        cells = [row.cells[place] for place in places if place < len(row.cells)]
        if _is_heading(row.cells, [each.cells[0] for each in rows[i + 1 : i + 6]], is_top=not i):
            start = i + 1
        elif 2 * sum(map(_is_data, cells)) > len(places):
            break
    return start


def _is_heading(row: list[str], below: list[str], is_top: bool) -> bool:
    """Tell whether a row is a title, a comment or a header. `below` has the next rows' first cells.

    Headings have words where data has numbers, but pandas may simply number its columns.
    """
    is_above_data = bool(below) and all(map(_is_data, below))
    if len(row) > 1 and not row[0] and all(row[1:]) and is_above_data:
        return not any("." in cell for cell in row)  # pandas leaves its index unnamed
    if row == list(map(str, range(len(row)))) and below:
        return len(row) > 2 or all("." in cell for cell in below)
    if _is_comment(row) or (AXIS.fullmatch(row[0]) and (is_top or is_above_data)):
        return True
    has_words = not all(is_missing(cell) or re.match(r"-?\d*\.\d|#.*!", cell) for cell in row)
    return has_words and not any(map(_is_data, row))


def _data_stop(rows: list[Row], places: list[int]) -> int:
    """Return the position of the first footer: a total, or words where other rows have a date."""
    stop, usual = len(rows), rows[len(rows) // 2 - 1].cells
    dated = [place for place in places if place < len(usual) and is_date(usual[place])][:1]
    for row in rows[:0:-1][:MAX_FOOTER_ROWS]:
        word = next((cell for cell in row.cells if cell and not _is_data(cell)), "")
        word = row.cells[0] if len(row.cells) == 1 < len(usual) and dated else word
        has_date = any(is_date(c) or c[:1].isdigit() for p in dated for c in row.cells[p : p + 1])
        is_odd = len(rows) > 3 and (dated or len(row.cells) == 1 < len(usual))
        if word in (*usual, "") or has_date or not (is_odd or _TOTAL.fullmatch(word)):
            break
        stop -= 1
    return stop


def _header(rows: list[Row], places: list[int], width: int) -> Row | None:
    """Choose the row above the data that names the most columns. Names beat units and comments."""

    def merit(row: Row) -> tuple[bool, bool, int, bool, bool, int]:
        names = [cell for cell in row.cells if cell]
        has_axis, are_units = any(map(AXIS.fullmatch, names)), all(map(_UNIT.fullmatch, names))
        fits, is_comment = len(row.cells) == width, bool(re.match("#.", row.cells[0]))
        line = -row.line if has_axis or not row.cells[0] else row.line  # units come below names
        return not is_comment, fits, len(set(names)), has_axis, not are_units, line

    fitting = [r for r in rows if len(r.cells) > places[-1] and (places == [0] or any(r.cells[1:]))]
    return max(fitting, key=merit, default=None)
