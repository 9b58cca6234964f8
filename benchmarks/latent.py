"""Accuracy and speed on streams of several channels."""

import time
import warnings
from functools import partial
from typing import NamedTuple

import numpy as np
from statsmodels.tsa.statespace.dynamic_factor_mq import DynamicFactorMQ

import henka
from benchmarks.latent_scenarios import SCENARIOS, generate
from benchmarks.parallel import in_parallel
from benchmarks.report import print_table
from benchmarks.speed import focus_alone
from henka_kernels.latent import em

REGIME = 600
HIT_WINDOW = 200
STEADY_ROWS = 5000
STEADY_STREAMS = {10: 20, 23: 12, 64: 8}
THREE_CHANNELS = ("dim_0_to_1", "dim_1_to_0", "new_loadings", "mean_shift", "variance_shift")
CHANGING = [name for name, scenario in SCENARIOS.items() if len(scenario.regimes) == 2]
STEADY = [name for name in SCENARIOS if name.startswith("steady")]


class Outcome(NamedTuple):
    """The runs of one scenario with a change."""

    delays: list[int]  # of the hits
    dimension_right: float
    told: float
    other_alarms: int


def changes(seeds: range) -> None:
    cases = [(name, 10) for name in CHANGING] + [(name, 3) for name in THREE_CHANNELS]
    print_table(
        f"Several channels: one change after {REGIME} rows, {len(seeds)} seeds",
        ["Scenario", "Channels", "Hits", "Delay", "Dimension right", "Told", "Other alarms"],
        in_parallel(partial(_change_row, seeds), cases),
    )


def _change_row(seeds: range, case: tuple[str, int]) -> list[object]:
    delays, right, told, others = change(*case, seeds)
    hits = f"{len(delays) / len(seeds):.2f}"
    return [*case, hits, f"{np.median(delays):g}", f"{right:.2f}", f"{told:.2f}", others]


def change(name: str, width: int, seeds: range) -> Outcome:
    delays, right, told, others = [], [], [], 0
    for seed in seeds:
        stream, detector, alarms = generate(name, seed, width, REGIME), henka.Detector(), {}
        for rows, dimension in zip(np.split(stream.values, 2), stream.dims, strict=True):
            alarms |= {event.id: event for event in detector.update(rows)}
            right.append(detector.latent_dimension == dimension)
        late = [alarm for alarm in alarms.values() if alarm.detected_index >= REGIME]
        delays += [
            a.detected_index - REGIME for a in late[:1] if a.detected_index < REGIME + HIT_WINDOW
        ]
        moved = stream.dims[0] != stream.dims[1]
        told.append(any(alarm.kind == "latent_dimension" for alarm in late) == moved)
        others += len(alarms) - len(late[:1])
    return Outcome(delays, np.mean(right), np.mean(told), others)


def false_alarm_rate(name: str, width: int, seeds: range, rows: int = STEADY_ROWS) -> float:
    """Count the alarms per 10,000 rows of a steady scenario."""
    streams = (generate(name, seed, width, rows) for seed in seeds)
    alarms = sum(len(henka.detect(stream.values).alarms) for stream in streams)
    return alarms / (len(seeds) * rows) * 10_000


def _steady_row(first_seed: int, name: str) -> list[str]:
    first = first_seed + 20 * STEADY.index(name)
    rates = (false_alarm_rate(name, w, range(first, first + n)) for w, n in STEADY_STREAMS.items())
    return [name, *(f"{rate:.2f}" for rate in rates)]


def false_alarms(first_seed: int) -> None:
    rows = in_parallel(partial(_steady_row, first_seed), STEADY)
    header = [
        f"{width} channels, {count * STEADY_ROWS:,} rows" for width, count in STEADY_STREAMS.items()
    ]
    print_table("Several channels: false alarms per 10,000 rows", ["Scenario", *header], rows)


def speed() -> None:
    values = generate("steady_2", 0, 23, 10_000).values
    window = (values[:512] - values[:512].mean(axis=0)) / values[:512].std(axis=0)

    def fit() -> None:
        sample = em.Sample(window)
        fitted = em.fit(sample, em.own_lags_only(sample))
        for _ in range(2):
            fitted = em.fit(sample, em.add_factor(sample, fitted))

    def fit_with_statsmodels() -> None:
        with warnings.catch_warnings(action="ignore"):
            DynamicFactorMQ(window, factors=1, factor_multiplicities=2).fit(disp=False)

    runs = (
        lambda: henka.detect(values),
        lambda: focus_alone(values[:, 0]),
        fit,
        fit_with_statsmodels,
    )
    seconds = [[_timed(run) for run in runs] for _ in range(4)][1:]
    rows, points, ours, theirs = np.median(seconds, axis=0)
    print_table(
        "Several channels: speed with 23 channels and 2 factors",
        ["Measure", "Time", "Against"],
        [
            [
                "One row, refits included",
                f"{rows * 100:.0f} µs",
                f"{rows / points:.1f} points of FOCuS",
            ],
            [
                "One cold fit of 512 rows",
                f"{ours * 1e3:.1f} ms",
                f"1/{theirs / ours:.0f} of DynamicFactorMQ",
            ],
        ],
    )


def _timed(run) -> float:
    began = time.perf_counter()
    run()
    return time.perf_counter() - began
