"""Keeps track of the workers that share a store, and lets one call another.

Each worker announces itself to all, itself included, once a second. One that has not been heard
for `SILENT_SECONDS` is dropped, and calls to it fail. A worker that has not heard itself for so
long must take it that the others have dropped it. It then leaves all messages so far unanswered,
and starts again under a new address. So no call is begun after its caller has given up on it.
"""

import asyncio
import math
import secrets
import time
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from itertools import count
from typing import Any, NamedTuple

from henka.ingest.sharing.messages import decode, encode
from henka.schema.errors import BusyError
from henka.store.protocol import EVERYONE, Messenger, StoreError, StoreUnavailableError

BEAT_SECONDS, SILENT_SECONDS = 1.0, 4.0
LEAVING_SECONDS = 5.0  # for the calls under way to end
MAX_CALL_BYTES = 2**20  # Redis drops a subscriber that falls some megabytes behind


class Beat(NamedTuple):
    address: str
    sent: float | None  # by the sender's monotonic clock, or None if it is leaving


class Call(NamedTuple):
    sender: str
    number: int
    request: Any


class Reply(NamedTuple):
    number: int
    result: Any  # or the error


class GoneError(Exception):
    """A call was not delivered, since its worker has gone."""


class TooLargeError(Exception):
    """A call was not sent, since it is over `MAX_CALL_BYTES`."""


def identity_of(address: str) -> str:
    """Return the part of an address that stays the same for the life of its worker."""
    return address.partition("-")[0]


class Peers:
    """One worker's view of the others, and its calls to and from them.

    `answer` carries out another's request. `on_change` is told when a worker comes or goes.
    """

    def __init__(
        self,
        messenger: Messenger,
        answer: Callable[[Any], Awaitable[Any]],
        on_change: Callable[[], None],
    ) -> None:
        self._messenger, self._answer, self._on_change = messenger, answer, on_change
        self.identity, self._numbers = secrets.token_hex(6), count()
        self._address, self._heard_self, self._is_leaving = "", 0.0, False
        self.others: dict[str, float] = {}  # when each address was last heard
        self._leaving: dict[str, float] = {}  # until when each may still answer its calls
        self._calls: dict[int, tuple[str, asyncio.Future[Any]]] = {}
        self._tasks: set[asyncio.Task[Any]] = set()

    async def call(self, address: str, request: Any) -> Any:
        """Have another worker carry out a request. After `BusyError`, it may or may not have."""
        number = next(self._numbers)
        if len(message := encode(Call(self._address, number, request))) > MAX_CALL_BYTES:
            raise TooLargeError
        if address not in self.others:
            raise GoneError
        self._calls[number] = address, (reply := asyncio.get_running_loop().create_future())
        try:
            if not await self._messenger.send(address, message):
                self._drop(address)
                raise GoneError
            result = await reply
        finally:
            del self._calls[number]
        if isinstance(result, Exception):
            raise result
        return result

    async def take_part(self) -> None:
        """Listen and announce under a new address, until cancelled or cut off from the others."""
        self._address = f"{self.identity}-{next(self._numbers)}"
        self._heard_self = time.monotonic()
        listening = asyncio.create_task(self._listen())
        try:
            while not (await asyncio.wait([listening], timeout=BEAT_SECONDS))[0]:
                await self._beat()
            listening.result()
        finally:
            listening.cancel()
            await asyncio.gather(listening, return_exceptions=True)
            for address in [*self.others, *(callee for callee, _ in self._calls.values())]:
                self._drop(address)

    async def leave(self) -> None:
        """Tell the others to send nothing more, and finish what they have sent."""
        self._is_leaving = True
        if self.others:
            with suppress(StoreError, TimeoutError):
                async with asyncio.timeout(LEAVING_SECONDS):
                    await self._announce()
                    await asyncio.sleep(BEAT_SECONDS / 10)  # for calls that are on their way
                    while self._tasks:
                        await asyncio.wait(self._tasks)

    async def _listen(self) -> None:
        async with aclosing(self._messenger.listen(self._address)) as messages:
            await anext(messages)
            await self._announce()
            async for message in messages:
                content = decode(message)
                self._check_not_dropped()
                match content:
                    case Reply(number, result):
                        self._settle(number, result)
                    case Call() as call:
                        self._start(self._reply_to(call))
                    case Beat() as beat:
                        self._hear(beat)

    async def _beat(self) -> None:
        """Announce this worker, and drop those that are silent, or that have died during a call."""
        self._check_not_dropped()
        # On a Redis that has become a replica, a worker would still hear what is sent to all.
        if not await self._messenger.send(self._address, b""):
            raise StoreUnavailableError("this worker no longer gets the store's messages")
        await self._announce()
        now, called = time.monotonic(), {address for address, _ in self._calls.values()}
        self._leaving = {each: until for each, until in self._leaving.items() if until > now}
        for address in called | self.others.keys():
            is_heard = now - self.others.get(address, -math.inf) <= SILENT_SECONDS
            is_awaited = is_heard or address in self._leaving
            if not is_awaited or (
                address in called and not await self._messenger.send(address, b"")
            ):
                self._drop(address)

    async def _announce(self) -> None:
        beat = Beat(self._address, None if self._is_leaving else time.monotonic())
        await self._messenger.send(EVERYONE, encode(beat))

    def _check_not_dropped(self) -> None:
        if time.monotonic() - self._heard_self > SILENT_SECONDS and not self._is_leaving:
            raise StoreUnavailableError("this worker or the store was paused")

    def _hear(self, beat: Beat) -> None:
        address, sent = beat
        if address == self._address:
            self._heard_self = sent or self._heard_self
        elif sent is None:
            if self.others.pop(address, None):
                self._leaving[address] = time.monotonic() + LEAVING_SECONDS
                self._on_change()
        elif address in self.others:
            self.others[address] = time.monotonic()
        elif identity_of(address) != self.identity:
            for earlier in [e for e in self.others if identity_of(e) == identity_of(address)]:
                self._drop(earlier)
            self.others[address] = time.monotonic()
            self._on_change()
            self._start(self._announce())  # so that a newcomer need not wait to learn of all

    def _drop(self, address: str) -> None:
        for number, (callee, _) in self._calls.items():
            if callee == address:
                self._settle(number, BusyError("the worker that holds the stream has stopped"))
        if self.others.pop(address, None):
            self._on_change()

    def _settle(self, number: int, result: Any) -> None:
        if number in self._calls and not (reply := self._calls[number][1]).done():
            reply.set_result(result)

    async def _reply_to(self, call: Call) -> None:
        await self._messenger.send(
            call.sender, encode(Reply(call.number, await self._answer(call.request)))
        )

    def _start(self, work: Awaitable[None]) -> None:
        self._tasks.add(task := asyncio.ensure_future(work))
        task.add_done_callback(self._end)

    def _end(self, task: asyncio.Task[Any]) -> None:
        """Forget a task. If it could not send, start again, since only that tells its caller."""
        self._tasks.discard(task)
        if not task.cancelled() and task.exception():
            self._heard_self = -SILENT_SECONDS
