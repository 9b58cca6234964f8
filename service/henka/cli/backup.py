"""The commands `henka export` and `henka import`."""

import asyncio
import signal
from collections.abc import Coroutine
from pathlib import Path
from typing import Any

from henka.cli.errors import CommandError
from henka.cli.output import progress_bar
from henka.schema.durations import counted
from henka.store.backup import Totals, check_backup, export_store, import_store
from henka.store.location import file_of, opened, store_at
from henka.store.protocol import StoreError


def export(location: str | None, path: Path) -> None:
    source = file_of(location)
    if source and path.resolve() == source.resolve():
        raise CommandError(f"{path} is the store itself; name another file")

    async def work() -> None:
        async with opened(store := store_at(location), to_read=True):
            with progress_bar("Exporting", await store.count_streams(), True) as advance:
                totals = await export_store(store, path, advance)
        print(f"Exported {_in_words(totals)} from {store} to {path}")

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it cleans up
    _run(work(), path)


def restore(location: str | None, path: Path) -> None:
    async def work() -> None:
        totals = check_backup(path)
        async with opened(store := store_at(location)):
            with progress_bar("Importing", totals.streams, True) as advance:
                await import_store(store, path, advance)
        print(f"Imported {_in_words(totals)} from {path} into {store}")

    _run(work(), path)


def _run(work: Coroutine[Any, Any, None], path: Path) -> None:
    try:
        asyncio.run(work)
    except StoreError as error:
        raise CommandError(error) from None
    except OSError as error:
        raise CommandError(f"cannot use {path}: {error.strerror}") from None


def _in_words(totals: Totals) -> str:
    return f"{counted(totals.streams, 'stream')} and {counted(totals.events, 'event')}"
