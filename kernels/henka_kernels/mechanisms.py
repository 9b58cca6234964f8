"""The name of every rule that raises, stops or reweighs an alarm, and a switch for each.

The switches serve benchmarks, which measure what a rule is worth by running without it:

    with switched_off(Veto.CLOCK_CHANGE):
        henka.detect(values)

Python code asks `is_on`. Compiled code is handed `switches()`, and indexes it by a rule's value.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from enum import IntEnum, auto

import numpy as np

from henka_kernels.runtime.records import Switches


class Trigger(IntEnum):
    """A test that finds a change."""

    SIZE = 1  # the level has moved far more than it usually does
    # One channel
    REGIME_ODDS = (
        auto()
    )  # a candidate onset codes the values since then shorter than no change does
    # A seasonal channel
    SEASON_LEVEL = auto()  # a window's mean error is larger than in past cycles
    SEASON_NOISE = auto()  # so is the change in a window's roughness
    SEASON_RETURN = auto()  # the level from before the last alarm fits again
    # Several channels
    MEAN = auto()  # the mean of some channels' whitened errors has moved
    VARIANCE = auto()  # their variance has
    NEW_FACTOR = auto()  # the errors share a direction that the model lacks
    LOST_FACTOR = auto()  # one of the model's factors no longer shows
    DIMENSION = auto()  # a refit within one regime settles on another number of factors
    LEAP = auto()  # a channel has jumped far out of its recent range, and stays there
    BROKEN_CONSTANT = auto()  # a constant channel has moved
    BROKEN_RELATION = auto()  # a copy or a sum of other channels no longer follows them
    CHANNEL_ODDS = auto()  # REGIME_ODDS, in one channel's own tracker


class Veto(IntEnum):
    """A reason why a change that was found raises no alarm."""

    TOO_FEW_POINTS = max(Trigger) + 1  # it has lasted fewer than five observations
    CLOCK_CHANGE = auto()  # the pattern has only moved by an hour, as for daylight saving
    PHASE_AFTER_GAP = auto()  # the pattern has only resumed at another phase after a gap
    SEASONAL_CHANNEL = auto()  # it lies in one seasonal channel, whose own triggers judge that
    GRADUAL_IN_CHANNEL = auto()  # it is slow and in one channel, which the joint model judges
    SAME_CHANGE = auto()  # one channel has been late to notice the last alarm's change
    HABIT = auto()  # the stream has made the same move often, or at regular intervals
    IN_PATTERN = auto()  # the season's pattern makes such a move at about this phase
    MIN_CHANGE = auto()  # it is smaller than that setting
    DIRECTION = auto()  # it goes the other way than that setting


class Adjustment(IntEnum):
    """A rule that raises or lowers the evidence before any trigger sees it."""

    # One channel
    WARM_UP = max(Veto) + 1  # no change may begin in a stream's first values
    HEAD_START = auto()  # a young stream's changes need less evidence
    EVIDENCE_CAP = auto()  # no observation counts for more than 4 bits
    OUTLIER_TERM = auto()  # a lone outlier costs every candidate the same
    VARIANCE_FLOOR = auto()  # data without noise is given some
    WALK = auto()  # a change must also beat a random walk with heavy tails
    RESIDUAL_DENSITY = auto()  # and the learnt density of the residuals
    LEVEL_FILTER = auto()  # residuals are taken about a level that may wander
    VOLATILITY_FILTER = auto()  # and divided by a scale that may
    SHIRYAEV_ROBERTS = auto()  # tests for small changes add their evidence
    JUMP_HOLD = auto()  # a large jump is kept out of the lags
    JUMP_CREDIT = auto()  # a jump counts towards the small shift that follows it
    GAP_DRIFT = auto()  # a level may drift, and a trend pause, during a gap
    SUCCESSION = auto()  # a better onset for the last alarm takes over in silence
    # Seasons
    SEASONS = auto()  # periods are searched for at all
    WEEK_SHARES_DAY = auto()  # a weekly pattern starts from the daily one
    NOISE_BY_PHASE = auto()  # the noise may differ along the cycle
    EDGE_SLACK = auto()  # a pattern may come a little early or late
    PAST_EXTREMES = auto()  # a threshold lies beyond the extremes of past cycles
    WINDOW_MAJORITY = auto()  # half of a window's values must share its departure
    GROWN_NOISE = auto()  # and for less still, if they have grown since it
    # Several channels
    WILD_CLIP = auto()  # values far outside a channel's range are clipped
    OUTLIER_SHRINK = auto()  # the filter shrinks an implausible error, in a cell or a whole row
    FIT_ERROR = auto()  # evidence is discounted for the error of parameters fitted on few rows
    SATURATION = auto()  # six clipped errors in a row are a change, whatever the doubts
    MISFIT = auto()  # a channel that has often shown evidence of a change needs more
    DETRENDING = auto()  # a wandering channel is modelled less its running level


Mechanism = Trigger | Veto | Adjustment
MECHANISMS: tuple[Mechanism, ...] = (*Trigger, *Veto, *Adjustment)
NO_VETO = 0  # where compiled code holds a `Veto` as a number
SWITCH_COUNT = 128

_ALL_ON = np.ones(SWITCH_COUNT, np.uint8)
_SWITCHES = ContextVar("switches", default=_ALL_ON)


def switches() -> Switches:
    """Return a flag for each mechanism, indexed by its value. Do not change the array."""
    return _SWITCHES.get()


def is_on(mechanism: Mechanism) -> bool:
    return bool(_SWITCHES.get()[mechanism])


@contextmanager
def switched_off(*mechanisms: Mechanism) -> Iterator[None]:
    """Run detectors without these mechanisms, in this thread and until the block ends."""
    flags = switches().copy()
    flags[list(mechanisms)] = 0
    token = _SWITCHES.set(flags)
    try:
        yield
    finally:
        _SWITCHES.reset(token)
