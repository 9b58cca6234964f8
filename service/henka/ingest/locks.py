"""Lets one request at a time work on each stream, within a worker."""

import asyncio

from henka.schema.errors import BusyError

PATIENCE_SECONDS = 10.0


class Locks:
    """A lock for each name. Taking a free one needs no await, so a request can take thousands."""

    def __init__(self) -> None:
        self._waiting: dict[str, list[asyncio.Future[None]]] = {}

    def __len__(self) -> int:
        return len(self._waiting)

    def is_taken(self, name: str) -> bool:
        return name in self._waiting

    def try_to_take(self, name: str) -> bool:
        if name in self._waiting:
            return False
        self._waiting[name] = []
        return True

    async def take(self, name: str) -> None:
        if self.try_to_take(name):
            return
        turn: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waiting[name].append(turn)
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                await turn
        except BaseException as error:
            if turn.done() and not turn.cancelled():  # its turn came just too late
                self.release(name)
            if isinstance(error, TimeoutError):
                raise BusyError(f"stream {name} is busy with earlier requests") from None
            raise

    def release(self, name: str) -> None:
        waiting = self._waiting[name]
        while waiting:
            if not (turn := waiting.pop(0)).done():
                turn.set_result(None)
                return
        del self._waiting[name]
