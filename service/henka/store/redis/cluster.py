"""Sends each command to the primary of its key's slot in a Redis Cluster.

redis-py's cluster client will not do: it follows a redirection on a connection of its own choice,
and WAIT must be sent on the connection that wrote.
"""

import asyncio
import random
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from redis.crc import key_slot
from redis.exceptions import AskError, ClusterDownError, MovedError, RedisError

from henka.store.protocol import StoreUnavailableError
from henka.store.redis.links import Command, Node, key_of

MAX_REDIRECTIONS = 3
DISCOVERY_TIMEOUT_SECONDS = 1  # for each node that is asked


class Cluster:
    """A link that follows slots as they move, and finds new primaries after a failure.

    A node's address is HOST:PORT, and `url_of` turns one into a URL with the credentials.
    """

    def __init__(self, seeds: Sequence[str], url_of: Callable[[str], str]) -> None:
        self._seeds, self._url_of = set(seeds), url_of
        self._members: set[str] = set()  # primaries and replicas, as last discovered
        self._nodes: dict[str, Node] = {}
        self._first_slots: list[int] = []  # of each range of slots, in order
        self._owners: list[str] = []  # of each range
        self._is_outdated, self._discovering = True, asyncio.Lock()

    async def send(self, commands: Sequence[Command], replicate: bool = False) -> list[Any]:
        await self._discover_if_outdated()
        replies: list[Any] = [None] * len(commands)
        targets = {i: self._owner_of(key_of(command)) for i, command in enumerate(commands)}
        for _ in range(1 + MAX_REDIRECTIONS):
            places = defaultdict(list)
            for i, address in targets.items():
                places[address].append(i)
            sends = [self._send_to(*each, commands, replies, replicate) for each in places.items()]
            for failure in filter(None, await asyncio.gather(*sends, return_exceptions=True)):
                raise failure
            targets = {
                i: _address(replies[i].host, replies[i].port, asked)
                for i, asked in targets.items()
                if isinstance(replies[i], AskError)  # MovedError is one too
            }
            if not targets:
                break
        return replies

    async def primaries(self) -> Sequence[Node]:
        await self._discover_if_outdated()
        return list(map(self._node, set(self._owners)))

    async def primary_of(self, key: str) -> Node:
        await self._discover_if_outdated()
        return self._node(self._owner_of(key))

    async def close(self) -> None:
        for node in self._nodes.values():
            await node.close()

    async def _send_to(
        self,
        address: str,
        places: list[int],
        commands: Sequence[Command],
        replies: list[Any],
        replicate: bool,
    ) -> None:
        """Send the commands at `places` to one node, and put its answers in `replies`."""
        sent: list[Command] = []
        positions = []
        for i in places:
            if type(replies[i]) is AskError:  # its slot is on its way to this node
                sent.append(("ASKING",))
            positions.append(len(sent))
            sent.append(commands[i])
        try:
            answers = await self._node(address).send(sent, replicate)
        except BaseException:
            self._is_outdated = True
            raise
        for i, position in zip(places, positions, strict=True):
            replies[i] = answers[position]
            self._is_outdated |= isinstance(replies[i], MovedError | ClusterDownError)

    def _owner_of(self, key: str) -> str:
        return self._owners[bisect_right(self._first_slots, key_slot(key.encode())) - 1]

    def _node(self, address: str) -> Node:
        if address not in self._nodes:
            self._nodes[address] = Node(self._url_of(address))
        return self._nodes[address]

    async def _discover_if_outdated(self) -> None:
        """Ask the known nodes for the slots' owners, in random order, until one answers."""
        async with self._discovering:
            if not self._is_outdated:
                return
            known = list(self._seeds | self._members)
            for address in random.sample(known, len(known)):
                try:
                    async with asyncio.timeout(DISCOVERY_TIMEOUT_SECONDS):
                        (reply,) = await self._node(address).send([("CLUSTER", "SLOTS")])
                except (RedisError, OSError) as error:
                    reply = error
                if reply and isinstance(reply, list):
                    self._adopt(sorted(reply, key=lambda each: each[0]), address)
                    return
            raise StoreUnavailableError(f"cannot find the Redis Cluster's slots: {reply!r}")

    def _adopt(self, ranges: list[Any], asked: str) -> None:
        """Take a reply to CLUSTER SLOTS: each range's bounds, its primary and its replicas."""
        nodes = [
            [_address((host or b"").decode(), port, asked) for host, port, *_ in each[2:]]
            for each in ranges
        ]
        self._first_slots, self._owners = [each[0] for each in ranges], [each[0] for each in nodes]
        self._members, self._is_outdated = set().union(*nodes), False


def _address(host: str, port: int, asked: str) -> str:
    """Join a host and a port that the node at `asked` gave. An empty host is that node's own."""
    host = f"[{host}]" if ":" in host else host or asked.rpartition(":")[0] or asked
    return f"{host}:{port}"
