"""The operations that both clients offer, written once as generators that do no I/O."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from henka.client.errors import ServerError
from henka.client.steps import Server, Steps
from henka.client.uploader import Uploader
from henka.client.uploads import Receipt, Upload, checked_name
from henka.formats.alarms import read_alarm
from henka.schema.alarms import Alarm, Severity
from henka.schema.names import label_pairs
from henka.schema.streams import StreamView
from henka.schema.times import from_micros, to_micros

PAGE_ITEMS = 1000

Moment = datetime | float | str | None


class Operations:
    def __init__(self, server: Server, batch_size: int) -> None:
        self.server, self.uploader = server, Uploader(server, batch_size)

    def post(self, upload: Upload) -> Steps[Receipt]:
        try:
            yield from self.uploader.post(upload)
            if upload.error:
                raise upload.error
        except ServerError as error:
            error.accepted = upload.receipt.accepted
            raise
        return upload.receipt

    def stream(self, name: str) -> Steps[StreamView]:
        return _stream((yield from self.server.call("GET", _path(name))).body)

    def streams(self, pattern: str) -> Steps[list[StreamView]]:
        return list(map(_stream, (yield from self.list_pages("streams", {"stream": pattern}))))

    def list_alarms(
        self,
        stream: str,
        since: Moment,
        until: Moment,
        labels: Mapping[str, str] | None,
        severity: Severity,
        kind: str | Sequence[str],
        limit: int | None,
    ) -> Steps[list[Alarm]]:
        params = {"stream": stream, "since": time_text(since), "until": time_text(until)}
        filters = {"label": sorted(label_pairs(labels or {})), "severity": severity, "kind": kind}
        return list(
            map(read_alarm, (yield from self.list_pages("alarms", params | filters, limit)))
        )

    def configure(
        self, name: str, labels: Mapping[str, str | None] | None, settings: Mapping[str, Any]
    ) -> Steps[StreamView]:
        body = {"settings": settings, "labels": dict(labels or {})}
        return _stream((yield from self.server.call("PUT", _path(name), json=body)).body)

    def delete(self, name: str) -> Steps[None]:
        self.uploader.forget(name)
        try:
            yield from self.server.call("DELETE", _path(name))
        except ServerError as error:
            if error.status != 404:
                raise

    def cursor(self, after: str) -> Steps[str]:
        """Resolve `now` to a fixed cursor. Return any other value of `after` unchanged."""
        if after != "now":
            return after
        params = {"after": after, "stream": "-"}  # matches no stream
        return str((yield from self.server.call("GET", "/v1/events", params=params)).body["next"])

    def list_pages(
        self, what: str, filters: Mapping[str, Any], limit: int | None = None
    ) -> Steps[list[Any]]:
        """Read the pages of a list, to its end or until there are `limit` items."""
        found: list[Any] = []
        after = ""
        while after is not None and len(found) != limit:
            size = PAGE_ITEMS if limit is None else min(limit - len(found), PAGE_ITEMS)
            params = {**filters, "limit": size, "after": after}
            page = (yield from self.server.call("GET", f"/v1/{what}", params=params)).body
            found += page[what.rpartition("/")[2]]
            after = page["next"]
        return found


def time_text(moment: Moment) -> str:
    """Write a time as a parameter. A datetime without a zone is UTC."""
    if isinstance(moment, datetime):
        return from_micros(to_micros(moment)).isoformat()
    return "" if moment is None else str(moment)


def _path(name: str) -> str:
    return f"/v1/streams/{checked_name(name)}"


def _stream(body: dict[str, Any]) -> StreamView:
    """Parse a stream, and ignore unknown fields, since a later server may have more settings."""
    return StreamView.model_validate(body, extra="ignore")
