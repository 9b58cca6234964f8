"""Raises the thresholds of a stream whose levels move more than its model predicts.

No model fits real sensors well enough for a likelihood ratio to keep its false-alarm rate, and the
excess evidence grows with the window. So the threshold for a window of h rows is multiplied by

    1 + (r - 1) sqrt(h / 32)

The misfit factor r is 1 for a good fit. It grows with the evidence for a level shift that the
stream's past checks have usually shown. None of this is in the thesis.
"""

import numpy as np

from henka_kernels.mechanisms import Adjustment, is_on
from henka_kernels.runtime.records import Floats

MISFIT_HISTORY_CHECKS = 512  # how many of the latest checks r is estimated from
MIN_CHECKS = 24  # with fewer, r is 1
QUANTILE = 0.85  # of the evidence at past checks
GOOD_FIT_NATS = 1.0  # for rows that follow the model, that quantile stays under this
FACTOR_PER_NAT = 0.75  # how fast r grows above it
MAX_MISFIT_FACTOR = 3.0
# The fixed r of a stream with several seasonal channels. The residuals of seasonal patterns vary by
# the hour and the day, most of all where the patterns rise or fall together.
SEASONAL_MISFIT_FACTOR = 5.0


def estimate_misfit_factor(misfit_nats: Floats, is_seasonal: bool) -> float:
    """Estimate r from the evidence for a level shift at past checks (checks,)."""
    if is_seasonal and is_on(Adjustment.SEASONAL_MISFIT):
        return SEASONAL_MISFIT_FACTOR
    if not is_on(Adjustment.MISFIT):
        return 1.0
    usual = float(np.quantile(misfit_nats, QUANTILE)) if len(misfit_nats) >= MIN_CHECKS else 0.0
    return min(1 + FACTOR_PER_NAT * max(usual - GOOD_FIT_NATS, 0.0), MAX_MISFIT_FACTOR)


def misfit_inflation(misfit_factor: float, lengths: Floats) -> Floats:
    """Return the multiplier of the threshold for windows of these lengths."""
    return 1 + (misfit_factor - 1) * np.sqrt(lengths / 32)
