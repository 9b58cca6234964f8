"""Finds a change in a channel that a `Frame` set aside as a constant, a copy or a sum of others.

This is not in the thesis.
"""

import math
from dataclasses import replace

import numpy as np

from henka_kernels.findings import Finding
from henka_kernels.latent.frame import Frame
from henka_kernels.mechanisms import Trigger, is_on
from henka_kernels.runtime.records import Floats

BROKEN_ROWS = 8  # a relation that is broken on this many consecutive rows is a change


def check_relations(
    frame: Frame, rows: Floats, runs: Floats, index: int, earlier_rows: int, may_alarm: bool
) -> tuple[int, Floats, Finding | None]:
    """Read rows (n, channels) from `index`, stopping when a relation has been broken long enough.

    `runs` (relations,) counts the latest consecutive rows that broke each relation. A row with a
    missing value neither extends a run nor ends it. `earlier_rows` counts the regime's retained
    rows before these. Return the number of rows read, the new runs, and any finding.
    """
    broken = frame.broken_relations(rows)
    if not runs.any() and not (broken == 1).any():
        return len(rows), runs, None
    for taken, row in enumerate(broken, start=1):
        runs = _extended(runs, row)
        if runs.max() < BROKEN_ROWS or not (may_alarm and is_on(Trigger.BROKEN_RELATION)):
            continue
        shares = np.zeros(len(frame.centre))
        shares[frame.relation_channels] = runs >= BROKEN_ROWS
        bits, end = bits_saved(earlier_rows + taken - BROKEN_ROWS, BROKEN_ROWS), index + taken
        finding = Finding(Trigger.BROKEN_RELATION, end - 1, end - BROKEN_ROWS, bits, shares)
        has_sources = frame.relation_coefficients[:, runs.argmax()].any()
        return taken, runs, replace(finding, concerns="relation" if has_sources else "level")
    return len(rows), runs, None


def frame_and_runs(rows: Floats, old_runs: Floats) -> tuple[Frame, Floats]:
    """Estimate a new frame from rows (n, channels), and count the runs that they end with.

    A few broken rows would hide their relation from the frame before it could raise an alarm. So
    while one of the last frame's `old_runs` is under way, the latest rows are left out. Twice
    `BROKEN_ROWS` leaves room for missing values among them.
    """
    end = len(rows) - 2 * BROKEN_ROWS * bool(old_runs.any())
    frame = Frame.of(rows[:end])
    runs = np.zeros(len(frame.relation_channels))
    for row in frame.broken_relations(rows[end:]):
        runs = _extended(runs, row)
    return frame, runs


def _extended(runs: Floats, broken: Floats) -> Floats:
    """Update the runs (relations,) with one row of `Frame.broken_relations`."""
    return np.where(np.isnan(broken), runs, (runs + 1) * broken)


def bits_saved(kept: int, broken: int) -> float:
    """Measure what declaring a change saves, when `broken` rows follow `kept` that obey a relation.

    A channel without noise has no density, so the code is for the flag "this row breaks it". By the
    Krichevsky-Trofimov estimate, the i-th broken row has probability (i + 1/2) / (kept + i + 1)
    without a change, and (i + 1/2) / (i + 1) with one. The product of the ratios is a binomial
    coefficient.
    """
    return math.log2(math.comb(kept + broken, broken))
