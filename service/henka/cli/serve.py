"""The command `henka serve` and its options."""

# ruff: noqa: PLC0415

import logging
from pathlib import Path
from typing import Annotated, Any

import typer

from henka.api.options import Options
from henka.cli.access import check_access, checked_url, read_tokens
from henka.cli.errors import CommandError
from henka.cli.inputs import lasting_objects
from henka.ingest.limits import Limits
from henka.schema.durations import EXAMPLES, seconds_in

log = logging.getLogger(__name__)

DEFAULT_CONFIG_PATH = Path("henka.toml")


def _duration(text: str) -> float:
    if not (seconds := seconds_in(text)):
        raise typer.BadParameter(f"give a duration {EXAMPLES}")
    return seconds


def _config_json(path: Path | None) -> str:
    """Read the given configuration file, or the default one if it exists, and return it as JSON."""
    from henka.api.config import read_config

    if not (path or DEFAULT_CONFIG_PATH.exists()):
        return Options.config
    log.info("Configuration: %s", path := path or DEFAULT_CONFIG_PATH)
    try:
        return read_config(path).model_dump_json()
    except ValueError as error:
        raise CommandError(f"{path}: {error}") from None


def _server_option(name: str, meaning: str, **details: Any) -> Any:
    """Declare an option that can also be set by a HENKA_ environment variable."""
    variable = f"HENKA_{name.partition('/')[0].upper().replace('-', '_')}"
    return typer.Option(f"--{name}", envvar=variable, help=meaning, **details)


StoreOption = Annotated[
    str | None,
    _server_option(
        "store", "A redis:// URL or a SQLite file.", show_default="a file in your data directory"
    ),
]


def serve(
    context: typer.Context,
    host: Annotated[str, _server_option("host", "The address to listen on.")] = Options.host,
    port: Annotated[int, _server_option("port", "The port.", min=0, max=65535)] = Options.port,
    store: StoreOption = None,
    wait_for_replica: Annotated[
        bool,
        _server_option(
            "wait-for-replica/--no-wait-for-replica",
            "Answer a write only once a replica has it, if Redis has any.",
        ),
    ] = Options.wait_for_replica,
    workers: Annotated[int, _server_option("workers", "Processes.", min=1)] = Options.workers,
    demo: Annotated[
        bool, _server_option("demo", "Feed generated streams, on a temporary store.")
    ] = False,
    retain_observations: Annotated[
        int,
        _server_option("retain-observations", "How many each stream keeps.", min=8192, max=10**6),
    ] = Limits.retain_observations,
    cache_mib: Annotated[
        int, _server_option("cache-mib", "Each worker's memory for streams.", min=1)
    ] = Limits.cache_bytes >> 20,
    max_streams: Annotated[
        int, _server_option("max-streams", "Streams in the store.", min=1)
    ] = Limits.streams,
    max_subscribers: Annotated[
        int, _server_option("max-subscribers", "Sockets on each worker.", min=1)
    ] = Options.max_subscribers,
    retain_alarms: Annotated[
        str, _server_option("retain-alarms", "How long alarms stay.", metavar="DURATION")
    ] = f"{Options.retain_alarms_seconds // 86_400:.0f}d",
    heartbeat: Annotated[
        str, _server_option("heartbeat", "The longest silence on a socket.", metavar="DURATION")
    ] = f"{Options.heartbeat_seconds:.0f}s",
    metrics_streams: Annotated[
        int, _server_option("metrics-streams", "Streams in /metrics/streams.", min=1, max=50_000)
    ] = Options.metrics_streams,
    allow_host: Annotated[
        list[str] | None,
        _server_option("allow-host", "A host name to trust in Host and Origin.", metavar="NAME"),
    ] = None,
    write_token: Annotated[
        list[str] | None,
        _server_option("write-token", "A token that reads and writes.", metavar="TOKEN|@FILE"),
    ] = None,
    read_token: Annotated[
        list[str] | None,
        _server_option("read-token", "A token that only reads.", metavar="TOKEN|@FILE"),
    ] = None,
    allow_anonymous: Annotated[
        bool, _server_option("allow-anonymous", "Listen beyond loopback without tokens.")
    ] = False,
    tls_cert: Annotated[
        str | None, _server_option("tls-cert", "A certificate chain, for HTTPS.", metavar="FILE")
    ] = None,
    tls_key: Annotated[str | None, _server_option("tls-key", "Its key.", metavar="FILE")] = None,
    config: Annotated[
        Path | None,
        _server_option(
            "config",
            "Collectors' rules, queries and webhooks.",
            show_default="henka.toml, if it is here",
        ),
    ] = None,
    public_url: Annotated[
        str | None, _server_option("public-url", "Where links to alarms lead.", metavar="URL")
    ] = None,
) -> None:
    """Run the server."""
    if context.args:  # the error does not quote them, since one may be a token
        raise CommandError("serve takes only options; repeat an option to give it several values")
    options = Options(
        host=host or Options.host,
        port=port,
        store=store,
        wait_for_replica=wait_for_replica,
        workers=workers,
        limits=Limits(retain_observations, cache_mib << 20, max_streams),
        max_subscribers=max_subscribers,
        retain_alarms_seconds=_duration(retain_alarms),
        heartbeat_seconds=_duration(heartbeat),
        metrics_streams=metrics_streams,
        allow_hosts=tuple(allow_host or ()),
        read_tokens=read_tokens("--read-token", read_token),
        write_tokens=read_tokens("--write-token", write_token),
        allow_anonymous=allow_anonymous,
        tls_cert=tls_cert,
        tls_key=tls_key,
        public_url=public_url and checked_url(public_url, "--public-url").rstrip("/"),
        demo=demo,
        # A demo must not page anyone through a configuration that happens to be here.
        config=Options.config if demo and not config else _config_json(config),
    )
    check_access(options)
    with lasting_objects():
        from henka.api.server import serve
        from henka.store.protocol import StoreError

    try:
        serve(options)
    except StoreError as error:
        raise CommandError(error) from None
