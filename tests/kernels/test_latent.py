"""Checks the parts of the latent model against dense linear algebra and direct definitions."""

import numpy as np
import pytest
from scipy import linalg, signal, stats

from benchmarks.latent_scenarios import generate
from henka_kernels.latent import em
from henka_kernels.latent.dimension import Dimension
from henka_kernels.latent.directions import leading_directions, smoothed
from henka_kernels.latent.frame import Frame
from henka_kernels.latent.graph import select_lags
from henka_kernels.latent.misfit import estimate_misfit_factors
from henka_kernels.latent.selection import canonical, fit_dimensions
from henka_kernels.latent.tracker import LatentThresholds, LatentTracker
from henka_kernels.latent.wandering import detrend
from henka_kernels.latent.whitening import Filter

RANDOM = np.random.default_rng(0)
MODEL = em.Model(
    intercept=RANDOM.normal(size=4),
    graph=RANDOM.normal(0, 0.2, (4, 4)),
    noise=RANDOM.uniform(0.5, 2, 4),
    loadings=RANDOM.normal(size=(4, 2)),
    transition=np.array([[0.7, 0.2], [-0.1, 0.4]]),
    shocks=np.array([[1.0, 0.3], [0.3, 0.6]]),
)


def simulate(rows):
    """Draw this many rows from MODEL, after a first row of zeros."""
    random, state, x = np.random.default_rng(1), np.zeros(2), [np.zeros(4)]
    for _ in range(rows):
        state = MODEL.transition @ state + random.multivariate_normal([0, 0], MODEL.shocks)
        mean = MODEL.intercept + MODEL.graph @ x[-1] + MODEL.loadings @ state
        x.append(random.normal(mean, np.sqrt(MODEL.noise)))
    return np.array(x)


def test_the_e_step_equals_conditioning_one_large_gaussian():
    n, a, c = 40, MODEL.transition, MODEL.loadings
    x = simulate(n)
    first_covariance = linalg.solve_discrete_are(a.T, c.T, MODEL.shocks, np.diag(MODEL.noise))
    propagation = np.linalg.inv(np.eye(2 * n) - np.kron(np.eye(n, k=-1), a))
    shock_covariance = linalg.block_diag(first_covariance, *[MODEL.shocks] * (n - 1))
    state_covariance = propagation @ shock_covariance @ propagation.T
    loadings = np.kron(np.eye(n), c)
    row_covariance = loadings @ state_covariance @ loadings.T + np.diag(np.tile(MODEL.noise, n))
    residuals = (x[1:] - MODEL.intercept - x[:-1] @ MODEL.graph.T).ravel()
    gain = state_covariance @ loadings.T @ np.linalg.inv(row_covariance)
    covariance = state_covariance - gain @ loadings @ state_covariance

    posterior = em.e_step(em.Sample(x), MODEL)
    nats = -stats.multivariate_normal(cov=row_covariance).logpdf(residuals)
    assert posterior.nats == pytest.approx(nats)
    np.testing.assert_allclose(posterior.states.ravel(), gain @ residuals, atol=1e-6)
    np.testing.assert_allclose(posterior.covariance, covariance[40:42, 40:42], atol=1e-6)
    np.testing.assert_allclose(posterior.lagged, covariance[42:44, 40:42], atol=1e-6)


def test_lags_are_chosen_as_by_greedy_least_squares():
    random = np.random.default_rng(2)
    lags = random.normal(size=(200, 7)) @ (np.eye(7) + 0.3)
    rows = lags @ (random.normal(size=(7, 7)) * (random.random((7, 7)) < 0.4)) + random.normal(
        size=(200, 7)
    )
    graph, residual_squares = select_lags(
        lags.T @ lags, rows.T @ lags, (rows**2).sum(axis=0), 0.05, 3
    )
    for i, target in enumerate(rows.T):

        def squares(used, target=target):
            return np.linalg.lstsq(lags[:, used], target)[1][0]

        used = [i]
        while len(used) <= 3:
            best = min(set(range(7)) - set(used), key=lambda j, used=used: squares([*used, j]))
            if squares([*used, best]) > 0.95 * squares(used):
                break
            used.append(best)
        expected = np.zeros(7)
        expected[used] = np.linalg.lstsq(lags[:, used], target)[0]
        np.testing.assert_allclose(graph[i], expected, atol=1e-9)
        assert residual_squares[i] == pytest.approx(squares(used))


@pytest.mark.parametrize("missing", [0, 0.1])
def test_the_filter_whitens_its_own_model_with_or_without_missing_cells(missing):
    x = simulate(20_000)
    incomplete = np.where(np.random.default_rng(3).random(x.shape) < missing, np.nan, x)
    output, _ = Filter.of(MODEL).run(MODEL, incomplete[1:], 1, x[0], np.zeros(2))
    u = output.white
    np.testing.assert_allclose(u.T @ u / len(u), np.eye(4), atol=0.04 + missing / 2)
    np.testing.assert_allclose(u[1:].T @ u[:-1] / len(u), 0, atol=0.04 + missing / 2)
    assert (np.isclose(output.repaired, x[1:]) | np.isnan(incomplete[1:])).mean() > 0.995


def test_the_power_method_finds_a_strong_direction():
    random = np.random.default_rng(4)
    u = random.normal(size=(120, 6)) + 2 * np.outer(random.normal(size=120), [1, 1, 0, 0, -1, 0])
    values, vectors = leading_directions(u, np.array([100]), np.array([16, 64]))
    eigenvalues, eigenvectors = np.linalg.eigh(np.cov(u[36:100].T))
    assert values[0, 1] == pytest.approx(eigenvalues[-1], rel=1e-3)
    assert abs(vectors[0, 1] @ eigenvectors[:, -1]) == pytest.approx(1, abs=1e-3)


def test_detrending_skips_missing_values_and_channels_that_do_not_wander():
    rows = np.array([[10.0, 1], [15, 2], [np.nan, 3], [11, 4]])
    detrended, level = detrend(rows, np.array([True, False]), np.full(2, np.nan))
    np.testing.assert_allclose(detrended, [[0, 1], [5, 2], [np.nan, 3], [0, 4]])
    assert level[0] == 11


@pytest.mark.parametrize("dimension", range(4))
def test_the_true_dimension_codes_shortest_and_its_canonical_form_fits_as_well(dimension):
    values = generate(f"steady_{dimension}", 0, 12, 512).values
    sample = em.Sample(Frame.of(values).standardise(values))
    fits = fit_dimensions(sample, 5, 0, None)
    assert np.argmin([fit.code_length for fit in fits]) == dimension
    rotated = em.e_step(sample, canonical(fits[dimension]))
    assert rotated.nats == pytest.approx(fits[dimension].posterior.nats)
    np.testing.assert_allclose(rotated.second_moment, np.eye(dimension), atol=1e-5)


def test_a_settled_dimension_changes_only_when_a_refit_saves_enough():
    dimension = Dimension().refitted(np.array([90.0, 0, 5]), 512, 1.0, alarm_nats=10.0)
    assert (dimension.reported, dimension.provisional) == (1, False)
    reported = []
    for saving in (9, 9, 11, 0):
        dimension = dimension.refitted(np.array([90.0, saving, 0]), 768, 0.5, alarm_nats=10.0)
        reported.append(dimension.reported)
    assert reported == [1, 1, 2, 2]


def test_only_the_channels_that_often_show_evidence_are_misfit():
    nats = np.full((100, 8), -2.0)
    nats[:, 0] = 1.0  # high for one given channel, but usual for the worst of eight
    np.testing.assert_array_equal(estimate_misfit_factors(nats), 1)
    nats[::3, 1] = 4.0
    factors = estimate_misfit_factors(nats)
    assert factors[1] > factors[0] > 1
    np.testing.assert_array_equal(factors[2:], 1)


def test_smoothing_is_a_first_order_filter():
    u = np.random.default_rng(5).normal(size=(50, 3))
    np.testing.assert_allclose(smoothed(u, 0.6), signal.lfilter([0.8], [1, -0.6], u, axis=0))


def test_a_tracker_reads_no_row_past_its_finding():
    rows, thresholds = generate("steady_1", 1, 8, 700).values, LatentThresholds(12.0, 12.0)
    rows[600:] += 3
    tracker, bits = LatentTracker.new(8, 3), np.zeros(700)
    while tracker.index < 600:
        tracker, _ = tracker.advance(rows[tracker.index : 600], thresholds, bits)
    whole, finding = tracker.advance(rows[600:], thresholds, bits)
    exact, _ = tracker.advance(rows[600 : finding.index + 1], thresholds, bits)
    assert finding.index < 650
    np.testing.assert_array_equal(whole.monitor.output.white, exact.monitor.output.white)
