"""A server's options. Light to import, for the command line."""

from dataclasses import dataclass, field

from henka.streams.limits import Limits

OPTIONS_VARIABLE = "_HENKA_WORKER_OPTIONS"  # how they reach the workers, as JSON


@dataclass(frozen=True)
class Options:
    host: str = "127.0.0.1"
    port: int = 8000
    store: str | None = field(default=None, repr=False)
    workers: int = 1
    limits: Limits = field(default_factory=Limits)
    max_subscribers: int = 1000
    retain_alarms_seconds: float = 90 * 86400
    heartbeat_seconds: float = 15
    metrics_streams: int = 1000
    allow_hosts: tuple[str, ...] = ()
    read_tokens: tuple[str, ...] = field(default=(), repr=False)
    write_tokens: tuple[str, ...] = field(default=(), repr=False)
    allow_anonymous: bool = False
    tls_cert: str | None = None
    tls_key: str | None = None
