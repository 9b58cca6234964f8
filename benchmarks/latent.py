"""Accuracy and speed on streams of several channels."""

import time
import warnings

import numpy as np
from statsmodels.tsa.statespace.dynamic_factor_mq import DynamicFactorMQ

import henka
from benchmarks.latent_scenarios import SCENARIOS, generate
from benchmarks.report import print_table
from benchmarks.speed import focus_alone
from henka_kernels.latent import em

REGIME = 600
HIT_WINDOW = 200
STEADY_ROWS = 5000
STEADY_STREAMS = {10: 20, 23: 12, 64: 8}
THREE_CHANNELS = ("dim_0_to_1", "dim_1_to_0", "new_loadings", "mean_shift", "variance_shift")


def changes(seeds: range) -> None:
    names = [name for name, scenario in SCENARIOS.items() if len(scenario.regimes) == 2]
    cases = [(name, 10) for name in names] + [(name, 3) for name in THREE_CHANNELS]
    print_table(
        f"Several channels: one change after {REGIME} rows, {len(seeds)} seeds",
        ["Scenario", "Channels", "Hits", "Delay", "Dimension right", "Told", "Other alarms"],
        [[name, width, *_change(name, width, seeds)] for name, width in cases],
    )


def _change(name: str, width: int, seeds: range) -> list[str]:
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
    shares = (len(delays) / len(seeds), np.mean(right), np.mean(told))
    hits, *rest = (f"{share:.2f}" for share in shares)
    return [hits, f"{np.median(delays):g}", *rest, str(others)]


def false_alarms(first_seed: int) -> None:
    rows = []
    for name in (name for name in SCENARIOS if name.startswith("steady")):
        rates = []
        for width, count in STEADY_STREAMS.items():
            streams = (
                generate(name, first_seed + 20 * len(rows) + i, width, STEADY_ROWS)
                for i in range(count)
            )
            alarms = sum(len(henka.detect(stream.values).alarms) for stream in streams)
            rates.append(f"{alarms / (count * STEADY_ROWS) * 10_000:.2f}")
        rows.append([name, *rates])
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
