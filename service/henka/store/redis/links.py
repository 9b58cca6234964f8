"""Sends commands to one Redis server, and can wait until a replica has their effects."""

import asyncio
import math
import time
from collections.abc import AsyncGenerator, Sequence
from typing import Any, Protocol

import hiredis
from redis.asyncio import Connection, ConnectionPool
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import AskError, ReadOnlyError, ResponseError

from henka.store.protocol import StoreUnavailableError

Argument = bytes | str | int
Command = tuple[Argument, ...]

MAX_CONNECTIONS = 32
REPLICA_TIMEOUT_MS = 2000
# If ROLE is denied: how long to look for a replica, and for how long a silent one is still awaited.
REPLICA_PROBE_MS, REPLICA_MEMORY_SECONDS = 250, 60


class Link(Protocol):
    """A transport to Redis. Replies are raw RESP2 values: bytes, integers, None and lists."""

    async def send(self, commands: Sequence[Command], replicate: bool = False) -> list[Any]:
        """Send commands in one round trip. A refused command has an exception as its reply.

        No command that may have run is ever sent again. With `replicate`, return only once a
        replica has all that its primary has written so far, if that primary has replicas.
        """

    async def primaries(self) -> Sequence["Node"]: ...

    async def primary_of(self, key: str) -> "Node": ...

    async def close(self) -> None: ...


class Node:
    """A link to a single Redis server.

    It uses redis-py's connections directly, which costs a fifth as much as redis-py's pipeline.
    """

    def __init__(self, url: str) -> None:
        self._pool = ConnectionPool.from_url(
            url, socket_timeout=None, retry=Retry(NoBackoff(), 0), protocol=2
        )
        # This does not connect, but it does refuse an unknown parameter in the URL.
        self._pool.make_connection()  # type: ignore[no-untyped-call]
        self._connection_limit = asyncio.Semaphore(MAX_CONNECTIONS)
        self._confirmed = self._probed = -math.inf  # when a replica last answered, and was sought

    async def send(self, commands: Sequence[Command], replicate: bool = False) -> list[Any]:
        async with self._connection_limit:
            connection = await self._pool.get_connection()  # type: ignore[no-untyped-call]
            try:
                if not replicate:
                    return await _exchange(connection, commands)
                *replies, role = await _exchange(connection, [*commands, ("ROLE",)])
                if await self._has_replicas(connection, role):
                    await _wait_for_replica(connection, key_of(commands[-1]), replies[-1])
                    self._confirmed = time.monotonic()
                return replies
            finally:
                await self._pool.release(connection)

    async def primaries(self) -> Sequence["Node"]:
        return [self]

    async def primary_of(self, key: str) -> "Node":
        return self

    async def subscribe(self, channels: Sequence[str]) -> AsyncGenerator[bytes]:
        """Do the work of `Connection.subscribe`, on a connection of its own."""
        connection = self._pool.make_connection()  # type: ignore[no-untyped-call]
        try:
            await connection.send_command("SSUBSCRIBE", *channels)
            while (reply := await connection.read_response())[0] != b"sunsubscribe":
                if reply[0] == b"smessage" or reply[2] == len(channels):
                    yield reply[2] if reply[0] == b"smessage" else b""
        finally:
            await connection.disconnect(nowait=True)
        raise StoreUnavailableError("a slot of the Redis Cluster has moved")

    async def close(self) -> None:
        await self._pool.disconnect()

    async def _has_replicas(self, connection: Connection, role: Any) -> bool:
        """Read a reply to ROLE. If that is denied, go by whether a replica has answered lately."""
        if not isinstance(role, Exception):
            return _lists_replicas(role)
        if (now := time.monotonic()) > max(self._confirmed, self._probed) + REPLICA_MEMORY_SECONDS:
            self._probed = now
            (count,) = await _exchange(connection, [("WAIT", 1, REPLICA_PROBE_MS)])
            self._confirmed = now if isinstance(count, int) and count else self._confirmed
        return now <= self._confirmed + REPLICA_MEMORY_SECONDS


def key_of(command: Command) -> str:
    """Return a command's first key."""
    return str(command[{"EVAL": 3, "EVALSHA": 3, "XREAD": -2}.get(str(command[0]), 1)])


def _lists_replicas(role: list[Any]) -> bool:
    return bool(role[0] == b"master" and role[2])


async def _wait_for_replica(connection: Connection, key: str, reply: Any) -> None:
    """Wait until a replica has caught up, or the last has gone. Raise if neither happens.

    WAIT covers only the writes up to this connection's last. So a key beside `key` is written
    first, for a retry that wrote nothing since its first attempt had. `reply` is that key's last.
    """
    write = "SET", key[: key.index("}") + 1] + ":wait", "", "PX", REPLICA_TIMEOUT_MS
    commands = [write, ("WAIT", 1, REPLICA_TIMEOUT_MS), ("ROLE",)]
    written, count, role = await _exchange(connection, commands)
    if isinstance(written, AskError) and not isinstance(reply, AskError):
        raise StoreUnavailableError("a slot of the Redis Cluster is moving")
    if isinstance(count, Exception):
        raise StoreUnavailableError(f"cannot wait for a Redis replica: {count}")
    if not count and (isinstance(role, Exception) or _lists_replicas(role)):
        raise StoreUnavailableError(
            f"no Redis replica confirmed the write within {REPLICA_TIMEOUT_MS // 1000} seconds"
        )


async def _exchange(connection: Connection, commands: Sequence[Command]) -> list[Any]:
    """Send commands and read their replies, with an exception for each that Redis refused.

    On any other failure, redis-py closes the connection itself.
    """
    packed = b"".join(map(hiredis.pack_command, commands))  # type: ignore[arg-type]
    await connection.send_packed_command(packed, check_health=False)
    replies, demoted = [], False
    for _ in commands:
        try:
            replies.append(await connection.read_response())
        except ResponseError as error:
            replies.append(error.with_traceback(None))  # which would keep `packed` in a cycle
            demoted |= isinstance(error, ReadOnlyError) or "readonly replica" in str(error)
    if demoted:  # reconnect next time, since the address may now lead to the new primary
        await connection.disconnect(nowait=True)
    return replies
