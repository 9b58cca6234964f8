"""The protocol's stream operations in SQL. Each runs inside a transaction."""

import time
from sqlite3 import Connection

from henka.store.protocol import ABSENT, Block, Checkpoint, Commit, Head, Stored
from henka.store.sqlite import feed


def commit_all(db: Connection, commits: list[Commit]) -> list[bool]:
    return [_commit(db, commit) for commit in commits]


def _commit(db: Connection, commit: Commit) -> bool:
    name, token = commit.name, commit.token
    current = db.execute("SELECT token FROM streams WHERE name = ?", (name,)).fetchone()
    if commit.expected not in (current or (ABSENT, vacancy(db))) or _leased_to_another(
        db, name, token
    ):
        return False
    db.execute("DELETE FROM leases WHERE name = ?", (name,))
    if isinstance(commit.change, Checkpoint):
        _checkpoint(db, commit, commit.change)
    else:
        db.execute(
            "UPDATE streams SET token = ?, status = ? WHERE name = ?", (token, commit.status, name)
        )
        db.execute("INSERT INTO journal VALUES (NULL, ?, ?, ?)", (name, token, commit.change))
    return True


def _checkpoint(db: Connection, commit: Commit, checkpoint: Checkpoint) -> None:
    name, block = commit.name, checkpoint.block
    db.execute(
        "REPLACE INTO streams VALUES (?, ?, ?, ?, ?)",
        (name, commit.token, commit.token, checkpoint.config, commit.status),
    )
    db.execute("REPLACE INTO snapshots VALUES (?, ?)", (name, checkpoint.snapshot))
    if checkpoint.long_history is not None:
        db.execute("REPLACE INTO long_histories VALUES (?, ?)", (name, checkpoint.long_history))
    db.execute("DELETE FROM journal WHERE name = ?", (name,))
    if block.rows:
        db.execute(
            "INSERT INTO blocks VALUES (?, ?, ?, ?)", (name, block.end, block.rows, block.events)
        )
    db.execute("DELETE FROM blocks WHERE name = ? AND stop <= ?", (name, checkpoint.keep_from))
    for event in checkpoint.events:
        feed.append(db, event)


def vacancy(db: Connection) -> bytes:
    return bytes(db.execute("SELECT token FROM vacancy").fetchone()[0])


def lease(db: Connection, name: str, token: bytes, seconds: float) -> bool:
    if _leased_to_another(db, name, token):
        return False
    db.execute("DELETE FROM leases WHERE expires < ?", (time.time(),))
    db.execute("REPLACE INTO leases VALUES (?, ?, ?)", (name, token, time.time() + seconds))
    return True


def _leased_to_another(db: Connection, name: str, token: bytes) -> bool:
    query = "SELECT 1 FROM leases WHERE name = ? AND token != ? AND expires >= ?"
    return db.execute(query, (name, token, time.time())).fetchone() is not None


def load(db: Connection, name: str, known: bytes, rows: int) -> Stored | None:
    if (found := head(db, name)) is None:
        return None
    tokens, journal = _journal(db, name)
    (first,) = db.execute("SELECT snapshot_token FROM streams WHERE name = ?", (name,)).fetchone()
    if known in (history := [first, *tokens]):
        return Stored(found, None, [], journal[history.index(known) :])
    snapshot = db.execute("SELECT snapshot FROM snapshots WHERE name = ?", (name,)).fetchone()
    (end,) = db.execute(
        "SELECT ifnull(max(stop), 0) FROM blocks WHERE name = ?", (name,)
    ).fetchone()
    blocks = _blocks(db, name, end - rows, rows)
    long = db.execute("SELECT data FROM long_histories WHERE name = ?", (name,)).fetchone()
    return Stored(
        found, snapshot[0] if snapshot else b"", blocks, journal, long[0] if long else b""
    )


def retained(db: Connection, name: str, start: int, length: int) -> Stored | None:
    if (found := head(db, name)) is None:
        return None
    return Stored(found, None, _blocks(db, name, start, length), _journal(db, name)[1])


def _journal(db: Connection, name: str) -> tuple[list[bytes], list[bytes]]:
    """Return the tokens and the rows of the commits since the snapshot, oldest first."""
    query = "SELECT token, data FROM journal WHERE name = ? ORDER BY id"
    records = db.execute(query, (name,)).fetchall()
    return [token for token, _ in records], [data for _, data in records]


def _blocks(db: Connection, name: str, start: int, length: int) -> list[Block]:
    """Read enough blocks to cover `length` observations from `start`, or from the oldest kept."""
    query = "SELECT stop, data, events FROM blocks WHERE name = ? AND stop > ? ORDER BY stop"
    blocks: list[Block] = []
    for row in db.execute(query, (name, start)):
        blocks.append(Block(*row))
        if blocks[-1].end >= blocks[0].end + length:
            break
    return blocks


def head(db: Connection, name: str) -> Head | None:
    query = "SELECT name, token, config, status FROM streams WHERE name = ?"
    row = db.execute(query, (name,)).fetchone()
    return Head(*row) if row else None


def heads(db: Connection, prefix: str, after: str, limit: int) -> list[Head]:
    query = """SELECT name, token, config, status FROM streams
        WHERE name >= ? AND name < ? AND name != ? ORDER BY name LIMIT ?"""
    bounds = (max(prefix, after), prefix + "\x7f", after, limit)
    return [Head(*row) for row in db.execute(query, bounds)]


def count(db: Connection) -> int:
    return int(db.execute("SELECT count(*) FROM streams").fetchone()[0])


def delete(db: Connection, name: str, token: bytes | None) -> bool:
    found = head(db, name)
    if found is None or token not in (None, found.token):
        return False
    for table in ("streams", "snapshots", "long_histories", "journal", "blocks", "leases"):
        db.execute(f"DELETE FROM {table} WHERE name = ?", (name,))
    db.execute("UPDATE vacancy SET token = randomblob(16)")
    return True
