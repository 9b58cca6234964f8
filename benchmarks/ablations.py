"""What a mechanism buys: the same measures with it switched off."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

import henka
from benchmarks import seasons
from benchmarks.report import print_table
from benchmarks.scenarios import CHANGE, CHANGE_AT, HIT_WINDOW, QUIET
from henka_kernels.mechanisms import MECHANISMS, switched_off

BY_NAME = {mechanism.name.lower(): mechanism for mechanism in MECHANISMS}
# Those that the docs show.
USUAL = [
    "null_models",
    "head_start",
    "jump_credit",
    "seasons",
    "past_extremes",
    "noise_by_phase",
    "week_shares_day",
    "edge_slack",
    "clock_change",
]
MEASURES = [
    "False alarms per 10,000",
    "2 sd at point 30: delay",
    "Step on AR: hits",
    "Traffic: false alarms a month",
    "Outages caught",
]


def ablations(first_seed: int, names: list[str]) -> None:
    with ProcessPoolExecutor(2) as pool:
        rows = list(pool.map(partial(_row, first_seed), [None, *names]))
    print_table("With one mechanism switched off", ["Without", *MEASURES], rows)


def _row(first_seed: int, name: str | None) -> list[str]:
    with switched_off(*[BY_NAME[name]] if name else []):
        return [f"`{name}`" if name else "Nothing", *_measure(first_seed)]


def _delay(values: np.ndarray, at: int) -> float:
    alarms = henka.detect(values[: at + HIT_WINDOW]).alarms
    return min((a.detected_index - at for a in alarms if a.detected_index >= at), default=np.inf)


def _measure(first: int) -> list[str]:
    few, many = range(first, first + 8), range(first, first + 200)
    quiet = [len(henka.detect(each(seed)[0]).alarms) for each in QUIET.values() for seed in few]
    steps = (np.random.default_rng(seed).normal(2.0 * (np.arange(230) >= 30)) for seed in many)
    early = np.median([_delay(values, 30) for values in steps])
    hits = np.mean([_delay(CHANGE["step_on_ar"](seed)[0], CHANGE_AT) < np.inf for seed in many])
    _, late, outage, *_ = np.transpose([seasons.measure(seed, 300) for seed in many[:16]])
    caught = np.mean(outage <= 1)
    return [
        f"{np.mean(quiet):.2f}",
        f"{early:g}",
        f"{hits:.0%}",
        f"{late.mean():.2f}",
        f"{caught:.0%}",
    ]
