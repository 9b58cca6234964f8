"""Process-wide settings that suit a server, but that a library must not change."""

import asyncio
import ctypes
import gc
import platform
import sys
import time
from collections.abc import Callable
from contextlib import suppress

from threadpoolctl import threadpool_limits

GIL_SWITCH_SECONDS = 0.00005  # how long a thread that refits may keep the event loop waiting
# Collecting cycles pauses every request, for up to 50 ms with each thousand cached streams, and
# requests leave few. So `collect_cycles` does it, and Python only if this many objects pile up.
COLLECT_OBJECTS = 2_000_000
COLLECT_SECONDS, COLLECT_SHARE = 600.0, 0.001  # its least interval, and its most share of the time
M_ARENA_MAX = -8  # glibc's number for the mallopt parameter that limits malloc's arenas


def tune_worker() -> None:
    sys.setswitchinterval(GIL_SWITCH_SECONDS)
    gc.set_threshold(COLLECT_OBJECTS)
    threadpool_limits(1)  # the matrices are small, and other cores belong to other workers
    if platform.libc_ver()[0] == "glibc":
        # Use one arena. Otherwise each thread keeps a heap as large as its share of the cache has
        # ever been.
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)


async def collect_cycles(is_busy: Callable[[], bool]) -> None:
    """Free the garbage that refers to itself, and wait in proportion to the time that took.

    It waits for a quiet moment first, since a large request's objects would lengthen the pause.
    """
    latest = time.monotonic() + COLLECT_SECONDS
    while is_busy() and time.monotonic() < latest:  # noqa: ASYNC110
        await asyncio.sleep(0.1)
    began = time.monotonic()
    gc.collect()
    await asyncio.sleep(max((time.monotonic() - began) / COLLECT_SHARE, COLLECT_SECONDS))


def allow_many_sockets() -> None:
    """Raise the soft limit on open files, since the usual 1,024 is below Henka's own limits."""
    if sys.platform != "win32":
        import resource  # noqa: PLC0415

        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
