"""Checks the compiled and vectorised season code against plain definitions of its results."""

import numpy as np
import pytest

from henka_kernels.runtime import records
from henka_kernels.season import discovery, scan
from henka_kernels.season.choice import Axis, Series, fit_period
from henka_kernels.season.kalman import NOISE_VARIANCE_FACTOR, KalmanFilter, observe
from henka_kernels.season.medians import medians_by_bin
from henka_kernels.season.pace import CELL, SECOND, Pace
from henka_kernels.season.pattern import Pattern
from henka_kernels.season.points import Points, with_new_cells

RANDOM = np.random.default_rng(0)


def test_bin_medians_match_numpy_with_and_without_each_point():
    bins, x = RANDOM.integers(0, 30, 90), RANDOM.normal(size=90).round(1)
    medians, others = medians_by_bin(bins, x, 31)

    def median(chosen):
        return np.median(x[chosen]) if chosen.any() else np.nan

    np.testing.assert_allclose(medians, [median(bins == b) for b in range(31)])
    np.testing.assert_allclose(
        others, [median((bins == bins[i]) & (np.arange(90) != i)) for i in range(90)]
    )


@pytest.mark.parametrize("missing", [0, 0.2])
def test_dissimilarity_is_one_minus_the_autocorrelation_of_the_detrended_series(missing):
    t = np.arange(200)
    x = np.where(RANDOM.random(200) < missing, np.nan, RANDOM.normal(size=200) + np.sin(t) + t / 9)
    known = ~np.isnan(x)
    detrended = x - np.polyval(np.polyfit(t[known], x[known], 1), t)
    products = np.array(
        [np.nanmean(detrended[lag:] * detrended[: 200 - lag]) for lag in range(101)]
    )
    np.testing.assert_allclose(
        discovery.dissimilarity(x), (1 - products / products[0]).clip(0), atol=1e-4
    )


def test_the_filter_matches_the_textbook_kalman_equations_while_errors_are_small():
    kalman, state, covariance = records.zeroed(KalmanFilter), np.zeros(3), np.diag([2.0, 1, 0.1])
    kalman.memory_points, kalman.covariance[:] = 100, covariance
    kalman.process_variance[:] = [0.1, 0.01, 1e-4]
    transition = np.array([[1.0, 0, 1], [0, 1, 0], [0, 0, 1]])
    for shape in np.sin(np.arange(50)):
        value = 1.3 * shape + RANDOM.uniform(-1, 1)
        observe(kalman, value, np.array([shape, shape, shape, 2.0]), 0.0)
        state = transition @ state
        covariance = transition @ covariance @ transition.T + np.diag([0.1, 0.01, 1e-4])
        design = np.array([1, shape, 0])
        gain = covariance @ design / (design @ covariance @ design + NOISE_VARIANCE_FACTOR * 4)
        state = state + gain * (value - shape - design @ state)
        covariance = covariance - np.outer(gain, design @ covariance)
    np.testing.assert_allclose(kalman.state, state)
    np.testing.assert_allclose(kalman.covariance, covariance)


def test_the_scans_running_sums_equal_direct_sums_over_its_windows():
    at = np.arange(900.0)
    series = Series(
        Axis.INDEX, Points(at, np.sin(at / 30 * 2 * np.pi) + RANDOM.normal(size=900)), 1.0
    )
    state = records.copy(Pattern.of(series, fit_period(series, 30.0), at[:0]).scan)
    rows = np.tile([0.0, 0, 0, 1], (400, 1))
    features = scan.replay(
        records.boxed(state),
        900 + at[:400],
        RANDOM.normal(size=400),
        rows,
        0 * at[:400],
        at[:0],
    )
    expected = [features[:, -length:].sum(axis=1) for length in scan.WINDOW_POINTS]
    np.testing.assert_allclose(state.window_sums.T, expected, atol=1e-4)


def test_cell_means_do_not_depend_on_batch_boundaries():
    at = np.sort(RANDOM.uniform(0, 20 * CELL, 500))
    values, cells = RANDOM.normal(size=500), Points.none()
    for end in (3, 100, 101, 350, 500):
        cells = with_new_cells(cells, Points(at[:end], values[:end]))
    np.testing.assert_allclose(cells.at, (np.arange(19) + 0.5) * CELL)
    np.testing.assert_allclose(cells.values, [values[at // CELL == c].mean() for c in range(19)])


def test_pace_finds_a_grid_despite_jitter_and_gaps_but_none_in_random_arrivals():
    ticks = np.flatnonzero(RANDOM.random(3000) < 0.9)
    jittered = (60 * ticks + RANDOM.uniform(-6, 6, len(ticks))) * SECOND
    assert Pace.of(jittered.astype(np.int64)).interval == 60 * SECOND
    arrivals = Pace.of(np.cumsum(RANDOM.exponential(60 * SECOND, 3000)).astype(np.int64))
    assert (arrivals.interval, arrivals.mean) == (0, pytest.approx(60 * SECOND, rel=0.1))
