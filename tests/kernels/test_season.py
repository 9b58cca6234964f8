"""Checks the compiled and vectorised season code against plain definitions of its results."""

from functools import partial

import numpy as np
import pytest

from henka_kernels.runtime import records
from henka_kernels.season import acceptance, discovery, profile, scan
from henka_kernels.season.choice import Axis, Series, fit_period
from henka_kernels.season.kalman import NOISE_VARIANCE_FACTOR, KalmanFilter, observe
from henka_kernels.season.medians import leave_one_out, medians_by_bin
from henka_kernels.season.pace import CELL, SECOND, Pace
from henka_kernels.season.pattern import Pattern
from henka_kernels.season.points import Points, with_new_cells

RANDOM = np.random.default_rng(0)
close = partial(np.testing.assert_allclose, atol=1e-12)


@pytest.mark.parametrize(("n", "count"), [(90, 31), (40, 60), (400, 5), (1, 4)])
def test_bin_medians_match_numpy_with_and_without_each_point(n, count):
    bins, x = RANDOM.integers(0, count, n), RANDOM.normal(size=n).round(1)
    filled = np.unique(bins)
    medians = np.interp(
        range(count), filled, [np.median(x[bins == b]) for b in filled], period=count
    )

    def without(i):
        others = x[(bins == bins[i]) & (np.arange(n) != i)]
        return np.median(others if len(others) else medians.take(bins[i] + [-1, 1], mode="wrap"))

    close(medians_by_bin(bins, x, count), medians)
    close(leave_one_out(bins, x, count)[1], [without(i) for i in range(n)])


@pytest.mark.parametrize(("n", "block"), [(10, 24), (47, 24), (60, 25), (200, 24), (219, 31)])
def test_the_running_level_joins_the_medians_of_blocks(n, block):
    x, width = np.cumsum(RANDOM.normal(size=n)), min(block, n)
    middles = np.arange(n)[n % width :].reshape(-1, width).mean(axis=1)
    medians = np.median(x[n % width :].reshape(-1, width), axis=1)
    rise = 2 * np.median(np.diff(medians)) if len(medians) > 2 else 0.0
    at = [middles[0] - 2 * width, *middles, middles[-1] + 2 * width]
    expected = np.interp(range(n), at, [medians[0] - rise, *medians, medians[-1] + rise])
    close(profile.running_level(x, block), expected)


def test_a_position_falls_in_the_bin_with_the_nearest_middle():
    at = RANDOM.uniform(-1e4, 1e4, 500)
    expected = np.rint((at - 3.0) / 70.5 * 49).astype(int) % 49
    np.testing.assert_array_equal(profile._bins(at, 70.5, 3.0, 49), expected)


@pytest.mark.parametrize("width", [3, 9])
def test_smoothing_takes_moving_means_except_at_edges(width):
    half, box = width // 2, np.full(width, 1 / width)
    shape, forecast = RANDOM.normal(size=40), RANDOM.normal(size=117)
    bins, max_move = np.arange(1, 118) % 40, RANDOM.uniform(0, 2, 40)
    smooth = np.convolve(np.pad(shape, half, "wrap"), box, "valid")
    padded = shape[np.arange(1 - half, 118 + half) % 40]
    padded[half:-half], is_edge = forecast, np.abs(smooth - shape) > max_move
    found = profile._smoothed(bins, shape, forecast, max_move, width)
    close(found[0], np.where(is_edge, shape, smooth))
    close(found[1], np.where(is_edge[bins], forecast, np.convolve(padded, box, "valid")))


def test_the_autoregressions_error_is_that_of_least_squares():
    x = np.cumsum(RANDOM.normal(size=300))
    rows = np.lib.stride_tricks.sliding_window_view(x - x.mean(), acceptance.MAX_AR_LAGS + 1)
    fitted = rows[:, :-1] @ np.linalg.lstsq(rows[:, :-1], rows[:, -1])[0]
    assert acceptance._ar_error(x) == pytest.approx(np.abs(rows[:, -1] - fitted).mean())


@pytest.mark.parametrize("lag", [4, 17, 60, 99])
def test_a_fractional_lag_has_the_lowest_mean_at_its_multiples(lag):
    d = RANDOM.random(201)
    multiples = np.arange(1, min(199 // (lag + 1), 32) + 1)

    def cost(period):
        return np.interp(period * multiples, range(201), d).mean() * (1.03 if period % 1 else 1)

    offsets = np.arange(-2 * len(multiples), 2 * len(multiples) + 1) / (2 * len(multiples))
    assert discovery._fractional_lag(d, lag) == pytest.approx(min(lag + offsets, key=cost))


@pytest.mark.parametrize("missing", [0, 0.2])
def test_dissimilarity_is_one_minus_the_autocorrelation_of_the_detrended_series(missing):
    t = np.arange(200)
    x = np.where(RANDOM.random(200) < missing, np.nan, RANDOM.normal(size=200) + np.sin(t) + t / 9)
    known = ~np.isnan(x)
    detrended = x - np.polyval(np.polyfit(t[known], x[known], 1), t)
    products = np.array(
        [np.nanmean(detrended[lag:] * detrended[: 200 - lag]) for lag in range(101)]
    )
    (d,), (c,) = discovery.dissimilarity(x[None])
    np.testing.assert_allclose(d, (1 - products / products[0]).clip(0), atol=1e-4)
    close(c, [1, 1, 1, *(d[lag] / d[1 : lag + 1].mean() for lag in range(3, 101))])


def test_the_filter_matches_the_textbook_kalman_equations_while_errors_are_small():
    kalman, state, covariance = records.zeroed(KalmanFilter), np.zeros(3), np.diag([2.0, 1, 0.1])
    kalman.memory_points, kalman.covariance[:] = 100, covariance
    kalman.process_variance[:] = [0.1, 0.01, 1e-4]
    transition = np.array([[1.0, 0, 1], [0, 1, 0], [0, 0, 1]])
    for shape in np.sin(np.arange(50)):
        value = 1.3 * shape + RANDOM.uniform(-1, 1)
        observe(kalman, value, profile.Phase(shape, shape, shape, 2.0), 0.0)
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
    features = scan.replay(
        records.boxed(state),
        900 + at[:400],
        RANDOM.normal(size=400),
        (np.zeros(1), np.ones(1), 0),
        np.zeros(400, np.int64),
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


def test_a_misfit_is_the_distance_from_the_shape_early_on_time_or_late():
    shape, scale = RANDOM.normal(size=21), RANDOM.uniform(1, 2, 3)
    bins, values = RANDOM.integers(21, size=(2, 50)), RANDOM.normal(0, 2, 50)
    timings = np.array([np.roll(shape, shift)[bins] for shift in (-4, 0, 4)])
    excess = values - values.clip(timings.min(axis=0), timings.max(axis=0))
    close(profile._misfits((shape, scale, 4), bins, values), abs(excess) / np.tile(scale, 7)[bins])
