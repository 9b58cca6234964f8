import asyncio
import json

from henka import detect
from henka.delivery.feed import Feed
from henka.delivery.hub import RING, Hub
from henka.delivery.upkeep import PeriodicJob, upkeep
from henka.formats.alarms import encode_alarm
from henka.schema.names import Glob
from henka.store.protocol import ABSENT
from tests.series import steps
from tests.store.commits import checkpoint


async def test_a_subscriber_that_falls_out_of_the_ring_misses_nothing(store):
    hub, total = Hub(store, 0.03), 2 * RING + 500
    messages = hub.subscribe(Glob("*"), await Feed(store).locate("now"))
    await anext(messages)
    await hub.follow()
    (alarm,) = detect(steps(0, 9)).alarms
    ids = list(map(str, range(total)))
    events = [(each, encode_alarm(alarm.model_copy(update={"id": each}))) for each in ids]
    await store.commit(checkpoint("s", ABSENT, b"a", events=events))
    for _ in range(20):
        await hub.follow()
    async with asyncio.timeout(30):
        alarms = (json.loads(m)["alarm"]["id"] async for m in messages if "alarm" in m)
        received = [await anext(alarms) for _ in range(total)]
    assert received == ids


async def test_upkeep_stops_even_if_a_call_swallows_its_cancellation():
    entered, swallowed = asyncio.Event(), []

    async def follow():
        try:
            entered.set()
            await asyncio.Event().wait()
        except asyncio.CancelledError:
            if swallowed:
                raise
            swallowed.append(True)

    async with asyncio.timeout(10), upkeep([PeriodicJob("follow", follow, 0)]):
        await entered.wait()
    assert swallowed
