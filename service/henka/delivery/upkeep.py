"""The work that each worker does in the background."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from henka.store.protocol import StoreError

log = logging.getLogger(__name__)

RETRY_SECONDS = 0.5


@dataclass(frozen=True)
class Chore:
    what: str
    work: Callable[[], Awaitable[None]]
    pause: float  # seconds between its runs
    delay: float = 0.0  # before the first


@asynccontextmanager
async def upkeep(chores: Iterable[Chore]) -> AsyncIterator[None]:
    tasks = [asyncio.create_task(_repeat(chore)) for chore in chores]
    try:
        yield
    finally:
        await stop(tasks)


async def stop(tasks: Iterable[asyncio.Task[None]]) -> None:
    """A call that is just finishing can swallow a cancellation, so it is repeated."""
    running = set(tasks)
    while running:
        for task in running:
            task.cancel()
        _, running = await asyncio.wait(running, timeout=0.1)


async def _repeat(chore: Chore) -> None:
    """Outlive any failure, and log only the first of a run."""
    failing = False
    await asyncio.sleep(chore.delay)
    while True:
        try:
            await chore.work()
            failing = False
        except Exception as error:
            if not failing:
                is_fault = not isinstance(error, StoreError)
                log.warning("Cannot %s: %s", chore.what, error, exc_info=is_fault)
            failing = True
        await asyncio.sleep(max(chore.pause, RETRY_SECONDS) if failing else chore.pause)
