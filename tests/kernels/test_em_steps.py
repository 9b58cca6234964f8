"""The compiled M-step against plain NumPy. `test_latent.py` has the E-step's twin."""

import math

import numpy as np
import pytest

from benchmarks.latent_scenarios import generate
from henka_kernels.latent import em
from henka_kernels.latent.em_steps import MIN_NOISE_VARIANCE
from henka_kernels.latent.frame import Frame
from henka_kernels.latent.graph import select_lags
from henka_kernels.latent.selection import fit_dimensions


def plain_m_step(sample, posterior):
    """Regress each channel on the states and selected lags, and each state on the one before."""
    n, d, k = sample.n, sample.d, posterior.states.shape[1]
    gram, cross, squares = sample.products
    state_mean = np.ones(n) @ posterior.states / n
    states = posterior.states - state_mean
    moment = states.T @ states + n * posterior.covariance
    moment += 1e-10 * np.trace(moment) * np.eye(k)  # data without noise can make it singular
    inverse = np.linalg.inv(moment)
    states_by_lags, states_by_rows = states.T @ sample.lags, states.T @ sample.rows
    lags_on_states, rows_on_states = inverse @ states_by_lags, inverse @ states_by_rows
    # An edge costs ln(n) / 2 + ln d nats, which it saves by removing this share of the squares.
    min_reduction = -math.expm1(-(math.log(n) + 2 * math.log(d)) / n)
    # The lags are selected with the states partialled out of both them and the rows.
    graph, residual_squares = select_lags(
        gram - states_by_lags.T @ lags_on_states,
        cross - states_by_rows.T @ lags_on_states,
        squares - (states_by_rows * rows_on_states).sum(axis=0),
        min_reduction,
        min(8, n // 20),
    )
    loadings = rows_on_states.T - graph @ lags_on_states.T
    factor_squares = ((loadings @ moment) * loadings).sum(axis=1)
    noise = np.maximum(np.maximum(residual_squares, 1e-4 * factor_squares) / n, MIN_NOISE_VARIANCE)
    intercept = sample.mean - graph @ sample.lag_mean - loadings @ state_mean

    lagged_moment = states[1:].T @ states[:-1] + (n - 1) * posterior.lagged
    transition = lagged_moment @ inverse
    shocks = (moment - transition @ lagged_moment.T) / n
    shocks = (shocks + shocks.T) / 2 + 1e-9 * np.trace(moment) / n * np.eye(k)
    return em.Model(intercept, graph, noise, loadings, transition, shocks)


@pytest.mark.parametrize("dimension", [0, 1, 3])
def test_the_m_step_equals_its_twin(dimension):
    values = generate("steady_2", 0, 8, 300).values
    sample = em.Sample(Frame.of(values).standardise(values))
    posterior = fit_dimensions(sample, 3, 3, None)[dimension].posterior
    found, wanted = em.m_step(sample, posterior), plain_m_step(sample, posterior)
    for name, array in vars(wanted).items():
        np.testing.assert_allclose(getattr(found, name), array, atol=1e-9)
