"""A webhook's configuration, and the bodies and headers of the requests that are sent to it."""

import base64
import hmac
import os
import re
import time
from datetime import UTC, datetime
from html import escape
from typing import Annotated, Any, Literal

import httpx2
from pydantic import BaseModel, BeforeValidator, Field, ValidationInfo, model_validator
from pydantic_core import to_json

from henka.schema.alarms import NOTABLE, Alarm, Severity, first_reaches, is_wanted
from henka.schema.names import GLOB, NAME
from henka.schema.selectors import Selector, matches_stream

SECRET_PREFIX = "whsec_"
MAX_SLACK_PART_CHARS = 400  # before escaping, which can turn one character into five


def _resolve_reference(value: Any, info: ValidationInfo) -> Any:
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


SecretText = Annotated[str, BeforeValidator(_resolve_reference), Field(repr=False)]


class Endpoint(BaseModel, extra="forbid", frozen=True):
    """One entry of `webhooks` in henka.toml."""

    name: Annotated[str, Field(pattern=NAME)]  # its cursor is stored under this
    url: SecretText
    secret: SecretText = ""  # or several, separated by spaces
    format: Literal["standard", "slack"] = "standard"
    streams: Annotated[str, Field(pattern=GLOB)] = "*"
    match: Selector = "*"
    min_severity: Severity = NOTABLE
    revisions: bool = False

    @model_validator(mode="after")
    def _check(self) -> Any:
        try:
            url = httpx2.URL(self.url)
        except httpx2.InvalidURL:
            url = httpx2.URL()
        if url.scheme not in ("http", "https") or not url.host:
            raise ValueError("url must begin with https:// or http://")
        try:
            sizes = [len(key) for key in self._signing_keys()]
        except ValueError:
            sizes = [0]
        if not all(24 <= size <= 64 for size in sizes) or not (sizes or self.format == "slack"):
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
            and matches_stream(self.match, alarm.stream or "", alarm.labels)
        )

    def body(self, alarm: Alarm, link: str, position: int) -> bytes:
        """Build a request's JSON. The event's `position` in the feed gives its timestamp."""
        is_new = first_reaches(alarm, self.min_severity)  # to this receiver, even in a revision
        if self.format == "slack":
            return to_json({"text": _slack_text(alarm, is_new, link)})
        return to_json(
            {
                "type": "alarm.raised" if is_new else "alarm.revised",
                "timestamp": datetime.fromtimestamp(position / 1e6, UTC),
                "data": alarm.model_dump() | {"link": link},
            }
        )

    def headers(self, alarm: Alarm, body: bytes) -> dict[str, str]:
        """Build the headers that Standard Webhooks specifies. Each attempt is signed anew."""
        identity, now = f"{alarm.id}-{alarm.revision}", int(time.time())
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


def _slack_text(alarm: Alarm, is_new: bool, link: str) -> str:
    labels = ", ".join(f"{name}={text}" for name, text in alarm.labels.items())
    headline = f"{'Change' if is_new else 'Revised'} in {_slack_code(alarm.stream or '')}"
    is_over = alarm.reverses is not None or alarm.end_index is not None
    lines = [f"{headline}: *{alarm.severity}*{', back to normal' * is_over}"]
    lines += map(_slack_code, filter(None, [alarm.summary, labels]))
    return "\n".join([*lines, f"<{escape(link, quote=False)}|Open in Henka>"])


def _slack_code(text: str) -> str:
    """Format text as inline code that it cannot break out of, to disable markup and mentions."""
    inert = (
        re.sub(r"\s+", " ", text[:MAX_SLACK_PART_CHARS]).replace("`", "'").replace("@", "@\u200b")
    )
    return f"`{escape(inert, quote=False)}`"
