"""Keeps other sites' pages away from a server that the user's browser can reach.

A WebSocket ignores CORS, so Origin must be the server itself. DNS rebinding gets past that check,
so a server on loopback also answers only to loopback names.
"""

from collections.abc import Collection
from ipaddress import ip_address

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from henka.api.problems import problem


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


class OwnPagesOnly:
    def __init__(self, app: ASGIApp, bound_to: str, allowed: Collection[str]) -> None:
        self._app, self._allowed = app, {name.lower() for name in allowed}
        self._checks_host = is_loopback(bound_to) or bool(allowed)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None if scope["type"] == "lifespan" else self._refusal(Headers(scope=scope))
        await (problem(403, refusal) if refusal else self._app)(scope, receive, send)

    def _refusal(self, headers: Headers) -> str | None:
        host = headers.get("host", "localhost").lower()
        name = _without_port(host)
        if self._checks_host and not (name in self._allowed or is_loopback(name)):
            return "this server does not answer to that Host; name it with --allow-host"
        origin = headers.get("origin", host).lower().rpartition("://")[2]
        if origin != host and _without_port(origin) not in self._allowed:
            return "pages of that Origin may not use this server; name its host with --allow-host"
        return None


def _without_port(host: str) -> str:
    name, colon, port = host.rpartition(":")
    return name if colon and port.isdigit() else host
