"""The protocol's stream operations in SQL. Each runs inside a transaction."""

import time
from sqlite3 import Connection

from henka.store.pieces import Place, count_pieces
from henka.store.protocol import ABSENT, Block, Checkpoint, Commit, Head, Stored
from henka.store.sqlite import feed, pieces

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
APPENDS_PER_STATEMENT = 128  # older SQLite takes at most 999 parameters


def commit_all(db: Connection, commits: list[Commit]) -> list[bool]:
    applied = {
        i: _try_checkpoint(db, commit, commit.change)
        for i, commit in enumerate(commits)
        if isinstance(commit.change, Checkpoint)
    }
    appends = [i for i in range(len(commits)) if i not in applied]
    for start in range(0, len(appends), APPENDS_PER_STATEMENT):
        places = appends[start : start + APPENDS_PER_STATEMENT]
        applied.update(zip(places, _append_all(db, [commits[i] for i in places]), strict=True))
    return [applied[i] for i in range(len(commits))]


def _append_all(db: Connection, commits: list[Commit]) -> list[bool]:
    """Apply appends in four statements, since after each this thread waits for Python's lock."""
    query = f"""WITH new (place, name, expected, token) AS (VALUES {_rows(len(commits), 4)})
        SELECT group_concat(place) FROM new JOIN streams USING (name) WHERE streams.token = expected
        AND name NOT IN (SELECT name FROM leases WHERE token != new.token AND expires >= ?)"""
    fields = [field for i, each in enumerate(commits) for field in (i, *each[:3])]
    (places,) = db.execute(query, [*fields, time.time()]).fetchone()
    # Of two commits that expect the same token, only one may apply.
    valid = map(int, places.split(",")) if places else ()
    first = {commits[i].name: i for i in sorted(valid, reverse=True)}
    if won := [commits[i] for i in first.values()]:
        db.execute(f"DELETE FROM leases WHERE name IN {_rows(1, len(won))}", list(first))
        db.execute(
            f"""INSERT INTO streams SELECT column1, column2, x'', x'', column3
            FROM (VALUES {_rows(len(won), 3)}) WHERE true ON CONFLICT (name)
            DO UPDATE SET token = excluded.token, status = excluded.status""",
            [field for each in won for field in (each.name, each.token, each.status)],
        )
        db.execute(
            f"INSERT INTO journal (name, token, data) VALUES {_rows(len(won), 3)}",
            [field for each in won for field in (each.name, each.token, each.change)],
        )
    return [first.get(each.name) == i for i, each in enumerate(commits)]


def _rows(count: int, width: int) -> str:
    return ", ".join([f"({', '.join('?' * width)})"] * count)


def _may_commit(db: Connection, commit: Commit) -> bool:
    current = db.execute("SELECT token FROM streams WHERE name = ?", (commit.name,)).fetchone()
    is_expected = commit.expected in (current or (ABSENT, vacancy(db)))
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
    for table in _TABLES_BY_NAME:
        db.execute(f"DELETE FROM {table} WHERE name = ?", (name,))
    db.execute("UPDATE vacancy SET token = randomblob(16)")
    return True
