"""Process-wide settings that suit a server, but that a library must not change."""

import ctypes
import gc
import platform
import sys
from contextlib import suppress

from threadpoolctl import threadpool_limits

GIL_SWITCH_SECONDS = 0.0002  # how long a thread that refits may keep the event loop waiting
M_ARENA_MAX = -8  # glibc's number for the mallopt parameter that limits malloc's arenas


def tune_worker() -> None:
    sys.setswitchinterval(GIL_SWITCH_SECONDS)
    gc.set_threshold(20_000)  # a request to many streams makes thousands of short-lived objects
    threadpool_limits(1)  # the matrices are small, and other cores belong to other workers
    if platform.libc_ver()[0] == "glibc":
        # Use one arena. Otherwise each thread keeps a heap as large as its share of the cache has
        # ever been.
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)


def allow_many_sockets() -> None:
    """Raise the soft limit on open files, since the usual 1,024 is below Henka's own limits."""
    if sys.platform != "win32":
        import resource  # noqa: PLC0415

        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
