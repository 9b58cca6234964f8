"""Keeps the silences in the store."""

import time

from pydantic import BaseModel

from henka.schema.errors import InvalidInputError, NotFoundError
from henka.schema.incidents import Silence
from henka.store.protocol import Store

COLLECTION = "silences"
MAX_SILENCES = 1000
KEPT_SECONDS = 7 * 86_400  # after its end, for late data and for a webhook that is behind


class SilencePage(BaseModel):
    silences: list[Silence]
    next: None  # they all fit on one page


class Silences:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def all(self) -> list[Silence]:
        """List them by their start, those that have lately ended included."""
        records = (await self._store.records(COLLECTION)).values()
        found = (Silence.model_validate_json(each) for each in records)
        return sorted(found, key=lambda each: (each.starts, each.id))

    async def add(self, silence: Silence) -> None:
        """Store a silence, and drop those that ended long ago or that leave it no room."""
        now = time.time()
        others = sorted((e for e in await self.all() if e.id != silence.id), key=lambda e: e.ends)
        excess = max(len(others) + 1 - MAX_SILENCES, 0)
        if excess and others[excess - 1].ends.timestamp() > now:
            raise InvalidInputError("body", f"there are {MAX_SILENCES:,} silences; delete some")
        old = [e for e in others if e.ends.timestamp() < now - KEPT_SECONDS] + others[:excess]
        changes: dict[str, bytes | None] = {each.id: None for each in old}
        changes[silence.id] = silence.model_dump_json().encode()
        await self._store.append((), COLLECTION, changes)

    async def delete(self, silence_id: str) -> None:
        if silence_id not in await self._store.records(COLLECTION):
            raise NotFoundError("there is no silence with this id")
        await self._store.append((), COLLECTION, {silence_id: None})
