"""Everything that a one-channel tracker keeps, and its scratch space for one observation."""

from henka_kernels.order.alarms import Alarms, Stopped
from henka_kernels.order.dms.bank import Bank, Forecast
from henka_kernels.order.dms.birth import Latest
from henka_kernels.order.dms.code import Models, Scores
from henka_kernels.order.dms.fixed_share import FixedShare
from henka_kernels.order.dms.frontier import EMPTY, Frontier
from henka_kernels.order.dms.resetting import Resetting
from henka_kernels.order.dms.switching import Switching
from henka_kernels.order.dms.ties import Ties
from henka_kernels.order.dms.vote import Ballot
from henka_kernels.order.null.models import Ordinary
from henka_kernels.order.null.residuals import Residuals
from henka_kernels.order.shapes import PerOrder, PerSlot, capacity
from henka_kernels.runtime.records import Record, zeroed


class State(Record):
    bank: Bank
    models: Models
    frontier: Frontier
    fixed_share: FixedShare
    resetting: Resetting
    switching: Switching
    residuals: Residuals
    ordinary: Ordinary
    ties: Ties
    latest: Latest
    alarms: Alarms
    stopped: Stopped
    index: int  # of the next observation
    clock: float  # the index, plus the steps that gaps in time have skipped
    pause: float  # the steps of a gap that the clock has left out
    time: int  # of the last observation
    observed: int  # how many were not missing
    usual_gap: float  # the mean run of missing observations before one that is not
    order: int  # as reported
    evidence: float  # F + w G of the last observation's alarm, or else of its best candidate
    after_outlier: bool


class Scratch(Record):
    forecast: Forecast
    scores: Scores
    ballot: Ballot
    mean_error: PerSlot
    path_states: PerSlot
    order_density: PerOrder


def new_state(max_order: int, slots: int, first_index: int) -> State:
    state = zeroed(State, **capacity(max_order, slots))
    state.clock = state.index = first_index
    state.frontier.start[:] = EMPTY
    # Empty slots go through the same vector loops as the others, so they need something finite.
    for ones in (state.bank.pivot, state.bank.trend_pivot, state.models.variance):
        ones[:] = 1.0
    state.frontier.held[:] = 1.0
    state.switching.weight[: max_order + 1] = 1.0
    state.residuals.habits.variance = 1.0
    return state
