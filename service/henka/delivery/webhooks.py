"""Sends the feed to a webhook, in order and at least once.

Every worker tries to take each webhook's lease, and the one that holds it sends. The stored cursor
passes an alarm only after a 2xx, so a worker that takes over resends whatever is not known to have
arrived.
"""

import asyncio
import logging
import random
import secrets
import time
from contextlib import suppress
from itertools import count

import httpx2
from pydantic import TypeAdapter

from henka.delivery.endpoints import Endpoint
from henka.delivery.feed import Feed
from henka.delivery.hub import Hub
from henka.delivery.messages import Cursor, link_to
from henka.delivery.upkeep import stop
from henka.schema.messages import AlarmMessage, Notice
from henka.schema.names import Glob
from henka.store.protocol import Store, StoreError

log = logging.getLogger(__name__)

LEASE_SECONDS = 6.0
RENEW_SECONDS = 2.0
TIMEOUT_SECONDS = 15
FIRST_BACKOFF_SECONDS, MAX_BACKOFF_SECONDS = 0.5, 60.0
_MESSAGE: TypeAdapter[AlarmMessage | Notice] = TypeAdapter(AlarmMessage | Notice)


class Webhook:
    def __init__(self, endpoint: Endpoint, store: Store, hub: Hub, public_url: str) -> None:
        self.name = endpoint.name
        self._endpoint, self._store, self._hub, self._public_url = endpoint, store, hub, public_url
        self._key, self._token = f"webhook {endpoint.name}", secrets.token_bytes(16)

    async def register(self) -> None:
        """Store a cursor for a new webhook, so that it gets the alarms raised from now on."""
        now = await Feed(self._store).locate("now")
        await self._store.set_bookmark(self._key, str(now), only_new=True)

    async def lag_seconds(self) -> float:
        """Return the age of the oldest event past the webhook's cursor, or 0 if there is none."""
        cursor = await self._cursor()
        page = await self._store.read_feed(cursor.position, 1)
        return max(time.time() - page.entries[0].position / 1e6, 0.0) if page.entries else 0.0

    async def serve(self) -> None:
        """Try to take the lease, and send while this worker holds it. Call it in a loop."""
        if not await self._renew():
            return
        sending = asyncio.create_task(self._send_all())
        try:
            while not (await asyncio.wait([sending], timeout=RENEW_SECONDS))[0]:
                if not await self._renew():
                    return
            sending.result()
        except asyncio.CancelledError:
            await stop([sending])
            with suppress(StoreError):  # release the lease, so that another need not wait
                await self._store.lease(self._key, self._token, 0.001)
            raise
        finally:
            await stop([sending])

    async def _renew(self) -> bool:
        return await self._store.lease(self._key, self._token, LEASE_SECONDS)

    async def _cursor(self) -> Cursor:
        if text := (await self._store.bookmarks()).get(self._key):
            return Cursor.parse(text)
        return await Feed(self._store).locate("oldest")  # the store was emptied since `register`

    async def _send_all(self) -> None:
        stored = str(start := await self._cursor())
        async with httpx2.AsyncClient(timeout=None) as http:
            async for text in self._hub.subscribe(Glob(self._endpoint.streams), start):
                message = _MESSAGE.validate_json(text)
                if isinstance(message, AlarmMessage) and self._endpoint.wants(message.alarm):
                    await self._deliver(http, message)
                elif message.type == "gap":
                    log.warning("Webhook %s may have missed alarms that expired", self.name)
                if message.cursor != stored:
                    await self._store.set_bookmark(self._key, stored := message.cursor)

    async def _deliver(self, http: httpx2.AsyncClient, message: AlarmMessage) -> None:
        """Post one message, and retry with exponential backoff until it gets a 2xx.

        A 410 stops the webhook until a restart. The URL is never logged, since Slack's is a secret.
        """
        endpoint, alarm = self._endpoint, message.alarm
        link = link_to(self._public_url, alarm.id)
        body = endpoint.body(alarm, link, Cursor.parse(message.cursor).position)
        for attempt in count(1):
            pause = min(FIRST_BACKOFF_SECONDS * 2 ** min(attempt - 1, 9), MAX_BACKOFF_SECONDS)
            pause *= random.uniform(0.5, 1)
            request = http.stream(
                "POST", endpoint.url, content=body, headers=endpoint.headers(alarm, body)
            )
            try:
                async with asyncio.timeout(TIMEOUT_SECONDS), request as response:
                    status, retry_after = (
                        response.status_code,
                        response.headers.get("retry-after", ""),
                    )
            except (httpx2.HTTPError, TimeoutError) as error:
                cause = type(error).__name__
            else:
                if response.is_success:
                    return
                if status == 410:
                    log.warning("Webhook %s is gone (410), and rests until a restart", self.name)
                    await asyncio.Event().wait()
                cause = f"status {status}"
                pause = max(pause, min(float(retry_after), 3600) if retry_after.isdecimal() else 0)
            if attempt.bit_count() == 1:  # log only attempts 1, 2, 4, 8 and so on
                log.warning("Webhook %s failed, attempt %d: %s", self.name, attempt, cause)
            await asyncio.sleep(pause)
