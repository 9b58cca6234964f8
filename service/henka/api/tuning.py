"""Settings of the process that suit a server, and that a library must leave alone."""

import ctypes
import gc
import platform
import sys
from contextlib import suppress

from threadpoolctl import threadpool_limits

SWITCH_SECONDS = 0.0002  # how long a thread that refits may keep the event loop waiting
M_ARENA_MAX = -8


def tune_worker() -> None:
    sys.setswitchinterval(SWITCH_SECONDS)
    gc.set_threshold(20_000)  # a request to many streams makes thousands of short-lived objects
    threadpool_limits(1)  # the matrices are small, and other cores belong to other workers
    if platform.libc_ver()[0] == "glibc":
        # Or each thread keeps a heap as large as its share of the cache has ever been.
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)


def allow_many_sockets() -> None:
    """The usual soft limit of 1,024 files is below Henka's own limits."""
    if sys.platform != "win32":
        import resource  # noqa: PLC0415

        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
