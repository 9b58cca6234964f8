"""A webhook as the operator configures it, and the requests that it gets."""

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

from henka.schema.alarms import Alarm
from henka.schema.names import GLOB, NAME

SECRET_PREFIX = "whsec_"
SLACK_TEXT = 400  # characters of each part; escaping can make five of one


def _looked_up(value: Any, info: ValidationInfo) -> Any:
    """$NAME is a variable of the environment, and @FILE a file beside the configuration."""
    if not isinstance(value, str) or not value.startswith(("$", "@")):
        return value
    try:
        if value[0] == "$":
            return os.environ[value[1:].strip("{}")].strip()
        return (info.context / value[1:]).read_text("utf-8-sig").strip()  # type: ignore[operator]
    except (KeyError, OSError, UnicodeDecodeError):
        raise ValueError(f"cannot read {value}") from None


Hidden = Annotated[str, BeforeValidator(_looked_up), Field(repr=False)]


class Endpoint(BaseModel, extra="forbid", frozen=True):
    name: Annotated[str, Field(pattern=NAME)]  # its cursor is stored under this
    url: Hidden
    secret: Hidden = ""  # or several, separated by spaces
    format: Literal["standard", "slack"] = "standard"
    streams: Annotated[str, Field(pattern=GLOB)] = "*"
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
            sizes = [len(key) for key in self._keys()]
        except ValueError:
            sizes = [0]
        if not all(24 <= size <= 64 for size in sizes) or not (sizes or self.format == "slack"):
            raise ValueError(
                "secret must be whsec_ and 24 to 64 bytes in base64, "
                "such as echo whsec_$(openssl rand -base64 32) prints"
            )
        return self

    def wants(self, alarm: Alarm) -> bool:
        return not alarm.backfill and (self.revisions or not alarm.revision)

    def body(self, alarm: Alarm, link: str, position: int) -> bytes:
        if self.format == "slack":
            return to_json({"text": _slack_text(alarm, link)})
        return to_json(
            {
                "type": "alarm.revised" if alarm.revision else "alarm.raised",
                "timestamp": datetime.fromtimestamp(position / 1e6, UTC),
                "data": alarm.model_dump() | {"link": link},
            }
        )

    def headers(self, alarm: Alarm, body: bytes) -> dict[str, str]:
        """As Standard Webhooks has them. Each attempt is signed anew."""
        identity, now = f"{alarm.id}-{alarm.revision}", int(time.time())
        headers = {"content-type": "application/json"}
        signed = f"{identity}.{now}.".encode() + body
        digests = [base64.b64encode(hmac.digest(key, signed, "sha256")) for key in self._keys()]
        if digests:
            headers["webhook-signature"] = " ".join(f"v1,{each.decode()}" for each in digests)
        return headers | {"webhook-id": identity, "webhook-timestamp": str(now)}

    def _keys(self) -> list[bytes]:
        texts = (each.removeprefix(SECRET_PREFIX) for each in self.secret.split())
        return [base64.b64decode(text, validate=True) for text in texts]


def _slack_text(alarm: Alarm, link: str) -> str:
    labels = ", ".join(f"{name}={text}" for name, text in alarm.labels.items())
    lines = [f"{'Revised' if alarm.revision else 'Change'} in {_literal(alarm.stream or '')}"]
    lines += map(_literal, filter(None, [alarm.summary, labels]))
    return "\n".join([*lines, f"<{escape(link, quote=False)}|Open in Henka>"])


def _literal(text: str) -> str:
    """As code that nothing in it can end, so that it formats nothing and mentions nobody."""
    inert = re.sub(r"\s+", " ", text[:SLACK_TEXT]).replace("`", "'").replace("@", "@\u200b")
    return f"`{escape(inert, quote=False)}`"
