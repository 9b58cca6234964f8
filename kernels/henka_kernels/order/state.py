"""Everything that a one-channel tracker keeps, and its scratch space for one observation."""

from typing import Annotated

from henka_kernels.mechanisms import SWITCH_COUNT
from henka_kernels.order.alarms import Alarms, VetoSpell
from henka_kernels.order.dms.bank import Bank, Forecast
from henka_kernels.order.dms.birth import Latest
from henka_kernels.order.dms.code import Models, Scores
from henka_kernels.order.dms.fixed_share import FixedShare
from henka_kernels.order.dms.frontier import EMPTY, Frontier
from henka_kernels.order.dms.resetting import Resetting
from henka_kernels.order.dms.switching import Switching
from henka_kernels.order.dms.ties import Ties
from henka_kernels.order.dms.vote import Tally
from henka_kernels.order.null.residuals import Residuals
from henka_kernels.order.null.walk import Walk
from henka_kernels.order.shapes import PerOrder, PerSlot, capacity
from henka_kernels.runtime.records import Record, Switches, zeroed


class State(Record):
    """All that a tracker carries from one observation to the next. It is saved as raw bytes."""

    bank: Bank
    models: Models
    frontier: Frontier
    fixed_share: FixedShare
    resetting: Resetting
    switching: Switching
    residuals: Residuals
    walk: Walk
    ties: Ties
    latest: Latest
    alarms: Alarms
    veto_spell: VetoSpell
    index: int  # of the next observation
    clock: float  # the time axis of trends: the index, plus the steps skipped by gaps in time
    pause: float  # the steps of the latest gap, if the trend paused and the clock left them out
    time: int  # of the last observation
    observed: int  # the number of observations that were not missing
    usual_gap: float  # the mean number of missing steps before an observation that is present
    order: int  # the reported order
    evidence: float  # F + w G at the last observation, of the alarm or else the best candidate
    after_outlier: bool  # whether the incumbent took the last value for an outlier


class Scratch(Record):
    """Intermediate results for one observation. They are not saved, and trackers share them."""

    on: Annotated[Switches, SWITCH_COUNT]  # the mechanisms' switches
    forecast: Forecast
    scores: Scores
    tally: Tally
    mean_error: PerSlot  # the error of each slot's mean prediction
    null_density: PerSlot  # the density of no change that each slot is measured against
    path_states: PerSlot  # the resetting path weight of each slot's best model
    order_density: PerOrder  # each order's predictive density under fixed share


def new_state(max_order: int, slots: int, first_index: int) -> State:
    """Return the state of a tracker whose first observation will have index `first_index`."""
    state = zeroed(State, **capacity(max_order, slots))
    state.clock = state.index = first_index
    state.frontier.start[:] = EMPTY
    # Empty slots go through the same vector loops as the others, so their divisors must not be 0.
    for ones in (state.bank.pivot, state.bank.trend_pivot, state.models.variance):
        ones[:] = 1.0
    state.frontier.age[:] = 1.0
    state.switching.weight[: max_order + 1] = 1.0
    state.residuals.filters.variance = 1.0
    return state
