"""Measure how often a change that nobody could miss is caught, by the age of the stream."""

from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks.detectors import DETECTORS, Z_SCORE, Z_SCORE_WARM_UP, Found, z_score_rule
from benchmarks.field.cases import obvious
from benchmarks.parallel import in_parallel
from benchmarks.report import print_table
from benchmarks.scenarios import QUIET, Values

AGES = (20, 40, 100, 300, 1000)
AGES_OF = {"step": AGES, "noise": AGES[1:], "ramp": AGES[2:]}
NOISE_SEED = 777  # an offset, so that added noise is not the background's own


def evaluate(seeds: range) -> None:
    rows = in_parallel(partial(_rows, backgrounds(seeds)), AGES_OF)
    print_table(
        f"Obvious changes caught within 60 points, by the stream's age, {len(seeds)} seeds",
        ["Change", "Detector", *(f"{age:,}" for age in AGES)],
        [row for pair in rows for row in pair],
    )


def backgrounds(seeds: range) -> list[tuple[int, Values]]:
    """Draw the quiet scenarios, each with its seed. Leave out the walk that jumps by itself."""
    scenarios = [scenario for name, scenario in QUIET.items() if name != "heavy_walk"]
    return [(seed, scenario(seed)[0]) for scenario in scenarios for seed in seeds]


def share_caught(
    detect: Callable[[Values], Found], quiet: list[tuple[int, Values]], kind: str, age: int
) -> float:
    streams = (obvious(values, age, kind, NOISE_SEED + seed) for seed, values in quiet)
    runs = (detect(values) for values in streams if values is not None)
    return float(np.mean([any(index >= age for index, _ in found) for found in runs]))


def _rows(quiet: list[tuple[int, Values]], kind: str) -> list[list[str]]:
    def cells(detect: Callable[[Values], Found], youngest: int) -> list[str]:
        ages = [age for age in AGES_OF[kind] if age >= youngest]
        return [f"{share_caught(detect, quiet, kind, a):.0%}" if a in ages else "" for a in AGES]

    return [
        [kind, "Henka", *cells(DETECTORS["Henka"], 0)],
        [kind, Z_SCORE, *cells(z_score_rule, Z_SCORE_WARM_UP)],
    ]
