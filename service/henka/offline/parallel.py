"""Runs many series on all cores.

The kernels release Python's lock, but reporting does not, so forked processes do better than
threads. Forking is safe only in a process with one thread, which a notebook's is not.
"""

import multiprocessing
import os
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor

from henka.detection.warm_up import compile_on_first_use
from henka.offline.runs import Run, run_series
from henka.schema.settings import Settings
from henka.tables.table import Series

Job = tuple[Series, Settings]

SERIES_COST = 2000  # a series takes as long as this many more values would
MIN_SHARED_COST = 300_000  # less work is done before it could be shared out
MIN_THREADED_VALUES = 5000  # in the mean series, for threads to gain
BATCH_COST = 40_000
MAX_WORKERS = 8


def run_all(
    jobs: Sequence[Job], advance: Callable[[int], None], may_share: bool = True
) -> list[Run]:
    """Run each series with its settings. `advance` is told how many rows are newly done."""
    compile_on_first_use()
    costs = [SERIES_COST + series.rows["value"].size for series, _ in jobs]
    # The first loads the kernels, once for all processes.
    runs = [run_series(*job, advance) for job in jobs[:1]]
    is_long = may_share and len(jobs) > 2 and sum(costs[1:]) >= MIN_SHARED_COST
    if not (executor := _executor(sum(costs) / len(costs) - SERIES_COST) if is_long else None):
        return runs + [run_series(*job, advance) for job in jobs[1:]]
    try:
        batch = max(BATCH_COST * len(costs) // sum(costs), 1)
        for (series, _), run in zip(
            jobs[1:], executor.map(_run, jobs[1:], chunksize=batch), strict=True
        ):
            runs.append(run)
            advance(len(series.rows))
    finally:
        executor.shutdown(cancel_futures=True)
    return runs


def _run(job: Job) -> Run:
    return run_series(*job)


def _executor(mean_values: float) -> Executor | None:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    if (workers := min(cores, MAX_WORKERS)) == 1 or multiprocessing.parent_process():
        return None
    if sys.platform == "linux" and threading.active_count() == 1:
        return ProcessPoolExecutor(workers, multiprocessing.get_context("fork"))
    return ThreadPoolExecutor(workers) if mean_values >= MIN_THREADED_VALUES else None
