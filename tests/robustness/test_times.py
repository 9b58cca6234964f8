"""No spacing of times makes the detector's time or memory depend on more than its rows."""

import numpy as np

import henka
from henka.detection.warm_up import compile_kernels
from tests.robustness.caps import run_capped

DAY = 86_400

compile_kernels()


def pause_fast_streams():
    values = np.random.default_rng(0).normal(size=6000)
    for hertz in 100, 1000, 10**6:
        times = 1e9 + np.arange(6000) / hertz + 3 * DAY * (np.arange(6000) >= 3000)
        assert henka.detect(values, times, period="1d").period is None


def vary_the_pace():
    """Each stream has a cycle, and then other paces, with gaps of up to centuries."""
    for seed in range(40):
        print(seed, flush=True)
        random = np.random.default_rng(seed)
        steps = [3600, *random.choice([0, 1e-6, 0.001, 1, 60, 3600, DAY], 3)]
        waits = np.repeat(steps, random.integers(100, 2500, 4)).astype(float)
        waits[random.integers(len(waits), size=3)] += random.choice([DAY, 30 * DAY, 1e10], 3)
        times = waits.cumsum()
        values = 5 * np.sin(2 * np.pi * times / DAY) + random.normal(size=(2, len(times)))
        values[:, len(times) * 3 // 4 :] += 30
        period = random.choice(["auto", "1s", "1d", "13d"]).item()
        rows = values.T if seed % 4 == 0 else values[0]
        assert henka.detect(rows, times, period=period, counter=seed % 5 == 0).count == len(times)


def test_a_given_period_on_a_fast_stream_that_pauses():
    run_capped(pause_fast_streams, more_mib=150, seconds=20)


def test_any_pace_and_any_gap():
    run_capped(vary_the_pace, more_mib=150, seconds=40)
