"""Reads JSON documents, one or many, as columns of text."""

import json
import re
from collections.abc import Iterator
from typing import Any

from henka.files.reading import Cells, Hints, Sheet
from henka.tables.choices import TableError

MAX_CHARS = 500  # of a cell, or of a key with those around it, which bounds their depth too
START = re.compile(r"\s*+(?://.*+\s*+)?(?:\{|\[\s*+(?:\{|\[|-?[\d.]++\s*+,))")
_BETWEEN = re.compile(r"(?:[\s,]++|//.*+)*+")
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)


def json_sheet(text: str, hints: Hints) -> Sheet:
    """Make each key a column. Nested objects give columns such as value.cpu.

    JSON Lines have a record on each line. Any other document holds one array of records. Among
    several such, each record also gets its own document's other keys, such as a commit.
    """
    lines, ends, values = map(list, zip(*_documents(text), strict=True))
    are_lines = len(lines) > 1 and lines[0] == ends[0]
    tables = [(values, {})] if are_lines else list(map(_table_in, values))
    if not tables[1:]:  # whose other keys are constants, of use only as the axis
        tables = [(tables[0][0], {k: v for k, v in tables[0][1].items() if k == hints.axis})]
    records = [(each, others) for table, others in tables for each in table]
    columns: dict[str, list[str]] = {}
    for row, (record, others) in enumerate(records):
        for name, value in (others | _flattened(record)).items():
            if name not in columns:
                hints.check_padding(len(records), len(columns) + 1, len(text))
                columns[name] = [""] * len(records)
            if value is not None:
                columns[name][row] = "[…]" if type(value) is list else _text(value)
    places = (lines, "line") if are_lines else (range(1, len(records) + 1), "record")
    return Sheet([Cells(_text(key), cells, *places) for key, cells in columns.items()], "", [])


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


def _table_in(document: Any) -> tuple[list[Any], dict[str, Any]]:
    """Return a document's records, and its other keys. Arrays of one length are columns."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document], {}
    keys = _flattened(document)
    arrays = {name: each for name, each in keys.items() if isinstance(each, list) and each}
    tables = [name for name, each in arrays.items() if isinstance(each[0], dict | list)]
    if len(tables) > 1:
        raise TableError(f"both {tables[0]!r} and {tables[1]!r} hold records; keep only one")
    if tables:
        return keys.pop(tables[0]), keys
    rows = zip(*arrays.values(), strict=True) if len(set(map(len, arrays.values()))) == 1 else ()
    return [dict(zip(arrays, row, strict=True)) for row in rows] or [document], {}


def _flattened(record: Any, prefix: str = "") -> dict[str, Any]:
    """Name a record's values: its own first, and then those of the objects in it."""
    if not isinstance(record, dict):
        record = dict(enumerate(record if isinstance(record, list) else [record], 1))
    own, inner = {}, dict[str, Any]()
    for key, value in record.items():
        if len(name := f"{prefix}{key}") > MAX_CHARS:
            raise TableError(f"the key {name[:40]!r}… has over {MAX_CHARS} characters")
        if isinstance(value, dict):
            inner |= _flattened(value, f"{name}.")
        else:
            own[name] = value
    return own | inner


def _text(value: Any) -> str:
    """Replace halves of characters, which JSON can spell and no output can hold."""
    return str(value)[:MAX_CHARS].strip().encode(errors="replace").decode()
