"""Robust predictive densities: p for each model, and their mixture P for each slot.

    p = 0.99 StudentT_6(e; scale^2 = v h) + 0.01 C,        P = sum(omega p)

e and h are the model's error and variance inflation from `bank.py`, v is its noise variance, and
omega its weight in the slot. An observation's code length is -log P.

C is one Cauchy density that all slots share, so a lone outlier costs each slot the same and is
evidence for none. The thesis uses Gaussian densities, which take every heavy tail for a change.
"""

import math

import numpy as np

from henka_kernels.order.dms.bank import Forecast
from henka_kernels.order.shapes import IntegerPerSlot, PerModelAndSlot, PerSlot, Size
from henka_kernels.runtime.compiled import kernel
from henka_kernels.runtime.lanes import load
from henka_kernels.runtime.records import Record

OUTLIER_SHARE = 0.01  # the prior probability that an observation is an outlier
T6_PEAK = 0.38273277230987157  # the density of Student's t with 6 degrees of freedom at 0
MIN_MODEL_WEIGHT = 1e-30  # so that a model that has predicted badly can still recover


class Models(Record):
    """The noise variance and the posterior weight of every model in every slot."""

    variance: PerModelAndSlot  # v: the squared scale of the noise
    weight: PerModelAndSlot  # omega: the posterior over models, which sums to 1 in each slot
    inherited: IntegerPerSlot  # the incumbent's best model when the slot was opened
    inlier_count: PerSlot  # n: the effective number of observations behind v
    body_share: PerSlot  # the weight of Student's t in p: 0.99, or 0 until the slot is seeded
    adjacent: bool  # whether a change moves the order by exactly one


class Scores(Record):
    """One observation's densities. A model's density p is its `body` plus its slot's `tail`."""

    body: PerModelAndSlot  # the Student-t term of p
    closeness: PerModelAndSlot  # q = V / (V + e^2 / 6), with V = v h; 1 at no error
    tail: PerSlot  # 0.01 C, or the whole density of a slot not yet seeded
    density: PerSlot  # P
    inlier: PerSlot  # r: the probability that the observation is not an outlier
    row_weight: PerSlot  # w: its weight in the regression


@kernel
def cauchy(error: float, scale: float) -> float:
    return scale / (math.pi * (scale * scale + error * error))


@kernel
def score(models: Models, size: Size, forecast: Forecast, floor: float, out: Scores) -> None:
    """Compute one observation's densities and weights into `out`, whose `tail` must be set.

    Variances count as at least `floor`. The row weight w averages the EM weight of Student's t.

        body = 0.99 t_6(0) q^3 / sqrt(V + e^2 / 6)
        r = sum(omega body) / P;        w = 7/6 sum(omega body q) / P
    """
    peak = load(models.body_share) * T6_PEAK
    inlier = row_weight = 0.0 * peak
    for m in range(size.models):
        error = load(forecast.error, m)
        variance = np.maximum(load(models.variance, m), floor) * load(forecast.inflation, m)
        precision = 1.0 / (variance + error * error * (1 / 6))
        q = variance * precision
        body = peak * q * q * q * np.sqrt(precision)
        out.closeness[m], out.body[m] = q, body
        inlier = inlier + load(models.weight, m) * body
        row_weight = row_weight + load(models.weight, m) * body * q
    density = inlier + load(out.tail)
    out.density[:] = density
    out.inlier[:] = inlier / density
    out.row_weight[:] = 7 / 6 * row_weight / density


@kernel
def update_models(models: Models, size: Size, scores: Scores, floor: float) -> None:
    """Update the variances by online EM and the weights by Bayes' rule, (models, slots).

    v += 2 / (n + 2) (body / p) (7 (1 - q) max(v, floor) - v);   omega <- omega p / P;   n += r
    """
    reciprocal, count = 1.0 / load(scores.density), load(models.inlier_count)
    for m in range(size.models):
        body, variance = load(scores.body, m), load(models.variance, m)
        density = body + load(scores.tail)
        target = 7.0 * (1.0 - load(scores.closeness, m)) * np.maximum(variance, floor)
        rate = 2.0 * body / ((count + 2.0) * density)
        models.variance[m] = variance + rate * (target - variance)
        weight = load(models.weight, m) * density * reciprocal
        models.weight[m] = np.maximum(weight, MIN_MODEL_WEIGHT)
    models.inlier_count[:] = count + load(scores.inlier)


@kernel
def mean_errors(models: Models, size: Size, forecast: Forecast, out: PerSlot) -> None:
    """Write the error of each slot's mean prediction, sum(omega e), to `out` (slots,)."""
    total = load(models.weight, 0) * load(forecast.error, 0)
    for m in range(1, size.models):
        total = total + load(models.weight, m) * load(forecast.error, m)
    out[:] = total


@kernel
def best_model(models: Models, size: Size, slot: int) -> int:
    """Return the model with the largest weight in a slot."""
    best = 0
    for m in range(1, size.models):
        if models.weight[m, slot] > models.weight[best, slot]:
            best = m
    return best
