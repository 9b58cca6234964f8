"""From a `--store` value to a store."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from platformdirs import user_data_path

from henka.store.protocol import Store, StoreError
from henka.store.redis.store import RedisStore
from henka.store.sqlite.store import SqliteStore


def file_of(location: str | None) -> Path | None:
    """None for a URL. No location is the user's default file."""
    if not location:
        return user_data_path("henka", appauthor=False) / "henka.db"
    # A mistyped URL must not become a file that is named after its password.
    is_url = re.search(r"://|^rediss?:|^:|^[^/\\]*:[^\\]*@", location)
    return None if is_url else Path(location).expanduser()


def store_at(location: str | None) -> Store:
    """A store, not yet open, for a Redis URL or a file."""
    if path := file_of(location):
        return SqliteStore(path)
    if not (location and location.startswith(("redis://", "rediss://", "unix://"))):
        raise StoreError("the store is a file path, or a redis://, rediss:// or unix:// URL")
    return RedisStore(location)


@asynccontextmanager
async def opened(store: Store, to_read: bool = False) -> AsyncIterator[list[str]]:
    """Gives the store's warnings."""
    try:
        yield await store.open(to_read)
    finally:
        await store.close()
