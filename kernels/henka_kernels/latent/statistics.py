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
from henka_kernels.latent.misfit import misfit_inflation
from henka_kernels.latent.whitening import Filter, Output
from henka_kernels.mechanisms import Adjustment, Trigger, is_on
from henka_kernels.runtime.records import Floats, Integers

CLIP_DEVIATIONS = 3.0  # the limit on each whitened error
# The evidence granted to a run of errors at that limit. It is enough even for the youngest fit.
SATURATION_NATS = 45.0
RIDGE = 0.02  # added to variances, so that their ratios and logarithms stay finite
# Each statistic's threshold at the default false-alarm setting, for a model fitted on many rows.
THRESHOLD_NATS = {
    Trigger.MEAN: 11.0,
    Trigger.VARIANCE: 9.5,
    Trigger.SCALE: 11.0,
    Trigger.FACTOR_COVARIANCE: 9.5,
    Trigger.NEW_FACTOR: 9.3,
    Trigger.LOST_FACTOR: 9.7,
}
# Long windows overlap more from one check to the next, so they have fewer chances of a false alarm.
# Beyond h = 16, these thresholds fall by this much times ln(h / 16).
DISCOUNT_NATS = {Trigger.VARIANCE: 0.8, Trigger.FACTOR_COVARIANCE: 0.8, Trigger.LOST_FACTOR: 1.9}
YOUNG_FIT_ROWS = 100  # a fit on N rows needs 1 + YOUNG_FIT_ROWS / N times the evidence
SMOOTHING_DECAY = 0.4  # of the exponential smoothing in the test for a new factor


@dataclass(frozen=True)
class Calibration:
    """How far the filter's output on the fitted rows is from white Gaussian noise.

    The statistics are scaled down by these figures, so that autocorrelation and heavy tails do not
    look like changes. Each ratio is at least 1, which is its value for such noise.
    """

    long_run_variance: Floats  # rho (d,): that of u, and at least 1
    level_variance: Floats  # (d,): the variance of u's slowly moving level
    # (d,): the largest square of x's window mean that is plausible without a change. It is larger
    # for a smooth channel.
    max_squared_lag: Floats
    square_variance_ratio: Floats  # kappa (d,): the long-run variance of u^2, over a Gaussian's
    factor_square_variance_ratio: float  # the same for f^2, averaged over the factors
    log_size_variance: float  # the long-run variance of the logarithm of `Output.row_sizes`
    degrees_of_freedom: float  # of a multivariate t, in which a whole row shares a random scale
    kurtosis_ratio: float  # the factor by which such a shared scale raises u's kurtosis
    smoothed_covariance: Floats  # the covariance of u after exponential smoothing (d, d)
    fitted_rows: int  # N
    # In-sample errors' scale over out-of-sample errors', sqrt((N - p) / (N + p)) for p parameters
    # per channel. Errors after the fitted rows are multiplied by it.
    shrinkage: float

    @classmethod
    def of(cls, output: Output, parameters_per_channel: float) -> Self:
        n, d = output.white.shape
        # A shared scale shows as more variance in the rows' log sizes than chi-squared would give.
        log_sizes = np.log((output.white**2).mean(axis=1) + RIDGE)
        excess = float(log_sizes.var()) - (2 / d + 2 / d**2) * (1 + 4 / np.sqrt(n))
        degrees_of_freedom = 2 / max(excess, 1e-9) if d >= 4 else 1e9
        u, f = _weight_and_clip(output.white, output.factor_errors, degrees_of_freedom)
        factor_ratio = _square_variance_ratio(f).mean() if f.size else 1.0
        long_run, smooth = _long_run_variance(u), smoothed(u, SMOOTHING_DECAY)
        mean_squared_step = (np.diff(output.repaired, axis=0) ** 2).mean(axis=0)
        log_size_variance = _long_run_variance(np.log(output.row_sizes + RIDGE)[:, None])[0]
        variance_shrinkage = max(n - parameters_per_channel, 1) / (n + parameters_per_channel)
        return cls(
            long_run_variance=np.maximum(long_run, 1.0),
            level_variance=(long_run - u.var(axis=0)) / (32 if n >= 160 else 8),
            max_squared_lag=4 / np.maximum(mean_squared_step, 1e-3),
            square_variance_ratio=_square_variance_ratio(u),
            factor_square_variance_ratio=float(factor_ratio),
            log_size_variance=float(log_size_variance) + 1e-3,
            degrees_of_freedom=degrees_of_freedom,
            kurtosis_ratio=_kurtosis_ratio(output.white),
            smoothed_covariance=smooth.T @ smooth / n,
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
        misfit_factor: float,
        ends: Integers,
        lengths: Integers,
    ) -> None:
        self._kalman, self._calibration = kalman, calibration
        self._ends, self._lengths = ends, lengths
        is_out_of_sample = np.arange(len(output.white))[:, None] >= calibration.fitted_rows
        scale = np.where(is_out_of_sample, calibration.shrinkage, 1.0)
        self._x, self._y = output.repaired, output.factor_scores * scale
        self._log_sizes = np.log(output.row_sizes * scale[:, 0] ** 2 + RIDGE)
        self._u, self._f = _weight_and_clip(
            output.white * scale, output.factor_errors * scale, calibration.degrees_of_freedom
        )
        self._splits = np.maximum(ends[:, None] - lengths, 1)
        self.h, self.n = np.broadcast_arrays(lengths.astype(float), self._splits.astype(float))
        self._nu = self.n * self.h / (self.n + self.h)
        self._young_fit_inflation = (
            1 + YOUNG_FIT_ROWS / calibration.fitted_rows if is_on(Adjustment.YOUNG_FIT) else 1.0
        )
        self._inflation = self._young_fit_inflation * misfit_inflation(misfit_factor, self.h)
        min_rows_before = np.maximum(24, self.h / 2) if is_on(Adjustment.COMPARABLE_WINDOWS) else 2
        self._comparable = self.n >= min_rows_before

    @cached_property
    def _means(self) -> tuple[Floats, Floats]:
        return self._split_means(self._u)

    @cached_property
    def _mean_squares(self) -> tuple[Floats, Floats]:
        return self._split_means(self._u**2)

    def statistics(self) -> dict[Trigger, Statistic]:
        """Compute each statistic that applies to this many channels and factors."""
        tests = {
            Trigger.MEAN: self._test_mean,
            Trigger.VARIANCE: self._test_variance,
            Trigger.SCALE: self._test_scale,
        }
        if self._u.shape[1] > 1:
            tests[Trigger.NEW_FACTOR] = self._test_new_factor
        if self._f.shape[1]:
            tests[Trigger.FACTOR_COVARIANCE] = self._test_factor_covariance
            tests[Trigger.LOST_FACTOR] = self._test_lost_factor
        statistics, log_length = {}, np.log(np.maximum(self.h / 16, 1))
        for trigger, test in tests.items():
            nats, shares = test()
            threshold = THRESHOLD_NATS[trigger] - DISCOUNT_NATS.get(trigger, 0.0) * log_length
            applies = self._comparable if is_on(trigger) else False
            statistics[trigger] = Statistic(
                np.where(applies, nats / (self._inflation * threshold), 0.0), shares
            )
        return statistics

    def _split_means(self, terms: Floats) -> tuple[Floats, Floats]:
        """Average terms (rows, ...) before each window and within it, as (ends, lengths, ...)."""
        sums = np.cumsum(terms, axis=0)
        older, total = sums.take(self._splits - 1, axis=0), sums[self._ends - 1][:, None]
        broadcast = (..., *[None] * (terms.ndim - 1))
        return older / self.n[broadcast], (total - older) / self.h[broadcast]

    def _sparse_mixture(self, gains: Floats) -> tuple[Floats, Floats]:
        """Combine the channels' log likelihood ratios g (ends, lengths, d) into nats and shares.

            sum over channels of ln(1 - p + p exp(g) / sqrt(1 + nu))

        Each channel has changed with prior probability p = 1 / (d + 1), and the root is the cost
        of its new parameter.
        """
        p = 1 / (gains.shape[-1] + 1)
        capped = np.minimum(gains, 100.0)  # avoids overflow; beyond it, the term is linear in g
        odds = (p / np.sqrt(1 + self._nu))[..., None] * np.exp(capped)
        terms = np.log(1 - p + odds) + (gains - capped)
        return terms.sum(axis=-1), np.maximum(terms, 0.0)

    def misfit_nats(self) -> Floats:
        """Return the greatest evidence for a level shift in any one channel and window (ends,).

        The misfit factor is estimated from this, so it is not applied here.
        """
        parameter_cost = np.log(self._u.shape[1]) + np.log1p(self._nu) / 2
        nats = (self._level_gains.max(axis=-1) - parameter_cost) / self._young_fit_inflation
        return np.asarray(np.where(self._comparable, nats, 0.0).max(axis=1))

    def _test_mean(self) -> tuple[Floats, Floats]:
        return self._sparse_mixture(self._level_gains)

    @cached_property
    def _level_gains(self) -> Floats:
        """Each channel's log likelihood ratio for a shift in the mean of u (ends, lengths, d).

            g = nu (difference of means)^2 / (2 rho)

        rho is raised for a level that moves slowly anyway, and where the channel's lagged values
        lie far from their fitted mean, since the error in B matters more there.
        """
        older, recent = self._means
        mean_lag = self._split_means(np.vstack([self._x[:1], self._x[:-1]]))[1]
        nu, calibration = self._nu[..., None], self._calibration
        extrapolation = 4 * np.minimum(mean_lag**2, calibration.max_squared_lag)
        extrapolation *= is_on(Adjustment.EXTRAPOLATION)
        variance = calibration.long_run_variance + nu * (
            extrapolation / calibration.fitted_rows + 4 * calibration.level_variance
        )
        # No error in the model explains six or more errors in a row at the same clipping limit.
        h = self.h[..., None]
        saturation = (np.abs(recent) > 0.98 * CLIP_DEVIATIONS) * (h >= 6) * (SATURATION_NATS + h)
        saturation *= is_on(Adjustment.SATURATION)
        return np.asarray(np.maximum(nu * (recent - older) ** 2 / (2 * variance), saturation))

    def _test_variance(self) -> tuple[Floats, Floats]:
        """Test each channel's u for a new variance, by the Gaussian likelihood ratio over kappa."""
        squares, means = self._mean_squares, self._means
        older, recent = (s - m * m + RIDGE for s, m in zip(squares, means, strict=True))
        n, h = self.n[..., None], self.h[..., None] - 1  # the window's mean takes one row
        recent = recent * (h + 1) / h
        ratio = recent / older
        gains = (n + h) * np.log((n + h * ratio) / (n + h)) - h * np.log(ratio)
        return self._sparse_mixture(gains / (2 * self._calibration.square_variance_ratio))

    def _test_scale(self) -> tuple[Floats, Floats]:
        """Test for a change in all channels' noise at once, as a shift in the rows' mean log size.

        The weighting of heavy-tailed rows hides such a change from `_test_variance`.
        """
        older, recent = self._split_means(self._log_sizes)
        # The shrinkage is itself inexact, so a difference up to this size is ignored.
        allowance = -self._u.shape[1] / 24 * np.log(self._calibration.shrinkage)
        gain = (
            self._nu
            * (np.abs(recent - older) - allowance).clip(0) ** 2
            / (2 * self._calibration.log_size_variance)
        )
        nats = (gain - np.log1p(self._nu) / 2) * (self.h >= 8) * (self._u.shape[1] >= 4)
        return nats, self._mean_squares[1]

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
        correction *= calibration.kurtosis_ratio
        return gain / (correction * calibration.square_variance_ratio.mean()), vectors**2

    def _test_factor_covariance(self) -> tuple[Floats, Floats]:
        """Test f for a new covariance matrix, by the Gaussian likelihood ratio less its cost."""
        k = self._f.shape[1]
        older, recent = (side + RIDGE * np.eye(k) for side in self._split_means(_outer(self._f)))
        share = (self.h / (self.n + self.h))[..., None, None]
        log_pooled, log_older, log_recent = (
            np.linalg.slogdet(m)[1] for m in (older + share * (recent - older), older, recent)
        )
        gain = (self.n * (log_pooled - log_older) + self.h * (log_pooled - log_recent)) / (
            2 * self._calibration.factor_square_variance_ratio
        )
        shares = np.broadcast_to(
            (self._kalman.basis**2).sum(axis=1), (*gain.shape, self._u.shape[1])
        )
        return (gain - k * (k + 1) / 4 * np.log1p(self._nu)) * (self.h > k), shares

    def _test_lost_factor(self) -> tuple[Floats, Floats]:
        """Test whether y is only noise along q, the direction in which it is least in a window.

        The statistic is the log likelihood ratio of q' y ~ N(0, 1) against the filter's
        predictions, less the cost of stating q and an allowance for the errors in C.
        """
        calibration, variances, k = self._calibration, self._kalman.variances, self._f.shape[1]
        score_moment = self._split_means(_outer(self._y))[1]
        error_moment = self._split_means(_outer(self._f * np.sqrt(variances)))[1]
        values, vectors = np.linalg.eigh(score_moment)
        q = vectors[..., 0]
        expected, observed = q**2 @ variances, (error_moment * _outer(q)).sum(axis=(-2, -1))
        gain = self.h / 2 * (np.log(expected) + observed / expected - values[..., 0])
        direction_cost = (k - 1) / 2 * np.log1p(np.abs(values).sum(axis=-1))
        nats = gain / calibration.factor_square_variance_ratio - direction_cost
        nats -= 0.5 * self.h * self._kalman.basis.size / calibration.fitted_rows
        return nats * (self.h > k), (q @ self._kalman.basis.T) ** 2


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


def _weight_and_clip(u: Floats, f: Floats, degrees_of_freedom: float) -> tuple[Floats, Floats]:
    """Divide each row of u and f by its estimated scale under a multivariate t, and clip it."""
    if not is_on(Adjustment.ROW_WEIGHTS):
        return u, f
    squares, limit = (u**2).sum(axis=1), CLIP_DEVIATIONS
    weight = np.sqrt((degrees_of_freedom + u.shape[1]) / (degrees_of_freedom + squares))[:, None]
    return (u * weight).clip(-limit, limit), (f * weight).clip(-limit, limit)


def _long_run_variance(terms: Floats) -> Floats:
    """Return each column's variance, or its long-run variance where that is clearly larger.

    The latter is estimated from overlapping sums of 8 and of 32 rows, and is discounted by two
    standard errors.
    """
    n, variance = len(terms), terms.var(axis=0)
    sums = np.cumsum(terms, axis=0)
    for block in (8, 32) if is_on(Adjustment.CALIBRATION) else ():
        if n >= 5 * block:
            by_chance = 1 + 2 * np.sqrt(4 * block / (3 * n))
            variance = np.maximum(
                variance, (sums[block:] - sums[:-block]).var(axis=0) / (block * by_chance)
            )
    largest: Floats = variance
    return largest


def _square_variance_ratio(u: Floats) -> Floats:
    """Divide the long-run variance of each column's squares by a Gaussian's, with a floor of 1."""
    gaussian = 2 * ((u**2).mean(axis=0) + RIDGE) ** 2
    ratio: Floats = np.maximum(_long_run_variance(u**2) / gaussian, 1.0)
    return ratio
