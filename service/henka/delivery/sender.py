"""Posts to one endpoint: at its pace, over one connection, and again until it has an answer."""

import asyncio
import logging
import random
import re
import time
from collections.abc import Callable
from contextlib import suppress
from email.utils import parsedate_to_datetime
from itertools import count

import httpx2

from henka.delivery.endpoints import Endpoint

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 15
FIRST_BACKOFF_SECONDS, MAX_BACKOFF_SECONDS, MAX_RETRY_AFTER_SECONDS = 0.5, 60.0, 3600.0
MAX_ANSWER_BYTES = 2**16  # a longer answer is not read to its end, which costs the connection
SECONDS_APART = {"slack": 1.0, "pagerduty": 0.5}
# These blame the credential, the address or the moment. Any other 4xx blames the event.
RETRIED_STATUSES = (401, 402, 403, 404, 405, 407, 408, 421, 423, 425, 429)
_BLAMES_CREDENTIAL = re.compile(rb"(?i)routing.key|invalid.token")  # in PagerDuty's or Slack's 400


class Sender:
    def __init__(self, endpoint: Endpoint, http: httpx2.AsyncClient) -> None:
        self._endpoint, self._http, self._free_at = endpoint, http, 0.0

    async def post(self, identity: str, body: Callable[[], bytes], may_fail: bool) -> int | None:
        """Post a body, which is made anew for each attempt, until it gets a 2xx.

        If it `may_fail`, return the status of an answer that refuses it for good. A 410 stops the
        webhook until a restart. The URL is never logged, since Slack's is a secret.
        """
        name = self._endpoint.name
        for attempt in count(1):
            pause = min(FIRST_BACKOFF_SECONDS * 2 ** min(attempt - 1, 9), MAX_BACKOFF_SECONDS)
            pause *= random.uniform(0.5, 1)
            try:
                status, retry_after, answer = await self._attempt(identity, body)
            except (httpx2.HTTPError, TimeoutError) as error:
                cause = type(error).__name__
            else:
                if httpx2.codes.is_success(status):
                    return None
                if status == 410:
                    log.warning("Webhook %s is gone (410), and rests until a restart", name)
                    await asyncio.Event().wait()
                is_final = httpx2.codes.is_client_error(status) and status not in RETRIED_STATUSES
                if may_fail and is_final and not _BLAMES_CREDENTIAL.search(answer):
                    return status
                cause, pause = f"status {status}", max(pause, seconds_to_wait(retry_after))
            if attempt.bit_count() == 1:  # log only attempts 1, 2, 4, 8 and so on
                log.warning("Webhook %s failed, attempt %d: %s", name, attempt, cause)
            await asyncio.sleep(pause)
        raise AssertionError("count() has no end")

    async def _attempt(self, identity: str, body: Callable[[], bytes]) -> tuple[int, str, bytes]:
        """Post once. Return the status, the header Retry-After, and the start of the answer."""
        while (pause := self._free_at - time.monotonic()) > 0:  # noqa: ASYNC110
            await asyncio.sleep(pause)  # which under uvloop may end a millisecond early
        endpoint, content, answer = self._endpoint, body(), b""
        headers = endpoint.headers(identity, content)
        request = self._http.stream("POST", endpoint.address, content=content, headers=headers)
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS), request as response:
                with suppress(httpx2.HTTPError, TimeoutError):  # the status is what counts
                    async with asyncio.timeout(1):
                        async for part in response.aiter_raw():
                            if len(answer := answer + part) > MAX_ANSWER_BYTES:
                                break
                return response.status_code, response.headers.get("retry-after", ""), answer
        finally:
            self._free_at = time.monotonic() + SECONDS_APART.get(endpoint.format, 0.0)


def seconds_to_wait(retry_after: str) -> float:
    """Read the header Retry-After, which gives seconds or a date. Anything else counts as 0."""
    seconds = 0.0
    with suppress(ValueError, OverflowError):
        is_number = retry_after.isdecimal()
        seconds = (
            float(retry_after)
            if is_number
            else parsedate_to_datetime(retry_after).timestamp() - time.time()
        )
    return min(max(seconds, 0.0), MAX_RETRY_AFTER_SECONDS)
