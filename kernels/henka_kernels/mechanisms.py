"""The name of every rule that raises, stops or reweighs an alarm, and a switch for each.

The switches serve benchmarks, which measure what a rule is worth by running without it:

    with switched_off(Veto.TIMING):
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
    REGIME_ODDS = auto()  # in one channel, a new regime codes the values since its onset shorter
    # A seasonal channel
    SEASON_WINDOW = auto()  # a window's errors, or their roughness, exceed those of past cycles
    SEASON_RETURN = auto()  # the level from before the last alarm fits again
    # Several channels
    MEAN = auto()  # the mean of some channels' whitened errors has moved
    VARIANCE = auto()  # their variance has
    NEW_FACTOR = auto()  # the errors share a direction that the model lacks
    LOST_FACTOR = auto()  # one of the model's factors no longer shows
    DIMENSION = auto()  # a refit within one regime settles on another number of factors
    BROKEN_RELATION = auto()  # a constant has moved, or a copy or a sum has left its sources


class Veto(IntEnum):
    """A reason why a change that was found raises no alarm."""

    TOO_FEW_POINTS = max(Trigger) + 1  # it has lasted fewer than five observations
    SAME_CHANGE = auto()  # it is only more of the last alarm's change
    HABIT = auto()  # the stream has made the same move often, or at regular intervals
    NOT_PLAIN = auto()  # a pattern or the joint model judges it better, and it is no plain step
    TIMING = auto()  # the pattern has only moved in time: by daylight saving, or across a gap
    # These two are the user's settings, and have no switch.
    MIN_CHANGE = auto()
    DIRECTION = auto()


class Adjustment(IntEnum):
    """A rule that raises or lowers the evidence before any trigger sees it."""

    # One channel
    AGE_PRIOR = max(Veto) + 1  # a change is ruled out in the first values, and likelier just after
    EVIDENCE_CAP = auto()  # no observation counts for more than 4 bits
    OUTLIER_TERM = auto()  # a lone outlier costs every candidate the same
    VARIANCE_FLOOR = auto()  # data without noise is given some
    WALK = auto()  # a change must also beat a random walk with heavy tails
    RESIDUAL_DENSITY = auto()  # and the learnt density of the residuals
    SCORE_FILTERS = auto()  # residuals are standardised by a level and a scale that may wander
    SHIRYAEV_ROBERTS = auto()  # tests for small changes add their evidence
    JUMPS = auto()  # a large jump is taken for the start of a step, which lags must not absorb
    GAP_DRIFT = auto()  # a level may drift, and a trend pause, during a gap
    # Seasons
    WEEK_SHARES_DAY = auto()  # a weekly pattern starts from the daily one
    NOISE_BY_PHASE = auto()  # the noise may differ along the cycle
    EDGE_SLACK = auto()  # a pattern may come a little early or late
    PAST_EXTREMES = auto()  # a threshold lies beyond the extremes of past cycles
    WINDOW_MAJORITY = auto()  # half of a window's values must share its departure
    # Several channels
    WILD_CLIP = auto()  # values far outside a channel's range are clipped
    OUTLIER_SHRINK = auto()  # the filter shrinks an implausible error, in a cell or a whole row
    FIT_ERROR = auto()  # evidence is discounted for the error of parameters fitted on few rows
    MISFIT = auto()  # a channel that has often shown evidence of a change needs more
    DETRENDING = auto()  # a wandering channel is modelled less its running level


Mechanism = Trigger | Veto | Adjustment
SETTINGS = (Veto.MIN_CHANGE, Veto.DIRECTION)
MECHANISMS: tuple[Mechanism, ...] = tuple(
    each for each in (*Trigger, *Veto, *Adjustment) if each not in SETTINGS
)
NO_VETO = 0  # where compiled code holds a `Veto` as a number
SWITCH_COUNT = max(MECHANISMS) + 1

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
