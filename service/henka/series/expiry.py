"""Removing the streams of series that have vanished."""

import logging
import time
from contextlib import suppress

from henka.store.protocol import Store
from henka.streams.codec import UNREADABLE, read_head

log = logging.getLogger(__name__)

PAGE = 500


async def expire(store: Store, idle_seconds: float) -> None:
    """One that gets a sample meanwhile has another token, and stays."""
    after, removed, cutoff = "", 0, time.time() - idle_seconds
    while heads := await store.heads("", after, PAGE):
        for head in heads:
            with suppress(*UNREADABLE):
                config, progress = read_head(head)
                if config.expires and (progress.arrived or 0.0) < cutoff:
                    removed += await store.delete(head.name, head.token)
        after = heads[-1].name
    if removed:
        log.info("Removed the streams of %d vanished series", removed)
