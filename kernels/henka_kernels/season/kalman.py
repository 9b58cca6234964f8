"""A slow Kalman filter of a pattern's level a, gain b and slope, and the features of its errors.

The forecast is a + (1 + b) mu, and a moves by the slope at each step. A value's error is its
distance from the forecast. Its excess e is the distance from the range that the pattern covers when
it comes a little early, on time or a little late, so an edge that is slightly out of time has none.

Each value gives the scan two features: one that responds to a change of level, and one to a change
of noise. After an alarm the filter's variance is raised, and errors count for less until it has
learnt the new regime. All values are in the profile's units.
"""

import math
from typing import Annotated

from henka_kernels.runtime.compiled import kernel
from henka_kernels.runtime.records import Floats, Record
from henka_kernels.season.profile import Phase

LEVEL, GAIN, SLOPE = 0, 1, 2  # indices into the state
LEVEL_FEATURE, ROUGHNESS_FEATURE = 0, 1
FEATURE_COUNT = 2

# Real errors are autocorrelated, so the filter learns as much from this many values as it would
# from one independent value. It does that by taking their variance to be this many times larger.
NOISE_VARIANCE_FACTOR = 8.0
# The error in the filter's own state persists too, so the level feature inflates its variance.
FORECAST_VARIANCE_FACTOR = 4.0
MAX_FEATURE_GROWTH = 4.0  # from one value to the next, so that a lone spike counts for little
MIN_RETURN_SCALES = 3.5  # the excess, over s, that a value needs to count towards a return


class KalmanFilter(Record):
    """The filter's state, and running statistics of its errors."""

    state: Annotated[Floats, 3]  # a, b and the slope
    former_state: Annotated[Floats, 3]  # from before the last change, in case that is reversed
    covariance: Annotated[Floats, 3, 3]
    process_variance: Annotated[Floats, 3]  # added to the covariance's diagonal at each value
    cross_covariance: Annotated[Floats, 3]  # of state and forecast: covariance times (1, mu, 0)
    features: Annotated[Floats, FEATURE_COUNT]  # of the last value
    memory_points: float  # the time constant of the filter and of the running means
    return_points: int  # how many values in a row the former state has fitted far better
    return_nats: float  # the code length that the former state would have saved on them
    change_size: float  # of the last alarm's change, decaying; 0 if there has been no alarm
    regime_points: float  # values since the last alarm
    mean_excess: float  # the running mean of |e| / s
    mean_roughness: float  # the running mean that the roughness feature is measured from
    last_value: float
    last_error: float  # the last value less its forecast


@kernel
def forecast(kalman: KalmanFilter, shape: float) -> float:
    """Return a + (1 + b) mu, where mu is `shape`."""
    return float(kalman.state[LEVEL] + (1 + kalman.state[GAIN]) * shape)


@kernel
def excess_of(kalman: KalmanFilter, value: float, low: float, high: float) -> float:
    """Return e: the signed distance of a value from the forecasts for mu from `low` to `high`."""
    one, other = forecast(kalman, low), forecast(kalman, high)
    return value - min(max(value, min(one, other)), max(one, other))


@kernel
def observe(kalman: KalmanFilter, value: float, phase: Phase, offset: float) -> None:
    """Compute one value's features, and then learn from the value.

    `phase` is what the profile expects of the value, and `offset` is added to its mu.
    """
    shape, scale = phase.shape + offset, phase.scale
    _predict(kalman)
    forecast_variance = _project_covariance(kalman, shape)
    error = value - forecast(kalman, shape)
    excess = excess_of(kalman, value, phase.low + offset, phase.high + offset)
    kalman.change_size *= 1 - 1 / (2 * kalman.memory_points)
    limit = abs(kalman.features[LEVEL_FEATURE]) + MAX_FEATURE_GROWTH
    level = _level_feature(excess, scale, forecast_variance)
    kalman.features[LEVEL_FEATURE] = min(max(level, -limit), limit)

    kalman.regime_points += 1.0
    rate = 1 / min(kalman.regime_points, kalman.memory_points)
    _set_roughness_feature(kalman, value, error, scale, rate)
    deviation = math.sqrt(scale * scale + forecast_variance)
    kalman.mean_excess += rate * (min(abs(excess) / deviation, 6.0) - kalman.mean_excess)
    move, kalman.last_value, kalman.last_error = value - kalman.last_value, value, error
    _track_return(kalman, value, move, shape, excess, scale)

    variance = NOISE_VARIANCE_FACTOR * scale * scale + forecast_variance
    if not kalman.return_points:  # or the filter would follow a return before that is confirmed
        _correct(kalman, error, excess, 4 * deviation, variance)


@kernel
def _predict(kalman: KalmanFilter) -> None:
    """Take the Kalman prediction step: move the level by the slope, and add the process noise."""
    kalman.state[LEVEL] += kalman.state[SLOPE]
    for j in range(3):
        kalman.covariance[LEVEL, j] += kalman.covariance[SLOPE, j]
    for i in range(3):
        kalman.covariance[i, LEVEL] += kalman.covariance[i, SLOPE]
        kalman.covariance[i, i] += kalman.process_variance[i]


@kernel
def _project_covariance(kalman: KalmanFilter, shape: float) -> float:
    """Set the cross-covariance for this mu, and return h, the variance of the forecast."""
    for i in range(3):
        kalman.cross_covariance[i] = (
            kalman.covariance[i, LEVEL] + kalman.covariance[i, GAIN] * shape
        )
    return float(max(kalman.cross_covariance[LEVEL] + kalman.cross_covariance[GAIN] * shape, 0.0))


@kernel
def _level_feature(excess: float, scale: float, forecast_variance: float) -> float:
    """Standardise the excess e, and compress its tails.

        level = 4 asinh(e / (4 sqrt(s^2 + 4 h)))

    h is `forecast_variance`.
    """
    standardised = excess / math.sqrt(scale * scale + FORECAST_VARIANCE_FACTOR * forecast_variance)
    return 4 * math.asinh(standardised / 4)


@kernel
def _set_roughness_feature(
    kalman: KalmanFilter, value: float, error: float, scale: float, rate: float
) -> None:
    """Measure how much rougher than usual the stream is, and update what is usual at this `rate`.

        roughness = ln(0.3 + move / s), less its running mean

    The move is the absolute change in the error or in the value, whichever is smaller. The feature
    is capped so that a lone spike counts for little, and fades in over a regime's first 16 values.
    """
    move = min(abs(error - kalman.last_error), abs(value - kalman.last_value))
    roughness = math.log(0.3 + move / scale) - kalman.mean_roughness
    roughness = min(roughness, 2.5) if kalman.regime_points > 8 else roughness
    limit = 0.8 + max(kalman.features[ROUGHNESS_FEATURE], 0.0) / 2
    fade_in = min((kalman.regime_points - 1) / 16, 1.0)
    kalman.features[ROUGHNESS_FEATURE] = min(roughness, limit) * fade_in
    kalman.mean_roughness += rate * roughness


@kernel
def _track_return(
    kalman: KalmanFilter, value: float, move: float, shape: float, excess: float, scale: float
) -> None:
    """Count the values in a row that the regime before the last alarm fits far better.

    The first must have jumped there, by its `move` from the last value. Otherwise the pattern has
    only reached a phase at which the two regimes agree, as when a shop closes.

    Add up what that regime saves on them under Student's t with 6 degrees of freedom:
    3.5 ln((6 s^2 + error^2) / (6 s^2 + former error^2)) nats each.
    """
    kalman.former_state[LEVEL] += kalman.former_state[SLOPE]
    former_error = abs(value - kalman.former_state[LEVEL] - (1 + kalman.former_state[GAIN]) * shape)
    is_back = abs(excess) > max(MIN_RETURN_SCALES * scale, 3 * former_error)
    if kalman.change_size > 1 and is_back and (kalman.return_points or move / excess > 1 / 3):
        width = 6 * scale * scale
        kalman.return_nats += 3.5 * math.log(
            (width + kalman.last_error**2) / (width + former_error**2)
        )
        kalman.return_points += 1
    else:
        kalman.return_nats = kalman.return_points = 0


@kernel
def _correct(
    kalman: KalmanFilter, error: float, excess: float, limit: float, variance: float
) -> None:
    """Take the Kalman update step for an error of this `variance`, clipped to +-`limit`.

    An error beyond the limit is skipped if half of it or more is only an edge that is out of time.
    """
    if abs(error) < limit or abs(excess) > abs(error) / 2:
        clipped = min(max(error, -limit), limit)
        for i in range(3):
            kalman.state[i] += kalman.cross_covariance[i] * clipped / variance
            for j in range(3):
                kalman.covariance[i, j] -= (
                    kalman.cross_covariance[i] * kalman.cross_covariance[j] / variance
                )


@kernel
def set_steady_covariance(kalman: KalmanFilter) -> None:
    """Set the covariance to roughly what a long run of ordinary values would leave."""
    for i in range(3):
        for j in range(3):
            kalman.covariance[i, j] = (
                4 * kalman.memory_points * kalman.process_variance[i] * (i == j)
            )


@kernel
def start_regime(kalman: KalmanFilter, has_returned: bool, window_points: int) -> None:
    """Start a regime at the last value, after an alarm. If `has_returned`, resume the former one.

    A new regime starts at that value's level, with wide variances. The slope's is widened too,
    since the change may be a ramp that has taken `window_points` values to show.
    """
    size = min(abs(kalman.last_error) + 2, 1e5)
    set_steady_covariance(kalman)
    for i in range(3):
        if has_returned:
            kalman.state[i] = kalman.former_state[i]
        # When alarms come in quick succession, keep the state from before the first.
        elif kalman.change_size <= 1 or kalman.regime_points > kalman.memory_points / 4:
            kalman.former_state[i] = kalman.state[i]
    if not has_returned:
        kalman.state[LEVEL] += kalman.last_error
        kalman.covariance[LEVEL, LEVEL] = 4 * size * size
        gain_per_level = kalman.process_variance[GAIN] / kalman.process_variance[LEVEL]
        kalman.covariance[GAIN, GAIN] = min(size * size * gain_per_level, 1.0)
        kalman.covariance[SLOPE, SLOPE] += (min(size, 6.0) / max(window_points, 32)) ** 2
    kalman.change_size = 1.0 if has_returned else size
    kalman.regime_points = kalman.last_error = kalman.return_nats = kalman.return_points = 0
