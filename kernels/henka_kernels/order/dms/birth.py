"""Starts a new slot: its prior over models, its first densities, and its initial regressions.

A slot has no models for its first three observations, which get Cauchy densities. Those three then
seed the models: they set the initial mean, slope and variance.

The thesis restarts from a fixed prior. Ours takes its scale from the incumbent and the three
observations, so that the data's unit and offset do not matter.
"""

import math
from typing import Annotated

from henka_kernels.order.dms.bank import Bank
from henka_kernels.order.dms.code import MIN_MODEL_WEIGHT, OUTLIER_SHARE, Models, cauchy
from henka_kernels.order.shapes import Size
from henka_kernels.runtime.compiled import kernel
from henka_kernels.runtime.records import Floats, Record

SEED_POINTS = 3  # A slot's models start once it has this many observations.
TREND_PRIOR = 0.2  # the prior probability that a regime has a trend


class Latest(Record):
    """The newest observations that were not missing, newest first."""

    value: Annotated[Floats, SEED_POINTS]
    index: Annotated[Floats, SEED_POINTS]


@kernel
def remember_latest(latest: Latest, index: float, value: float) -> None:
    for i in range(SEED_POINTS - 1, 0, -1):
        latest.value[i] = latest.value[i - 1]
        latest.index[i] = latest.index[i - 1]
    latest.value[0] = value
    latest.index[0] = index


@kernel
def base_prior(size: Size, model: int) -> float:
    """Return a model's prior weight when none is inherited. All orders are equally likely."""
    return (TREND_PRIOR if model % 2 else 1.0 - TREND_PRIOR) / size.orders


@kernel
def set_model_prior(models: Models, size: Size, slot: int, inherited: int) -> None:
    """Set a new slot's prior, (models,): half on the `inherited` model, and half by `base_prior`.

    This is the transition kernel between regimes. The thesis's moves the order by exactly one, so
    it cannot express "the same order with other parameters", which is what most changes are.
    """
    for m in range(size.models):
        models.weight[m, slot] = 0.5 * base_prior(size, m)
    models.weight[inherited, slot] += 0.5
    models.inherited[slot] = inherited
    models.body_share[slot] = 0.0


@kernel
def set_adjacent_prior(models: Models, size: Size, slot: int) -> None:
    """Replace a new slot's prior by the thesis's: equal on the orders next to the inherited one."""
    order = models.inherited[slot] // 2
    neighbours = int(order > 0) + int(order + 1 < size.orders)
    for m in range(size.models):
        share = base_prior(size, m) * size.orders / neighbours
        models.weight[m, slot] = share if abs(m // 2 - order) == 1 else MIN_MODEL_WEIGHT


@kernel
def unseeded_density(latest: Latest, age: int, value: float, variance: float) -> float:
    """Return the density of a slot's second or third observation.

    It is a Cauchy density around the mean of the slot's `age` earlier observations, with scale
    1.5 sqrt(the incumbent's `variance`).
    """
    error = ((value - latest.value[0]) + (value - latest.value[age - 1])) / 2
    return cauchy(error, 1.5 * math.sqrt(variance))


@kernel
def sample_variance(latest: Latest) -> float:
    """Return the unbiased variance of the three latest values, computed from their differences."""
    newer, older = latest.value[0] - latest.value[1], latest.value[1] - latest.value[2]
    return float(newer * newer + older * older + newer * older) / 3


@kernel
def seed_slot(
    bank: Bank, models: Models, size: Size, slot: int, latest: Latest, noise: float, floor: float
) -> None:
    """Initialise a slot's regressions from its three observations, whose sample variance is A.

    Every model starts with the variance v = clip(the incumbent's `noise`, A / 4, 16 A). The anchor
    is the observations' mean, so d_0 = 3 and R = I. The pivot d_j = 2 j v is a ridge penalty that
    shrinks lag j's coefficient towards 0. The slope is b = sum(tau y) / g, with g = 1 + sum(tau^2).
    `bank.py` defines these symbols.
    """
    own_variance = max(sample_variance(latest), floor)
    variance = min(max(noise, own_variance / 4), 16 * own_variance)
    for m in range(size.models):
        models.variance[m, slot] = variance
    models.inlier_count[slot] = SEED_POINTS - 1
    models.body_share[slot] = 1.0 - OUTLIER_SHARE

    newest = latest.value[0]
    bank.anchor[slot] = newest + ((latest.value[1] - newest) + (latest.value[2] - newest)) / 3
    bank.origin[slot] = (latest.index[0] + latest.index[1] + latest.index[2]) / 3
    for lag in range(size.orders - 1):
        bank.lags[lag, slot] = 0.0
    squares, products = 1.0, 0.0
    for i in range(SEED_POINTS):
        tau, y = latest.index[i] - bank.origin[slot], latest.value[i] - bank.anchor[slot]
        squares += tau * tau
        products += tau * y
        bank.lags[i, slot] = y
    for pair in range(size.orders * (size.orders + 3) // 2):
        bank.factor[pair, slot] = 0.0
    for j in range(size.orders):
        bank.pivot[j, slot] = 2 * j * variance if j else SEED_POINTS
        bank.trend_pivot[j, slot] = squares
        bank.slope[j, slot] = products / squares
