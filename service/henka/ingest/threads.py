"""The threads that work on streams, in separate pools so that slow work never holds up quick."""

import asyncio
import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, TypeVarTuple

from henka.turns import from_thread

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

# Mild, since the event loop may have to wait for such a thread to let go of Python's lock.
NICENESS = 5


def _lower_priority() -> None:
    if sys.platform == "linux":  # elsewhere it would apply to the whole process
        os.nice(NICENESS)


SHORT = ThreadPoolExecutor(2, "short")  # loading a stream of one channel: milliseconds
CHANNELS = ThreadPoolExecutor(2, "channels", _lower_priority)  # rows of channels, which may refit
BATCHES = ThreadPoolExecutor(1, "batches", _lower_priority)  # parts of long batches
RELEARNING = ThreadPoolExecutor(1, "relearning", _lower_priority)  # under new settings


async def in_thread(
    pool: ThreadPoolExecutor, work: Callable[[*Arguments], T], *arguments: *Arguments
) -> T:
    result = pool.submit(work, *arguments)
    return await (from_thread(result) if pool in (SHORT, CHANNELS) else asyncio.wrap_future(result))
