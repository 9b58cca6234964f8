"""The alarm feed over a WebSocket that reconnects and resumes."""

import json
import logging
import time
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlencode

from websockets.exceptions import InvalidStatus, WebSocketException
from websockets.sync.client import connect

from henka.client.http import ServerError

log = logging.getLogger(__name__)

RECONNECT_SECONDS = 1.0


def follow_feed(url: str, stream: str, after: str) -> Iterator[dict[str, Any]]:
    """The server's messages, without end. Raises `ServerError` if it refuses or was never up."""
    endpoint = f"ws{url.rstrip('/').removeprefix('http')}/v1/alarms/ws"
    ever_connected = connected = False
    while True:
        try:
            with connect(f"{endpoint}?{urlencode({'stream': stream, 'after': after})}") as socket:
                ever_connected = connected = True
                while True:
                    message = json.loads(socket.recv())
                    after = message.get("cursor", after)
                    yield message
        except (OSError, WebSocketException) as error:
            if isinstance(error, InvalidStatus) and error.response.status_code < 500:
                raise _refusal(error) from None
            if not ever_connected:
                raise ServerError(f"cannot connect: {error}. Is henka serve running?") from None
            if connected:
                log.warning("Lost the server. Reconnecting, to resume where it left off.")
            connected = False
        time.sleep(RECONNECT_SECONDS)


def _refusal(error: InvalidStatus) -> ServerError:
    response = error.response
    is_problem = response.headers.get("content-type") == "application/problem+json"
    reason = json.loads(response.body)["detail"] if is_problem else str(error)
    return ServerError(reason, response.status_code)
