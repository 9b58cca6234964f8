"""The path from decoder to streams in one process, on a real store and a clock that tests move."""

import json
import time

from henka.collectors import remote_write
from henka.delivery.roll_call import RollCall
from henka.series.receiver import Receiver
from henka.series.rules import Rules
from henka.store.protocol import ALL_ROWS
from henka.streams.catalogue import all_heads
from henka.streams.codec import read_head
from henka.streams.retained import Retained
from tests.remote_write import body_of
from tests.store.workers import Worker, published


class Bench:
    def __init__(self, store):
        self.store, self.now, self.reports = store, float(int(time.time())), []
        self.restart()

    def restart(self, **rules):
        """Forget everything that is not in the store."""
        self.worker, rules = Worker(self.store), Rules(**rules)
        self.receiver = Receiver(rules, self.store, self.worker, 2**24, (), self.reports.append)
        self.roll_call = RollCall(self.store, self.worker, self.receiver, ())

    async def write(self, *series, metadata=(), **options):
        decoded = remote_write.scanned(body_of(series, metadata), is_v2=False).decoded()
        return await self.receiver.receive(decoded, remote_write.describe_v1, **options)

    async def wait(self, seconds):
        for _ in range(seconds // 2):
            self.now += 2
            await self.roll_call.take()

    async def streams(self, prefix=""):
        return {head.name: read_head(head) async for head in all_heads(self.store, prefix)}

    async def rows(self, prefix):
        """The seconds and values of the one stream whose name begins so."""
        (name,) = await self.streams(prefix)
        rows = Retained.of(await self.store.retained(name, 0, ALL_ROWS)).rows
        return list(zip((rows["time"] / 1e6).tolist(), rows["value"].tolist(), strict=True))

    async def is_counter(self, prefix):
        ((config, _),) = (await self.streams(prefix)).values()
        return config.parsed().counter

    async def alarms(self):
        return list({each["id"]: each for each in await published(self.store)}.values())

    def skipped(self, reason):
        return sum(each.skipped[reason] for each in self.reports)


def same(found, wanted):
    """Compare rows, in which NaN equals NaN."""
    return json.dumps(found) == json.dumps(wanted)
