"""Keeps what the metrics list of the feed, so that a scrape reads only what is new."""

import asyncio
import time
from collections.abc import Sequence

from henka.delivery.feed import PAGE_ENTRIES
from henka.delivery.messages import live_alarm_in
from henka.schema.alarms import NOTABLE, Alarm, first_reaches
from henka.store.protocol import Entry, Store
from henka.turns import in_turns

# A change is a single moment, but a Prometheus alert that ended at once would page nobody.
RECENT_SECONDS = 900


class RecentAlarms:
    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, asyncio.Lock()
        self._epoch, self._position = "", 0
        self._alarms: dict[str, tuple[float, Alarm]] = {}

    async def live(self) -> list[tuple[float, Alarm]]:
        """List the alarms of the last 15 minutes, except backfilled ones.

        Each is as it was when it became notable, or else as first raised, so that later revisions
        do not change it. It comes with the Unix time of that event, and the oldest is first.
        """
        async with self._lock:
            start = time.time() - RECENT_SECONDS
            self._alarms = {key: each for key, each in self._alarms.items() if each[0] > start}
            while True:
                after = max(self._position, int(start * 1e6))
                page = await self._store.read_feed(after, PAGE_ENTRIES)
                if page.epoch != self._epoch or page.newest < self._position:
                    self._epoch, self._position, self._alarms = page.epoch, 0, {}
                    continue
                await self._take(page.entries)
                if page.is_last:
                    return sorted(self._alarms.values(), key=lambda each: each[0])

    async def _take(self, entries: Sequence[Entry]) -> None:
        async for entry in in_turns(entries):
            self._position, event = entry.position, entry.event
            alarm = live_alarm_in(event)
            if alarm and (not alarm.revision or first_reaches(alarm, NOTABLE)):
                self._alarms[alarm.id] = entry.position / 1e6, alarm
