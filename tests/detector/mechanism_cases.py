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
    Case([Trigger.REGIME_ODDS, A.AGE_PRIOR, A.EVIDENCE_CAP], steps(100, 97)),
    Case([A.OUTLIER_TERM, A.WALK, A.RESIDUAL_DENSITY, A.SHIRYAEV_ROBERTS], steps(100, 97)),
    Case([Trigger.SIZE], changed(noise(600), np.s_[500:502], by=30), settings={"spikes": "on"}),
    Case([Veto.TOO_FEW_POINTS], changed(noise(600), np.s_[500:504], by=30)),
    Case([Veto.HABIT], noise(900) + 20 * (np.arange(900) % 61 > 30), settings={"period": "off"}),
    Case([A.VARIANCE_FLOOR], scenario("sparse_counts")),
    Case([A.JUMPS], scenario("step_on_ar")),
    Case([A.SCORE_FILTERS], scenario("volatility_clusters")),
    Case([A.GAP_DRIFT], changed(noise(900).cumsum(), np.s_[500:600], by=np.nan)),
]
DIP = changed(WAVE + noise(3000), np.s_[2000:2040], by=-5)
SEASONAL = [
    Case([Trigger.SEASON_WINDOW, A.EDGE_SLACK, A.PAST_EXTREMES, A.WINDOW_MAJORITY], DIP),
    Case([Trigger.SEASON_RETURN], changed(WAVE + noise(3000), np.s_[2000:2020], by=-8)),
    Case([Veto.NOT_PLAIN, A.NOISE_BY_PHASE], FAST.values, FAST.times),
    Case([Veto.TIMING, A.WEEK_SHARES_DAY], WEEKLY.values, WEEKLY.times),
]
WILD = changed(noise(300, 4), np.s_[100, 1], by=1e6)
SEVERAL_CHANNELS = [
    Case([Trigger.MEAN], generate("mean_shift", 0, 18).values),
    Case([Trigger.VARIANCE], generate("variance_shift", 0, 18).values),
    Case([Trigger.NEW_FACTOR], generate("weak_0_to_1", 0, 18).values),
    Case([Trigger.LOST_FACTOR], generate("dim_2_to_1", 0, 18).values),
    Case(
        [Trigger.DIMENSION],
        noise(2500, 18) + changed(noise(2500, 1, seed=1), np.s_[:1000], times=0),
        without=(*JOINT_TESTS, Trigger.SIZE),
    ),
    Case([Trigger.BROKEN_RELATION], changed(RELATED, np.s_[600:, 4], by=0.5)),
    Case([Veto.SAME_CHANGE], changed(noise(1500, 16), np.s_[700:, 2], times=0.6)),
    Case([A.DETRENDING], changed(WALKS, np.s_[680:700], by=np.nan)),
    Case([A.WILD_CLIP, A.OUTLIER_SHRINK, A.FIT_ERROR], WILD),
    Case(
        [A.MISFIT], np.column_stack([SCENARIOS["wandering_level"](j)[0][:2500] for j in range(4)])
    ),
]
CASE_OF = {each: case for case in ONE_CHANNEL + SEASONAL + SEVERAL_CHANNELS for each in case.shows}
