"""Checks the slots' odds, the alarm rule, the vote on the order, and the compiled loop."""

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
from tests.kernels.helpers import MAX_ORDER, ON, SIZE, SLOTS, compiled, new_state_and_scratch
from tests.series import steps


@pytest.fixture
def state():
    """Return a state with a full frontier, in which slot s began at index 10 s."""
    state = new_state_and_scratch()[0]
    slots = state.frontier
    slots.start[:SLOTS], slots.age[:SLOTS] = np.arange(SLOTS) * 10, 102 - np.arange(SLOTS) * 10
    slots.odds_vs_incumbent[:] = slots.odds_vs_null[:] = 1.0
    return state


def test_odds_are_a_product_of_capped_likelihood_ratios(state):
    densities = np.random.default_rng(0).lognormal(0, 1.5, (6, 16))
    for density in densities:
        compiled(frontier.update_odds)(
            state.frontier, SIZE, density, np.full(16, 2 * density[0]), ON
        )
    ratios = densities[:, 1:SLOTS] / densities[:, :1]
    np.testing.assert_allclose(
        state.frontier.odds_vs_incumbent[1:SLOTS], ratios.clip(max=16).prod(axis=0)
    )
    np.testing.assert_allclose(
        state.frontier.odds_vs_null[1:SLOTS], (ratios / 2).clip(max=16).prod(axis=0)
    )

    before = state.frontier.odds_vs_incumbent[:SLOTS].copy()
    compiled(frontier.make_incumbent)(state.frontier, SIZE, 4)
    np.testing.assert_allclose(state.frontier.odds_vs_incumbent[:SLOTS], before / before[4])


def test_eviction_spares_the_incumbent_the_best_path_and_young_slots(state):
    state.frontier.odds_vs_incumbent[[0, 3, 10, 6]] = 1e-9, 1e-9, 1e-9, 1e-3
    assert compiled(frontier.slot_to_evict)(state.frontier, SIZE, 3) == 6


def test_an_alarm_needs_odds_against_the_null_a_new_onset_and_no_veto(state):
    slots, density = state.frontier, np.full(16, 2.0)
    state.alarms.previous, state.alarms.last, density[0] = 5, 25, 1.0
    slots.odds_vs_incumbent[2:6] = [900, 800, 700, 600]
    slots.odds_vs_null[2:6] = [500, 99, 500, 500]
    density[4] = 0.5

    def find_challenger(needed=100.0, walk_weight=0.0):
        return compiled(alarms.find_challenger)(
            slots, SIZE, state.alarms, density, needed, walk_weight, ON
        )

    assert find_challenger() == (4, Veto.TOO_FEW_POINTS)  # the best onset, but it is over
    density[4] = 2.0
    assert find_challenger() == (4, NO_VETO)
    assert find_challenger(needed=501.0) == (frontier.EMPTY, NO_VETO)
    assert find_challenger(walk_weight=0.6) == (4, NO_VETO)
    assert find_challenger(walk_weight=0.7) == (frontier.EMPTY, NO_VETO)
    assert compiled(alarms.find_successor)(slots, SIZE, state.alarms) == 2
    slots.odds_vs_incumbent[10], slots.odds_vs_null[10] = 1000, 1000  # best, but only 2 points
    assert find_challenger() == (10, Veto.TOO_FEW_POINTS)
    slots.odds_vs_incumbent[10] = 8
    assert find_challenger(needed=501.0) == (frontier.EMPTY, NO_VETO)


def test_a_spell_of_vetoes_is_noted_once_as_it_stood_at_its_peak(state):
    seen = [(NO_VETO, 1.0), (Veto.HABIT, 5.0), (Veto.TOO_FEW_POINTS, 9.0), (Veto.HABIT, 7.0)]
    ended = [
        compiled(alarms.note_veto)(state.veto_spell, int(veto), onset, odds)
        for onset, (veto, odds) in enumerate([*seen, *2 * [(NO_VETO, 1.0)]])
    ]
    assert ended == [False, False, False, False, True, False]
    spell = state.veto_spell
    assert (spell.veto, spell.onset, spell.odds) == (Veto.TOO_FEW_POINTS, 2, 9)


@pytest.mark.parametrize("seed", range(8))
def test_the_reported_order_follows_the_weighted_vote_of_the_slots(state, seed):
    random = np.random.default_rng(seed)
    omega = random.dirichlet(np.arange(1, SIZE.models + 1) ** 3 / 300, SLOTS).T
    state.models.weight[: SIZE.models, :SLOTS] = omega
    state.models.inherited[:SLOTS] = random.integers(SIZE.models, size=SLOTS)
    state.frontier.odds_vs_incumbent[:SLOTS] = random.lognormal(2, 2, SLOTS)
    state.frontier.age[:SLOTS] = random.integers(50, 200, SLOTS)
    tally = new_state_and_scratch()[1].tally
    elected = compiled(vote.vote_on_order)(state.frontier, SIZE, state.models, 2, tally)

    votes = np.zeros(SIZE.orders)
    for s in range(SLOTS):
        weight = (
            3 * state.frontier.odds_vs_incumbent[s] * (state.frontier.age[s] >= 100) if s else 1
        )
        for m in range(SIZE.models):
            base = birth.base_prior(SIZE, m)
            prior = base + (m == state.models.inherited[s])
            votes[m // 2] += weight * omega[m, s] * base / prior / (m // 2 + 1) ** 3
    np.testing.assert_allclose(tally.votes[: SIZE.orders], votes)
    assert elected == (votes.argmax() if votes.max() > 2 * votes[2] else 2)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_the_compiled_loop_agrees_with_its_source_run_in_python():
    """Python checks every index, which the compiled code does not."""
    values = steps(0, 9, length=25)
    values[[12, 35, 36, 37, 38]] = np.nan
    state, scratch = new_state_and_scratch()
    thresholds = Budget(1000).tracker
    outcomes = [step(state, SIZE, scratch, value, thresholds) for value in values]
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
    compiled_state = records.read(
        io.BytesIO(tracker.to_bytes()), State, **capacity(MAX_ORDER, SLOTS)
    )
    np.testing.assert_array_equal(compiled_state.frontier.start, state.frontier.start)
    np.testing.assert_allclose(
        compiled_state.frontier.odds_vs_incumbent, state.frontier.odds_vs_incumbent, rtol=1e-6
    )
    np.testing.assert_allclose(compiled_state.resetting.nats, state.resetting.nats)
