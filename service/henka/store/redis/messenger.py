"""Passes messages between workers by sharded channels, which Redis neither keeps nor logs."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from henka.store.batching import Batcher
from henka.store.protocol import EVERYONE
from henka.store.redis import keys
from henka.store.redis.connection import Connection, script
from henka.store.redis.links import Command


class RedisMessenger:
    def __init__(self, redis: Connection) -> None:
        self._redis = redis
        self._sends: Batcher[Command, Any] = Batcher(redis.pipeline)

    async def listen(self, address: str) -> AsyncGenerator[bytes]:
        channels = [keys.channel(self._redis.group, each) for each in (address, EVERYONE)]
        async with aclosing(self._redis.subscribe(channels)) as messages:
            async for message in messages:
                yield message

    async def send(self, address: str, message: bytes) -> bool:
        command = script("send", [keys.channel(self._redis.group, address)], message)
        return bool((await self._sends.submit([command]))[0])
