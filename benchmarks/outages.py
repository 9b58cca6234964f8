"""How a plain failure of a seasonal stream is paged, dated and ended.

A failure halves the values, doubles them or sets them to 0, for 50 to 150 rows. It is laid over
generated traffic, and over the quiet stretches of real metrics.
"""

import copy
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np

import henka
from benchmarks import datasets
from benchmarks.datasets import Series
from benchmarks.parallel import in_parallel
from benchmarks.report import print_table
from benchmarks.traffic import traffic
from henka.schema.alarms import Alarm, reversed_ids
from henka_kernels.describe import seasonal

FACTORS = (0.0, 0.5, 2.0)
PLACES = 24  # that are tried in each series
ROWS_BEFORE, ROWS_AFTER = 300, 100  # around a failure, which must be quiet
PLAIN_SPREADS = 10  # both of its edges must be this large
SETS = ("wsd", "aiops2018")


def evaluate(folders: list[Path], seeds: range) -> None:
    sets = {f"traffic, {step} s": [_traffic(seed, step) for seed in seeds] for step in (60, 300)}
    sets |= {folder.name: datasets.load(folder) for folder in folders if folder.name in SETS}
    rows = []
    for name, series in sets.items():
        outcomes = np.concatenate(in_parallel(partial(_outcomes, seeds[0]), series))
        rows.append([name, len(outcomes), *(f"{each:.3f}" for each in outcomes.mean(axis=0))])
    header = ["Series", "Failures", "Pages once", "Exact step", "Recovery names it"]
    print_table("Plain failures", [*header, "Exact step, without _first_jump"], rows)


def _traffic(seed: int, step: int) -> Series:
    stream = traffic(seed, 42, step)
    return Series("traffic", str(seed), stream.values[:, None], stream.times, [], 0)


def _outcomes(seed: int, series: Series) -> np.ndarray:
    outcomes = []
    for detector, values, times, length in _failures(seed, series):
        pages, is_exact, is_ended = _scores(copy.copy(detector), values, times, length)
        with patch.object(seasonal, "_first_jump", return_value=None):
            without = _scores(copy.copy(detector), values, times, length)[1]
        outcomes.append([pages == 1, is_exact, is_ended, without])
    return np.reshape(outcomes, (-1, 4))


def _failures(
    seed: int, series: Series
) -> Iterator[tuple[henka.Detector, np.ndarray, np.ndarray, int]]:
    """Yield the detector as each failure begins, the rows from then on, and how long it lasts."""
    x, times, detector = series.values[:, 0], series.times, henka.Detector()
    random = np.random.default_rng([seed, len(x)])
    for onset in np.unique(random.integers(len(x) // 3, len(x) - 400, PLACES)):
        detector.update(x[detector.count : onset], times[detector.count : onset])
        end = onset + int(random.integers(50, 150))
        part = slice(onset, end + ROWS_AFTER)
        is_labelled = any(a < part.stop and b > onset - ROWS_BEFORE for a, b in series.labels)
        if (
            is_labelled
            or np.isnan(x[[onset, end]]).any()
            or copy.copy(detector).update(x[part], times[part])
        ):
            continue
        noise = np.nanstd(np.diff(x[onset - 100 : end + 20])) / np.sqrt(2)
        edge = np.abs([np.median(x[i : i + 5]) for i in (onset, end)]).min()
        for factor in FACTORS:
            if abs(factor - 1) * edge >= PLAIN_SPREADS * noise > 0:
                values = x[part].copy()
                values[: end - onset] *= factor
                yield detector, values, times[part], end - onset


def _scores(
    detector: henka.Detector, values: np.ndarray, times: np.ndarray, length: int
) -> tuple[int, bool, bool]:
    """Count the pages, and judge the failure's first alarm as last revised."""
    onset = detector.count
    latest: dict[str, Alarm] = {each.id: each for each in detector.update(values, times)}
    alarms = [each for each in latest.values() if each.detected_index >= onset]
    own = [each for each in alarms[:1] if each.detected_index < onset + length]
    return (
        sum(each.severity != "info" for each in alarms),
        any((each.kind, each.onset_index) == ("level", onset) for each in own),
        any(each.id in reversed_ids(later) for each in own for later in alarms),
    )
