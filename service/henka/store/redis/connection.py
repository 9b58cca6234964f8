"""Runs Redis commands and scripts with a timeout, and turns their failures into `StoreError`."""

import asyncio
import hashlib
import re
import time
from collections import defaultdict
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing
from functools import cache
from importlib.resources import files
from typing import Any, TypeVar

from redis import exceptions
from redis.asyncio.connection import parse_url

from henka.store.protocol import StoreError, StoreUnavailableError, partition_number
from henka.store.redis.cluster import Cluster
from henka.store.redis.facts import Facts, facts_of
from henka.store.redis.links import Argument, Command, Link, Node

T = TypeVar("T")

TIMEOUT_SECONDS = 5
FAIL_FAST_SECONDS = 1  # once Redis is silent, calls fail at once this long, so no queue builds up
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
    folder = files(__package__) / "scripts"
    source = (folder / f"{name}.lua").read_bytes()
    source = source.replace(b"-- with journal.lua", (folder / "journal.lua").read_bytes())
    digest = hashlib.sha1(source, usedforsecurity=False).hexdigest()
    _SOURCES_BY_DIGEST[digest] = source
    return digest


class Connection:
    """A connection to one Redis or to a cluster, whose URL may list nodes separated by commas."""

    def __init__(self, url: str, wait_for_replica: bool) -> None:
        parts = _URL.fullmatch(url)
        self._url_of: Callable[[str], str] = lambda at: parts[1] + at + parts[3] if parts else url
        hosts = parts[2].split(",") if parts else [""]
        try:
            # An unescaped / ? or # in a password would make the text before it look like the host.
            if parts and "@" in parts[3]:
                raise ValueError
            self._seeds = {host: Node(self._url_of(host)) for host in hosts}
        except (TypeError, ValueError):
            # The library's message may quote the password.
            raise StoreError(
                "the Redis URL is malformed: use redis://:PASSWORD@HOST:PORT/DB, "
                "and percent-encode the password"
            ) from None
        self._link: Link = self._seeds[hosts[0]]
        self._wait_for_replica, self._fail_fast_until = wait_for_replica, 0.0
        self._last_answered_start = 0.0  # when the latest call that got its answer began
        self.address = ",".join(_address_of(self._url_of(host)) for host in hosts)
        # The workers that may write for each other. Channels, unlike keys, span all databases, and
        # a worker that waits for a replica must not pass a write to one that does not.
        database = parse_url(self._url_of(hosts[0])).get("db", 0)
        self.group = f"{database}:{'safe' if wait_for_replica else 'hasty'}"

    async def open(self) -> list[Facts]:
        """Connect to the first listed node that answers, and find out whether it is in a cluster.

        Return what each primary tells of itself.
        """
        for seed in self._seeds.values():
            await self.close()
            self._link = seed
            try:
                if (await self._with_timeout(facts_of(seed))).get("mode") == "cluster":
                    await seed.close()
                    self._link = Cluster(list(self._seeds), self._url_of)
                elif len(self._seeds) > 1:
                    raise StoreError("the Redis URL lists several hosts, but they are no cluster")
                primaries = await self._with_timeout(self._link.primaries())
                found = [await self._with_timeout(facts_of(node)) for node in primaries]
            except StoreUnavailableError as error:
                failure = error
            else:
                self._fail_fast_until = 0.0
                return found
        raise failure

    async def close(self) -> None:
        await self._link.close()

    def by_slot(self, names: Sequence[str]) -> list[list[int]]:
        """Group the positions of streams' names, so that one script may take each group."""
        if not isinstance(self._link, Cluster):
            return [list(range(len(names)))] if names else []
        groups = defaultdict(list)
        for i, name in enumerate(names):
            groups[partition_number(name)].append(i)
        return list(groups.values())

    async def call(self, *command: Argument, durable: bool = False) -> Any:
        return (await self.pipeline([command], durable))[0]

    async def pipeline(self, commands: Sequence[Command], durable: bool = False) -> list[Any]:
        """Send commands in one round trip, and return their replies.

        If Redis refuses a command, raise `StoreUnavailableError`. The others may still have run.
        Pass `durable` for a write that a user is told of, which must outlive a failover.
        """
        if (began := time.monotonic()) < self._fail_fast_until:
            raise _no_answer()
        if not commands:
            return []
        replicate = durable and self._wait_for_replica
        replies = await self._with_timeout(self._link.send(commands, replicate))
        self._last_answered_start = max(self._last_answered_start, began)
        if not (refused := [i for i, reply in enumerate(replies) if isinstance(reply, Exception)]):
            return replies
        if all(isinstance(replies[i], exceptions.NoScriptError) for i in refused):
            # EVAL runs the script and leaves it loaded.
            again = [
                ("EVAL", _SOURCES_BY_DIGEST[commands[i][1]], *commands[i][2:]) for i in refused
            ]
            for i, reply in zip(refused, await self.pipeline(again, durable), strict=True):
                replies[i] = reply
            return replies
        errors = (replies[i] for i in refused)
        raise _unavailable(next(e for e in errors if not isinstance(e, exceptions.NoScriptError)))

    async def subscribe(self, channels: Sequence[str]) -> AsyncGenerator[bytes]:
        """Subscribe to channels of one slot. Yield an empty message, and then theirs."""
        node = await self._with_timeout(self._link.primary_of(channels[0]))
        try:
            async with aclosing(node.subscribe(channels)) as messages:
                async for message in messages:
                    yield message
        except exceptions.NoPermissionError:
            raise StoreError("Redis denies its channels; add &henka:* to the ACL") from None
        except (exceptions.RedisError, OSError) as error:
            raise _unavailable(error) from None

    async def _with_timeout(self, work: Awaitable[T]) -> T:
        began = time.monotonic()
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                return await work
        except (TimeoutError, exceptions.TimeoutError) as error:
            _drop_tracebacks(error)
            if self._is_silent_since(began):
                self._fail_fast_until = time.monotonic() + FAIL_FAST_SECONDS
            raise _no_answer() from None
        except (exceptions.RedisError, OSError) as error:
            raise _unavailable(error) from None

    def _is_silent_since(self, moment: float) -> bool:
        """Tell a silent Redis from one dead connection, such as a failover leaves behind.

        Redis is not silent if it has answered a call from the latter half of the timeout. In a
        cluster, that answer may have come from another node, and proves nothing.
        """
        lately = moment + TIMEOUT_SECONDS / 2
        return isinstance(self._link, Cluster) or self._last_answered_start < lately


def _address_of(url: str) -> str:
    """Return the place that a URL names, without its credentials."""
    place = {"host": "localhost", "port": 6379, "db": 0, **parse_url(url)}
    return str(place.get("path") or "{host}:{port}/{db}".format_map(place))


def _drop_tracebacks(error: BaseException | None) -> None:
    """Break the cycles that a library's errors are in, or their frames would hold the commands."""
    while error:
        error.__traceback__, error = None, error.__cause__ or error.__context__


def _no_answer() -> StoreUnavailableError:
    return StoreUnavailableError("cannot use Redis: it gave no answer in time")


def _unavailable(error: Exception) -> StoreUnavailableError:
    _drop_tracebacks(error)
    broke = isinstance(error, exceptions.ConnectionError)
    return (LostReplyError if broke else StoreUnavailableError)(f"cannot use Redis: {error}")
