"""Each detector as a function from values to (detected index, onset index) pairs.

The peers assume a known scale, so they read each value over the standard deviation of those since
their last alarm, from the 20th on, and restart at each alarm. river's run on their defaults.
FOCuS alarms at a log-likelihood ratio of ln 50,000, to match Henka's default.
"""

import math
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
import pandas as pd
from changepoint_online import Focus, Gaussian
from river.drift import ADWIN, PageHinkley
from river.stats import Var

import henka
from benchmarks.scenarios import Values

Found = list[tuple[int, int]]
Step = Callable[[float], int | None]  # on an alarm, how many points the new regime holds

WARM_UP = 20
Z_SCORE, Z_SCORE_WARM_UP = "z-score rule", 50
FOCUS_THRESHOLD = math.log(henka.Settings().false_alarm_every)


def _henka(values: Values) -> Found:
    return [(alarm.detected_index, alarm.onset_index) for alarm in henka.detect(values).alarms]


def _adwin() -> Step:
    adwin = ADWIN()

    def step(value: float) -> int | None:
        adwin.update(value)
        return int(adwin.width) if adwin.drift_detected else None

    return step


def _page_hinkley() -> Step:
    test = PageHinkley()

    def step(value: float) -> int | None:
        test.update(value)
        return 1 if test.drift_detected else None

    return step


def _focus() -> Step:
    focus = Focus(Gaussian())

    def step(value: float) -> int | None:
        focus.update(value)
        if focus.statistic() < FOCUS_THRESHOLD:
            return None
        found = focus.changepoint()
        return found["stopping_time"] - found["changepoint"]

    return step


def _standardised(start: Callable[[], Step], values: Values) -> Found:
    found, step, spread, centre = [], start(), Var(), 0.0
    for index, value in enumerate(values.tolist()):
        if math.isnan(value):
            continue
        spread.update(value)
        if spread.n <= WARM_UP:
            centre = spread.mean.get()
        elif (age := step((value - centre) / (math.sqrt(spread.get()) or 1.0))) is not None:
            found.append((index, index + 1 - age))
            step, spread = start(), Var()
    return found


def z_score_rule(values: Values, bar: float = 7.0) -> Found:
    """Apply the rule that a user could write in five lines, which knows no seasons or regimes."""
    series = pd.Series(values)
    error = series - series.rolling(15, min_periods=3).mean().shift()
    spread = error.rolling(8192, min_periods=Z_SCORE_WARM_UP).std().shift()
    over = np.flatnonzero(error.abs() > bar * spread)
    return [(int(row), int(row)) for row in over[np.diff(over, prepend=-np.inf) > 30]]


def in_each_column(detect: Callable[[Values], Found], table: Values) -> Found:
    """Pool what a detector finds when it reads each column alone."""
    return [found for column in table.T for found in detect(column)]


def thinned(rows: Iterable[int], margin: int) -> list[int]:
    """Sort the rows, and drop each that is within the margin of the last one kept."""
    kept: list[int] = []
    for row in sorted(rows):
        if not kept or row - kept[-1] > margin:
            kept.append(row)
    return kept


PEERS: dict[str, Callable[[Values], Found]] = {
    "ADWIN": partial(_standardised, _adwin),
    "PageHinkley": partial(_standardised, _page_hinkley),
    "FOCuS": partial(_standardised, _focus),
}
DETECTORS = {"Henka": _henka, **PEERS}
