"""The protocol's feed operations in SQL. Each runs inside a transaction."""

import time
from collections.abc import Iterable, Mapping
from contextlib import closing
from sqlite3 import Connection

from henka.store.protocol import FEED_PAGE_BYTES, VERSION, Entry, Event, FeedPage


def append(db: Connection, event: Event, position: int = 0) -> None:
    """Add an event to the feed, unless its alarm has already reached that revision.

    If `position` is 0, the event's position comes from the clock.
    """
    latest = alarm(db, event.alarm_id)
    if latest and latest.revision >= event.revision:
        return
    position = position or max(newest(db) + 1, time.time_ns() // 1000)
    row = (position, event.stream, event.alarm_id, event.revision, event.body)
    db.execute("UPDATE feed SET newest = ?", (position,))
    db.execute("INSERT INTO events VALUES (?, ?, ?, ?, ?)", row)
    if event.revision:
        query = "UPDATE alarms SET revision = ?, body = ? WHERE alarm_id = ?"
        db.execute(query, (event.revision, event.body, event.alarm_id))
    else:
        db.execute("INSERT INTO alarms VALUES (?, ?, ?, ?, ?)", row)


def append_all(
    db: Connection,
    events: Iterable[Event],
    collection: str,
    changes: Mapping[str, bytes | None],
    expected: bytes | None,
) -> bool:
    place = "records WHERE collection = ? AND key = ?"
    version = db.execute(f"SELECT data FROM {place}", (collection, VERSION)).fetchone()
    if expected not in (None, version[0] if version else b""):
        return False
    for key, data in changes.items():
        if data is None:
            db.execute(f"DELETE FROM {place}", (collection, key))
        else:
            db.execute("REPLACE INTO records VALUES (?, ?, ?)", (collection, key, data))
    for event in events:
        append(db, event)
    return True


def records(db: Connection, collection: str) -> dict[str, bytes]:
    return dict(db.execute("SELECT key, data FROM records WHERE collection = ?", (collection,)))


def collections(db: Connection) -> list[str]:
    return [name for (name,) in db.execute("SELECT DISTINCT collection FROM records")]


def restore(db: Connection, page: FeedPage) -> None:
    db.execute(
        "UPDATE feed SET epoch = :epoch, trimmed = :trimmed, newest = max(newest, :trimmed)",
        {"epoch": page.epoch, "trimmed": page.trimmed},
    )
    held = newest(db)
    for entry in page.entries:
        if entry.position > held:
            append(db, entry.event, entry.position)


def newest(db: Connection) -> int:
    return int(db.execute("SELECT newest FROM feed").fetchone()[0])


def read(db: Connection, after: int, limit: int) -> FeedPage:
    epoch, trimmed, last = db.execute("SELECT epoch, trimmed, newest FROM feed").fetchone()
    query = "SELECT * FROM events WHERE position > ? ORDER BY position LIMIT ?"
    rows, room = [], FEED_PAGE_BYTES
    with closing(db.execute(query, (after, limit))) as cursor:
        while room > 0 and (row := cursor.fetchone()):
            rows.append(row)
            room -= len(row[-1])
    return FeedPage(epoch, trimmed, last, _entries(rows))


def alarm(db: Connection, alarm_id: str) -> Event | None:
    found = _entries(db.execute("SELECT * FROM alarms WHERE alarm_id = ?", (alarm_id,)))
    return found[0].event if found else None


def alarms(db: Connection, stream: str | None, before: int, limit: int) -> list[Entry]:
    of_stream = "" if stream is None else "AND stream = :stream"
    query = f"""SELECT * FROM alarms WHERE position < :before {of_stream}
        ORDER BY position DESC LIMIT :limit"""
    return _entries(db.execute(query, {"stream": stream, "before": before, "limit": limit}))


def trim(db: Connection, before: int) -> None:
    (last,) = db.execute(
        "SELECT max(position) FROM events WHERE position < ?", (before,)
    ).fetchone()
    if last is not None:
        db.execute("UPDATE feed SET trimmed = ?", (last,))
        db.execute("DELETE FROM events WHERE position <= ?", (last,))
        db.execute("DELETE FROM alarms WHERE position <= ?", (last,))


def bookmarks(db: Connection) -> dict[str, str]:
    return dict(db.execute("SELECT name, text FROM bookmarks"))


def set_bookmark(db: Connection, name: str, text: str, only_new: bool) -> None:
    if text:
        verb = "INSERT OR IGNORE" if only_new else "REPLACE"
        db.execute(f"{verb} INTO bookmarks VALUES (?, ?)", (name, text))
    else:
        db.execute("DELETE FROM bookmarks WHERE name = ?", (name,))


def _entries(rows: Iterable[tuple[int, str, str, int, bytes]]) -> list[Entry]:
    return [Entry(row[0], Event(*row[1:])) for row in rows]
