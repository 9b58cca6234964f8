"""Commands and scripts over a pool, with Redis's failures turned into the protocol's."""

import hashlib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any

from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import NoScriptError, RedisError

from henka.store.protocol import StoreError, StoreUnavailableError

Argument = bytes | str | int
Command = Sequence[Argument]

TIMEOUT_SECONDS = 10
_SOURCES: dict[Argument, bytes] = {}


def script(name: str, keys: Sequence[str], *args: Argument) -> Command:
    """The command that runs `scripts/NAME.lua`."""
    return ("EVALSHA", _digest(name), len(keys), *keys, *args)


@cache
def _digest(name: str) -> str:
    source = (files(__package__) / "scripts" / f"{name}.lua").read_bytes()
    digest = hashlib.sha1(source, usedforsecurity=False).hexdigest()
    _SOURCES[digest] = source
    return digest


class Connection:
    """Replies come back as Redis sent them in RESP2: bytes, integers, None and lists."""

    def __init__(self, url: str) -> None:
        try:
            pool = BlockingConnectionPool.from_url(
                url,
                max_connections=32,
                timeout=TIMEOUT_SECONDS,
                socket_timeout=TIMEOUT_SECONDS,
                socket_connect_timeout=TIMEOUT_SECONDS,
                retry=Retry(NoBackoff(), 0),  # a retry after a lost reply would write twice
                protocol=2,
            )
            # This does not connect, but refuses an unknown parameter.
            pool.make_connection()  # type: ignore[no-untyped-call]
        except (TypeError, ValueError) as error:
            # The library's message may quote the password.
            raise StoreError("the Redis URL is malformed: use redis://HOST:PORT/DB") from error
        self._client = Redis.from_pool(pool)
        self._client.response_callbacks.clear()
        place = pool.connection_kwargs
        self.address = place.get("path") or (
            f"{place.get('host', 'localhost')}:{place.get('port', 6379)}/{place.get('db', 0)}"
        )

    async def close(self) -> None:
        await self._client.aclose()

    async def call(self, *command: Argument) -> Any:
        return (await self.pipeline([command]))[0]

    async def pipeline(self, commands: Sequence[Command]) -> list[Any]:
        replies = await self.attempt(commands)
        for reply in replies:
            if isinstance(reply, Exception):
                raise reply
        return replies

    async def attempt(self, commands: Sequence[Command]) -> list[Any]:
        """One round trip. A command that Redis refuses has an exception as its reply."""
        replies = await self._send(commands)
        unknown = [i for i, reply in enumerate(replies) if isinstance(reply, NoScriptError)]
        if unknown:
            # EVAL runs the script and leaves it loaded.
            again = [("EVAL", _SOURCES[commands[i][1]], *commands[i][2:]) for i in unknown]
            for i, reply in zip(unknown, await self._send(again), strict=True):
                replies[i] = reply
        return [_unavailable(reply) if isinstance(reply, Exception) else reply for reply in replies]

    async def _send(self, commands: Sequence[Command]) -> list[Any]:
        pipeline = self._client.pipeline(transaction=False)
        for command in commands:
            pipeline.execute_command(*command)
        try:
            return await pipeline.execute(raise_on_error=False)
        except (RedisError, OSError) as error:
            raise _unavailable(error) from error


def _unavailable(error: Exception) -> StoreUnavailableError:
    return StoreUnavailableError(f"cannot use Redis: {error}")
