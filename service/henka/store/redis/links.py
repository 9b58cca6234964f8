"""Sends commands to a standalone Redis or to a cluster. Neither link ever resends a command."""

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

MAX_CONNECTIONS = 32
# Shorter than the caller's own timeout, so that redis-py notices which node is dead.
NODE_TIMEOUT_SECONDS = 3


class Link(Protocol):
    """A transport to Redis. Replies are raw RESP2 values: bytes, integers, None and lists."""

    async def send(self, commands: Sequence[Command]) -> list[Any]:
        """Send commands in one round trip. A refused command has an exception as its reply."""

    async def info(self) -> list[bytes]:
        """Return each primary's reply to INFO."""

    async def close(self) -> None: ...


class Standalone:
    """A link to a single Redis server.

    It uses redis-py's connections directly, which costs a fifth as much as redis-py's pipeline.
    """

    def __init__(self, url: str) -> None:
        self._pool = ConnectionPool.from_url(
            url, socket_timeout=None, retry=Retry(NoBackoff(), 0), protocol=2
        )
        # This does not connect yet, but it does refuse an unknown parameter in the URL.
        self._idle = [self._new_connection()]
        self._connection_limit = asyncio.Semaphore(MAX_CONNECTIONS)
        place = self._pool.connection_kwargs
        self.address: str = place.get("path") or (
            f"{place.get('host', 'localhost')}:{place.get('port', 6379)}/{place.get('db', 0)}"
        )

    async def send(self, commands: Sequence[Command]) -> list[Any]:
        async with self._connection_limit:
            connection = self._idle.pop() if self._idle else self._new_connection()
            try:
                await self._pool.ensure_connection(connection)
                packed = b"".join(map(hiredis.pack_command, commands))  # type: ignore[arg-type]
                await connection.send_packed_command(packed, check_health=False)
                return await _read_replies(connection, len(commands))
            finally:
                self._idle.append(connection)

    async def info(self) -> list[bytes]:
        return await self.send([("INFO",)])

    async def close(self) -> None:
        for connection in self._idle:
            await connection.disconnect(nowait=True)

    def _new_connection(self) -> AbstractConnection:
        return self._pool.make_connection()  # type: ignore[no-untyped-call,no-any-return]


async def _read_replies(connection: AbstractConnection, count: int) -> list[Any]:
    """Read `count` replies, with an exception in place of each one that Redis refused.

    On any other failure, redis-py closes the connection itself.
    """
    replies, demoted = [], False
    for _ in range(count):
        try:
            replies.append(await connection.read_response())
        except ResponseError as error:
            replies.append(error)
            demoted |= isinstance(error, ReadOnlyError) or "readonly replica" in str(error)
    if demoted:  # reconnect next time, since the address may now lead to the new primary
        await connection.disconnect(nowait=True)
    return replies


class Cluster:
    """A link to a Redis Cluster. redis-py follows slots as they move, and finds new primaries."""

    def __init__(self, url: str) -> None:
        self._client = RedisCluster.from_url(
            url,
            socket_timeout=NODE_TIMEOUT_SECONDS,
            socket_connect_timeout=NODE_TIMEOUT_SECONDS,
            retry=Retry(NoBackoff(), 0),
            protocol=2,
            dynamic_startup_nodes=False,
        )
        parsers = self._client.response_callbacks
        for name in [name for name in parsers if not name.startswith(("CLUSTER", "COMMAND"))]:
            del parsers[name]  # keep replies raw, except those that redis-py itself needs
        self._connection_limit = asyncio.Semaphore(MAX_CONNECTIONS)
        self._seed = dict(self._client.nodes_manager.startup_nodes)

    async def send(self, commands: Sequence[Command]) -> list[Any]:
        # To discover the cluster, redis-py would ask either the seed node or the nodes that it has
        # found. Either may be gone, so give it both.
        manager = self._client.nodes_manager
        manager.startup_nodes = self._seed | manager.nodes_cache
        async with self._connection_limit:
            pipeline = self._client.pipeline()
            for command in commands:
                pipeline.execute_command(*command)
            return await pipeline.execute(raise_on_error=False)

    async def info(self) -> list[bytes]:
        await self._client.initialize()
        return [await node.execute_command("INFO") for node in self._client.get_primaries()]

    async def close(self) -> None:
        await self._client.aclose()
