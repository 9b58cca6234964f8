"""Runs a worker's periodic background tasks."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from henka.store.protocol import StoreError

log = logging.getLogger(__name__)

RETRY_SECONDS = 0.5  # the shortest pause after a failure
RECOVERED_SECONDS = 30.0  # a task that has run for this long was working again


@dataclass(frozen=True)
class PeriodicJob:
    """A task that is repeated in the background."""

    what: str  # completes "Cannot ..." in the log when it fails
    work: Callable[[], Awaitable[None]]
    pause: float  # seconds between its runs
    delay: float = 0.0  # seconds before its first run


@asynccontextmanager
async def upkeep(jobs: Iterable[PeriodicJob]) -> AsyncIterator[None]:
    """Run background tasks until the block ends."""
    tasks = [asyncio.create_task(_repeat(job)) for job in jobs]
    try:
        yield
    finally:
        await stop(tasks)


async def until_one_ends(*works: Coroutine[None, None, None]) -> None:
    """Run several coroutines, and stop the others when one returns or raises."""
    tasks = [asyncio.create_task(each) for each in works]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        done.pop().result()
    finally:
        await stop(tasks)


async def stop(tasks: Iterable[asyncio.Task[None]]) -> None:
    """Cancel tasks, and wait until they have ended.

    A call that is just finishing can swallow a cancellation, so cancelling is repeated.
    """
    running = set(tasks)
    while running:
        for task in running:
            task.cancel()
        _, running = await asyncio.wait(running, timeout=0.1)


async def _repeat(job: PeriodicJob) -> None:
    """Run a task repeatedly, whatever it raises. Of consecutive failures, log only the first."""
    failing = False
    await asyncio.sleep(job.delay)
    while True:
        began = time.monotonic()
        try:
            await job.work()
            failing = False
        except Exception as error:
            if not failing or time.monotonic() > began + RECOVERED_SECONDS:
                is_fault = not isinstance(error, StoreError)
                log.warning("Cannot %s: %s", job.what, error, exc_info=is_fault)
            failing = True
        await asyncio.sleep(max(job.pause, RETRY_SECONDS) if failing else job.pause)
