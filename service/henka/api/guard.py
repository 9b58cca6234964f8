"""Who may use the server.

With tokens, a request needs one. Without, whoever reaches the port may, except other sites' pages
in the user's browser: Origin must be the server itself, since a WebSocket ignores CORS, and Host
must be a name that the server knows, since DNS rebinding gets past the first check.
"""

from functools import lru_cache
from hashlib import sha256
from ipaddress import ip_address
from urllib.parse import unquote

from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from henka.api.options import Options
from henka.api.problems import answer, problem

# A browser cannot set a socket's headers, and a query would be logged. So it offers two protocols.
SUBPROTOCOL, TOKEN_PREFIX = "henka", "bearer."
_OPEN_PATHS = ("/", "/healthz", "/readyz", "/metrics", "/docs", "/openapi.json")
_OPEN_FOLDERS = ("/web/", "/static-offline-docs/")
_READING_POST = "/v1/detect"


def is_open(path: str) -> bool:
    """Whether it needs no token, because it tells nothing of any stream."""
    return path in _OPEN_PATHS or path.startswith(_OPEN_FOLDERS)


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


class Guard:
    def __init__(self, app: ASGIApp, options: Options) -> None:
        self._app = app
        self._allowed = frozenset(name.lower() for name in options.allow_hosts)
        # By digest, so that the time of a look-up says nothing about a token.
        self._may_write = {_digest(token.encode()): False for token in options.read_tokens}
        self._may_write |= {_digest(token.encode()): True for token in options.write_tokens}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None
        if scope["type"] != "lifespan":
            headers = dict(scope["headers"])
            if self._may_write:
                refusal = self._check_token(scope, headers.get(b"authorization", b""))
            elif reason := _foreign(headers.get(b"host"), headers.get(b"origin"), self._allowed):
                refusal = answer(problem(403, reason))
        await (refusal or self._app)(scope, receive, send)

    def _check_token(self, scope: Scope, authorization: bytes) -> Response | None:
        if is_open(scope["path"]):
            return None
        scheme, _, token = authorization.partition(b" ")
        token = token.strip() if scheme.lower() == b"bearer" else b""
        for offered in scope.get("subprotocols", ()):
            if offered.startswith(TOKEN_PREFIX):
                token = unquote(offered.removeprefix(TOKEN_PREFIX)).encode()
        may_write = self._may_write.get(_digest(token))
        if may_write is None:
            reason = "the token is not one of this server's" if token else _NEEDS_TOKEN
            return answer(problem(401, reason), {"WWW-Authenticate": "Bearer"})
        if (
            may_write
            or scope.get("method", "GET") in ("GET", "HEAD")
            or scope["path"] == _READING_POST
        ):
            return None
        return answer(problem(403, "this token may only read; use a write token"))


_NEEDS_TOKEN = "this server needs a token: send the header Authorization: Bearer TOKEN"


def _digest(token: bytes) -> bytes:
    return sha256(token).digest()


@lru_cache(64)
def _foreign(host: bytes | None, origin: bytes | None, allowed: frozenset[str]) -> str | None:
    asked = (host or b"localhost").decode("latin-1").lower()
    name = _without_port(asked)
    if not (name in allowed or name == "localhost" or _is_address(name)):
        return "this server does not answer to that Host; name it with --allow-host"
    page = asked if origin is None else origin.decode("latin-1").lower().rpartition("://")[2]
    if page != asked and _without_port(page) not in allowed:
        return "pages of that Origin may not use this server; name its host with --allow-host"
    return None


def _is_address(name: str) -> bool:
    """Only a name can be rebound."""
    try:
        ip_address(name.strip("[]"))
    except ValueError:
        return False
    return True


def _without_port(host: str) -> str:
    name, colon, port = host.rpartition(":")
    return name if colon and port.isdigit() else host
