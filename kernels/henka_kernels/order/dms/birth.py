"""How a slot codes its first three observations, and how they then seed its models.

The thesis restarts from a fixed prior. Ours takes its scale from the incumbent and the three
observations, so that the data's unit and offset do not matter.
"""

import math
from typing import Annotated

from henka_kernels.order.dms.bank import Bank
from henka_kernels.order.dms.code import LEAST_WEIGHT, OUTLIER_SHARE, Models, cauchy
from henka_kernels.order.shapes import Size
from henka_kernels.runtime.compiled import kernel
from henka_kernels.runtime.records import Floats, Record

SEED_POINTS = 3
TREND_SHARE = 0.2


class Latest(Record):
    """The newest observations that were not missing, newest first."""

    value: Annotated[Floats, SEED_POINTS]
    index: Annotated[Floats, SEED_POINTS]


@kernel
def remember_latest(latest: Latest, index: float, value: float) -> None:
    for age in range(SEED_POINTS - 1, 0, -1):
        latest.value[age] = latest.value[age - 1]
        latest.index[age] = latest.index[age - 1]
    latest.value[0] = value
    latest.index[0] = index


@kernel
def plain_prior(size: Size, model: int) -> float:
    """A model's prior weight when none is inherited: uniform over the orders."""
    return (TREND_SHARE if model % 2 else 1.0 - TREND_SHARE) / size.orders


@kernel
def open_models(models: Models, size: Size, slot: int, inherited: int) -> None:
    """Give a new slot its prior, (models,): half on the `inherited` model, and half plain.

    This is the transition kernel. The thesis's moves the order by exactly one, so it cannot say
    "the same order with other parameters", which is what most changes are.
    """
    for m in range(size.models):
        models.weight[m, slot] = 0.5 * plain_prior(size, m)
    models.weight[inherited, slot] += 0.5
    models.inherited[slot] = inherited
    models.body_share[slot] = 0.0


@kernel
def keep_to_neighbours(models: Models, size: Size, slot: int) -> None:
    """Make a new slot's prior the thesis's: half on each order next to the inherited one."""
    order = models.inherited[slot] // 2
    neighbours = int(order > 0) + int(order + 1 < size.orders)
    for m in range(size.models):
        share = plain_prior(size, m) * size.orders / neighbours
        models.weight[m, slot] = share if abs(m // 2 - order) == 1 else LEAST_WEIGHT


@kernel
def early_density(latest: Latest, held: int, value: float, variance: float) -> float:
    """The density of a slot's second or third observation, given the `held` before it.

    Cauchy around their mean, with scale 1.5 sqrt(the incumbent's variance).
    """
    error = ((value - latest.value[0]) + (value - latest.value[held - 1])) / 2
    return cauchy(error, 1.5 * math.sqrt(variance))


@kernel
def sample_variance(latest: Latest) -> float:
    newer, older = latest.value[0] - latest.value[1], latest.value[1] - latest.value[2]
    return float(newer * newer + older * older + newer * older) / 3


@kernel
def seed(
    bank: Bank, models: Models, size: Size, slot: int, latest: Latest, noise: float, floor: float
) -> None:
    """Start a slot's regressions from its three observations, of sample variance A.

    v = clip(the incumbent's `noise`, A / 4, 16 A). The anchor is their mean, so d_0 = 3 and R = I.
    d_j = 2 j v shrinks lag j's coefficient towards 0, and the slope is b = sum(tau y) / g,
    with g = 1 + sum(tau^2).
    """
    spread = max(sample_variance(latest), floor)
    variance = min(max(noise, spread / 4), 16 * spread)
    for m in range(size.models):
        models.variance[m, slot] = variance
    models.inliers[slot] = SEED_POINTS - 1
    models.body_share[slot] = 1.0 - OUTLIER_SHARE

    newest = latest.value[0]
    bank.anchor[slot] = newest + ((latest.value[1] - newest) + (latest.value[2] - newest)) / 3
    bank.origin[slot] = (latest.index[0] + latest.index[1] + latest.index[2]) / 3
    for lag in range(size.orders - 1):
        bank.lags[lag, slot] = 0.0
    squares, products = 1.0, 0.0
    for age in range(SEED_POINTS):
        tau, y = latest.index[age] - bank.origin[slot], latest.value[age] - bank.anchor[slot]
        squares += tau * tau
        products += tau * y
        bank.lags[age, slot] = y
    for pair in range(size.orders * (size.orders + 3) // 2):
        bank.factor[pair, slot] = 0.0
    for j in range(size.orders):
        bank.pivot[j, slot] = 2 * j * variance if j else SEED_POINTS
        bank.trend_pivot[j, slot] = squares
        bank.slope[j, slot] = products / squares
