"""Evidence, the alarm rule and the vote, and the compiled whole against its source."""

import io

import numpy as np
import pytest

from henka.detection.budget import Budget
from henka_kernels.mechanisms import NO_VETO, Veto
from henka_kernels.order import alarms
from henka_kernels.order.dms import birth, frontier, vote
from henka_kernels.order.shapes import capacity
from henka_kernels.order.state import State
from henka_kernels.order.step import Outcome, step
from henka_kernels.order.tracker import Tracker
from henka_kernels.runtime import records
from tests.kernels.helpers import MAX_ORDER, ON, SIZE, SLOTS, compiled, fresh
from tests.series import steps


@pytest.fixture
def state():
    """A full frontier, with slot s begun at 10 s."""
    state = fresh()[0]
    slots = state.frontier
    slots.start[:SLOTS], slots.held[:SLOTS] = np.arange(SLOTS) * 10, 102 - np.arange(SLOTS) * 10
    slots.evidence[:] = slots.strict[:] = 1.0
    return state


def test_evidence_is_a_product_of_capped_ratios(state):
    densities = np.random.default_rng(0).lognormal(0, 1.5, (6, 16))
    for density in densities:
        compiled(frontier.weigh)(state.frontier, SIZE, density, 2 * density[0], ON)
    ratios = densities[:, 1:SLOTS] / densities[:, :1]
    np.testing.assert_allclose(state.frontier.evidence[1:SLOTS], ratios.clip(max=16).prod(axis=0))
    np.testing.assert_allclose(
        state.frontier.strict[1:SLOTS], (ratios / 2).clip(max=16).prod(axis=0)
    )

    before = state.frontier.evidence[:SLOTS].copy()
    compiled(frontier.crown)(state.frontier, SIZE, 4)
    np.testing.assert_allclose(state.frontier.evidence[:SLOTS], before / before[4])


def test_eviction_spares_the_incumbent_the_best_path_and_the_young(state):
    state.frontier.evidence[[0, 3, 10, 6]] = 1e-9, 1e-9, 1e-9, 1e-3
    assert compiled(frontier.weakest_slot)(state.frontier, SIZE, 3) == 6


def test_an_alarm_needs_strict_evidence_a_new_start_and_a_lead_now(state):
    slots, density = state.frontier, np.full(16, 2.0)
    state.alarms.previous, state.alarms.last, density[0] = 5, 25, 1.0
    slots.evidence[2:6], slots.strict[2:6] = [900, 800, 700, 600], [500, 99, 500, 500]
    density[4] = 0.5

    def challenger(needed=100.0, null_weight=0.0):
        return compiled(alarms.challenger)(
            slots, SIZE, state.alarms, density, needed, null_weight, ON
        )

    assert challenger() == (5, NO_VETO)
    assert challenger(needed=501.0) == (frontier.EMPTY, NO_VETO)
    assert challenger(null_weight=1.0) == (4, Veto.NULL_MODEL)
    assert challenger(null_weight=0.6) == (4, Veto.ALREADY_OVER)
    assert compiled(alarms.successor)(slots, SIZE, state.alarms) == 2
    slots.evidence[10], slots.strict[10] = 1000, 1000  # the best, but of two points
    assert challenger() == (10, Veto.TOO_FEW_POINTS)
    slots.evidence[10] = 8
    assert challenger(needed=501.0) == (10, Veto.WEAK_ONSET)


def test_a_spell_of_vetoes_is_noted_once_as_it_stood_at_its_peak(state):
    seen = [(NO_VETO, 1.0), (Veto.WEAK_ONSET, 5.0), (Veto.NULL_MODEL, 9.0), (Veto.WEAK_ONSET, 7.0)]
    ended = [
        compiled(alarms.note_veto)(state.stopped, int(veto), onset, odds)
        for onset, (veto, odds) in enumerate([*seen, *2 * [(NO_VETO, 1.0)]])
    ]
    assert ended == [False, False, False, False, True, False]
    assert (state.stopped.veto, state.stopped.onset, state.stopped.odds) == (Veto.NULL_MODEL, 2, 9)


@pytest.mark.parametrize("seed", range(8))
def test_the_vote(state, seed):
    random = np.random.default_rng(seed)
    omega = random.dirichlet(np.arange(1, SIZE.models + 1) ** 3 / 300, SLOTS).T
    state.models.weight[: SIZE.models, :SLOTS] = omega
    state.models.inherited[:SLOTS] = random.integers(SIZE.models, size=SLOTS)
    state.frontier.evidence[:SLOTS] = random.lognormal(2, 2, SLOTS)
    state.frontier.held[:SLOTS] = random.integers(50, 200, SLOTS)
    ballot = fresh()[1].ballot
    elected = compiled(vote.elect_order)(state.frontier, SIZE, state.models, 2, ballot)

    votes = np.zeros(SIZE.orders)
    for s in range(SLOTS):
        weight = 3 * state.frontier.evidence[s] * (state.frontier.held[s] >= 100) if s else 1
        for m in range(SIZE.models):
            plain = birth.plain_prior(SIZE, m)
            prior = plain + (m == state.models.inherited[s])
            votes[m // 2] += weight * omega[m, s] * plain / prior / (m // 2 + 1) ** 3
    np.testing.assert_allclose(ballot.votes[: SIZE.orders], votes)
    assert elected == (votes.argmax() if votes.max() > 2 * votes[2] else 2)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_the_compiled_loop_does_what_its_source_does_in_python():
    """Python checks every index, which the compiled code does not."""
    values = steps(0, 9, length=25)
    values[[12, 35, 36, 37, 38]] = np.nan
    state, scratch = fresh()
    thresholds = Budget(1000).tracker
    outcomes = [step(state, SIZE, scratch, value, thresholds, ON) for value in values]
    raised = outcomes.index(Outcome.ALARM)

    tracker = Tracker.new(MAX_ORDER, SLOTS)
    taken, finding = tracker.advance(values, thresholds)
    assert (taken, finding.index, finding.onset, finding.vetoed_by) == (
        raised + 1,
        raised,
        25,
        None,
    )
    assert tracker.advance(values[taken:], thresholds) == (len(values) - taken, None)
    twin = records.read(io.BytesIO(tracker.to_bytes()), State, **capacity(MAX_ORDER, SLOTS))
    np.testing.assert_array_equal(twin.frontier.start, state.frontier.start)
    np.testing.assert_allclose(twin.frontier.evidence, state.frontier.evidence, rtol=1e-6)
    np.testing.assert_allclose(twin.resetting.nats, state.resetting.nats)
