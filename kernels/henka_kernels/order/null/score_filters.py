"""Score-driven filters for the level and the volatility of the errors. Not in the thesis.

They let a wandering level or clustered volatility count as one regime. Both take the incumbent's
standardised error a, and follow the score of Student's t with 6 degrees of freedom:

    c = a - mu;        mu += 0.05 * 7 c / (6 + c^2)
    k = b / sigma;     sigma^2 += 0.1 sigma^2 (7 k^2 / (6 + k^2) - 1) - 0.02 (sigma^2 - 1)

b is c while the level filter is on, and otherwise a. Both filters always run, but a filter is on,
and its output used, only while it has saved over 2 nats of code length.
"""

import math

from henka_kernels.mechanisms import Adjustment
from henka_kernels.runtime.compiled import kernel
from henka_kernels.runtime.records import Record, Switches

FORGETTING_FACTOR = 0.9998  # applied to the nats saved at each observation
NATS_TO_SWITCH_ON = 2.0


class ScoreFilters(Record):
    """Each filter's estimate, the code length that it has saved, and whether it is on."""

    level: float  # mu
    variance: float  # sigma^2
    level_nats_saved: float
    variance_nats_saved: float
    level_is_on: bool
    variance_is_on: bool


@kernel
def apply_filters(filters: ScoreFilters, error: float, min_variance: float) -> tuple[float, float]:
    """Update both filters with a standardised error.

    Return the residual, which is the error after those filters that are on. Also return the scale
    that was divided out, which is 1 while the volatility filter is off.
    """
    centred = error - filters.level
    filters.level += 0.05 * 7 * centred / (6 + centred * centred)
    filters.level_nats_saved = _add_saving(filters.level_nats_saved, _nats_saved(error, centred))
    unscaled = centred if filters.level_is_on else error

    variance = max(filters.variance, min_variance)
    scale = math.sqrt(variance)
    scaled = unscaled / scale
    variance_score = 7 * scaled * scaled / (6 + scaled * scaled) - 1
    filters.variance = variance + 0.1 * variance * variance_score - 0.02 * (variance - 1)
    saved = _nats_saved(unscaled, scaled) - math.log(scale)
    filters.variance_nats_saved = _add_saving(filters.variance_nats_saved, saved)
    return (scaled, scale) if filters.variance_is_on else (unscaled, 1.0)


@kernel
def switch_filters(filters: ScoreFilters, on: Switches) -> None:
    """Switch each filter on or off, according to what it has saved.

    Call this only while no change is suspected: a filter that is switched on during a change would
    absorb it.
    """
    if on[Adjustment.SCORE_FILTERS.value]:
        filters.level_is_on = filters.level_nats_saved > NATS_TO_SWITCH_ON
        filters.variance_is_on = filters.variance_nats_saved > NATS_TO_SWITCH_ON


@kernel
def _nats_saved(unfiltered: float, filtered: float) -> float:
    """Return ln t_6(filtered) - ln t_6(unfiltered), where t_6 is Student's density."""
    return 3.5 * math.log((6 + unfiltered * unfiltered) / (6 + filtered * filtered))


@kernel
def _add_saving(saving: float, nats: float) -> float:
    """Discount a running total of nats saved, and add one observation's, clipped to [-1, 1]."""
    return FORGETTING_FACTOR * saving + min(max(nats, -1.0), 1.0)
