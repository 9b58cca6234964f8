"""The pieces of large values in SQL. `henka.store.pieces` has the rules."""

import time
from sqlite3 import Connection

from henka.store.pieces import UNBORN_SECONDS, Place
from henka.store.protocol import Checkpoint


def put(db: Connection, name: str, place: Place, piece: bytes, is_first: bool) -> bool:
    if is_first:
        query = "SELECT name FROM pending WHERE name = ? OR since < ?"
        for (stale,) in db.execute(query, (name, time.time() - UNBORN_SECONDS)).fetchall():
            _discard_pending(db, stale)
        db.execute("INSERT INTO pending VALUES (?, ?, ?)", (name, place.owner, time.time()))
    elif _pending(db, name) != place.owner:
        return False
    db.execute("REPLACE INTO pieces VALUES (?, ?, ?, ?, ?, ?)", (name, *place, piece))
    return True


def get(db: Connection, name: str, place: Place) -> bytes | None:
    query = "SELECT data FROM pieces WHERE (name, owner, what, stop, number) = (?, ?, ?, ?, ?)"
    row = db.execute(query, (name, *place)).fetchone()
    return row[0] if row else None


def count(db: Connection, name: str, owner: str) -> int:
    query = "SELECT count(*) FROM pieces WHERE name = ? AND owner = ?"
    return int(db.execute(query, (name, owner)).fetchone()[0])


def _pending(db: Connection, name: str) -> str | None:
    row = db.execute("SELECT owner FROM pending WHERE name = ?", (name,)).fetchone()
    return row[0] if row else None


def settle(db: Connection, name: str, owner: str, checkpoint: Checkpoint) -> None:
    """Keep the pieces of a checkpoint that is applied, and remove those that it outdates."""
    if owner == _pending(db, name):
        db.execute("DELETE FROM pending WHERE name = ?", (name,))
    else:
        _discard_pending(db, name)
    db.execute(
        """DELETE FROM pieces WHERE name = ? AND (what IN ('rows', 'events') AND stop <= ?
            OR owner != ? AND (what = 'snapshot' OR what = 'long' AND ?))""",
        (name, checkpoint.keep_from, owner, checkpoint.long_history is not None),
    )


def _discard_pending(db: Connection, name: str) -> None:
    if owner := _pending(db, name):
        db.execute("DELETE FROM pieces WHERE name = ? AND owner = ?", (name, owner))
        db.execute("DELETE FROM pending WHERE name = ?", (name,))
