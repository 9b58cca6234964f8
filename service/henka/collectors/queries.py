"""A PromQL query as the operator configures it, and the series that its results stand for."""

import json
from hashlib import blake2b
from typing import Annotated, Any

import httpx2
from pydantic import AfterValidator, BeforeValidator, Field

from henka.delivery.endpoints import SecretText, resolve_reference
from henka.schema.durations import seconds_in
from henka.schema.names import NAME
from henka.schema.selectors import METRIC_LABEL
from henka.series.decoded import Series
from henka.series.rules import Duration, WithSettings, checked_duration
from henka.series.targets import RESULT_LABEL

MAX_DELAY_SECONDS = 30.0  # by default
RANGE_PATH = "/api/v1/query_range"


def _checked_url(text: str) -> str:
    try:
        url = httpx2.URL(text)
    except httpx2.InvalidURL:
        url = httpx2.URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise ValueError("must begin with https:// or http://")
    return text


def _checked_step(text: str) -> str:
    if seconds_in(text) < 0.1:
        raise ValueError("must be at least 0.1s")
    return text


def _checked_header(text: str) -> str:
    if not (text.isascii() and text.isprintable()):
        raise ValueError("may hold only ASCII, on one line")
    return text.strip()


_Span = Annotated[
    str, AfterValidator(lambda e: e if e in ("0", "0s", "0d") else checked_duration(e))
]
_HeaderName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")]
_Header = Annotated[str, BeforeValidator(resolve_reference), AfterValidator(_checked_header)]


class Query(WithSettings):
    """One entry of `queries` in henka.toml."""

    name: Annotated[str, Field(pattern=NAME, max_length=100)]
    url: Annotated[SecretText, AfterValidator(_checked_url)]
    query: Annotated[str, Field(min_length=1)]
    step: Annotated[Duration, AfterValidator(_checked_step)] = "1m"
    history: _Span = "28d"
    delay: _Span | None = None  # by which it stays behind the clock, since fresh answers may change
    token: _Header = Field(default="", repr=False)
    headers: dict[_HeaderName, _Header] = Field(default={}, repr=False)

    @property
    def step_ms(self) -> int:
        return round(1000 * seconds_in(self.step))

    @property
    def source(self) -> str:
        """Identify what it measures. Another expression or step makes other streams."""
        identity = json.dumps([self.name, self.query.split(), self.step_ms])
        return blake2b(identity.encode(), digest_size=6).hexdigest()

    @property
    def address(self) -> httpx2.URL:
        """Where to post. The URL may leave out the path of the API, or its end."""
        url = httpx2.URL(self.url)
        base = url.path.rstrip("/").removesuffix("_range").removesuffix("/query")
        return url.copy_with(path=base.removesuffix("/api/v1") + RANGE_PATH)

    @property
    def request_headers(self) -> dict[str, str]:
        return self.headers | ({"Authorization": f"Bearer {self.token}"} if self.token else {})

    def without_secrets(self, text: str) -> str:
        """Hide the credentials that a server's answer may repeat."""
        for secret in filter(None, [self.token, self.address.password, *self.headers.values()]):
            text = text.replace(secret, "***")
        return text

    def on_grid(self, seconds: float) -> int:
        """Round a Unix time down to a whole number of steps, in milliseconds."""
        return max(int(1000 * seconds), 0) // self.step_ms * self.step_ms

    @property
    def delay_seconds(self) -> float:
        default = min(2 * seconds_in(self.step), MAX_DELAY_SECONDS)
        return default if self.delay is None else seconds_in(self.delay)

    def describe(self, key: Any) -> Series | None:
        """Name a result's series after the query. Its own name, if it has one, becomes a label."""
        labels = dict(key)
        fixed = {METRIC_LABEL: self.name, RESULT_LABEL: labels.pop(METRIC_LABEL, "")}
        series = Series.of(list(labels.items()), fixed=fixed)
        return series and series._replace(source=self.source, settings=self.settings)
