"""The protocol's stream operations in SQL. Each runs inside a transaction."""

import time
from sqlite3 import Connection

from henka.store.pieces import Place, count_pieces
from henka.store.protocol import ABSENT, Block, Checkpoint, Commit, Head, Stored
from henka.store.sqlite import feed, journals, pieces

_TABLES_BY_NAME = (
    "streams",
    "snapshots",
    "long_histories",
    "journal",
    "blocks",
    "leases",
    "pieces",
    "pending",
)
_HEADS = """SELECT name, ifnull(tails.token, streams.token), config,
    CAST(status || ifnull(patch, x'') AS BLOB) FROM streams LEFT JOIN tails USING (name)"""


def commit_all(db: Connection, commits: list[Commit]) -> list[bool]:
    applied = {
        i: _try_checkpoint(db, commit, commit.change)
        for i, commit in enumerate(commits)
        if isinstance(commit.change, Checkpoint)
    }
    places = [i for i in range(len(commits)) if i not in applied]
    applied.update(zip(places, journals.append_all(db, [commits[i] for i in places]), strict=True))
    return [applied[i] for i in range(len(commits))]


def _may_commit(db: Connection, commit: Commit) -> bool:
    current = head(db, commit.name)
    is_expected = commit.expected in ((current.token,) if current else (ABSENT, vacancy(db)))
    return is_expected and not _leased_to_another(db, commit.name, commit.token)


def put_piece(db: Connection, commit: Commit, place: Place, piece: bytes, is_first: bool) -> bool:
    return _may_commit(db, commit) and pieces.put(db, commit.name, place, piece, is_first)


def _try_checkpoint(db: Connection, commit: Commit, checkpoint: Checkpoint) -> bool:
    owner, needed = commit.token.hex(), count_pieces(checkpoint)
    if not _may_commit(db, commit) or (needed and needed > pieces.count(db, commit.name, owner)):
        return False
    db.execute("DELETE FROM leases WHERE name = ?", (commit.name,))
    pieces.settle(db, commit.name, owner, checkpoint)
    _checkpoint(db, commit, checkpoint)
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
    journals.clear(db, name, commit.token)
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


def load(db: Connection, name: str, rows: int) -> Stored | None:
    if (found := head(db, name)) is None:
        return None
    snapshot = db.execute("SELECT snapshot FROM snapshots WHERE name = ?", (name,)).fetchone()
    (end,) = db.execute(
        "SELECT ifnull(max(stop), 0) FROM blocks WHERE name = ?", (name,)
    ).fetchone()
    blocks = _blocks(db, name, end - rows, rows)
    long = db.execute("SELECT data FROM long_histories WHERE name = ?", (name,)).fetchone()
    state, journal = snapshot[0] if snapshot else b"", journals.read(db, name)
    return Stored(found, state, blocks, journal, long[0] if long else b"")


def retained(db: Connection, name: str, start: int, length: int) -> Stored | None:
    if (found := head(db, name)) is None:
        return None
    return Stored(found, None, _blocks(db, name, start, length), journals.read(db, name))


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
    row = db.execute(f"{_HEADS} WHERE name = ?", (name,)).fetchone()
    return Head(*row) if row else None


def heads(db: Connection, prefix: str, after: str, limit: int) -> list[Head]:
    query = f"{_HEADS} WHERE name >= ? AND name < ? AND name != ? ORDER BY name LIMIT ?"
    bounds = (max(prefix, after), prefix + "\x7f", after, limit)
    return [Head(*row) for row in db.execute(query, bounds)]


def count(db: Connection) -> int:
    return int(db.execute("SELECT count(*) FROM streams").fetchone()[0])


def delete(db: Connection, name: str, token: bytes | None) -> bool:
    found = head(db, name)
    if found is None or token not in (None, found.token):
        return False
    for table in _TABLES_BY_NAME:
        db.execute(f"DELETE FROM {table} WHERE name = ?", (name,))
    db.execute("UPDATE vacancy SET token = randomblob(16)")
    return True
