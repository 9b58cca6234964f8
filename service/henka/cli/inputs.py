"""The options that several commands share, and helpers that open the file or server they name."""

# ruff: noqa: PLC0415

import gc
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from henka.api.options import Options
from henka.cli.access import checked_url
from henka.cli.errors import CommandError
from henka.files.reading import Hints
from henka.tables.choices import TableError

if TYPE_CHECKING:
    from henka.client.blocking import Client
    from henka.tables.table import Dataset

log = logging.getLogger(__name__)

DEFAULT_URL = Options().url


def _file_option(name: str, meaning: str, **details: Any) -> Any:
    return typer.Option(name, help=meaning, rich_help_panel="Reading the file", **details)


FILE_ARGUMENT = typer.Argument(metavar="FILE", help="CSV, TSV, JSON or .xlsx; - is standard input.")
File = Annotated[str, FILE_ARGUMENT]
Columns = Annotated[
    list[str] | None, _file_option("--column", "A column to read. By default, all.", metavar="NAME")
]
By = Annotated[
    list[str] | None,
    _file_option(
        "--by", "A column that tells series apart, or none. By default, inferred.", metavar="NAME"
    ),
]
Each = Annotated[
    bool | None, _file_option("--each/--no-each", "Each column is a series, and not a channel.")
]
Axis = Annotated[
    str | None,
    _file_option("--axis", "The column of times, or of names such as commits.", metavar="NAME"),
]
SheetName = Annotated[
    str | None,
    _file_option("--sheet", "A workbook's sheet. By default, the longest.", metavar="NAME"),
]
Untimed = Annotated[bool, _file_option("--untimed", "Ignore the file's times.")]
Encoding = Annotated[str, _file_option("--encoding", "Such as utf-16 or cp1252.")]
Decimal = Annotated[Literal[".", ","] | None, _file_option("--decimal", "The decimal mark.")]
Dates = Annotated[
    str | None,
    _file_option("--dates", "day-first, month-first, year-first, serial, or as %d.%m.%Y."),
]
Timezone = Annotated[
    str | None, _file_option("--timezone", "Of times without an offset.", show_default="UTC")
]
KeepEmpty = Annotated[bool, _file_option("--keep-empty", "Read an empty row as a missing value.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Url = Annotated[
    str,
    typer.Option(
        envvar="HENKA_URL",
        help="The server. Its token goes in HENKA_TOKEN.",
        callback=lambda text: checked_url(text),
    ),
]


def read_file(file: str, hints: Hints) -> "Dataset":
    """Read a file, or standard input for `-`, and log the reader's notes as warnings."""
    from henka.files.series import read_dataset

    try:
        data = sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes()
        dataset = read_dataset(data, hints)
    except OSError as error:
        raise CommandError(f"cannot read {file}: {error.strerror}") from None
    except TableError as error:
        raise CommandError(error) from None
    for note in dataset.notes:
        log.warning("%s", note)
    return dataset


@contextmanager
def lasting_objects() -> Iterator[None]:
    """Keep the garbage collector from going through what a block makes, then or later.

    Modules and a file's cells last until the command ends, and are many.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def connected(url: str, batch_size: int = 1000) -> Iterator["Client"]:
    """Yield a client, and report its failures as `CommandError`."""
    from httpx2 import InvalidURL

    from henka.client.blocking import Client
    from henka.client.errors import ServerError

    try:
        with Client(url, batch_size=batch_size) as client:
            yield client
    except (ServerError, ValueError, InvalidURL) as error:
        raise CommandError(error) from None
