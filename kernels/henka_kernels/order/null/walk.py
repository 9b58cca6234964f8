"""A random walk with heavy-tailed steps, as a second model of no change. Not in the thesis.

An autoregression takes each large step of such a walk for a change of level. The walk gives the
step e from the last value a Student-t density with 3 degrees of freedom and squared scale v:

    v += max(2 / (n + 2), 0.002) (w e^2 - v),        w = 4 v / (3 v + e^2)

n counts the regime's values, and w is the EM weight. Bayes' rule mixes the walk with the incumbent,
so it costs nothing where that is right.
"""

import math

from henka_kernels.runtime.compiled import kernel
from henka_kernels.runtime.records import Record

T3_PEAK = 2 / (math.pi * math.sqrt(3))  # the density of Student's t with 3 degrees of freedom at 0
PRIOR_ODDS = 0.1
# A walk would explain any step away. So one value can at most double its odds, and it must gain
# them over many ordinary values.
MAX_RATIO = 2.0
MIN_ODDS, MAX_ODDS = 1e-30, 1e3
CLEAR_WEIGHT = 0.98  # a young stream with Gaussian steps may give it nearly as much


class Walk(Record):
    variance: float  # v
    odds: float  # against the incumbent
    age: float  # n, which counts from 4; 0 before the first regime
    weight: float  # its share of the mixture, as of the last time that the stream looked unchanged


@kernel
def mix_with_walk(
    walk: Walk, step: float, floor: float, incumbent_density: float, looks_unchanged: bool
) -> float:
    """Return the density of a value, `step` from the last, under the mixture. Then learn from it.

    `weight` is updated only if the stream `looks_unchanged`, so that a change does not raise it.
    """
    variance, odds = max(walk.variance, floor), walk.odds
    q = variance / (variance + step * step / 3)
    density = T3_PEAK * q * q / math.sqrt(variance)
    walk.odds = min(max(odds * min(density / incumbent_density, MAX_RATIO), MIN_ODDS), MAX_ODDS)
    walk.age += 1.0
    walk.variance += max(2 / (walk.age + 2), 0.002) * (4 / 3 * q * step * step - walk.variance)
    if looks_unchanged:
        walk.weight = odds / (1 + odds)
    return (incumbent_density + odds * density) / (1 + odds)


@kernel
def is_walking(walk: Walk) -> bool:
    """Tell whether the walk has explained the stream far better than the incumbent has."""
    return bool(walk.weight > CLEAR_WEIGHT)


@kernel
def restart_walk(walk: Walk, variance: float) -> None:
    """Start a regime with this noise variance. The odds carry over, clipped to [1e-9, 1]."""
    walk.odds = min(max(walk.odds, 1e-9), 1.0) if walk.age else PRIOR_ODDS
    walk.variance, walk.age = variance, 4.0
