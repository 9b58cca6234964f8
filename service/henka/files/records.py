"""Reads JSON documents, one or many, as columns of text."""

import json
import re
from collections.abc import Iterator
from typing import Any

from henka.files.reading import MAX_COLUMNS, Cells, Hints, Sheet
from henka.tables.choices import TableError

MAX_KEY_CHARS = 500  # with those of the objects around it, which bounds their depth too
START = re.compile(r"\s*+(?://.*+\s*+)?(?:\{|\[\s*+(?:\{|\[|-?[\d.]++\s*+,))")
_BETWEEN = re.compile(r"(?:[\s,]++|//.*+)*+")
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)


def json_sheet(text: str, hints: Hints) -> Sheet:
    """Make each key a column. Nested objects give columns such as value.cpu.

    JSON Lines have a record on each line. Any other document holds one array of records. Among
    several such, each record also gets its own document's other keys, such as a commit.
    """
    documents = list(_documents(text))
    are_lines = len(documents) > 1 and documents[1][0] <= documents[0][1] + 1
    are_lines &= documents[0][0] == documents[0][1]
    tables = [([each], {}) if are_lines else _table_in(each) for *_, each in documents]
    count, row = sum(len(records) for records, _ in tables), 0
    columns: dict[str, list[str]] = {}
    for records, others in tables:
        for record in records:
            for name, value in ((others if len(tables) > 1 else {}) | _flattened(record)).items():
                if name not in columns:
                    if len(columns) == MAX_COLUMNS:
                        raise TableError(f"the records have over {MAX_COLUMNS:,} different keys")
                    hints.check_padding(count, len(columns) + 1, len(text))
                    columns[name] = [""] * count
                if value is not None:
                    columns[name][row] = "[…]" if type(value) is list else _text(value)
            row += 1
    lines = [line for line, *_ in documents] if are_lines else list(range(1, count + 1))
    unit = "line" if are_lines else "record"
    return Sheet([Cells(_text(key), each, lines, unit) for key, each in columns.items()], "", [])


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
    if isinstance(document, list):
        return document, {}
    keys = _flattened(document)
    arrays = {name: each for name, each in keys.items() if isinstance(each, list) and each}
    tables = [name for name, each in arrays.items() if isinstance(each[0], dict | list)]
    if len(tables) > 1:
        raise TableError(f"both {tables[0]!r} and {tables[1]!r} hold records; keep only one")
    if tables:
        return keys.pop(tables[0]), keys
    if len(set(map(len, arrays.values()))) == 1:
        return [
            dict(zip(arrays, row, strict=True)) for row in zip(*arrays.values(), strict=True)
        ], {}
    return [document], {}


def _flattened(record: Any, prefix: str = "") -> dict[str, Any]:
    """Name a record's values: its own first, and then those of the objects in it."""
    if not isinstance(record, dict):
        record = dict(enumerate(record if isinstance(record, list) else [record], 1))
    own, inner = {}, dict[str, Any]()
    for key, value in record.items():
        if len(name := f"{prefix}{key}") > MAX_KEY_CHARS:
            raise TableError(
                f"the key that begins {name[:40]!r} has over {MAX_KEY_CHARS} characters"
            )
        if isinstance(value, dict):
            inner |= _flattened(value, f"{name}.")
        else:
            own[name] = value
    return own | inner


def _text(value: Any) -> str:
    """Replace halves of characters, which JSON can spell and no output can hold."""
    return str(value).strip().encode(errors="replace").decode()
