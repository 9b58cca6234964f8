"""Checks the compiled choice of a change's onset and kind against a version in plain NumPy."""

import numpy as np
import pytest
from scipy.signal import lfilter

from henka_kernels.describe.explain import explain
from tests.kernels import plain_explain


@pytest.mark.parametrize("change", ["level", "variance", "trend", "gradual", "dynamics"])
def test_the_compiled_explanation_equals_the_numpy_reference(change):
    kinds = set()
    for seed in range(60):
        random = np.random.default_rng(seed)
        onset, after = random.integers(12, 500), random.integers(5, 200)
        t = np.cumsum(random.choice([1.0, 1.0, 3.0], onset + after))
        x = lfilter([1], [1, -random.choice([0, 0.6, 0.95])], random.normal(size=len(t)))
        x += random.choice([0, 0.05]) * t
        x[onset:] = {
            "level": x[onset:] + 5,
            "variance": x[onset:] + random.normal(0, 4, after),
            "trend": x[onset:] + 0.3 * np.arange(after),
            "gradual": x[onset:] + np.minimum(np.arange(after), seed),
            "dynamics": x[onset:].mean() + lfilter([1], [1, 0.9], random.normal(size=after)),
        }[change]
        arguments = x / np.abs(x).max(), t, int(onset), range(onset - 6, len(t) - 2), 8
        fast, plain = explain(*arguments), plain_explain.explain(*arguments)
        assert (fast.onset, fast.kind, fast.ramp) == (plain.onset, plain.kind, plain.ramp)
        assert fast.baseline.has_trend == plain.baseline.has_trend
        np.testing.assert_allclose(fast.baseline.residuals, plain.baseline.residuals, atol=1e-8)
        kinds.add("gradual" if fast.ramp else fast.kind)
    assert change in kinds
