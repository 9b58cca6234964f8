"""Sends each change to the worker that owns its stream's partition, so that only that one holds it.

An owner is only ever a cache. While workers disagree on who it is, or cannot reach each other, any
of them may write to any stream, and the stream's token decides.
"""

import asyncio
import logging
import math
from collections.abc import Awaitable, Callable, Iterable, Sequence
from hashlib import blake2b
from itertools import product
from typing import Any

import numpy as np

from henka.ingest.appends import FAILED, NOT_TAKEN, Appends
from henka.ingest.bulk import REFUSALS, Counts, Outcome, PartlyAppendedError
from henka.ingest.intake import Intake
from henka.ingest.receipts import Receipt
from henka.ingest.sharing.peers import GoneError, Peers, TooLargeError, identity_of
from henka.ingest.writer import Writer
from henka.store.protocol import PARTITIONS, Messenger, partition_number

log = logging.getLogger(__name__)

HERE = ""  # in place of this worker's address
CALL_INTAKES = 64  # in one call, which bounds the size of its reply
SETTLING_SECONDS = 3.0  # for which a worker keeps streams that it has lost, in case they come back


def assign(identities: Sequence[str]) -> list[str]:
    """Give each partition to a worker, by rendezvous hashing with equal shares.

    Every worker gets the same result, and few partitions move when one comes or goes.
    """
    room = dict.fromkeys(identities, math.ceil(PARTITIONS / len(identities)))
    owners: dict[int, str] = {}
    pairs = product(range(PARTITIONS), identities)
    for partition, identity in sorted(
        pairs, key=lambda pair: blake2b(repr(pair).encode()).digest()
    ):
        if partition not in owners and room[identity]:
            owners[partition], room[identity] = identity, room[identity] - 1
    return [owners[partition] for partition in range(PARTITIONS)]


class Owners:
    """Changes streams through their owners. `bulk.Writes` describes the methods."""

    def __init__(self, writer: Writer, messenger: Messenger) -> None:
        self._writer, self._owners = writer, [HERE] * PARTITIONS  # addresses, by partition
        self.peers = Peers(messenger, self._answer, self._reassign)
        self._settling: asyncio.TimerHandle | None = None
        writer.cache.keeps = lambda name: self._owner_of(name) == HERE

    async def apply(self, intake: Intake) -> Receipt:
        while (owner := self._owner_of(intake.name)) != HERE:
            try:
                receipt: Receipt = await self.peers.call(owner, intake)
            except GoneError:
                continue
            except TooLargeError:
                break
            return receipt
        return await self._writer.apply(intake)

    async def append(self, appends: Appends) -> Counts:
        if not self.peers.others:
            return await self._writer.append(appends)
        counts = np.full(len(appends.names), FAILED)
        partitions = np.fromiter(map(partition_number, appends.names), np.int64, len(counts))
        owners = np.array(self._owners, object)[partitions]

        async def append_at(owner: str) -> None:
            part = appends.only(chosen := owners == owner)
            if owner == HERE:
                counts[chosen] = await self._writer.append(part)
            else:
                try:
                    counts[chosen] = await self.peers.call(owner, part)
                except (GoneError, TooLargeError):
                    counts[chosen] = NOT_TAKEN  # which leaves them to their intakes

        try:
            await _all_of(append_at, set(owners))
        except Exception as error:
            raise PartlyAppendedError(counts, error) from None
        return counts

    async def apply_all(self, intakes: Sequence[Intake]) -> list[Outcome]:
        if not self.peers.others:
            return await self._writer.apply_all(intakes)
        owners = [self._owner_of(each.name) for each in intakes]
        outcomes: dict[int, Outcome] = {}

        async def apply_at(owner: str) -> None:
            places = [i for i, each in enumerate(owners) if each == owner]
            step = len(places) if owner == HERE else CALL_INTAKES
            for part in (places[start : start + step] for start in range(0, len(places), step)):
                found = await self._apply_at(owner, [intakes[i] for i in part])
                outcomes.update(zip(part, found, strict=True))

        await _all_of(apply_at, set(owners))
        return [outcomes[i] for i in range(len(intakes))]

    async def _apply_at(self, owner: str, intakes: list[Intake]) -> list[Outcome]:
        if owner == HERE:
            return await self._writer.apply_all(intakes)
        try:
            outcomes: list[Outcome] = await self.peers.call(owner, intakes)
        except GoneError:
            return await self.apply_all(intakes)
        except TooLargeError:
            return await self._writer.apply_all(intakes)
        except REFUSALS as error:
            return [error] * len(intakes)
        return outcomes

    async def _answer(self, request: Intake | Appends | list[Intake]) -> Any:
        """Carry out another worker's request here, whoever the owner now is."""
        try:
            if isinstance(request, Appends):
                return (await self._writer.append(request)).tolist()
            if isinstance(request, Intake):
                return await self._writer.apply(request)
            return list(map(_sendable, await self._writer.apply_all(request)))
        except Exception as error:
            if not isinstance(error, REFUSALS):
                log.exception("Cannot write for another worker")
            return _sendable(error)

    def _owner_of(self, name: str) -> str:
        return self._owners[partition_number(name)]

    def _reassign(self) -> None:
        addresses = {identity_of(each): each for each in self.peers.others}
        addresses[self.peers.identity] = HERE
        self._owners = [addresses[each] for each in assign(list(addresses))]
        if self._settling:
            self._settling.cancel()
        prune = self._writer.cache.prune
        self._settling = asyncio.get_running_loop().call_later(SETTLING_SECONDS, prune)


def _sendable(outcome: Outcome) -> Outcome:
    """Replace a fault, which may be of any type, by one that a message can hold."""
    is_known = isinstance(outcome, (Receipt, *REFUSALS))
    return outcome if is_known else RuntimeError("another worker has a fault; see its log")


async def _all_of(work: Callable[[str], Awaitable[None]], owners: Iterable[str]) -> None:
    """Work with all owners at once, this worker last. Raise the first error once all have ended."""
    works = map(work, sorted(owners, reverse=True))
    for error in filter(None, await asyncio.gather(*works, return_exceptions=True)):
        raise error
