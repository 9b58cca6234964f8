"""Converts the streams that an earlier release stored, in the background.

Nothing waits for this. Any request loads an old stream by converting it, and the next commit stores
the result, atomically and under the usual token check. This job only gets there first. So it can be
killed at any point, and several servers may run it at once.
"""

import logging
import secrets
from dataclasses import dataclass

from henka.formats.snapshots import FORMAT
from henka.ingest.bulk import Writes
from henka.ingest.intake import Intake, Plan, Read
from henka.schema.errors import BusyError, NoSuchStreamError
from henka.store.protocol import Head, Store, StoreUnavailableError
from henka.streams.codec import UNREADABLE, read_head
from henka.streams.stream import Stream

log = logging.getLogger(__name__)

# Names the job's lease, and the bookmark that holds the last stream that it has dealt with.
JOB = f"upgrade to {FORMAT}"
FINISHED = "~"  # sorts after every stream's name
PAGE = 100
LEASE_SECONDS = 10.0


@dataclass(slots=True)
class Conversion(Intake):
    """An intake that stores a stream again, with no new rows, if loading it meant converting it."""

    name: str

    async def plan(self, stream: Stream, read: Read) -> Plan:
        if stream.is_new:
            raise NoSuchStreamError(self.name)
        return Plan.without_rows(stream, alters=stream.needs_snapshot)


class Upgrade:
    def __init__(self, store: Store, writer: Writes) -> None:
        self._store, self._writer = store, writer
        self._token, self._is_finished = secrets.token_bytes(16), False

    async def resume(self) -> None:
        """Go on from the bookmark, to the end or until another worker has the lease."""
        if self._is_finished:
            return
        after = (await self._store.bookmarks()).get(JOB, "")
        converted = 0
        while after != FINISHED and (heads := await self._store.heads("", after, PAGE)):
            for head in filter(_is_old, heads):
                if not await self._store.lease(JOB, self._token, LEASE_SECONDS):
                    return
                if not converted:
                    log.info("Converting the streams of an earlier release, in the background")
                (outcome,) = await self._writer.apply_all([Conversion(head.name)])
                if isinstance(outcome, StoreUnavailableError | BusyError):
                    raise outcome
                converted += 1
            after = heads[-1].name
            await self._store.set_bookmark(JOB, after)
        if after not in ("", FINISHED):  # an empty store may yet be filled from an old backup
            await self._store.set_bookmark(JOB, FINISHED)
        if converted:
            log.info("Converted the last %d streams of an earlier release", converted)
        self._is_finished = True


def _is_old(head: Head) -> bool:
    try:
        config, _ = read_head(head)
    except UNREADABLE:
        return False
    return config.snapshot_format < FORMAT
