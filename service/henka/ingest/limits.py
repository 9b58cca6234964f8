"""How much a server keeps. It imports no numba, so that the command line starts quickly."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    retain_observations: int = 8192
    cache_bytes: int = 512 * 2**20  # in each worker
    streams: int = 1_000_000
