"""Reads one sheet of an Excel workbook as rows of text."""

import io
import warnings
import zipfile

from henka.files.layout import Row, lay_out
from henka.files.reading import MAX_CELL_CHARS, Hints, Sheet
from henka.tables.choices import TableError

MAX_INFLATION = 200  # of a workbook's bytes, as they are unzipped


def workbook_sheet(data: bytes, hints: Hints) -> Sheet:
    """Read the sheet that the hints name, or else the longest. A formula gives its saved value."""
    from openpyxl import load_workbook  # noqa: PLC0415

    rows, width = [], 0
    try:
        size = sum(each.file_size for each in zipfile.ZipFile(io.BytesIO(data)).infolist())
        hints.check_size(0, cells=size // 50)
        if size > MAX_INFLATION * len(data) + 10**6:
            raise TableError(f"the file unzips to over {MAX_INFLATION} times its size")
        with warnings.catch_warnings(action="ignore"):
            book = load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            sheets = {each.title: each for each in book.worksheets}
            name = hints.sheet or max(sheets, key=lambda title: sheets[title].max_row or 0)
            if name not in sheets:
                raise TableError(f"there is no sheet {name!r}; the file has {list(sheets)}")
            sheets[name].reset_dimensions()  # which some programs state wrongly
            for line, cells in enumerate(sheets[name].values, 1):
                hints.check_padding(line, width := max(width, len(cells), 1), size)
                texts = ("" if cell is None else str(cell)[:MAX_CELL_CHARS] for cell in cells)
                rows.append([text.strip().removesuffix(" 00:00:00") for text in texts])
    except TableError:
        raise
    except Exception:  # of many types, from the zip and XML libraries too
        raise TableError("the file is a zip archive, and no readable .xlsx workbook") from None
    left = min((row.index(next(filter(None, row))) for row in rows if any(row)), default=0)
    padded = [Row(i, (row + [""] * width)[left:width]) for i, row in enumerate(rows, 1)]
    sheet = lay_out(padded, "", size, hints)
    if len(sheets) > 1 and not hints.sheet:
        sheet.notes.insert(0, f"Read {name!r}, the longest sheet. Choose another with --sheet.")
    return sheet
