"""A delimited text file as columns of cells."""

import csv
import io
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from henka.cli.cells import MISSING
from henka.cli.errors import CommandError

T = TypeVar("T")

_DATA = re.compile(r"\W*\d[\d\WeETZ]*")  # a number or a time, however it is spelt


@dataclass(frozen=True)
class Column:
    name: str  # its position from 1, if the file has no header
    cells: list[str]
    lines: list[int]

    def parse(self, parser: Callable[[str], T]) -> list[T]:
        """Raises `CommandError` that names the first cell refused by `parser`."""
        parsed: list[T] = []
        try:
            for cell in self.cells:
                parsed.append(parser(cell))
        except ValueError as error:
            raise self.error(len(parsed), str(error)) from None
        return parsed

    def error(self, row: int, reason: str) -> CommandError:
        place = f"line {self.lines[row]}, column {self.name!r}"
        return CommandError(f"{place}: {self.cells[row][:60]!r} {reason}")


def read_table(file: str) -> list[Column]:
    text = _read_text(file)
    first_line = text.lstrip("\r\n ").partition("\n")[0]
    delimiter = next((mark for mark in "\t;," if mark in first_line), ",")
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        records = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise CommandError(f"line {reader.line_num}: {error}") from None
    filled = [i for i, (_, row) in enumerate(records) if any(row)]
    if not filled:
        raise CommandError("the file is empty")
    records = records[filled[0] :]
    while not records[-1][1]:
        records.pop()
    names = records[0][1]
    if _is_header(names):
        del records[0]
    else:
        names = [str(position + 1) for position in range(len(names))]
    if len(names) == 1:  # here a blank line is how a missing value is written
        records = [(line, row or [""]) for line, row in records]
    else:
        records = [(line, row) for line, row in records if any(row)]
    if not records:
        raise CommandError("the file has a header and no rows")
    for line, row in records:
        if len(row) != len(names):
            raise CommandError(f"line {line} has {len(row)} cells, and the first has {len(names)}")
    lines = [line for line, _ in records]
    columns = [Column(name, [row[i] for _, row in records], lines) for i, name in enumerate(names)]
    return [column for column in columns if column.name or any(column.cells)]


def _read_text(file: str) -> str:
    try:
        return (sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes()).decode(
            "utf-8-sig"
        )
    except OSError as error:
        raise CommandError(f"cannot read {file}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise CommandError(
            f"{file} is not UTF-8 text (byte {error.start}); save it as CSV UTF-8"
        ) from None


def _is_header(row: list[str]) -> bool:
    """Names have letters and data has digits, but pandas may just number its columns."""
    if len(row) > 1 and row == ["", *map(str, range(len(row) - 1))]:
        return True
    filled = [cell for cell in row if cell.lower() not in MISSING]
    return bool(filled) and not any(_DATA.fullmatch(cell) for cell in filled)
