"""Sorts a delimited file's rows into the header, the data, and rows to leave out."""

import re
from typing import NamedTuple

from henka.files.axis import AXIS_NAME
from henka.files.dates import TIME_OF_DAY, is_date
from henka.files.numbers import is_missing, is_number
from henka.files.reading import Column, FileError, Hints, Table, check_padding, format_lines

SAMPLE_ROWS = 100  # the most that are examined to find the data's columns and first row
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?|average:?|mean:?", re.IGNORECASE)
_FAULTY_VALUE = re.compile(r"(\w+ )?-?\d*\.\d++ ?\w*|\d+\w{1,3}|-?inf|#.*!")  # such as 12ms
_UNIT = re.compile(r"[(\[].*[)\]]|[-%$€]|[mµn]?s|°[CF]|[kMG]i?[BW]|UTC")


class Row(NamedTuple):
    line: int
    cells: list[str]
    quoted: bool = False  # whether it is one empty cell in quotes


def lay_out(rows: list[Row], delimiter: str, characters: int, hints: Hints) -> Table:
    """Arrange rows into named columns, with a note on the rows that were left out."""
    filled = [row for row in rows if any(row.cells)]
    if not filled:
        raise FileError("the file is empty")
    places = _data_columns(filled)
    start = _data_start(filled, places)
    header = _header(filled[:start], places)
    if start == len(filled):
        raise FileError("the file has a header and no rows of numbers")
    width = len((header or filled[start]).cells)
    left_out = {"above the data": [row.line for row in filled[:start] if row is not header]}
    first = (filled[start - 1].line if start else 0) + 1
    body = [row for row in rows if row.line >= first]
    while not _is_observation(body[-1], width):
        body.pop()
    kept: list[Row] = []
    for row in body:
        reason = _reason_to_skip(row, header, width, hints, is_last=row.line >= filled[-1].line - 3)
        if reason and (kept or any(row.cells)):
            left_out.setdefault(reason, []).append(row.line)
        elif not reason:
            kept.append(_fit_to_width(row, width))
            if not any(row.cells):
                check_padding(len(kept), width, characters, hints)
    if not kept:
        raise FileError("the file has a header and no rows of numbers")
    names = header.cells if header else [str(place + 1) for place in range(width)]
    lines = [row.line for row in kept]
    columns = [Column(name, [row.cells[i] for row in kept], lines) for i, name in enumerate(names)]
    columns = [
        column if column.name or not i else Column(str(i + 1), column.cells, lines)
        for i, column in enumerate(columns)
        if (header and column.name) or any(column.cells)
    ]
    notes = [f"Left out {format_lines(found)}: {why}." for why, found in left_out.items() if found]
    if header and all(map(is_number, filter(None, header.cells))):
        notes.append(f"Line {header.line} is taken for a header of numbers.")
    return Table(columns, delimiter, notes)


def _is_data(cell: str) -> bool:
    return is_number(cell) or is_date(cell) or TIME_OF_DAY.fullmatch(cell) is not None


def _data_columns(rows: list[Row]) -> set[int]:
    """Return the positions of the columns in which the last rows are mostly numbers or dates."""
    votes: dict[int, int] = {}
    for row in rows[max(len(rows) // 2, len(rows) - SAMPLE_ROWS) :]:
        for place, cell in enumerate(row.cells):
            votes[place] = votes.get(place, 0) + (1 if _is_data(cell) else -(not is_missing(cell)))
    return {place for place, vote in votes.items() if vote > 0}


def _data_start(rows: list[Row], places: set[int]) -> int:
    """Return the position after the last heading row that precedes any clean row of data.

    So a first row with one faulty cell still counts as data, and its error is reported.
    """
    start = 0
    for i, row in enumerate(rows[:SAMPLE_ROWS]):
        if _is_heading(row.cells, rows[i + 1 : i + 6]):
            start = i + 1
        elif all(
            _is_data(c) or is_missing(c) for p, c in enumerate(row.cells) if p in places
        ) and len(row.cells) > max(places, default=0):
            break
    return start


def _is_heading(cells: list[str], following: list[Row]) -> bool:
    """Tell whether a row is a title, a comment or a header, rather than data.

    Headings usually have words where data has numbers, but pandas may simply number its columns.
    """
    firsts = [row.cells[0] for row in following]
    if len(cells) > 1 and not cells[0] and all(cells[1:]) and firsts and all(map(_is_data, firsts)):
        return not any("." in cell for cell in cells)  # pandas leaves its index unnamed
    if cells == list(map(str, range(len(cells)))) and firsts:
        return len(cells) > 2 or all("." in cell for cell in firsts)
    if cells[0].startswith("#") and not is_missing(cells[0]) and not cells[0].endswith("!"):
        return True
    if cells[0] and AXIS_NAME.fullmatch(cells[0]):
        return True
    words = [cell for cell in cells if not is_missing(cell)]
    if len(cells) == 1 and _FAULTY_VALUE.fullmatch(cells[0]):
        return False
    return bool(words) and not any(map(_is_data, words))


def _header(rows: list[Row], places: set[int]) -> Row | None:
    """Choose the header among the rows above the data, or return None.

    It is the row that names the most columns. A title fills only the first cell, and a row of units
    loses to a row of names.
    """

    def merit(row: Row) -> tuple[int, bool, bool, int]:
        names = [cell for cell in row.cells if cell]
        has_axis = any(map(AXIS_NAME.fullmatch, names))
        return len(names), has_axis, not all(map(_UNIT.fullmatch, names)), row.line

    width = max(places, default=0) + 1
    fitting = [
        row for row in rows if len(row.cells) >= width and (width == 1 or any(row.cells[1:]))
    ]
    if width == 1:
        fitting = [row for row in fitting if len(row.cells) == 1] or fitting
    uncommented = [row for row in fitting if not re.match("#.", row.cells[0])]
    return max(uncommented or fitting, key=merit, default=None)


def _is_observation(row: Row, width: int) -> bool:
    """Tell whether a row is not blank. In a file of one column, `""` is a missing value."""
    return any(row.cells) or (width == 1 and row.quoted)


def _reason_to_skip(row: Row, header: Row | None, width: int, hints: Hints, is_last: bool) -> str:
    """Return why a row should be left out, or an empty string if it should be kept."""
    cells = row.cells
    if not _is_observation(row, width):
        return "" if hints.keep_empty else "empty; pass --keep-empty if they are missing values"
    if header and cells == header.cells and not _is_data(cells[0]):
        return "the header again"
    if cells[0].startswith("# "):
        return "comments"
    return (
        "totals"
        if is_last
        and any(map(_TOTAL.fullmatch, cells))
        and _TOTAL.fullmatch(next(c for c in cells if not _is_data(c) and c))
        else ""
    )


def _fit_to_width(row: Row, width: int) -> Row:
    """Pad an empty row, or drop a long row's empty trailing cells. Refuse any other mismatch."""
    cells = row.cells
    if len(cells) == width:
        return row
    if not any(cells) or (len(cells) > width and not any(cells[width:])):
        return row._replace(cells=[*cells, *[""] * width][:width])
    raise FileError(f"line {row.line} has {len(cells)} cells, where the table has {width}")
