"""The season's compiled and vectorised pieces against their plain definitions."""

import numpy as np
import pytest

from henka_kernels.runtime import records
from henka_kernels.season import discovery, scan
from henka_kernels.season.choice import Axis, Series, fitted
from henka_kernels.season.follower import LASTING, Follower, follow
from henka_kernels.season.medians import medians_by_bin
from henka_kernels.season.pace import CELL, SECOND, Pace
from henka_kernels.season.pattern import Pattern
from henka_kernels.season.points import Points, with_new_cells
from tests.kernels.helpers import ON

RANDOM = np.random.default_rng(0)


def test_medians_with_and_without_each_point():
    bins, x = RANDOM.integers(0, 30, 90), RANDOM.normal(size=90).round(1)
    medians, others = medians_by_bin(bins, x, 31)

    def median(chosen):
        return np.median(x[chosen]) if chosen.any() else np.nan

    np.testing.assert_allclose(medians, [median(bins == b) for b in range(31)])
    np.testing.assert_allclose(
        others, [median((bins == bins[i]) & (np.arange(90) != i)) for i in range(90)]
    )


@pytest.mark.parametrize("missing", [0, 0.2])
def test_dissimilarity_is_one_less_the_autocorrelation_about_a_line(missing):
    t = np.arange(200)
    x = np.where(RANDOM.random(200) < missing, np.nan, RANDOM.normal(size=200) + np.sin(t) + t / 9)
    known = ~np.isnan(x)
    left = x - np.polyval(np.polyfit(t[known], x[known], 1), t)
    products = np.array([np.nanmean(left[lag:] * left[: 200 - lag]) for lag in range(101)])
    np.testing.assert_allclose(
        discovery.dissimilarity(x), (1 - products / products[0]).clip(0), atol=1e-4
    )


def test_the_follower_is_a_kalman_filter_while_errors_are_small():
    follower, state, covariance = records.zeroed(Follower), np.zeros(3), np.diag([2.0, 1, 0.1])
    follower.memory, follower.covariance[:], follower.diffusion[:] = (
        100,
        covariance,
        [0.1, 0.01, 1e-4],
    )
    move = np.array([[1.0, 0, 1], [0, 1, 0], [0, 0, 1]])
    for shape in np.sin(np.arange(50)):
        value = 1.3 * shape + RANDOM.uniform(-1, 1)
        follow(follower, value, np.array([shape, shape, shape, 2.0]), 0.0, ON)
        state, covariance = move @ state, move @ covariance @ move.T + np.diag([0.1, 0.01, 1e-4])
        see = np.array([1, shape, 0])
        gain = covariance @ see / (see @ covariance @ see + LASTING * 4)
        state = state + gain * (value - shape - see @ state)
        covariance = covariance - np.outer(gain, see @ covariance)
    np.testing.assert_allclose(follower.terms, state)
    np.testing.assert_allclose(follower.covariance, covariance)


def test_the_scans_running_sums_are_those_of_its_windows():
    at = np.arange(900.0)
    series = Series(
        Axis.INDEX, Points(at, np.sin(at / 30 * 2 * np.pi) + RANDOM.normal(size=900)), 1.0
    )
    state = records.copy(Pattern.of(series, fitted(series, 30.0), at[:0]).scan)
    rows = np.tile([0.0, 0, 0, 1], (400, 1))
    features = scan.replay(
        records.boxed(state),
        900 + at[:400],
        RANDOM.normal(size=400),
        rows,
        0 * at[:400],
        at[:0],
        ON,
    )
    expected = [features[:, -length:].sum(axis=1) for length in scan.LENGTHS]
    np.testing.assert_allclose(state.sums.T, expected, atol=1e-4)


def test_cells_are_the_same_however_they_were_gathered():
    at = np.sort(RANDOM.uniform(0, 20 * CELL, 500))
    values, cells = RANDOM.normal(size=500), Points.none()
    for end in (3, 100, 101, 350, 500):
        cells = with_new_cells(cells, Points(at[:end], values[:end]))
    np.testing.assert_allclose(cells.at, (np.arange(19) + 0.5) * CELL)
    np.testing.assert_allclose(cells.values, [values[at // CELL == c].mean() for c in range(19)])


def test_a_pace_sees_through_jitter_and_gaps_but_finds_no_grid_in_random_arrivals():
    ticks = np.flatnonzero(RANDOM.random(3000) < 0.9)
    jittered = (60 * ticks + RANDOM.uniform(-6, 6, len(ticks))) * SECOND
    assert Pace.of(jittered.astype(np.int64)).interval == 60 * SECOND
    arrivals = Pace.of(np.cumsum(RANDOM.exponential(60 * SECOND, 3000)).astype(np.int64))
    assert (arrivals.interval, arrivals.mean) == (0, pytest.approx(60 * SECOND, rel=0.1))
