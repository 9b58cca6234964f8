"""Streams' journals in SQL. Each function runs inside a transaction.

A row of `journal` costs pages of its own, in its index and when it is deleted. So a stream's latest
rows gather in its row of `tails`, beside its token and status patch, and move on together. A stream
of format 1 has no tail, and its token only in `streams`.

Statements take many streams each, since after each this thread waits for Python's lock.
"""

import time
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from sqlite3 import Connection
from typing import Any

import numpy as np

from henka.store.protocol import Commit, Extensions

TAIL_BYTES = 256  # of rows, after which a tail moves into the journal
# How many streams a statement may take. Each size is prepared once, and older SQLite takes at most
# 999 parameters.
STATEMENT_SIZES = (128, 16, 4, 1)
# Only release 7927504 reads the journal's tokens. It would take an empty one for that of a stream
# that it has not loaded, and write to the stream without seeing the snapshot's later format.
_NO_TOKEN = "x'00'"
_UPSERT_TAIL = """ON CONFLICT (name)
    DO UPDATE SET token = excluded.token, patch = excluded.patch, data = excluded.data"""


def read(db: Connection, name: str) -> list[bytes]:
    """Return the rows since the snapshot, joined, or nothing if there are none."""
    parts = db.execute("SELECT data FROM journal WHERE name = ? ORDER BY id", (name,)).fetchall()
    parts += db.execute("SELECT data FROM tails WHERE name = ?", (name,))
    rows = b"".join(chain.from_iterable(parts))
    return [rows] if rows else []


def clear(db: Connection, name: str, token: bytes) -> None:
    db.execute("DELETE FROM journal WHERE name = ?", (name,))
    db.execute(f"INSERT INTO tails VALUES (?, ?, x'', x'') {_UPSERT_TAIL}", (name, token))


def extend(db: Connection, extensions: Extensions) -> list[int]:
    """Apply extensions, and return the positions of those that did not apply."""
    names, token, records, rows = extensions
    data, ends = rows.tobytes(), np.cumsum(records["added"]).tolist()
    parts = (data[start:end] for start, end in pairwise([0, *ends]))
    new = zip(names, records["expected"].tolist(), records["patch"].tolist(), parts, strict=True)
    applied = 0
    for values, fields in _statements(list(new)):
        applied += db.execute(
            f"""INSERT INTO tails SELECT name, ?, column3, CAST(data || column4 AS BLOB)
            FROM ({values}) JOIN tails ON name = column1 AND token = column2
            WHERE name NOT IN (SELECT name FROM leases WHERE expires >= ?) {_UPSERT_TAIL}""",
            [token, *fields, time.time()],
        ).rowcount
    is_full = records["held"] % TAIL_BYTES + records["added"] >= TAIL_BYTES
    _move_tails(db, [names[i] for i in np.flatnonzero(is_full).tolist()])
    if applied == len(names):
        return []
    query = "SELECT 1 FROM tails WHERE name = ? AND token = ?"
    return [i for i, name in enumerate(names) if not db.execute(query, (name, token)).fetchone()]


def append_all(db: Connection, commits: list[Commit]) -> list[bool]:
    """Apply commits that append rows, and return for each whether it applied."""
    valid: list[int] = []
    for values, fields in _statements([(i, *each[:3]) for i, each in enumerate(commits)]):
        query = f"""WITH new (place, name, expected, token) AS ({values})
            SELECT group_concat(place) FROM new JOIN streams USING (name)
            LEFT JOIN tails USING (name) WHERE ifnull(tails.token, streams.token) = expected
            AND name NOT IN (SELECT name FROM leases WHERE token != new.token AND expires >= ?)"""
        (places,) = db.execute(query, [*fields, time.time()]).fetchone()
        valid += map(int, places.split(",")) if places else ()
    # Of two commits that expect the same token, only one may apply.
    first = {commits[i].name: i for i in sorted(valid, reverse=True)}
    won = [commits[i] for i in first.values()]
    for values, fields in _statements([(c.name, c.token, c.status, c.change) for c in won]):
        for statement in (
            f"DELETE FROM leases WHERE name IN (SELECT column1 FROM ({values}))",
            f"""INSERT INTO streams SELECT column1, column2, x'', x'', column3 FROM ({values})
            WHERE true ON CONFLICT (name)
            DO UPDATE SET token = excluded.token, status = excluded.status""",
            f"""INSERT INTO journal (name, token, data)
            SELECT column1, {_NO_TOKEN}, CAST(ifnull(data, x'') || column4 AS BLOB) AS joined
            FROM ({values}) LEFT JOIN tails ON name = column1 WHERE length(joined)""",
            f"""INSERT INTO tails SELECT column1, column2, x'', x'' FROM ({values})
            WHERE true {_UPSERT_TAIL}""",
        ):
            db.execute(statement, fields)
    return [first.get(each.name) == i for i, each in enumerate(commits)]


def _move_tails(db: Connection, names: list[str]) -> None:
    for values, fields in _statements([(name,) for name in names]):
        chosen = f"WHERE name IN ({values})"
        move = f"INSERT INTO journal (name, token, data) SELECT name, {_NO_TOKEN}, data FROM tails"
        db.execute(f"{move} {chosen}", fields)
        db.execute(f"UPDATE tails SET data = x'' {chosen}", fields)


def _statements(rows: Sequence[tuple[Any, ...]]) -> Iterator[tuple[str, list[Any]]]:
    """Divide rows among statements. Yield the VALUES clause and the parameters of each."""
    start = 0
    while start < len(rows):
        size = next(each for each in STATEMENT_SIZES if start + each <= len(rows))
        values = ", ".join([f"({', '.join('?' * len(rows[0]))})"] * size)
        yield f"VALUES {values}", list(chain.from_iterable(rows[start : start + size]))
        start += size
