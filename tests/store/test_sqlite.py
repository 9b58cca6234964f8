import asyncio
import sqlite3
from contextlib import closing

import pytest

from henka.store.protocol import StoreError


def execute(path, statement):
    with closing(sqlite3.connect(path)) as db:
        db.execute(statement)


async def test_a_newer_format_is_refused(tmp_path, open_store):
    await open_store(str(tmp_path / "h.db"))
    execute(tmp_path / "h.db", "PRAGMA user_version = 3")
    with pytest.raises(StoreError, match="format 3, and this release reads up to 2"):
        await open_store(str(tmp_path / "h.db"))


@pytest.mark.parametrize("content", ["database", "text"])
async def test_another_file_is_refused_and_left_as_it_was(tmp_path, open_store, content):
    path = tmp_path / "other"
    if content == "database":
        execute(path, "CREATE TABLE mine (x)")
    else:
        path.write_text("value\n" + "1.5\n" * 100)
    before = path.read_bytes()
    with pytest.raises(StoreError, match=r"another program|not a database"):
        await open_store(str(path))
    assert path.read_bytes() == before


async def test_several_workers_may_create_one_private_file_at_once(tmp_path, open_store):
    path = tmp_path / "new" / "h.db"
    stores = await asyncio.gather(*(open_store(str(path)) for _ in range(4)))
    assert len({(await store.read_feed(0, 0)).epoch for store in stores}) == 1
    assert path.stat().st_mode & 0o077 == 0
