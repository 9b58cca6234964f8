"""Compiles the kernels ahead of their use. Run as a module, it compiles one size of tracker."""

import logging
import sys
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba.core import event

from henka.detection.pipeline import Pipeline
from henka.detection.pool import Pool
from henka.schema.alarms import Alarm
from henka.schema.batch import Batch
from henka.schema.settings import Settings
from henka_kernels.order.shapes import capacity
from henka_kernels.order.tracker import Tracker
from henka_kernels.runtime.compiled import ENTRY_POINTS, is_cached

log = logging.getLogger(__name__)


class _Notice(event.Listener):
    """Tells the user, once, why the process pauses."""

    is_given = False

    def give(self, what: str) -> None:
        if not self.is_given:
            self.is_given = True
            log.warning("Henka is compiling %s", what)

    def on_start(self, event: event.Event) -> None:
        if event.data["dispatcher"] in ENTRY_POINTS:
            self.give("a detector for these settings and this machine. This happens once.")

    def on_end(self, event: event.Event) -> None:
        pass


_NOTICE = _Notice()
event.register("numba:compile", _NOTICE)  # type: ignore[no-untyped-call]


def compile_kernels() -> None:
    """Compile or load all the machine code that default settings need, so that no request waits.

    If it has to be compiled, say so and log each step.
    """
    steps, random = np.arange(600), np.random.default_rng(0)
    noise, wave = random.normal(size=(600, 2)), 10 * np.sin(steps / 24 * 2 * np.pi)
    seasonal = noise[:, 0] + wave + 30 * (steps > 500)
    runs: dict[str, Callable[[], object]] = {
        "one channel": lambda: _run(noise[:2, 0], counter=True),
        "alarms": lambda: _run(noise[:64, 0] + 20 * (steps[:64] > 40)),
        "seasons": lambda: [_run(seasonal, seconds * steps) for seconds in (60, 3600)],
        "pools": _run_pool,
        "several channels": lambda: _run(random.normal(size=(64, 6)) + 3 * noise[:64, :1]),
    }
    if is_new := not is_cached():
        _NOTICE.give("its detector for this machine. This takes about a minute, and happens once.")
    for number, (name, run) in enumerate(runs.items(), 1):
        if is_new:
            log.info("Step %d of %d: %s", number, len(runs), name)
        run()


@cache
def compile_on_first_use() -> None:
    """Compile all kernels if this machine has yet to. Otherwise each loads when it is needed."""
    if not is_cached():
        compile_kernels()


def tracker_size(settings: Settings) -> tuple[int, int]:
    """Return the largest `max_order` and `frontier_size` with these settings' machine code."""
    sizes = capacity(settings.max_order, settings.frontier_size)
    return sizes["lags"], sizes["slots"]


def compile_tracker(max_order: int, slots: int) -> None:
    Tracker.new(max_order, slots).compile()


def _run(values: Any, timestamps: Any = None, counter: bool = False) -> list[Alarm]:
    batch = Batch.of(values, timestamps)
    pipeline = Pipeline.new(Settings(counter=counter), batch.channels())
    pipeline.start_recording()
    return pipeline.apply(batch.rows)


def _run_pool() -> None:
    Pool(0, 0).advance(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))


if __name__ == "__main__":
    compile_tracker(*map(int, sys.argv[1:]))
