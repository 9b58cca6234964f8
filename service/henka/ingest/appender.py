"""Applies appends to pooled streams: one compiled call and one write for all that are waiting."""

import secrets
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from henka.ingest.appends import NOT_TAKEN, Appends
from henka.ingest.pool import Pooled, StreamPool
from henka.store.batching import Batcher
from henka.store.protocol import TOKEN_BYTES, Store


class Appended(NamedTuple):
    """What became of some appends. Each field has an entry for each."""

    patches: NDArray[np.void]  # with a count of 0 or less where nothing was applied
    streams: list[Pooled | None]


class Appender:
    def __init__(self, store: Store, pool: StreamPool) -> None:
        self._store, self._pool, self._has_failed = store, pool, False
        self._batches: Batcher[Appends, Appended] = Batcher(self._apply_all)

    async def append(self, appends: Appends) -> Appended:
        """Apply the appends that the pool takes. If this raises, any of them may have applied."""
        return (await self._batches.submit([appends]))[0]

    async def _apply_all(self, waiting: list[Appends]) -> list[Appended]:
        if self._has_failed:  # or an outage would empty the pool, one batch after another
            await self._store.ping()
            self._has_failed = False
        appends = waiting[0] if len(waiting) == 1 else Appends.joined(waiting)
        patches, streams, extensions = self._pool.advance(appends, secrets.token_bytes(TOKEN_BYTES))
        try:
            refused = await self._store.extend(extensions) if extensions.names else ()
        except BaseException:
            self._has_failed = True
            self._forget(list(extensions.names))
            raise
        if refused:
            self._forget([extensions.names[i] for i in refused])
            patches["count"][np.flatnonzero(patches["count"] > 0)[list(refused)]] = NOT_TAKEN
        results, end = [], 0
        for each in waiting:
            start, end = end, end + len(each.names)
            results.append(Appended(patches[start:end], streams[start:end]))
        return results

    def _forget(self, names: list[str]) -> None:
        """Drop streams that have taken rows which the store may not have."""
        for name in names:
            if name in self._pool:
                self._pool.drop(name)
