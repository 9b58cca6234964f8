"""A server's options. Light to import, for the command line."""

from dataclasses import dataclass

OPTIONS_VARIABLE = "_HENKA_WORKER_OPTIONS"  # how they reach the workers, as JSON


@dataclass(frozen=True)
class Options:
    host: str = "127.0.0.1"
    port: int = 8000
    store: str | None = None
    workers: int = 1
    retain_observations: int = 8192
    retain_alarms_seconds: float = 90 * 86400
    heartbeat_seconds: float = 15
    metrics_streams: int = 1000
    allow_hosts: tuple[str, ...] = ()
