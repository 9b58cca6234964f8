"""Count the seeds on which Henka and the z-score rule get each field case right."""

from functools import partial
from typing import NamedTuple

import henka
from benchmarks.detectors import Z_SCORE, Z_SCORE_WARM_UP, z_score_rule
from benchmarks.field.cases import CASES, is_right, up_after_a_failed_scrape
from benchmarks.parallel import in_parallel
from benchmarks.report import print_table
from henka.schema.alarms import NOTABLE

SEEDS, ENOUGH = 10, 8


class _Page(NamedTuple):
    """An alarm of the z-score rule, in the form that the judge reads."""

    detected_index: int
    onset_index: int
    severity: str = NOTABLE


def evaluate(first_seed: int) -> None:
    counts = in_parallel(partial(_counts, range(first_seed, first_seed + SEEDS)), CASES)
    rows = [
        [name, *("" if count is None else f"{count / SEEDS:.0%}" for count in pair)]
        for name, pair in zip(CASES, counts, strict=True)
    ]
    judged = ([n for n in column if n is not None] for column in zip(*counts, strict=True))
    totals = [f"{sum(n >= ENOUGH for n in column)} of {len(column)}" for column in judged]
    print_table(
        f"Field cases: share right of {SEEDS} seeds (blank: too short for the rule to start)",
        ["Case", "Henka", Z_SCORE],
        [*rows, [f"**right in {ENOUGH} of {SEEDS}**", *totals]],
    )


def henka_right(name: str, seeds: range) -> int:
    """Count the seeds on which Henka gets this case right."""
    return sum(
        is_right(henka.detect(values, times).alarms, len(values), *wanted, CASES[name][1])
        for values, times, *wanted in _streams(name, seeds)
    )


def _z_score_right(name: str, seeds: range) -> int | None:
    right = 0
    for values, _, *wanted in _streams(name, seeds):
        if len(values) <= Z_SCORE_WARM_UP:
            return None
        pages = [_Page(*found) for found in z_score_rule(values)]
        right += is_right(pages, len(values), *wanted, CASES[name][1])
    return right


def _counts(seeds: range, name: str) -> tuple[int, int | None]:
    return henka_right(name, seeds), _z_score_right(name, seeds)


def _streams(name: str, seeds: range) -> list[tuple]:
    make = CASES[name][0]
    if make is up_after_a_failed_scrape:  # adds its seed to a length, and is meant for 0 to 9
        seeds = range(len(seeds))
    return [make(seed) for seed in seeds]
