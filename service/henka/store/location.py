"""Turns a `--store` value into a store."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from platformdirs import user_data_path

from henka.store.protocol import Store, StoreError
from henka.store.redis.store import RedisStore
from henka.store.sqlite.store import SqliteStore


def file_of(location: str | None) -> Path | None:
    """Return the SQLite file that a location names, or None if the location is a URL.

    Without a location, return the default file in the user's data directory.
    """
    if not location:
        return user_data_path("henka", appauthor=False) / "henka.db"
    # Match loosely: a mistyped URL must not create a file with the password in its name.
    is_url = re.search(r"://|^rediss?:|^:|^[^/\\]*:[^\\]*@", location)
    return None if is_url else Path(location).expanduser()


def store_at(location: str | None, wait_for_replica: bool = True) -> Store:
    """Create the store for a Redis URL or a file path, without opening it."""
    if path := file_of(location):
        return SqliteStore(path)
    if not (location and location.startswith(("redis://", "rediss://", "unix://"))):
        raise StoreError("the store is a file path, or a redis://, rediss:// or unix:// URL")
    return RedisStore(location, wait_for_replica)


@asynccontextmanager
async def opened(store: Store, to_read: bool = False) -> AsyncIterator[list[str]]:
    """Keep a store open during a block. Yield its warnings for the operator."""
    try:
        yield await store.open(to_read)
    finally:
        await store.close()
