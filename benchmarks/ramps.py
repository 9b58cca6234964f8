"""How a level that climbs for a while and then stays is paged and described, as in a rollout."""

from functools import partial
from itertools import product
from unittest.mock import patch

import numpy as np
from scipy.signal import lfilter

import henka
from benchmarks.parallel import in_parallel
from benchmarks.report import print_table
from benchmarks.scenarios import Values
from henka.detection.reporting import returns

ONSET, ROWS, OLD_LEVEL = 1000, 1500, 100
LENGTHS = (5, 10, 20, 50, 100)
HEIGHTS = (10, 50)  # in standard deviations
AUTOCORRELATIONS = (0, 0.9, 0.99)


def evaluate(seeds: range) -> None:
    print_table(
        f"A ramp to a new level, {len(seeds)} seeds of each height and autocorrelation",
        [
            "Rows",
            "Pages once",
            "Pages again",
            "Onset within 5",
            "Level within a fifth",
            "Pages again, without levels_off",
        ],
        in_parallel(partial(_row, seeds), LENGTHS),
    )


def ramp(length: int, height: float, autocorrelation: float, seed: int) -> Values:
    """Generate autoregressive noise of variance 1, whose level climbs from `ONSET` on."""
    shocks = np.random.default_rng(seed).normal(0, np.sqrt(1 - autocorrelation**2), ROWS)
    climbed = np.clip((np.arange(ROWS) + 1 - ONSET) / length, 0, 1)
    return OLD_LEVEL + lfilter([1], [1, -autocorrelation], shocks) + height * climbed


def _row(seeds: range, length: int) -> list[str]:
    cases = list(product(HEIGHTS, AUTOCORRELATIONS, seeds))
    shares = np.mean([_outcome(length, *case) for case in cases], axis=0)
    with patch.object(returns, "levels_off", return_value=False):
        again = np.mean([_outcome(length, *case)[1] for case in cases])
    return [str(length), *(f"{each:.2f}" for each in (*shares, again))]


def _outcome(length: int, height: float, autocorrelation: float, seed: int) -> list[bool]:
    """Count the notable alarms since the onset, and score the first alarm as last revised."""
    result = henka.detect(ramp(length, height, autocorrelation, seed))
    alarms = [each for each in result.alarms if each.detected_index >= ONSET]
    pages = sum(each.severity != "info" for each in alarms)
    return [
        pages == 1,
        pages > 1,
        any(abs(each.onset_index - ONSET) <= 5 for each in alarms[:1]),
        any(abs(each.after.level - OLD_LEVEL - height) <= height / 5 for each in alarms[:1]),
    ]
