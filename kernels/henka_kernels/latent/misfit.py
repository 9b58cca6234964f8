"""How much more a stream's levels move than its model says. Not in the thesis.

No model fits real sensors well enough for a likelihood ratio to keep its false-alarm rate, and the
misfit adds up with the window. So evidence over h rows is divided by 1 + (r - 1) sqrt(h / 32).
r is 1 for a good fit, and grows with the evidence for a new level at the stream's past checks.
"""

import numpy as np

from henka_kernels.mechanisms import Adjustment, is_on
from henka_kernels.runtime.records import Floats

REMEMBERED = 512  # checks
LEAST_CHECKS = 24
QUANTILE = 0.85
ORDINARY = 1.0  # nats. Rows that follow the model stay under it at that quantile.
PER_NAT = 0.75
MOST = 3.0
SEASONAL = 5.0  # what patterns leave differs by the hour and the day, and most at shared edges


def restlessness(unrest: Floats, seasonal: bool) -> float:
    """r, from the nats at past checks (checks,)."""
    if seasonal and is_on(Adjustment.SEASONAL_MISFIT):
        return SEASONAL
    if not is_on(Adjustment.MISFIT):
        return 1.0
    usual = float(np.quantile(unrest, QUANTILE)) if len(unrest) >= LEAST_CHECKS else 0.0
    return min(1 + PER_NAT * max(usual - ORDINARY, 0.0), MOST)


def doubt(restless: float, lengths: Floats) -> Floats:
    return 1 + (restless - 1) * np.sqrt(lengths / 32)
