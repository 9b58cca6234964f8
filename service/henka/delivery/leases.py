"""Runs a job on one worker at a time, and moves it to another if that one dies."""

import asyncio
import secrets
from collections.abc import Callable, Coroutine
from contextlib import suppress

from henka.delivery.upkeep import stop
from henka.store.protocol import Store, StoreError

LEASE_SECONDS = 6.0
RENEW_SECONDS = 2.0

Work = Callable[[], Coroutine[None, None, None]]


class Leased:
    """A job that every worker offers to do. `name` must be invalid for a stream."""

    def __init__(self, store: Store, name: str, work: Work) -> None:
        self._store, self._name, self._work = store, name, work
        self._token = secrets.token_bytes(16)

    async def serve(self) -> None:
        """Try to take the lease, and work while this worker holds it. Call it in a loop."""
        if not await self._renew():
            return
        working = asyncio.create_task(self._work())
        try:
            while not (await asyncio.wait([working], timeout=RENEW_SECONDS))[0]:
                if not await self._renew():
                    return
            working.result()
        except asyncio.CancelledError:
            await stop([working])
            with suppress(StoreError):  # release the lease, so that another need not wait
                await self._store.lease(self._name, self._token, 0.001)
            raise
        finally:
            await stop([working])

    async def _renew(self) -> bool:
        return await self._store.lease(self._name, self._token, LEASE_SECONDS)
