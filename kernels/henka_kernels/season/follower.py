"""A slow Kalman filter of a pattern's level a, gain b and slope, and what it leaves of each value.

The error e is the distance to the nearest value that the pattern takes a little early, on time or a
little late, so shifting edges leave none. After an alarm the filter is unsure again, and errors
count for less until it has learnt the new regime. All is in the profile's units.
"""

import math
from typing import Annotated

from henka_kernels.mechanisms import Adjustment
from henka_kernels.runtime.compiled import kernel
from henka_kernels.runtime.records import Flags, Floats, Record

LEVEL, ROUGHNESS = 0, 1  # the features
FEATURES = 2
LASTING = 8.0  # real errors last, so the filter learns from this many as from one independent one
RECENT = 0.3  # of a shock. Without one, errors that grow are a change and no excuse.
RETURN = 3.5  # scales
LEVERAGE = 4.0  # its own error lasts too, and counts this many times
AFTERSHOCK = 0.15  # after an alarm, errors of this share of its change are no surprise


class Follower(Record):
    terms: Annotated[Floats, 3]  # a, b and the slope
    former: Annotated[Floats, 3]  # as they were before the last change, while it may be undone
    covariance: Annotated[Floats, 3, 3]
    diffusion: Annotated[Floats, 3]  # added to the variances at each value
    pull: Annotated[Floats, 3]  # the covariance times (1, mu, 0)
    features: Annotated[Floats, FEATURES]  # of the last value
    memory: float
    returning: int  # for how many values running the former terms have been the right ones
    return_nats: float  # what the former terms would have saved on those values
    shock: float  # the size of the last alarm's change, fading
    held: float  # values since the last alarm
    misfit: float  # the recent mean of |e| / s
    roughness: float  # the recent mean of its feature
    value: float  # the last one
    error: float  # the last value less its forecast


@kernel
def forecast(follower: Follower, shape: float) -> float:
    return float(follower.terms[0] + (1 + follower.terms[1]) * shape)


@kernel
def beyond_slack(follower: Follower, value: float, low: float, high: float) -> float:
    one, other = forecast(follower, low), forecast(follower, high)
    return value - min(max(value, min(one, other)), max(one, other))


@kernel
def follow(follower: Follower, value: float, row: Floats, nudge: float, on: Flags) -> None:
    """Take a value whose phase has this `row` of the profile's table, with mu moved by `nudge`.

    level = 4 asinh(e / (4 (3 c - 2) sqrt(s^2 + 4 h + aftershock^2))), with h the filter's
    variance, and c >= 1 how much the errors have grown since an alarm.
    """
    shape, scale = row[0] + nudge, row[3]
    _advance(follower)
    for i in range(3):
        follower.pull[i] = follower.covariance[i, 0] + follower.covariance[i, 1] * shape
    doubt = max(follower.pull[0] + follower.pull[1] * shape, 0.0)
    error = value - forecast(follower, shape)
    excess = beyond_slack(follower, value, row[1] + nudge, row[2] + nudge)
    may_grow = follower.shock > RECENT and on[Adjustment.GROWN_NOISE.value]
    grown = max(follower.misfit / 1.2, 1.0) if may_grow else 1.0
    follower.shock *= 1 - 1 / (2 * follower.memory)
    aftershock = AFTERSHOCK * follower.shock if on[Adjustment.AFTERSHOCK.value] else 0.0
    standard = excess / math.sqrt(scale * scale + LEVERAGE * doubt + aftershock**2)
    level = 4 * math.asinh(standard / (4 * (3 * grown - 2)))
    limit = abs(follower.features[LEVEL]) + 4 if on[Adjustment.SPIKE_CLIP.value] else math.inf
    follower.features[LEVEL] = min(max(level, -limit), limit)  # so a spike counts for little

    follower.held += 1.0
    rate = 1 / min(follower.held, follower.memory)
    move = min(abs(error - follower.error), abs(value - follower.value))
    _note_roughness(follower, move / scale, rate)
    size = abs(excess) / math.sqrt(scale * scale + doubt)
    follower.misfit += rate * (min(size, 6 * grown) - follower.misfit)
    follower.value, follower.error = value, error
    _watch_for_return(follower, value, shape, excess, scale)

    variance = LASTING * scale * scale + doubt
    reach = 4 * grown * math.sqrt(scale * scale + doubt)
    if abs(error) < reach or abs(excess) > abs(error) / 2:  # or else it is an edge out of time
        _correct(follower, min(max(error, -reach), reach), variance)


@kernel
def _note_roughness(follower: Follower, move: float, rate: float) -> None:
    """roughness = ln(0.3 + the move over s), less its recent mean."""
    rough = math.log(0.3 + move) - follower.roughness
    rough = min(rough, 2.5) if follower.held > 8 else rough
    limit = 0.8 + max(follower.features[ROUGHNESS], 0.0) / 2
    follower.features[ROUGHNESS] = min(rough, limit) * min((follower.held - 1) / 16, 1.0)
    follower.roughness += rate * rough


@kernel
def _watch_for_return(
    follower: Follower, value: float, shape: float, excess: float, scale: float
) -> None:
    """Count the values in a row that suit the regime before the last alarm far better.

    Add up what that regime saves on them under Student's t with 6 degrees of freedom:
    3.5 ln((6 s^2 + e^2) / (6 s^2 + former e^2)) nats each.
    """
    follower.former[0] += follower.former[2]
    former_error = abs(value - follower.former[0] - (1 + follower.former[1]) * shape)
    is_back = follower.shock > 1 and abs(excess) > max(RETURN * scale, 3 * former_error)
    if is_back:
        width = 6 * scale * scale
        follower.return_nats += 3.5 * math.log(
            (width + follower.error**2) / (width + former_error**2)
        )
        follower.returning += 1
    else:
        follower.return_nats = follower.returning = 0


@kernel
def _advance(follower: Follower) -> None:
    follower.terms[0] += follower.terms[2]
    for j in range(3):
        follower.covariance[0, j] += follower.covariance[2, j]
    for i in range(3):
        follower.covariance[i, 0] += follower.covariance[i, 2]
        follower.covariance[i, i] += follower.diffusion[i]


@kernel
def _correct(follower: Follower, error: float, variance: float) -> None:
    for i in range(3):
        follower.terms[i] += follower.pull[i] * error / variance
        for j in range(3):
            follower.covariance[i, j] -= follower.pull[i] * follower.pull[j] / variance


@kernel
def settle(follower: Follower) -> None:
    """Be as sure of the terms as a long run of ordinary values would make it."""
    for i in range(3):
        for j in range(3):
            follower.covariance[i, j] = 4 * follower.memory * follower.diffusion[i] * (i == j)


@kernel
def unsettle(follower: Follower, has_returned: bool, length: int) -> None:
    """Start a regime at the last value: a new one, or the former again.

    The change may be a ramp, which has taken `length` values to show.
    """
    size = min(abs(follower.error) + 2, 1e5)
    settle(follower)
    for i in range(3):
        if has_returned:
            follower.terms[i] = follower.former[i]
        elif follower.shock <= 1 or follower.held > follower.memory / 4:
            follower.former[i] = follower.terms[i]
    if not has_returned:
        follower.terms[0] += follower.error
        follower.covariance[0, 0] = 4 * size * size
        gain_scale = follower.diffusion[1] / follower.diffusion[0]
        follower.covariance[1, 1] = min(size * size * gain_scale, 1.0)
        follower.covariance[2, 2] += (min(size, 6.0) / max(length, 32)) ** 2
    follower.shock = 1.0 if has_returned else size
    follower.held = follower.error = follower.return_nats = follower.returning = 0


@kernel
def wait(follower: Follower, steps: float) -> None:
    """A gap: the level may have followed its slope, paused, or wandered."""
    drift = follower.terms[2] * steps
    wander = 16 * follower.diffusion[0] * steps + follower.covariance[2, 2] * steps * steps
    follower.covariance[0, 0] += min(drift * drift + wander, 1e8)
