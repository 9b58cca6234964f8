"""The operations that both clients offer, written once as generators that do no I/O."""

from collections.abc import Mapping
from typing import Any

from henka.client.errors import ServerError
from henka.client.steps import Server, Steps
from henka.client.uploader import Uploader
from henka.client.uploads import Receipt, Upload, checked_name
from henka.schema.streams import StreamView


class Operations:
    def __init__(self, server: Server, batch_size: int) -> None:
        self.server, self.uploader = server, Uploader(server, batch_size)

    def post(self, upload: Upload) -> Steps[Receipt]:
        try:
            yield from self.uploader.deliver([upload])
            if upload.error:
                raise upload.error
        except ServerError as error:
            error.accepted = upload.receipt.accepted
            raise
        return upload.receipt

    def stream(self, name: str) -> Steps[StreamView]:
        return _stream((yield from self.server.call("GET", _path(name))).body)

    def streams(self, pattern: str) -> Steps[list[StreamView]]:
        found: list[StreamView] = []
        params = {"stream": pattern, "limit": 1000, "after": ""}
        while params["after"] is not None:
            page = (yield from self.server.call("GET", "/v1/streams", params=params)).body
            found += map(_stream, page["streams"])
            params["after"] = page["next"]
        return found

    def configure(
        self, name: str, labels: Mapping[str, str | None] | None, settings: Mapping[str, Any]
    ) -> Steps[StreamView]:
        body = {"settings": settings, "labels": dict(labels or {})}
        return _stream((yield from self.server.call("PUT", _path(name), json=body)).body)

    def delete(self, name: str) -> Steps[None]:
        self.uploader.ends.pop(name, None)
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


def _path(name: str) -> str:
    return f"/v1/streams/{checked_name(name)}"


def _stream(body: dict[str, Any]) -> StreamView:
    """Parse a stream, and ignore unknown fields, since a later server may have more settings."""
    return StreamView.model_validate(body, extra="ignore")
