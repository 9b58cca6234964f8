"""A process that runs jobs for a worker, one at a time.

A job is a generator function. It and its arguments are pickled to the process's standard input, and
what it yields comes back in small frames, which the worker unpickles only as it uses them.
"""

import asyncio
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, ParamSpec, TypeVar

from henka.api.problems import Problem, ProblemError
from henka.schema.errors import BusyError

P = ParamSpec("P")
T = TypeVar("T")

INLINE_BYTES = 2**17  # a parser gets through this in a few milliseconds, however the body is built
IDLE_SECONDS = 600  # after this long without a job, the process ends and gives its memory back
GRACE_SECONDS = 1  # for an abandoned job to end by itself, which saves starting another process
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


class JobProcess:
    """It starts with its first job, and again after it has died or been stopped."""

    def __init__(self, what: str, max_jobs: int) -> None:
        self._what, self._max_jobs, self._jobs = what, max_jobs, 0
        self._thread, self._turn = ThreadPoolExecutor(1, "jobs"), asyncio.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._timer: asyncio.TimerHandle | None = None

    async def run(
        self, job: Callable[P, Iterator[T]], *args: P.args, **kwargs: P.kwargs
    ) -> Iterator[T]:
        """Run a job to its end. Return what it yielded, or raise its error as a `ProblemError`.

        A caller that is cancelled gives up its place at once, and a job that it began is killed.
        """
        if self._jobs >= self._max_jobs:
            raise BusyError(f"too many {self._what} are waiting")
        self._jobs += 1
        try:
            await self._turn.acquire()
            self._stop_in(None)
            running = asyncio.wrap_future(self._thread.submit(self._exchange, (job, args, kwargs)))
            running.add_done_callback(self._end_turn)
            try:
                frames = await asyncio.shield(running)
                return (
                    item for data, large in frames for item in pickle.loads(data, buffers=large)
                )
            finally:
                if not running.done():
                    self._stop_in(GRACE_SECONDS)
        finally:
            self._jobs -= 1

    async def run_if_large(
        self, size: int, job: Callable[P, Iterator[T]], *args: P.args, **kwargs: P.kwargs
    ) -> Iterator[T]:
        """Do as `run` for a job on so many bytes, but run a small one here."""
        return await self.run(job, *args, **kwargs) if size > INLINE_BYTES else job(*args, **kwargs)

    def stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()

    def _end_turn(self, running: asyncio.Future[Any]) -> None:
        running.exception()  # nobody awaits that of an abandoned job, and asyncio would log it
        self._stop_in(IDLE_SECONDS)
        self._turn.release()

    def _stop_in(self, seconds: float | None) -> None:
        if self._timer:
            self._timer.cancel()
        if seconds:
            self._timer = asyncio.get_running_loop().call_later(seconds, self._kill)

    def _kill(self) -> None:
        if self._process:
            self._process.kill()
            self._thread.submit(self._process.wait)

    def _exchange(self, job: object) -> list[tuple[bytes, list[bytearray]]]:
        """Send a job, and read its frames: pickled lists of items, and then None or a problem."""
        if not self._process or self._process.poll() is not None:
            command = [sys.executable, "-P", "-m", __package__]
            self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=os.environ | ONE_THREAD
            )
        stdin, stdout, frames = self._process.stdin, self._process.stdout, []
        assert stdin is not None
        assert stdout is not None
        try:
            pickle.dump(job, stdin, pickle.HIGHEST_PROTOCOL)
            stdin.flush()
            while isinstance(frame := pickle.load(stdout), tuple):
                frames.append(frame)
        except (EOFError, OSError, pickle.UnpicklingError):
            self.stop()
            with suppress(OSError):
                stdin.close()
            raise BusyError(f"the process for {self._what} has died") from None
        if isinstance(frame, Problem):
            raise ProblemError(frame)
        return frames
