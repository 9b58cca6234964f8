"""MDL change statistics on the filter's white output.

The thesis refits the whole model on both sides of a split, which pays for every parameter twice and
waits for a full window. Each family here changes a few parameters of one fit, and compares the last
h rows with the n before them, for several h. nu = n h / (n + h), and all figures are nats.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from henka_kernels.latent.directions import leading_directions, smoothed
from henka_kernels.latent.misfit import doubt
from henka_kernels.latent.whitening import Filter, Output
from henka_kernels.mechanisms import Adjustment, Trigger, is_on
from henka_kernels.runtime.records import Floats, Integers

CLIP = 3.0
CERTAIN = 45.0  # nats, enough for the youngest fit
RIDGE = 0.02
# Each family's threshold at the default false-alarm setting, for a model fitted on many rows.
THRESHOLD_NATS = {
    Trigger.MEAN: 11.0,
    Trigger.VARIANCE: 9.5,
    Trigger.SCALE: 11.0,
    Trigger.FACTOR_COVARIANCE: 9.5,
    Trigger.NEW_FACTOR: 9.3,
    Trigger.LOST_FACTOR: 9.7,
}
# Long windows overlap more, so they have fewer chances to err. Nats less per e-fold of h / 16.
DISCOUNT_NATS = {Trigger.VARIANCE: 0.8, Trigger.FACTOR_COVARIANCE: 0.8, Trigger.LOST_FACTOR: 1.9}
YOUTH = 100  # a fit of N rows needs 1 + YOUTH / N times the evidence
SMOOTHING = 0.4


@dataclass(frozen=True)
class Calibration:
    """How far the fitted rows are from white Gaussian noise. 1 means not at all."""

    mean_spread: Floats  # rho (d,), of u
    drift: Floats  # (d,): the variance of u's slowly moving level
    reach: Floats  # (d,): how far x^2 may plausibly stray, which is further for a smooth channel
    square_spread: Floats  # kappa (d,), of u^2
    latent_spread: float  # of f^2
    scale_spread: float  # the long-run variance of the rows' log sizes
    row_freedom: float  # the degrees of freedom of a scale that a whole row shares
    dispersion: float  # the kurtosis that such a scale adds, as a factor
    covariance: Floats  # of u, smoothed (d, d)
    fitted: int  # N
    shrinkage: float  # errors after the fitted rows are larger, by the inverse of this

    @classmethod
    def of(cls, output: Output, parameters: float) -> Self:
        n, d = output.white.shape
        sizes = np.log((output.white**2).mean(axis=1) + RIDGE)
        excess = float(sizes.var()) - (2 / d + 2 / d**2) * (1 + 4 / np.sqrt(n))
        freedom = 2 / max(excess, 1e-9) if d >= 4 else 1e9
        u, f = _tamed(output.white, output.surprise, freedom)
        latent = _square_spread(f).mean() if f.size else 1.0
        spread, smooth = _spread(u), smoothed(u, SMOOTHING)
        return cls(
            np.maximum(spread, 1.0),
            (spread - u.var(axis=0)) / (32 if n >= 160 else 8),
            4 / np.maximum((np.diff(output.repaired, axis=0) ** 2).mean(axis=0), 1e-3),
            _square_spread(u),
            float(latent),
            float(_spread(np.log(output.sizes + RIDGE)[:, None])[0]) + 1e-3,
            freedom,
            _dispersion(output.white),
            smooth.T @ smooth / n,
            n,
            float(np.sqrt(max(n - parameters, 1) / (n + parameters))),
        )


@dataclass(frozen=True)
class Statistic:
    strength: Floats  # (ends, lengths): the statistic as a share of its threshold
    shares: Floats  # (ends, lengths, d): each channel's part, in any unit


class Comparison:
    """Windows of the `lengths` last rows before each of `ends`, against all earlier rows."""

    def __init__(
        self,
        output: Output,
        kalman: Filter,
        calibration: Calibration,
        restless: float,
        ends: Integers,
        lengths: Integers,
    ) -> None:
        self._kalman, self._calibration = kalman, calibration
        self._ends, self._lengths = ends, lengths
        unfitted = np.arange(len(output.white))[:, None] >= calibration.fitted
        factor = np.where(unfitted, calibration.shrinkage, 1.0)
        self._x, self._y = output.repaired, output.seen * factor
        self._sizes = np.log(output.sizes * factor[:, 0] ** 2 + RIDGE)
        self._u, self._f = _tamed(
            output.white * factor, output.surprise * factor, calibration.row_freedom
        )
        self._splits = np.maximum(ends[:, None] - lengths, 1)
        self.h, self.n = np.broadcast_arrays(lengths.astype(float), self._splits.astype(float))
        self._nu = self.n * self.h / (self.n + self.h)
        self._youth = 1 + YOUTH / calibration.fitted if is_on(Adjustment.YOUNG_FIT) else 1.0
        self._doubt = self._youth * doubt(restless, self.h)
        least_before = np.maximum(24, self.h / 2) if is_on(Adjustment.COMPARABLE_WINDOWS) else 2
        self._comparable = self.n >= least_before

    @cached_property
    def _means(self) -> tuple[Floats, Floats]:
        return self._sides(self._u)

    @cached_property
    def _squares(self) -> tuple[Floats, Floats]:
        return self._sides(self._u**2)

    def statistics(self) -> dict[Trigger, Statistic]:
        """Compute each statistic that applies to this many channels and factors."""
        tests = {
            Trigger.MEAN: self._mean,
            Trigger.VARIANCE: self._variance,
            Trigger.SCALE: self._scale,
        }
        if self._u.shape[1] > 1:
            tests[Trigger.NEW_FACTOR] = self._new_direction
        if self._f.shape[1]:
            tests[Trigger.FACTOR_COVARIANCE] = self._latent_covariance
            tests[Trigger.LOST_FACTOR] = self._lost_direction
        found, e_folds = {}, np.log(np.maximum(self.h / 16, 1))
        for trigger, test in tests.items():
            nats, shares = test()
            threshold = THRESHOLD_NATS[trigger] - DISCOUNT_NATS.get(trigger, 0.0) * e_folds
            counts = self._comparable if is_on(trigger) else False
            found[trigger] = Statistic(
                np.where(counts, nats / (self._doubt * threshold), 0.0), shares
            )
        return found

    def _sides(self, terms: Floats) -> tuple[Floats, Floats]:
        """The mean of terms (rows, ...) before and within each window, (ends, lengths, ...)."""
        sums = np.cumsum(terms, axis=0)
        older, total = sums.take(self._splits - 1, axis=0), sums[self._ends - 1][:, None]
        spare = (..., *[None] * (terms.ndim - 1))
        return older / self.n[spare], (total - older) / self.h[spare]

    def _sparse_mixture(self, gains: Floats) -> tuple[Floats, Floats]:
        """sum(ln(1 - p + p exp(g) / sqrt(1 + nu))): each channel changed with p = 1 / (d + 1)."""
        p = 1 / (gains.shape[-1] + 1)
        modest = np.minimum(gains, 100.0)  # beyond which the logarithm is linear
        odds = (p / np.sqrt(1 + self._nu))[..., None] * np.exp(modest)
        terms = np.log(1 - p + odds) + (gains - modest)
        return terms.sum(axis=-1), np.maximum(terms, 0.0)

    def unrest(self) -> Floats:
        """The greatest nats for a new level in one channel (ends,), before any doubt."""
        price = np.log(self._u.shape[1]) + np.log1p(self._nu) / 2
        nats = (self._level_gains.max(axis=-1) - price) / self._youth
        return np.asarray(np.where(self._comparable, nats, 0.0).max(axis=1))

    def _mean(self) -> tuple[Floats, Floats]:
        return self._sparse_mixture(self._level_gains)

    @cached_property
    def _level_gains(self) -> Floats:
        """g = nu (difference of means)^2 / (2 rho), less trusted where x has strayed far."""
        older, recent = self._means
        level = self._sides(np.vstack([self._x[:1], self._x[:-1]]))[1]
        nu = self._nu[..., None]
        strayed = 4 * np.minimum(level**2, self._calibration.reach)  # B's error grows out there
        strayed *= is_on(Adjustment.EXTRAPOLATION)
        calibration = self._calibration
        spread = calibration.mean_spread + nu * (
            strayed / calibration.fitted + 4 * calibration.drift
        )
        # No doubt about the model explains six errors running that all hit the clip.
        h = self.h[..., None]
        certain = (np.abs(recent) > 0.98 * CLIP) * (h >= 6) * (CERTAIN + h)
        certain *= is_on(Adjustment.SATURATION)
        return np.asarray(np.maximum(nu * (recent - older) ** 2 / (2 * spread), certain))

    def _variance(self) -> tuple[Floats, Floats]:
        squares, means = self._squares, self._means
        older, recent = (s - m * m + RIDGE for s, m in zip(squares, means, strict=True))
        n, h = self.n[..., None], self.h[..., None] - 1
        recent = recent * (h + 1) / h
        ratio = recent / older
        gains = (n + h) * np.log((n + h * ratio) / (n + h)) - h * np.log(ratio)
        return self._sparse_mixture(gains / (2 * self._calibration.square_spread))

    def _scale(self) -> tuple[Floats, Floats]:
        """Every channel's noise at once, which the weighting of heavy-tailed rows hides."""
        older, recent = self._sides(self._sizes)
        allowance = -self._u.shape[1] / 24 * np.log(self._calibration.shrinkage)  # its own error
        gain = (
            self._nu
            * (np.abs(recent - older) - allowance).clip(0) ** 2
            / (2 * self._calibration.scale_spread)
        )
        nats = (gain - np.log1p(self._nu) / 2) * (self.h >= 8) * (self._u.shape[1] >= 4)
        return nats, self._squares[1]

    def _new_direction(self) -> tuple[Floats, Floats]:
        """h'/2 (phi(lambda) - phi of noise's largest), with phi(l) = l - 1 - ln l above 1.

        Factors persist, so lambda is that of smoothed rows, of which h are worth h' white ones.
        """
        d, k, fitted = self._u.shape[1], self._f.shape[1], self._calibration.fitted
        u = self._u * np.sqrt((d + 10) / np.maximum((self._u**2).sum(axis=1), d + 10))[:, None]
        rows, worth = smoothed(u, SMOOTHING), (1 - SMOOTHING**2) / (1 + SMOOTHING**2)
        values, vectors = leading_directions(rows, self._ends, self._lengths)
        usual = ((vectors @ self._calibration.covariance) * vectors).sum(axis=-1)
        found = np.maximum(values / np.maximum(usual, 1.0), 1.0)
        by_chance = (1 + np.sqrt(d / np.maximum(worth * self._nu - 1, 1))) ** 2
        gain = worth * (self.h - 1) / 2 * (found - np.log(found) - by_chance + np.log(by_chance))
        # Measured: chance's tail grows with d, and errors in the fitted factors add up with h.
        doubt = (1 + d / fitted + d / 32) * (1 + 0.75 * k * self.h / fitted)
        doubt *= self._calibration.dispersion
        return gain / (doubt * self._calibration.square_spread.mean()), vectors**2

    def _latent_covariance(self) -> tuple[Floats, Floats]:
        k = self._f.shape[1]
        older, recent = (side + RIDGE * np.eye(k) for side in self._sides(_outer(self._f)))
        share = (self.h / (self.n + self.h))[..., None, None]
        whole, old, new = (
            np.linalg.slogdet(m)[1] for m in (older + share * (recent - older), older, recent)
        )
        gain = (self.n * (whole - old) + self.h * (whole - new)) / (
            2 * self._calibration.latent_spread
        )
        shares = np.broadcast_to(
            (self._kalman.basis**2).sum(axis=1), (*gain.shape, self._u.shape[1])
        )
        return (gain - k * (k + 1) / 4 * np.log1p(self._nu)) * (self.h > k), shares

    def _lost_direction(self) -> tuple[Floats, Floats]:
        """The likelihood ratio of "only noise along q", the weakest direction of the recent y."""
        strength, k = self._kalman.strength, self._f.shape[1]
        seen = self._sides(_outer(self._y))[1]
        errors = self._sides(_outer(self._f * np.sqrt(strength)))[1]
        sizes, directions = np.linalg.eigh(seen)
        q = directions[..., 0]
        expected, error = q**2 @ strength, (errors * _outer(q)).sum(axis=(-2, -1))
        gain = self.h / 2 * (np.log(expected) + error / expected - sizes[..., 0])
        nats = gain / self._calibration.latent_spread - (k - 1) / 2 * np.log1p(
            np.abs(sizes).sum(axis=-1)
        )
        nats -= 0.5 * self.h * self._kalman.basis.size / self._calibration.fitted  # C's errors
        return nats * (self.h > k), (q @ self._kalman.basis.T) ** 2


def _outer(rows: Floats) -> Floats:
    return rows[..., :, None] * rows[..., None, :]


def _dispersion(u: Floats) -> float:
    sizes, (n, d) = (u**2).mean(axis=1) + RIDGE, u.shape
    by_chance = 1 + 2 / d * (1 + 4 / np.sqrt(n))
    return max(float((sizes**2).mean() / sizes.mean() ** 2 / by_chance), 1.0)


def _tamed(u: Floats, f: Floats, freedom: float) -> tuple[Floats, Floats]:
    """Rows divided by their likely shared scale, as under a multivariate t, and clipped."""
    if not is_on(Adjustment.ROW_WEIGHTS):
        return u, f
    weight = np.sqrt((freedom + u.shape[1]) / (freedom + (u**2).sum(axis=1)))[:, None]
    return (u * weight).clip(-CLIP, CLIP), (f * weight).clip(-CLIP, CLIP)


def _spread(terms: Floats) -> Floats:
    """Each column's variance, or its long-run variance where that is clearly larger."""
    n, spread = len(terms), terms.var(axis=0)
    sums = np.cumsum(terms, axis=0)
    for block in (8, 32) if is_on(Adjustment.CALIBRATION) else ():
        if n >= 5 * block:
            by_chance = 1 + 2 * np.sqrt(4 * block / (3 * n))
            spread = np.maximum(
                spread, (sums[block:] - sums[:-block]).var(axis=0) / (block * by_chance)
            )
    largest: Floats = spread
    return largest


def _square_spread(u: Floats) -> Floats:
    spread: Floats = np.maximum(_spread(u**2) / (2 * ((u**2).mean(axis=0) + RIDGE) ** 2), 1.0)
    return spread
