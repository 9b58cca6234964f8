"""Checks each part of the null hypothesis, and the variance floor, against its formula."""

import numpy as np
import pytest
from scipy import stats

from henka.detection.budget import Budget
from henka_kernels.order.dms import ties
from henka_kernels.order.null import jumps, ranks, score_filters, shiryaev_roberts, walk
from henka_kernels.runtime import records
from tests.kernels.helpers import ON, compiled, new_state_and_scratch


@pytest.mark.parametrize(
    ("written", "suspect", "skipped"), [(40, 9, 0), (200, 100, 72), (1300, 100, 100), (512, 0, 0)]
)
def test_rank_and_density_leave_out_the_newest_suspect_residuals(written, suspect, skipped):
    window = new_state_and_scratch()[0].residuals.window
    ys = np.random.default_rng(0).normal(size=written)
    for i, y in enumerate(ys):
        compiled(ranks.push_residual)(window, y, i < written - suspect)
    reference = ys[max(written - 512, 0) : written - skipped]
    size, below, mass = compiled(ranks.rank_and_density)(window, 0.3, -0.2)
    assert (size, below) == (len(reference), (reference < 0.3).sum())
    assert mass == pytest.approx(stats.triang.pdf(reference, 0.5, -0.6, 0.8).sum(), rel=1e-4)


@pytest.mark.parametrize("size", [511, 512])
def test_normal_scores_are_close_to_the_quantiles(size):
    scores = [compiled(ranks.normal_score)(below, size) for below in range(size + 1)]
    np.testing.assert_allclose(
        scores, stats.norm.ppf((np.arange(size + 1) + 0.5) / (size + 1)), rtol=0.02
    )


def test_a_shiryaev_roberts_statistic_sums_likelihood_ratios_over_all_onsets():
    state = new_state_and_scratch()[0].residuals.tests
    z = np.random.default_rng(0).normal(0.3, 1, 40)
    for score in z:
        compiled(shiryaev_roberts.update_tests)(state, score)
    alternatives = zip(
        shiryaev_roberts.SHIFT,
        shiryaev_roberts.SLOPE,
        shiryaev_roberts.LAG,
        shiryaev_roberts.SPREAD,
        strict=True,
    )
    sums = []
    for shift, slope, lag, spread in alternatives:
        lagged = np.concatenate([np.zeros(int(lag)), z[: -int(lag)]])
        ratios = stats.norm.pdf(z, shift + slope * lagged, spread) / stats.norm.pdf(z)
        sums.append(sum(ratios[start:].prod() for start in range(len(z))))
    np.testing.assert_allclose(state.statistics, sums)
    assert state.evidence == pytest.approx(shiryaev_roberts.WEIGHT @ sums)
    assert shiryaev_roberts.WEIGHT.sum() == pytest.approx(1)  # the false-alarm bound rests on this


def test_score_filters_add_up_the_nats_that_they_save():
    state = new_state_and_scratch()[0].residuals.filters
    state.level, state.variance, state.level_is_on, state.variance_is_on = 0.5, 4, True, True
    assert compiled(score_filters.apply_filters)(state, 1.5, 0.0) == (0.5, 2.0)
    log_t = stats.t(6).logpdf
    assert state.level_nats_saved == pytest.approx(log_t(1.0) - log_t(1.5))
    assert state.variance_nats_saved == pytest.approx(stats.t.logpdf(1.0, 6, scale=2) - log_t(1.0))
    assert state.level == pytest.approx(0.55)
    assert state.variance == pytest.approx(4 + 0.4 * (1.75 / 6.25 - 1) - 0.06)


@pytest.mark.parametrize(
    ("level", "spread", "expected"),
    [(0, 0, (False, False)), (1, 0, (True, False)), (0, 1, (False, True))],
)
def test_a_score_filter_switches_on_only_where_it_shortens_the_code(level, spread, expected):
    state = new_state_and_scratch()[0].residuals.filters
    wave = np.sin(np.arange(3000) / 40)
    noise = np.random.default_rng(0).standard_t(6, 3000)
    for error in level * wave + np.exp(spread * wave) * noise:
        compiled(score_filters.apply_filters)(state, error, 0.0)
        compiled(score_filters.switch_filters)(state, ON)
    assert (state.level_is_on, state.variance_is_on) == expected


@pytest.mark.parametrize(("degrees_of_freedom", "holds"), [(1000, True), (3, False)])
def test_heavy_tails_raise_the_threshold_for_a_jump(degrees_of_freedom, holds):
    state = new_state_and_scratch()[0].residuals.jumps
    for residual in np.random.default_rng(0).standard_t(degrees_of_freedom, 5000) * 1.15:
        compiled(jumps.learn_tail)(state, np.arcsinh(residual))
    seen = []
    for residual in (4.0, 8.0, 4.5, 1.0, 4.5):
        compiled(jumps.update_hold)(state, residual, Budget(50_000).tracker.min_jump_sigmas)
        seen.append(state.holding)
    assert seen == [False, holds, holds, False, False]


def test_the_variance_floor_follows_the_share_of_ties_and_the_size_of_moves():
    state = new_state_and_scratch()[0].ties
    x = np.array([5.0, 5, 3, 3, 11, 12, 16, 15, 13, 17, 18])
    for previous, value in zip(x[:-1], x[1:], strict=True):  # noqa: RUF007
        compiled(ties.update_ties)(state, previous, value, ON)
    moves = np.abs(np.diff(x))
    assert state.floor == pytest.approx((0.2 * stats.gmean(moves[moves > 0])) ** 2)

    noise = []
    for state.pairs in range(5000):
        noise.append(compiled(ties.tie_breaker)(state) / np.sqrt(state.floor))
    assert stats.kstest(noise, stats.uniform(-(3**0.5), 12**0.5).cdf).pvalue > 0.01
    assert abs(np.corrcoef(noise[1:], noise[:-1])[0, 1]) < 0.05


def test_the_walk_is_mixed_in_by_its_odds_and_gains_at_most_twofold_a_step():
    state = records.zeroed(walk.Walk)
    walk.restart_walk(state, 4.0)
    for step in np.random.default_rng(0).normal(0, 2, 20):
        odds, density = state.odds, stats.t.pdf(step, 3, scale=np.sqrt(state.variance))
        mixed = compiled(walk.mix_with_walk)(state, step, 0.0, 0.05, True)
        assert mixed == pytest.approx((0.05 + odds * density) / (1 + odds))
        assert state.odds == pytest.approx(min(odds * min(density / 0.05, 2), 1e3))
