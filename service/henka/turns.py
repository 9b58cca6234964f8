"""Lets long work share the event loop, so that a short request never waits long for it."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable, Sequence
from concurrent.futures import Future
from functools import lru_cache
from typing import TypeVar

T = TypeVar("T")

TURN_SECONDS = 0.0003
PASSES = 4  # of the loop between two turns; a post needs about as many before and after its commit
PART_ITEMS = 1024
LEND_SECONDS = 0.0002

_turn_ends, _awaited_threads = 0.0, 0


def is_turn_over() -> bool:
    return time.monotonic() >= _turn_ends


async def take_turn() -> None:
    """Return at once while the present turn lasts. Otherwise queue for the next.

    All long work shares one turn, so the loop polls its sockets as often however many are busy.
    """
    global _turn_ends
    if is_turn_over():
        async with _queue_of(asyncio.get_running_loop()):
            if is_turn_over():
                if _awaited_threads:
                    time.sleep(LEND_SECONDS)  # noqa: ASYNC251
                for _ in range(PASSES):
                    await asyncio.sleep(0)
                _turn_ends = time.monotonic() + TURN_SECONDS


async def in_turns(items: Iterable[T]) -> AsyncIterator[T]:
    """Yield items, and let other work run in between."""
    for item in items:
        if is_turn_over():
            await take_turn()
        yield item


def in_parts(items: Sequence[T]) -> AsyncIterator[Sequence[T]]:
    """Do as `in_turns`, for work so light that it is done on many items at once."""
    return in_turns(items[start : start + PART_ITEMS] for start in range(0, len(items), PART_ITEMS))


async def from_thread(result: Future[T]) -> T:
    """Await brief work in a thread, and meanwhile lend it Python's lock between turns.

    A busy loop lets go of that lock so often, and so briefly, that a thread seldom gets it.
    """
    global _awaited_threads
    _awaited_threads += 1
    try:
        return await asyncio.wrap_future(result)
    finally:
        _awaited_threads -= 1


@lru_cache(1)
def _queue_of(loop: asyncio.AbstractEventLoop) -> asyncio.Lock:
    return asyncio.Lock()
