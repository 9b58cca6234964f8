"""The SQLite file, its tables, and transactions that run off the event loop.

Before 3.51.3, SQLite can lose a commit that resets the write-ahead log just as another connection
begins a checkpoint. Checkpoints run at the end of a commit, outside SQLite's own write lock, and on
closing. So every connection holds a lock on a file beside the database while it opens, writes or
closes, and no two of those ever overlap.
"""

import asyncio
import secrets
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from filelock import FileLock

from henka.store.protocol import FORMAT, StoreError, StoreUnavailableError, check_format
from henka.turns import from_thread

P = ParamSpec("P")
T = TypeVar("T")

APPLICATION_ID = int.from_bytes(b"HNKA")
BUSY_TIMEOUT_SECONDS = 5
LOCK_POLL_SECONDS = 0.0005
CHECKPOINT_PAGES = 250  # a quarter of the default, since every write waits for a checkpoint
PROBE_BYTES = 2**18

# A new file gets the tables of format 1, and then goes through the migrations like any other.
FORMAT_1_TABLES = (
    """CREATE TABLE streams (name TEXT PRIMARY KEY, token BLOB NOT NULL,
        snapshot_token BLOB NOT NULL, config BLOB NOT NULL, status BLOB NOT NULL)""",
    "CREATE TABLE snapshots (name TEXT PRIMARY KEY, snapshot BLOB NOT NULL)",
    """CREATE TABLE journal (id INTEGER PRIMARY KEY, name TEXT NOT NULL, token BLOB NOT NULL,
        data BLOB NOT NULL)""",
    "CREATE INDEX journal_by_name ON journal (name)",
    """CREATE TABLE blocks (name TEXT NOT NULL, stop INTEGER NOT NULL, data BLOB NOT NULL,
        events BLOB NOT NULL, PRIMARY KEY (name, stop))""",
    "CREATE TABLE leases (name TEXT PRIMARY KEY, token BLOB NOT NULL, expires REAL NOT NULL)",
    "CREATE TABLE vacancy (token BLOB NOT NULL)",
    "CREATE TABLE feed (epoch TEXT NOT NULL, trimmed INTEGER NOT NULL, newest INTEGER NOT NULL)",
    """CREATE TABLE events (position INTEGER PRIMARY KEY, stream TEXT NOT NULL,
        alarm_id TEXT NOT NULL, revision INTEGER NOT NULL, body BLOB NOT NULL)""",
    """CREATE TABLE alarms (position INTEGER PRIMARY KEY, stream TEXT NOT NULL,
        alarm_id TEXT NOT NULL UNIQUE, revision INTEGER NOT NULL, body BLOB NOT NULL)""",
    "CREATE INDEX alarms_by_stream ON alarms (stream)",
    "CREATE TABLE bookmarks (name TEXT PRIMARY KEY, text TEXT NOT NULL)",
    "CREATE TABLE probe (bytes BLOB NOT NULL)",
)
# The statements that upgrade a file to each later format. They must be quick and idempotent.
MIGRATIONS = {
    2: (
        "CREATE TABLE IF NOT EXISTS long_histories (name TEXT PRIMARY KEY, data BLOB NOT NULL)",
        """CREATE TABLE IF NOT EXISTS records (collection TEXT NOT NULL, key TEXT NOT NULL,
            data BLOB NOT NULL, PRIMARY KEY (collection, key))""",
        """CREATE TABLE IF NOT EXISTS pieces (name TEXT NOT NULL, owner TEXT NOT NULL,
            what TEXT NOT NULL, stop INTEGER NOT NULL, number INTEGER NOT NULL, data BLOB NOT NULL,
            PRIMARY KEY (name, owner, what, stop, number))""",
        """CREATE TABLE IF NOT EXISTS pending (name TEXT PRIMARY KEY, owner TEXT NOT NULL,
            since REAL NOT NULL)""",
        """CREATE TABLE IF NOT EXISTS tails (name TEXT PRIMARY KEY, token BLOB NOT NULL,
            patch BLOB NOT NULL, data BLOB NOT NULL)""",
        # A trigger, so that it also holds when an older server deletes a stream during an upgrade.
        """CREATE TRIGGER IF NOT EXISTS tail_goes_with_stream AFTER DELETE ON streams
            BEGIN DELETE FROM tails WHERE name = old.name; END""",
    ),
}


class Session:
    """One SQLite connection with a thread of its own."""

    def __init__(self, path: Path, *, writes: bool) -> None:
        self._path, self._writes = path, writes
        self._lock = FileLock(
            f"{path.resolve()}-lock", BUSY_TIMEOUT_SECONDS, 0o600, poll_interval=LOCK_POLL_SECONDS
        )
        self._thread = ThreadPoolExecutor(1, "sqlite")
        self._connection: sqlite3.Connection | None = None

    async def run(
        self,
        work: Callable[Concatenate[sqlite3.Connection, P], T],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        """Call `work` with the connection, in one transaction on the session's thread."""

        def transaction() -> T:
            try:
                self._connection = self._connection or _connect(self._path, self._lock)
                with self._lock if self._writes else nullcontext(), self._connection as db:
                    db.execute("BEGIN IMMEDIATE" if self._writes else "BEGIN")
                    return work(db, *args, **kwargs)
            except (sqlite3.Error, OSError) as error:
                raise StoreUnavailableError(f"cannot use the SQLite file: {error}") from error

        return await from_thread(self._thread.submit(transaction))

    async def close(self) -> None:
        def close(db: sqlite3.Connection) -> None:
            with self._lock:
                db.close()

        if self._connection is not None:
            await asyncio.wrap_future(self._thread.submit(close, self._connection))
        self._thread.shutdown()


def migrate(db: sqlite3.Connection, to_read: bool) -> None:
    """Bring the tables up to `FORMAT`, and record that format in the file unless `to_read`.

    The newest migration always runs, since it may grow until its format is released.
    """
    for target in range(min(_format_of(db) + 1, FORMAT), FORMAT + 1):
        for statement in MIGRATIONS[target]:
            db.execute(statement)
        if not to_read:
            db.execute(f"PRAGMA user_version = {target}")


def probe(db: sqlite3.Connection) -> None:
    """Test that the file can be written, by inserting more bytes than most commits do."""
    db.execute("INSERT INTO probe VALUES (randomblob(?))", (PROBE_BYTES,))


def drop_probe(db: sqlite3.Connection) -> None:
    db.execute("DELETE FROM probe")


def _connect(path: Path, lock: AbstractContextManager[object]) -> sqlite3.Connection:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(mode=0o600)
    db = sqlite3.connect(path, timeout=BUSY_TIMEOUT_SECONDS, isolation_level=None)
    with lock:
        try:
            db.execute("PRAGMA synchronous = FULL")
            db.execute("PRAGMA fullfsync = ON")  # macOS's plain fsync stops at the drive's cache
            db.execute(f"PRAGMA wal_autocheckpoint = {CHECKPOINT_PAGES}")
            with db:
                db.execute("BEGIN IMMEDIATE")
                _create_or_check(db)
            # This is written into the file, so it waits until the file is known to be Henka's.
            db.execute("PRAGMA journal_mode = WAL")
        except BaseException:
            db.close()
            raise
    return db


def _create_or_check(db: sqlite3.Connection) -> None:
    """Create the tables in an empty file. Refuse another program's file, or a later format."""
    if db.execute("SELECT 1 FROM sqlite_master").fetchone() is None:
        for table in FORMAT_1_TABLES:
            db.execute(table)
        db.execute("INSERT INTO feed VALUES (?, 0, 0)", (secrets.token_hex(4),))
        db.execute("INSERT INTO vacancy VALUES (randomblob(16))")
        db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        db.execute("PRAGMA user_version = 1")
    if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise StoreError("the SQLite file belongs to another program. Name another store.")
    check_format(_format_of(db), "the SQLite file")


def _format_of(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])
