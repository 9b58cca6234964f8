"""Splits a text file's bytes into columns."""

import codecs
import csv
import io
import re

from henka.files import records
from henka.files.layout import Row, lay_out
from henka.files.reading import Hints, Sheet
from henka.tables.choices import TableError

SAMPLE_LINES = 50  # examined to infer the delimiter
# These codecs are for Python's source and for host names. They are slow, or make up line breaks.
_NOT_FOR_FILES = ("idna", "punycode", "raw-unicode-escape", "unicode-escape")
_CONTROL_BYTE = re.compile(rb"[\x01-\x06\x0e-\x19]")
# Repeats are possessive where one could give characters to the next, so that matching stays linear.
# This is a Markdown code fence, or Excel's line that declares the separator.
_IGNORED_LINE = re.compile(r"^[ \t]*+(?:```\w*+|sep=.)[ \t]*+$", re.MULTILINE)
_QUOTED = re.compile(r'"[^"]*+"')
_SPACED_NUMBERS = re.compile(r" *+[-+\d.eEna]++(?: ++[-+\d.eEna]++)++ *+")
_SPACED_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(?: \d{3})++(?:\.\d++)?")
_ONE_NUMBER = re.compile(r"\s*+-?\d[\d. ]*+(,\d++)?\s*+")


def text_sheet(data: bytes, hints: Hints) -> Sheet:
    text = _decoded(data, hints.encoding)
    hints.check_size(text.count("\n"), cells=sum(map(text.count, ",;\t|")))
    text = _IGNORED_LINE.sub("", text)
    if records.START.match(text):
        return records.json_sheet(text, hints)
    lines = text.split("\n")
    if _is_in_spaced_columns(filled := list(filter(str.strip, lines))):
        lines, delimiter = [re.sub(" +", "\t", line.strip(" ")) for line in lines], "\t"
        hints.check_size(0, cells=sum(line.count("\t") for line in lines))
    else:
        delimiter = _infer_delimiter(filled, hints)
    return lay_out(_split_rows(lines, delimiter), delimiter, len(text), hints)


def _decoded(data: bytes, encoding: str) -> str:
    try:
        if codecs.lookup(encoding).name in _NOT_FOR_FILES:
            raise LookupError
        text = io.TextIOWrapper(io.BytesIO(data), encoding).read()
        if text.count("\0", 0, 1000) > 2:  # as UTF-16 has
            raise UnicodeError
        return text.encode().decode("utf-8-sig")  # UTF-7 can spell halves of characters
    except UnicodeError:
        if _CONTROL_BYTE.search(data[:4096]) and data[:2] not in (codecs.BOM_LE, codecs.BOM_BE):
            raise TableError("the file is a picture or another binary file, not a table") from None
        raise TableError(
            f"the file is not {encoding.upper()} text. Save it as CSV UTF-8, "
            "or name its encoding, as in --encoding utf-16 or --encoding cp1252"
        ) from None
    except (LookupError, ValueError):
        raise TableError("--encoding must be a name such as utf-16 or cp1252") from None


def _is_in_spaced_columns(lines: list[str]) -> bool:
    """Tell whether spaces separate the columns. Raise `TableError` if they may mark thousands."""
    lines = lines[1:][-SAMPLE_LINES:]
    if not lines or not all(map(_SPACED_NUMBERS.fullmatch, lines)):
        return False
    if all(_SPACED_THOUSANDS.fullmatch(line.strip()) for line in lines):
        raise TableError(
            f"a row such as {lines[-1].strip()!r} may be one number or several. "
            "Save it with commas between columns, or without spaces in numbers"
        )
    return len({len(line.split()) for line in lines}) == 1


def _infer_delimiter(lines: list[str], hints: Hints) -> str:
    """Infer the delimiter from the last lines, since a title above the table may hold anything."""
    sample = [_QUOTED.sub("x", line) for line in lines[-SAMPLE_LINES:]]
    for mark in "\t;|":
        if 2 * sum(mark in line for line in sample) > len(sample):
            return mark
    body = [line for line in sample if _ONE_NUMBER.fullmatch(line)]
    above = [_QUOTED.sub("x", e) for e in lines[:SAMPLE_LINES] if not _ONE_NUMBER.fullmatch(e)]
    example = next((line.strip() for line in body if "," in line), None)
    if example and 2 * len(body) >= len(sample) and "," not in (above or [""])[-1]:
        if hints.decimal == ",":
            return "\t"  # one column with decimal commas, which must not be split
        if not hints.decimal and not any("." in line for line in body):
            raise TableError(
                f"a row such as {example!r} may be one number with a decimal comma, or two. "
                "Pass --decimal , for one, or --decimal . for two"
            )
    return ","


def _split_rows(lines: list[str], delimiter: str) -> list[Row]:
    """Split lines into rows of cells, each with its line number."""
    ended = (f"{line}\n" for line in lines)
    reader = csv.reader(ended, delimiter=delimiter, skipinitialspace=True, strict=True)
    rows, number = [], 1
    try:
        for cells in reader:
            rows.append(Row(number, list(map(str.strip, cells)), lines[number - 1] == '""'))
            number = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error) and '"' not in lines[number - 1]:
            raise TableError(f"line {number} has a cell that is too long") from None
        odd = next((i for i, line in enumerate(lines, 1) if line.count('"') % 2), number)
        raise TableError(f"line {odd} has a quotation mark out of place ({error})") from None
    return rows
