"""Checks the compiled order statistics, and the descriptions built on them, against plain NumPy."""

import numpy as np
import pytest

from henka_kernels import robust
from henka_kernels.describe import change, seasonal
from tests.kernels.helpers import compiled


def samples(least=1):
    """Yield heavy-tailed series of many lengths: plain, with ties, sparse, sorted and constant."""
    for seed in range(100):
        random = np.random.default_rng(seed)
        x = random.standard_t(1.5, random.integers(least, 30 if seed % 2 else 500))
        for each in x, x.round(), x * (np.abs(x) > 6), np.sort(x), np.full(len(x), 0.1):
            yield each, random


def test_the_chosen_ranks_are_sorted_and_no_value_is_lost():
    for x, random in samples():
        low, high = np.sort(random.integers(0, len(x), 2))
        ranked = x.copy()
        compiled(robust.sort_ranks)(ranked, low, high)
        assert ranked[low : high + 1].tolist() == sorted(x)[low : high + 1]
        assert sorted(ranked) == sorted(x)


def test_selection_ends_even_among_missing_values():
    assert np.isnan(robust.median(np.full(100, np.nan)))
    assert np.isnan(robust.median(np.zeros(0)))


def test_medians_and_spreads_equal_their_definitions():
    for x, _ in samples():
        offsets = x - np.median(x)
        limit = 4 * np.sort(np.abs(offsets))[int(0.8 * (len(x) - 1) + 0.5)]
        assert robust.median(x) == np.median(x)
        assert robust.clipped_spread(x) == pytest.approx(offsets.clip(-limit, limit).std())


def test_spikes_are_replaced_by_the_running_median():
    def spikes(distance, values):
        ordered = np.sort(distance)
        usual, far = ordered[int(0.9 * len(distance))], distance > 20 * ordered[len(distance) // 2]
        is_burst = far.any() and np.ptp(np.flatnonzero(far)) < 4 and len(distance) > 8
        is_off_ramp = distance > 5 * abs(np.median(np.diff(values)))
        return ((distance > 4 * usual) & bool(usual) | far & is_burst) & is_off_ramp

    for x, random in samples(6):
        onset = int(random.integers(3, len(x) - 2))
        padded = np.pad(x, 4, constant_values=(np.median(x[:9]), np.median(x[-9:])))
        medians = np.median(np.lib.stride_tricks.sliding_window_view(padded, 9), axis=1)
        sides = np.split(np.stack([np.abs(x - medians), x]), [onset], axis=1)
        flags = np.concatenate([spikes(*side) for side in sides])
        np.testing.assert_array_equal(change._despike(x.copy(), onset), np.where(flags, medians, x))


def test_a_sides_moments_equal_numpys_and_are_exact_for_a_constant():
    for x, _ in samples(3):
        if np.ptp(x):
            noise = x - x.mean()
            expected = x.mean(), x.std(ddof=1), noise[1:] @ noise[:-1] / (noise @ noise)
            assert change._moments(x.copy()) == pytest.approx(expected)
        else:
            assert change._moments(x.copy()) == (x[0], 0, 0)


def test_a_pattern_is_fitted_by_weighted_ridge_regression_unless_the_values_are_flat():
    random = np.random.default_rng(0)
    shape, scale, part = 5 * np.sin(np.arange(90.0)), random.uniform(0.5, 2, 90), slice(10, 60)
    values, design = 7 + 1.4 * shape + random.normal(0, scale), np.c_[np.ones(90), shape]
    weighted = design[part].T / scale[part] ** 2
    gram = weighted @ design[part] + np.diag([0, 16])
    expected = shape + design @ np.linalg.solve(gram, weighted @ (values - shape)[part])
    np.testing.assert_allclose(seasonal.fit_pattern(values, shape, scale, part), expected)
    flat = random.normal(3, 0.01, 90)
    assert set(seasonal.fit_pattern(flat, shape, scale, part)) == {np.median(flat[part])}
