"""Splits a file's bytes into columns of text."""

import codecs
import csv
import io
import re
from collections import Counter

from henka.files.layout import Row, lay_out
from henka.files.reading import FileError, Hints, Table
from henka.files.records import is_json, json_table

SAMPLE_LINES = 50  # examined to infer the delimiter
MAX_COLUMNS = 5000
# These codecs are for Python's source and for host names. They are slow, or make up line breaks.
_NOT_FOR_FILES = ("idna", "punycode", "raw-unicode-escape", "unicode-escape")
# Repeats are possessive where one could give characters to the next, so that matching stays linear.
# This is a Markdown code fence, or Excel's line that declares the separator.
_IGNORED_LINE = re.compile(r"^[ \t]*+(?:```\w*+|sep=.)[ \t]*+$", re.MULTILINE)
_QUOTED = re.compile(r'"[^"]*+"')
_SPACED_NUMBERS = re.compile(r" *+[-+\d.eEna]++(?: ++[-+\d.eEna]++)++ *+")
_SPACED_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(?: \d{3})++(?:\.\d++)?")
_ONE_NUMBER = re.compile(r"\s*+-?\d[\d. ]*+(,\d++)?\s*+")


def read_table(data: bytes, hints: Hints) -> Table:
    text = _decoded(data, hints.encoding)
    hints.check_size(text.count("\n"), cells=sum(map(text.count, ",;\t|")))
    text = _IGNORED_LINE.sub("", text)
    if not text.strip():
        raise FileError("the file is empty")
    if is_json(text):
        return json_table(text, hints)
    if _is_in_spaced_columns(text):
        text = "\n".join(re.sub(" +", "\t", line.strip(" ")) for line in text.split("\n"))
        hints.check_size(0, cells=text.count("\t"))
    delimiter = _infer_delimiter(text, hints)
    return lay_out(_split_rows(text, delimiter), delimiter, len(text), hints)


def _decoded(data: bytes, encoding: str) -> str:
    try:
        if codecs.lookup(encoding).name in _NOT_FOR_FILES:
            raise LookupError
        text = io.TextIOWrapper(io.BytesIO(data), encoding).read()
        return text.encode().decode("utf-8-sig")  # UTF-7 can spell halves of characters
    except UnicodeError:
        raise FileError(
            f"the file is not {encoding.upper()} text. Save it as CSV UTF-8, "
            "or name its encoding, as in --encoding utf-16 or --encoding cp1252"
        ) from None
    except (LookupError, ValueError):
        raise FileError("--encoding must be a name such as utf-16 or cp1252") from None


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
    if width > min(MAX_COLUMNS, 4 * usual[0][0] + 50):
        raise FileError(f"line {counts.index(width) + 1} has {width:,} cells, which is too many")
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    rows, number = [], 1
    try:
        for cells in reader:
            rows.append(Row(number, [cell.strip() for cell in cells], lines[number - 1] == '""'))
            number = reader.line_num + 1
    except csv.Error as error:
        odd = (i for i, line in enumerate(lines, 1) if '"' in _QUOTED.sub("", line))
        if "field limit" in str(error) and '"' not in lines[number - 1]:
            raise FileError(f"line {number} has a cell that is too long") from None
        where = f"line {next(odd, number)}"
        raise FileError(f"{where} has a quotation mark that is out of place ({error})") from None
    return rows
