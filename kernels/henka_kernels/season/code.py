"""Whether a period pays for itself, in nats for each point.

    gain = max(0, ln(|AR errors of x| / |AR errors of x - mu|)) + w ln(|x - l| / |x - l - mu|)

mu is the forecast from other cycles, l the level, and |.| a mean size. The first term is what the
profile adds to an autoregression. That says little of a smooth or loosely timed pattern, which the
second credits, with w rising to 1/4 as the cycles become too many for a walk to mimic.
"""

import math

import numpy as np

from henka_kernels.runtime.records import Floats
from henka_kernels.season.profile import Trial, mean_size, running_level

LAGS = 8
PRICE, PRICE_IN_ALL = 0.04, 20.0  # nats for each point, and for the period
FEW = 4.5  # cycles
SHORT = 16  # an autoregression follows so short a cycle, if it is any good
BETTER = 0.92  # a longer period must leave this share of a shorter one's errors


def pays(trial: Trial, expected: bool) -> bool:
    """`expected` periods, the calendar's and the one in use, were not picked for their luck."""
    x, n = trial.points.values - trial.level.mean(), len(trial.points)
    tiny = 1e-6 * float(np.abs(x).mean()) + 1e-100
    flat, errors = trial.points.values - trial.level, trial.errors
    cycles = max(n // trial.cycle, 2)
    flats, fits = (np.abs(e[n % cycles :]).reshape(cycles, -1).sum(axis=1) for e in (flat, errors))
    if (fits < 0.97 * flats).mean() <= 0.6:  # or two like incidents would make a cycle
        return False
    added = math.log((_left_by_lags(x) + tiny) / (_left_by_lags(x - trial.forecast) + tiny))
    plain = math.log((mean_size(flat) + tiny) / (mean_size(errors) + tiny))
    if not expected and n < FEW * trial.cycle and plain < 1:  # a few steps, roughly in turn
        return False
    weight = min(max(n / trial.cycle - (1 if expected else 3), 0), 4) / 16 * (trial.cycle > SHORT)
    price = PRICE + PRICE_IN_ALL / n
    return max(added, 0.0) + weight * plain > (price / 2 if expected else price)


def still_fits(trial: Trial) -> bool:
    """Enough to keep a period in use, so that it does not come and go."""
    return mean_size(trial.errors) < BETTER * mean_size(trial.points.values - trial.level)


def beats(longer: Trial, shorter: Trial, in_use: bool) -> bool:
    """On the same points, and with no level that moves within the longer cycle."""
    left = shorter.points.values - shorter.forecast
    rival = mean_size(left - running_level(left, max(longer.cycle, 24)))
    floor = 1e-6 * float(np.ptp(shorter.shape))
    return mean_size(longer.errors) + floor < rival * (1.0 if in_use else BETTER)


def _left_by_lags(x: Floats) -> float:
    lags = min(LAGS, len(x) // 8)
    x = x - x.mean()
    unit = float(np.abs(x).max()) or 1.0
    rows = np.stack([x[lags - lag : len(x) - lag] for lag in range(lags + 1)]) / unit
    gram = rows @ rows.T
    ridge = (1e-9 * gram[0, 0] + 1e-30) * np.eye(lags)
    coefficients = np.linalg.solve(gram[1:, 1:] + ridge, gram[1:, 0])
    return unit * float(np.abs(rows[0] - coefficients @ rows[1:]).mean())
