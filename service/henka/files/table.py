"""Splits a file's bytes into columns of text."""

import io
import json
import re
from collections import Counter

import pandas as pd

from henka.files.layout import Row, lay_out
from henka.files.reading import Column, FileError, Hints, Table, format_lines

SAMPLE_LINES = 50  # examined to infer the delimiter
MAX_COLUMNS = 5000
# A Markdown code fence, or Excel's line that declares the separator.
_IGNORED_LINE = re.compile(r"^[ \t]*(?:```\w*|sep=.)[ \t]*$", re.MULTILINE)
_QUOTED = re.compile(r'"[^"]*"')
_SPACED_NUMBERS = re.compile(r" *[-+\d.eEna]+(?: +[-+\d.eEna]+)+ *")
_SPACED_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(?: \d{3})+(?:\.\d+)?")
_ONE_NUMBER = re.compile(r"\s*-?\d[\d. ]*(,\d+)?\s*")


def read_table(data: bytes, hints: Hints) -> Table:
    text = _IGNORED_LINE.sub("", _decoded(data, hints.encoding))
    if not text.strip():
        raise FileError("the file is empty")
    if re.match(r"\s*(?://.*\s*)?(\{|\[\s*(\{|\[|-?[\d.]+\s*,))", text):
        return _json_table(text)
    if _is_in_spaced_columns(text):
        text = re.sub(" +", "\t", re.sub(r"(?m)^ +| +$", "", text))
    delimiter = _infer_delimiter(text, hints)
    return lay_out(_split_rows(text, delimiter), delimiter, hints)


def _decoded(data: bytes, encoding: str) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(data), encoding).read().removeprefix("\ufeff")
    except LookupError:
        raise FileError("--encoding must be a name such as utf-16 or cp1252") from None
    except UnicodeError:
        raise FileError(
            f"the file is not {encoding.upper()} text. Save it as CSV UTF-8, "
            "or name its encoding, as in --encoding utf-16 or --encoding cp1252"
        ) from None


def _is_in_spaced_columns(text: str) -> bool:
    """Tell whether spaces separate the columns, as in the files that NumPy saves.

    Raise `FileError` if the spaces could also be separators of thousands.
    """
    lines = [line for line in text.split("\n") if line.strip()][1:][-SAMPLE_LINES:]
    if not lines or not all(map(_SPACED_NUMBERS.fullmatch, lines)):
        return False
    if all(_SPACED_THOUSANDS.fullmatch(line.strip()) for line in lines):
        raise FileError(
            f"a row such as {lines[-1].strip()!r} may be one number or several. "
            "Save it with commas between columns, or without spaces in numbers"
        )
    return len({len(line.split()) for line in lines}) == 1


def _infer_delimiter(text: str, hints: Hints) -> str:
    """Infer the delimiter from the last lines, since a title above the table may hold anything."""
    lines = [_QUOTED.sub("x", line) for line in text.split("\n") if line.strip()]
    sample = lines[-SAMPLE_LINES:]
    for mark in "\t;|":
        if 2 * sum(mark in line for line in sample) > len(sample):
            return mark
    body = [line for line in sample if _ONE_NUMBER.fullmatch(line)]
    above = [line for line in lines[:SAMPLE_LINES] if not _ONE_NUMBER.fullmatch(line)]
    has_commas = any("," in line for line in body)
    if has_commas and len(body) + len(above) >= len(sample) and "," not in (above or [""])[-1]:
        if hints.decimal == ",":
            return "\t"  # one column with decimal commas, which must not be split
        if not hints.decimal and not any("." in line for line in body):
            raise FileError(
                f"a row such as {next(b for b in body if ',' in b).strip()!r} may be one number "
                "with a decimal comma, or two. Pass --decimal , for one, or --decimal . for two"
            )
    return ","


def _split_rows(text: str, delimiter: str) -> list[Row]:
    """Split text into rows of cells, each with its line number."""
    lines = text.split("\n")
    counts = [line.count(delimiter) + 1 for line in lines]
    width, usual = max(counts), Counter(n for n in counts if n > 1).most_common(1) or [(1, 0)]
    if (
        width > min(MAX_COLUMNS, 4 * usual[0][0] + 50)
        or width * len(counts) > 60 * len(text) + 10**5
    ):
        raise FileError(f"line {counts.index(width) + 1} has {width:,} cells, which is too many")
    try:
        # The python engine distinguishes an absent cell from an empty one.
        frame = pd.read_csv(
            io.StringIO(text),
            sep=delimiter,
            header=None,
            names=range(width),
            index_col=False,
            dtype=object,
            engine="python",
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        odd = (i for i, line in enumerate(lines, 1) if '"' in _QUOTED.sub("", line))
        where = f"line {line}" if (line := next(odd, None)) else "a line"
        raise FileError(f"{where} has a quotation mark that is out of place ({error})") from None
    rows, number = [], 1
    for cells in frame.to_numpy().tolist():
        present = [cell for cell in cells if isinstance(cell, str)]
        rows.append(Row(number, [cell.strip() for cell in present], lines[number - 1] == '""'))
        number += 1 + "".join(present).count("\n")
    return rows


def _json_table(text: str) -> Table:
    """Read JSON Lines, or one JSON array. Nested objects give columns such as value.cpu."""
    numbered = [(i, line.strip()) for i, line in enumerate(text.split("\n"), 1) if line.strip()]
    comments = [i for i, line in numbered if line.startswith("//")]
    numbered = [(i, line) for i, line in numbered if not line.startswith("//")]
    if numbered[0][1][0] == "[" and not (numbered[1:] and numbered[0][1][-1] == "]"):
        records = _parse_json("\n".join(line for _, line in numbered), numbered[0][0])
        lines = list(range(1, len(records) + 1))
    else:
        records = [_parse_json(line.removesuffix(","), i) for i, line in numbered]
        lines = [i for i, _ in numbered]
    named = [
        record
        if isinstance(record, dict)
        else dict(enumerate(record if isinstance(record, list) else [record], 1))
        for record in records
    ]
    if len({key for record in named for key in record}) > MAX_COLUMNS // 10:
        raise FileError(f"the records have over {MAX_COLUMNS // 10} different keys")
    frame = pd.json_normalize(named).fillna("")
    columns = [
        Column(str(name), [str(c).strip() for c in frame[name].tolist()], lines) for name in frame
    ]
    return Table(columns, "", [f"Left out {format_lines(comments)}: comments."] if comments else [])


def _parse_json(text: str, line: int) -> list[object]:
    """Parse JSON that starts at this line of the file, and keep its numbers as text."""
    try:
        return json.loads(text, parse_float=str, parse_int=str, parse_constant=str)  # type: ignore[no-any-return]
    except json.JSONDecodeError as error:
        raise FileError(f"line {line + error.lineno - 1} is not JSON: {error.msg}") from None
    except RecursionError:
        raise FileError(f"line {line} is nested too deeply") from None
