"""Requests that are safe to repeat, repeated while the server is away."""

import time
from typing import Any

import httpx2

RETRY_SECONDS = 15.0
TIMEOUT_SECONDS = 60.0
_PASSING = (502, 503, 504)


class ServerError(Exception):
    """The server refused, with this status, or could not be reached."""

    def __init__(self, reason: str, status: int | None = None) -> None:
        super().__init__(reason)
        self.status = status


class Api:
    def __init__(self, http: httpx2.Client) -> None:
        self._http = http
        self._patience = 0.0  # a server that never answered is more likely a wrong address

    def request(self, method: str, path: str, **options: Any) -> Any:
        deadline, pause = time.monotonic() + self._patience, 0.1
        while True:
            try:
                return self._once(method, path, **options)
            except ServerError as error:
                if error.status not in (None, *_PASSING) or time.monotonic() > deadline:
                    raise
            time.sleep(pause)
            pause = min(2 * pause, 2.0)

    def _once(self, method: str, path: str, **options: Any) -> Any:
        try:
            response = self._http.request(method, path, timeout=TIMEOUT_SECONDS, **options)
        except httpx2.TransportError as error:
            address = self._http.base_url.netloc.decode()
            raise ServerError(f"cannot reach {address}: {error}. Is henka serve running?") from None
        self._patience = RETRY_SECONDS
        status, media_type = response.status_code, response.headers.get("content-type")
        if media_type == "application/problem+json":
            raise ServerError(response.json()["detail"], status)
        if not response.is_success or media_type != "application/json":
            raise ServerError(f"the answer ({status}) is not Henka's; check the URL", status)
        return response.json()
