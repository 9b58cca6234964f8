"""A webhook's configuration, and the headers of the requests that are sent to it."""

import base64
import hmac
import os
import time
from typing import Annotated, Any, Literal

import httpx2
from pydantic import BaseModel, BeforeValidator, Field, ValidationInfo, model_validator

from henka.schema.alarms import NOTABLE, Alarm, Severity, is_at_least, is_wanted
from henka.schema.incidents import Incident
from henka.schema.names import GLOB, NAME, Glob
from henka.schema.selectors import Selector, matches_stream

SECRET_PREFIX = "whsec_"
PAGERDUTY_URL, ROUTING_KEY_CHARS = "https://events.pagerduty.com/v2/enqueue", 32
ALERTS_PATH = "/api/v2/alerts"

Subject = Literal["alarms", "incidents"]


def resolve_reference(value: Any, info: ValidationInfo) -> Any:
    """Replace $NAME with an environment variable, and @FILE with a file's text.

    A file's path is relative to the folder of the configuration file.
    """
    if not isinstance(value, str) or not value.startswith(("$", "@")):
        return value
    try:
        if value[0] == "$":
            return os.environ[value[1:].strip("{}")].strip()
        return (info.context / value[1:]).read_text("utf-8-sig").strip()  # type: ignore[operator]
    except (KeyError, OSError, UnicodeDecodeError):
        raise ValueError(f"cannot read {value}") from None


SecretText = Annotated[str, BeforeValidator(resolve_reference), Field(repr=False)]


class Endpoint(BaseModel, extra="forbid", frozen=True):
    """One entry of `webhooks` in henka.toml."""

    name: Annotated[str, Field(pattern=NAME)]  # its cursor is stored under this
    url: SecretText = ""  # PagerDuty has a default
    secret: SecretText = ""  # or several, separated by spaces
    format: Literal["standard", "slack", "alertmanager", "pagerduty"] = "standard"
    routing_key: SecretText = ""
    events: Subject | None = None  # by default, it depends on the format
    streams: Annotated[str, Field(pattern=GLOB)] = "*"
    match: Selector = "*"
    min_severity: Severity = NOTABLE
    revisions: bool = False

    @model_validator(mode="after")
    def _check(self) -> Any:
        is_pagerduty = self.format == "pagerduty"
        if len(self.routing_key) != ROUTING_KEY_CHARS * is_pagerduty:
            raise ValueError(
                "the format pagerduty, and no other, needs a routing_key of 32 characters"
            )
        if self.events == "alarms" and self.format not in ("standard", "slack"):
            raise ValueError(f"the format {self.format} takes only incidents")
        try:
            url = httpx2.URL(self.url or PAGERDUTY_URL * is_pagerduty)
        except httpx2.InvalidURL:
            url = httpx2.URL()
        if url.scheme not in ("http", "https") or not url.host:
            raise ValueError("url must begin with https:// or http://")
        try:
            sizes = [len(key) for key in self._signing_keys()]
        except ValueError:
            sizes = [0]
        if not all(24 <= size <= 64 for size in sizes) or not (sizes or self.format != "standard"):
            raise ValueError(
                "secret must be whsec_ and 24 to 64 bytes in base64, "
                "such as echo whsec_$(openssl rand -base64 32) prints"
            )
        return self

    def wants(self, alarm: Alarm) -> bool:
        """Tell whether to send an event. Backfill is never sent.

        An alarm is sent when it reaches `min_severity`, and its later revisions only on request.
        """
        return (
            not alarm.backfill
            and is_wanted(alarm, self.min_severity, self.revisions)
            and self._is_chosen(alarm)
        )

    def wants_incident(self, incident: Incident) -> bool:
        """Tell whether an incident is severe enough, and lists an alarm of a chosen stream."""
        is_severe = is_at_least(incident.severity, self.min_severity)
        return is_severe and any(map(self._is_chosen, incident.alarms))

    def _is_chosen(self, alarm: Alarm) -> bool:
        name = alarm.stream or ""
        return Glob(self.streams).matches(name) and matches_stream(self.match, name, alarm.labels)

    @property
    def subject(self) -> Subject:
        return self.events or ("alarms" if self.format == "standard" else "incidents")

    @property
    def address(self) -> httpx2.URL:
        """Where to post. An Alertmanager's URL may leave out the path of its API."""
        url = httpx2.URL(self.url or PAGERDUTY_URL)
        if self.format != "alertmanager" or url.path.endswith(ALERTS_PATH):
            return url
        return url.copy_with(path=url.path.rstrip("/") + ALERTS_PATH)

    def headers(self, identity: str, body: bytes) -> dict[str, str]:
        """Build the headers that Standard Webhooks specifies. Each attempt is signed anew."""
        now = int(time.time())
        headers = {"content-type": "application/json"}
        signed = f"{identity}.{now}.".encode() + body
        digests = [
            base64.b64encode(hmac.digest(key, signed, "sha256")) for key in self._signing_keys()
        ]
        if digests:
            headers["webhook-signature"] = " ".join(f"v1,{each.decode()}" for each in digests)
        return headers | {"webhook-id": identity, "webhook-timestamp": str(now)}

    def _signing_keys(self) -> list[bytes]:
        texts = (each.removeprefix(SECRET_PREFIX) for each in self.secret.split())
        return [base64.b64decode(text, validate=True) for text in texts]
