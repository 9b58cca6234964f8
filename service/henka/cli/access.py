"""Validates the options for a server's URL, tokens and TLS."""

import re
import ssl
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from henka.api.options import Options
from henka.cli.errors import CommandError

_TOKEN = re.compile(r"[A-Za-z0-9._~+/-]{16,512}=*")


def read_tokens(option: str, given: list[str] | None) -> tuple[str, ...]:
    """Collect an option's tokens. Each value is a token, or @FILE for a file of them.

    No error message quotes a token.
    """
    tokens: list[str] = []
    for each in given or ():
        try:
            text = Path(each[1:]).read_text("utf-8-sig", "replace") if each[:1] == "@" else each
        except OSError as error:
            raise CommandError(f"{option}: cannot read the file: {error.strerror}") from None
        tokens += text.split() or [""]
    if not all(map(_TOKEN.fullmatch, tokens)):
        raise CommandError(
            f"{option} must be at least 16 letters, digits and . _ ~ + / -, "
            "such as openssl rand -hex 24 prints"
        )
    return tuple(tokens)


def check_access(options: Options) -> None:
    """Refuse to listen beyond loopback without tokens, unless allowed. Check the TLS files too."""
    from henka.api.guard import is_loopback  # noqa: PLC0415

    has_tokens = options.read_tokens or options.write_tokens
    if not (has_tokens or options.allow_anonymous or is_loopback(options.host)):
        raise CommandError(
            f"anyone who can reach {options.host} could read and change every stream. "
            "Set HENKA_WRITE_TOKEN, or pass --allow-anonymous if something else guards the port"
        )
    if options.tls_cert or options.tls_key:
        try:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(options.tls_cert or "", options.tls_key)
        except OSError as error:
            raise CommandError(f"cannot load --tls-cert and --tls-key: {error.strerror}") from None


def checked_url(text: str, option: str = "--url") -> str:
    with suppress(ValueError):
        parts = urlsplit(text)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return text
    raise CommandError(f"{option} must look like {Options().url}")
