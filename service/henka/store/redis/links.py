"""Sending commands to one Redis, or to a cluster. Neither ever sends a command twice."""

import asyncio
from collections.abc import Sequence
from typing import Any, Protocol

import hiredis
from redis.asyncio import ConnectionPool, RedisCluster
from redis.asyncio.connection import AbstractConnection
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import ReadOnlyError, ResponseError

Argument = bytes | str | int
Command = tuple[Argument, ...]

CONNECTIONS = 32
NODE_SECONDS = 3  # within the caller's own limit, so that the client notices which node is dead


class Link(Protocol):
    """Replies come back as Redis sent them in RESP2: bytes, integers, None and lists."""

    async def send(self, commands: Sequence[Command]) -> list[Any]:
        """One round trip. A command that Redis refuses has an exception as its reply."""

    async def info(self) -> list[bytes]:
        """Each node's."""

    async def close(self) -> None: ...


class Standalone:
    """It drives the library's connections itself, at a fifth of a pipeline's cost."""

    def __init__(self, url: str) -> None:
        self._pool = ConnectionPool.from_url(
            url, socket_timeout=None, retry=Retry(NoBackoff(), 0), protocol=2
        )
        self._idle = [self._new()]  # this does not connect, but refuses an unknown parameter
        self._room = asyncio.Semaphore(CONNECTIONS)
        place = self._pool.connection_kwargs
        self.address: str = place.get("path") or (
            f"{place.get('host', 'localhost')}:{place.get('port', 6379)}/{place.get('db', 0)}"
        )

    async def send(self, commands: Sequence[Command]) -> list[Any]:
        async with self._room:
            connection = self._idle.pop() if self._idle else self._new()
            try:
                await self._pool.ensure_connection(connection)
                packed = b"".join(map(hiredis.pack_command, commands))  # type: ignore[arg-type]
                await connection.send_packed_command(packed, check_health=False)
                return await _replies(connection, len(commands))
            finally:
                self._idle.append(connection)

    async def info(self) -> list[bytes]:
        return await self.send([("INFO",)])

    async def close(self) -> None:
        for connection in self._idle:
            await connection.disconnect(nowait=True)

    def _new(self) -> AbstractConnection:
        return self._pool.make_connection()  # type: ignore[no-untyped-call,no-any-return]


async def _replies(connection: AbstractConnection, count: int) -> list[Any]:
    """The library closes the connection on any failure but a refusal."""
    replies, demoted = [], False
    for _ in range(count):
        try:
            replies.append(await connection.read_response())
        except ResponseError as error:
            replies.append(error)
            demoted |= isinstance(error, ReadOnlyError) or "readonly replica" in str(error)
    if demoted:  # the address may lead to the new primary by now
        await connection.disconnect(nowait=True)
    return replies


class Cluster:
    """The library follows slots as they move, and finds a new primary."""

    def __init__(self, url: str) -> None:
        self._client = RedisCluster.from_url(
            url,
            socket_timeout=NODE_SECONDS,
            socket_connect_timeout=NODE_SECONDS,
            retry=Retry(NoBackoff(), 0),
            protocol=2,
            dynamic_startup_nodes=False,
        )
        parsers = self._client.response_callbacks
        for name in [name for name in parsers if not name.startswith(("CLUSTER", "COMMAND"))]:
            del parsers[name]  # the rest serve the library itself
        self._room = asyncio.Semaphore(CONNECTIONS)
        self._seed = dict(self._client.nodes_manager.startup_nodes)

    async def send(self, commands: Sequence[Command]) -> list[Any]:
        # The library would ask either the seed or the nodes that it has found. Either may be gone.
        manager = self._client.nodes_manager
        manager.startup_nodes = self._seed | manager.nodes_cache
        async with self._room:
            pipeline = self._client.pipeline()
            for command in commands:
                pipeline.execute_command(*command)
            return await pipeline.execute(raise_on_error=False)

    async def info(self) -> list[bytes]:
        await self._client.initialize()
        return [await node.execute_command("INFO") for node in self._client.get_primaries()]

    async def close(self) -> None:
        await self._client.aclose()
