"""MDL change statistics on the filter's whitened output.

The thesis refits the whole model on both sides of a split, which pays for every parameter twice and
waits for a full window. Each statistic here tests for a change in a few parameters of one fit. It
compares a window of the last h rows with the n rows before it, for several h.

All statistics are in nats. nu = n h / (n + h) is the effective sample size of a comparison, and N
is the number of rows that the model was fitted on. `whitening` defines u, f and y.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from henka_kernels.latent.directions import leading_directions, smoothed
from henka_kernels.latent.misfit import joint_inflation, misfit_inflation
from henka_kernels.latent.whitening import Filter, Output
from henka_kernels.mechanisms import Adjustment, Trigger, is_on
from henka_kernels.runtime.compiled import entry_point
from henka_kernels.runtime.records import Floats, Integers

RIDGE = 0.02  # added to variances, so that their ratios and logarithms stay finite
# Each statistic's threshold at the default false-alarm setting, for a model fitted on many rows.
THRESHOLD_NATS = {
    Trigger.MEAN: 11.0,
    Trigger.VARIANCE: 9.5,
    Trigger.NEW_FACTOR: 9.3,
    Trigger.LOST_FACTOR: 9.7,
}
# Long windows overlap more from one check to the next, so they have fewer chances of a false alarm.
# Beyond h = 16, these thresholds fall by this much times ln(h / 16).
DISCOUNT_NATS = {Trigger.VARIANCE: 0.8, Trigger.LOST_FACTOR: 1.9}
POOLING_NATS = 3.0  # the cost of stating that all channels' variances have changed together
YOUNG_FIT_ROWS = 100  # a fit on N rows needs 1 + YOUNG_FIT_ROWS / N times the evidence
SMOOTHING_DECAY = 0.4  # of the exponential smoothing in the test for a new factor


@dataclass(frozen=True)
class Calibration:
    """What the statistics need to know about the fitted rows.

    A likelihood ratio for variances assumes Gaussian tails, so it is divided by a ratio of
    kurtoses, as in Box's correction. Each ratio is at least its value for Gaussian noise.
    """

    square_variance_ratio: Floats  # kappa (d,): the variance of u^2, over a Gaussian's
    pooled_square_variance_ratio: float  # the same for a row's mean of u^2; 1 / d for a Gaussian
    factor_square_variance_ratio: float  # the same for f^2, averaged over the factors
    kurtosis_ratio: float  # the factor by which a scale that a whole row shares raises u's kurtosis
    smoothed_covariance: Floats  # the covariance of u after exponential smoothing (d, d)
    # (d,): the largest square of x's window mean that is plausible without a change. It is larger
    # for a smooth channel.
    max_squared_lag: Floats
    fitted_rows: int  # N
    # In-sample errors' scale over out-of-sample errors', sqrt((N - p) / (N + p)) for p parameters
    # per channel. Errors after the fitted rows are multiplied by it.
    shrinkage: float

    @classmethod
    def of(cls, output: Output, parameters_per_channel: float) -> Self:
        u, f, (n, d) = output.white, output.factor_errors, output.white.shape
        smooth, sizes = smoothed(u, SMOOTHING_DECAY), (u**2).mean(axis=1)
        mean_squared_step = (np.diff(output.repaired, axis=0) ** 2).mean(axis=0)
        variance_shrinkage = max(n - parameters_per_channel, 1) / (n + parameters_per_channel)
        return cls(
            square_variance_ratio=_square_variance_ratio(u),
            pooled_square_variance_ratio=max(
                float(sizes.var() / (2 * (sizes.mean() + RIDGE) ** 2)), 1 / d
            ),
            factor_square_variance_ratio=float(_square_variance_ratio(f).mean()) if f.size else 1.0,
            kurtosis_ratio=_kurtosis_ratio(u),
            smoothed_covariance=smooth.T @ smooth / n,
            max_squared_lag=4 / np.maximum(mean_squared_step, 1e-3),
            fitted_rows=n,
            shrinkage=float(np.sqrt(variance_shrinkage)),
        )


@dataclass(frozen=True)
class Statistic:
    """One trigger's result for every window."""

    strength: Floats  # (ends, lengths): the statistic divided by its inflated threshold
    shares: Floats  # (ends, lengths, d): each channel's part in it, in any unit


class Comparison:
    """Compares windows of the filter's output with all the rows before them.

    There is a window output[end - length : end] for each of `ends` and each of `lengths`. Each
    `_test_` method returns its nats (ends, lengths), and the channels' shares (ends, lengths, d).
    """

    def __init__(
        self,
        output: Output,
        kalman: Filter,
        calibration: Calibration,
        misfit_factors: Floats,
        ends: Integers,
        lengths: Integers,
    ) -> None:
        self._kalman, self._calibration = kalman, calibration
        self._ends, self._lengths = ends, lengths
        self._splits = np.maximum(ends[:, None] - lengths, 1)
        self.h, self.n = np.broadcast_arrays(lengths.astype(float), self._splits.astype(float))
        self._nu = self.n * self.h / (self.n + self.h)
        self._is_valid = self.n >= 2  # a variance needs two rows before the window

        # The variance of a fitted parameter is in proportion to 1 / N.
        self._fit_error = is_on(Adjustment.FIT_ERROR) / calibration.fitted_rows
        self._fit_inflation = 1 + YOUNG_FIT_ROWS * self._fit_error
        is_out_of_sample = np.arange(len(output.white))[:, None] >= calibration.fitted_rows
        scale = np.where(is_out_of_sample & (self._fit_error > 0), calibration.shrinkage, 1.0)
        self._x, self._u = output.repaired, output.white * scale
        self._f, self._y = output.factor_errors * scale, output.factor_scores * scale

        self._channel_inflation = misfit_inflation(misfit_factors, self.h[0])
        self._joint_inflation = joint_inflation(misfit_factors, self.h[0])

    def statistics(self) -> dict[Trigger, Statistic]:
        """Compute each statistic that applies to this many channels and factors."""
        results = {
            Trigger.MEAN: self._sparse_mixture(self._mean_gains),
            Trigger.VARIANCE: self._test_variance(),
        }
        if self._u.shape[1] > 1:
            results[Trigger.NEW_FACTOR] = self._test_new_factor()
        if self._f.shape[1]:
            results[Trigger.LOST_FACTOR] = self._test_lost_factor()
        statistics, log_length = {}, np.log(np.maximum(self.h / 16, 1))
        for trigger, (nats, shares) in results.items():
            threshold = THRESHOLD_NATS[trigger] - DISCOUNT_NATS.get(trigger, 0.0) * log_length
            strength = nats / (self._fit_inflation * threshold)
            applies = self._is_valid & is_on(trigger)
            statistics[trigger] = Statistic(np.where(applies, strength, 0.0), shares)
        return statistics

    def misfit_nats(self) -> Floats:
        """Return each channel's greatest evidence for a new mean or variance in any window.

        The shape is (ends, d). The misfit factors are estimated from this, so they are not applied.
        """
        gains = np.maximum(self._mean_gains, self._variance_gains)
        parameter_cost = np.log(self._u.shape[1]) + np.log1p(self._nu) / 2
        nats = (gains - parameter_cost[..., None]) / self._fit_inflation
        return np.asarray(np.where(self._is_valid[..., None], nats, -np.inf).max(axis=1))

    @cached_property
    def _means(self) -> tuple[Floats, Floats]:
        return self._split_means(self._u)

    def _split_means(self, terms: Floats) -> tuple[Floats, Floats]:
        """Average terms (rows, ...) before each window and within it, as (ends, lengths, ...)."""
        sums = _running_sums(np.require(terms, float, ["C", "W"]).reshape(len(terms), -1)).reshape(
            terms.shape
        )
        older, total = sums.take(self._splits - 1, axis=0), sums[self._ends - 1][:, None]
        broadcast = (..., *[None] * (terms.ndim - 1))
        return older / self.n[broadcast], (total - older) / self.h[broadcast]

    def _sparse_mixture(self, gains: Floats) -> tuple[Floats, Floats]:
        """Combine the channels' log likelihood ratios g (ends, lengths, d) into nats and shares.

            sum over channels of ln(1 - p + p exp(g) / sqrt(1 + nu))

        Each channel has changed with prior probability p = 1 / (d + 1), and the root is the cost
        of its new parameter. A positive term is divided by its channel's misfit inflation.
        """
        p = 1 / (gains.shape[-1] + 1)
        capped = np.minimum(gains, 100.0)  # avoids overflow; beyond it, the term is linear in g
        odds = (p / np.sqrt(1 + self._nu))[..., None] * np.exp(capped)
        terms = np.log(1 - p + odds) + (gains - capped)
        shares = np.maximum(terms, 0.0) / self._channel_inflation
        return (shares + np.minimum(terms, 0.0)).sum(axis=-1), shares

    @cached_property
    def _mean_gains(self) -> Floats:
        """Compute each channel's log likelihood ratio for a new mean of u (ends, lengths, d).

            g = nu (difference of means)^2 / (2 (1 + 4 nu m^2 / N))

        m is the window's mean of the channel's lagged values. The error in B shifts all of the
        window's predictions alike, and by more the further m lies from the fitted mean of 0.
        """
        older, recent = self._means
        nu = self._nu[..., None]
        mean_lag = self._split_means(np.vstack([self._x[:1], self._x[:-1]]))[1]
        leverage = np.minimum(mean_lag**2, self._calibration.max_squared_lag) * self._fit_error
        return np.asarray(nu * (recent - older) ** 2 / (2 * (1 + 4 * nu * leverage)))

    @cached_property
    def _variances(self) -> tuple[Floats, Floats]:
        """Estimate u's variances before each window and within it (ends, lengths, d)."""
        squares, h = self._split_means(self._u**2), self.h[..., None]
        older, recent = (s - m * m + RIDGE for s, m in zip(squares, self._means, strict=True))
        return older, recent * h / (h - 1)

    @cached_property
    def _variance_gains(self) -> Floats:
        """Compute each channel's log likelihood ratio for a new variance (ends, lengths, d)."""
        kappa = self._calibration.square_variance_ratio
        return np.asarray(self._variance_gain(*self._variances) / kappa)

    def _variance_gain(self, older: Floats, recent: Floats) -> Floats:
        """Return the Gaussian log likelihood ratio for two variances (ends, lengths, ...)."""
        n, h = self.n[..., None], self.h[..., None] - 1  # the window's mean takes one row
        ratio = recent / older
        return np.asarray(((n + h) * np.log((n + h * ratio) / (n + h)) - h * np.log(ratio)) / 2)

    def _test_variance(self) -> tuple[Floats, Floats]:
        """Test for a new variance in a few channels, or in all of them pooled if that saves more.

        Pooling is so precise that the error in the shrinkage matters. It is taken to be half of
        what the shrinkage removes from a variance.
        """
        nats, shares = self._sparse_mixture(self._variance_gains)
        older, recent = self._variances
        gain = self._variance_gain(*(v.mean(axis=-1, keepdims=True) for v in (older, recent)))
        bias = (1 - self._calibration.shrinkage**2) / 2
        kappa = self._calibration.pooled_square_variance_ratio + self._nu * bias**2 / 2
        pooled = (
            gain[..., 0] / kappa - np.log1p(self._nu) / 2 - POOLING_NATS
        ) / self._joint_inflation
        return np.maximum(nats, pooled), np.where((pooled > nats)[..., None], recent, shares)

    def _test_new_factor(self) -> tuple[Floats, Floats]:
        """Test whether the top eigenvalue lambda of u's covariance in a window is too large.

            h' / 2 (phi(lambda) - phi(lambda_0)),     phi(l) = l - 1 - ln l above 1, and else 0

        lambda_0 is the top eigenvalue of pure noise, the Marchenko-Pastur edge. Factors persist,
        so the rows are smoothed first, and h smoothed rows count as h' independent ones. lambda is
        divided by the fitted rows' variance in the same direction, if that exceeds 1.
        """
        calibration = self._calibration
        d, k, fitted_rows = self._u.shape[1], self._f.shape[1], calibration.fitted_rows
        # Capping each row's squared norm keeps one row from making a direction by itself.
        u = self._u * np.sqrt((d + 10) / np.maximum((self._u**2).sum(axis=1), d + 10))[:, None]
        rows = smoothed(u, SMOOTHING_DECAY)
        efficiency = (1 - SMOOTHING_DECAY**2) / (1 + SMOOTHING_DECAY**2)  # h' / h
        values, vectors = leading_directions(rows, self._ends, self._lengths)
        fitted_variance = ((vectors @ calibration.smoothed_covariance) * vectors).sum(axis=-1)
        top = np.maximum(values / np.maximum(fitted_variance, 1.0), 1.0)
        noise_top = (1 + np.sqrt(d / np.maximum(efficiency * self._nu - 1, 1))) ** 2
        gain = efficiency * (self.h - 1) / 2 * (top - np.log(top) - noise_top + np.log(noise_top))
        # These corrections are empirical. Without a change, the statistic's tail grows with d, and
        # errors in the fitted factors add up with h.
        correction = (1 + d / fitted_rows + d / 32) * (1 + 0.75 * k * self.h / fitted_rows)
        correction *= calibration.kurtosis_ratio * calibration.square_variance_ratio.mean()
        return gain / (correction * self._joint_inflation), vectors**2

    def _test_lost_factor(self) -> tuple[Floats, Floats]:
        """Test whether y has faded to noise along q, the direction in which a window has least.

        The statistic is the log likelihood ratio of q' y ~ N(0, v) against the filter's
        predictions, less the cost of stating q and an allowance for the errors in C. v is 1 for a
        factor that has vanished. For one that has only faded, v is fitted at a cost of ln h.
        """
        calibration, variances, k = self._calibration, self._kalman.variances, self._f.shape[1]
        score_moment = self._split_means(_outer(self._y))[1]
        error_moment = self._split_means(_outer(self._f * np.sqrt(variances)))[1]
        values, vectors = np.linalg.eigh(score_moment)
        q = vectors[..., 0]
        expected, observed = q**2 @ variances, (error_moment * _outer(q)).sum(axis=(-2, -1))
        least = values[..., 0]
        faded = least.clip(1.0, expected)
        deviance = np.minimum(least, np.log(faded) + least / faded + 2 * np.log(self.h) / self.h)
        gain = self.h / 2 * (np.log(expected) + observed / expected - deviance)
        direction_cost = (k - 1) / 2 * np.log1p(np.abs(values).sum(axis=-1))
        nats = gain / calibration.factor_square_variance_ratio - direction_cost
        nats -= 0.5 * self.h * self._kalman.basis.size / calibration.fitted_rows
        return nats * (self.h > k) / self._joint_inflation, (q @ self._kalman.basis.T) ** 2


def _outer(rows: Floats) -> Floats:
    """Return the outer product of each row (..., k) with itself, as (..., k, k)."""
    return rows[..., :, None] * rows[..., None, :]


def _kurtosis_ratio(u: Floats) -> float:
    """Divide E[m^2] / E[m]^2 of the rows' mean squares m by its value for Gaussian noise.

    That value, 1 + 2 / d, is given a margin for sampling error. The result is at least 1.
    """
    sizes, (n, d) = (u**2).mean(axis=1) + RIDGE, u.shape
    by_chance = 1 + 2 / d * (1 + 4 / np.sqrt(n))
    return max(float((sizes**2).mean() / sizes.mean() ** 2 / by_chance), 1.0)


def _square_variance_ratio(u: Floats) -> Floats:
    """Divide the variance of each column's squares by a Gaussian's, with a floor of 1."""
    gaussian = 2 * ((u**2).mean(axis=0) + RIDGE) ** 2
    ratio: Floats = np.maximum((u**2).var(axis=0) / gaussian, 1.0)
    return ratio


@entry_point
def _running_sums(x: Floats) -> Floats:
    """Return the cumulative sums down the columns of x (rows, d). NumPy's hold Python's lock."""
    sums = x.copy()
    for i in range(1, x.shape[0]):
        for j in range(x.shape[1]):
            sums[i, j] += sums[i - 1, j]
    return sums
