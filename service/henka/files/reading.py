"""The types that the file reader shares. It imports little, so that the CLI starts quickly."""

import sys
from dataclasses import dataclass, field

MAX_CELLS_PER_CHARACTER = 20  # or a small file with many keys could make a huge, empty table


class FileError(ValueError):
    """A file cannot be read. The message gives the place, the cause and any option that helps."""


class FileTooLongError(FileError):
    """A file is beyond the limits that its `Hints` set."""


@dataclass(frozen=True)
class Hints:
    """The user's options for reading a file, which settle what the file leaves ambiguous."""

    columns: list[str] = field(default_factory=list)
    untimed: bool = False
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


@dataclass(frozen=True)
class Column:
    """One column's cells, as text."""

    name: str  # its position from 1, if no header names it
    cells: list[str]
    lines: list[int]  # each cell's line in the file, for error messages

    def error(self, row: int, reason: str) -> FileError:
        """Build an error that quotes a cell, and gives its line and column."""
        place = f"line {self.lines[row]}, column {self.name!r}"
        return FileError(f"{place}: {self.cells[row][:60]!r} {reason}")


@dataclass(frozen=True)
class Table:
    columns: list[Column]
    delimiter: str  # empty for JSON
    notes: list[str]  # whatever was left out, or read in a way that may surprise


def check_padding(rows: int, columns: int, characters: int, hints: Hints) -> None:
    """Refuse a table that would be far larger than its text, before its gaps are filled in."""
    hints.check_size(rows, cells=rows * columns)
    if rows * columns > 10**6 + MAX_CELLS_PER_CHARACTER * characters:
        raise FileError(f"its {rows:,} rows of {columns:,} columns are nearly all empty")


def format_lines(lines: list[int]) -> str:
    """Format line numbers for a message, as in "lines 3, 7". At most five are listed."""
    more = f" and {len(lines) - 5:,} more" if len(lines) > 5 else ""
    return f"line{'s' * (len(lines) > 1)} {', '.join(map(str, lines[:5]))}{more}"
