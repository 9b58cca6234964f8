import asyncio
import sqlite3
from contextlib import closing, suppress
from functools import partial

import pytest
from filelock import FileLock

from henka.store.location import opened, store_at
from henka.store.protocol import ABSENT, StoreError
from henka.store.sqlite import database
from tests.store.commits import append, applies, checkpoint, extensions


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


async def test_no_connection_opens_writes_or_closes_while_another_commits(tmp_path, monkeypatch):
    """A checkpoint ends a commit, and SQLite before 3.51.3 may lose a write that overlaps one."""
    path, unlocked, commits = tmp_path / "h.db", [], []

    def note(what):
        commits.append(what)
        with suppress(TimeoutError), FileLock(f"{path}-lock", 0):
            unlocked.append(what)

    class Watched(sqlite3.Connection):
        def execute(self, statement, *parameters):
            if statement.startswith(("BEGIN IMMEDIATE", "PRAGMA")):
                note(statement)
            return super().execute(statement, *parameters)

        def __exit__(self, *error):
            super().__exit__(*error)
            if self.total_changes > getattr(self, "seen", 0):
                self.seen = self.total_changes
                note("after COMMIT")

        def close(self):
            super().close()
            note("after close")

    monkeypatch.setattr(sqlite3, "connect", partial(sqlite3.connect, factory=Watched))
    store = store_at(str(path))
    async with opened(store):
        assert await applies(store, checkpoint("s", ABSENT, b"a"))
    assert {"after COMMIT", "after close", "PRAGMA journal_mode = WAL"} <= set(commits)
    assert unlocked == []


async def test_commits_are_synced_through_the_drives_cache(tmp_path):
    session = database.Session(tmp_path / "h.db", writes=True)
    query = "SELECT synchronous, journal_mode FROM pragma_synchronous, pragma_journal_mode"
    assert await session.run(lambda db: db.execute(query).fetchone()) == (2, "wal")
    assert await session.run(lambda db: db.execute("PRAGMA fullfsync").fetchone()) == (1,)
    await session.close()


async def test_no_token_is_stored_that_7927504_would_take_for_its_own(tmp_path, open_store):
    """It asks with an empty one for a stream that it has not loaded. A match skips the snapshot."""
    store = await open_store(path := str(tmp_path / "henka.db"))
    await store.commit(checkpoint("s", ABSENT, b"a"))
    await store.commit(append("s", b"a", b"b"))
    assert await store.extend(extensions(b"c", ("s", b"b", 6, bytes(300)))) == []
    with closing(sqlite3.connect(path)) as db:
        query = "SELECT token FROM journal UNION ALL SELECT snapshot_token FROM streams"
        assert [bool(token) for (token,) in db.execute(query)] == [True] * 3
