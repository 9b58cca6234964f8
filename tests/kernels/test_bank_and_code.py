"""Checks the regressions against the normal equations, and the robust densities against SciPy's."""

import numpy as np
import pytest
from scipy import stats

from henka_kernels.order.dms import bank, birth, code
from tests.kernels.helpers import MAX_ORDER, SIZE, SLOTS, compiled, new_state_and_scratch


# A kernel that loads whole rows needs arrays from a record, and only compiled code can pass those.
def learn_and_push(state, scratch, t, value):
    bank.learn(state.bank, SIZE, t, value, scratch.scores.row_weight, scratch.forecast)
    bank.push_lag(state.bank, SIZE, value, scratch.mean_error)


def mean_errors(state, scratch):
    code.mean_errors(state.models, SIZE, scratch.forecast, scratch.mean_error)


@pytest.mark.parametrize("offset", [0.0, 1e6])
def test_one_sweep_equals_a_weighted_ridge_regression_for_every_model(offset):
    random = np.random.default_rng(1)
    state, scratch = new_state_and_scratch()
    x = offset + np.cumsum(random.normal(size=60))
    weights, slot = random.uniform(0, 1.2, (60, 16)), 3
    for t in range(3):
        compiled(birth.remember_latest)(state.latest, t, x[t])
    compiled(birth.seed_slot)(state.bank, state.models, SIZE, slot, state.latest, 1.0, 0.0)
    variance = np.clip(1.0, x[:3].var(ddof=1) / 4, 16 * x[:3].var(ddof=1))
    y = np.concatenate([np.zeros(MAX_ORDER), x - x[:3].mean()])
    rows = np.array([[1, t - 1, *y[t : t + MAX_ORDER][::-1]] for t in range(60)])
    ridge = np.array([3, 3, *(2 * j * variance for j in range(1, MAX_ORDER + 1))])
    seeded = np.array([0, x[2] - x[0], *[0] * MAX_ORDER])

    for t in range(3, 60):
        compiled(bank.predict)(state.bank, SIZE, t, x[t], scratch.forecast)
        for model in range(SIZE.models):
            used = [0, *[1] * (model % 2), *range(2, 2 + model // 2)]
            past, row, w = rows[3:t][:, used], rows[t, used], weights[3:t, slot]
            gram = np.diag(ridge[used]) + past.T * w @ past
            moment = seeded[used] + past.T * w @ y[MAX_ORDER + 3 : MAX_ORDER + t]
            beta = np.linalg.solve(gram, moment)
            error, inflation = y[MAX_ORDER + t] - row @ beta, 1 + row @ np.linalg.solve(gram, row)
            assert scratch.forecast.error[model, slot] == pytest.approx(error, abs=1e-7)
            assert scratch.forecast.inflation[model, slot] == pytest.approx(inflation)
        scratch.scores.row_weight[:] = weights[t]
        compiled(learn_and_push)(state, scratch, t, x[t])


def test_a_slots_density_is_a_student_t_mixture_updated_by_em():
    random = np.random.default_rng(2)
    state, scratch = new_state_and_scratch()
    models, scores, used = state.models, scratch.scores, np.s_[: SIZE.models, :SLOTS]
    shape, floor = (SIZE.models, SLOTS), 0.7
    e, h, v = random.normal(0, 3, shape), random.uniform(1, 2, shape), random.uniform(0.2, 3, shape)
    omega, tail = random.dirichlet(np.ones(SIZE.models), SLOTS).T, 1e-3
    scratch.forecast.error[used], scratch.forecast.inflation[:] = e, 1
    scratch.forecast.inflation[used], models.variance[used], models.weight[used] = h, v, omega
    models.body_share[:], models.inlier_count[:], scores.tail[:] = 0.99, 10, tail

    compiled(mean_errors)(state, scratch)
    assert compiled(code.best_model)(models, SIZE, 5) == omega[:, 5].argmax()
    compiled(code.score)(models, SIZE, scratch.forecast, floor, scores)
    compiled(code.update_models)(models, SIZE, scores, floor)

    scale = np.sqrt(np.maximum(v, floor) * h)
    body = 0.99 * stats.t.pdf(e, 6, scale=scale)
    density = (omega * (body + tail)).sum(axis=0)
    em_weight = 7 / (6 + (e / scale) ** 2)
    close = np.testing.assert_allclose
    close(scratch.mean_error[:SLOTS], (omega * e).sum(axis=0))
    close(scores.density[:SLOTS], density)
    close(scores.inlier[:SLOTS], (omega * body).sum(axis=0) / density)
    close(scores.row_weight[:SLOTS], (omega * body * em_weight).sum(axis=0) / density)
    close(models.weight[used], omega * (body + tail) / density)
    close(models.variance[used], v + 2 / 12 * body / (body + tail) * (em_weight * e**2 / h - v))


def test_a_new_slot_has_a_cauchy_density_around_its_mean_and_a_proper_prior():
    state, _ = new_state_and_scratch()
    state.latest.value[:] = 4.0, 2.0, 100.0
    for age, centre in ((1, 4.0), (2, 3.0)):
        density = compiled(birth.unseeded_density)(state.latest, age, 5.0, 4.0)
        assert density == pytest.approx(stats.cauchy.pdf(5.0, centre, 3.0))
    compiled(birth.set_model_prior)(state.models, SIZE, 2, 3)
    prior = state.models.weight[:, 2]
    assert prior.sum() == pytest.approx(1)
    assert prior[3] > 0.5
