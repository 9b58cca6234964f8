"""Time per observation beside the peers, the size of the state, and whether the loops vectorise."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from changepoint_online import Focus, Gaussian
from river.drift import ADWIN, PageHinkley

import henka
from benchmarks import datasets
from benchmarks.report import print_table
from benchmarks.scenarios import Values
from benchmarks.traffic import traffic
from henka.detection.pipeline import Pipeline
from henka.detection.snapshot import save, snapshot_of
from henka.detection.warm_up import compile_kernels
from henka.schema.observations import make_rows

LENGTH = 50_000
BATCH = 1_000
ROUNDS = 7
REAL_FOLDERS, REAL_ROUNDS = ("wsd", "asd"), 3


def _in_batches(values: Values, size: int = BATCH, times: Values | None = None) -> henka.Detector:
    detector = henka.Detector()
    for start in range(0, len(values), size):
        part = slice(start, start + size)
        detector.update(values[part], None if times is None else times[part])
    return detector


def focus_alone(values: Values) -> None:
    focus = Focus(Gaussian())
    for value in values.tolist():
        focus.update(value)
        focus.statistic()


def _river(detector: ADWIN | PageHinkley, values: Values) -> None:
    for value in values.tolist():
        detector.update(value)


def _microseconds(runs: dict[str, Callable[[Values], object]]) -> dict[str, float]:
    """Medians over interleaved rounds on white noise, so that a busy machine slows all alike."""
    times: dict[str, list[float]] = {name: [] for name in runs}
    for seed in range(ROUNDS):
        values = np.random.default_rng(seed).standard_normal(LENGTH)
        for name, run in runs.items():
            began = time.perf_counter()
            run(values)
            times[name].append((time.perf_counter() - began) / LENGTH * 1e6)
    return {name: float(np.median(each)) for name, each in times.items()}


def _real_microseconds(folder: Path) -> float:
    """Time a value of a folder's series, in timed batches, and take the median of rounds."""
    series, seconds = datasets.load(folder), []
    for _ in range(REAL_ROUNDS):
        began = time.perf_counter()
        for each in series:
            _in_batches(each.values, BATCH, each.times)
        seconds.append(time.perf_counter() - began)
    return float(np.median(seconds)) / sum(each.values.size for each in series) * 1e6


def speed(folders: list[Path]) -> None:
    compile_kernels()
    wave, weekly = 5 * np.sin(2 * np.pi * np.arange(LENGTH) / 288), traffic(0, 190)
    times = _microseconds(
        {
            f"Henka, batches of {BATCH:,}": _in_batches,
            "Henka, with a period": lambda values: _in_batches(values + wave),
            "Henka, timed traffic": lambda _: _in_batches(
                weekly.values[:LENGTH], BATCH, weekly.times[:LENGTH]
            ),
            "Henka, one at a time": lambda values: _in_batches(values, 1),
            "FOCuS": focus_alone,
            "ADWIN": lambda values: _river(ADWIN(), values),
            "PageHinkley": lambda values: _river(PageHinkley(), values),
        }
    )
    for folder in folders:
        if folder.name in REAL_FOLDERS:
            times[f"Henka, a value of {folder.name}, timed batches of {BATCH:,}"] = (
                _real_microseconds(folder)
            )
    times["Henka, batches, vectoriser off"] = _without_vectoriser()
    print_table(
        "Speed on one core",
        ["Detector", "µs per observation", "Times FOCuS's speed"],
        [[name, f"{us:.2f}", f"{times['FOCuS'] / us:.2f}"] for name, us in times.items()],
    )
    detector = Pipeline.new(henka.Settings())
    detector.apply(make_rows(np.random.default_rng(0).normal(np.repeat([0, 3], LENGTH))))
    print_table(
        "Size after 100,000 observations and an alarm",
        ["State", "Bytes"],
        [
            ["Snapshot in a store", f"{len(snapshot_of(detector)):,}"],
            ["`to_bytes()`, which adds the history", f"{len(save(detector)):,}"],
        ],
    )


def _without_vectoriser() -> float:
    """The same kernels compiled as scalar code. They should take several times as long."""
    with tempfile.TemporaryDirectory() as cache:
        changes = {"NUMBA_LOOP_VECTORIZE": "0", "NUMBA_CACHE_DIR": cache}
        command = [sys.executable, "-m", __name__]
        return float(
            subprocess.check_output(command, env=os.environ | changes, stderr=subprocess.DEVNULL)
        )


if __name__ == "__main__":
    henka.Detector().update(0.0)
    print(_microseconds({"scalar": _in_batches})["scalar"])
