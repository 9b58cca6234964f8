"""Turns what the scan for large departures reports into findings."""

import math

import numpy as np

from henka.detection.history import History
from henka_kernels.findings import Finding
from henka_kernels.mechanisms import Trigger, Veto, is_on
from henka_kernels.season.choice import Axis
from henka_kernels.season.pattern import Pattern
from henka_kernels.size.scan import Departure, Stage

BASELINE_POINTS = 12
EXPECTED_SHARE = 0.4  # of a move: a pattern that makes this much of it has foreseen it


def finding_of(departure: Departure, history: History, pattern: Pattern | None) -> Finding:
    """Make the finding for a departure as of the history's last row. `pattern` is its lead's."""
    stop = history.end - (departure.stage == Stage.ENDED)
    points = history.latest_points(departure.points + BASELINE_POINTS, stop, departure.lead)
    finding = Finding(
        Trigger.SIZE,
        index=history.end - 1,
        onset=int(points["index"][-departure.points :][0]),
        bits=_bits_saved(departure),
        shares=np.maximum(departure.channel_sizes**2, 1e-12),
        size=departure.size,
    )
    if pattern and is_on(Veto.IN_PATTERN) and len(points) > departure.points:
        at = points["index" if pattern.axis == Axis.INDEX else "time"].astype(float)
        moves = pattern.moves_near(at, departure.points)
        if (moves / (departure.level - departure.baseline)).max() > EXPECTED_SHARE:
            return finding.vetoed(Veto.IN_PATTERN)
    return finding


def _bits_saved(departure: Departure) -> float:
    """Measure what a level of their own saves on the departed values, under Student's t.

    With 6 degrees of freedom and the usual movement as its scale, a value at a size of s saves
    3.5 log2(1 + s^2 / 6) bits. Stating the level costs log2(1 + s).
    """
    size = departure.size
    return max(departure.points * 3.5 * math.log2(1 + size**2 / 6) - math.log2(1 + size), 0.0)
