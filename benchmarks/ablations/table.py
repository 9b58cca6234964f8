"""Switch off one mechanism at a time, and print the figures that moved most.

To save time, the measures on a width of stream are left out if the mechanism changes nothing in
that width's probe but does in the other's. A probe can miss a rule that seldom acts, so the table
says what was left out, and nothing is left out for mechanisms that are asked for by name.
"""

from functools import partial
from pathlib import Path

from benchmarks.ablations.measures import Figures, Measure, measures
from benchmarks.ablations.probes import Width, probe
from benchmarks.parallel import in_parallel
from benchmarks.report import print_table
from henka_kernels.mechanisms import MECHANISMS, switched_off

BY_NAME = {mechanism.name.lower(): mechanism for mechanism in MECHANISMS}
SHOWN = 3


def evaluate(first_seed: int, folders: list[Path], names: list[str], scale: float) -> None:
    """Measure without each of these mechanisms, or without each there is if none is named."""
    suite = measures(first_seed, folders, scale)
    taken = in_parallel(_take, suite)
    print_table(
        "With every mechanism",
        ["Measure", "Figure", "Sample"],
        [
            [name, figure, measure.sample]
            for measure, figures in zip(suite, taken, strict=True)
            for name, figure in figures.items()
        ],
    )
    baseline = {name: figure for figures in taken for name, figure in figures.items()}
    row = partial(_row, suite, baseline, None if names else probe())
    print_table(
        "With one mechanism switched off",
        ["Without", "What moved most: with -> without", "Left out"],
        in_parallel(row, names or BY_NAME),
    )


def _take(measure: Measure) -> Figures:
    return measure.take()


def _row(
    suite: list[Measure], baseline: Figures, probed: dict[Width, list[str]] | None, name: str
) -> list[str]:
    with switched_off(BY_NAME[name]):
        left_out = _unaffected(probed) if probed else []
        taken = [measure.take() for measure in suite if measure.width not in left_out]
    without = {label: figure for figures in taken for label, figure in figures.items()}
    return [f"`{name}`", _largest_moves(baseline, without), ", ".join(left_out)]


def _unaffected(probed: dict[Width, list[str]]) -> list[Width]:
    """List the widths whose probes are unchanged, unless all are: that tells nothing."""
    same = [width for width, events in probe().items() if events == probed[width]]
    return same if len(same) < len(probed) else []


def _largest_moves(baseline: Figures, without: Figures) -> str:
    moves = {
        name: abs(figure.value - baseline[name].value) / figure.unit
        for name, figure in without.items()
        if str(figure) != str(baseline[name])
    }
    largest = sorted(moves, key=moves.get, reverse=True)[:SHOWN]
    return (
        "; ".join(f"{name}: {baseline[name]} -> {without[name]}" for name in largest) or "nothing"
    )
