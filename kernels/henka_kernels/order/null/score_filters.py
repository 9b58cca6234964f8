"""Two habits that make a wandering level or clustered volatility one regime. Not in the thesis.

On the incumbent's standardised error a, each follows the score of Student's t with 6 degrees:

    c = a - mu;        mu += 0.05 * 7 c / (6 + c^2)
    k = b / sigma;     sigma^2 += 0.1 sigma^2 (7 k^2 / (6 + k^2) - 1) - 0.02 (sigma^2 - 1)

b is c while the first habit is on, and otherwise a. A habit is on while it has saved 5 nats.
"""

import math

from henka_kernels.mechanisms import Adjustment
from henka_kernels.runtime.compiled import kernel
from henka_kernels.runtime.records import Flags, Record

FORGETTING = 0.9998
NATS_TO_SWITCH_ON = 5.0


class Habits(Record):
    level: float  # mu
    variance: float  # sigma^2
    level_saving: float
    variance_saving: float
    follows_level: bool
    follows_variance: bool


@kernel
def apply_habits(habits: Habits, error: float, least_variance: float) -> tuple[float, float]:
    """Learn from a standardised error. Give its residual, and the scale that was divided out."""
    centred = error - habits.level
    habits.level += 0.05 * 7 * centred / (6 + centred * centred)
    habits.level_saving = _tally(habits.level_saving, _nats_saved(error, centred))
    unscaled = centred if habits.follows_level else error

    variance = max(habits.variance, least_variance)
    scale = math.sqrt(variance)
    scaled = unscaled / scale
    surprise = 7 * scaled * scaled / (6 + scaled * scaled) - 1
    habits.variance = variance + 0.1 * variance * surprise - 0.02 * (variance - 1)
    saved = _nats_saved(unscaled, scaled) - math.log(scale)
    habits.variance_saving = _tally(habits.variance_saving, saved)
    return (scaled, scale) if habits.follows_variance else (unscaled, 1.0)


@kernel
def reconsider_habits(habits: Habits, on: Flags) -> None:
    """Switch each on or off. Call this only in calm: switched on mid-change, a habit absorbs it."""
    if on[Adjustment.LEVEL_FILTER.value]:
        habits.follows_level = habits.level_saving > NATS_TO_SWITCH_ON
    if on[Adjustment.VOLATILITY_FILTER.value]:
        habits.follows_variance = habits.variance_saving > NATS_TO_SWITCH_ON


@kernel
def _nats_saved(plain: float, adjusted: float) -> float:
    return 3.5 * math.log((6 + plain * plain) / (6 + adjusted * adjusted))


@kernel
def _tally(saving: float, nats: float) -> float:
    return FORGETTING * saving + min(max(nats, -1.0), 1.0)
