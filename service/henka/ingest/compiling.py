"""Compiles the larger trackers that some settings need, without holding up other streams.

numba compiles under a lock of its own, and mostly under Python's. So another process fills the
cache on disk, and the worker only loads the result.
"""

import asyncio
import logging
import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor

from henka.detection import warm_up
from henka.schema.settings import Settings

log = logging.getLogger(__name__)

_THREAD = ThreadPoolExecutor(1, "compile")
_LOADS: dict[tuple[int, int], Future[None]] = {}  # by `warm_up.tracker_size`
_RUNNING: set[subprocess.Popen[bytes]] = set()
_DEFAULT_SIZE = warm_up.tracker_size(Settings())


async def await_kernels(settings: Settings) -> None:
    """Return once the machine code for these settings is loaded."""
    if (size := warm_up.tracker_size(settings)) == _DEFAULT_SIZE:
        return
    if size not in _LOADS:
        _LOADS[size] = _THREAD.submit(_compile_and_load, *size)
    if not _LOADS[size].done():
        await asyncio.shield(asyncio.wrap_future(_LOADS[size]))


def stop_compiling() -> None:
    """Drop the compiles that wait and kill the one under way, so that a worker can end."""
    for load in _LOADS.values():
        load.cancel()
    while _RUNNING:
        _RUNNING.pop().kill()


def _compile_and_load(max_order: int, slots: int) -> None:
    command = [sys.executable, "-P", "-m", warm_up.__name__, str(max_order), str(slots)]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as process:
        _RUNNING.add(process)
    if process in _RUNNING:
        _RUNNING.discard(process)
        if process.returncode:
            log.warning("Cannot compile in a process of its own, so this worker will")
        warm_up.compile_tracker(max_order, slots)
