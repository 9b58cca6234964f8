"""Small versions of the other parts' measures, cheap enough to repeat for every mechanism."""

import itertools
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import datasets, labelled, latent, paging, seasons, synthetic
from benchmarks.ablations import oddities
from benchmarks.ablations.probes import Width, width_of
from benchmarks.datasets import Series
from benchmarks.detectors import DETECTORS
from benchmarks.field import obvious, scores
from benchmarks.field.cases import CASES
from benchmarks.scenarios import CHANGE, QUIET

HENKA = DETECTORS["Henka"]
FRESH = 1000  # added to the first seed, to leave behind those that the other parts use
PAGING_CELLS = 220_000  # rows times channels to take from a folder with windows
CHANGE_CELLS = 45_000  # and from one with changes
STEADY_ROWS = 1500


class Figure(NamedTuple):
    value: float
    style: str  # a format
    unit: float  # moves of different figures are ranked in multiples of their units

    def __str__(self) -> str:
        return format(self.value, self.style)


Figures = dict[str, Figure]


class Measure(NamedTuple):
    take: Callable[[], Figures]
    width: Width | None  # of its streams; None if it is never left out
    sample: str


def measures(first_seed: int, folders: list[Path], scale: float) -> list[Measure]:
    """List the measures, with `scale` times their usual numbers of seeds and series."""
    found = []
    for take, width, count in (
        (_quiet, Width.ONE, 2),
        (_changes, Width.ONE, 6),
        (_early_step, Width.ONE, 40),
        (_obvious, Width.ONE, 1),
        (_field, Width.ONE, 1),
        (_traffic, Width.ONE, 5),
        (_several_changes, None, 1),
        (_several_quiet, None, 1),
        (_oddities, None, 3),
    ):
        seeds = range(first_seed + FRESH, first_seed + FRESH + math.ceil(scale * count))
        found.append(Measure(partial(take, seeds), width, f"seeds: {len(seeds)}"))
    for folder in folders:
        if not datasets.has_windows(folder):
            take, cells = _change_f1, CHANGE_CELLS
        elif not datasets.has_changes(folder):
            take, cells = _paging_f1, PAGING_CELLS
        else:
            continue
        series = _subset(labelled.scored(datasets.load(folder))[datasets.TUNED], scale * cells)
        widths = {width_of(each.values) for each in series}
        width = widths.pop() if len(widths) == 1 else None
        found.append(Measure(partial(take, series), width, f"series: {len(series)}"))
    return found


def _subset(series: list[Series], cells: float) -> list[Series]:
    """Pick whole series, evenly spread, that hold about this many values."""
    count = max(1, round(cells / np.mean([each.values.size for each in series])))
    return [series[i] for i in np.unique(np.arange(count) * len(series) // count)]


def _quiet(seeds: range) -> Figures:
    rates = [synthetic.rate(synthetic.quiet_alarms(HENKA, name, seeds), seeds) for name in QUIET]
    return {"false alarms per 10,000": Figure(np.mean(rates), ".2f", 0.1)}


def _changes(seeds: range) -> Figures:
    delays = [delay for name in CHANGE for delay in synthetic.delays(HENKA, name, seeds)]
    return _hits_and_delay("synthetic", delays, len(CHANGE) * len(seeds))


def _early_step(seeds: range) -> Figures:
    delays = synthetic.delays(HENKA, synthetic.EARLY_STEP, seeds)
    return _hits_and_delay("early step", delays, len(seeds))


def _hits_and_delay(name: str, delays: list[int], runs: int) -> Figures:
    return {
        f"{name} hits": Figure(len(delays) / runs, ".0%", max(0.03, 2 / runs)),
        f"{name} mean delay": Figure(np.mean(delays) if delays else math.inf, ".1f", 4),
    }


def _obvious(seeds: range) -> Figures:
    quiet, figures = obvious.backgrounds(seeds), {}
    for kind, ages in obvious.AGES_OF.items():
        shares = [obvious.share_caught(HENKA, quiet, kind, age) for age in ages]
        figures[f"obvious {kind} caught"] = Figure(np.mean(shares), ".0%", 0.03)
    return figures


def _field(seeds: range) -> Figures:
    right = sum(scores.henka_right(name, seeds) for name in CASES) / len(seeds)
    return {"field cases right": Figure(right, ".3g", 1)}


def _traffic(seeds: range) -> Figures:
    outcomes = [seasons.measure(seed, 300) for seed in seeds]
    caught = np.mean([share for share, _ in seasons.caught(outcomes)])
    return {
        "traffic false alarms a month": Figure(np.mean([o.late for o in outcomes]), ".2f", 0.5),
        "traffic incidents caught": Figure(caught, ".0%", 0.1),
    }


def _several_changes(seeds: range) -> Figures:
    delays = [delay for name in latent.CHANGING for delay in latent.change(name, 10, seeds).delays]
    return _hits_and_delay("several-channel", delays, len(latent.CHANGING) * len(seeds))


def _several_quiet(seeds: range) -> Figures:
    # The scenarios of one seed share their noise, so each gets seeds of its own.
    rates = [
        latent.false_alarm_rate(name, 10, range(first, first + len(seeds)), STEADY_ROWS)
        for first, name in zip(
            itertools.count(seeds.start, len(seeds)), latent.STEADY, strict=False
        )
    ]
    return {"several-channel false alarms per 10,000": Figure(np.mean(rates), ".2f", 0.7)}


def _oddities(seeds: range) -> Figures:
    return {
        f"mistakes on {name}": Figure(
            np.mean([oddities.mistakes(name, seed) for seed in seeds]), ".1f", 0.4
        )
        for name in oddities.ODDITIES
    }


def _paging_f1(series: list[Series]) -> Figures:
    f1 = paging.tally(series, map(paging.henka_pages, series)).f1
    return {f"{series[0].folder} paging F1": Figure(f1, ".2f", 0.04)}


def _change_f1(series: list[Series]) -> Figures:
    f1 = np.mean([labelled.henka_f1(each) for each in series])
    return {f"{series[0].folder} change F1": Figure(f1, ".3f", 0.03)}
