"""The robust code: each model's density for an observation, and each slot's mixture of them.

    p = 0.99 StudentT_6(e; scale^2 = v h) + 0.01 C,        P = sum(omega p)

C is one Cauchy density that all slots share, so a lone outlier costs each the same and is evidence
for none. The thesis's Gaussian code reads every heavy tail as a change.
"""

import math

from henka_kernels.order.dms.bank import Forecast
from henka_kernels.order.shapes import IntegerPerSlot, PerModelAndSlot, PerSlot, Size
from henka_kernels.runtime.compiled import kernel
from henka_kernels.runtime.records import Record

OUTLIER_SHARE = 0.01
T6_PEAK = 0.38273277230987157  # the density of Student's t with 6 degrees of freedom at 0
LEAST_WEIGHT = 1e-30  # a model that has lost can still come back


class Models(Record):
    variance: PerModelAndSlot  # v: the squared scale of the noise
    weight: PerModelAndSlot  # omega: sums to 1 in each slot
    inherited: IntegerPerSlot  # the model that the prior favoured
    inliers: PerSlot  # n: how many observations v rests on
    body_share: PerSlot  # 0.99, or 0 until the slot is seeded
    adjacent: bool  # whether a change moves the order by exactly one


class Scores(Record):
    """One observation's densities. A model's is its `body` plus its slot's `tail`."""

    body: PerModelAndSlot
    closeness: PerModelAndSlot  # q = V / (V + e^2 / 6), with V = v h
    tail: PerSlot  # 0.01 C, or the whole density of a slot not yet seeded
    density: PerSlot  # P
    inlier: PerSlot  # r: the probability that the observation is no outlier
    row_weight: PerSlot  # w: its weight in the regression


@kernel
def cauchy(error: float, scale: float) -> float:
    return scale / (math.pi * (scale * scale + error * error))


@kernel
def score(models: Models, size: Size, forecast: Forecast, floor: float, out: Scores) -> None:
    """Fill `out`, given its `tail`. Variances count as at least `floor`.

    body = 0.99 t_6(0) q^3 / sqrt(V + e^2 / 6);   r = sum(omega body) / P;
    w = 7/6 sum(omega body q) / P, which is the EM weight of Student's t.
    """
    for s in range(len(models.inliers)):
        out.inlier[s] = 0.0
        out.row_weight[s] = 0.0
    for m in range(size.models):
        for s in range(len(models.inliers)):
            variance = max(models.variance[m, s], floor) * forecast.inflation[m, s]
            precision = 1.0 / (variance + forecast.error[m, s] ** 2 * (1 / 6))
            q = variance * precision
            body = models.body_share[s] * T6_PEAK * q * q * q * math.sqrt(precision)
            out.closeness[m, s] = q
            out.body[m, s] = body
            out.inlier[s] += models.weight[m, s] * body
            out.row_weight[s] += models.weight[m, s] * body * q
    for s in range(len(models.inliers)):
        out.density[s] = out.inlier[s] + out.tail[s]
        out.inlier[s] /= out.density[s]
        out.row_weight[s] *= 7 / 6 / out.density[s]


@kernel
def adapt(models: Models, size: Size, scores: Scores, floor: float) -> None:
    """Update the variances by online EM and the weights by Bayes' rule, (models, slots).

    v += 2 / (n + 2) (body / p) (7 (1 - q) max(v, floor) - v);   omega <- omega p / P;   n += r
    """
    for m in range(size.models):
        for s in range(len(models.inliers)):
            density = scores.body[m, s] + scores.tail[s]
            variance = models.variance[m, s]
            target = 7.0 * (1.0 - scores.closeness[m, s]) * max(variance, floor)
            rate = 2.0 * scores.body[m, s] / ((models.inliers[s] + 2.0) * density)
            models.variance[m, s] = variance + rate * (target - variance)
            weight = models.weight[m, s] * density / scores.density[s]
            models.weight[m, s] = max(weight, LEAST_WEIGHT)
    for s in range(len(models.inliers)):
        models.inliers[s] += scores.inlier[s]


@kernel
def mean_errors(models: Models, size: Size, forecast: Forecast, out: PerSlot) -> None:
    """Each slot's error under its mean prediction: sum(omega e), (slots,)."""
    for s in range(size.slots):
        out[s] = 0.0
    for m in range(size.models):
        for s in range(size.slots):
            out[s] += models.weight[m, s] * forecast.error[m, s]


@kernel
def best_model(models: Models, size: Size, slot: int) -> int:
    best = 0
    for m in range(1, size.models):
        if models.weight[m, slot] > models.weight[best, slot]:
            best = m
    return best
