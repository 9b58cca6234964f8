"""Raises the thresholds of channels that move more than the model predicts.

No model fits real sensors well enough for a likelihood ratio to keep its false-alarm rate, and the
excess evidence grows with the window. So the threshold for a window of h rows is multiplied by

    1 + (r - 1) sqrt(h / 32)

A channel's misfit factor r is 1 for a good fit. It grows with the evidence for a change that past
checks have usually shown. None of this is in the thesis.
"""

import numpy as np

from henka_kernels.mechanisms import Adjustment, is_on
from henka_kernels.runtime.records import Floats

MISFIT_HISTORY_CHECKS = 512  # how many of the latest checks r is estimated from
MIN_CHECKS = 24  # with fewer, r is 1
QUANTILE = 0.85  # of the evidence at past checks
# For rows that follow the model, that quantile is about 1 nat in a given channel, and it seldom
# exceeds 1.5 nats in the worst of each check.
CHANNEL_NATS, WORST_CHANNEL_NATS = 1.0, 1.5
CHANNEL_SLOPE, WORST_CHANNEL_SLOPE = 1.5, 3.0  # how much r grows for each nat above those
MAX_MISFIT_FACTOR = 10.0


def estimate_misfit_factors(misfit_nats: Floats) -> Floats:
    """Estimate each channel's r (d,) from its evidence at past checks (checks, d).

    One of many channels would often look misfit by chance. So r is the lesser of two estimates:
    from the channel's own evidence, and from the greatest in any channel. The evidence includes a
    cost of ln d for naming a channel, which only the latter needs.
    """
    checks, d = misfit_nats.shape
    if checks < MIN_CHECKS or not is_on(Adjustment.MISFIT):
        return np.ones(d)
    worst = np.quantile(misfit_nats.max(axis=1), QUANTILE) - WORST_CHANNEL_NATS
    if worst <= 0:
        return np.ones(d)
    own = np.quantile(misfit_nats, QUANTILE, axis=0) + np.log(d) - CHANNEL_NATS
    excess = np.minimum(CHANNEL_SLOPE * own, WORST_CHANNEL_SLOPE * worst)
    return np.asarray(np.clip(1 + excess, 1.0, MAX_MISFIT_FACTOR))


def misfit_inflation(misfit_factors: Floats, lengths: Floats) -> Floats:
    """Return the multiplier of the threshold for each window length and channel (..., d)."""
    return 1 + (misfit_factors - 1) * np.sqrt(lengths[..., None] / 32)


def joint_inflation(misfit_factors: Floats, lengths: Floats) -> Floats:
    """Return the multiplier for evidence that all channels share, which is their median's."""
    return misfit_inflation(np.median(misfit_factors, keepdims=True), lengths)[..., 0]
