"""The types that the file reader shares. It imports little, so that the CLI starts quickly."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass

from henka.tables.choices import Choices, TableError

MAX_CELLS_PER_CHARACTER = 20  # or a small file with many keys could make a huge, empty table
MAX_COLUMNS = 5000
MAX_CELL_CHARS = 500  # also of a JSON key with those around it, which bounds their depth


class FileTooLongError(TableError):
    """A file is beyond the limits that its `Hints` set."""


@dataclass(frozen=True)
class Hints(Choices):
    """The user's options for reading a file, which settle what the file leaves ambiguous."""

    sheet: str | None = None
    encoding: str = "utf-8"
    decimal: str | None = None  # . or ,
    dates: str | None = None  # day-first, month-first, year-first, serial, or a strptime format
    timezone: str | None = None
    keep_empty: bool = False
    max_lines: int = sys.maxsize
    max_values: int = sys.maxsize

    def check_size(self, lines: int, values: int = 0, cells: int = 0) -> None:
        """Refuse a file that is too long. Times and text may take as many cells as the values."""
        if lines > self.max_lines or max(values, cells // 2) > self.max_values:
            limits = f"{self.max_lines:,} lines or {self.max_values:,} values"
            raise FileTooLongError(f"the file has over {limits}")

    def check_padding(self, rows: int, columns: int, characters: int) -> None:
        """Refuse a table that is too wide, or would be far larger than its text once padded."""
        self.check_size(rows, cells=rows * columns)
        if columns > MAX_COLUMNS:
            raise TableError(f"the table has over {MAX_COLUMNS:,} columns")
        if rows * columns > 10**6 + MAX_CELLS_PER_CHARACTER * characters:
            raise TableError(f"its {rows:,} rows of {columns:,} columns are nearly all empty")


@dataclass(frozen=True, eq=False)
class Cells:
    """One column's cells, as text."""

    name: str  # its position from 1, if no header names it
    cells: list[str]
    lines: Sequence[int]  # each cell's line in the file, for messages
    unit: str = "line"  # or record, or row

    def error(self, row: int, reason: str) -> TableError:
        """Build an error that quotes a cell, and gives its line and column."""
        place = f"{self.unit} {self.lines[row]}, column {self.name!r}"
        return TableError(f"{place}: {self.cells[row][:60]!r} {reason}")


@dataclass(frozen=True)
class Sheet:
    columns: list[Cells]
    delimiter: str  # empty for JSON or a workbook
    notes: list[str]  # whatever was left out, or read in a way that may surprise


def format_lines(lines: list[int], unit: str = "line") -> str:
    """Format line numbers for a message, as in "lines 3, 7". At most five are listed."""
    more = f" and {len(lines) - 5:,} more" if len(lines) > 5 else ""
    return f"{unit}{'s' * (len(lines) > 1)} {', '.join(map(str, lines[:5]))}{more}"
