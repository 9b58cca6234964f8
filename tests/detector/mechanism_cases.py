"""Streams that between them bring every trigger, veto and adjustment into play."""

from dataclasses import dataclass, field

import numpy as np

from benchmarks.latent_scenarios import generate
from benchmarks.scenarios import SCENARIOS
from benchmarks.traffic import traffic
from henka_kernels.mechanisms import Adjustment, Trigger, Veto
from tests.series import steps


@dataclass
class Case:
    shows: list  # the mechanisms that act on it
    values: np.ndarray
    times: np.ndarray | None = None
    settings: dict = field(default_factory=dict)
    without: tuple = ()  # mechanisms that would get there first


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def changed(values, where, by=0.0, times=1.0):
    values = np.array(values, float)
    values[where] = values[where] * times + by
    return values


def scenario(name):
    return SCENARIOS[name](0)[0]


A = Adjustment
WAVE = 10 * np.sin(2 * np.pi * np.arange(3000) / 50)
WEEKLY, FAST = traffic(1, 24, clocks_change=20.1), traffic(0, 5, step=60).scaled(4.5, 1, 0)
RELATED = np.column_stack([noise(700, 4), noise(700, 4)[:, :2].sum(axis=1), np.ones(700)])
WALKS = changed(noise(900, 5).cumsum(axis=0), np.s_[700:], by=40)
JOINT_TESTS = tuple(each for each in Trigger if Trigger.MEAN <= each <= Trigger.LOST_FACTOR)

ONE_CHANNEL = [
    Case([Trigger.REGIME_ODDS, A.HEAD_START, A.EVIDENCE_CAP, A.SUCCESSION], steps(100, 50)),
    Case([A.OUTLIER_TERM, A.NULL_MODELS, A.RESIDUAL_DENSITY, A.SHIRYAEV_ROBERTS], steps(100, 50)),
    Case([A.WARM_UP], changed(noise(60), np.s_[5:], by=20)),
    Case(
        [A.AFTER_LAST_ALARM],
        np.r_[noise(100), noise(3) + 5, noise(90) + 99],
        without=(A.SUCCESSION,),
    ),
    Case(
        [Veto.TOO_FEW_POINTS, A.JUMP_HOLD, A.OUTLIER_RUN],
        changed(noise(600), np.s_[500:504], by=30),
    ),
    Case([Veto.ALREADY_OVER], noise(3000, seed=6), settings={"false_alarm_every": 100}),
    Case([Veto.WEAK_ONSET], scenario("windowed_rate")),
    Case([Veto.NULL_MODEL], scenario("wide_lognormal")),
    Case([A.VARIANCE_FLOOR], scenario("sparse_counts")),
    Case([A.LEVEL_FILTER, A.JUMP_CREDIT], scenario("step_on_ar")),
    Case([A.VOLATILITY_FILTER], scenario("volatility_clusters")),
    Case([A.GAP_DRIFT], changed(noise(900).cumsum(), np.s_[500:600], by=np.nan)),
    Case([Veto.MIN_CHANGE], steps(100, 105), settings={"min_change": 10}),
    Case([Veto.DIRECTION], steps(100, 50), settings={"direction": "up"}),
]
DIP = changed(WAVE + noise(3000), np.s_[2000:2020], by=-15)
SEASONAL = [
    Case([Trigger.SEASON_LEVEL, Trigger.SEASON_RETURN, A.SEASONS, A.EDGE_SLACK], DIP),
    Case([A.PAST_EXTREMES, A.SPIKE_CLIP, A.WINDOW_MAJORITY, A.AFTERSHOCK, A.GROWN_NOISE], DIP),
    Case([Trigger.SEASON_NOISE], WAVE + changed(noise(3000), np.s_[2000:], times=4)),
    Case([Trigger.SEASON_RUN, A.NOISE_BY_PHASE], FAST.values, FAST.times),
    Case([Veto.CLOCK_CHANGE, A.WEEK_SHARES_DAY], WEEKLY.values, WEEKLY.times),
    Case(
        [Veto.PHASE_AFTER_GAP, A.GAP_VARIANCE],
        WAVE + noise(3000),
        changed(60 * np.arange(3000), np.s_[2001:], by=1500),
    ),
    Case([A.NOISELESS_FLOOR], np.sin(np.arange(1500) / 7.3)),
]
WILD = changed(noise(300, 4), np.s_[100, 1], by=1e6)
SEVERAL_CHANNELS = [
    Case([Trigger.MEAN], generate("mean_shift", 0, 18).values),
    Case([Trigger.VARIANCE], generate("variance_shift", 0, 18).values),
    Case(
        [Trigger.NEW_FACTOR], noise(900, 18) + changed(noise(900, 1, seed=1), np.s_[600:], times=4)
    ),
    Case([Trigger.LOST_FACTOR], generate("dim_2_to_1", 0, 18).values),
    Case(
        [Trigger.DIMENSION],
        noise(2500, 18) + changed(noise(2500, 1, seed=1), np.s_[:1000], times=0),
        without=JOINT_TESTS,
    ),
    Case([Trigger.LEAP], changed(noise(60, 18), np.s_[30:, 2], by=30)),
    Case([A.SATURATION], changed(noise(160, 18), np.s_[100:, 2], by=6)),
    Case([Trigger.BROKEN_RELATION], changed(RELATED, np.s_[600:, 4], by=0.5)),
    Case(
        [Trigger.BROKEN_CONSTANT],
        changed(RELATED, np.s_[600:, 5], by=1),
        settings={"channel_orders": False},
    ),
    Case([Trigger.CHANNEL_ODDS], changed(noise(1200, 5), np.s_[600:, 2], by=8)),
    Case([Veto.SAME_CHANGE], changed(noise(1500, 16), np.s_[700:, 2], times=0.6)),
    Case(
        [Veto.GRADUAL_IN_CHANNEL, A.DETRENDING],
        changed(WALKS, np.s_[680:700], by=np.nan),
    ),
    Case(
        [Veto.SEASONAL_CHANNEL],
        changed(np.outer(WAVE, [1, 1, 0, 0]) + noise(3000, 4), np.s_[2000:, 0], by=2),
    ),
    Case([A.WILD_CLIP, A.OUTLIER_SHRINK, A.FIT_ERROR], WILD),
    Case(
        [A.MISFIT], np.column_stack([SCENARIOS["wandering_level"](j)[0][:2500] for j in range(4)])
    ),
]
CASE_OF = {each: case for case in ONE_CHANNEL + SEASONAL + SEVERAL_CHANNELS for each in case.shows}
