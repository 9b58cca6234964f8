"""Reads JSON Lines, or one JSON array, as columns of text."""

import json
import re
from collections.abc import Iterator
from typing import Any

from henka.files.reading import Column, FileError, Hints, Table, check_padding, format_lines

MAX_KEYS = 500
MAX_KEY_CHARS = 500  # with those of the objects around it, which bounds their depth too
_START = re.compile(r"\s*+(?://.*+\s*+)?(?:\{|\[\s*+(?:\{|\[|-?[\d.]++\s*+,))")


def is_json(text: str) -> bool:
    return _START.match(text) is not None


def json_table(text: str, hints: Hints) -> Table:
    """Make each key a column. Nested objects give columns such as value.cpu."""
    numbered = [(i, line.strip()) for i, line in enumerate(text.split("\n"), 1) if line.strip()]
    comments = [i for i, line in numbered if line.startswith("//")]
    numbered = [(i, line) for i, line in numbered if not line.startswith("//")]
    if numbered[0][1][0] == "[" and not (numbered[1:] and numbered[0][1][-1] == "]"):
        records = _parse("\n".join(line for _, line in numbered), numbered[0][0])
        lines = list(range(1, len(records) + 1))
    else:
        records = (_parse(line.removesuffix(","), i) for i, line in numbered)
        lines = [i for i, _ in numbered]
    columns: dict[str, list[str]] = {}
    for row, record in enumerate(records):
        for name, cell in _cells(record):
            if name not in columns:
                if len(columns) == MAX_KEYS:
                    raise FileError(f"the records have over {MAX_KEYS} different keys")
                check_padding(len(lines), len(columns) + 1, len(text), hints)
                columns[name] = [""] * len(lines)
            columns[name][row] = cell
    notes = [f"Left out {format_lines(comments)}: comments."] if comments else []
    return Table([Column(_whole(name), cells, lines) for name, cells in columns.items()], "", notes)


def _cells(record: Any) -> Iterator[tuple[str, str]]:
    """Yield a record's names and cells: its own first, and then those of the objects in it."""
    if not isinstance(record, dict):
        items = record if isinstance(record, list) else [record]
        record = {str(place): item for place, item in enumerate(items, 1)}
    for name, value in sorted(record.items(), key=lambda pair: isinstance(pair[1], dict)):
        yield from _flattened(name, value)


def _flattened(name: str, value: Any) -> Iterator[tuple[str, str]]:
    if len(name) > MAX_KEY_CHARS:
        raise FileError(f"the key that begins {name[:40]!r} has over {MAX_KEY_CHARS} characters")
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _flattened(f"{name}.{key}", inner)
    elif value is not None:
        yield name, "[…]" if isinstance(value, list) else str(value).strip()
    else:
        yield name, ""


def _whole(name: str) -> str:
    """Replace halves of characters, which JSON can spell and no output can hold."""
    return name.encode(errors="replace").decode()


def _parse(text: str, line: int) -> Any:
    """Parse JSON that starts at this line of the file, and keep its numbers as text."""
    try:
        return json.loads(text, parse_float=str, parse_int=str, parse_constant=str)
    except json.JSONDecodeError as error:
        raise FileError(f"line {line + error.lineno - 1} is not JSON: {error.msg}") from None
    except RecursionError:
        raise FileError(f"line {line} is nested too deeply") from None
