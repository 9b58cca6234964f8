"""Removes the streams of series that no longer send samples."""

import logging
import time
from contextlib import suppress

from henka.store.protocol import Store
from henka.streams.catalogue import all_heads
from henka.streams.codec import UNREADABLE, read_head

log = logging.getLogger(__name__)


async def expire(store: Store, idle_seconds: float) -> None:
    """Delete the streams that were created for a series and have been idle for `idle_seconds`.

    A stream that gets a sample during the scan has a new token, so it is not deleted.
    """
    removed, cutoff = 0, time.time() - idle_seconds
    async for head in all_heads(store):
        with suppress(*UNREADABLE):
            config, progress = read_head(head)
            if config.expires and (progress.arrived or 0.0) < cutoff:
                removed += await store.delete(head.name, head.token)
    if removed:
        log.info("Removed the streams of %d vanished series", removed)
