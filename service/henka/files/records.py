"""Reads JSON documents, one or many, as columns of text."""

import json
import re
from collections.abc import Iterator
from typing import Any

from henka.files.reading import MAX_CELL_CHARS, Cells, Hints, Sheet
from henka.tables.choices import TableError

START = re.compile(r"\s*+(?://.*+\s*+)?(?:\{|\[\s*+(?:\{|\[|-?[\d.]++\s*+,))")
_BETWEEN = re.compile(r"(?:[\s,]++|//.*+)*+")


class _Number(str):
    """A JSON number, kept as its text."""


_DECODER = json.JSONDecoder(parse_float=_Number, parse_int=_Number, parse_constant=_Number)


def json_sheet(text: str, hints: Hints) -> Sheet:
    """Make each key a column. Nested objects give columns such as value.cpu.

    JSON Lines have a record on each line. Any other document is an array of records, or holds one.
    """
    documents = list(_documents(text))
    are_lines, is_alone = documents[0][0] == documents[0][1] and documents[1:], not documents[1:]
    lines, rows, names = [], [], dict[str, Any]()
    for line, _, value in documents:
        is_array = type(value) is list and not are_lines
        for each in value if is_array else [value]:
            for record in _records(_flattened(each), not (are_lines or is_array), is_alone):
                rows.append(record)
                lines.append(line if are_lines else len(rows))
                names |= record
                hints.check_padding(len(rows), len(names), len(text))
    unit = "line" if are_lines else "record"
    columns = [Cells(_text(n), [_text(row.get(n)) for row in rows], lines, unit) for n in names]
    return Sheet(columns, "", [])


def _documents(text: str) -> Iterator[tuple[int, int, Any]]:
    """Yield each document's first line, its last, and its value. Numbers stay text."""
    end, line = 0, 1
    while (between := _BETWEEN.match(text, end)) and between.end() < len(text):
        first = line + between[0].count("\n")
        try:
            value, end = _DECODER.raw_decode(text, between.end())
        except json.JSONDecodeError as error:
            raise TableError(f"line {error.lineno} is not JSON: {error.msg}") from None
        except RecursionError:
            raise TableError(f"line {first} is nested too deeply") from None
        line = first + text.count("\n", between.end(), end)
        yield first, line, value


def _records(keys: dict[str, Any], is_whole: bool, is_alone: bool) -> Iterator[dict[str, Any]]:
    """Yield an object or, if it is a whole document or has no number, the table that it holds.

    That is its outermost array of records, or its arrays of one length. Each record gets the
    object's other keys, such as a commit, but for a lone document's numbers, which are constants.
    """
    is_open = is_whole or _Number not in map(type, keys.values())
    arrays = {name: each for name, each in keys.items() if is_open and each and type(each) is list}
    kinds = (dict, list) if is_whole else (dict,)
    tables = [name for name, each in arrays.items() if type(each[0]) in kinds]
    if len(tables) > 1 and tables[0].count(".") == tables[1].count("."):
        raise TableError(f"both {tables[0]!r} and {tables[1]!r} hold records; keep only one")
    is_grid = len(set(map(len, arrays.values()))) == 1 and (is_whole or len(arrays) > 1)
    rows = (dict(zip(arrays, row, strict=True)) for row in zip(*arrays.values(), strict=True))
    if not (tables or is_grid):
        yield keys
        return
    unwanted = (list, _Number) if is_alone else (list,)
    rest = {name: each for name, each in keys.items() if type(each) not in unwanted}
    for each in arrays[tables[0]] if tables else rows:
        yield from _records(rest | _flattened(each), False, is_alone)


def _flattened(record: Any, prefix: str = "") -> dict[str, Any]:
    """Name a record's values: its own first, and then those of the objects in it."""
    if not isinstance(record, dict):
        record = dict(enumerate(record if isinstance(record, list) else [record], 1))
    own, inner = {}, dict[str, Any]()
    for key, value in record.items():
        if len(name := f"{prefix}{key}") > MAX_CELL_CHARS:
            raise TableError(f"the key {name[:40]!r}… has over {MAX_CELL_CHARS} characters")
        if isinstance(value, dict):
            inner |= _flattened(value, f"{name}.")
        else:
            own[name] = value
    return own | inner


def _text(value: Any) -> str:
    """Write a cell. Replace halves of characters, which JSON can spell and no output can hold."""
    text = "" if value is None else "[…]" if type(value) is list else str(value)[:MAX_CELL_CHARS]
    return text.strip().encode(errors="replace").decode()
