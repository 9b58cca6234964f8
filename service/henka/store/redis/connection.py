"""Runs Redis commands and scripts with a timeout, and turns their failures into `StoreError`."""

import asyncio
import hashlib
import re
import time
from collections.abc import Awaitable, Sequence
from functools import cache
from importlib.resources import files
from typing import Any, TypeVar

from redis import exceptions

from henka.store.protocol import StoreError, StoreUnavailableError
from henka.store.redis.links import Argument, Cluster, Command, Link, Standalone

T = TypeVar("T")

TIMEOUT_SECONDS = 5
FAIL_FAST_SECONDS = 1  # after a timeout, calls fail at once for this long, so no queue builds up
_SOURCES_BY_DIGEST: dict[Argument, bytes] = {}
_URL = re.compile(r"(rediss?://(?:[^/?#]*@)?)([^/?#]*)(.*)", re.DOTALL)


class LostReplyError(StoreUnavailableError):
    """The connection broke, so a command may or may not have run. An immediate retry may work."""


def script(name: str, keys: Sequence[str], *args: Argument) -> Command:
    """Build the command that runs `scripts/NAME.lua`."""
    return ("EVALSHA", _digest(name), len(keys), *keys, *args)


@cache
def _digest(name: str) -> str:
    """Return a script's SHA-1, and remember its source in case Redis has not loaded it."""
    source = (files(__package__) / "scripts" / f"{name}.lua").read_bytes()
    digest = hashlib.sha1(source, usedforsecurity=False).hexdigest()
    _SOURCES_BY_DIGEST[digest] = source
    return digest


class Connection:
    """A connection to one Redis or to a cluster, whose URL may list nodes separated by commas."""

    def __init__(self, url: str) -> None:
        parts = _URL.fullmatch(url)
        urls = [parts[1] + host + parts[3] for host in parts[2].split(",")] if parts else [url]
        try:
            # An unescaped / ? or # in a password would make the text before it look like the host.
            if parts and "@" in parts[3]:
                raise ValueError
            self._seeds = {each: Standalone(each) for each in urls}
        except (TypeError, ValueError):
            # The library's message may quote the password.
            raise StoreError(
                "the Redis URL is malformed: use redis://:PASSWORD@HOST:PORT/DB, "
                "and percent-encode the password"
            ) from None
        self._link: Link = self._seeds[urls[0]]
        self._fail_fast_until = 0.0
        self.address = ",".join(seed.address for seed in self._seeds.values())

    async def open(self) -> list[dict[str, str]]:
        """Connect to the first listed node that answers, and find out whether it is in a cluster.

        Return each primary's INFO.
        """
        for url, seed in self._seeds.items():
            await self.close()
            self._link = seed
            try:
                if (await self._info())[0].get("cluster_enabled") == "1":
                    await seed.close()
                    self._link = Cluster(url)
                elif len(self._seeds) > 1:
                    raise StoreError("the Redis URL lists several hosts, but they are no cluster")
                return await self._info()
            except StoreUnavailableError as error:
                failure = error
            except (exceptions.RedisClusterException, TypeError):
                raise StoreError("a Redis Cluster's URL takes no database but 0") from None
        raise failure

    async def close(self) -> None:
        await self._link.close()

    async def call(self, *command: Argument) -> Any:
        return (await self.pipeline([command]))[0]

    async def pipeline(self, commands: Sequence[Command]) -> list[Any]:
        """Send commands in one round trip, and return their replies.

        If Redis refuses a command, raise `StoreUnavailableError`. The others may still have run.
        """
        if time.monotonic() < self._fail_fast_until:
            raise _no_answer()
        replies = await self._with_timeout(self._link.send(commands))
        if not (refused := [i for i, reply in enumerate(replies) if isinstance(reply, Exception)]):
            return replies
        if all(isinstance(replies[i], exceptions.NoScriptError) for i in refused):
            # EVAL runs the script and leaves it loaded.
            again = [
                ("EVAL", _SOURCES_BY_DIGEST[commands[i][1]], *commands[i][2:]) for i in refused
            ]
            for i, reply in zip(refused, await self.pipeline(again), strict=True):
                replies[i] = reply
            return replies
        errors = (replies[i] for i in refused)
        raise _unavailable(next(e for e in errors if not isinstance(e, exceptions.NoScriptError)))

    async def _info(self) -> list[dict[str, str]]:
        """Fetch each primary's INFO, and parse it into fields."""
        found = []
        for reply in await self._with_timeout(self._link.info()):
            if isinstance(reply, Exception):
                raise _unavailable(reply)
            lines = reply.decode().splitlines()
            found.append(dict(line.split(":", 1) for line in lines if ":" in line))
        self._fail_fast_until = 0.0
        return found

    async def _with_timeout(self, work: Awaitable[T]) -> T:
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                return await work
        except (TimeoutError, exceptions.TimeoutError):
            self._fail_fast_until = time.monotonic() + FAIL_FAST_SECONDS
            raise _no_answer() from None
        except (exceptions.RedisError, exceptions.RedisClusterException, OSError) as error:
            raise _unavailable(error) from error


def _no_answer() -> StoreUnavailableError:
    return StoreUnavailableError("cannot use Redis: it gave no answer in time")


def _unavailable(error: Exception) -> StoreUnavailableError:
    broke = isinstance(error, exceptions.ConnectionError)
    return (LostReplyError if broke else StoreUnavailableError)(f"cannot use Redis: {error}")
