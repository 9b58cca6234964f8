"""Other accounts of "no change", for shapes that an autoregression codes badly. Not in the thesis.

Each codes e = x - l by Student's t with scale^2 v, and follows the level l and v at its own pace:

    l += gain w e;        v += pace (w e^2 - v) + 0.2 pace (mean of w e^2 - v)

w is the t's EM weight, and neither rate is less than that of a running mean. Bayes' rule mixes them
with the incumbent, so they cost nothing where it is right, and guard even a young stream.
"""

import math
from typing import Annotated

import numpy as np

from henka_kernels.runtime.compiled import kernel
from henka_kernels.runtime.records import Floats, Record

# A walk would explain any step away, so it has to earn its odds on ordinary values.
GAIN, PACE, FREEDOM, PRIOR, FASTEST = np.array(
    [
        (1.0, 0.0, 3, 0.1, 2.0),  # a heavy-tailed walk
        (0.1, 0.1, 3, 0.1, 1e9),  # bursts
        (0.0, 0.1, 8, 0.1, 1e9),  # clustered volatility
        (0.1, 0.0, 8, 1e-3, 1e9),  # a wandering level
        (0.3, 0.0, 8, 1e-5, 1e9),  # a smooth curve
    ]
).T.copy()
PEAK = np.array(
    [math.gamma((n + 1) / 2) / math.gamma(n / 2) / math.sqrt(n * math.pi) for n in FREEDOM]
)
WALK = 0
LEAST_ODDS, MOST_ODDS = 1e-30, 1e3


class Ordinary(Record):
    level: Annotated[Floats, len(GAIN)]  # l
    variance: Annotated[Floats, len(GAIN)]  # v
    usual: Annotated[Floats, len(GAIN)]
    odds: Annotated[Floats, len(GAIN)]  # against the incumbent
    held: float
    share: float  # the accounts' part of the mixture, when no change was last suspected


@kernel
def mix(ordinary: Ordinary, value: float, floor: float, incumbent: float, calm: bool) -> float:
    """Learn the value, and give its density under the mixture, from that under the incumbent."""
    total, mass = incumbent, 1.0
    ordinary.held += 1.0
    for a in range(len(GAIN)):
        error, variance = value - ordinary.level[a], max(ordinary.variance[a], floor)
        q = variance / (variance + error * error / FREEDOM[a])
        tail = q * q if FREEDOM[a] == 3 else q**4 * math.sqrt(q)
        density, odds = PEAK[a] * tail / math.sqrt(variance), ordinary.odds[a]
        total, mass = total + odds * density, mass + odds
        odds *= min(density / incumbent, FASTEST[a])
        ordinary.odds[a] = min(max(odds, LEAST_ODDS), MOST_ODDS)
        _follow(ordinary, a, error, (1 + 1 / FREEDOM[a]) * q)
    if calm:
        ordinary.share = 1 - 1 / mass
    return total / mass


@kernel
def _follow(ordinary: Ordinary, a: int, error: float, weight: float) -> None:
    gain = 1.0 if a == WALK else max(GAIN[a], 1 / (ordinary.held + 1)) * weight
    ordinary.level[a] += gain * error
    square, rate = weight * error * error, max(2 / (ordinary.held + 2), 0.002)
    ordinary.usual[a] += rate * (square - ordinary.usual[a])
    ordinary.variance[a] += max(PACE[a], rate) * (square - ordinary.variance[a])
    ordinary.variance[a] += 0.2 * PACE[a] * (ordinary.usual[a] - ordinary.variance[a])


@kernel
def restart_accounts(ordinary: Ordinary, latest: Floats, variance: float) -> None:
    """Begin a regime from its `latest` values (3,), newest first. The odds carry over."""
    for a in range(len(GAIN)):
        ordinary.level[a] = latest[0] if a == WALK else (latest[0] + latest[1] + latest[2]) / 3
        ordinary.variance[a] = ordinary.usual[a] = variance
        odds = min(max(ordinary.odds[a], 1e-9), 1.0)
        ordinary.odds[a] = odds if ordinary.held else PRIOR[a]
    ordinary.held = 4.0
