"""Turns what the scan for large departures reports into findings."""

import math

import numpy as np

from henka.detection.engines.vetoes import BASELINE_POINTS, veto_if_foreseen
from henka.detection.history import History
from henka_kernels.findings import Finding
from henka_kernels.mechanisms import Trigger
from henka_kernels.season.pattern import Pattern
from henka_kernels.size.departures import Stage
from henka_kernels.size.scan import Departure


def finding_of(departure: Departure, history: History, pattern: Pattern | None) -> Finding:
    """Make the finding for a departure as of the history's last row. `pattern` is its lead's."""
    stop = history.end - (departure.stage == Stage.ENDED)
    points = history.latest_points(departure.points + BASELINE_POINTS, stop, departure.lead)
    finding = Finding(
        Trigger.SIZE,
        index=history.end - 1,
        onset=int(points["index"][-departure.points :][0]),
        bits=bits_saved(departure.size, departure.points),
        shares=np.maximum(departure.channel_sizes**2, 1e-12),
        size=departure.size,
    )
    move = departure.level - departure.baseline
    return finding.vetoed(veto_if_foreseen(move, points, departure.points, pattern))


def bits_saved(size: float, points: int) -> float:
    """Measure what a level of their own saves on the departed values, under Student's t.

    With 6 degrees of freedom and the usual movement as its scale, a value at a size of s saves
    3.5 log2(1 + s^2 / 6) bits. Stating the level costs log2(1 + s).
    """
    return max(points * 3.5 * math.log2(1 + size**2 / 6) - math.log2(1 + size), 0.0)
