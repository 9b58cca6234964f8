"""A floor under every variance, for data without noise: counts, gauges, constants, curves.

    floor = (M min(max(u, 0.1), 1.3 sqrt(1 - u), 0.45))^2

u is the share of observations equal to their predecessor, and M the geometric mean of the other
moves. A density has no such floor in the thesis, and grows without limit on exact predictions.
"""

import math

from henka_kernels.mechanisms import Adjustment
from henka_kernels.runtime.compiled import kernel
from henka_kernels.runtime.hashing import uniform
from henka_kernels.runtime.records import Flags, Record

ROUNDING = 1e-14  # relative differences below this are not moves
LEAST_VARIANCE = 1e-100
SHARE_MEMORY = 200
MOVE_MEMORY = 50


class Ties(Record):
    pairs: int
    moves: int
    share: float  # u
    log_move: float  # ln M
    floor: float


@kernel
def update_ties(ties: Ties, previous: float, value: float, on: Flags) -> None:
    """Count one pair of neighbours, and set the floor for the next observation."""
    move = value - previous
    tied = abs(move) <= ROUNDING * abs(value)
    ties.pairs += 1
    ties.share += (tied - ties.share) / min(ties.pairs, SHARE_MEMORY)
    if not tied:
        ties.moves += 1
        ties.log_move += (math.log(abs(move)) - ties.log_move) / min(ties.moves, MOVE_MEMORY)
    fraction = min(max(ties.share, 0.1), 1.3 * math.sqrt(1.0 - ties.share), 0.45)
    typical_move = math.exp(ties.log_move) if ties.moves else 0.0
    if not on[Adjustment.VARIANCE_FLOOR.value]:
        typical_move = 0.0
    grain = max(fraction * typical_move, ROUNDING * abs(value))
    ties.floor = max(grain * grain, LEAST_VARIANCE)


@kernel
def discount_step(ties: Ties) -> None:
    """Take most of one move out of u after an alarm: the move that raised it was no noise."""
    moving = 1.0 - ties.share
    ties.share = 1.0 - max(moving - 1.0 / min(ties.pairs, SHARE_MEMORY), moving / 16)


@kernel
def tie_breaker(ties: Ties) -> float:
    """Repeatable uniform noise whose variance is the floor."""
    return uniform(ties.pairs, 0) * math.sqrt(12.0 * ties.floor)
