"""Remembers which metrics their senders have declared to be counters or gauges, for all workers.

Remote write 1.0 sends that apart from the samples, about once a minute, and by name alone.
"""

import secrets
from collections.abc import Iterable
from typing import Any

from henka.series.decoded import Kind
from henka.store.protocol import Store

COLLECTION, CHANGES, LAST = "metric kinds", "metric kinds' changes", "last"
MAX_METRICS, MAX_NAME_CHARS = 50_000, 500


class Declarations:
    """A name that has been declared to be both is neither, so its values decide."""

    def __init__(self, store: Store) -> None:
        self._store, self._last_change = store, b""
        self._known: set[str] = set()  # the records' keys: a kind, a space and a name

    def kind_of(self, metric: str) -> Kind:
        kinds: Any = [each for each in ("counter", "gauge") if f"{each} {metric}" in self._known]
        return kinds[0] if len(kinds) == 1 else ""

    async def add(self, declared: Iterable[tuple[str, Kind]]) -> set[str]:
        """Store what is new. Return the metrics that it concerns."""
        keys = {f"{kind} {name}" for name, kind in declared if kind and len(name) <= MAX_NAME_CHARS}
        new = sorted(keys - self._known)[: max(MAX_METRICS - len(self._known), 0)]
        if new:
            await self._store.append((), COLLECTION, dict.fromkeys(new, b"1"))
            await self._store.append((), CHANGES, {LAST: secrets.token_hex(8).encode()})
        return self._learn(new)

    async def refresh(self) -> set[str]:
        """Read what other workers have added. Return the metrics that it concerns."""
        last_change = (await self._store.records(CHANGES)).get(LAST, b"")
        if last_change == self._last_change:
            return set()
        changed = self._learn(await self._store.records(COLLECTION))
        self._last_change = last_change
        return changed

    def _learn(self, keys: Iterable[str]) -> set[str]:
        new = set(keys) - self._known
        self._known |= new
        return {key.partition(" ")[2] for key in new}
