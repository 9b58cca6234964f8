"""From a `--store` value to a store."""

from pathlib import Path

from platformdirs import user_data_path

from henka.store.protocol import Store, StoreError
from henka.store.redis.store import RedisStore
from henka.store.sqlite.store import SqliteStore


def store_at(location: str | None) -> Store:
    """A store, not yet open, for a Redis URL or a file. None is the user's default file."""
    if not location:
        return SqliteStore(user_data_path("henka", appauthor=False) / "henka.db")
    scheme, is_url, _ = location.partition("://")
    if not is_url:
        return SqliteStore(Path(location).expanduser())
    if scheme not in ("redis", "rediss", "unix"):
        raise StoreError("the store is a file path, or a redis://, rediss:// or unix:// URL")
    return RedisStore(location)
