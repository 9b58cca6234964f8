"""Group commit: one round trip runs at a time, and calls made meanwhile share the next one."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

from henka.store.protocol import StoreError

Item = TypeVar("Item")
Result = TypeVar("Result")


class Batcher(Generic[Item, Result]):
    """Merges concurrent submissions into one call of `send`.

    `send` returns a result for each item. If it raises, every submission in the batch fails.
    """

    def __init__(self, send: Callable[[list[Item]], Awaitable[Sequence[Result]]]) -> None:
        self._send = send
        self._waiting: list[tuple[Sequence[Item], asyncio.Future[Sequence[Result]]]] = []
        self._sender: asyncio.Task[None] | None = None

    def submit(self, items: Sequence[Item]) -> Awaitable[Sequence[Result]]:
        """Queue items for the next batch, and return a future of their results."""
        loop = asyncio.get_running_loop()
        answer: asyncio.Future[Sequence[Result]] = loop.create_future()
        self._waiting.append((items, answer))
        if self._sender is None or self._sender.done():
            self._sender = loop.create_task(self._drain())
        return answer

    async def _drain(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting, []
            try:
                results = await self._send([item for items, _ in batch for item in items])
            except Exception as error:
                if isinstance(error, StoreError):  # or this frame and the items stay in a cycle
                    error.__traceback__ = None
                for _, answer in batch:
                    if not answer.cancelled():
                        answer.set_exception(error)
                continue
            end = 0
            for items, answer in batch:
                start, end = end, end + len(items)
                if not answer.cancelled():
                    answer.set_result(results[start:end])
