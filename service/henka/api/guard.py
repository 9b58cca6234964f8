"""Access control.

If the server has tokens, a request needs one. If not, anyone who can reach the port may use it,
except other sites' pages in the user's browser. Two checks keep those out. Origin must be the
server itself, since WebSockets ignore CORS. And Host must be a name that the server knows, since
DNS rebinding defeats the Origin check.
"""

from base64 import b64decode
from contextlib import suppress
from functools import lru_cache
from hashlib import sha256
from ipaddress import ip_address
from urllib.parse import parse_qsl, unquote

from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from henka.api.options import Options
from henka.api.problems import INFLUX_PATHS, problem, problem_response

# A browser cannot set a WebSocket's headers, and a token in the query would be logged. So it offers
# two subprotocols: SUBPROTOCOL, and its token after TOKEN_PREFIX.
SUBPROTOCOL, TOKEN_PREFIX = "henka", "bearer."
_OPEN_PATHS = ("/", "/healthz", "/readyz", "/ping", "/metrics", "/docs", "/openapi.json")
_OPEN_FOLDERS = ("/web/", "/static-offline-docs/")
_READ_ONLY_POST_PATH = "/v1/detect"


def is_open(path: str) -> bool:
    """Tell whether a path needs no token, because it reveals nothing about any stream."""
    return path in _OPEN_PATHS or path.startswith(_OPEN_FOLDERS)


def only_reads(scope: Scope) -> bool:
    return scope.get("method", "GET") in ("GET", "HEAD") or scope["path"] == _READ_ONLY_POST_PATH


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


class Guard:
    """ASGI middleware that checks a request's token or, without tokens, its Host and Origin."""

    def __init__(self, app: ASGIApp, options: Options) -> None:
        self._app = app
        self._allowed = frozenset(name.lower() for name in options.allow_hosts)
        # Tokens are looked up by digest, so that the timing of a look-up reveals nothing of them.
        self._may_write = {_digest(token.encode()): False for token in options.read_tokens}
        self._may_write |= {_digest(token.encode()): True for token in options.write_tokens}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None
        if scope["type"] != "lifespan":
            headers = dict(scope["headers"])
            if self._may_write:
                refusal = self._check_token(scope, headers.get(b"authorization", b""))
            elif reason := _cross_site_refusal(
                headers.get(b"host"), headers.get(b"origin"), self._allowed
            ):
                refusal = problem_response(problem(403, reason))
        await (refusal or self._app)(scope, receive, send)

    def _check_token(self, scope: Scope, authorization: bytes) -> Response | None:
        """Return a 401 or 403 response, or None if the request may proceed."""
        if is_open(scope["path"]):
            return None
        token = _token_in(authorization)
        if not token and scope["path"] in INFLUX_PATHS:
            token = _influx_token(authorization, scope["query_string"])
        for offered in scope.get("subprotocols", ()):
            if offered.startswith(TOKEN_PREFIX):
                token = unquote(offered.removeprefix(TOKEN_PREFIX)).encode()
        may_write = self._may_write.get(_digest(token))
        if may_write is None:
            reason = "the token is not one of this server's" if token else _NEEDS_TOKEN
            return problem_response(problem(401, reason), {"WWW-Authenticate": "Bearer"})
        if may_write or only_reads(scope):
            return None
        return problem_response(problem(403, "this token may only read; use a write token"))


_NEEDS_TOKEN = "this server needs a token: send the header Authorization: Bearer TOKEN"


def _token_in(authorization: bytes, scheme: bytes = b"bearer") -> bytes:
    given, _, token = authorization.partition(b" ")
    return token.strip() if given.lower() == scheme else b""


def _influx_token(authorization: bytes, query: bytes) -> bytes:
    """Find a token as InfluxDB takes it: after `Token`, or as any user's password."""
    with suppress(ValueError):
        if basic := _token_in(authorization, b"basic"):
            return b64decode(basic).partition(b":")[2]
    password = dict(parse_qsl(query.decode("latin-1"))).get("p", "")
    return _token_in(authorization, b"token") or password.encode()


def _digest(token: bytes) -> bytes:
    return sha256(token).digest()


@lru_cache(64)
def _cross_site_refusal(
    host: bytes | None, origin: bytes | None, allowed: frozenset[str]
) -> str | None:
    """Return the reason for refusing this Host or Origin, or None if both are trusted."""
    asked = (host or b"localhost").decode("latin-1").lower()
    name = _without_port(asked)
    if not (name in allowed or name == "localhost" or _is_address(name)):
        return "this server does not answer to that Host; name it with --allow-host"
    page = asked if origin is None else origin.decode("latin-1").lower().rpartition("://")[2]
    if page != asked and _without_port(page) not in allowed:
        return "pages of that Origin may not use this server; name its host with --allow-host"
    return None


def _is_address(name: str) -> bool:
    """Tell whether a host is an IP address, which DNS rebinding cannot exploit."""
    try:
        ip_address(name.strip("[]"))
    except ValueError:
        return False
    return True


def _without_port(host: str) -> str:
    name, colon, port = host.rpartition(":")
    return name if colon and port.isdigit() else host
