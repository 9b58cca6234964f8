"""When evidence becomes an alarm, and how one change is kept to one alarm.

An alarm needs F + 0.7 G >= N, with G the watchers' evidence. While nothing changes and the
densities are right, sum(F) + 0.7 G gains at most 1.2 a step on average, so it takes N / 1.2
observations to reach N. It overshoots, and one slot's F is less than the sum: the measured wait is
over N. The thesis reads changes off the best path instead, with no such bound.
"""

import math

from henka_kernels.order.dms.frontier import CONFIRMING_POINTS, EMPTY, Frontier
from henka_kernels.order.shapes import PerSlot, Size
from henka_kernels.runtime.compiled import kernel
from henka_kernels.runtime.records import Record

LEAST_TO_ALARM = 8.0  # E: the watchers cannot say since when, so a slot must agree with them
UNUSUAL_TO_ALARM = 1000.0  # and more so where the other accounts beat the incumbent that they watch
LEAST_TO_SUCCEED = 2.0


class Alarms(Record):
    """The indices at which the last two alarms were raised."""

    last: int
    previous: int


@kernel
def watchers_share(every: float) -> float:
    """0.7, and less for a large N, since ranks among 512 values thicken G's far tail."""
    return 0.7 if every <= 5e4 else 0.7 * math.sqrt(math.sqrt(5e4 / every))


@kernel
def challenger(
    frontier: Frontier, size: Size, alarms: Alarms, density: PerSlot, needed: float, unusual: float
) -> int:
    """The slot that raises an alarm now, or EMPTY.

    It has the largest E of those that started after the last alarm, have F >= `needed`, and beat
    the incumbent on this observation, which a burst that is already over does not.
    """
    best, most = EMPTY, LEAST_TO_ALARM + UNUSUAL_TO_ALARM * unusual
    for s in range(size.slots):
        if (
            frontier.evidence[s] > most
            and frontier.strict[s] >= needed
            and frontier.start[s] > alarms.last
            and density[s] > density[frontier.incumbent]
        ):
            best, most = s, frontier.evidence[s]
    return best if best != EMPTY and frontier.held[best] >= CONFIRMING_POINTS else EMPTY


@kernel
def successor(frontier: Frontier, size: Size, alarms: Alarms) -> int:
    """A slot that tells the last alarm's change better than the incumbent does, or EMPTY."""
    best, most = EMPTY, LEAST_TO_SUCCEED
    for s in range(size.slots):
        if (
            frontier.evidence[s] > most
            and alarms.previous < frontier.start[s] <= alarms.last
            and frontier.held[s] >= CONFIRMING_POINTS
        ):
            best, most = s, frontier.evidence[s]
    return best


@kernel
def strongest(frontier: Frontier, size: Size, alarms: Alarms) -> float:
    """The largest F of a change since the last alarm."""
    most = 0.0
    for s in range(size.slots):
        if frontier.start[s] > alarms.last:
            most = max(most, frontier.strict[s])
    return most
