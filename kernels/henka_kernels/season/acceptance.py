"""Decides whether to accept a period, by the code length that it saves, in nats for each point.

    saving = max(0, ln(|AR errors of x| / |AR errors of x - mu|)) + w ln(|x - l| / |x - l - mu|)

mu is the forecast from other cycles, l the level, and |.| a mean absolute value. The first term is
what the profile adds to an autoregression. That undervalues a smooth or loosely timed pattern, so
the second term credits what the profile adds to the level alone. Its weight w rises to 1/4 as the
cycles become too many for a random walk to mimic.
"""

import math

import numpy as np

from henka_kernels.robust import median
from henka_kernels.runtime.compiled import entry_point
from henka_kernels.runtime.records import Floats
from henka_kernels.runtime.vectors import dot
from henka_kernels.season.profile import PeriodFit, robust_mae, running_level

MAX_AR_LAGS = 8
# The saving must exceed a cost for each point, plus one for the period that all points share.
POINT_COST_NATS, PERIOD_COST_NATS = 0.04, 20.0
# With fewer cycles, an unexpected period must fit closely. Otherwise a few level shifts at roughly
# equal intervals would pass for a season.
MIN_LOOSE_FIT_CYCLES = 4.5
# An autoregression can follow any clear cycle up to this length, so w is 0 for those.
MAX_AR_CYCLE_POINTS = 16
# A pattern keeps time if at most this share of a cycle misses it by this share of its range.
MAX_FAR_SHARE, FAR_SHARE_OF_RANGE = 0.02, 0.3
MAX_CALENDAR_FAR_SHARE = 0.3
MAX_ERROR_RATIO = 0.92  # a fit is clearly better if it leaves less than this share of the errors


def shortens_code(fit: PeriodFit, is_expected: bool) -> bool:
    """Tell whether a period saves more than it costs, compared with having no season.

    An expected period (the day, the week or the one in use) needs less evidence, because it was
    not picked from many for happening to fit.
    """
    x, n = fit.points.values - fit.level.mean(), len(fit.points)
    tiny = 1e-6 * float(np.abs(x).mean()) + 1e-100
    detrended, errors = fit.points.values - fit.level, fit.errors
    cycles = max(n // fit.cycle_points, 2)
    without_shape, with_shape = (
        np.abs(e[n % cycles :]).reshape(cycles, -1).sum(axis=1) for e in (detrended, errors)
    )
    # The shape must help in most cycles, or two similar incidents would make a season.
    if (with_shape < 0.97 * without_shape).mean() <= 0.6:
        return False
    # Steps at regular intervals are a trend and a sawtooth, but each of them is a change.
    climb = abs(fit.level[-1] - fit.level[0]) * fit.cycle_points / n
    is_staircase = fit.cycle_points > 2 * MAX_AR_CYCLE_POINTS and climb > np.ptp(fit.shape) / 2
    if is_staircase and not is_expected:
        return False
    over_ar = math.log((_ar_error(x) + tiny) / (_ar_error(x - fit.forecast) + tiny))
    over_level = math.log((robust_mae(detrended) + tiny) / (fit.mean_error + tiny))
    if not is_expected and n < MIN_LOOSE_FIT_CYCLES * fit.cycle_points and over_level < 1:
        return False
    credited_cycles = min(max(n / fit.cycle_points - (1 if is_expected else 3), 0), 4)
    weight = credited_cycles / 16 * (fit.cycle_points > MAX_AR_CYCLE_POINTS)
    cost = POINT_COST_NATS + PERIOD_COST_NATS / n
    return max(over_ar, 0.0) + weight * over_level > (cost / 2 if is_expected else cost)


def keeps_time(fit: PeriodFit, is_calendar: bool) -> bool:
    """Tell whether the shape's edges come when it says, in three cycles of four.

    A sawtooth or a run of steps repeats loosely, and a pattern fitted to it would raise an alarm at
    each edge that it foresaw wrongly, or hide the edges among its errors. A point is far off if it
    and the next both miss by much of the shape's range, and by more than noise would. The day and
    the week may miss far more, since the calendar keeps their time.
    """
    errors, n = fit.errors, len(fit.points)
    limit = max(FAR_SHARE_OF_RANGE * np.ptp(fit.shape), 3 * median(np.abs(np.diff(errors))))
    is_far = np.abs(errors) > limit
    is_far[1:] &= is_far[:-1] & (errors[1:] * errors[:-1] > 0)
    cycles = max(n // fit.cycle_points, 2)
    shares = np.sort(is_far[n % cycles :].reshape(cycles, -1).mean(axis=1))
    return bool(
        shares[int(0.75 * (cycles - 1) + 0.5)]
        <= (MAX_CALENDAR_FAR_SHARE if is_calendar else MAX_FAR_SHARE)
    )


def still_fits(fit: PeriodFit) -> bool:
    """Tell whether the period in use fits clearly better than the level alone.

    This asks less than `shortens_code` usually does, so that a period does not come and go.
    """
    return fit.mean_error < MAX_ERROR_RATIO * robust_mae(fit.points.values - fit.level)


def improves_on_shorter(longer: PeriodFit, shorter: PeriodFit, is_in_use: bool) -> bool:
    """Tell whether a longer period fits the same points clearly better than a shorter one.

    Any improvement will do if the longer one is in use. The shorter one's level is estimated
    again over whole longer cycles, or it would absorb the longer pattern.
    """
    deseasoned = shorter.points.values - shorter.forecast
    shorter_error = robust_mae(deseasoned - running_level(deseasoned, max(longer.cycle_points, 24)))
    tiny = 1e-6 * float(np.ptp(shorter.shape))
    max_ratio = 1.0 if is_in_use else MAX_ERROR_RATIO
    return longer.mean_error + tiny < shorter_error * max_ratio


def _ar_error(x: Floats) -> float:
    """Fit an autoregression to x (n,) by least squares, and return its mean absolute residual."""
    lags = min(MAX_AR_LAGS, len(x) // 8)
    x = x - x.mean()
    unit = float(np.abs(x).max()) or 1.0
    x /= unit
    gram = _lagged_gram(x, lags)
    ridge = (1e-9 * gram[0, 0] + 1e-30) * np.eye(lags)
    coefficients = np.linalg.solve(gram[1:, 1:] + ridge, gram[1:, 0])
    residuals = x[lags:] - np.convolve(x[:-1], coefficients, "valid")
    return unit * float(np.abs(residuals).sum()) / len(residuals)


@entry_point
def _lagged_gram(x: Floats, lags: int) -> Floats:
    """Return the sums of x[t - j] x[t - k] over t >= lags, for j and k from 0 to `lags`."""
    gram = np.empty((lags + 1, lags + 1))
    for j in range(lags + 1):
        for k in range(j + 1):
            gram[j, k] = gram[k, j] = dot(x[lags - j : len(x) - j], x[lags - k : len(x) - k])
    return gram
