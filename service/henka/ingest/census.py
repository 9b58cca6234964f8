"""Enforces the limit on the number of streams."""

import time

from henka.schema.errors import InvalidInputError
from henka.store.protocol import Store

FRESH_SECONDS = 1.0


class Census:
    """Counts the streams once a second, so a burst may pass the limit by that much."""

    def __init__(self, store: Store, limit: int) -> None:
        self._store, self._limit = store, limit
        self._count, self._expires = 0, 0.0

    async def admit(self) -> None:
        """Count one more stream, or refuse it."""
        if time.monotonic() > self._expires:
            count = await self._store.count_streams()
            if time.monotonic() > self._expires:  # or another request has counted meanwhile
                self._count, self._expires = count, time.monotonic() + FRESH_SECONDS
        if self._count >= self._limit:
            raise InvalidInputError(
                "name",
                f"is a new stream, and the server holds its limit of {self._limit:,}; "
                "delete some, or raise --max-streams",
            )
        self._count += 1

    def forget(self) -> None:
        """Have the streams counted again before the next is admitted."""
        self._expires = 0.0
