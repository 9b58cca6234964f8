"""A server's options. This module imports little, so that the CLI starts quickly."""

from dataclasses import dataclass, field

from henka.ingest.limits import Limits

OPTIONS_VARIABLE = "_HENKA_WORKER_OPTIONS"  # passes the options to the workers, as JSON


@dataclass(frozen=True)
class Options:
    host: str = "127.0.0.1"
    port: int = 8000
    store: str | None = field(default=None, repr=False)
    wait_for_replica: bool = True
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
    demo: bool = False
    public_url: str | None = None
    config: str = field(default="{}", repr=False)  # henka.toml as JSON, with its secrets looked up

    @property
    def url(self) -> str:
        """The base URL for links to this server."""
        host = "localhost" if self.host in ("0.0.0.0", "::") else self.host
        host = f"[{host}]" if ":" in host else host
        return self.public_url or f"http{'s' if self.tls_cert else ''}://{host}:{self.port}"
