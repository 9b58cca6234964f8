"""Requests and their retries, written without I/O so that both clients can share them.

An operation is a generator of type `Steps`. It yields either a request, and is then sent the
response or the transport's error, or a number of seconds to wait.
"""

import os
import random
import time
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, TypeVar

import httpx2

from henka.client.errors import ServerError, UnavailableError, refusal

T = TypeVar("T")
Steps = Generator[httpx2.Request | float, httpx2.Response | httpx2.RequestError | None, T]

DEFAULT_URL = "http://127.0.0.1:8000"
TIMEOUT_SECONDS = 60.0
MAX_BACKOFF_SECONDS = 2.0
TRANSIENT_STATUSES = (408, 502, 503, 504)  # those that are worth a retry


@dataclass(frozen=True)
class Reply:
    body: Any
    repeated: bool  # whether an earlier attempt may have been applied


class Backoff:
    """Exponential backoff with jitter, which gives up after `seconds`."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._deadline, self._pause = seconds, 0.0, 0.05

    def wait(self, error: ServerError) -> Steps[None]:
        """Back off, or raise the error once time is up. The clock starts at the first failure."""
        self._deadline = self._deadline or time.monotonic() + self._seconds
        if time.monotonic() >= self._deadline:
            raise error
        self._pause = min(2 * self._pause, MAX_BACKOFF_SECONDS)
        yield self._pause * random.uniform(0.5, 1)


class Server:
    """A server's address and credentials, and the policy for retrying requests to it."""

    def __init__(self, url: str | None, token: str | None, patience: float) -> None:
        self.url = (url or os.environ.get("HENKA_URL") or DEFAULT_URL).rstrip("/")
        if not self.url.startswith(("http://", "https://")):
            raise ValueError(f"the URL must look like {DEFAULT_URL}")
        token = (token or os.environ.get("HENKA_TOKEN", "")).strip()
        if not (token.isascii() and token.isprintable()):
            raise ValueError("the token has characters that no token has")
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.patience = patience
        self.has_answered = False

    def call(
        self, method: str, path: str, headers: dict[str, str] | None = None, **options: Any
    ) -> Steps[Reply]:
        """Make a request, and retry while the server is unavailable. It must be safe to repeat."""
        headers = self.headers | (headers or {})
        request = httpx2.Request(method, self.url + path, headers=headers, **options)
        request.extensions["timeout"] = httpx2.Timeout(TIMEOUT_SECONDS).as_dict()
        backoff, repeated = Backoff(self.patience), False
        while True:
            response = yield request
            if not isinstance(response, httpx2.Response):
                error = self.unreachable(response)
                if not self.has_answered:  # more likely a wrong address than an outage
                    raise error
            else:
                self.has_answered = True
                if response.status_code not in TRANSIENT_STATUSES:
                    return Reply(_body(response), repeated)
                problem = _problem(response)
                error = UnavailableError(problem["detail"], problem)
            repeated = True
            yield from backoff.wait(error)

    def unreachable(self, cause: object) -> UnavailableError:
        address = httpx2.URL(self.url).netloc.decode()
        return UnavailableError(f"cannot reach {address}: {cause}. Is henka serve running?")


def _body(response: httpx2.Response) -> Any:
    """Return a successful response's JSON, or None for a 204. Otherwise raise `ServerError`."""
    if response.status_code == 204:
        return None
    if response.is_success and response.headers.get("content-type") == "application/json":
        return response.json()
    raise refusal(_problem(response))


def _problem(response: httpx2.Response) -> Any:
    """Return a response's problem details, or make some up if it did not come from Henka."""
    if response.headers.get("content-type") == "application/problem+json":
        return response.json()
    status = response.status_code
    return {"status": status, "detail": f"the answer ({status}) is not Henka's; check the URL"}
