"""A floor under every variance, for data without noise: counts, gauges, constants, curves.

    floor = (M min(max(u, 0.1), 1.3 sqrt(1 - u), 0.45))^2

u is the share of ties, which are observations equal to their predecessor. Any other observation is
a move, and M is the geometric mean of the moves' sizes. The thesis has no such floor, so its
densities grow without limit when predictions are exact.
"""

import math

from henka_kernels.mechanisms import Adjustment
from henka_kernels.runtime.compiled import kernel
from henka_kernels.runtime.hashing import uniform
from henka_kernels.runtime.records import Record, Switches

RELATIVE_ROUNDING = 1e-14  # Values whose relative difference is at most this count as tied.
MIN_VARIANCE = 1e-100
# u and ln M are plain means up to these counts, and exponentially weighted means after them.
SHARE_MEMORY_PAIRS = 200
SIZE_MEMORY_MOVES = 50


class Ties(Record):
    pairs: int  # the number of pairs of consecutive values seen
    moves: int  # how many of them were not tied
    share: float  # u
    log_move: float  # ln M
    floor: float  # the variance floor for the next observation


@kernel
def update_ties(ties: Ties, previous: float, value: float, on: Switches) -> None:
    """Count one pair of consecutive values, and set the floor for the next observation."""
    move = value - previous
    tied = abs(move) <= RELATIVE_ROUNDING * abs(value)
    ties.pairs += 1
    ties.share += (tied - ties.share) / min(ties.pairs, SHARE_MEMORY_PAIRS)
    if not tied:
        ties.moves += 1
        ties.log_move += (math.log(abs(move)) - ties.log_move) / min(ties.moves, SIZE_MEMORY_MOVES)
    fraction = min(max(ties.share, 0.1), 1.3 * math.sqrt(1.0 - ties.share), 0.45)
    typical_move = math.exp(ties.log_move) if ties.moves else 0.0
    if not on[Adjustment.VARIANCE_FLOOR.value]:
        typical_move = 0.0
    min_deviation = max(fraction * typical_move, RELATIVE_ROUNDING * abs(value))
    ties.floor = max(min_deviation * min_deviation, MIN_VARIANCE)


@kernel
def discount_alarm_move(ties: Ties) -> None:
    """Remove one move from the share of moves, 1 - u, but leave at least a sixteenth of that share.

    This follows an alarm, because the move that raised it was a change and not noise.
    """
    moving = 1.0 - ties.share
    ties.share = 1.0 - max(moving - 1.0 / min(ties.pairs, SHARE_MEMORY_PAIRS), moving / 16)


@kernel
def tie_breaker(ties: Ties) -> float:
    """Return repeatable uniform noise whose variance is the floor, to break ties before ranking."""
    return uniform(ties.pairs, 0) * math.sqrt(12.0 * ties.floor)
