"""Five null models, for unchanging streams that an autoregression fits badly. Not in the thesis.

Each gives the error e = x - l a Student-t density with squared scale v. It tracks the level l and v
with its own gains, g_l and g_v:

    l += g_l w e;        v += g_v (w e^2 - v) + 0.2 g_v (mean of w e^2 - v)

w is the EM weight of Student's t. The gains on w e and w e^2 are never less than those of a running
mean, and the random walk's level is simply the last value. Bayes' rule mixes the models with the
incumbent, so they cost nothing where it is right, and they protect even a young stream from false
alarms.
"""

import math
from typing import Annotated

import numpy as np

from henka_kernels.runtime.compiled import kernel
from henka_kernels.runtime.records import Floats, Record

# One row for each model. MAX_RATIO limits the factor by which one observation can raise a model's
# odds. A random walk would explain any step away, so its limit is low: it must gain its odds over
# many ordinary values.
LEVEL_GAIN, VARIANCE_GAIN, DEGREES_OF_FREEDOM, PRIOR_ODDS, MAX_RATIO = np.array(
    [
        (1.0, 0.0, 3, 0.1, 2.0),  # a heavy-tailed random walk
        (0.1, 0.1, 3, 0.1, 1e9),  # bursts
        (0.0, 0.1, 8, 0.1, 1e9),  # clustered volatility
        (0.1, 0.0, 8, 1e-3, 1e9),  # a wandering level
        (0.3, 0.0, 8, 1e-5, 1e9),  # a smooth curve
    ]
).T.copy()
# Each model's Student-t density at 0, for a scale of 1.
PEAK_DENSITY = np.array(
    [
        math.gamma((n + 1) / 2) / math.gamma(n / 2) / math.sqrt(n * math.pi)
        for n in DEGREES_OF_FREEDOM
    ]
)
WALK = 0  # the random walk's row
MIN_MODEL_ODDS, MAX_MODEL_ODDS = 1e-30, 1e3


class NullModels(Record):
    """The state of the five models. Each array has one entry per model."""

    level: Annotated[Floats, len(LEVEL_GAIN)]  # l
    variance: Annotated[Floats, len(LEVEL_GAIN)]  # v
    long_run_variance: Annotated[Floats, len(LEVEL_GAIN)]  # the mean of w e^2
    odds: Annotated[Floats, len(LEVEL_GAIN)]  # against the incumbent
    age: float  # the observations since the last restart, counting from 4; 0 before the first
    # The five models' total weight in the mixture, as of the last time that the stream looked
    # unchanged.
    posterior_weight: float


@kernel
def mix_null_models(
    models: NullModels, value: float, floor: float, incumbent_density: float, looks_unchanged: bool
) -> float:
    """Return the value's density under the mixture of the incumbent and the null models.

    Also update each model and its odds. `posterior_weight` is updated only if the stream
    `looks_unchanged`, so that a suspected change does not raise it.
    """
    total, total_odds = incumbent_density, 1.0
    models.age += 1.0
    for m in range(len(LEVEL_GAIN)):
        error, variance = value - models.level[m], max(models.variance[m], floor)
        q = variance / (variance + error * error / DEGREES_OF_FREEDOM[m])
        # q^((degrees + 1) / 2), for 3 or 8 degrees of freedom
        tail = q * q if DEGREES_OF_FREEDOM[m] == 3 else q**4 * math.sqrt(q)
        density, odds = PEAK_DENSITY[m] * tail / math.sqrt(variance), models.odds[m]
        total, total_odds = total + odds * density, total_odds + odds
        odds *= min(density / incumbent_density, MAX_RATIO[m])
        models.odds[m] = min(max(odds, MIN_MODEL_ODDS), MAX_MODEL_ODDS)
        _update_level_and_variance(models, m, error, (1 + 1 / DEGREES_OF_FREEDOM[m]) * q)
    if looks_unchanged:
        models.posterior_weight = 1 - 1 / total_odds
    return total / total_odds


@kernel
def _update_level_and_variance(models: NullModels, m: int, error: float, weight: float) -> None:
    """Update model m from its error e and the EM weight w."""
    gain = 1.0 if m == WALK else max(LEVEL_GAIN[m], 1 / (models.age + 1)) * weight
    models.level[m] += gain * error
    square, rate = weight * error * error, max(2 / (models.age + 2), 0.002)
    models.long_run_variance[m] += rate * (square - models.long_run_variance[m])
    models.variance[m] += max(VARIANCE_GAIN[m], rate) * (square - models.variance[m])
    reversion = 0.2 * VARIANCE_GAIN[m]
    models.variance[m] += reversion * (models.long_run_variance[m] - models.variance[m])


@kernel
def restart_null_models(models: NullModels, latest: Floats, variance: float) -> None:
    """Restart the models for a new regime, from its `latest` values (3,), newest first.

    Their odds carry over from the last regime, clipped to [1e-9, 1].
    """
    for m in range(len(LEVEL_GAIN)):
        models.level[m] = latest[0] if m == WALK else (latest[0] + latest[1] + latest[2]) / 3
        models.variance[m] = models.long_run_variance[m] = variance
        odds = min(max(models.odds[m], 1e-9), 1.0)
        models.odds[m] = odds if models.age else PRIOR_ODDS[m]
    models.age = 4.0
