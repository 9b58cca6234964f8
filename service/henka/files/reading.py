"""What the parts of the reader share. Light to import, for the command line."""

from dataclasses import dataclass, field


class FileError(ValueError):
    """The message names the place, the cause and, where there is one, the option that mends it."""


@dataclass(frozen=True)
class Hints:
    """What the user says where a file does not."""

    columns: list[str] = field(default_factory=list)
    untimed: bool = False
    encoding: str = "utf-8"
    decimal: str | None = None  # . or ,
    dates: str | None = None  # day-first, month-first, year-first, serial, or a strptime format
    timezone: str | None = None
    keep_empty: bool = False


@dataclass(frozen=True)
class Column:
    name: str  # its position from 1, if no header names it
    cells: list[str]
    lines: list[int]

    def error(self, row: int, reason: str) -> FileError:
        place = f"line {self.lines[row]}, column {self.name!r}"
        return FileError(f"{place}: {self.cells[row][:60]!r} {reason}")


@dataclass(frozen=True)
class Table:
    columns: list[Column]
    delimiter: str  # empty for JSON
    notes: list[str]  # whatever was left out, or read in a way that may surprise


def listing(lines: list[int]) -> str:
    more = f" and {len(lines) - 5:,} more" if len(lines) > 5 else ""
    return f"line{'s' * (len(lines) > 1)} {', '.join(map(str, lines[:5]))}{more}"
