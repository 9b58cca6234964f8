"""Checks each of Sakurai's recursions against an explicit enumeration of its paths."""

import itertools
import math

import numpy as np
import pytest

from henka_kernels.order.dms import fixed_share, resetting, switching
from tests.kernels.helpers import SIZE, SLOTS, compiled, new_state_and_scratch

LENGTH = 8  # within the frontier, so nothing is evicted and the recursions are exact


def find_best_states(state, scratch):
    resetting.find_best_states(state.resetting, SIZE, state.models, scratch.path_states)


def segmentations(length):
    """Yield every segmentation, as an array that gives each time the start of its segment."""
    for changes in itertools.product([False, True], repeat=length - 1):
        yield np.maximum.accumulate(np.arange(length) * [False, *changes])


@pytest.mark.parametrize("seed", range(3))
def test_fixed_share_is_the_mixture_over_all_segmentations(seed):
    density = np.random.default_rng(seed).lognormal(0, 3, (LENGTH, 16))
    state, scratch = new_state_and_scratch()
    shares, scores = state.fixed_share, scratch.scores
    shares.overall[0] = shares.by_order[:, 0] = 1.0
    product = np.ones(SIZE.orders)
    for t in range(1, LENGTH):
        scores.density[:] = density[t]
        scores.body[::2] = density[t] * np.arange(1, 10)[:, None]
        compiled(fixed_share.advance_shares_by_order)(
            shares, SIZE, t, scores, scratch.order_density
        )
        compiled(fixed_share.advance_overall_shares)(shares, SIZE, t, scores)
        product *= scratch.order_density[: SIZE.orders]

    by_last_change = np.zeros(LENGTH)
    for starts in segmentations(LENGTH):
        prior = np.where(np.diff(starts), fixed_share.ALPHA, 1 - fixed_share.ALPHA).prod()
        by_last_change[starts[-1]] += prior * density[np.arange(LENGTH), starts][1:].prod()
    total = by_last_change.sum()
    np.testing.assert_allclose(product, total * np.arange(1, SIZE.orders + 1) ** (LENGTH - 1.0))
    np.testing.assert_allclose(
        shares.overall[:LENGTH] / shares.overall.sum(), by_last_change / total
    )


@pytest.mark.parametrize("seed", range(3))
def test_resetting_finds_the_shortest_segmentation(seed):
    random = np.random.default_rng(seed)
    density, best_model = random.lognormal(0, 3, (LENGTH, 16)), random.uniform(0.2, 1, 16)
    state, scratch = new_state_and_scratch()
    paths = state.resetting
    paths.weight[0], state.models.weight[1] = 1.0, best_model
    for t in range(1, LENGTH):
        age = np.maximum(t - np.arange(16.0), 1)
        compiled(find_best_states)(state, scratch)
        compiled(resetting.apply_transitions)(paths, SIZE, scratch.path_states, age, t)
        compiled(resetting.advance_resetting)(paths, SIZE, density[t])

    def nats(starts):
        total = 0.0
        for t in range(1, LENGTH):
            hazard = 0.5 / (t - starts[t - 1] + 0.25)
            move = hazard * best_model[starts[t - 1]] if starts[t] == t else 1 - hazard
            total -= math.log(move * density[t, starts[t]])
        return total

    for last in range(LENGTH):
        shortest = min(nats(starts) for starts in segmentations(LENGTH) if starts[-1] == last)
        assert paths.nats - math.log(paths.weight[last]) == pytest.approx(shortest)
    assert LENGTH <= SLOTS


@pytest.mark.parametrize("seed", range(3))
def test_switching_keeps_the_best_survivor_of_each_order(seed):
    densities = np.random.default_rng(seed).lognormal(0, 2, (60, 9))
    state, _ = new_state_and_scratch()
    orders = range(SIZE.orders)
    survivors = [(1.0, 0)] * SIZE.orders
    for t, density in enumerate(densities, start=1):
        compiled(switching.advance_switching)(state.switching, SIZE, density)
        extensions = [[] for _ in orders]
        for k, (weight, switches) in enumerate(survivors):
            neighbours = [other for other in (k - 1, k + 1) if other in orders]
            move = (switches + 0.5) / t / 2
            extensions[k].append((weight * (1 - move * len(neighbours)) * density[k], switches))
            for other in neighbours:
                extensions[other].append((weight * move * density[other], switches + 1))
        survivors = [max(each) for each in extensions]
    weights, switches = np.array(survivors).T
    np.testing.assert_allclose(state.switching.weight[: SIZE.orders], weights / weights.max())
    np.testing.assert_array_equal(state.switching.switches[: SIZE.orders], switches)
