"""The other side of `JobProcess`: runs the jobs on standard input, until that is closed."""

import logging
import os
import pickle
import signal
import sys
from contextlib import suppress
from itertools import islice

from henka.api.problems import problem_of
from henka.logs import log_to_stderr

log = logging.getLogger(__package__)

FRAME_ITEMS = 64
SMALL_BYTES = 2**16  # a larger array is sent beside its pickle
NICENESS = 10  # the worker's short requests come first


def _send(frame: object) -> None:
    pickle.dump(frame, sys.stdout.buffer, pickle.HIGHEST_PROTOCOL)
    sys.stdout.buffer.flush()


def _pickled(items: list[object]) -> tuple[bytes, list[pickle.PickleBuffer]]:
    """Pickle items, but keep large arrays apart, so that the worker need not copy them."""
    large = []

    def is_small(buffer: pickle.PickleBuffer) -> bool:
        if buffer.raw().nbytes > SMALL_BYTES:
            large.append(buffer)
        return buffer.raw().nbytes <= SMALL_BYTES

    return pickle.dumps(items, pickle.HIGHEST_PROTOCOL, buffer_callback=is_small), large


def _run_next_job() -> None:
    job, args, kwargs = pickle.load(sys.stdin.buffer)
    try:
        items = job(*args, **kwargs)
        while frame := list(islice(items, FRAME_ITEMS)):
            _send(_pickled(frame))
    except BrokenPipeError:
        raise
    except Exception as error:
        if (problem := problem_of(error)).status == 500:
            log.exception("Cannot serve a request")
        _send(problem)
    else:
        _send(None)


log_to_stderr()
for _signal in signal.SIGINT, signal.SIGTERM:  # the worker may still be finishing its requests
    signal.signal(_signal, signal.SIG_IGN)
if hasattr(os, "nice"):
    os.nice(NICENESS)
with suppress(EOFError, BrokenPipeError):
    while True:
        _run_next_job()
