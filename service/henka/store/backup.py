"""Exports and imports a whole store as gzipped JSON lines, in one format for all kinds of store.

A backup of format 1 differs only in having no long histories and no records. Streams are copied as
opaque bytes. If they come from an earlier release, a server converts them afterwards.
"""

import asyncio
import hashlib
import secrets
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Literal

from isal import igzip, isal_zlib
from pydantic import BaseModel, ConfigDict

from henka.formats.incidents import is_derived, is_of_stream
from henka.store.atomic import atomic_write
from henka.store.protocol import (
    ABSENT,
    ALL_ROWS,
    FORMAT,
    Block,
    Checkpoint,
    Commit,
    FeedPage,
    Store,
    Stored,
    StoreError,
    check_format,
)

CONCURRENT_STREAMS = 32  # loaded or restored at the same time
PAGE_SIZE = 500  # heads or feed entries in one read
RECORD_ATTEMPTS = 10
IMPORT_BOOKMARK = "importing"  # holds the backup's digest until its import is complete


class _Header(BaseModel):
    """A backup's first line, which gives its format."""

    henka_backup: int


class _Line(BaseModel):
    """Any line after the header. Exactly one field is set, and in the last line it is `end`."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64", extra="forbid")

    stream: Stored | None = None
    feed: FeedPage | None = None
    bookmarks: dict[str, str] | None = None
    records: dict[str, dict[str, bytes]] | None = None  # by collection
    end: Literal[True] | None = None


@dataclass
class Totals:
    streams: int = 0
    events: int = 0


async def export_store(store: Store, path: Path, advance: Callable[[int], None]) -> Totals:
    """Write a backup of a store, which may be in use, and report progress to `advance`.

    The file appears only once it is complete, and only its owner can read it.
    """
    await refuse_if_half_imported(store)
    with atomic_write(path) as raw, igzip.IGzipFile("", "wb", 1, raw) as file:
        return await _export(store, file, advance)


async def _export(store: Store, file: igzip.IGzipFile, advance: Callable[[int], None]) -> Totals:
    """Write the bookmarks and records, then the streams, then the feed.

    The store may change meanwhile. In this order, the exported feed has every alarm of the exported
    streams, and no webhook's cursor is past an alarm that it has not been sent.
    """

    def write(line: BaseModel) -> None:
        file.write(line.model_dump_json(exclude_unset=True).encode() + b"\n")

    totals, after, position = Totals(), "", 0
    write(_Header(henka_backup=FORMAT))
    write(_Line(bookmarks=await store.bookmarks()))
    records, recorded_at = await _records(store)
    write(_Line(records=records))
    while heads := await store.heads("", after, PAGE_SIZE):
        for start in range(0, len(heads), CONCURRENT_STREAMS):
            loads = (
                store.load(h.name, ALL_ROWS) for h in heads[start : start + CONCURRENT_STREAMS]
            )
            for stored in filter(None, await asyncio.gather(*loads)):
                write(_Line(stream=stored))
                totals.streams += 1
                advance(1)
        after = heads[-1].name
    await store.sweep()
    while True:
        page = await store.read_feed(position, PAGE_SIZE)
        # The exported grouper will work these out again.
        kept = [
            e for e in page.entries if e.position <= recorded_at or not is_derived(e.event.stream)
        ]
        write(_Line(feed=replace(page, entries=kept)))
        totals.events += _alarm_events(page)
        if page.is_last:
            write(_Line(end=True))
            return totals
        position = page.entries[-1].position


async def _records(store: Store) -> tuple[dict[str, dict[str, bytes]], int]:
    """Read all records, and the feed's newest position, if possible while that stands still."""
    newest = (await store.read_feed(0, 0)).newest
    for _ in range(RECORD_ATTEMPTS):
        records = {each: await store.records(each) for each in await store.collections()}
        before, newest = newest, (await store.read_feed(0, 0)).newest
        if newest == before:
            break
    return records, newest


def _alarm_events(page: FeedPage) -> int:
    return sum(is_of_stream(entry.event.stream) for entry in page.entries)


def check_backup(path: Path) -> Totals:
    """Read a whole backup and count its contents, to refuse a damaged one before importing it."""
    totals = Totals()
    for line in _read_lines(path):
        totals.streams += line.stream is not None
        totals.events += _alarm_events(line.feed) if line.feed else 0
    return totals


async def import_store(store: Store, path: Path, advance: Callable[[int], None]) -> None:
    """Import a backup into an empty store, and report progress to `advance`.

    If the import is interrupted, no server will start on that store until it has been run again.
    """
    digest = _digest(path)
    if (await store.bookmarks()).get(IMPORT_BOOKMARK) != digest:
        await refuse_if_half_imported(store)
        if await store.count_streams() or (await store.read_feed(0, 1)).entries:
            raise StoreError("the store already holds streams or alarms; import into an empty one")
        await store.set_bookmark(IMPORT_BOOKMARK, digest)
    lines = _read_lines(path)
    while chunk := list(islice(lines, CONCURRENT_STREAMS)):
        streams = [line.stream for line in chunk if line.stream]
        await asyncio.gather(*(restore_stream(store, stored) for stored in streams))
        advance(len(streams))
        for line in chunk:
            for name, text in (line.bookmarks or {}).items():
                await store.set_bookmark(name, text)
            for collection, records in (line.records or {}).items():
                await store.append((), collection, records)
            if line.feed:
                await store.restore_feed(line.feed)
    await store.set_bookmark(IMPORT_BOOKMARK, "")


async def refuse_if_half_imported(store: Store) -> None:
    if IMPORT_BOOKMARK in await store.bookmarks():
        raise StoreError("an import into this store is unfinished; run it again with the same file")


async def restore_stream(store: Store, stored: Stored) -> None:
    """Write a stream into a store: a checkpoint for each block, and then its journal."""
    head, (*older, newest) = stored.head, stored.blocks or [Block(0, b"", b"")]
    changes: list[Checkpoint | bytes] = [Checkpoint(head.config, b"", block, 0) for block in older]
    snapshot, long_history = stored.snapshot or b"", stored.long_history
    changes.append(Checkpoint(head.config, snapshot, newest, 0, long_history=long_history))
    if stored.journal:
        changes.append(b"".join(stored.journal))
    await store.delete(head.name)  # an interrupted import may have left part of it
    expected = ABSENT
    for change in changes:
        token = secrets.token_bytes(16)
        if not (await store.commit(Commit(head.name, expected, token, head.status, change)))[0]:
            raise StoreError(f"a server wrote to {head.name} meanwhile; stop it, and import again")
        expected = token


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _read_lines(path: Path) -> Iterator[_Line]:
    """Yield the lines after the header. Raise `StoreError` if the file is damaged or truncated."""
    damaged = StoreError(f"{path} is not a Henka backup, or is damaged or cut short")
    line = None
    try:
        with igzip.open(path) as file:
            check_format(_Header.model_validate_json(file.readline(99)).henka_backup, str(path))
            for text in file:
                yield (line := _Line.model_validate_json(text))
    except (igzip.BadGzipFile, EOFError, isal_zlib.error, ValueError):
        raise damaged from None
    if not (line and line.end):
        raise damaged
