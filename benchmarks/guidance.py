"""Figures by which users choose settings, set a gate and plan an upgrade."""

import time
from functools import partial

import numpy as np
import pandas as pd

import henka
from benchmarks.parallel import in_parallel
from benchmarks.report import print_table
from benchmarks.traffic import traffic
from henka.detection.notes import Notes
from henka.detection.pipeline import Pipeline
from henka.detection.rebuild import rebuild
from henka.detection.warm_up import compile_kernels
from henka.schema.observations import make_rows

STEP_AT, COMMITS = 1000, 100
SIZES = np.arange(1, 10.5, 0.5)  # of a regression, in standard deviations
RELEARNT = ((1, 2000), (1, 8000), (1, 20_000), (4, 20_000), (16, 20_000))  # channels and rows


def evaluate(seeds: range) -> None:
    print_table(
        f"A step of one standard deviation, {len(seeds)} seeds",
        ["`false_alarm_every`", "Median delay"],
        in_parallel(partial(_delay_row, seeds), [5000, 50_000, 500_000, 5_000_000]),
    )
    print_table(
        f"The least regression that half of {len(seeds)} seeds report, in standard deviations",
        ["Runs since", "As a warning", "At all"],
        in_parallel(partial(_gate_row, seeds), [1, 4, 16]),
    )
    compile_kernels()
    rows = [
        [width, f"{count:,}", f"{_relearning_ms(width, count):.0f}"] for width, count in RELEARNT
    ]
    print_table("Relearning a stream", ["Channels", "Observations so far", "ms"], rows)


def _delay_row(seeds: range, every: int) -> list[str]:
    def delay(seed: int) -> float:
        values = np.random.default_rng(seed).normal(np.arange(2 * STEP_AT) >= STEP_AT)
        found = (a.detected_index for a in henka.detect(values, false_alarm_every=every).alarms)
        return next((index - STEP_AT for index in found if index >= STEP_AT), np.inf)

    return [f"{every:,}", f"{np.median([delay(seed) for seed in seeds]):g}"]


def _gate_row(seeds: range, runs: int) -> list[object]:
    commits = pd.Index([f"c{i:06x}" for i in range(COMMITS + runs)], name="commit")
    noise = np.random.default_rng(seeds.start).normal(100, 1, (len(commits), len(seeds)))
    least: dict[str, float] = {}
    for size in SIZES:
        values = noise + size * (np.arange(len(commits)) >= COMMITS)[:, None]
        alarms = henka.detect_each(pd.DataFrame(values, commits)).alarms
        rises = [a for a in alarms if a.direction == "up" and a.detected_index >= COMMITS]
        for name, found in ("warning", [a for a in rises if a.severity != "info"]), ("any", rises):
            if 2 * len({alarm.stream for alarm in found}) >= len(seeds):
                least.setdefault(name, size)
    return [runs, *(f"{least.get(name, np.inf):g}" for name in ("warning", "any"))]


def _relearning_ms(width: int, count: int) -> float:
    """Time what an upgrade does to a stream of generated traffic, and take the median of five."""
    made = traffic(0, days=count / 250)
    values, times = made.values[:count], made.times[:count]
    channels = tuple(map(str, range(width))) if width > 1 else ()
    if channels:
        values = values[:, None] * np.random.default_rng(0).normal(1, 0.05, (count, width))
    old, seconds = Pipeline.new(henka.Settings(), channels), []
    old.apply(make_rows(values, times))
    for _ in range(5):
        began = time.perf_counter()
        rebuild(old.settings, channels, old.history, None, Notes.of(old))
        seconds.append(time.perf_counter() - began)
    return 1000 * float(np.median(seconds))
