"""Turns what the scan for large departures reports into findings."""

import math

import numpy as np

from henka.detection.engines.vetoes import BASELINE_POINTS, veto_if_foreseen
from henka.detection.history import History
from henka_kernels.findings import Finding
from henka_kernels.mechanisms import Trigger
from henka_kernels.runtime.records import Floats
from henka_kernels.season.pattern import Pattern
from henka_kernels.size.departures import LEADING_SIZE, Stage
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
        shares=shares_by_size(departure.channel_sizes, departure.lead),
        size=departure.size,
    )
    move = departure.level - departure.baseline
    return finding.vetoed(veto_if_foreseen(move, points, departure.points, pattern))


def shares_by_size(sizes: Floats, lead: int) -> Floats:
    """Share a departure's evidence among the channels that moved further than noise does.

    Each has what `bits_saved` gives a value of its size, but the lead has the most.
    """
    shares: Floats = np.where(sizes >= LEADING_SIZE, np.log2(1 + sizes**2 / 6), 0.0)
    shares[lead] = max(1.001 * shares.max(), 1e-12)
    return shares


def bits_saved(size: float, points: int) -> float:
    """Measure what a level of their own saves on the departed values, under Student's t.

    With 6 degrees of freedom and the usual movement as its scale, a value at a size of s saves
    3.5 log2(1 + s^2 / 6) bits. Stating the level costs log2(1 + s).
    """
    return max(points * 3.5 * math.log2(1 + size**2 / 6) - math.log2(1 + size), 0.0)
