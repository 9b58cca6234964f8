"""Reads a whole file into the series that it holds."""

from unicodedata import normalize

from henka.files.dates import read_dates
from henka.files.numbers import decimal_marks, holds_numbers, read_numbers
from henka.files.reading import MAX_CELL_CHARS, Cells, Hints
from henka.files.text import text_sheet
from henka.files.times import as_times, holds_dates, with_parts_joined
from henka.files.workbook import workbook_sheet
from henka.tables.choices import TableError
from henka.tables.names import TIME
from henka.tables.roles import assign_roles
from henka.tables.splitting import split
from henka.tables.table import Column, Dataset


def read_dataset(data: bytes, hints: Hints) -> Dataset:
    """Read a file's bytes. Raise `TableError` if they are unreadable or ambiguous."""
    sheet = (workbook_sheet if data.startswith(b"PK\3\4") else text_sheet)(data, hints)
    columns = with_parts_joined(sheet.columns, hints)
    marks = decimal_marks(columns, sheet.delimiter, hints)
    typed = [_typed(each, marks[each], columns, hints) for each in columns]
    table = assign_roles(typed, hints, sheet.notes)
    hints.check_size(0, values=len(table) * len(table.data))
    return split(table, hints)


def _typed(column: Cells, mark: str, columns: list[Cells], hints: Hints) -> Column:
    """Read a column as times, as numbers, or else as words. A lone or chosen one is numbers."""
    name, cells, is_first, kind = column.name, column.cells, column is columns[0], "times"
    is_data = name in hints.columns or len(columns) == 1
    if name in hints.by and not is_data:
        return _as_words(column)
    has_numbers = is_data or holds_numbers(column)
    try:
        if not is_data and holds_dates(column, is_first and not has_numbers, hints):
            return Column(name, cells, kind, read_dates(column, hints))
        if not has_numbers:
            return _as_words(column)
        kind = "times" if is_first and TIME.fullmatch(name) and not is_data else "numbers"
        numbers, notes = read_numbers(column, mark, hints)
        kind = "times"
        if not is_data and (micros := as_times(column, numbers, is_first, hints)) is not None:
            return Column(name, cells, kind, micros)
        return Column(name, cells, "numbers", numbers, notes=notes)
    except TableError as error:  # `kind` is what the column was being read as
        return Column(name, cells, kind, error=error)


def _as_words(column: Cells) -> Column:
    """Make texts equal that differ only in their spaces or their Unicode form."""
    tidy = {e: " ".join(normalize("NFC", e[:MAX_CELL_CHARS]).split()) for e in set(column.cells)}
    return Column(column.name, [tidy[each] for each in column.cells])
